import codecs
import csv
import io
import os
import re
import shutil

import openpyxl
import pillow_heif
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client.server.harness import CAT, DEADLINE_SECONDS, MASKED, WOMAN, photo, workbook, zipped
from tests.conftest import unavailable

pytestmark = pytest.mark.slow

HTML = '<img src=x onerror="window.ran=1"><b>dog</b>'


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("Chromium is not on PATH")
    expect.set_options(timeout=DEADLINE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """It must ask only its own server, break no rule of its content policy, and raise nothing."""
    faults, urls = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert page.evaluate("window.ran") is None
    assert faults == []
    assert [url for url in urls if not url.startswith((urls[0], "blob:", "data:"))] == []


@pytest.fixture
def axe(request):
    """Gives a page's serious violations of accessibility."""
    script = request.config.rootpath / ".env/axe/node_modules/axe-core/axe.min.js"
    if not script.exists():
        unavailable("axe-core is not installed: npm install --prefix .env/axe axe-core@4")

    def violations(page):
        page.evaluate(script.read_text())
        found = page.evaluate("axe.run()")["violations"]
        return [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")]

    return violations


def file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#notice")).to_have_text("Model seeing: For <b>tests</b> only.")


def translate(page, caption):
    page.get_by_label("Caption", exact=True).fill(caption)
    page.get_by_role("button", name="Translate", exact=True).click()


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
    box, frame = (
        page.locator(".box:visible", has_text="cat").first.bounding_box(),
        page.locator("#preview").bounding_box(),
    )
    assert frame["width"] / 2 < box["width"] <= frame["width"] + 1

    page.get_by_role("button", name="Remove photo").click()
    expect(page.locator("#without")).to_be_visible()
    expect(page.locator("#with")).to_be_hidden()
    expect(page.locator(".box")).to_have_count(0)


def test_a_heic_photo_by_keyboard_at_phone_width(page, server):
    pillow_heif.register_heif_opener()
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, server)
    with page.expect_file_chooser() as chooser:
        for key in ("Tab", "Tab", "Space"):
            page.keyboard.press(key)
    chooser.value.set_files(file(f"{'long' * 20}.heic", photo("astronaut", "HEIF")))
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
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_html_in_a_caption_or_a_file_name_stays_text(page, server):
    visit(page, server)
    page.get_by_label("Photo", exact=True).set_input_files(file(f"{HTML}.jpg", b"no photo"))
    translate(page, HTML)
    expect(page.locator("#remarks")).to_contain_text(f"Photo '{HTML}.jpg'")
    expect(page.locator("#photo-name")).to_have_text(f"{HTML}.jpg")
    expect(page.locator("#source-words")).to_contain_text("onerror")
    expect(page.locator("main b, main img:not(#preview)")).to_have_count(0)


def start(page):
    page.get_by_role("button", name="Translate the file").click()


def job_of(page, name):
    return page.locator("#jobs li", has_text=name)


def download(page, name):
    with page.expect_download() as got:
        job_of(page, name).get_by_role("button", name="Download German").press("Enter")
    return got.value


def test_the_sample_is_translated_and_a_click_chooses_another_sense(page, server, axe):
    """The tiny model has no lexicon, so the choices are added to its answer."""
    senses = {"pilot": "Pilot", "female pilot": "Pilotin"}

    def with_choices(route):
        taken = "pilot" if b'{"pilot#1":"pilot"}' in (route.request.post_data_buffer or b"") else "female pilot"
        rivals = [
            {"sense": name, "translation": word, "confidence": 0} for name, word in senses.items() if name != taken
        ]
        choice = {"word": "pilot", "occurrence": 1, "sense": taken, "translation": senses[taken]}
        choice |= {"by": "photo", "confidence": 0.9}
        route.fulfill(json=answer | {"translation": senses[taken], "choices": [choice | {"rivals": rivals}]})

    visit(page, server)
    with page.expect_response("**/explain") as answered:
        page.get_by_role("button", name="Try a sample").click()
    answer = answered.value.json()
    expect(page.locator("#with")).to_have_text(answer["translation"])

    page.route("**/explain", with_choices)
    page.get_by_role("button", name="Remove photo").click()
    expect(page.locator("#choices legend")).to_have_text("pilot decided by the photo, 90% sure")
    page.get_by_role("button", name="Pilot pilot").press("Enter")
    expect(page.locator("#with")).to_have_text("Pilot")
    expect(page.get_by_role("button", name="Pilot pilot", pressed=True)).to_be_focused()
    assert axe(page) == []


def test_a_long_caption_is_translated_whole(page, server):
    caption = "a dog runs\n" * 53
    visit(page, server)
    translate(page, caption)
    expect(page.locator("#without")).to_have_text(server.translate(caption).json()["translatedText"])


def test_a_workbook_with_odd_headers_goes_from_upload_through_an_edit_to_the_download(page, server, axe):
    header = ["Art.-Nr", "Product Title", "Picture"]
    spring = [["Spring list"], header, [7, MASKED, "cat.jpg"], [8, MASKED, "crew.png"], [9, "a bird runs", "lost.jpg"]]
    book = workbook({"Spring": spring, "Autumn": [header, [10, "a horse runs", None]]})
    photos = zipped({"all/cat.jpg": photo("chelsea"), "all/crew.png": photo("astronaut", "PNG")})
    visit(page, server)
    page.get_by_label("File to translate").set_input_files(file("range.xlsx", book))
    expect(page.locator("#file-state")).to_contain_text("4 texts to translate. 0 of 3 photos matched.")
    page.get_by_label("Photos, or their zip").set_input_files(file("photos.zip", photos))
    expect(page.locator("#file-state")).to_contain_text("2 of 3 photos matched.")
    expect(page.get_by_role("checkbox", name="Product Title")).to_be_checked()
    expect(page.get_by_label("Photo column")).to_have_value("Picture")
    assert axe(page) == []
    start(page)
    expect(job_of(page, "range.xlsx")).to_contain_text("Finished: 4 of 4 texts done")

    page.set_viewport_size({"width": 340, "height": 700})
    page.get_by_role("button", name="Review: range.xlsx").press("Enter")
    lost = page.locator("#rows li", has_text="a bird runs")
    expect(lost).to_contain_text(re.compile("Spring!B5.*a bird runs.*lost.jpg.*“Photos”", re.S))
    expect(page.get_by_alt_text("Photo cat.jpg")).to_have_js_property("naturalWidth", 320)
    lost.get_by_role("textbox").fill("=ein Vögelchen läuft")
    page.keyboard.press("Enter")
    expect(lost.locator("xpath=following-sibling::li[1]//textarea")).to_be_focused()
    expect(lost).to_contain_text("Saved")
    expect(lost).not_to_contain_text("lost.jpg")
    assert (axe(page), page.evaluate("document.documentElement.scrollWidth")) == ([], 340)

    got = download(page, "range.xlsx")
    sheets = openpyxl.load_workbook(io.BytesIO(got.path().read_bytes()))
    assert got.suggested_filename == "range.de.xlsx"
    assert [cell.value for cell in sheets["Spring"]["B"]] == [None, header[1], CAT, WOMAN, "=ein Vögelchen läuft"]
    assert [cell.value for cell in sheets["Autumn"][2]] == [10, "ein Pferd läuft", None]
    assert sheets["Spring"]["B5"].data_type != "f"


def test_a_caption_file_with_a_folder_of_photos_is_translated_and_downloaded(page, server, tmp_path):
    for name, source in (("a/1.jpg", "chelsea"), ("b/1.jpg", "astronaut")):
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True)
        path.write_bytes(photo(source))
    table = io.StringIO()
    rows = [("text", "image", HTML), (MASKED, "a/1.jpg"), (MASKED, "b/1.jpg"), (HTML, HTML), ("a dog runs", "")]
    csv.writer(table).writerows(rows)
    visit(page, server)
    page.get_by_label("Folder of photos").set_input_files(tmp_path / "photos")
    page.get_by_label("File to translate").set_input_files(file("shop.csv", table.getvalue().encode()))
    page.get_by_label("text", exact=True).uncheck()
    expect(page.locator("#file-error")).to_contain_text("choose one in “Text columns”")
    page.get_by_label("text", exact=True).check()
    expect(page.locator("#file-state")).to_contain_text("2 of 3 photos matched")
    start(page)
    page.get_by_role("button", name="Review: shop.csv").click()
    expect(page.locator("#rows")).to_contain_text(f"Photo '{HTML}'")
    expect(page.locator("main b")).to_have_count(0)
    saved = shutil.copy(download(page, "shop.csv").path(), tmp_path / "shop.csv")
    rows = list(csv.DictReader(io.StringIO(saved.read_text("utf-8-sig"))))
    assert [rows[0]["text"], rows[1]["text"], rows[2]["image"], rows[3]["text"]] == [CAT, WOMAN, HTML, "ein Hund läuft"]
    assert saved.read_bytes().startswith(codecs.BOM_UTF8)  # without which Excel shows "lÃ¤uft"


def test_a_files_faults_name_the_control_and_its_encoding_goes_with_it(page, server):
    visit(page, server)
    page.get_by_label("File to translate").set_input_files(file("old.csv", "source\ncafé\n".encode("cp1252")))
    expect(page.locator("#file-error")).to_contain_text(re.compile("old.csv.*set “Encoding”"))
    page.get_by_label("Encoding").fill("cp1252")
    page.keyboard.press("Enter")
    expect(page.locator("#sheets td")).to_have_text("café")
    make = "() => { const d = new DataTransfer(); d.items.add(new File(['source\\ncrêpe'], 'new.csv')); return d }"
    page.dispatch_event("#file-card", "drop", {"dataTransfer": page.evaluate_handle(make)})
    expect(page.locator("#sheets td")).to_have_text("crêpe")
    page.get_by_label("File to translate").set_input_files(file("none.csv", b"source\n"))
    expect(page.locator("#file-error")).to_contain_text("none.csv is empty")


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


def test_progress_is_shown_and_outlasts_a_reload_and_can_be_cancelled(page, server):
    lines = "".join(f"a dog runs {number}\n" for number in range(10_000))
    visit(page, server)
    page.get_by_label("File to translate").set_input_files(file("long.txt", lines.encode()))
    start(page)
    job = job_of(page, "long.txt")
    expect(job).to_contain_text(re.compile("of 10,000 texts done.* left"))
    page.reload()
    expect(job.locator("progress[value]")).to_be_visible()
    job.get_by_role("button", name="Cancel").click()
    expect(job).to_contain_text("Cancelled")
    expect(job.get_by_role("button", name="Download German")).to_be_visible()

    job.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#range")).to_have_text("26 to 50 of 10,000")
    page.get_by_label("Find").fill("RUNS 9999")
    expect(page.locator("#rows .source")).to_have_text(["a dog runs 9999"])
    page.on("dialog", lambda dialog: dialog.accept())
    job.get_by_role("button", name="Delete").click()
    expect(job).to_have_count(0)
    expect(page.locator("#review")).to_be_hidden()


def test_the_page_asks_for_the_key(page, keyed):
    page.goto(keyed.url)
    for key, said in (("wrong", "Invalid API key: ask whoever runs this server for it."), ("s3cret", "")):
        page.get_by_label("API key").fill(key)
        page.get_by_label("API key").press("Enter")
        expect(page.locator("#setup-error")).to_have_text(said)
    translate(page, "a dog runs")
    expect(page.locator("#without")).to_have_text("ein Hund läuft")
