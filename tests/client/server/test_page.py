import csv
import io
import shutil

import pillow_heif
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client.server.harness import CAT, DEADLINE_SECONDS, MASKED, WOMAN, photo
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
    box, frame = page.locator(".box", has_text="cat").first.bounding_box(), page.locator("#preview").bounding_box()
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


def test_a_caption_file_with_a_folder_of_photos_is_translated_and_downloaded(page, server, tmp_path):
    for name, source in (("a/1.jpg", "chelsea"), ("b/1.jpg", "astronaut")):
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True)
        path.write_bytes(photo(source))
    table = io.StringIO()
    csv.writer(table).writerows([("text", "image"), (MASKED, "a/1.jpg"), (MASKED, "b/1.jpg"), (HTML, HTML)])
    visit(page, server)
    page.get_by_label("Caption file").set_input_files(file("shop.csv", table.getvalue().encode()))
    page.get_by_label("Or their folder").set_input_files(tmp_path / "photos")
    page.get_by_role("button", name="Translate the file").click()
    expect(page.locator("#file-error")).to_contain_text("no column 'source'")

    page.get_by_text("More options").click()
    page.get_by_label("Column of captions").fill("text")
    page.get_by_label("Column of captions").press("Enter")
    expect(page.locator("#job-state")).to_have_text("Finished: 3 of 3 rows done, 1 with an error.")
    expect(page.locator("#failures")).to_contain_text(f"row 3: Photo '{HTML}'")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the result").press("Enter")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text())))
    assert download.value.suggested_filename == "shop-translated.csv"
    assert [rows[0]["translation"], rows[1]["translation"], rows[2]["text"]] == [CAT, WOMAN, HTML]


def test_progress_is_shown_and_outlasts_a_reload_and_can_be_cancelled(page, server):
    visit(page, server)
    page.get_by_label("Caption file").set_input_files(file("long.txt", b"a dog runs\n" * 50_000))
    page.get_by_role("button", name="Translate the file").click()
    expect(page.locator("#job-state")).to_contain_text("of 50,000 rows done")
    page.reload()
    expect(page.locator("progress[value]")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#job-state")).to_contain_text("Cancelled")
    expect(page.get_by_role("button", name="Download the result")).to_be_visible()


def test_the_page_asks_for_the_key(page, keyed):
    page.goto(keyed.url)
    for key, said in (("wrong", "Invalid API key: ask whoever runs this server for it."), ("s3cret", "")):
        page.get_by_label("API key").fill(key)
        page.get_by_label("API key").press("Enter")
        expect(page.locator("#setup-error")).to_have_text(said)
    translate(page, "a dog runs")
    expect(page.locator("#without")).to_have_text("ein Hund läuft")
