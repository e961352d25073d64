import csv
import json
import os

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmt.formats import FileLayout, check_output, open_captions, write_captions, write_translations
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Row, Translation

TABLE = FileLayout(format="jsonl", columns=("source",))
DONE = Translation(text="Ein Hund", score=-0.5)


def echo(source, output):
    captions = open_captions(source)
    pairs = ((row, Translation(text=row.source, score=-0.5)) for row in captions.rows)
    return write_translations(captions.layout, pairs, output)


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_plain_text_comes_back_line_for_line(shared, capsysbinary):
    assert echo(shared / "inputs/odd-lines.txt", None) == 0
    assert capsysbinary.readouterr().out == (shared / "inputs/odd-lines.txt").read_bytes()


def test_a_table_comes_back_as_jsonl_with_its_values(shared, capsys):
    echo(shared / "inputs/formula.csv", None)
    expected = {"sku": "=1+1", "source": "=A dog runs.", "translation": "=A dog runs.", "score": -0.5}
    assert json.loads(capsys.readouterr().out) == expected


def test_no_cell_becomes_a_formula(shared, tmp_path):
    for name in ("a.xlsx", "a.csv"):
        echo(shared / "inputs/formula.csv", tmp_path / name)
    row = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [cell.value for cell in row] == ["=1+1", "=A dog runs.", "=A dog runs.", -0.5]
    assert [cell.data_type for cell in row] == ["s", "s", "s", "n"]
    assert csv_rows(tmp_path / "a.csv")[1] == ["'=1+1", "'=A dog runs.", "'=A dog runs.", "-0.5"]


def test_csv_marks_only_what_would_run_headers_included(tmp_path):
    risky, harmless = ["+A1", "-2+3", "@SUM(1)", " =1", "\tx"], ["-5", "-1,5", "+3%", "-1e-05", "-", "a=b"]
    harmless += ["+49 30 1234", "+1 (555) 010-2000", "+49/30/1234"]
    write_captions(tmp_path / "a.csv", [{text: text for text in risky + harmless}])
    assert csv_rows(tmp_path / "a.csv") == [[f"'{text}" for text in risky] + harmless] * 2


def test_excels_csv_goes_back_in_its_own_style(shared, tmp_path):
    echo(shared / "inputs/excel-semicolons.csv", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfSKU;Source;translation;score\r\n007;A dog")


def test_columns_appear_where_some_row_has_them_and_errors_are_counted(tmp_path):
    rich = Translation(text="a", score=-1, alternatives=("b", "c"), flags=("no_photo",), error="1.jpg is missing.")
    pairs = [
        (Row(source="x", cells={"source": "x"}), DONE),
        (Row(source="y", cells={"source": "y", "tags": ["é"]}), rich),
        (Row(source="", error="Line 3 is bad."), Translation(text="", score=None)),
    ]
    assert write_translations(TABLE, pairs, tmp_path / "a.csv") == 2
    assert csv_rows(tmp_path / "a.csv") == [
        ["source", "tags", "translation", "score", "alternatives", "flags", "error"],
        ["x", "", "Ein Hund", "-0.5", "", "", ""],
        ["y", '["é"]', "a", "-1.0", "b\nc", "no_photo", "1.jpg is missing."],
        ["", "", "", "", "", "", "Line 3 is bad."],
    ]


def test_a_users_own_score_column_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text("score,source,input_score\n5,A dog,6\n")
    echo(tmp_path / "a.csv", tmp_path / "b.csv")
    assert csv_rows(tmp_path / "b.csv") == [
        ["input_score_2", "source", "input_score", "translation", "score"],
        ["5", "A dog", "6", "A dog", "-0.5"],
    ]


def test_a_table_without_rows_keeps_its_header(tmp_path):
    write_translations(TABLE, [], tmp_path / "a.csv")
    assert csv_rows(tmp_path / "a.csv") == [["source", "translation", "score"]]


def test_plain_output_has_one_line_a_row_with_alternatives_after_tabs(tmp_path):
    translations = [Translation(text="a\r\nb", score=0), Translation(text="c", score=0, alternatives=("d", "e"))]
    write_translations(TABLE, [(Row(source="x"), each) for each in translations], tmp_path / "hyp.de")
    assert (tmp_path / "hyp.de").read_bytes() == b"a b\nc\td\te\n"


def test_a_sheet_keeps_long_ids_and_reports_a_cut_cell(tmp_path):
    row = Row(source="x", cells={"id": 10**17 + 1, "source": "#N/A", "blob": "a" * 40_000})
    assert write_translations(TABLE, [(row, DONE)], tmp_path / "a.xlsx") == 1
    (back,) = open_captions(tmp_path / "a.xlsx").rows
    assert (back.cells["id"], back.source) == ("100000000000000001", "#N/A")
    assert "'blob' was cut" in back.cells["error"]


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.csv", "a.xlsx"])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path, name):
    def pairs():
        yield Row(source="x"), DONE
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_translations(TABLE, pairs(), tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    (tmp_path / "real.txt").touch(0o600)
    (tmp_path / "link.txt").symlink_to("real.txt")
    write_translations(FileLayout(), [(Row(source="x"), DONE)], tmp_path / "link.txt")
    assert (tmp_path / "real.txt").read_text() == "Ein Hund\n"
    assert (tmp_path / "real.txt").stat().st_mode & 0o777 == 0o600


def test_a_named_pipe_is_written_into(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_translations(FileLayout(), [(Row(source="x"), DONE)], tmp_path / "pipe")
        assert reader.read() == "Ein Hund\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (".", "is a folder"),
        ("gone/b.csv", "does not exist"),
        ("a.csv/b.csv", "cannot be written"),
        ("a.csv", "being read"),
        ("b.xls", "does not write"),
        ("b.json", "does not write"),
    ],
)
def test_an_impossible_output_is_refused(tmp_path, name, cause):
    (tmp_path / "a.csv").touch()
    with pytest.raises(VlmtError, match=cause):
        check_output(TABLE, tmp_path / name, tmp_path / "a.csv")


text = st.text(st.sampled_from("ab0 é,;\"'<&\r\n\x0b\x85\u2028🐕"), max_size=8).map("a{}".format)


@given(st.sampled_from(["jsonl", "csv", "tsv", "xlsx"]), st.lists(st.tuples(text, text), min_size=1, max_size=4))
def test_written_captions_are_read_back(tmp_path_factory, kind, pairs):
    path = tmp_path_factory.getbasetemp() / f"written.{kind}"
    write_captions(path, ({"source": source, "target": target} for source, target in pairs))
    assert [(row.source, row.target) for row in open_captions(path, need_target=True).rows] == pairs
