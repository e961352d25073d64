import csv
import io
import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmt.formats import MAX_ROW_CHARACTERS, FileLayout, open_captions, read_lines
from vlmt.formats.delimited import _LineFeed
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Row

SOURCES = ["A dog runs through the snow.", "Two men sit in a café, smiling.", 'A girl holds a "red" ball.']
TABLE = [["sku", "source"], *([f"00{number}", source] for number, source in enumerate(SOURCES, 7))]


@pytest.fixture
def read(tmp_path):
    def rows(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(open_captions(tmp_path / name, **options).rows)

    return rows


def delimited(table, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(table)
    return text.getvalue()


def sources(rows):
    assert [row.error for row in rows if row.error] == []
    return [row.source for row in rows]


def assert_is_the_table(rows):
    assert sources(rows) == SOURCES
    assert [list(row.cells.values()) for row in rows] == TABLE[1:]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("clean.csv", None),
        ("excel-semicolons.csv", None),
        ("title-above-header.csv", None),
        ("windows-1252.csv", "cp1252"),
    ],
)
def test_the_shared_tables_read_alike(shared, name, encoding):
    assert_is_the_table(list(open_captions(shared / "inputs" / name, encoding=encoding).rows))


def test_windows_1252_is_refused_with_its_remedy(shared):
    with pytest.raises(VlmtError, match=r"not UTF-8 \(see line 3\).*encoding='cp1252'"):
        open_captions(shared / "inputs/windows-1252.csv")


def test_a_leading_quotation_mark_is_text(shared):
    rows = list(open_captions(shared / "inputs/leading-quote.tsv").rows)
    assert sources(rows) == ['"Stop" is written on a sign.', "A man reads."]


def test_odd_lines_stay_seven(shared):
    path = shared / "inputs/odd-lines.txt"
    found = sources(list(open_captions(path).rows))
    assert found[1:5] == ["", " ", "-", "A man sleeps\u2028on a bench."]
    assert found[6:] == ["A dog 🐕 sits by Łukasz near 東京."]
    assert read_lines(path) == found


@pytest.mark.parametrize("name", ["a.csv", "a.TSV"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_any_separator_line_end_and_quoting(read, name, delimiter, ending, quoting):
    assert_is_the_table(read(name, delimited(TABLE, delimiter=delimiter, lineterminator=ending, quoting=quoting)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_settles_the_encoding(read, encoding):
    assert_is_the_table(read("a.csv", ("\ufeff" + delimited(TABLE)).encode(encoding), encoding="cp1252"))
    assert sources(read("a.txt", "\ufeffcafé\r\n".encode(encoding))) == ["café"]


@pytest.mark.parametrize("above", ["sep=,\n", "Source\n\n", "Spring; summer; autumn\n", '"Our list\n', ",\n" * 500])
def test_what_is_above_the_header_is_passed_over(read, above):
    assert_is_the_table(read("a.csv", above + delimited(TABLE) + "\n , \n"))


def test_spaces_after_separators_do_not_hide_quotes(read):
    assert read("a.csv", 'sku, source\n1, "Men, smiling."\n')[0].cells == {"sku": "1", "source": "Men, smiling."}


def test_one_column_keeps_its_commas(read):
    assert sources(read("a.csv", 'source\nMen, smiling; warm.\n"A, b"\n')) == ["Men, smiling; warm.", "A, b"]


def test_quotes_in_raw_tsv_never_swallow_rows(read):
    texts = ['"A dog', "A cat", 'A nail of 5"', '"Stop"', '"Yes" or "no"']
    assert sources(read("a.tsv", "sku\tsource\n" + "".join(f"1\t{text}\n" for text in texts))) == texts


def test_only_a_line_feed_ends_a_line(read):
    text = "a\rb\x0bc\x0cd\x1ce\x85f\u2029g"
    assert sources(read("a.en", f"{text}\r\nlast")) == [text, "last"]
    assert sources(read("a.csv", f"sku,source\n1,{text}\n")) == [text]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2,Men, smiling.,x", "4 cells"),
        ("2,Men, smiling.,", "4 cells"),
        ("2;A cat;x", "only 1"),
        ('2,"A cat,x', "quotation mark"),
        (f"2,{'a' * (MAX_ROW_CHARACTERS + 1)},x", "20,000"),
        (f"2,A cat,{'a' * 2_500_000}", "1,000,000"),
    ],
    ids=range(6),
)
def test_a_bad_row_keeps_its_place(read, line, cause):
    first, bad, last = read("a.csv", f'sku,source,note\n1,A dog,x\n{line}\n3,"A bird",x,\n')
    assert sources([first, last]) == ["A dog", "A bird"]
    assert bad.error.startswith("Line 3 ") and cause in bad.error


@pytest.mark.parametrize(
    "line",
    [
        *('{"source": "cut', "[1]", '{"text": "a"}', '{"source": ["a"]}', r'{"source": "\ud83d"}'),
        *('{"Source": "a", "SOURCE": "b"}', '{"source": "a", "n": 1e999}'),
        *(f'{{"source": "a", "n": {"[" * depth}{"]" * depth}}}' for depth in (300, 100_000)),
    ],
    ids=range(9),
)
def test_a_bad_json_line_keeps_its_place_and_can_travel(read, line):
    first, bad, last = read("a.jsonl", f'{{"source": "A dog"}}\n{line}\n\n{{}}\n{{" Source": 7}}')
    assert sources([first, last]) == ["A dog", "7"]
    assert Row.model_validate_json(bad.model_dump_json()).error.startswith("Line 2 ")


def test_json_values_are_untouched(read):
    cells = {"id": 2**70, "tags": [{"a": None}], "source": "cafe\u0301", "ok": True}
    (row,) = read("a.jsonl", json.dumps(cells | {"image": float("nan")}))
    assert (row.source, row.photo, row.cells) == ("caf\xe9", None, cells | {"image": None})


def test_unnamed_and_repeated_columns_keep_their_values(read):
    (row,) = read("a.csv", ",note,source,note,\n0,a,A dog,b,\n")
    assert row.cells == {"column_1": "0", "note": "a", "source": "A dog", "note_4": "b"}


def test_other_headers_can_be_named(read):
    options = {"source_column": "l\xe9gende", "image_column": "photo file", "target_column": "de", "need_target": True}
    good, bad = read("a.csv", "Le\u0301gende;Photo_File;DE;source\nA dog;1.jpg;Ein Hund;web\nA cat;;;web\n", **options)
    assert (good.source, good.photo.name, good.target) == ("A dog", "1.jpg", "Ein Hund")
    assert "no 'de'" in bad.error


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", b"sku;caption\n1;A dog\n", {}, "found 'sku', 'caption'.*'source_column'"),
        ("a.jsonl", b'{"caption": "A dog"}', {}, "found 'caption'.*'source_column'"),
        ("a.jsonl", b'[{"source": "A dog"}]', {}, "not JSON Lines"),
        ("a.csv", b"", {}, "no column 'source'"),
        ("a.csv", b"source,source\n", {}, "more than one"),
        ("a.csv", b"source\n", {"image_column": "photo"}, "image_column"),
        ("a.csv", b"source\n", {"need_target": True}, "no column 'target'"),
        ("a.csv", b"source\n", {"images": ["no such folder"]}, "not a folder"),
        ("a.csv", b"source" + b",a" * 20_000, {}, "16,384 columns"),
        ("a.txt", b"A dog", {"need_target": True}, "plain text"),
        ("a.txt", b"A dog", {"encoding": "klingon"}, "Unknown encoding"),
        ("a.txt", b"A dog", {"encoding": "hex"}, "Unknown encoding"),
        ("a.txt", "A dog".encode("utf-16-le"), {}, "utf-16-le"),
        ("a.txt", b"A dog\n" * 50_000 + b"caf\xe9\n", {}, "line 50001"),
        ("a.xls", b"", {}, "save it as .xlsx"),
        ("a.xlsx", b"source\nA dog\n", {}, "not a readable workbook"),
        *((name, None, {}, "No such file") for name in ("a.txt", "a.csv", "a.jsonl", "a.xlsx")),
    ],
    ids=range(20),
)
def test_a_fault_of_the_whole_file_raises_at_once(tmp_path, name, content, options, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(VlmtError, match=cause):
        open_captions(tmp_path / name, **options)


def test_standard_input_is_read_as_it_arrives_and_left_open(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as feed:
        monkeypatch.setattr(sys, "stdin", stdin)
        feed.write("café\n".encode())
        captions = open_captions("-")
        assert (captions.layout, next(captions.rows).source) == (FileLayout(), "café")
        feed.write(b"A dog")
        feed.close()
        assert sources(list(captions.rows)) == ["A dog"]
        assert not stdin.closed


cell = st.text(st.sampled_from("ab é,;\t|\"'\n\u2028"), max_size=8)


@given(st.lists(st.tuples(cell, cell), max_size=5), st.sampled_from(",;|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, table, delimiter):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(delimited([("note", "source"), *table], delimiter=delimiter).encode())
    rows = list(open_captions(path).rows)
    assert [tuple(row.cells.values()) for row in rows] == [row for row in table if "".join(row).strip()]
    assert not any(row.error for row in rows)


@given(st.sampled_from(["csv", "tsv", "jsonl", "txt"]), st.text(st.sampled_from('a,;\t"\n\r{}[]: \\\ufeff')))
def test_any_text_after_a_good_start_gives_rows(tmp_path_factory, kind, noise):
    start = {"csv": "a,source\n1,ok\n", "tsv": "a\tsource\n1\tok\n", "jsonl": '{"source": "ok"}\n', "txt": "ok\n"}
    path = tmp_path_factory.getbasetemp() / f"noise.{kind}"
    path.write_bytes((start[kind] + noise).encode())
    assert [row.source for row in open_captions(path).rows][:1] == ["ok"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("index-column.csv", ["A dog runs.", "Open the file", "Source", "A cat sits."]),
        ("header-word-in-a-row.csv", ["Save", "Open", "Source", "Close"]),
        ("one-column-with-commas.csv", ["A dog runs.", "A cat sits.", "water, source, river", "A man, a dog, a cat"]),
        ("quoted-tab-and-line.tsv", ["line one\n\tindented line", "A cat"]),
        ("open-quote.tsv", ['"Stop is on a sign', "A dog runs", 'A TV of 32"', "A cat"]),
    ],
)
def test_tables_that_are_easy_to_misread(shared, name, expected):
    captions = open_captions(shared / "inputs/misread" / name)
    assert sources(list(captions.rows)) == expected
    assert ["mark on line 2" in each for each in captions.warnings] == [True] * (name == "open-quote.tsv")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (",source\n0,Source\n", ["Source"]),
        ("source\nwater, source, river\n", ["water, source, river"]),
        ("Source,The spring list\nsku,source,image\n1,A dog,\n", ["A dog"]),
        ("Source\nSpring\nsku;source\n1;A dog\n", ["A dog"]),
        ('"Price\n(EUR, net)";source;"a\nb"\n1,5;A dog;\n', ["A dog"]),
    ],
)
def test_the_header_is_the_first_row_that_names_the_column_and_is_no_title(read, content, expected):
    assert sources(read("a.csv", content)) == expected


def test_quotes_that_never_close_cost_each_line_at_most_two_readings(read, monkeypatch):
    taken, take = [], _LineFeed.__next__
    monkeypatch.setattr(_LineFeed, "__next__", lambda feed: taken.append(1) or take(feed))
    rows = read("a.csv", "size,source,note\n" + '32",1,"big\n' * 1000)
    assert len(rows) == 1000 and all("quotation mark" in row.error for row in rows)
    assert len(taken) < 4000


def test_images_without_a_photo_column_get_a_warning(shared, tmp_path):
    path = shared / "inputs/misread/other-headers.csv"
    (warning,) = open_captions(path, source_column="Description", images=[tmp_path]).warnings
    assert "No photo column" in warning and "'Picture'" in warning


@pytest.mark.parametrize(
    ("name", "content", "cause"), [("a.JPG", b"\xff\xd8\xff", "is a photo"), ("a.csv", b"", "empty")]
)
def test_the_true_cause_is_given(read, name, content, cause):
    with pytest.raises(VlmtError, match=cause):
        read(name, content)
