"""A table's cells as segments, whatever the table's format."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache

from vlmt.formats.segment import ReadOptions, Segment, Slot, padded_like, trimmed
from vlmt.formats.table import (
    Cells,
    NamedRow,
    Table,
    TextCell,
    as_text,
    find_column,
    fold,
    is_blank,
    missing_column,
    photo_name,
    words_of,
)
from vlmt.formats.text import InputFile
from vlmt_common.messages import Kind
from vlmt_common.value import fingerprint

_ID_WORDS = frozenset({"id", "sku", "handle", "key", "slug", "code", "ean", "gtin", "upc", "asin", "ref", "reference"})
_KINDS: dict[Kind, set[str]] = {
    "option": {"option", "attribute"},
    "prose": {"description", "body", "summary", "caption", "alt", "details", "features"},
    "title": {"title", "name"},
}
_NUMBER = re.compile(r"[-+]?[0-9]{1,25}(?:[.,][0-9]{1,25})?")
_PRODUCT_CHARACTERS = 100


def cell_slots(file: InputFile, tables: Sequence[Table], options: ReadOptions) -> Iterator[Slot]:
    """Of each sheet that has all the columns; if none does, of each that has some."""
    wanted = options.columns
    chosen = [table for table in tables if all(map(table.has, wanted))]
    chosen = chosen or [table for table in tables if any(map(table.has, wanted))]
    required = [("columns", name) for name in wanted] + [("image_column", options.image_column or "")]
    for field, name in required:
        if name and not any(table.has(name) for table in chosen):
            raise missing_column(file.name, field, name, next((each.labels for each in chosen or tables), []))
    image = options.image_column or "image"
    for table in tables:
        if table in chosen:
            table.refuse_repeated([*wanted, image], file.name)
        elif any(map(table.has, wanted)):
            file.warn(f"Sheet '{table.sheet}' of {file.name} has only some of the columns, so it is not translated.")
    for table in tables if options.hash_rows else chosen:
        translated = [column for name in wanted for column in find_column(name, table.columns) if table in chosen]
        key_column = _key_column(table, wanted, image)
        if options.hash_rows:
            yield Slot([], list, row=_row_hash(table, dict.fromkeys(filter(None, table.labels), "header"), ()))
        for row in table.rows:
            own = _row_hash(table, row.cells, translated) if options.hash_rows else ""
            if own:
                yield Slot([], list, row=own)
            if table in chosen:
                yield from _row_slots(table, row, wanted, image, key_column, own)


def _row_hash(table: Table, cells: Cells, translated: Sequence[str]) -> str:
    """Of what is not text to translate, however a spreadsheet program spells it. Empty if there is nothing else."""
    others = {
        fold(column): _respelled(as_text(value).strip())
        for column, value in cells.items()
        if not (is_blank(value) or (column in translated and isinstance(value, str)))
    }
    return fingerprint([table.sheet, others])[:16] if others else ""


def _respelled(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return str(Decimal(cell.replace(",", ".")).normalize())
    return cell.lower() if cell.lower() in ("true", "false") else " ".join(cell.split())


@lru_cache(maxsize=256)
def column_kind(column: str) -> Kind | None:
    words = words_of(column)
    return next((kind for kind, telling in _KINDS.items() if words & telling), None)


@lru_cache(maxsize=256)
def _is_id(column: str) -> bool:
    return bool(words_of(column) & _ID_WORDS)


def _key_column(table: Table, wanted: Sequence[str], image: str) -> str:
    """The untranslated column that best tells rows apart: an id, else the photo, else the first."""
    others = [label for label in table.labels if label and fold(label) not in map(fold, wanted)]
    ids = [label for label in others if _is_id(label)]
    return next(iter([*ids, *find_column(image, others), *others]), "")


def _row_slots(
    table: Table, row: NamedRow, wanted: Sequence[str], image: str, key_column: str, row_hash: str
) -> Iterator[Slot]:
    place = f"{table.sheet}!{row.number}:{row.number}" if table.sheet else f"line {row.number}"
    found = [find_column(name, row.cells) for name in wanted]
    columns = [column for column in row.cells if any(column in each for each in found)]
    nested = [column for column in columns if row.cells[column] and isinstance(row.cells[column], list | dict)]
    fault = row.fault or (nested and f"has a list or an object as its '{nested[0]}': give one text a row")
    if fault:
        where = f"Row {row.number} of '{table.sheet}'" if table.sheet else f"Line {row.number}"
        yield Slot([Segment("", place, "unread", error=f"{where} {fault}.")], list)
        return
    photo = next((photo_name(row.cells[column]) for column in find_column(image, row.cells)), None)
    row_key = as_text(row.cells.get(key_column)).strip().lstrip("0")  # a spreadsheet program saves 007 as 7
    titles = (as_text(row.cells[column]).strip() for column in row.cells if column_kind(column) == "title")
    product = next(filter(None, titles), as_text(row.cells.get(key_column)).strip() * _is_id(key_column))[
        :_PRODUCT_CHARACTERS
    ]
    for column in columns:
        value = row.cells[column]
        if isinstance(value, str) and value.strip() and (cell := row.text_cell(column)):
            key = "\t".join([table.sheet or "", fold(column), row_key])
            segment = Segment(
                trimmed(value),
                cell.place or f"{place}, {column}",
                key,
                photo=photo,
                kind=column_kind(column),
                product=product,
                has_id=_is_id(key_column) and bool(row_key),
                row=row_hash,
            )
            yield _slot(segment, value, cell)


def _slot(segment: Segment, value: str, cell: TextCell) -> Slot:
    return Slot([segment], lambda translation: [cell.edit(padded_like(value, translation))])
