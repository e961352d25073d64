"""No row, column or sheet is passed over without a word."""

import openpyxl
import pytest

from vlmt.formats import open_captions, open_document, preview
from vlmt_common.errors import VlmtError


def texts(document):
    return [segment.text for segment in document.segments()]


@pytest.mark.parametrize(
    ("name", "columns", "likely", "rows"),
    [
        ("header-word-in-a-cell.csv", ["SKU", "Product", "Category", "Picture"], ["Product"], 5),
        ("title-says-source.xlsx", ["SKU", "Product", "Picture"], ["Product"], 1),
        ("no-header.csv", ["column_1", "column_2"], ["column_1"], 3),
        ("blank-header.csv", ["sku", "column_2", "photo"], ["column_2"], 2),
        (
            "repeated-header.csv",
            ["sku", "Description_2", "Description_3", "photo"],
            ["Description_2", "Description_3"],
            2,
        ),
    ],
)
def test_each_column_of_the_preview_can_be_chosen_and_has_all_rows(shared, files, name, columns, likely, rows):
    path = shared / "inputs/headers" / name
    (table,) = preview(path)
    assert (table.columns, table.text_columns, len(table.rows)) == (columns, likely, rows)
    for column in likely:
        expected = [row[columns.index(column)] for row in table.rows]
        document = open_document(path, columns=[column], image_column=table.photo_column)
        assert texts(document) == [row.source for row in open_captions(path, source_column=column).rows] == expected
        assert all(segment.photo.endswith(".jpg") for segment in document.segments())
        files.written(document)
        assert [segment.translation for segment in files.back] == [text.upper() for text in expected]


@pytest.mark.parametrize(
    ("name", "column", "found"),
    [
        ("header-word-in-a-cell.csv", "Body", "'SKU', 'Product'"),
        ("title-says-source.xlsx", "source", "'SKU', 'Product'"),
        ("title-says-source.xlsx", "Source", "'SKU', 'Product'"),
        ("no-header.csv", "A red dress for the summer.", "'column_1', 'column_2'"),
    ],
)
def test_a_title_or_a_row_of_data_is_no_header_even_if_it_is_named(shared, name, column, found):
    with pytest.raises(VlmtError, match=f"no column '{column}' .found {found}"):
        texts(open_document(shared / "inputs/headers" / name, columns=[column]))


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("SKU,Product,Category\nA1,Shirt,Tops\nA2,Suit,Body\n", ["SKU", "Product", "Category"], 2),
        ("Nr;Ware;Art\n1;Shirt;Tops\n2;Lotion;Body\n", ["Nr", "Ware", "Art"], 2),
        (
            "Handle,Option1 Name,Option1 Value\ncap,Title,Default Title\n",
            ["Handle", "Option1 Name", "Option1 Value"],
            1,
        ),
        ("1,Red dress\n2,Blue hat\n", ["column_1", "column_2"], 2),
        ("1,Red dress,Tops\n2,Suit,Body\n", ["column_1", "column_2", "column_3"], 2),
        ("Art. Nr.;Ware\nA1;Shirt\n", ["Art. Nr.", "Ware"], 1),
        ("A dog runs.\nA cat sits.\n", ["column_1"], 2),
        ("Ware,2025,2026\nShirt,1,2\n", ["Ware", "2025", "2026"], 1),
        ("Text,Acme Ltd\n\nSKU,Product\n1,Cap\n", ["SKU", "Product"], 1),
    ],
)
def test_other_heads(files, content, columns, rows):
    files.open("a.csv", content)
    (table,) = preview(files.folder / "a.csv")
    assert (table.columns, len(table.rows)) == (columns, rows)


def test_a_cell_source_right_below_a_header_is_data(files):
    assert texts(files.open("a.csv", "Handle,Title,Vendor\ncap,Cap,Source\n")) == ["Cap"]


def test_translate_names_the_sheets_that_it_does_not_read(shared):
    captions = open_captions(shared / "inputs/headers/sheet-lacks-a-column.xlsx", source_column="Description")
    assert "no 'Description' in 'Gear'" in captions.warnings[0]


def test_a_repeated_header_means_all_its_columns(shared):
    assert len(texts(open_document(shared / "inputs/headers/repeated-header.csv", columns=["description"]))) == 4


def test_rows_above_the_header_and_a_second_header_are_mentioned(files):
    document = files.open("a.csv", "Spring\nsku,source\n1,a\nsku,source\n2,b\n")
    assert files.written(document) == b"Spring\nsku,source\n1,A\nsku,source\n2,B\n"
    assert "the row above it is not" in document.warnings[0] and "Line 4" in document.warnings[1]


def test_a_sheet_that_lacks_a_column_gives_its_others(shared):
    path = shared / "inputs/headers/sheet-lacks-a-column.xlsx"
    document = open_document(path, columns=["Name", "Description"], image_column="Picture")
    assert [segment.place for segment in document.segments()][3:] == ["Clothes!C3", "Gear!B2", "Gear!B3"]
    assert ["'Gear'" in each and "'Description'" in each for each in document.warnings] == [True]


def test_each_sheet_has_its_own_photo_column(shared):
    document = open_document(shared / "inputs/headers/two-photo-headers.xlsx", columns=["Name"], image_column="Picture")
    assert [segment.photo[:4] for segment in document.segments()] == ["mh01", "ms06", "wt08", "mb05"]
    assert "taken from 'Photo'" in document.warnings[0]


def test_a_sheets_last_column_can_be_chosen_without_a_header(tmp_path):
    book = openpyxl.Workbook()
    for row in (["sku", "name"], [1, "Cap", "A warm cap."]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert texts(open_document(tmp_path / "a.xlsx", columns=["column_3"])) == ["A warm cap."]


def test_utf_8_is_read_as_such_whatever_encoding_the_run_was_given(files):
    for encoding in ("utf-8", "cp1252"):
        document = files.open("a.csv", "source\nCafé\n".encode(encoding), encoding="cp1252")
        assert files.written(document) == "source\nCAFÉ\n".encode(encoding)
    assert files.written(files.open("a.csv", "source\na\n", encoding="cp1252"), lambda _: "é") == b"source\n\xe9\n"
