"""What CSV, TSV, JSONL and xlsx have in common: rows of cells, and a header that names them."""

import json
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from statistics import median
from typing import Any, NamedTuple

from pydantic import JsonValue

from vlmt.formats.limits import HEAD_ROWS, MAX_COLUMNS, MAX_LINE_CHARACTERS
from vlmt_common.errors import FieldError, VlmtError

Cells = dict[str, JsonValue]

TOO_LONG = f"is over the limit of {MAX_LINE_CHARACTERS:,} characters with all its columns: shorten it"
TEXT_HEADERS = ("source", "text", "caption", "title", "name", "description", "alt", "body", "summary")


class TextCell(NamedTuple):
    """A cell that can take a translation."""

    place: str
    edit: Callable[[str], Any]  # from the cell's new text to the format's edit


def _nowhere(_: object) -> None:
    return None


class RawRow(NamedTuple):
    """A row by position. Readers leave out those that are wholly empty."""

    number: int  # the line, or the sheet's row, where it starts
    cells: Sequence[JsonValue]
    fault: str | None = None  # completes "Line 7 ..."
    text_cell: Callable[[int], TextCell | None] = _nowhere


class NamedRow(NamedTuple):
    """A row by column name."""

    number: int
    cells: Cells
    fault: str | None = None
    text_cell: Callable[[str], TextCell | None] = _nowhere


@dataclass(frozen=True)
class Table:
    labels: Sequence[str]  # as the header has them
    columns: Sequence[str]  # the same, made unique
    rows: Iterator[NamedRow]
    header_number: int = 0
    sheet: str | None = None
    separator: str = ","
    number_formats: Callable[[], dict[str, str]] = dict

    def has(self, name: str) -> bool:
        return bool(find_column(name, self.labels))

    def refuse_repeated(self, names: Iterable[str], file: str) -> None:
        for name in names:
            if self.header_number and len(find_column(name, self.labels)) > 1:
                raise VlmtError(f"{file} has more than one column '{name}': rename all but one.")


def fold(label: str) -> str:
    """A header without its case, spacing, invisible marks and way of writing accents."""
    visible = label[:200]
    if not visible.isascii():
        visible = unicodedata.normalize("NFKC", "".join(each for each in visible if unicodedata.category(each) != "Cf"))
    return " ".join(visible.casefold().replace("_", " ").split())


def words_of(label: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))))


def as_text(cell: JsonValue) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)


def is_blank(cell: JsonValue) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def filled_width(cells: Sequence[JsonValue]) -> int:
    return next((place for place in range(len(cells), 0, -1) if not is_blank(cells[place - 1])), 0)


def photo_name(cell: JsonValue) -> str | None:
    """JSONL can list several photos, of which the first counts."""
    name = as_text(next(iter(cell), None) if isinstance(cell, list) else cell)
    return name if name.strip() else None


def unused_name(name: str, taken: Container[str]) -> str:
    found, copy = name, 1
    while found in taken:
        copy += 1
        found = f"{name}_{copy}"
    return found


def missing_column(file: str, field: str, name: str, seen: Iterable[str]) -> VlmtError:
    labels = [repr(label[:30]) for label in seen if label]
    if not labels:
        return VlmtError(f"{file} is empty, so it has no column '{name}': check that it was saved with its rows.")
    found = f"{', '.join(labels[:12])}{', ...' * (len(labels) > 12)}"
    return FieldError(f"{file} has no column '{name}' (found {found}): add that header, or name another with", field)


def find_column(name: str, labels: Iterable[str]) -> Sequence[str]:
    """The labels that mean ``name``. An exact one shuts out the rest."""
    return _find_column(name, tuple(labels))


@lru_cache(maxsize=64)
def _find_column(name: str, labels: tuple[str, ...]) -> Sequence[str]:
    return [label for label in labels if label == name] or [label for label in labels if fold(label) == fold(name)]


def count_named(cells: Iterable[JsonValue], names: Iterable[str]) -> int:
    return len({fold(cell) for cell in cells if isinstance(cell, str)} & set(map(fold, names)))


def find_header(head: Sequence[RawRow], wanted: Sequence[str]) -> RawRow:
    """The first row that names the wanted columns, unless it is a title. Else the first that looks like one."""
    most = max(count_named(row.cells, wanted) for row in head)
    names = wanted if most else TEXT_HEADERS
    naming = [place for place, row in enumerate(head) if count_named(row.cells, names) >= max(most, 1)]
    if not naming:
        counts = [sum(not is_blank(cell) for cell in row.cells) for row in head]
        return next((row for row, count in zip(head, counts, strict=True) if 2 * count > median(counts)), head[0])
    first = head[naming[0]]
    if len(naming) > 1 and _is_title(first, head[naming[1]], naming[1] == naming[0] + 1, names):
        return head[naming[1]]
    return first


def _is_title(row: RawRow, later: RawRow, adjacent: bool, names: Sequence[str]) -> bool:
    """Such as "Source" above a wider header. In "water, source, river" the word is part of a text."""
    in_prose = any(as_text(cell).startswith(" ") and count_named([cell], names) for cell in later.cells)
    exact = any(cell in names for cell in row.cells)
    return filled_width(later.cells) > filled_width(row.cells) and not (exact and (in_prose or not adjacent))


def split_header(rows: Iterator[RawRow], wanted: Sequence[str], file: str) -> tuple["TableHeader", Iterator[RawRow]]:
    """The header, which has no columns if there are no rows, and the rows below it."""
    head = list(islice(rows, HEAD_ROWS))
    top = find_header(head, wanted) if head else RawRow(0, [])
    return TableHeader(top, file), (row for row in chain(head, rows) if row.number > top.number)


class TableHeader:
    """Gives each position a name of its own, even where the header's cell is empty or repeated."""

    def __init__(self, row: RawRow, file: str) -> None:
        if len(row.cells) > MAX_COLUMNS:
            raise VlmtError(f"{file} has over {MAX_COLUMNS:,} columns, which is the limit: remove some.")
        self.number = row.number
        self.labels = [as_text(cell).strip() for cell in row.cells]
        self._taken = set(self.labels)
        self._places: dict[str, int] = {}
        self._names: list[str] = []
        for label in self.labels:
            self._add(label, keep=bool(label) and label not in self._places)

    def _add(self, label: str, keep: bool) -> None:
        name = label if keep else unused_name(f"{label or 'column'}_{len(self._names) + 1}", self._taken)
        self._taken.add(name)
        self._places[name] = len(self._names)
        self._names.append(name)

    def table(self, body: Iterable[RawRow], filler: JsonValue, **details: Any) -> Table:
        """``filler`` stands for the cells that a short row lacks."""
        rows = (self._named(row, filler) for row in body)
        return Table(self.labels, tuple(self._names), rows, self.number, **details)

    def _named(self, row: RawRow, filler: JsonValue) -> NamedRow:
        """An empty cell without a header is dropped."""
        values = row.cells[:MAX_COLUMNS]
        while len(self._names) < len(values):
            self._add("", keep=False)
        cells: Cells = {}
        for place in range(max(len(values), len(self.labels))):
            value = values[place] if place < len(values) else filler
            if (place < len(self.labels) and self.labels[place]) or not is_blank(value):
                cells[self._names[place]] = value
        return NamedRow(row.number, cells, row.fault, lambda name: row.text_cell(self._places[name]))
