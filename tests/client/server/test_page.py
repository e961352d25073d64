"""One caption, and the key, in Chromium."""

import os
import re

import pillow_heif
import pytest
from playwright.sync_api import expect

from tests.client.server.browsing import (
    HTML,
    PHONE,
    download,
    drop,
    enter_key,
    file,
    fits,
    start,
    translate,
    visit,
)
from tests.client.server.harness import CAT, MASKED, PAIRS, WOMAN, photo, serving
from tests.translator.llm import stand_in

pytestmark = pytest.mark.slow


def test_a_dropped_photo_shows_its_regions_both_translations_and_the_attention(page, server):
    visit(page, server)
    make = (
        "bytes => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(bytes)], 'a.jpg')); return d }"
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": page.evaluate_handle(make, list(photo("chelsea")))})
    translate(page, MASKED)
    expect(page.locator("#with")).to_have_text(CAT)
    expect(page.locator("#without")).to_have_text("ein Mann sitzt hier")
    expect(page.locator("#target-words label")).to_have_text(CAT.split())
    expect(page.locator("#source-words span")).to_have_text(MASKED.split())
    expect(page.locator("#shares")).to_contain_text("cat")
    # In one step, since each answer draws the boxes anew.
    share = page.wait_for_function(
        """() => [...document.querySelectorAll(".box")].find((box) => box.offsetWidth && /cat/.test(box.textContent))
            ?.offsetWidth / document.querySelector("#preview").offsetWidth"""
    )
    assert 0.5 < share.json_value() <= 1.01

    page.get_by_role("button", name="Remove photo").click()
    expect(page.locator("#without")).to_be_visible()
    expect(page.locator("#with")).to_be_hidden()
    expect(page.locator(".box")).to_have_count(0)


def test_a_heic_photo_by_keyboard_at_phone_width(page, server):
    pillow_heif.register_heif_opener()
    # The first listener turns interception on, and Playwright does not wait for that: key presses can overtake it.
    page.on("filechooser", lambda _: None)
    page.set_viewport_size(PHONE)
    visit(page, server)
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Tab", "Space"):
            page.keyboard.press(key)
    chooser.value.set_files(file(f"{'long' * 20}.heic", photo("astronaut", "HEIF")))
    expect(page.locator("#preview")).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type(f"{MASKED}\n")
    expect(page.locator("#with")).to_have_text(WOMAN)
    expect(page.locator("#preview")).to_have_js_property("naturalWidth", 1000)

    shares = page.locator("#shares").inner_text()
    for key in ("Tab", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("radio", checked=True)).to_be_focused()
    assert page.locator("#shares").inner_text() != shares
    assert fits(page)


def test_html_in_a_caption_or_a_file_name_stays_text(page, server):
    visit(page, server)
    page.get_by_label("Photo", exact=True).set_input_files(file(f"{HTML}.jpg", b"no photo"))
    expect(page.locator("#photo-error")).to_contain_text(f"{HTML}.jpg is not used")
    page.get_by_label("Photo", exact=True).set_input_files(file(f"{HTML}.jpg", photo("chelsea")))
    translate(page, HTML)
    expect(page.locator("#photo-name")).to_have_text(f"{HTML}.jpg")
    expect(page.locator("#source-words")).to_contain_text("onerror")
    expect(page.locator("main b, main img:not(#preview)")).to_have_count(0)


def test_the_sample_is_translated_and_a_click_chooses_another_sense(page, server, axe):
    """The tiny model has no lexicon, so the choices are added to its answer."""
    senses = {"pilot": "Pilot", "female pilot": "Pilotin"}

    def with_choices(route):
        taken = "pilot" if b'{"pilot#1":"pilot"}' in (route.request.post_data_buffer or b"") else "female pilot"
        rivals = [
            {"sense": name, "translation": word, "confidence": 0} for name, word in senses.items() if name != taken
        ]
        choice = {"word": "pilot", "occurrence": 1, "sense": taken, "translation": senses[taken]}
        choice |= {"by": "photo", "confidence": 0.9, "region": 1}
        route.fulfill(json=answer | {"translation": senses[taken], "choices": [choice | {"rivals": rivals}]})

    visit(page, server)
    with page.expect_response("**/explain") as answered:
        page.get_by_role("button", name="Try a sample").click()
    answer = answered.value.json()
    expect(page.locator("#with")).to_have_text(answer["translation"])

    page.route("**/explain", with_choices)
    page.get_by_role("button", name="Remove photo").click()
    expect(page.locator("#choices legend")).to_have_text("pilot decided by the photo, 90% sure")
    region = answer["regions"][1]
    expect(page.locator(".box.decided")).to_have_text(f"{region['class']} decided “pilot”")
    expect(page.locator("#regions .decided")).to_contain_text(f"{region['class']} {region['confidence']:.0%}")
    page.get_by_role("button", name="Pilot pilot").press("Enter")
    expect(page.locator("#with")).to_have_text("Pilot")
    expect(page.get_by_role("button", name="Pilot pilot", pressed=True)).to_be_focused()
    assert axe(page) == []
    for caption, sent in (("The Pilot smiles.", '{"pilot#1":"pilot"}'), ("The copilot.", "{}"), ("The pilot.", "{}")):
        with page.expect_request("**/explain") as asked:
            translate(page, caption)
        assert f"\r\n{sent}\r\n" in asked.value.post_data


def test_a_long_caption_is_translated_whole(page, server):
    caption = "a dog runs\n" * 53
    visit(page, server)
    translate(page, caption)
    expect(page.locator("#without")).to_have_text(server.translate(caption).json()["translatedText"])


def test_a_file_that_has_changed_since_it_was_chosen_is_asked_for_again(page, server, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(photo("chelsea"))
    visit(page, server)
    page.get_by_label("Photo", exact=True).set_input_files(path)
    translate(page, MASKED)
    expect(page.locator("#with")).to_have_text(CAT)
    path.write_bytes(photo("astronaut"))
    os.utime(path, (later := path.stat().st_mtime + 60, later))  # a browser may compare only whole seconds
    translate(page, MASKED)
    expect(page.locator("#caption-error")).to_contain_text("a.jpg has changed or moved since it was chosen")


def test_the_attention_shows_the_words_as_typed_and_as_translated(page, server):
    visit(page, server)
    translate(page, caption := "Zoë sees a dog near Łódź.")
    expect(page.locator("#source-words span")).to_have_text(caption.split())
    expect(page.locator("#target-words label")).to_have_text(page.locator("#without").inner_text().split())


def test_what_is_no_photo_is_refused_at_once_with_its_true_cause(page, server, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("a dog runs")
    with (tmp_path / "huge.tif").open("wb") as sparse:
        sparse.truncate(280_000_000)
    visit(page, server)
    for name, cause in {"notes.txt": "not a readable image", "folder": "is a folder", "huge.tif": "limit of"}.items():
        drop(page, "#drop", tmp_path / name)
        expect(page.locator("#photo-error")).to_contain_text(re.compile(f"^{name} is not used.*{cause}"))
    translate(page, "a" * 20_001)
    expect(page.locator("#caption-error")).to_have_text("“Caption” is over the limit of 20,000 characters: shorten it.")


def test_a_paste_and_the_sample_keep_the_caption_and_an_empty_one_has_no_translation(page, server):
    visit(page, server)
    paste = """bytes => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "image.png"));
        document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    page.evaluate(paste, list(photo("chelsea")))
    page.get_by_role("button", name="Remove photo").click()
    page.get_by_label("Caption", exact=True).fill("a bird runs")
    page.get_by_role("button", name="Try a sample").click()
    expect(page.locator("#with-row")).to_be_visible()
    expect(page.locator("#without")).to_have_text(PAIRS["a bird runs"])
    page.get_by_label("Caption", exact=True).fill("")
    page.locator("#model").select_option(index=1)
    expect(page.locator("#translations")).to_be_hidden()


def test_what_was_begun_without_the_key_goes_on_with_it(page, keyed, axe):
    page.goto(keyed.url)
    translate(page, "a dog runs")
    page.get_by_label("File to translate").set_input_files(file("a.txt", b"a dog runs"))
    enter_key(page, "wrong")
    expect(page.locator("#key-error")).to_have_text("Invalid API key: ask whoever runs this server for it.")
    assert axe(page) == []
    enter_key(page, "s3cret")
    expect(page.locator("#without")).to_have_text("ein Hund läuft")
    expect(page.locator("#file-state")).to_contain_text("1 text to translate")
    expect(page.locator(".error:visible, #key-form:visible")).to_have_count(0)
    page.reload()
    expect(page.locator("#notice")).to_contain_text("seeing")


def test_a_server_that_comes_back_with_a_key_asks_for_it(page, home):
    with serving(home, "--model", "seeing") as first:
        visit(page, first)
    with serving(home, "--model", "seeing", "--port", first.url.rpartition(":")[2], "--api-key", "new"):
        translate(page, "a dog runs")
        enter_key(page, "new")
        expect(page.locator("#without")).to_have_text("ein Hund läuft")
        expect(page.locator(".error:visible, #key-form:visible")).to_have_count(0)


def test_the_servers_language_model_is_named_and_is_told_the_form_of_address(page, home, axe):
    with (
        stand_in.serving({}) as llm,
        serving(home, "--model", "seeing", "--llm", llm.url, "--llm-model", "big") as server,
    ):
        llm.answer = lambda _, body: "Du läufst." if "informal" in str(body["messages"]) else "Sie laufen."
        page.set_viewport_size(PHONE)
        page.goto(server.url)
        expect(page.locator("#notice")).to_contain_text("Texts go to the language model big, without their photos.")
        translate(page, "You run.")
        expect(page.locator("#without")).to_have_text("Sie laufen.")
        page.get_by_label("Form of address").select_option("informal")
        expect(page.locator("#without")).to_have_text("Du läufst.")
        expect(page.locator("#engine")).to_have_text("Written by big.")
        assert (axe(page), fits(page)) == ([], True)
        page.get_by_label("File to translate").set_input_files(file("a.txt", b"You run."))
        start(page)
        assert download(page, "a.txt").path().read_text() == "Du läufst."
