"""A look at the start of a file, for a user who has yet to choose its columns."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vlmt.formats.document import Document
from vlmt.formats.limits import HEAD_ROWS
from vlmt.formats.registry import open_input
from vlmt.formats.segment import ReadOptions
from vlmt.formats.shops import recognise
from vlmt.formats.table import TEXT_HEADERS, Table, as_text, find_column, is_photo_header, photo_name, words_of
from vlmt_common.store.photo_files import EXTENSIONS
from vlmt_common.store.photo_refs import first_photo

_NOT_TEXT_WORDS = frozenset({"id", "sku", "handle", "url", "file", "vendor", "brand", "target", "translation"})
_PROSE = re.compile(r"[^\W\d]{2}\W* +\W*[^\W\d]+\W* +\W*[^\W\d]{2}")


@dataclass(frozen=True)
class TablePreview:
    sheet: str | None
    columns: list[str]
    rows: list[list[str]]
    text_columns: list[str]  # likely ones
    photo_column: str | None
    export: str | None = None  # such as "Magento's export of products", whose columns those then are


def preview(
    path: str | Path, *, encoding: str | None = None, name: str | None = None, rows: int = 10
) -> list[TablePreview]:
    """One for each sheet. A file that is no table has no columns to choose, and shows its first segments."""
    found, file = open_input(path, encoding, name)
    if found.kind == "table":
        return [preview_table(table, rows) for table in found.module.tables(file, ()) if table.columns]
    segments = islice(Document(found, file, ReadOptions()).segments(), rows)
    shown = [[segment.place, segment.text, segment.photo or ""] for segment in segments]
    return [TablePreview(None, ["place", "text", "photo"], shown, ["text"], "photo")] if shown else []


def preview_table(table: Table, rows: int) -> TablePreview:
    head = [row.cells for row in islice(table.rows, max(rows, HEAD_ROWS)) if not row.fault]
    values = {column: [text for row in head if (text := photo_name(row.get(column)))] for column in table.columns}
    photos = [column for column in table.columns if _mostly([_is_photo(text) for text in values[column]])]
    named = [column for column in table.columns if values[column] and is_photo_header(column)]
    photo = next(iter([*find_column("image", table.columns), *photos, *named]), None)
    texts = [column for column in table.columns if column not in (*photos, photo) and _is_text(column, values[column])]
    texts = [*find_column("source", texts)] or texts
    if export := None if table.has("source") else recognise(table.labels):
        texts = [column for column in table.columns if export.field_of(column)]
        photo = next((each for name in ("image", *export.photos) for each in table.find(name)), None)
    shown = [[as_text(row.get(column)) for column in table.columns] for row in head[:rows]]
    alone = dict(zip(table.columns, table.choices, strict=True))
    chosen = [alone[each] for each in texts], alone[photo] if photo else None
    return TablePreview(table.sheet, table.choices, shown, *chosen, export.name if export else None)


def _is_photo(text: str) -> bool:
    return os.path.splitext(first_photo(text).partition("?")[0])[1].lower() in EXTENSIONS


def _is_text(column: str, values: list[str]) -> bool:
    words = words_of(column)
    if words & _NOT_TEXT_WORDS:
        return False
    if words & set(TEXT_HEADERS) and 4 * len(set(values)) > len(values):  # a few words repeated are settings
        return _mostly([any(map(str.isalpha, text)) and "://" not in text[:10] for text in values])
    return _mostly([bool(_PROSE.search(text[:200])) for text in values])


def _mostly(tests: list[bool]) -> bool:
    return 2 * sum(tests) > len(tests)
