"""Captions inside photos. ExifTool writes them, edits our sidecars as a person's program would, and reads them."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.conftest import unavailable
from vlmt.formats import open_document
from vlmt_common.errors import VlmtError

XMP = {
    "XMP-dc:Description": "A crane & a café.",
    "XMP-dc:Title": "Crane at dawn",
    "XMP-photoshop:Headline": "Cranes return",
    "XMP-iptcCore:AltTextAccessibility": "A grey bird.",
    "XMP-dc:Subject": ["crane", "Zoë Hill", "river"],
}
CREDITS = {"XMP-dc:Creator": "Zoë Hill", "XMP-dc:Rights": "All rights reserved", "XMP-photoshop:Credit": "Red Fox"}
IPTC = {
    "IPTC:Caption-Abstract": "A crane & a café.",
    "IPTC:ObjectName": "Crane at dawn",
    "IPTC:Headline": "Cranes return",
    "IPTC:Keywords": ["crane", "Zoë Hill", "river"],
    "IPTC:By-line": "Zoë Hill",
    "IPTC:CopyrightNotice": "All rights reserved",
    "IPTC:Credit": "Red Fox",
}
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<r:Description r:about="" xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:p="http://ns.adobe.com/photoshop/1.0/" {}>
{}</r:Description></r:RDF></x:xmpmeta>"""


@pytest.fixture(scope="module")
def exiftool():
    if not shutil.which("exiftool"):
        unavailable("ExifTool is not installed")

    def run(path, tags=None, *more):
        """Writes the tags, or else reads the file's XMP."""
        lists = {name: value if isinstance(value, list) else [value] for name, value in (tags or {}).items()}
        words = [f"-{name}={each}" for name, values in lists.items() for each in values]
        words += [*more, "-overwrite_original"] if tags or more else ["-json", "-G1", "-XMP:all", "-Warning"]
        output = subprocess.run(["exiftool", *words, path], check=True, capture_output=True).stdout
        return None if tags or more else {name: value for name, value in json.loads(output)[0].items() if ":" in name}

    return run


@pytest.fixture
def photo(tmp_path, exiftool):
    def make(name="a.jpg", tags=None, *more):
        (path := tmp_path / "shoot" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (16, 16), "red").save(path)
        if tags:
            exiftool(path, tags, *more)
        return path

    return make


def texts(path, **options):
    return {each.place: each.text for each in open_document(path, **options).segments()}


def alternatives(**texts):
    items = "".join(f'<r:li xml:lang="{code.replace("_", "-")}">{text}</r:li>' for code, text in texts.items())
    return SIDECAR.format("", f"<d:description><r:Alt>{items}</r:Alt></d:description>")


@pytest.mark.parametrize(
    ("suffix", "tags"),
    [
        *((each, XMP | CREDITS) for each in ("jpg", "png", "tif", "webp")),
        *((each, IPTC) for each in ("jpg", "png", "tif")),
    ],
)
def test_a_sidecar_has_both_languages_and_the_credits_and_the_photo_stays(
    sent, localize, photo, exiftool, tmp_path, suffix, tags
):
    before = (path := photo(f"a.{suffix}", tags)).read_bytes()
    assert localize(path)[-1] == []
    wanted = CREDITS | {
        "XMP-photoshop:Headline": "de CRANES RETURN",
        "XMP-dc:Subject": ["de CRANE", "Zoë Hill", "de RIVER"],
    }
    for name in ["XMP-dc:Description", "XMP-dc:Title", *["XMP-iptcCore:AltTextAccessibility"] * (tags is not IPTC)]:
        wanted |= {name: XMP[name], f"{name}-en": XMP[name], f"{name}-de": f"de {XMP[name].upper()}"}
    assert exiftool(tmp_path / "out/de/a.xmp") == wanted
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    assert {each.photo for each in open_document(path).segments()} == {path.name}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_is_read(photo, suffix):
    tags = {"EXIF:ImageDescription": "A café.", "EXIF:XPTitle": "Łódź at dawn", "EXIF:XPKeywords": "tea; cup"}
    wanted = {"description": "A café.", "title": "Łódź at dawn", "keyword 1": "tea", "keyword 2": "cup"}
    assert texts(photo(f"a.{suffix}", tags)) == wanted


@pytest.mark.parametrize(
    ("words", "encoding"), [(["-CodedCharacterSet=UTF8"], None), (["-charset", "iptc=MacRoman"], "mac-roman")]
)
def test_iptc_is_read_in_its_encoding(photo, words, encoding):
    path = photo("a.jpg", {"IPTC:Caption-Abstract": "Zoë’s café.\rAt dawn."}, *words)
    assert texts(path, encoding=encoding) == {"description": "Zoë’s café.\nAt dawn."}


@pytest.mark.parametrize("written", ["OLYMPUS DIGITAL CAMERA  ", "SONY DSC", "default", "DCIM\\100MEDIA\\A.JPG", "  "])
def test_what_a_camera_writes_is_no_caption(photo, written):
    assert texts(photo("a.jpg", {"EXIF:ImageDescription": written, "EXIF:Make": "Sony Corporation"})) == {}


def test_a_caption_is_found_in_the_extended_part_of_a_jpegs_xmp(photo):
    found = texts(
        photo("a.jpg", {"XMP-dc:Subject": [f"word {number}" for number in range(2500)], "XMP-dc:Title": "Tea"})
    )
    assert (found["title"], found["keyword 2500"]) == ("Tea", "word 2499")


def test_damaged_iptc_does_not_hide_the_xmp(photo):
    path = photo("a.jpg", {"IPTC:Headline": "Rain", "XMP-dc:Title": "Tea"})
    path.write_bytes(path.read_bytes().replace(b"\x1c\x02i", b"xxi"))
    document = open_document(path)
    assert ([each.text for each in document.segments()], "IPTC of a.jpg" in document.warnings[0]) == (["Tea"], True)


def test_the_sidecar_comes_first_then_xmp_then_iptc(sent, localize, photo, tmp_path):
    path = photo("a.jpg", IPTC | {"XMP-dc:Description": "In the photo.", "XMP-dc:Title": "From XMP"})
    list((document := open_document(path)).segments())
    assert "another in IPTC" in document.warnings[0]
    localize(path)
    for name in ("a.xmp", "a.jpg.xmp"):
        path.with_name(name).write_text(alternatives(x_default=f"From {name}"))
        assert [*texts(path).values()][:3] == [f"From {name}", "From XMP", "Cranes return"]
        assert localize(path, path.with_name(name))[0] == 1


@pytest.mark.parametrize(
    ("items", "source", "kept"),
    [
        ({"x_default": "New", "en_GB": "Old"}, "New", None),
        ({"x_default": "Chien", "fr": "Chien", "en_US": "Dog"}, "Dog", None),
        ({"fr": "Chien", "EN": "Dog", "de_CH": "Hund"}, "Dog", None),
        ({"x_default": "Dog", "de_DE": "Hund", "x_repair": "?"}, "Dog", "Hund"),
        ({"x_default": "Dog", "de": " "}, "Dog", None),
    ],
)
def test_the_source_is_chosen_among_alternatives_and_a_written_target_is_kept(tmp_path, items, source, kept):
    (path := tmp_path / "a.xmp").write_text(alternatives(**items), "utf-16")
    assert [(each.text, each.translation) for each in open_document(path, language="de").segments()] == [(source, kept)]


def test_a_raw_files_sidecar_keeps_all_that_it_has(sent, localize, exiftool, tmp_path):
    attributes = 'p:Headline="Rain" p:Instructions="One&#10;two" xmlns:c="http://ns.adobe.com/camera-raw-settings/1.0/"'
    content = "<c:Exposure2012>+0.35</c:Exposure2012><d:title>Wet road</d:title><d:subject><r:Bag/></d:subject>"
    (path := tmp_path / "a.xmp").write_text(SIDECAR.format(attributes, content))
    localize(path)
    added = {"XMP-photoshop:Headline": "de RAIN", "XMP-dc:Title-en": "Wet road", "XMP-dc:Title-de": "de WET ROAD"}
    assert exiftool(tmp_path / "out/de/a.xmp") == exiftool(path) | added


def test_edits_made_by_another_program_become_corrections(sent, localize, photo, exiftool, tmp_path):
    path, output = photo("a.jpg", XMP | CREDITS), tmp_path / "out/de/a.xmp"
    localize(path)
    edits = {"XMP-dc:Description-de": "Ein Kranich.", "XMP-photoshop:Headline": "Sie sind zurück"}
    edits |= {"XMP-dc:Subject": ["de CRANE", "Zoë Hill", "Fluss"]}
    exiftool(output, edits | {"XMP-dc:Title-de": "", "XMP-xmp:MetadataDate": "2030:01:01 00:00:00"})
    exiftool(path, {"XMP-photoshop:Credit": "Blue Fox"})
    assert localize(path)[2:] == (3, 0, [])
    wanted = edits | {"XMP-dc:Title-de": "de CRANE AT DAWN", "XMP-photoshop:Credit": "Blue Fox"}
    assert wanted.items() <= exiftool(output).items()


@pytest.mark.parametrize(
    "change",
    [
        {"XMP-photoshop:Credit": "Blue Fox"},
        {"XMP-xmp:Rating": "5"},
        {"XMP-dc:Description-x-default": "Ein Kranich."},
        {"XMP-dc:Description-fr": "Une grue."},
        {"XMP-dc:Subject+": "Vogel"},
        {"XMP-dc:Subject-": "de RIVER"},
        {"XMP-dc:Subject": ["Fluss", "Kranich", "Zoë Hill"]},
    ],
    ids=str,
)
def test_a_sidecar_with_a_change_that_cannot_be_taken_in_is_left(sent, localize, photo, exiftool, tmp_path, change):
    path, output = photo("a.jpg", XMP | CREDITS), tmp_path / "out/de/a.xmp"
    localize(path)
    exiftool(output, change)
    edited = output.read_bytes()
    [failure] = localize(path, status=1)[-1]
    assert ("left as it is" in failure["error"], output.read_bytes()) == (True, edited)


def test_a_photos_own_sidecar_is_never_an_output(sent, vlmt, photo, tmp_path):
    (path := photo("de/a.jpg")).with_suffix(".xmp").write_text(alternatives(x_default="A dog."))
    refusal = vlmt("localize", path, "--to", "de", "--model", "toy", "-o", tmp_path / "shoot", status=2).stderr
    assert "is a file being read" in refusal


def test_a_folder_gives_a_sidecar_for_each_photo_with_a_caption(sent, vlmt, localize, photo, tmp_path):
    for name in ("a.jpg", "a.png", "day 2/b.JPG"):
        photo(name, {"XMP-dc:Title": name})
    folder = photo("bare.jpg").parent
    photo("c.jpg").with_suffix(".xmp").write_text(alternatives(x_default="A dog."))
    (folder / "broken.jpg").write_text("<html>")
    (folder / "notes.txt").write_text("Good light.")
    result = vlmt("localize", folder, "--to", "de", "--model", "toy", "-o", tmp_path / "out", status=1)
    written = sorted(each.relative_to(tmp_path / "out/de").as_posix() for each in (tmp_path / "out/de").rglob("*.*"))
    assert written == ["a.jpg.xmp", "a.png.xmp", "c.xmp", "day 2/b.xmp", "notes.txt"]
    assert ("were found in bare.jpg" in result.stderr, "broken.jpg" in result.stderr) == (True, True)
    assert "were found in bare.jpg" in localize(folder / "bare.jpg", status=2)


def test_a_site_gives_its_pages_and_its_messages_but_no_photos_or_settings(sent, vlmt, photo, tmp_path):
    folder = photo("a.jpg", XMP).parent
    photo("b.jpg")
    (folder / "index.html").write_text("<p>Hello</p>")
    messages = ["i18n/shop.json", "locales/en.default.json", "public/en-US/cart.json"]
    for name in (*messages, "locales/fr.json", "package.json", "templates/index.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text('{"name": "Shop"}')
    told = vlmt("localize", folder, "--to", "de", "--model", "toy", "-o", tmp_path / "out").stderr
    written = sorted(each.relative_to(tmp_path / "out/de").as_posix() for each in (tmp_path / "out/de").rglob("*.*"))
    assert written == sorted(["index.html", *messages])
    assert ("package.json, templates/index.json." in told, "photos in shoot are passed over" in told) == (True, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<html/>", "not XMP"),
        (SIDECAR[:-9], "not well-formed"),
        ('<!DOCTYPE x [<!ENTITY a "b">]>' + alternatives(x_default="&a;"), "DOCTYPE"),
        (SIDECAR.format("", "<d:a>" * 100 + "</d:a>" * 100), "nested over 100"),
        (" " * (33 << 20), "over the limit"),
    ],
    ids=range(5),
)
def test_what_is_no_sidecar_is_refused(tmp_path, content, cause):
    (path := tmp_path / "a.xmp").write_text(content)
    with pytest.raises(VlmtError, match=cause):
        texts(path)


@pytest.fixture(scope="module")
def captioned(tmp_path_factory, exiftool):
    paths = [tmp_path_factory.mktemp("photos") / f"a.{suffix}" for suffix in ("jpg", "png", "tif", "webp")]
    for path in paths:
        Image.new("RGB", (4, 4)).save(path)
        exiftool(path, IPTC | {"XMP-dc:Title": "Tea", "EXIF:ImageDescription": "A cup.", "EXIF:XPKeywords": "a;b"})
    return paths


@given(st.integers(0, 3), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_a_damaged_photo_is_read_or_refused_in_words(captioned, kind, place, damage):
    data = captioned[kind].read_bytes()
    start = int(place * len(data))
    (path := captioned[kind].with_stem("b")).write_bytes(data[:start] + damage + data[start + len(damage) :])
    try:
        assert all(text.encode() for text in texts(path).values())
    except VlmtError as error:
        assert path.name in str(error)
