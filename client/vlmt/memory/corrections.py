"""People's translations of sentences, which win over any model's. None is ever overwritten: each keeps its history."""

from __future__ import annotations

import html
import json
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import Literal, NamedTuple

from vlmt.formats.segment import trimmed
from vlmt_common.errors import VlmtError
from vlmt_common.languages import memory_language
from vlmt_common.memory import Memory
from vlmt_common.text.markup import SLOT, Markup

How = Literal["edited", "approved", "imported"]
# One that is "held" may have been meant for another source, and serves nowhere until someone approves it.
# One that is "uncut" was made in files of format 1, and waits for ``format_1``.
State = Literal["active", "held", "replaced", "reverted", "uncut"]
UNLISTED, WATCHED, LISTED = range(3)  # one that is watched is listed for review if no text of its folder has its source
OWN_SEGMENT = "own"  # a context that only its own segment has
TOGETHER = "with "  # the same, but for any segment of its key that has all the sentences whose checksums follow
_LINK = re.compile(r"""(?:(?<=href=")|(?<=href=')|(?<=\]\())[^\s"'()]*""")
_TRIED = 200  # of the corrections that a sentence has for other photos


class Correction(NamedTuple):
    """A row of the table ``corrections``."""

    source_language: str
    target_language: str
    source: str  # a sentence as it is written, or with ``whole`` a run of them that is not cut like its translation
    text: str
    segment: str = ""  # the id of the text in which it was made, where it comes before any other
    file: str = ""
    key: str = ""
    place: str = ""
    folder: str = ""
    context: str = ""  # for a sentence that leans on a neighbour, a hash of its segment's key and that neighbour
    senses: str = ""  # as ``MemoryEntry`` has them; empty if they are not known
    escaped: bool = False  # it was made in markup, where "&" is an entity
    digest: str = ""  # of the photo, if that could matter; "?" and its name for one that could not be had
    photo: str = ""
    photo_path: str | None = None
    whole: bool = False
    how: How = "edited"
    state: State = "active"
    listed: int = UNLISTED
    edit: int = 0  # the number that a person knows it by, which those made together share
    replaced_by: int | None = None
    unlinked: str = ""  # its source without the links' targets, if it has any
    time: float = 0.0
    number: int | None = None

    def written(self, escaped: bool) -> str | None:
        """For a text that is markup, or is not. None if it has tags that a plain text cannot take."""
        if escaped == self.escaped or SLOT.search(Markup(self.source).texts[0]):
            return self.text
        if "<" in self.text and SLOT.search(Markup(self.text).texts[0]):
            return self.text if escaped or not self.senses else None
        return html.escape(html.unescape(self.text), quote=False) if escaped else html.unescape(self.text)


class Occurrence(NamedTuple):
    """A sentence in one place, as far as that decides which correction serves it."""

    source: str
    segment: str
    key: str
    has_id: bool  # its key names the segment
    neighbours: Sequence[str]  # all the segment's sentences
    context: str
    escaped: bool
    digest: str
    senses: str | None  # None while they can differ from place to place, and no model has chosen them
    by_photo: bool  # nothing says what the model takes from the photo, so any other photo may mean something else


class Found(NamedTuple):
    text: str
    correction: Correction
    is_apart: bool  # it is this segment's own, and the sentence reads otherwise elsewhere


class Corrections:
    """Those that serve one output file."""

    def __init__(self, memory: Memory, languages: tuple[str, str], folder: str, file: str) -> None:
        self._memory, self._folder, self._file = memory, folder, file
        self._languages = languages[0], memory_language(languages[1])

    def find(self, at: Occurrence) -> Found | None:
        """The segment's own, and else the latest that serves here, if need be for other links."""
        if self._memory.one("SELECT 1 FROM corrections WHERE source = ? LIMIT 1", at.source) and (
            found := self._find(at)
        ):
            return found
        sql = "SELECT source FROM corrections WHERE unlinked = ? AND unlinked != '' AND source != ?"
        sql += " ORDER BY number DESC LIMIT 20"
        for (source,) in (
            list(self._memory.rows(sql, unlinked, at.source)) if (unlinked := without_links(at.source)) else ()
        ):
            if found := self._find(at._replace(source=source)):
                return found._replace(text=_relinked(found.text, source, at.source))
        return None

    def runs(self, at: Occurrence, parts: Sequence[str]) -> Iterator[tuple[int, int, Found]]:
        """The segment's own corrections of several sentences at once, each with its first and one beyond its last."""
        sql = (
            "SELECT * FROM corrections INDEXED BY corrections_of_runs WHERE key = ? AND file = ? AND whole"
            " AND context = ? AND target_language = ? AND state = 'active' AND instr(?, source) ORDER BY number DESC"
        )
        starts, taken = [0, *accumulate(map(len, parts))], set[int]()
        text, firsts, ends = "".join(parts), starts[1:-1:2], starts[2::2]
        for each in map(
            Correction._make, self._memory.rows(sql, at.key, self._file, OWN_SEGMENT, self._languages[1], text)
        ):
            start = next((n for n in firsts if text.startswith(each.source, n) and n + len(each.source) in ends), None)
            if start is not None:
                run = range(firsts.index(start), ends.index(start + len(each.source)) + 1)
                # Without ids, one sentence is too little to know a text by once that has changed.
                if taken.isdisjoint(run) and (at.has_id or each.segment == at.segment or len(run) > 1):
                    taken.update(run)
                    yield run.start, run.stop, Found(each.text, each, True)

    def _find(self, at: Occurrence) -> Found | None:
        own = self._latest(at, "segment", "segment = ?", at.segment)
        if at.has_id:
            own = chain(
                own,
                self._latest(
                    at,
                    "key",
                    "key = ? AND file = ? AND segment != '' AND (context IN (?, ?) OR context LIKE 'with %')",
                    at.key,
                    self._file,
                    at.context,
                    OWN_SEGMENT,
                ),
            )
        else:
            present = set(map(text_checksum, at.neighbours))
            bound = self._latest(at, "key", "key = ? AND file = ? AND context LIKE 'with %'", at.key, self._file)
            own = chain(
                own,
                (
                    each
                    for each in bound
                    if present.issuperset(each.context.split()[1:]) and len(each.context.split()) > 2
                ),
            )
        others = [self._latest(at, "context", "context = ?", at.context)]
        others += [self._latest(at, "digest", "digest = ? AND context = ?", at.digest, at.context)] * bool(at.digest)
        others += [self._latest(at, "context", "context = '' AND how = 'imported' AND segment = ''")] * bool(at.context)
        latest = filter(None, (next(each, None) for each in others))
        mine, usual = next(own, None), max(latest, key=lambda each: each.number or 0, default=None)
        if not (found := mine or usual):
            return None
        is_apart = bool(mine and (mine.context or not usual or usual.text != mine.text))
        return Found(found.written(at.escaped) or "", found, is_apart)

    def _latest(self, at: Occurrence, index: str, where: str, *values: str) -> Iterator[Correction]:
        sql = (
            f"SELECT * FROM corrections INDEXED BY corrections_by_{index} WHERE {where} AND source = ? AND"
            f" source_language = ? AND target_language = ? AND state = 'active' ORDER BY number DESC LIMIT {_TRIED}"
        )
        found = map(Correction._make, self._memory.rows(sql, *values, at.source, *self._languages))
        return (each for each in found if self._serves(each, at) and each.written(at.escaped))

    def _serves(self, correction: Correction, at: Occurrence) -> bool:
        if (correction.segment, correction.folder) == (at.segment, self._folder):
            return True
        if not (correction.senses or correction.digest):  # imported, and so for no one photo
            return True
        if at.by_photo:
            return correction.digest in ("", at.digest) or not at.digest
        return at.senses is not None and (
            (bool(at.digest) and correction.digest == at.digest and not correction.senses)
            or _agree(correction.senses, at.senses)
        )


def without_links(source: str) -> str:
    return _LINK.sub("", source) if "href=" in source or "](" in source else ""


def _relinked(text: str, old: str, new: str) -> str:
    """With the targets of the source ``new``. One that the person chose stays, unless the source's has changed."""
    targets = dict(zip(_LINK.findall(old), _LINK.findall(new), strict=False))
    replaced = iter([pair for pair in targets.items() if pair[0] not in _LINK.findall(text)])

    def target(link: re.Match[str]) -> str:
        was, now = (link[0], targets[link[0]]) if link[0] in targets else next(replaced, ("", ""))
        return link[0] if was == now else now

    return _LINK.sub(target, text)


def _agree(corrected: str, chosen: str) -> bool:
    """Whether no photo has chosen another sense or gender here than the correction was made for."""
    theirs, ours = json.loads(corrected or "{}"), json.loads(chosen or "{}")
    decisive = (word for word, name in ours.items() if "!" in name + theirs.get(word, ""))
    return all(ours[word].rstrip("!") == theirs.get(word, "").rstrip("!") for word in decisive)


def last_number(memory: Memory) -> int:
    return memory.one("SELECT coalesce(max(number), 0) FROM corrections")[0]


def store_edit(memory: Memory, corrections: Iterable[Correction]) -> int:
    """Corrections that were made together, and are reverted together. Returns their number."""
    edit, now = last_number(memory) + 1, time.time()
    rows = [
        each._replace(
            target_language=memory_language(each.target_language), edit=edit, time=each.time or now, number=None
        )
        for each in corrections
    ]
    memory.insert("corrections", (each._replace(unlinked=without_links(each.source)) for each in rows))
    memory.revise()
    return edit


def history(memory: Memory, language: str | None = None, text: str | None = None) -> Iterator[Correction]:
    """Oldest first. ``text`` is a part of either side."""
    sql = "SELECT * FROM corrections WHERE (?1 IS NULL OR target_language = ?1)"
    sql += " AND (?2 IS NULL OR instr(source, ?2) OR instr(text, ?2)) ORDER BY number"
    return map(Correction._make, memory.rows(sql, language and memory_language(language), text and trimmed(text)))


def current_corrections(memory: Memory, language: str | None = None) -> Iterator[Correction]:
    """Those that no later one hides, oldest first."""
    sql = (
        "SELECT *, max(number) FROM corrections WHERE state = 'active' AND (?1 IS NULL OR target_language = ?1)"
        " GROUP BY source_language, target_language, source, segment, context, senses, digest ORDER BY number"
    )
    return (Correction._make(row[:-1]) for row in memory.rows(sql, language and memory_language(language)))


def revert(memory: Memory, edit: int, source: str | None = None) -> list[Correction]:
    """What it replaced serves again. ``source`` takes one sentence of it, as an import is a single edit."""
    own, values = "(?2 IS NULL OR source = ?2)", (edit if abs(edit) < 1 << 62 else 0, source)
    with memory.transaction():
        sql = f"SELECT * FROM corrections WHERE edit = ?1 AND {own} AND state != 'reverted'"
        if not (found := list(map(Correction._make, memory.rows(sql, *values)))):
            raise VlmtError(f"There is no correction {edit} left to revert: 'vlmt memory history' lists them.")
        memory.execute(f"UPDATE corrections SET state = 'reverted', listed = 0 WHERE edit = ?1 AND {own}", *values)
        sql = f"UPDATE corrections SET state = 'active' WHERE replaced_by = ?1 AND {own} AND state = 'replaced'"
        memory.execute(sql, *values)
        memory.revise()
    return found


@lru_cache(maxsize=256)
def text_checksum(translation: str) -> str:
    """Tells whether it was edited, whatever a program has done to its white space."""
    return f"{zlib.crc32(' '.join(trimmed(translation).split()).encode()):08x}"
