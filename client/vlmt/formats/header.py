"""Finding a table's header among its first rows, and naming the cells below it."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from statistics import median
from typing import Any

from pydantic import JsonValue

from vlmt.formats.limits import HEAD_ROWS, MAX_COLUMNS
from vlmt.formats.table import (
    ID_WORDS,
    PHOTO_WORDS,
    TEXT_HEADERS,
    NamedRow,
    RawRow,
    Table,
    TextCell,
    as_text,
    count_named,
    filled_width,
    fold,
    is_blank,
    unused_name,
    words_of,
)
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.store.photo_files import EXTENSIONS

_HEADER_WORDS = frozenset(
    "product item article number no type category categories tags brand vendor price stock quantity qty color colour "  # noqa: SIM905
    "size material weight status url src file link short long html option attribute value s variant parent target "
    "translation translated default content field locale language market identification notes note date".split()
).union(TEXT_HEADERS, ID_WORDS, PHOTO_WORDS)
_SENTENCE = re.compile(r"\S+ \S+ \S.*[.!]\Z")
_UNLIKE_A_HEADER = re.compile(r"(?:[^\W\d]+,? ){4}|https?://")


def find_header(head: Sequence[RawRow], wanted: Sequence[str]) -> RawRow | None:
    """The first row that names the wanted columns, unless it is a title or data. None if the table has no header."""
    candidates = [row for row in head if not _names_a_photo(row)]
    most = max((count_named(row.cells, wanted) for row in candidates), default=0)
    names = wanted if most else TEXT_HEADERS
    naming = [row for row in candidates if count_named(row.cells, names) >= max(most, 1)]
    if not naming:
        counts = [sum(not is_blank(cell) for cell in row.cells) for row in head]
        found = next((row for row, count in zip(head, counts, strict=True) if 2 * count > median(counts)), head[0])
    elif len(naming) > 1 and _is_title(naming[0], naming[1], head.index(naming[1]) == head.index(naming[0]) + 1, names):
        found = naming[1]
    else:
        found = naming[0]
    place = head.index(found)
    if above := _header_above(head[:place], found, is_asked_for=bool(most)):
        return above
    # A title as wide as the table is set off from it by an empty row.
    below = next((row for row in head[place + 1 : place + 4] if filled_width(row.cells) >= len(_texts(found))), None)
    if below and _follows_a_gap(head[head.index(below) - 1], below) and not _is_data(below):
        is_exact = any(cell in wanted for cell in found.cells)
        if _known(below) > max(_known(found) + is_exact, 1):
            return below
    by_position = any(name == f"column_{n}" and cell for name in wanted for n, cell in enumerate(found.cells, 1))
    is_likely_data = not _known(found) and (by_position or _is_data(found))
    is_data = not most and (is_likely_data or (_known(found) < 2 and _is_surely_data(found)))
    return None if is_data or _names_a_photo(found) else found


def _is_title(row: RawRow, later: RawRow, adjacent: bool, names: Sequence[str]) -> bool:
    """Such as "Source" above a wider header. In "water, source, river" the word is part of a text."""
    in_prose = any(as_text(cell).startswith(" ") and count_named([cell], names) for cell in later.cells)
    exact = any(cell in names for cell in row.cells)
    return filled_width(later.cells) > filled_width(row.cells) and not (exact and (in_prose or not adjacent))


def _header_above(above: Sequence[RawRow], row: RawRow, is_asked_for: bool) -> RawRow | None:
    """The header, if ``row`` is only data with a cell such as "Body"."""
    best = max((each for each in above if not _is_data(each)), key=_known, default=None)
    if best is None or (len(_texts(best)) < len(_texts(row)) and _known(best) < 3):
        return None
    if _is_data(row):
        return best if _known(best) > _known(row) or (_known(row) < 2 and not is_asked_for) else None
    # Some files have a row of groups or of labels right above that of the fields.
    is_whole = len(_texts(best)) >= len(_texts(row)) and _known(best) > 2 > _known(row)
    begins_a_table = is_asked_for and ((best is above[-1] and not is_whole) or _follows_a_gap(above[-1], row))
    return best if _known(best) > _known(row) and not begins_a_table else None


def _texts(row: RawRow) -> list[str]:
    return [as_text(cell).strip()[:300] for cell in row.cells if not is_blank(cell)]


def _known(row: RawRow) -> int:
    """How many different cells are made of the usual words of headers."""
    return len({fold(text) for text in _texts(row) if (words := words_of(text)) and words <= _HEADER_WORDS})


def _names_a_photo(row: RawRow) -> bool:
    return any(os.path.splitext(text.partition("?")[0])[1].lower() in EXTENSIONS for text in _texts(row))


def _is_surely_data(row: RawRow) -> bool:
    texts = _texts(row)
    return _names_a_photo(row) or "".join(texts[:1]).isdigit() or any(map(_SENTENCE.match, texts))


def _is_data(row: RawRow) -> bool:
    return _is_surely_data(row) or any(map(_UNLIKE_A_HEADER.match, _texts(row)))


def _follows_a_gap(before: RawRow, row: RawRow) -> bool:
    return row.number > before.number + 1


def split_header(
    rows: Iterator[RawRow], wanted: Sequence[str], file: InputFile, is_ragged: bool = False
) -> tuple["TableHeader", Iterator[RawRow]]:
    """The header, which has no columns if there are no rows, and the rows below it.

    ``is_ragged`` is for a format in which the header's empty cells at the right are not there at all.
    """
    head = list(islice(rows, HEAD_ROWS))
    top = find_header(head, wanted) if head else RawRow(0, [])
    if top is None:
        width = max(filled_width(row.cells) for row in head) if is_ragged else int(median(len(r.cells) for r in head))
        top = RawRow(0, [f"column_{place + 1}" for place in range(width)])
    elif is_ragged and head:
        width = max(filled_width(row.cells) for row in head if row.number >= top.number)
        top = top._replace(cells=[*top.cells, *[None] * (width - len(top.cells))])
    above = [row for row in head if row.number < top.number and not as_text(row.cells[0]).startswith("sep=")]
    return TableHeader(top, file, wanted, len(above)), (row for row in chain(head, rows) if row.number > top.number)


class TableHeader:
    """Gives each position a name of its own, even where the header's cell is empty or repeated."""

    def __init__(self, row: RawRow, file: InputFile, wanted: Sequence[str] = (), rows_above: int = 0) -> None:
        if len(row.cells) > MAX_COLUMNS:
            raise VlmtError(f"{file.name} has over {MAX_COLUMNS:,} columns, which is the limit: remove some.")
        self._file, self._wanted, self._rows_above = file, wanted, rows_above
        self.number = row.number
        self.labels = [as_text(cell).strip() for cell in row.cells]
        self._taken = set(self.labels)
        self._places: dict[str, int] = {}
        self._names: list[str] = []
        for label in self.labels:
            self._add(label, keep=bool(label) and label not in self._places)
        self._filled = [label for label in self.labels if label]

    def overlaps(self, left: int, right: int, wanted: Sequence[str]) -> bool:
        """Whether those columns, from 1, hold a wanted one; if it has none of them, its first."""
        table = self.table((), None)
        places = [table.columns.index(column) + 1 for name in wanted for column in table.find(name)]
        first = next((place for place, label in enumerate(self.labels, 1) if label), 1)
        return any(left <= place <= right for place in places or [first])

    def _add(self, label: str, keep: bool) -> None:
        name = label if keep else unused_name(f"{label or 'column'}_{len(self._names) + 1}", self._taken)
        self._taken.add(name)
        self._places[name] = len(self._names)
        self._names.append(name)

    def table(self, body: Iterable[RawRow], filler: JsonValue, headers: Container[int] = (), **details: Any) -> Table:
        """``filler`` stands for the cells that a short row lacks. ``headers`` are rows that begin further tables."""
        rows = self._rows(body, filler, headers, details.get("sheet"))
        return Table(self.labels, tuple(self._names), rows, self.number, self._rows_above, **details)

    def _rows(
        self, body: Iterable[RawRow], filler: JsonValue, headers: Container[int], sheet: str | None
    ) -> Iterator[NamedRow]:
        header = self
        for row in body:
            is_repeated = len(self._filled) > 1 and self._filled[0] in row.cells and _texts(row) == self._filled
            if not (is_repeated or row.number in headers):
                yield header._named(row, filler)
                continue
            header = TableHeader(row, self._file, self._wanted)
            where = f"Row {row.number} of '{sheet}' in" if sheet else f"Line {row.number} of"
            self._file.warn(f"{where} {self._file.name} is another header: it stays, and names the columns below it.")

    def _named(self, row: RawRow, filler: JsonValue) -> NamedRow:
        """An empty cell without a header is dropped, unless its column is asked for."""
        values = row.cells[:MAX_COLUMNS]
        while len(self._names) < len(values):
            self._add("", keep=False)
        cells: dict[str, JsonValue] = {}
        for place in range(max(len(values), len(self.labels))):
            name, value = self._names[place], values[place] if place < len(values) else filler
            if (place < len(self.labels) and self.labels[place]) or not is_blank(value) or name in self._wanted:
                cells[name] = value
        formulas = [(self._names[place], text) for place, text in row.formulas if place < len(values)]
        return NamedRow(row.number, cells, row.fault, partial(self._text_cell, row.text_cell), formulas)

    def _text_cell(
        self, at: Callable[[int, str | None], TextCell | None], name: str, source: str | None
    ) -> TextCell | None:
        return at(self._places[name], source)
