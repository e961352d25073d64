"""xlsx: read with openpyxl, and written by editing the sheets' XML, since openpyxl's own save loses parts.

Dates are read as ISO text, and a number shown with leading zeros as that text. Numbers, formulas and the labels of
Excel tables are not translated. A sheet without the named photo column uses its own, such as Photo for Picture.
"""

import datetime
import io
import re
import shutil
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from openpyxl.cell.read_only import EMPTY_CELL, ReadOnlyCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.xml.functions import fromstring
from pydantic import JsonValue

from vlmt.formats import limits
from vlmt.formats.formulas import FORMULA_TAG, outdated, recalculated_on_opening
from vlmt.formats.header import split_header
from vlmt.formats.limits import HEAD_ROWS, MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS, MAX_SHEET_ROWS
from vlmt.formats.rich_text import rich_text
from vlmt.formats.segment import UnfitTranslation
from vlmt.formats.sheet_xml import NewCells, NewValue, Run, cell_text, edited_sheet, merged_ranges, stretches, unescaped
from vlmt.formats.table import (
    TOO_LONG,
    RawRow,
    Table,
    TextCell,
    as_text,
    count_named,
    filled_width,
    is_blank,
)
from vlmt.formats.text import BLOCK, InputFile
from vlmt.formats.xml_tokens import xml_tokens
from vlmt_common.errors import VlmtError

_SMALL_PART = 16 << 20  # harmless however well it packs
_NAMED = 5
_STRICT = b"purl.oclc.org/ooxml/"


class CellEdit(NamedTuple):
    sheet: str
    row: int
    column: int  # both from 1
    value: NewValue
    source: str = ""  # the text that it takes the place of


def tables(file: InputFile, wanted: Sequence[str]) -> list[Table]:
    """One for each visible sheet that is not empty. The sheet that was open at saving comes first."""
    book = WorkbookReader(file)
    for sheet in book.hidden_sheets:
        if any(count_named(row.cells, wanted) for row in islice(book.rows(sheet), HEAD_ROWS)):
            file.warn(f"Sheet '{sheet}' of {file.name} is hidden, so it is not translated.")
    return [table for sheet in book.sheets if (table := book.table(sheet, wanted)).labels]


def write_edited(file: InputFile, edits: Iterable[CellEdit], output: IO[bytes]) -> None:
    """Every part of the zip but the edited sheets is copied as it is."""
    book = WorkbookReader(file)
    changes: dict[str, NewCells] = defaultdict(lambda: defaultdict(dict))
    sources = set()
    for edit in edits:
        changes[edit.sheet][edit.row][edit.column] = edit.value
        sources.add(edit.source.strip().casefold())
    if not changes:
        with file.path.open("rb") as original:
            shutil.copyfileobj(original, output)
        return
    is_computed = any(sources) and _mention_formulas(file, book, sources - {""}, changes)
    changes = {book.part_of(sheet): cells for sheet, cells in changes.items()}
    with zipfile.ZipFile(output, "w") as target:
        for part in book.archive.infolist():
            blocks = book.blocks(part.filename)
            if cells := changes.get(part.filename):
                blocks = edited_sheet(blocks, cells, file.name)
            elif is_computed and part.filename == book.own_part:
                # Latin-1 gives any byte back as it was.
                blocks = iter([recalculated_on_opening(b"".join(blocks).decode("latin-1")).encode("latin-1")])
            with target.open(copy(part), "w") as written:
                written.writelines(blocks)


def _mention_formulas(file: InputFile, book: "WorkbookReader", sources: set[str], changes: dict[str, NewCells]) -> bool:
    """Returns whether the workbook has any."""
    sheets = [*book.sheets, *book.hidden_sheets]
    computed = [sheet for sheet in sheets if any(map(FORMULA_TAG.search, book.filled_xml(sheet)))]
    for sheet in computed:
        tokens = xml_tokens(book.filled_xml(sheet), file.name)
        if found := [*dict.fromkeys(outdated(tokens, sources, changes.get(sheet, {})))]:
            more = f" and {len(found) - _NAMED:,} more" * (len(found) > _NAMED)
            file.warn(
                f"Sheet '{sheet}' of {file.name} still expects texts that are now translated, in "
                f"{', '.join(found[:_NAMED])}{more}: adapt that in the output."
            )
    return bool(computed)


def has_named_tables(path: Path) -> bool:
    """Those repeat their headers in a part of their own, and formulas refer to them by name."""
    with zipfile.ZipFile(path) as archive:
        return any("/tables/" in name for name in archive.namelist())


class WorkbookReader:
    def __init__(self, file: InputFile) -> None:
        self._file = file
        with self._reading():
            self.archive = zipfile.ZipFile(file.path)
            self._check_archive()
            self._book, self.own_part = self._load()
            sheets = sorted(self._book.worksheets, key=lambda sheet: sheet is not self._book.active)
        self.sheets: list[str] = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
        self.hidden_sheets: list[str] = [sheet.title for sheet in sheets if sheet.sheet_state != "visible"]

    def table(self, sheet: str, wanted: Sequence[str]) -> Table:
        header, body = split_header(self.rows(sheet), wanted, self._file, is_ragged=True)

        def number_formats() -> dict[str, str]:
            found = self._number_formats(sheet, header.number)
            return {column: found[place] for place, column in enumerate(table.columns) if place in found}

        # A table beside the first has its header in one of that one's rows, which stays a row of data.
        headers = {row for left, row, right in self._table_edges(sheet, False) if header.overlaps(left, right, wanted)}
        table = header.table(self._with_merged(sheet, body), None, headers, sheet=sheet, number_formats=number_formats)
        return table

    def rows(self, sheet: str) -> Iterator[RawRow]:
        results: Iterator[tuple[int, Any]] | None = None
        fixed = self._table_edges(sheet, True)
        with self._reading():
            for number, written in _rows(self._book, sheet):
                row = written
                if formulas := [(n, as_text(_value(cell))) for n, cell in enumerate(row) if cell.data_type == "f"]:
                    # openpyxl gives either formulas or their saved results, and a result can be missing.
                    results = results or _rows(self._book, sheet, results=True)
                    saved = next(cells for place, cells in results if place == number)
                    row = [
                        b if b.value is not None or b.data_type == "str" else a for a, b in zip(row, saved, strict=True)
                    ]
                cells = [_value(cell) for cell in row]
                if sum(len(cell) for cell in cells if isinstance(cell, str)) > MAX_LINE_CHARACTERS:
                    yield RawRow(number, [as_text(cells[0])[:100]], TOO_LONG)
                elif not all(map(is_blank, cells)):
                    yield RawRow(number, cells, None, partial(self._text_cell, sheet, number, written, fixed), formulas)

    def width(self, sheet: str) -> int:
        return max((filled_width(row.cells) for row in self.rows(sheet)), default=0)

    def part_of(self, sheet: str) -> str:
        return self._book[sheet]._worksheet_path  # openpyxl has no public name for it

    def blocks(self, part: str) -> Iterator[bytes]:
        with self._reading(), self.archive.open(part) as stream:
            yield from iter(partial(stream.read, BLOCK), b"")

    def filled_xml(self, sheet: str) -> Iterator[bytes]:
        return (part for part, is_blank in stretches(self.blocks(self.part_of(sheet))) if not is_blank)

    def _table_edges(self, sheet: str, with_totals: bool) -> list[tuple[int, int, int]]:
        """The first column, the row and the last column of each Excel table's header, which its own part repeats."""
        edges: list[Any] = []
        relations = get_rels_path(self.part_of(sheet))
        with self._reading():
            parts = get_dependents(self.archive, relations) if relations in self.archive.NameToInfo else None
            for part in (each for each in parts or () if each.Type.endswith("/table")):
                table = fromstring(self.archive.read(part.target)).attrib
                left, top, right, bottom = range_boundaries(table["ref"])
                edges += [(left, top, right)] * (table.get("headerRowCount") != "0")
                edges += [(left, bottom, right)] * (with_totals and table.get("totalsRowCount", "0") != "0")
        return edges

    def _text_cell(
        self,
        sheet: str,
        number: int,
        row: Sequence[Any],
        fixed: Sequence[tuple[int, int, int]],
        place: int,
        source: str | None,
    ) -> TextCell | None:
        def edit(value: str | tuple[Run, ...]) -> CellEdit:
            text = value if isinstance(value, str) else "".join(run.text for run in value)
            if len(cell_text(text)) > MAX_CELL_CHARACTERS:
                raise UnfitTranslation(f"is over the {MAX_CELL_CHARACTERS:,} characters of a sheet's cell")
            return CellEdit(sheet, number, place + 1, value, as_text(_value(cell)))

        cell, letter = row[place] if place < len(row) else EMPTY_CELL, get_column_letter(place + 1)
        if any(at == number and left <= place + 1 <= right for left, at, right in fixed):
            self._file.warn(f"{sheet}!{letter}{number} of {self._file.name} labels an Excel table, so it stays.")
            return None
        kind = cell.data_type
        if kind == "f":
            self._file.warn(
                f"Column {letter} of '{sheet}' in {self._file.name} has formulas, which are not translated."
            )
        if kind != "s" and source is None:
            return None
        rich = rich_text(cell.value, cell.font) if isinstance(cell.value, CellRichText) else None
        formatted = (rich.marked_up, lambda text: edit(tuple(rich.runs(text)))) if rich else None
        return TextCell(f"{sheet}!{letter}{number}", edit, formatted)

    def _with_merged(self, sheet: str, body: Iterable[RawRow]) -> Iterator[RawRow]:
        """A cell that is merged downwards holds for each of its rows."""
        starting = defaultdict(list)
        for column, first, last in merged_ranges(self.filled_xml(sheet)):
            starting[first].append((column - 1, last))
        held: dict[int, tuple[int, JsonValue]] = {}
        for row in body:
            held = {place: each for place, each in held.items() if row.number <= each[0]}
            cells = [*row.cells, *[None] * (max(held, default=-1) + 1 - len(row.cells))]
            for place, (_, value) in held.items():
                cells[place] = value
            held |= {place: (last, cells[place]) for place, last in starting.get(row.number, ()) if place < len(cells)}
            yield row._replace(cells=cells)

    def _number_formats(self, sheet: str, header_number: int) -> dict[int, str]:
        """By column, how the first number or date below the header is shown."""
        formats: dict[int, str] = {}
        with self._reading():
            for row in islice((row for number, row in _rows(self._book, sheet) if number > header_number), HEAD_ROWS):
                for place, cell in enumerate(row):
                    if cell.value is not None and cell.data_type != "s" and cell.number_format != "General":
                        formats.setdefault(place, cell.number_format)
        return formats

    def _check_archive(self) -> None:
        name, everything = self._file.name, self.archive.infolist()
        pictures = [part for part in everything if _is_picture(part)]
        parts = [part for part in everything if not _is_picture(part)]
        size, packed = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
        if size > min(limits.MAX_WORKBOOK_BYTES, max(_SMALL_PART, packed * limits.MAX_WORKBOOK_RATIO)):
            raise VlmtError(
                f"{name} unpacks to {size >> 20} MiB, over the limit of {limits.MAX_WORKBOOK_BYTES >> 20} MiB or "
                f"{limits.MAX_WORKBOOK_RATIO} times its size: save the sheet as CSV."
            )
        if len(everything) > limits.MAX_WORKBOOK_PARTS or sum(p.file_size for p in pictures) > limits.MAX_PICTURE_BYTES:
            raise VlmtError(
                f"{name} is over the limit of {limits.MAX_WORKBOOK_PARTS:,} parts or "
                f"{limits.MAX_PICTURE_BYTES >> 30} GiB of pictures: split it."
            )
        for part in parts:
            start = next(self.blocks(part.filename), b"") if part.filename.endswith((".xml", ".rels")) else b""
            if b"<!ENTITY" in start and b"<!DOCTYPE" in start:
                raise VlmtError(f"{name} declares XML entities, which vlmt does not expand: save it again as .xlsx.")
            if part.filename in ("_rels/.rels", "xl/workbook.xml") and _STRICT in start:
                raise VlmtError(f"{name} is in Strict Open XML, which vlmt does not read: save it as 'Excel Workbook'.")

    def _load(self) -> tuple[Any, str]:
        """With the name of the workbook's own part."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which play no part here
            reader = ExcelReader(self._file.path, read_only=True, keep_links=False, rich_text=True)
            reader.archive.close()
            reader.archive = _WithoutBlankRows(self._file.path)
            reader.read()
        return reader.wb, reader.parser.workbook_part_name

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except VlmtError:
            raise
        except Exception as error:  # openpyxl raises nearly any type on a damaged file
            if isinstance(error, OSError) and error.filename:
                raise VlmtError(f"{self._file.name} cannot be read: {error.strerror}.") from error
            raise VlmtError(
                f"{self._file.name} is not a readable workbook (it may be damaged, locked with a password or in "
                "another format): save it again as .xlsx or .csv."
            ) from error


class _WithoutBlankRows(zipfile.ZipFile):
    def open(self, name: Any, *arguments: Any, **options: Any) -> Any:
        part = super().open(name, *arguments, **options)
        return io.BufferedReader(_FilledRows(part)) if "worksheets/" in str(name) else part


class _FilledRows(io.RawIOBase):
    def __init__(self, sheet: IO[bytes]) -> None:
        parts = stretches(iter(partial(sheet.read, BLOCK), b""))
        self._parts, self._rest = (part for part, is_blank in parts if part and not is_blank), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        part = self._rest or next(self._parts, b"")
        size = min(len(buffer), len(part))
        buffer[:size], self._rest = part[:size], part[size:]
        return size


def _is_picture(part: zipfile.ZipInfo) -> bool:
    return "/media/" in part.filename and not part.filename.endswith(".xml")


def _rows(book: Any, title: str, results: bool = False) -> Iterator[tuple[int, list[Any]]]:
    """openpyxl's own rows lose the fonts inside a cell, and trust a declared size that some programs get wrong."""
    sheet = book[title]
    dates = book.epoch, book._date_formats, book._timedelta_formats
    with sheet._get_source() as source:
        for number, cells in WorkSheetParser(source, sheet._shared_strings, results, *dates, rich_text=True).parse():
            if number > MAX_SHEET_ROWS:
                return
            by_column = {each["column"]: ReadOnlyCell(sheet, **each) for each in cells}
            yield number, [by_column.get(column + 1, EMPTY_CELL) for column in range(max(by_column, default=0))]


def _value(cell: Any) -> JsonValue:
    value = cell.value
    if isinstance(value, str | CellRichText):
        return unescaped(str(value))
    if isinstance(value, datetime.datetime):
        return value.date().isoformat() if value.time() == datetime.time() else value.isoformat()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):  # 7, shown as 007
        return f"{value:0{len(cell.number_format)}d}"
    if value is None or isinstance(value, int | float):
        return value
    return str(getattr(value, "text", value))  # an array formula, a time or a duration
