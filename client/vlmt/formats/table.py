"""What CSV, TSV, JSONL and xlsx have in common: rows of cells, and a header that names them."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import JsonValue

from vlmt.formats.limits import MAX_LINE_CHARACTERS
from vlmt.formats.text import InputFile
from vlmt_common.errors import FieldError, VlmtError

Cells = dict[str, JsonValue]

TOO_LONG = f"is over the limit of {MAX_LINE_CHARACTERS:,} characters with all its columns: shorten it"
TEXT_HEADERS = ("source", "text", "caption", "title", "name", "description", "alt", "body", "summary")
ID_WORDS = frozenset({"id", "sku", "handle", "key", "slug", "code", "ean", "gtin", "upc", "asin", "ref", "reference"})
PHOTO_WORDS = frozenset({"image", "images", "img", "photo", "photos", "picture", "pictures", "thumbnail"})
# How people tick a cell, or leave it.
YES = frozenset({"x", "y", "yes", "ok", "1", "true", "approved", "✓", "✔", "ja", "oui", "si", "sí", "wahr", "vrai"})
NO = frozenset({"", "n", "no", "0", "false", "-", "nein", "non", "falsch", "faux"})


class TextCell(NamedTuple):
    """A cell that can take a translation."""

    place: str
    edit: Callable[[str], Any]  # from the cell's new text to the format's edit
    formatted: tuple[str, Callable[[str], Any]] | None = None  # with tags for bold words, and the edit for that


def _nowhere(*_: object) -> None:
    return None


class RawRow(NamedTuple):
    """A row by position. Readers leave out those that are wholly empty."""

    number: int  # the line, or the sheet's row, where it starts
    cells: Sequence[JsonValue]
    fault: str | None = None  # completes "Line 7 ..."
    # By place. With a source, it is for that text's translation, and so may be empty.
    text_cell: Callable[[int, str | None], TextCell | None] = _nowhere
    formulas: Sequence[tuple[int, str]] = ()


class NamedRow(NamedTuple):
    """A row by column name."""

    number: int
    cells: Cells
    fault: str | None = None
    text_cell: Callable[[str, str | None], TextCell | None] = _nowhere
    formulas: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    labels: Sequence[str]  # as the header has them
    columns: Sequence[str]  # the same, made unique
    rows: Iterator[NamedRow]
    header_number: int = 0
    rows_above: int = 0  # of the header, which are not empty
    sheet: str | None = None
    separator: str = ","
    number_formats: Callable[[], dict[str, str]] = dict

    @property
    def choices(self) -> list[str]:
        """For each column, the name that chooses it alone."""
        repeated = {label for label, count in Counter(self.labels).items() if count > 1}
        return [f"{name}_{place}" if name in repeated else name for place, name in enumerate(self.columns, 1)]

    def find(self, name: str) -> list[str]:
        """The columns with that header. Else the one at the position that the name ends in, as "column_3" does."""
        if labels := find_column(name, self.labels):
            return [column for column, label in zip(self.columns, self.labels, strict=True) if label in labels]
        named = enumerate(zip(self.columns, self.choices, strict=True), 1)
        return [column for place, (column, alone) in named if fold(name) in (fold(alone), f"column {place}")][:1]

    def has(self, name: str) -> bool:
        return bool(self.find(name))

    def refuse_repeated(self, names: Iterable[str], file: str) -> None:
        for name in names:
            if self.header_number and len(found := self.find(name)) > 1:
                alone = " or ".join(repr(self.choices[self.columns.index(each)]) for each in found[:5])
                raise VlmtError(f"{file} has more than one column '{name}': rename all but one, or name {alone}.")

    def mention_title(self, file: InputFile) -> None:
        if self.rows_above:
            where = f"row {self.header_number} of '{self.sheet}' in" if self.sheet else f"line {self.header_number} of"
            rows = "the row above it is" if self.rows_above == 1 else f"the {self.rows_above} rows above it are"
            file.warn(f"The header is in {where} {file.name}, so {rows} not translated.")


@lru_cache(maxsize=1024)
def _fold(visible: str) -> str:
    if not visible.isascii():
        visible = unicodedata.normalize("NFKC", "".join(each for each in visible if unicodedata.category(each) != "Cf"))
    return " ".join(visible.casefold().replace("_", " ").split())


def fold(label: str) -> str:
    """A header without its case, spacing, invisible marks and way of writing accents."""
    return _fold(label[:200])


def words_of(label: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))))


def is_photo_header(label: str) -> bool:
    return bool(words_of(label) & PHOTO_WORDS) and words_of(label) <= PHOTO_WORDS | {"id", "url", "src", "file", "main"}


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
