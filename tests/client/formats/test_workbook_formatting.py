"""Fonts inside a cell, formulas, Excel tables and rows that have nothing but a format."""

import re

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from tests.client.formats.test_workbook_in_place import SHEETS, parts, rewrite
from vlmt.formats import open_document


@pytest.fixture
def saved(tmp_path):
    def save(rows, change=lambda sheet: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def test_words_keep_their_fonts_wherever_they_move(files, saved):
    bold, red = TextBlock(InlineFont(b=True), "soft "), TextBlock(InlineFont(b=True, color="FFFF0000"), "warm")
    usual = TextBlock(InlineFont(rFont="Calibri", sz=11), " cap")
    document = open_document(saved([["source"], [CellRichText("A ", bold, "& ", red, usual)]]))
    assert [each.text for each in document.segments()] == ['A <b>soft</b> &amp; <b id="2">warm</b> cap']
    german = '<b id="2">Warme</b> &amp; <b>weiche</b> Mütze'
    files.written(document, lambda _: german)
    assert files.back[0].translation == german
    runs = openpyxl.load_workbook(files.output, rich_text=True).active["A2"].value
    assert [str(run) for run in runs] == ["Warme", " & ", "weiche", " Mütze"]
    assert (runs[0].font, runs[2].font) == (red.font, bold.font)


@pytest.mark.parametrize("settings", [b"", b'<calcPr calcId="1"/>'])
def test_formulas_are_recalculated_and_their_new_results_are_no_change(files, saved, settings):
    path = saved([["sku", "source", "label"], [1, "A cap", "=B2"]])
    rewrite(path, "xl/workbook.xml", lambda xml: re.sub(rb"<calcPr[^>]*>", settings, xml))
    document = open_document(path)
    files.written(document)
    assert re.findall(rb'<calcPr[^>]*fullCalcOnLoad="1"/></workbook>', parts(files.output)["xl/workbook.xml"])
    before = files.back[0].row
    rewrite(
        files.output, SHEETS[0], lambda xml: re.sub(rb"><f>B2</f>.*?</c>", b' t="str"><f>B2</f><v>A CAP</v></c>', xml)
    )
    assert openpyxl.load_workbook(files.output, data_only=True).active["C2"].value == "A CAP"
    assert next(iter(document.read_back(files.output))).row == before


def test_two_tables_keep_their_headers_and_what_names_a_value_is_mentioned(files, shared):
    document = open_document(shared / "inputs/syntax/two-tables.xlsx", columns=["Name", "Colour"])
    files.written(document)
    rows = list(openpyxl.load_workbook(files.output).active.values)
    assert [row[:3] for row in rows[4:]] == [("SKU", "Name", "Colour"), ("c", "GREEN SHOE", "RED")]
    assert "the formula in E2, the list of choices in C2:C3" in document.warnings[-1]


def test_a_second_table_has_its_own_columns_and_its_total_stays(files, saved):
    def change(sheet):
        sheet.add_table(Table(displayName="Hats", ref="A4:B6", totalsRowCount=1))
        sheet.add_data_validation(DataValidation(type="list", formula1="$H$1:$H$3", sqref="B2"))

    document = open_document(
        saved([["sku", "source"], ["a", "cap"], [], ["source", "id"], ["hat", "b"], ["Total"]], change)
    )
    files.written(document)
    rows = list(openpyxl.load_workbook(files.output).active.values)
    assert rows[1:] == [("a", "CAP"), (None, None), ("source", "id"), ("HAT", "b"), ("Total", None)]
    assert "list of choices in B2" in document.warnings[-1]


def test_rows_with_only_a_format_are_copied_without_being_parsed(files, saved, monkeypatch):
    blank = b"".join(b'<row r="%d"><c r="A%d" s="0"/><c r="B%d" s="0"></c></row>' % (n, n, n) for n in range(3, 60_000))
    last = b'<row r="60000"><c r="A60000" t="inlineStr"><is><t>hat</t></is></c></row>'
    path = saved([["source"], ["cap"]])
    rewrite(path, SHEETS[0], lambda xml: xml.replace(b"</sheetData>", blank + last + b"</sheetData>"))
    parsed, parse = [], WorkSheetParser.parse_row
    monkeypatch.setattr(WorkSheetParser, "parse_row", lambda *given: parsed.append(1) or parse(*given))
    assert [segment.place for segment in open_document(path).segments()] == ["Sheet!A2", "Sheet!A60000"]
    assert len(parsed) < 5000
    files.written(open_document(path))
    assert [segment.translation for segment in files.back] == ["CAP", "HAT"]
    assert blank in parts(files.output)[SHEETS[0]]
