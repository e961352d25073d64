"""What the page does with a file, through its routes: the real app with the toy model."""

import codecs
import io
import os
import re
import threading
import time
import zipfile
from hashlib import sha256

import pytest

from tests.client.server.harness import captioned, photo, until, workbook, zipped
from tests.toy_world import MASKED, seen
from vlmt import Client, Translation, services
from vlmt_common.memory import Memory
from vlmt_common.store.feature_store import FeatureStore, store_names

TABLE = f"SKU;Title;Picture\r\n1;{MASKED};https://cdn.example/p/1.jpg?v=2\r\n2;{MASKED};é.jpg\r\n3;{MASKED};3.jpg\r\n"
CHOICES = {"columns": ["Title"], "image_column": "Picture"}


def upload(http, name, content, *photos):
    answer = http.post("/documents", files=[("file", (name, content)), *(("photos", each) for each in photos)])
    return f"/documents/{answer.raise_for_status().json()['id']}"


def ended(http, document):
    return until(lambda: (found := http.get(document).json())["finished"] and found)


def translated(http, document, **fields):
    http.post(f"{document}/start", json={"targets": ["de"]} | fields).raise_for_status()
    return ended(http, document)


@pytest.fixture
def batches(monkeypatch):
    """A translator that shouts, and does a batch each time that this is released."""
    turn = threading.Semaphore(0)
    turn.asked = []

    def translate(settings, work, rows, photos):
        turn.asked += [row.source for row in rows]
        assert turn.acquire(timeout=60)
        return [Translation(text=row.source.upper(), score=0) for row in rows]

    monkeypatch.setattr(services, "translate", translate)
    yield turn
    turn.release(1000)


def test_a_table_is_previewed_translated_corrected_downloaded_and_deleted(http, settings):
    document = upload(http, "C:\\shop\\Été.csv", TABLE.encode(), ("1.jpg", b"cat"))
    http.post(f"{document}/photos", files={"photos": ("a.zip", zipped({"x/e\u0301.jpg": "dog", "x/._3.jpg": "dog"}))})
    found = http.post(f"{document}/preview").json()
    assert (CHOICES | {"texts": 3, "photos_matched": 2, "photos_missing": ["3.jpg"]}).items() <= found.items()
    assert http.get("/documents").json() == []

    status = translated(http, document)
    assert {"name": "Été.csv", "languages": ["de"], "state": "done", "done": 3}.items() <= status.items()
    assert http.get("/documents").json() == [status]
    assert http.post(f"{document}/start", json={"targets": "de"}).status_code == 409
    [missing] = [row for row in http.get(f"{document}/rows").json()["rows"] if not row["has_photo"]]
    assert (missing["place"], "upload it with the `photos`" in missing["reason"]) == ("line 4, Title", True)
    assert http.get(f"{document}/rows/{missing['id']}/photo").status_code == 404
    assert http.post(f"{document}/rows/{missing['id']}", json={"translation": "ein Bär"}).json()["origin"] == "person"
    assert http.get(f"{document}/rows", params={"q": "EIN Bär"}).json()["total"] == 1

    expected = TABLE.replace(MASKED, "{}").format(seen("cat"), seen("dog"), "ein Bär").encode()
    assert http.get(f"{document}/result").content == expected
    assert http.get(f"{document}/result?bom=true").content == codecs.BOM_UTF8 + expected
    assert http.delete(document).status_code == 204
    assert (http.get(document).status_code, list(settings.home.glob("uploads/*"))) == (404, [])

    translated(http, again := upload(http, "Été.csv", TABLE.encode()))
    assert "ein Bär" in http.get(f"{again}/result").text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_file_in_another_encoding_or_with_a_mark_gets_no_mark_added(http, encoding):
    document = upload(http, "a.csv", "source,é\n12,é\n".encode(encoding))
    translated(http, document, columns=["source"], encoding="cp1252" if encoding == "cp1252" else None)
    assert http.get(f"{document}/result?bom=true").content == "source,é\n12,é\n".encode(encoding)


@pytest.mark.parametrize(
    ("name", "content", "fields", "words"),
    [
        ("a.csv", b"", {}, "a.csv is empty"),
        ("a.csv", b"source\n", {}, "a.csv is empty, but for its header"),
        ("a.txt", b"\n\n", {}, "a.txt is empty"),
        (
            "a.csv",
            b"source\ncaf\xe9\n",
            {},
            "a.csv is not UTF-8 (see line 2): save it as UTF-8, or set `encoding`",
        ),
        ("a.csv", b"source\na dog\n", {"columns": ["x"]}, "name another with `columns`"),
        ("a.csv", b"source\na dog\n", {"image_column": "x"}, "name another with `image_column`"),
        ("a.xlsx", b"no zip", {}, "a.xlsx"),
        ("a.txt", b"a dog", {"targets": ["xx"]}, "not supported"),
    ],
)
def test_a_mistake_names_the_file_and_the_field_and_starts_nothing(http, name, content, fields, words):
    answer = http.post(f"{upload(http, name, content)}/start", json={"targets": ["de"]} | fields)
    assert (answer.status_code, words in answer.json()["error"], "--" in answer.text) == (400, True, False)
    assert http.get("/documents").json() == []


@pytest.mark.parametrize(
    ("name", "photos"),
    [("a.pdf", zipped({"1.jpg": "cat"})), ("a.txt", b"no zip"), ("a.txt", zipped({"1.jpg": bytes(65 << 20)}))],
    ids=["format", "damaged zip", "zip bomb"],
)
def test_a_refused_upload_leaves_nothing(http, settings, name, photos):
    answer = http.post("/documents", files={"file": (name, b"a dog"), "photos": ("p.zip", photos)})
    assert (answer.status_code, "--" in answer.text, list(settings.home.glob("uploads/*"))) == (400, False, [])


def test_what_only_an_upload_brought_goes_with_it(http, settings):
    def kept():
        with Memory(settings) as memory:
            sources = {source for (source,) in memory.rows("SELECT source FROM translations")}
        stores = (FeatureStore(settings.stores / name) for name in store_names(settings))
        return sources, {
            name for store in stores for name in ("cat", "bird") if store.has(sha256(name.encode()).hexdigest())
        }

    http.post(
        "/translate", data={"q": MASKED, "source": "en", "target": "de"}, files={"photo": b"bird"}
    ).raise_for_status()
    one = upload(http, "a.csv", f"source,image\n{MASKED},1.jpg\nthe dog sits,\n".encode(), ("1.jpg", b"cat"))
    translated(http, one)
    translated(http, other := upload(http, "b.txt", b"the dog sits"))
    assert kept() == ({MASKED, "the dog sits"}, {"cat"})
    http.delete(one)
    assert kept() == ({"the dog sits"}, set())
    [row] = http.get(f"{other}/rows").json()["rows"]
    assert http.post(f"{other}/rows/{row['id']}/approve").json()["origin"] == "person"
    http.delete(other)
    assert (kept(), [each.text for each in Client().history()]) == ((set(), set()), [row["translation"]])


def test_a_shops_export_is_recognised_and_its_translations_are_counted_for_each_language(http):
    document = upload(http, "a.csv", b"Handle,Title,Vendor,Image Src\na,a dog,Acme,1.jpg\n")
    found = http.post(f"{document}/preview").json()
    assert (found["columns"], found["image_column"], found["photos_named"]) == (["Title"], "Image Src", 1)
    assert found["export"] == "a.csv is Shopify's export of products. Translated: Title. Photos: Image Src."
    assert http.post(f"{document}/preview", json={"use_photos": False}).json()["photos_named"] == 0

    header = "Identification,Field,Locale,Default content,Translated content\n"
    document = upload(http, "b.csv", f"{header}1,title,fr,a dog,un chien\n1,title,de,a dog,\n".encode())
    assert translated(http, document)["done"] == 1
    assert re.search("fr,a dog,un chien\n1,title,de,a dog,ein", http.get(f"{document}/result").text)


def test_unused_photos_and_sheets_are_told_before_and_after(http):
    book = workbook({"One": [["Title", "Picture"], [MASKED, "1.jpg"]], "Two": [["Description"], [MASKED]]})
    document = upload(http, "a.xlsx", book, ("1.jpg", b"cat"))
    photos, sheet = http.post(f"{document}/preview", json={"columns": ["Title"]}).json()["warnings"]
    assert ("`image_column`" in photos, "Sheet 'Two'" in sheet) == (True, True)
    assert translated(http, document, columns=["Title"])["messages"] == [photos, sheet]


def test_a_photo_is_an_upload_or_a_stored_id_and_never_a_path_or_a_guess(http, tmp_path):
    (private := tmp_path / "private.jpg").write_bytes(b"dog")
    http.post("/photos", files=[("photos", ("1.jpg", b"dog")), ("photos", ("2.jpg", b"cat"))])
    table = f"source,image\n{MASKED},1.jpg\n{MASKED},2.jpg\n{MASKED},{private}\n"
    document = upload(http, str(tmp_path / "a.csv"), table.encode(), ("1.jpg", b"cat"), ("1.jpg", b"bird"))
    assert http.post(f"{document}/preview").json()["photos_missing"] == ["1.jpg", str(private)]
    translated(http, document)
    rows = {row["photo"]: row for row in http.get(f"{document}/rows").json()["rows"]}
    assert ("unclear which upload" in rows["1.jpg"]["reason"], rows["2.jpg"]["translation"]) == (True, seen("cat"))
    assert ("no_photo" in rows[str(private)]["flags"], (tmp_path / "a.csv").exists()) == (True, False)


def test_a_job_of_thirty_rows_moves_and_says_how_long_it_has_left(http, batches):
    document = upload(http, "a.txt", "".join(f"dog {number}\n" for number in range(30)).encode())
    http.post(f"{document}/start", data={"targets": "de"})
    batches.release()
    status = until(lambda: (found := http.get(document).json())["done"] and found)
    assert (status["done"], 0 < status["progress"] < 1, status["seconds_left"] > 0) == (4, True, True)
    assert http.get(f"{document}/result").status_code == 409


@pytest.mark.parametrize("route", ["/documents", "/jobs"])
def test_a_cancel_during_the_last_batch_gives_the_true_count(http, batches, route):
    job = http.post(route, data={"target": "de"}, files={"file": ("a.txt", b"a\nb\n")}).json()["id"]
    http.post(f"/documents/{job}/start", data={"targets": "de"})
    until(lambda: "vlmt_waiting_characters 0" not in http.get("/metrics").text)
    threading.Timer(0.3, batches.release).start()
    http.post(f"{route}/{job}/cancel")
    status = ended(http, f"{route}/{job}")
    assert status["done"] == sum(map(str.isupper, http.get(f"{route}/{job}/result").text))


@pytest.mark.parametrize("line", ["Dog {}.", "Dog {0}. Cat {0}. Wash it.", "Wash it. Dog {}."])
def test_a_stopped_job_keeps_what_was_shown_as_done_says_what_it_lacks_and_goes_on(http, batches, line):
    text = "".join(f"{line.format(number)}\n" for number in range(24))
    http.post(f"{(document := upload(http, 'a.txt', text.encode()))}/start", data={"targets": "de"})
    batches.release(2)
    until(lambda: len(batches.asked) >= 12)
    shown = http.get(document).json()["done"]
    threading.Timer(0.3, batches.release).start()
    http.post(f"{document}/cancel")
    status, result = ended(http, document), http.get(f"{document}/result")
    done = sum(map(str.isupper, result.text.splitlines()))
    assert status["can_resume"]
    assert 3 <= shown <= status["done"] == done < 24
    lack = {"texts": 24 - done, "places": [f"line {done + step}" for step in range(1, 6)]}
    assert (status["lacks"], result.headers["Vlmt-Untranslated"]) == ({"de": lack}, str(24 - done))

    assert http.post(f"{document}/resume").json()["done"] == done
    batches.release(100)
    assert {"state": "done", "done": 24, "lacks": {}, "can_resume": False}.items() <= ended(http, document).items()
    assert (http.get(f"{document}/result").text, len(batches.asked)) == (text.upper(), len(set(batches.asked)))


@pytest.mark.parametrize("as_zip", [False, True])
def test_lumas_export_finds_all_its_photos_in_its_media_folder(http, shared, as_zip):
    luma = shared / "products/luma"
    photos = {str(path.relative_to(luma)): path.read_bytes() for path in luma.glob("media/**/*.jpg")}
    sent = [("media.zip", zipped(photos))] if as_zip else photos.items()
    found = http.post(f"{upload(http, 'products.csv', (luma / 'products.csv').read_bytes(), *sent)}/preview").json()
    assert (found["photos_matched"], found["photos_named"], found["warnings"]) == (92, 92, [])


def test_a_web_page_for_a_photo_and_a_row_with_a_cell_too_many_are_told_before_the_start(http):
    table = f"source,image\n{MASKED},1.jpg\nthe dog, the cat,1.jpg\n{MASKED},2.jpg\n"
    document = upload(http, "a.csv", table.encode(), ("1.jpg", b"cat"), ("2.jpg", b"<!doctype html>"))
    found = http.post(f"{document}/preview").json()
    row, page = found["warnings"]
    assert (found["photos_matched"], row.startswith("Line 3"), bool(re.match(".*2.jpg.*web page", page))) == (1, 1, 1)
    status = translated(http, document)
    assert not status["can_resume"]
    assert (status["lacks"]["de"]["places"], any(row in each for each in status["failures"])) == (["line 3"], True)


def test_going_on_without_photos_is_told_in_the_servers_own_words(http):
    document = upload(http, "a.md", f"![{MASKED}](1.jpg)".encode())
    [message] = translated(http, document)["messages"]
    assert message.endswith("upload the file again with its `photos`.")


def test_an_encoding_may_be_spelled_as_people_do(http):
    document = upload(http, "a.txt", "café".encode("cp1252"))
    assert (
        http.post(f"{document}/preview", json={"encoding": "Windows 1252"}).json()["sheets"][0]["rows"][0][1] == "café"
    )


def test_a_bilingual_file_is_previewed_for_the_languages_that_are_asked_for(http):
    po = b'msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "the dog"\nmsgstr "der Hund"\n'
    document = upload(http, "de.po", po)
    french, german = (http.post(f"{document}/preview", json={"targets": [each]}).json() for each in ("fr", "de"))
    assert (french["texts"], french["problem"], "has all its translations into de" in german["problem"]) == (1, None, 1)


def test_photos_alone_have_their_own_captions_translated_each_with_its_photo(http, monkeypatch):
    cat, dog = captioned("chelsea", MASKED), captioned("astronaut", MASKED)
    toy = services.extract
    monkeypatch.setattr(services, "extract", lambda *a: toy(*a[:2], [b"cat" if x == cat else b"dog" for x in a[2]]))
    photos = {"shoot/a/1.jpg": cat, "shoot/b/1.jpg": dog, "shoot/bare.jpg": photo("coffee"), "shoot/x.jpg": b"<html>"}
    answer = http.post("/documents", files={"photos": ("p.zip", zipped(photos))}).json()
    found = http.post(f"{(document := '/documents/' + answer['id'])}/preview").json()
    assert (answer["name"], found["texts"], found["photos_matched"], found["problem"]) == ("shoot", 2, 2, None)
    assert re.search("bare.jpg.*x.jpg.*web page", " ".join(found["warnings"]))
    assert translated(http, document)["done"] == 2
    sidecars = zipfile.ZipFile(io.BytesIO(http.get(f"{document}/result").content))
    assert sidecars.namelist() == ["a/1.xmp", "b/1.xmp"]
    assert [
        seen(animal) in sidecars.read(name).decode() for animal, name in [("cat", "a/1.xmp"), ("dog", "b/1.xmp")]
    ] == [True] * 2

    translated(http, one := upload(http, "1.jpg", cat))
    result = http.get(f"{one}/result")
    assert (result.headers["Content-Disposition"].endswith("1.xmp"), seen("cat") in result.text) == (True, True)
    assert "No description" in http.post(f"{upload(http, 'bare.jpg', photo('coffee'))}/preview").json()["problem"]


def test_photos_that_are_the_file_stay_in_its_folder_whatever_their_names(http, settings):
    names = ["../../../a.jpg", "/b.jpg", "..\\.x\\c.jpg", "notes.txt"]
    id = http.post("/documents", files=[("photos", (name, b"cat")) for name in names]).json()["id"]
    top = settings.home / "uploads" / id / "file/photos"
    assert {str(path.relative_to(top)) for path in settings.home.parent.rglob("*.jpg")} == {
        "a.jpg",
        "b.jpg",
        "x/c.jpg",
    }
    for refused in ([], ["notes.txt"], ["a.jpg", "a.jpg"]):
        assert http.post("/documents", files=[("photos", (name, b"cat")) for name in refused]).status_code == 400


def test_a_new_server_has_the_jobs_and_drops_old_files_that_were_never_started(serve, settings):
    first = serve()
    translated(first, kept := upload(first, "a.txt", b"the dog sits"))
    dropped = upload(first, "b.txt", b"the dog sits")
    for folder in settings.home.glob("uploads/*"):
        os.utime(folder, (time.time() - 25 * 3600,) * 2)
    second = serve()
    until(lambda: second.get(dropped).status_code == 404)
    assert second.get(f"{kept}/result").text == first.get(f"{kept}/result").text != "the dog sits"
