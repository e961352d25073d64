import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vlmt.formats import Segment, open_document, preview
from vlmt.formats.segment import Edit
from vlmt.formats.text import spliced
from vlmt_common.errors import VlmtError

SHOP = 'Our list;;;\r\n\r\nSKU;Name;Text;Photo\r\n007; A cap ;"<p>Warm; ""soft""\nwool</p>";a.jpg\r\n;;;\r\n008;A hat;;'
COLUMNS = {"columns": ["text", "Name"], "image_column": "photo"}


def test_cells_come_with_their_place_key_kind_product_and_photo(files):
    cap = {"photo": "a.jpg", "product": "A cap", "has_id": True}
    assert list(files.open("a.csv", SHOP, **COLUMNS).segments()) == [
        Segment("A cap", "line 4, Name", "\tname\t7", kind="title", **cap),
        Segment('<p>Warm; "soft"\nwool</p>', "line 4, Text", "\ttext\t7", **cap),
        Segment("A hat", "line 7, Name", "\tname\t8", kind="title", product="A hat", has_id=True),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_the_translated_cells_change(files, encoding):
    document = files.open("a.csv", SHOP.encode(encoding), encoding=encoding, **COLUMNS)
    new = {"A cap": "Mütze; rot", "A hat": "Hut"}
    expected = SHOP.replace(" A cap ", '" Mütze; rot "').replace("A hat", "Hut")
    assert files.written(document, lambda segment: new.get(segment.text)) == expected.encode(encoding)


def test_a_correction_is_found_after_the_rows_were_sorted_and_saved_again(files):
    document = files.open("a.csv", "source,sku\nA cap,007\nA hat,008\n")
    keys = {segment.text: segment.key for segment in document.segments()}
    (files.folder / "edited.csv").write_text("\ufeffnote;source;sku\nmine;Ein Hut;8\n;A CAP;7\n")
    found = {segment.key: segment.translation for segment in document.read_back(files.folder / "edited.csv")}
    assert found == {keys["A hat"]: "Ein Hut", keys["A cap"]: "A CAP"}


def test_a_translation_that_the_encoding_cannot_hold_fails_alone(files):
    document = files.open("a.csv", b"source\nAnd\nCaf\xe9\n", encoding="cp1252")
    assert files.written(document, lambda segment: {"And": "Și"}.get(segment.text, "Thé")) == b"source\nAnd\nTh\xe9\n"
    assert "line 2, source has 'Ș', which the file's encoding, cp1252, cannot hold" in files.failed[0].error


def test_a_translation_never_makes_a_formula_and_a_dash_that_was_there_stays(files):
    document = files.open("a.csv", "n,source\n=1,a\n+2,b\n@3,- c\n4,=d\n")
    new = {"a": "=A1", "b": "-B1", "- c": "- C", "=d": "=D"}
    assert files.written(document, lambda segment: new[segment.text]) == b"n,source\n=1,'=A1\n+2,'-B1\n@3,- C\n4,'=D\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "n,source\n1,a\n2,{},x\n3,b\n"),
        ("a.jsonl", '{{"source": "a"}}\n{{"source": ["{}"]}}\n{{"source": "b"}}'),
        ("a.txt", "a\n{}\nb"),
    ],
)
@pytest.mark.parametrize("size", [30_000, 2_100_000])
def test_a_bad_row_is_reported_and_copied(files, name, content, size):
    document = files.open(name, content.format("x" * size))
    assert [bool(segment.error) for segment in document.segments()] == [False, True, False]
    expected = content.replace("a", "A").replace("b", "B").format("x" * size)
    assert files.written(document) == expected.encode()


def test_jsonl_keeps_its_spelling(files):
    line = '{ "n" : 1.50e0, "o": {"source": "x"},"source":"caf\\u00e9" , "image": ["1.jpg", "2.jpg"], "z": NaN}\r\n'
    document = files.open("a.jsonl", line)
    assert [segment.photo for segment in document.segments()] == ["1.jpg"]
    assert files.written(document) == line.replace("caf\\u00e9", "CAF\\u00c9").encode()


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("sku,Name\n", {}, "found 'sku', 'Name'.*'columns'"),
        ("sku,Name\n", {"columns": ["name", "text"]}, "no column 'text'"),
        ("source\n", {"image_column": "photo"}, "image_column"),
        ("\n", {}, "is empty"),
    ],
)
def test_a_missing_column_is_named(files, content, options, cause):
    with pytest.raises(VlmtError, match=cause):
        list(files.open("a.csv", content, **options).segments())


@pytest.mark.parametrize(
    ("name", "texts", "photo"),
    [
        ("products/luma/products.csv", ["name", "description"], "base_image"),
        ("inputs/misread/other-headers.csv", ["Description"], "Picture"),
        ("inputs/misread/cells-with-signs.csv", ["source"], "image"),
        ("inputs/misread/one-column-with-commas.csv", ["source"], None),
    ],
)
def test_shared_tables_are_previewed_and_come_back_whole(shared, files, name, texts, photo):
    (table,) = preview(shared / name)
    assert (table.text_columns, table.photo_column) == (texts, photo)
    document = open_document(shared / name, columns=texts, image_column=photo)
    assert files.written(document, lambda segment: segment.text) == (shared / name).read_bytes()
    files.written(document)
    assert [segment.translation for segment in files.back] == [segment.text.upper() for segment in document.segments()]


def test_a_preview_finds_a_header_of_unknown_words_below_a_title(files):
    files.open("a.csv", "Frühling\nNr;Beschreibung;Bild\n1;A cap, red, and very warm;a.JPG\n2;A hat for you;b.png\n")
    (table,) = preview(files.folder / "a.csv", rows=1)
    assert (table.columns, table.rows) == (
        ["Nr", "Beschreibung", "Bild"],
        [["1", "A cap, red, and very warm", "a.JPG"]],
    )
    assert (table.text_columns, table.photo_column) == (["Beschreibung"], "Bild")


noise = st.text(st.sampled_from('ab é,;\t"\n\r{}:\\\ufeff'), max_size=40)
cell = st.text(st.sampled_from("ab é,;\t|\"'\n🐕"), max_size=6)
STARTS = {"csv": "a,source\n", "tsv": "a\tsource\n", "jsonl": '{"source": "ok"}\n', "txt": ""}


@settings(derandomize=True)
@given(st.sampled_from(list(STARTS)), noise, st.sampled_from(["utf-8", "utf-16"]))
def test_any_text_comes_back_byte_for_byte(files, kind, text, encoding):
    content = (STARTS[kind] + text).encode(encoding)
    assert files.written(files.open(f"a.{kind}", content), lambda segment: segment.text) == content


@settings(derandomize=True)
@given(st.lists(st.tuples(cell, cell, cell), max_size=4), st.sampled_from(",;|"), st.booleans(), cell)
def test_other_programs_read_just_the_translations_as_new(files, rows, separator, quote_all, tail):
    table = [("sku", "source", "note"), *((a, f"x{b}x", c) for a, b, c in rows)]
    expected = [list(table[0]), *([a, f"y{tail}y", c] for a, _, c in rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerows(table)
    written = files.written(files.open("a.csv", text.getvalue()), lambda _: f"y{tail}y")
    assert list(csv.reader(io.StringIO(written.decode(), newline=""), delimiter=separator)) == expected

    lines = "".join(json.dumps(dict(zip(table[0], row, strict=True))) + "\n" for row in table[1:] or [table[0]])
    written = files.written(files.open("a.jsonl", lines), lambda _: f"y{tail}y")
    assert [list(json.loads(line).values()) for line in written.splitlines()][: len(rows)] == expected[1:]


@settings(derandomize=True)
@given(st.lists(st.text("abc", min_size=1, max_size=4), max_size=6), st.lists(st.integers(0, 24), max_size=8))
def test_edits_may_cross_blocks(blocks, cuts):
    text = expected = "".join(blocks)
    cuts = sorted(min(cut, len(text)) for cut in cuts)
    edits = [Edit(start, end, "X") for start, end in zip(cuts[::2], cuts[1::2], strict=False)]
    for start, end, new in reversed(edits):
        expected = expected[:start] + new + expected[end:]
    assert "".join(spliced(iter(blocks), edits)) == expected
