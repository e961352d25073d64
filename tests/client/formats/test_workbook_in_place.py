import io
import re
import zipfile

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image as SheetImage
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table
from PIL import Image

from vlmt.formats import open_captions, open_document, preview, write_translations
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Translation

SHEETS = ["xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"]


@pytest.fixture
def catalogue(tmp_path):
    book = openpyxl.Workbook()
    spring, autumn, notes, hidden = book.active, *map(book.create_sheet, ["Autumn", "Notes", "Old"])
    spring.title = "Spring"
    for row in (["Spring"], ["sku", "source", "image", "score"], [1, "A cap", "a.jpg", 7], [2, "=B3"], [3, 42]):
        spring.append(row)
    for sheet in (autumn, hidden):
        for row in (["image", "source"], ["b.jpg", "A cap"], [None, "A <b> & c"], ["c.jpg"]):
            sheet.append(row)
    autumn.merge_cells("A2:A3")
    autumn.merge_cells("B3:B4")
    notes["A1"], hidden.sheet_state = "A cap", "hidden"
    spring["B3"].font, spring["B3"].hyperlink = Font(bold=True), "https://example.com/"
    spring["B3"].comment, spring["D3"].number_format = Comment("Check", "Shop"), "0 €"
    spring.column_dimensions["B"].width = 50
    chart = BarChart()
    chart.add_data(Reference(spring, 1, 3, 1, 5))
    spring.add_chart(chart, "H1")
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    spring.add_image(SheetImage(tmp_path / "a.png"), "H20")
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, name, change):
    found = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in found.items():
            archive.writestr(each, change(content) if each == name else content)


def translate(source, output, **options):
    captions = open_captions(source, into="de", **options)
    pairs = [(row, Translation(text=row.source.upper(), score=-0.5)) for row in captions.rows]
    write_translations(captions.layout, pairs, output)
    return openpyxl.load_workbook(output)


def test_every_visible_sheet_with_the_column_gives_its_text_cells(catalogue):
    document = open_document(catalogue)
    assert [(segment.place, segment.text, segment.photo) for segment in document.segments()] == [
        ("Spring!B3", "A cap", "a.jpg"),
        ("Autumn!B2", "A cap", "b.jpg"),
        ("Autumn!B3", "A <b> & c", "b.jpg"),
    ]
    assert len(document.warnings) == 4
    assert all(map(str.count, document.warnings, ["'Old'", "row 2 of 'Spring'", "'Notes'", "formulas"]))
    assert [table.sheet for table in preview(catalogue)] == ["Spring", "Autumn", "Notes"]


def test_nothing_but_the_translated_cells_changes(files, catalogue):
    assert files.written(open_document(catalogue), lambda segment: segment.text) == catalogue.read_bytes()
    files.written(open_document(catalogue), lambda segment: f"={segment.text}\x0b")
    before, after = parts(catalogue), parts(files.output)
    assert list(before) == list(after) and any("chart" in name for name in after)
    assert [name for name in before if before[name] != after[name]] == SHEETS
    for name, cells in zip(SHEETS, [b"B3", b"B[23]"], strict=True):
        blanked = [re.sub(b'<c r="%b".*?</c>' % cells, b"", each[name]) for each in (before, after)]
        assert blanked[0] == blanked[1]
    book = openpyxl.load_workbook(files.output)
    cell = book["Spring"]["B3"]
    assert (cell.value, cell.data_type, cell.font.bold, book["Notes"]["A1"].value) == ("=A cap", "s", True, "A cap")
    assert files.back[2].translation == "=A <b> & c"


def test_sheets_with_prefixes_and_without_cell_addresses(files, catalogue):
    def respelled(xml):
        xml = re.sub(rb'<(row|c) r="\w+"', rb"<\1", xml).replace(b"xmlns=", b"xmlns:x=")
        return re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml)

    rewrite(catalogue, SHEETS[0], respelled)
    files.written(open_document(catalogue))
    assert (files.back[0].place, files.back[0].translation) == ("Spring!B3", "A CAP")


def test_a_translation_too_long_for_a_cell_fails_alone(files, catalogue):
    files.written(open_document(catalogue), lambda segment: "a" * (40_000 if segment.photo == "a.jpg" else 2))
    assert [segment.translation for segment in files.back] == ["A cap", "aa", "aa"]
    assert "Spring!B3 is over the 32,767" in files.failed[0].error


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("xl/workbook.xml", lambda xml: xml.replace(b"schemas.openxmlformats.org", b"purl.oclc.org/ooxml"), "Strict"),
        (SHEETS[0], lambda xml: b'<!DOCTYPE a [<!ENTITY b "c">]>' + xml, "entities"),
        (SHEETS[0], lambda xml: xml.replace(b"<sheetData>", b"<a>" * 200 + b"</a>" * 200 + b"<sheetData>"), "100 deep"),
    ],
)
def test_a_workbook_that_is_not_read_gives_its_cause(catalogue, part, change, cause):
    rewrite(catalogue, part, change)
    with pytest.raises(VlmtError, match=cause):
        open_document(catalogue).write(io.BytesIO(), lambda segment: "x")


def test_translate_adds_its_columns_to_a_copy_of_the_workbook(catalogue, tmp_path):
    rows = list(translate(catalogue, tmp_path / "b.xlsx")["Spring"].values)
    assert rows[1] == ("sku", "source", "image", "input_score", "translation", "score")
    assert rows[2] == (1, "A cap", "a.jpg", 7, "A CAP", -0.5)
    assert rows[4] == (3, 42, None, None, "42", -0.5)
    assert openpyxl.load_workbook(tmp_path / "b.xlsx", read_only=True)["Spring"].max_column == 6
    before, after = parts(catalogue), parts(tmp_path / "b.xlsx")
    assert [name for name in before if before[name] != after[name]] == SHEETS[:1]


@pytest.mark.parametrize("name", ["mixed-number-formats", "links", "three-sheets", "merged-cells"])
def test_translate_keeps_every_cell_of_the_shared_workbooks(shared, tmp_path, name):
    def described(cell):
        hidden = cell.parent.column_dimensions[cell.coordinate.rstrip("0123456789")].hidden
        return cell.value, cell.number_format, cell.hyperlink and cell.hyperlink.target, hidden

    source = shared / f"inputs/misread/{name}.xlsx"
    after = translate(source, tmp_path / "b.xlsx")
    for sheet in openpyxl.load_workbook(source):
        for cell in (cell for row in sheet.rows for cell in row):
            assert described(after[sheet.title][cell.coordinate]) == described(cell)


def test_a_merged_source_or_photo_holds_for_each_of_its_rows(shared):
    rows = list(open_captions(shared / "inputs/misread/merged-cells.xlsx").rows)
    assert [row.source for row in rows[:2]] == ["A dog runs."] * 2
    assert [row.photo.name for row in rows] == ["a.jpg", "b.jpg", "c.jpg", "c.jpg"]


def test_translate_writes_the_values_alone_when_the_workbook_is_gone(catalogue, tmp_path, caplog):
    captions = open_captions(catalogue, into="de")
    pairs = [(row, Translation(text="x", score=0)) for row in captions.rows]
    catalogue.unlink()
    write_translations(captions.layout, pairs, tmp_path / "b.xlsx")
    assert openpyxl.load_workbook(tmp_path / "b.xlsx").active["E2"].value == "x"
    assert "changed or gone" in caplog.text


def test_a_header_inside_an_excel_table_is_not_renamed_behind_its_back(tmp_path, caplog):
    book = openpyxl.Workbook()
    for row in (["source", "score"], ["A cap", 1]):
        book.active.append(row)
    book.active.add_table(Table(displayName="Caps", ref="A1:B2"))
    book.save(tmp_path / "a.xlsx")
    assert not translate(tmp_path / "a.xlsx", tmp_path / "b.xlsx").active.tables
    assert "Excel table" in caplog.text
