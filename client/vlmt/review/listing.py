"""A file's sentences, each once, in an order that no correction changes, to be searched, filtered and counted."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vlmt.formats.cells import cell_of, other_ids
from vlmt.formats.table import fold
from vlmt.memory.corrections import text_checksum
from vlmt.memory.review import UNFLAGGED
from vlmt.review.marks import without_tags
from vlmt.review.outputs import LiveOutputs
from vlmt_common.files import atomic_file
from vlmt_common.memory import Memory
from vlmt_common.messages import Flag
from vlmt_common.value import fingerprint

Show = Literal["all", "flagged", "open", "reviewed"]

_USES = "SELECT version, position, id, source, key, product, translation, origin, flags, error, rank FROM uses"
_AMONG = "IN (SELECT value FROM json_each(?))"
_ACCENT = re.compile("[\u0300-\u036f\u00ad]")
_PLAIN = str.maketrans({"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "’": "'"})


def folded(text: str) -> str:
    """For searching: without case, accents and spacing."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_PLAIN)
    return " ".join(text.lower().split())


class Place(NamedTuple):
    file: int  # its index in the work
    position: int
    column: str  # a table's, folded
    row: str  # the id that the table gives its row
    product: str


@dataclass
class Entry:
    """A sentence with all its places."""

    use_id: str
    language: str
    source: str
    places: list[Place] = field(default_factory=list)
    translations: dict[str, int] = field(default_factory=dict)  # with the places of each: as a rule there is one
    origins: set[str] = field(default_factory=set)
    flags: tuple[Flag, ...] = ()
    error: str | None = None
    rank: float = UNFLAGGED
    number: int = 0  # in the order

    def id_at(self, place: Place) -> str:
        """Unlike the id in ``uses``, it outlasts a correction and a new translation."""
        return f"{self.language}.{place.file}.{place.position}.{text_checksum(self.source)}"

    @cached_property
    def id(self) -> str:
        return self.id_at(self.places[0])

    @property
    def version(self) -> str:
        return fingerprint([*self.translations])[:16]

    @property
    def is_flagged(self) -> bool:
        return self.rank < UNFLAGGED

    @cached_property
    def is_reviewed(self) -> bool:
        return self.origins == {"person"} and not self.is_flagged

    @cached_property
    def searched(self) -> str:
        return "\n".join(folded(without_tags(each)) for each in (self.source, *self.translations))


class Choice(NamedTuple):
    """Which sentences to list."""

    language: str | None = None
    search: str = ""
    show: Show = "all"
    flag: Flag | None = None
    column: str | None = None


class Progress(NamedTuple):
    sentences: int
    reviewed: int
    to_check: int
    flags: dict[Flag, int]


class Listing:
    def __init__(self, outputs: Mapping[str, LiveOutputs], order_file: Path) -> None:
        self._outputs, self._order_file = outputs, order_file
        self._entries: dict[str, dict[str, Entry]] = {}  # by language, and by the id in ``uses``
        self._versions: dict[str, dict[int, int]] = {}
        self._ordered: list[Entry] = []
        # The ids as they were first listed, each with whether it lacked a translation then.
        self._order: dict[str, bool] = json.loads(order_file.read_bytes()) if order_file.exists() else {}
        self._numbers = {id: number for number, id in enumerate(self._order)}
        self._products: dict[tuple[str, str], str] = {}

    def update(self, memory: Memory) -> None:
        """With what has changed in ``uses``."""
        new, has_changed = list[Entry](), False
        for language, output in self._outputs.items():
            versions, entries = output.versions(memory), self._entries.setdefault(language, {})
            if versions != self._versions.get(language):
                entries.clear()
                rows = memory.rows(f"{_USES} WHERE version {_AMONG}", json.dumps([*versions]))
            elif output.touched:
                for id in output.touched:
                    entries.pop(id, None)
                sql = f"{_USES} INDEXED BY uses_by_id WHERE version {_AMONG} AND id {_AMONG}"
                rows = memory.rows(sql, json.dumps([*versions]), json.dumps([*output.touched]))
            else:
                continue
            entries |= (read := _read(rows, language, versions, bool(output.work.columns)))
            new += read.values()
            self._versions[language], output.touched, has_changed = versions, set(), True
        if has_changed:
            self._number(new)
            self._ordered = sorted(self._all(), key=lambda each: each.number)

    def entry(self, language: str, use_id: str) -> Entry:
        return self._entries[language][use_id]

    def chosen(self, choice: Choice) -> list[tuple[Entry, Place]]:
        """Each with the first of its places that is meant."""
        entries: Iterable[Entry] = self._of(choice.language)
        if choice.show == "flagged":
            entries = (each for each in entries if each.is_flagged)
        elif choice.show != "all":
            entries = (each for each in entries if each.is_reviewed == (choice.show == "reviewed"))
        if choice.flag:
            entries = (each for each in entries if choice.flag in each.flags)
        wanted, column = folded(choice.search), fold(choice.column or "")
        # A key has lost the noughts that a spreadsheet program would drop.
        id = wanted.lstrip("0") if wanted.startswith("0") else None
        found = []
        for entry in entries:
            is_in_text = not wanted or wanted in entry.searched
            for place in entry.places:
                if column in ("", place.column) and (
                    is_in_text or wanted in self._product(place) or (id and id == place.row.lower())
                ):
                    found.append((entry, place))
                    break
        return found

    def progress(self, language: str | None) -> Progress:
        entries = self._of(language)
        flagged = [each for each in entries if each.rank < UNFLAGGED]
        flags = Counter(flag for each in flagged for flag in each.flags)
        return Progress(len(entries), sum(each.is_reviewed for each in entries), len(flagged), dict(flags))

    @cached_property
    def columns(self) -> list[str]:
        """The headers of those that have sentences."""
        used = {place.column for entry in self._ordered for place in entry.places}
        output = next(iter(self._outputs.values()))
        return [each for each in output.work.columns if fold(each) in used] or sorted(used - {""})

    def _of(self, language: str | None) -> Sequence[Entry]:
        if language is None or [language] == [*self._outputs]:
            return self._ordered
        return [each for each in self._ordered if each.language == language]

    def _all(self) -> Iterator[Entry]:
        return (each for entries in self._entries.values() for each in entries.values())

    def _product(self, place: Place) -> str:
        if (key := (place.row, place.product)) not in self._products:
            self._products[key] = "\n".join(
                map(folded, (place.row, without_tags(place.product), *self._other_ids.get(place.row, ())))
            )
        return self._products[key]

    @cached_property
    def _other_ids(self) -> dict[str, set[str]]:
        return other_ids(next(iter(self._outputs.values())).document(0).selections())

    def _number(self, new: Sequence[Entry]) -> None:
        """Failures, the flagged, and the rest, as they were at first. Only a job that goes on sorts them again."""
        if any(self._order.get(each.id) and "model" in each.origins for each in new):
            new, self._order, self._numbers = list(self._all()), {}, {}
        if unknown := [each for each in new if each.id not in self._order]:
            unknown.sort(key=lambda each: (min(each.rank, 0), not each.is_flagged, -len(each.places), each.rank))
            self._order |= {each.id: each.origins == {"none"} for each in unknown}
            self._numbers = {id: number for number, id in enumerate(self._order)}
            with atomic_file(self._order_file) as file:
                file.write(json.dumps(self._order).encode())
        for each in new:
            each.number = self._numbers[each.id]


def _read(rows: Iterable[Sequence[Any]], language: str, files: Mapping[int, int], is_table: bool) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    in_order = sorted(rows, key=lambda row: (files[row[0]], row[1]))
    for version, position, id, source, key, product, translation, origin, flags, error, rank in in_order:
        if not (entry := entries.get(id)):
            entry = entries[id] = Entry(id, language, source)
        entry.places.append(Place(files[version], position, *(cell_of(key) if is_table else ("", "")), product))
        entry.translations[translation] = entry.translations.get(translation, 0) + 1
        entry.origins.add(origin)
        if rank < UNFLAGGED:
            entry.flags = tuple(dict.fromkeys([*entry.flags, *flags.split()]))
            entry.error = error if rank < entry.rank and error else entry.error or error
            entry.rank = min(entry.rank, rank)
    return entries
