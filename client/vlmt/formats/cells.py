"""A table's cells as segments, whatever the table's format."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, lru_cache, partial

from vlmt.formats.columns import Column, column_named
from vlmt.formats.pieces import filled, frame, whole
from vlmt.formats.segment import ReadOptions, Segment, Slot
from vlmt.formats.selection import Selection, select
from vlmt.formats.shops import shopify_translations
from vlmt.formats.shops.export import Facts, Product
from vlmt.formats.table import ID_WORDS, NamedRow, Table, as_text, find_column, fold, is_blank, photo_name, words_of
from vlmt.formats.text import InputFile
from vlmt_common.value import fingerprint

_NUMBER = re.compile(r"[-+]?[0-9]{1,25}(?:[.,][0-9]{1,25})?")
_PRODUCT_CHARACTERS = 100
_NO_PRODUCT = Product("", "", {}, {})


def cell_slots(file: InputFile, tables: Callable[[], Sequence[Table]], options: ReadOptions) -> Iterator[Slot]:
    """``tables`` reads the file from its start, which an export needs twice."""
    for place, selection in enumerate(select(file, tables(), options)):
        if selection.columns or options.hash_rows:
            yield from _Cells(file, selection, options, partial(_rows, tables, place)).slots()


def cell_of(key: str) -> tuple[str, str]:
    """The folded header and the row's id in a segment's key."""
    parts = key.split("\t")
    if len(parts) == 4:  # Shopify's translations have a type, an id, a field and a market
        return parts[2], parts[1]
    return (parts[1], parts[2]) if len(parts) == 3 else ("", "")


def other_ids(selections: Sequence[Selection]) -> dict[str, set[str]]:
    """By the id in the keys, all that its rows have, such as the SKUs of a product's variants."""
    found: dict[str, set[str]] = defaultdict(set)
    for table, columns, *_ in selections:
        if len(ids := list(filter(_is_id, _untranslated_columns(table, columns)))) > 1:
            for row in table.rows:
                first, *others = (as_text(row.cells.get(name)).strip() for name in ids)
                found[first.lstrip("0")].update(others if first else ())
    return found


def _untranslated_columns(table: Table, columns: Sequence[str]) -> list[str]:
    return [name for name in table.labels if name and fold(name) not in map(fold, columns)]


def _rows(tables: Callable[[], Sequence[Table]], place: int) -> Iterator[NamedRow]:
    return tables()[place].rows


class _Cells:
    def __init__(
        self, file: InputFile, selection: Selection, options: ReadOptions, rows: Callable[[], Iterator[NamedRow]]
    ) -> None:
        self._file, self._options, self._rows_again = file, options, rows
        self._table, self._columns, self._photos, self._export = selection
        self._target = self._export.target if self._export else ""
        others = _untranslated_columns(self._table, self._columns)
        # The untranslated column that best tells rows apart: an id, else the photo, else the first.
        keys = [*filter(_is_id, others), *(name for name in self._photos if name in others), *others]
        self._key = next(iter(keys), "")

    def slots(self) -> Iterator[Slot]:
        table, hashes = self._table, self._options.hash_rows
        if hashes:
            yield Slot([], list, row=self._hash(dict.fromkeys(filter(None, table.labels), "header")))
        for row in table.rows:
            found = {column for name in self._columns for column in find_column(name, row.cells)}
            columns = [column for column in row.cells if column in found]
            if own := self._hash(self._untranslated(row, columns)) if hashes else "":
                yield Slot([], list, row=own)
            if self._columns:
                yield from self._row_slots(row, columns, own)

    def _untranslated(self, row: NamedRow, columns: Sequence[str]) -> dict[str, str]:
        """A formula stands for its result, which changes with the cells that it reads."""
        cells = {column: as_text(value) for column, value in row.cells.items() if not is_blank(value)}
        if self._target:
            return {column: text for column, text in cells.items() if fold(column) != self._target}
        for column in columns:
            if isinstance(value := row.cells[column], str):
                cells[column] = frame(value, self._column(column).syntax(value))
        return cells | dict(row.formulas)

    def _hash(self, cells: dict[str, str]) -> str:
        """However a spreadsheet program spells them. Empty if they all are."""
        others = {fold(column): _respelled(text.strip()) for column, text in cells.items() if text}
        return fingerprint([self._table.sheet, others])[:16] if others else ""

    def _column(self, header: str) -> Column:
        field = self._export and self._export.field_of(header)
        return field.column if field else column_named(header)

    @cached_property
    def _products(self) -> dict[str, dict[str, str]]:
        assert self._export
        return {} if self._options.hash_rows else self._export.products(self._rows_again(), self._table.columns)

    @cached_property
    def _locales(self) -> tuple[str, str | None]:
        """That of the rows to fill, and the one that they get instead, if any."""
        language = self._options.language
        locale, is_own = shopify_translations.locale_to_fill(self._rows_again(), language)
        if not is_own:
            self._file.warn(
                f"{self._file.name} has no rows for '{language}', so in its copy those for '{locale}' become such, "
                "with new translations throughout."
            )
        return locale, None if is_own else language

    def _row_slots(self, row: NamedRow, columns: Sequence[str], row_hash: str) -> Iterator[Slot]:
        sheet = self._table.sheet
        place = f"{sheet}!{row.number}:{row.number}" if sheet else f"line {row.number}"
        nested = [column for column in columns if row.cells[column] and isinstance(row.cells[column], list | dict)]
        if fault := row.fault or (nested and f"has a list or an object as its '{nested[0]}': give one text a row"):
            where = f"Row {row.number} of '{sheet}'" if sheet else f"Line {row.number}"
            yield Slot([Segment("", place, "unread", error=f"{where} {fault}.")], list)
            return
        if self._target:
            common = Segment("", place, row=row_hash)
            yield from shopify_translations.row_slots(row, common, *self._locales, self._options.hash_rows)
            return
        product = self._product(row)
        id = as_text(row.cells.get(self._key)).strip()
        has_id = _is_id(self._key)
        titles = (as_text(row.cells[name]).strip() for name in row.cells if self._column(name).kind == "title")
        title = product.title or next(filter(None, titles), id * has_id)
        for header in columns:
            value = row.cells[header]
            if not (isinstance(value, str) and value.strip() and (cell := row.text_cell(header, None))):
                continue
            column, family, photos, edit = self._column(header), "", self._photos, cell.edit
            if self._export and (field := self._export.field_of(header)):
                column, family = product.column(field), f"{sheet}\t{product.family(field)}"
                photos = [name for name in photos if fold(name) in field.photos] if field.photos else photos
            if cell.formatted and column.kind not in ("label", "option"):
                (value, edit), column = cell.formatted, replace(column, syntax=whole)
            common = Segment(
                "",
                cell.place or f"{place}, {header}",
                "\t".join([sheet or "", fold(header), id.lstrip("0")]),  # a spreadsheet program saves 007 as 7
                photo=self._photo(row, photos, product.inherited),
                product=title[:_PRODUCT_CHARACTERS],
                has_id=has_id and bool(id.lstrip("0")),
                row=row_hash,
            )
            yield _slot(value, column, common, family, edit)

    def _product(self, row: NamedRow) -> Product:
        return self._export.product_of(row, self._products) if self._export else _NO_PRODUCT

    def _photo(self, row: NamedRow, columns: Sequence[str], product: Facts) -> str | None:
        """The row's own, and else its product's."""
        names = [photo_name(row.cells[each]) for name in columns for each in find_column(name, row.cells)]
        names += (product.get(fold(name)) for name in self._photos if product)
        return next((each for each in names if each and not (self._export and each in self._export.blanks)), None)


def _slot(value: str, column: Column, common: Segment, family: str, edit: Callable[[str], object]) -> Slot:
    pieces = column.syntax(value)
    return Slot(column.segments(pieces, common, family), lambda *texts: [edit(filled(value, pieces, texts))])


def _respelled(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return str(Decimal(cell.replace(",", ".")).normalize())
    return cell.lower() if cell.lower() in ("true", "false") else " ".join(cell.split())


@lru_cache(maxsize=256)
def _is_id(column: str) -> bool:
    return bool(words_of(column) & ID_WORDS)
