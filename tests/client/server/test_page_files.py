"""A file from its upload to its download, and the jobs, in Chromium."""

import codecs
import csv
import io
import re
import shutil
import zipfile
from contextlib import ExitStack
from dataclasses import replace

import openpyxl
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
    job_of,
    start,
    visit,
)
from tests.client.server.harness import CAT, MASKED, WOMAN, captioned, photo, serving, workbook, zipped
from vlmt.cluster import running_cluster

pytestmark = pytest.mark.slow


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

    page.set_viewport_size(PHONE)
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
    page.get_by_label("Encoding").select_option(label="Western (Windows-1252)")
    expect(page.locator("#sheets td")).to_have_text("café")
    make = "() => { const d = new DataTransfer(); d.items.add(new File(['source\\ncrêpe'], 'new.csv')); return d }"
    page.dispatch_event("#file-card", "drop", {"dataTransfer": page.evaluate_handle(make)})
    expect(page.locator("#sheets td")).to_have_text("crêpe")
    page.get_by_label("File to translate").set_input_files(file("none.csv", b"source\n"))
    expect(page.locator("#file-error")).to_contain_text("none.csv is empty")


def test_progress_is_shown_and_outlasts_a_reload_and_a_job_can_be_stopped_and_resumed(page, server, axe):
    lines = "".join(f"a dog runs {number}\n" for number in range(10_000))
    visit(page, server)
    page.get_by_label("File to translate").set_input_files(file("long.txt", lines.encode()))
    start(page)
    job = job_of(page, "long.txt")
    expect(job).to_contain_text(re.compile("of 10,000 texts done.* left"))
    page.reload()
    expect(job.locator("progress[value]")).to_be_visible()
    for action in ("Stop", "Resume", "Stop"):
        job.get_by_role("button", name=action).click()
    expect(job).to_contain_text(re.compile("Stopped.*The German download leaves .* texts untranslated, such as", re.S))
    assert (download(page, "long.txt").suggested_filename, axe(page)) == ("long.de.partial.txt", [])

    job.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#range")).to_have_text("26 to 50 of 10,000")
    page.get_by_label("Find").fill("RUNS 9999")
    expect(page.locator("#rows .source")).to_have_text(["a dog runs 9999"])
    page.on("dialog", lambda dialog: dialog.accept())
    job.get_by_role("button", name="Delete").click()
    expect(job).to_have_count(0)
    expect(page.locator("#review")).to_be_hidden()


def choose(page, name, content):
    page.get_by_label("File to translate").set_input_files(file(name, content))


@pytest.mark.parametrize("setting", ["workers", "key"])
def test_a_shops_export_goes_from_upload_through_a_correction_to_the_download(page, home, settings, tmp_path, setting):
    (tmp_path / "Photos").mkdir()
    (tmp_path / "Photos/Cat.JPG").write_bytes(photo("chelsea"))
    rows = f"a,{MASKED},https://cdn.example/s/1/cat.jpg?v=1\nb,a dog runs,\n"
    with ExitStack() as stack:
        server = stack.enter_context(serving(home, "--model", "seeing", *["--api-key", "s3cret"] * (setting == "key")))
        if setting == "workers":
            stack.enter_context(running_cluster(replace(settings, threads=1, precision="float32")))
        page.goto(server.url)
        if setting == "key":
            enter_key(page, "s3cret")
        choose(page, "shop.csv", f"Handle,Title,Image Src\n{rows}".encode())
        drop(page, "#file-card", tmp_path / "Photos")
        expect(page.locator("#file-state")).to_contain_text("1 of 1 photo matched")
        expect(page.locator("#export")).to_contain_text("shop.csv is Shopify's export of products. Translated: Title.")
        start(page)
        page.get_by_role("button", name="Review: shop.csv").click()
        expect(page.locator("#rows img:visible")).to_have_js_property("complete", True)
        row = page.locator("#rows li", has_text="a dog runs")
        row.get_by_role("textbox").fill("ein Hündchen läuft")
        page.keyboard.press("Enter")
        expect(row).to_contain_text("Saved")
        lines = download(page, "shop.csv").path().read_text("utf-8-sig").splitlines()
        assert [line.split(",")[1].lower() for line in lines[1:]] == [CAT.lower(), "ein hündchen läuft"]
        if setting == "workers":
            assert server.metric("vlmt_batch_items_sum") == 1  # the loading of its own model


def test_with_no_photo_column_the_photos_are_not_used(page, server):
    visit(page, server)
    page.get_by_label("Photos, or their zip").set_input_files(file("1.jpg", photo("chelsea")))
    choose(page, "blind.csv", f"source,image\n{MASKED},1.jpg\n".encode())
    page.get_by_label("Photo column").select_option(label="None")
    expect(page.locator("#file-state")).to_contain_text("No photos.")
    start(page)
    assert "ein Mann sitzt hier" in download(page, "blind.csv").path().read_text()


def test_photos_outlast_a_refused_file_and_they_and_the_glossary_can_be_removed(page, server, axe):
    page.set_viewport_size(PHONE)
    visit(page, server)
    page.get_by_label("Photos, or their zip").set_input_files(file("1.jpg", photo("chelsea")))
    choose(page, "a.pdf", b"%PDF")
    expect(page.locator("#file-error")).to_contain_text("does not read .pdf")
    choose(page, "kept.csv", f"source,image\n{MASKED},1.jpg\n".encode())
    expect(page.locator("#file-state")).to_contain_text("1 of 1 photo matched")
    page.get_by_role("button", name="Remove photos").click()
    expect(page.locator("#file-state")).to_contain_text("0 of 1 photo matched")

    page.get_by_label("Glossary").set_input_files(file("terms.json", b"{}"))
    assert (axe(page), fits(page)) == ([], True)
    start(page)
    expect(page.locator("#file-error")).to_contain_text("cannot be a glossary")
    page.get_by_role("button", name="Remove glossary").click()
    expect(page.locator("#glossary-name")).to_be_empty()
    page.get_by_label("Glossary").set_input_files(file("terms.txt", b"Luma"))
    start(page)
    expect(job_of(page, "kept.csv")).to_be_visible()
    choose(page, "next.txt", b"a dog runs")
    expect(page.locator("#file-name")).to_have_text("next.txt")
    expect(page.get_by_role("button", name="Remove glossary")).to_be_hidden()


def test_a_complete_german_po_can_go_into_french(page, server):
    visit(page, server)
    choose(page, "de.po", b'msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "a dog runs"\nmsgstr "ein Hund"\n')
    expect(page.locator("#file-error")).to_contain_text("has all its translations into de: choose other “Languages”")
    page.get_by_role("checkbox", name="French").check()
    expect(page.locator("#file-state")).to_contain_text("1 text to translate")
    expect(page.locator("#file-error")).to_be_empty()


def test_a_folder_of_photos_comes_back_as_sidecars(page, server, tmp_path):
    (tmp_path / "shoot").mkdir()
    (tmp_path / "shoot/cat.jpg").write_bytes(captioned("chelsea", "a bird runs"))
    visit(page, server)
    page.get_by_label("Folder of photos").set_input_files(tmp_path / "shoot")
    page.get_by_role("button", name="Translate their own captions").click()
    expect(page.locator("#sheets td")).to_have_text(["cat.jpg", "description", "a bird runs"])
    start(page)
    got = download(page, "shoot")
    assert got.suggested_filename == "shoot.de.zip"
    assert "ein Vogel läuft" in zipfile.ZipFile(got.path()).read("cat.xmp").decode()


def test_terms_are_filled_in_approved_and_added_and_the_glossary_is_downloaded(page, server, axe):
    page.set_viewport_size(PHONE)
    visit(page, server)
    choose(page, "terms.txt", b"a dog runs\na horse runs\n")
    start(page)
    page.get_by_role("button", name="Terms: terms.txt").click()
    page.get_by_label("Translation of the term dog").fill("Pferd")
    suggested = page.get_by_label("Translation of the term horse").get_attribute("placeholder")
    page.get_by_role("button", name="Approve: horse").press("Enter")
    page.get_by_label("Another term").fill(HTML)
    page.keyboard.press("Enter")
    page.keyboard.type("Köter")
    expect(page.locator("#terms-state")).to_have_text("3 terms changed, and not yet applied.")
    assert (axe(page), fits(page)) == ([], True)
    page.get_by_role("button", name="Download the glossary").click()
    expect(page.locator("#terms-error")).to_contain_text("Apply the terms first")
    page.get_by_role("button", name="Apply the terms").click()
    expect(page.locator("#terms-state")).to_contain_text("3 terms applied")
    assert "Pferd" in download(page, "terms.txt").path().read_text().splitlines()[0]
    with page.expect_download() as got:
        page.get_by_role("button", name="Download the glossary").click()
    rows = list(csv.reader(io.StringIO(got.value.path().read_text("utf-8-sig"))))
    assert rows == [["source", "de"], ["dog", "Pferd"], ["horse", suggested], [HTML, "Köter"]]
