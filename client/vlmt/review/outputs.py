"""A language's sentences in the table ``uses``, kept as its files would be written now, without writing them.

Writing a catalogue takes many seconds. So only the texts that a correction can reach are made again, by the writer's
own steps: looked up, joined, and filled into their place in the file.
"""

from __future__ import annotations

import html
import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from vlmt.formats import Segment
from vlmt.formats.document import Document
from vlmt.formats.segment import Slot, Verbatim
from vlmt.localization.joining import joined, unfit_uses
from vlmt.localization.photos import PhotoFinder
from vlmt.localization.planning import pending_texts
from vlmt.localization.terms import Terms
from vlmt.localization.texts import Keys, Text, TextFinder, open_source, output_file
from vlmt.memory.corrections import last_number, without_links
from vlmt.memory.outputs import OutputFile, Use
from vlmt.memory.review import find_row, store_review
from vlmt_common.errors import VlmtError
from vlmt_common.languages import memory_language
from vlmt_common.memory import Memory
from vlmt_common.messages import Row
from vlmt_common.pipelines.base import JobInput
from vlmt_common.pipelines.localize import LocalizeWork, Target
from vlmt_common.settings import Settings

_SAMPLE = 100  # of a sentence's places that no correction tells apart, these are made again, and the rest copy them
_COPIED = ("id", "translation", "origin", "flags", "error", "rank", "correction", "engine", "corrected")
_OURS = "version IN (SELECT value FROM json_each(?1))"
_NEW = "FROM corrections WHERE number > ?2 AND target_language = ?3 AND state = 'active'"
_SOURCES = "SELECT value FROM json_each(?4)"
# A correction of a whole text, or of a run of its sentences, has another source than any of them.
_IN_A_RUN = (
    f"key IN (SELECT key {_NEW} AND whole) OR (source NOT IN ({_SOURCES}) AND segment IN"
    f" (SELECT id FROM texts WHERE {_OURS} AND source IN ({_SOURCES})))"
)
_HAS_ITS_OWN = "SELECT key FROM corrections WHERE segment != '' OR context LIKE 'with %'"
# After the position comes all that ``Corrections.find`` can tell places apart by.
_REACHED = (
    "SELECT version, position, id, source, correction, context, senses, escaped, digest LIKE '?%',"
    " CASE WHEN digest IN (SELECT digest FROM corrections) THEN digest END,"
    f" CASE WHEN key IN ({_HAS_ITS_OWN}) OR {_IN_A_RUN} THEN position END"
    f" FROM uses WHERE {_OURS} AND (corrected IS NOT NULL OR source IN ({_SOURCES}) OR {_IN_A_RUN}"
    " OR (correction AND correction NOT IN (SELECT number FROM corrections WHERE state = 'active')))"
)

_Kinds = dict[tuple[Any, ...], list[int]]  # positions, by the kind of their place


class ReadFile(NamedTuple):
    document: Document  # which knows its encoding only once it has been read
    slots: list[tuple[Slot, int]]  # for each position, its slot and that slot's first position


class _Remade(NamedTuple):
    text: Text
    whole: str
    before: list[Use]
    after: list[Use]
    unfit: str | None  # why the file cannot take it


class LiveOutputs:
    """For one thread at a time, but for ``read``. A file is known by its index in the work."""

    def __init__(self, settings: Settings, work: LocalizeWork, target: Target) -> None:
        self.settings, self.work, self.target, self.keys = settings, work, target, Keys(target)
        self.touched: set[str] = set()  # the ids in ``uses`` that have changed, until a listing takes them
        self.has_changed = False  # until someone takes that
        self._indexes = {file.name: index for index, file in enumerate(work.files)}
        self._checked: tuple[dict[int, int], int] | None = None  # the versions, and the memory's revision
        self._last_correction = 0  # that has been taken in
        self._reading = threading.Lock()
        self._files: dict[int, ReadFile] = {}

    def output(self, file: int) -> OutputFile:
        return output_file(self.work, self.work.files[file], self.target)

    def document(self, file: int) -> Document:
        return open_source(self.work, self.work.files[file], self.output(file))

    def read(self, file: int) -> ReadFile:
        """Once."""
        with self._reading:
            if file not in self._files:
                document, slots = read = ReadFile(self.document(file), [])
                for slot in document.slots():
                    slots += [(slot, len(slots))] * len(slot.segments)
                self._files[file] = read
        return self._files[file]

    def versions(self, memory: Memory) -> dict[int, int]:
        """The files that have been written, by their versions."""
        sql = "SELECT version, name FROM outputs WHERE folder = ? AND language = ?"
        return {
            number: self._indexes[name] for number, name in memory.rows(sql, self.work.output, self.target.language)
        }

    def take_change(self) -> bool:
        has_changed, self.has_changed = self.has_changed, False
        return has_changed

    def uses_at(self, memory: Memory, file: int, position: int) -> list[Use]:
        sql = "SELECT * FROM uses WHERE version = (SELECT version FROM outputs WHERE path = ?) AND position = ?"
        found = memory.rows(f"{sql} ORDER BY rowid", str(self.output(file).path), position)
        return [Use._make(row[1:]) for row in found]

    def catch_up(self, memory: Memory, run: Callable[[JobInput], object]) -> None:
        """With all that was corrected or reverted, in any file. ``run`` translates what no model has had yet."""
        if (state := (self.versions(memory), memory.revision)) == self._checked:
            return
        last = last_number(memory)
        for (file, version), kinds in self._reached(memory).items():
            self.read(file)  # not while the memory is locked
            with memory.transaction():
                remade = _Pass(self, memory, file, version).update(kinds)
            if bare := {at: each.text for at, each in remade.items() if _has_lost_its_translation(each)}:
                target = self.work.targets.index(self.target)
                pending = pending_texts(memory, self.work, self.output(file), bare.values(), target)
                if items := list({each.key: each for each in pending}.values()):
                    run(JobInput(self.work, items))
                with memory.transaction():
                    _Pass(self, memory, file, version).remake(bare)
        self._checked, self._last_correction = state, last

    def correct(self, memory: Memory, file: int, use: Use, translation: str) -> None:
        """In all the places of its row, or in none if a file would not have it. ``use`` is one of them."""
        self.read(file)
        with memory.transaction():
            if not (use.source and (row := find_row(memory, folder := self.output(file).folder, use.id))):
                raise VlmtError(use.error or "This sentence is in the file no more.")
            text = store_review(memory, folder, row, translation).translation
            for (other, version), kinds in self._reached(memory).items():
                for position, remade in (made := _Pass(self, memory, other, version)).update(kinds).items():
                    if any(each.id == use.id for each in remade.before):
                        made.check(position, use.source, text)

    def row(self, memory: Memory, file: int, use: Use) -> Row:
        """The sentence as a model is to get it, whether or not it has been corrected."""
        [version] = (number for number, index in self.versions(memory).items() if index == file)
        text = _Pass(self, memory, file, version).look_up(use.position)
        around = next((each.around for each in text.sentences if each.at.source == use.source), "")
        photo = text.photo.ref if text.photo.digest else None
        return Row(source=use.source, photo=photo, kind=text.segment.kind, context=around)

    def _reached(self, memory: Memory) -> dict[tuple[int, int], _Kinds]:
        """The places that may have changed, by file and version."""
        versions = self.versions(memory)
        new = json.dumps([*versions]), self._last_correction, memory_language(self.target.language)
        latest: dict[str, int] = dict(memory.rows(f"SELECT source, max(number) {_NEW} GROUP BY source", *new))
        sources = set(latest)
        if linked := set(filter(None, map(without_links, latest))):
            sql = f"SELECT DISTINCT source FROM uses WHERE {_OURS} AND (instr(source, 'href=') OR instr(source, ']('))"
            sources.update(each for (each,) in memory.rows(sql, new[0]) if without_links(each) in linked)
        found: dict[int, _Kinds] = defaultdict(lambda: defaultdict(list))
        for row in memory.rows(_REACHED, *new, json.dumps(list(sources))):
            if row[4] is None or row[4] != latest.get(row[3]):  # or it has the latest correction already
                found[row[0]][row[2:]].append(row[1])
        return {(versions[version], version): kinds for version, kinds in found.items()}


class _Pass:
    """One look at one file, during which the memory's corrections do not change."""

    def __init__(self, outputs: LiveOutputs, memory: Memory, file: int, version: int) -> None:
        self._outputs, self._memory, self._file, self._version = outputs, memory, file, version
        self._document, self._slots = outputs.read(file)
        photos = PhotoFinder(outputs.settings, memory, outputs.work)
        self._finder = TextFinder(memory, photos, outputs.work, outputs.work.files[file], outputs.keys)
        self._remade: dict[int, _Remade] = {}

    def update(self, kinds: _Kinds) -> dict[int, _Remade]:
        for (id, source, *_), positions in kinds.items():
            self._update(id, source, positions)
        if any(each.text.segment.siblings for each in self._remade.values()):
            # A value's new translation can be that of its sibling, or be so no more.
            sql = "SELECT id, source, json_group_array(position) FROM uses WHERE version = ?1 AND (instr(flags, ?2)"
            sql += " OR source IN (SELECT value FROM json_each(?3))) GROUP BY id, source, correction"
            rivals = json.dumps(self._terms.with_rivals())
            for id, source, found in list(self._memory.rows(sql, self._version, "same_as_sibling", rivals)):
                self._update(id, source, json.loads(found))
        return self._remade

    def remake(self, positions: Iterable[int]) -> None:
        for position in positions:
            if position not in self._remade:
                self._remake(*self._slots[position])

    def look_up(self, position: int) -> Text:
        return self._finder.find(self._segment(position), self._id(position), lambda: self._terms)

    def check(self, position: int, source: str, text: str) -> None:
        """Refuses a correction that the file would not have there, word for word."""
        remade, (slot, first) = self._remade[position], self._slots[position]
        segment, alone = remade.text.segment, [""] * len(slot.segments)
        # Two sentences of a text may each be unfit, and one of them has to be mended first.
        was_unfit = any(each.rank < 0 for each in remade.before)
        alone[position - first] = Verbatim(segment.text.replace(source, text) if was_unfit else remade.whole)
        if reason := self._document.why_unfit(slot, alone):
            raise VlmtError(f"The translation of {segment.place} {reason}.")
        if remade.unfit and not was_unfit:
            raise VlmtError(remade.unfit)
        if not any(each.source == source and each.translation.startswith(text) for each in remade.after):
            raise VlmtError(f"Another correction comes first in {segment.place}: revert that one.")
        if remade.text.cut and html.unescape(text) not in html.unescape(remade.whole):
            raise VlmtError("This text is inside a tag of a sentence that has been corrected: revert that one first.")

    def _update(self, id: str, source: str, positions: Sequence[int]) -> None:
        sample, rest = positions[:_SAMPLE], positions[_SAMPLE:]
        self.remake(sample)
        outcomes = {_outcome(self._remade[each], id, source) for each in sample} if rest else set()
        if len(outcomes) != 1 or not (outcome := outcomes.pop()):
            self.remake(rest)
            return
        sql = f"UPDATE uses SET ({', '.join(_COPIED)}) = ({', '.join('?' * len(_COPIED))})"
        sql += " WHERE id = ? AND version = ? AND position IN (SELECT value FROM json_each(?))"
        self._memory.execute(sql, *outcome, id, self._version, json.dumps(rest))

    def _remake(self, slot: Slot, first: int) -> None:
        memory, outputs = self._memory, self._outputs
        texts = {at: self.look_up(at) for at in range(first, first + len(slot.segments))}
        language = outputs.target.language
        made = {at: joined(text, at, language, "It has no translation yet.") for at, text in texts.items()}
        reason = self._document.why_unfit(slot, [whole for whole, _, _ in made.values()])
        for at, (whole, _, uses) in made.items():
            unfit = f"The translation of {texts[at].segment.place} {reason}." if reason and whole and uses else None
            before, after = outputs.uses_at(memory, self._file, at), unfit_uses(uses, unfit) if unfit else uses
            self._remade[at] = _Remade(texts[at], whole, before, after, unfit)
            if after != before:
                memory.execute("DELETE FROM uses WHERE version = ? AND position = ?", self._version, at)
                memory.insert("uses", ((self._version, *each) for each in after))
                memory.execute("UPDATE versions SET content = '?' WHERE number = ?", self._version)
                outputs.has_changed = True
                outputs.touched.update(each.id for each in {*before} ^ {*after})

    @cached_property
    def _terms(self) -> Terms:
        """A term is looked up once, and again only where a correction is that place's own."""
        own = {key for (key,) in self._memory.rows(_HAS_ITS_OWN)}
        segments = map(self._segment, range(len(self._slots)))
        terms = {at: each for at, each in enumerate(segments) if each.siblings is not None and not each.error}
        positions, known = iter(terms), dict[tuple[Any, ...], Text]()

        def look_up(segment: Segment) -> Text:
            at = next(positions)
            alike = segment.text, segment.kind, segment.meaning, segment.translation, at if segment.key in own else None
            if alike not in known:
                known[alike] = self._finder.alone(segment, self._id(at))
            return known[alike]

        return Terms(terms.values(), look_up)

    def _segment(self, position: int) -> Segment:
        slot, first = self._slots[position]
        return slot.segments[position - first]

    def _id(self, position: int) -> str:
        return self._memory.one("SELECT id FROM texts WHERE version = ? AND position = ?", self._version, position)[0]


def _outcome(remade: _Remade, id: str, source: str) -> tuple[Any, ...] | None:
    """What became of that sentence. None if more than the sentence may have changed."""
    before, after = remade.before, remade.after
    if [each.source for each in before] != [each.source for each in after] or any(e.rank < 0 for e in before + after):
        return None
    found = (new for old, new in zip(before, after, strict=True) if (old.id, old.source) == (id, source))
    return next((tuple(getattr(each, name) for name in _COPIED) for each in found), None)


def _has_lost_its_translation(remade: _Remade) -> bool:
    """A sentence that was corrected before the file came was never given to a model."""
    before, after = (sum(each.origin == "none" for each in uses) for uses in (remade.before, remade.after))
    return after > before
