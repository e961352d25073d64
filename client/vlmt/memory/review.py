"""The sentences of the files that were last written to a folder, each once, for a person to correct or approve."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from vlmt.formats import MAX_ROW_CHARACTERS
from vlmt.formats.segment import trimmed
from vlmt.memory.corrections import LISTED, OWN_SEGMENT, UNLISTED, WATCHED, Correction, store_edit
from vlmt.memory.outputs import Origin, Use
from vlmt_common.errors import VlmtError
from vlmt_common.memory import Memory
from vlmt_common.messages import FLAG_REASONS, Flag

_WORST_FIRST: tuple[Flag, ...] = (
    *("offensive", "negation_changed", "quantity_changed", "lost_text", "truncated", "wrong_language"),
    *("instruction", "same_as_sibling", "glossary_term", "wrong_address"),
    *("unknown_word", "untranslated", "llm_failed", "open_sense", "low_confidence"),
)
UNFLAGGED = 1000  # the rank of every sentence that gives no reason for a look
OFTEN = 3  # places, from which a sentence is worth a look even without a flag

_USES = "FROM outputs CROSS JOIN uses USING (version) WHERE folder = ?1"
# With min(), SQLite takes the other columns from the worst place.
_SENTENCE = (
    "SELECT id, name, source_language, language, place, source, coalesce(corrected, translation) AS shown,"
    " CASE WHEN corrected IS NULL THEN origin ELSE 'person' END, CASE WHEN corrected IS NULL THEN flags ELSE '' END,"
    " CASE WHEN corrected IS NULL THEN error END, photo, photo_path, count(*) AS places, product,"
    " CASE WHEN corrected IS NULL THEN engine ELSE '' END, min(rank) AS worst,"
    " origin = 'model' AS is_open, uses.rowid AS first"
)
_UNAPPLIED = (
    "SELECT 'e' || number, file, source_language, target_language, place, source, text, 'person', '', state, photo,"
    f" photo_path, 0, '', '', -2, 1, number FROM corrections WHERE folder = ?1 AND listed = {LISTED}"
)
_ROWS = f"{_SENTENCE} {_USES} GROUP BY id UNION ALL {_UNAPPLIED}"
_CHOSEN = (
    f"FROM ({_ROWS}) WHERE (?2 IS NULL OR language = ?2) AND (worst <= ?3 OR (?4 AND is_open AND places >= {OFTEN}))"
)
_NOT_APPLIED = {
    "active": "This edit was not applied, as its source has changed or gone{now}. "
    "Correct the new text where it stands, and approve this row to take it off the list.",
    "held": "This edit was not applied, as it may be from an old copy of the file. Approve it if it fits this source.",
}


class ReviewRow(NamedTuple):
    id: str  # stays the same from run to run, for as long as the sentence does
    file: str
    source_language: str
    language: str
    place: str  # one of them
    source: str
    translation: str
    origin: Origin
    flags: tuple[Flag, ...]
    error: str | None
    photo: str  # as the file names it, or empty
    photo_path: str | None
    places: int  # 0 for an edit that was not applied
    product: str
    engine: str  # the name of the model that wrote it, or empty

    @property
    def reason(self) -> str:
        is_common = self.origin == "model" and self.places >= OFTEN
        return reason_for(self.flags, self.error) or "It is used often." * is_common


class ReviewPage(NamedTuple):
    rows: list[ReviewRow]
    total: int
    flagged: int


def reason_for(flags: Sequence[Flag], error: str | None) -> str:
    return " ".join([*(FLAG_REASONS.get(flag, flag) for flag in flags), *filter(None, [error])])


def rank_of(flags: Sequence[Flag], score: float | None, failed: bool) -> float:
    """Lower is worse: by the gravest flag, and then by the model's own score."""
    if failed or not flags:
        return -1 if failed else UNFLAGGED
    gravest = min(_WORST_FIRST.index(flag) if flag in _WORST_FIRST else len(_WORST_FIRST) for flag in flags)
    return gravest + math.exp(min(score or 0, 0)) / 2


def review_rows(
    memory: Memory,
    folder: Path,
    offset: int = 0,
    limit: int = -1,
    language: str | None = None,
    flagged: bool = False,
    often: bool = False,
) -> Iterator[ReviewRow]:
    """Edits that were not applied, failures, the flagged and the rest. ``often`` adds to the ``flagged``."""
    sql = (
        f"SELECT * {_CHOSEN} ORDER BY min(worst, 0), worst = {UNFLAGGED}, places DESC, worst, first LIMIT ?5 OFFSET ?6"
    )
    for row in memory.rows(sql, str(folder.resolve()), language, UNFLAGGED - flagged, often, limit, offset):
        yield _review_row(memory, row)


def review_page(
    memory: Memory,
    folder: Path,
    offset: int,
    limit: int,
    language: str | None = None,
    flagged: bool = False,
) -> ReviewPage:
    """A corrected row keeps its place until the files are written again, so that pages do not shift."""
    counts = f"SELECT count(*), total(worst < {UNFLAGGED}) {_CHOSEN}"
    total, doubtful = memory.one(counts, str(folder.resolve()), language, UNFLAGGED - flagged, False)
    return ReviewPage(list(review_rows(memory, folder, offset, limit, language, flagged)), total, int(doubtful))


def find_row(memory: Memory, folder: Path, id: str) -> ReviewRow | None:
    sentence = f"{_SENTENCE} FROM uses INDEXED BY uses_by_id CROSS JOIN outputs USING (version) WHERE folder = ?1"
    sql = f"{_UNAPPLIED} AND 'e' || number = ?2" if id.startswith("e") else f"{sentence} AND id = ?2 GROUP BY id"
    row = memory.one(sql, str(folder.resolve()), id)
    return row and _review_row(memory, row)


def correct(memory: Memory, folder: Path, id: str, translation: str | None) -> ReviewRow:
    """In all its places. None approves the translation as it stands."""
    with memory.transaction():
        if not (row := find_row(memory, folder, id)):
            raise VlmtError(f"No text '{id[:40]}' is under review: its source may have changed since it was listed.")
        return store_review(memory, folder.resolve(), row, row.translation if translation is None else translation)


def checked_translation(translation: str) -> str:
    if not (text := trimmed(translation.encode(errors="replace").decode().replace("\0", ""))):
        raise VlmtError("A translation cannot be empty: to keep the source, repeat it.")
    if len(text) > MAX_ROW_CHARACTERS:
        raise VlmtError(f"The translation is over the limit of {MAX_ROW_CHARACTERS:,} characters: shorten it.")
    return text


def store_review(memory: Memory, folder: Path, row: ReviewRow, translation: str) -> ReviewRow:
    """Within a transaction."""
    text = checked_translation(translation)
    if row.places:
        _correct_places(memory, folder, row, text)
    else:
        held = Correction._make(memory.one("SELECT * FROM corrections WHERE number = ?", int(row.id[1:])))
        if held.state != "held" and text != held.text:
            raise VlmtError("Its source is in no file any more: correct the new text where it stands.")
        memory.execute("UPDATE corrections SET listed = ? WHERE number = ?", UNLISTED, held.number)
        if held.state == "held":
            store_edit(memory, [held._replace(text=text, state="active", listed=UNLISTED, how="approved", time=0)])
    return row._replace(translation=text, origin="person", flags=(), error=None, engine="")


def list_unapplied(memory: Memory, folder: Path) -> int:
    """Once the files are written. Returns how many edits no text of the folder has taken."""
    watched = f"folder = ?1 AND state = 'active' AND listed != {UNLISTED}"
    if memory.one(f"SELECT 1 FROM corrections WHERE {watched}", str(folder)):
        # A text that was corrected whole stays watched, since any change to its source undoes all that work.
        used = (
            f"number IN (SELECT correction {_USES}) OR (source, target_language) IN (SELECT source, language {_USES})"
        )
        sql = (
            f"UPDATE corrections SET listed = CASE WHEN {used} THEN whole * {WATCHED} ELSE {LISTED} END WHERE {watched}"
        )
        memory.execute(sql, str(folder))
    return memory.one(f"SELECT count(*) FROM ({_UNAPPLIED})", str(folder))[0]


def _correct_places(memory: Memory, folder: Path, row: ReviewRow, text: str) -> None:
    """One correction for each kind of place. It replaces those that were a place's own."""
    places = "FROM uses INDEXED BY uses_by_id CROSS JOIN outputs USING (version) WHERE folder = ?1 AND id = ?2"
    chosen, is_edit = (str(folder), row.id), text != row.translation
    kinds = memory.rows(f"SELECT uses.* {places} GROUP BY context, senses", *chosen)
    uses = [Use._make(each[1:]) for each in kinds]
    escaped = memory.one(f"SELECT escaped, min(rank) {places}", *chosen)[0]
    common = Correction(row.source_language, row.language, row.source, text, file=row.file, folder=str(folder))
    common = common._replace(escaped=escaped, how="edited" if is_edit else "approved", listed=WATCHED * is_edit)
    # It stays a segment's own if the row stands apart from the sentence's other places, or if its photo may change.
    own_ids = [use.segment * (row.id.startswith(use.segment) or (row.places == 1 and bool(use.digest))) for use in uses]
    made = [use.correction_of(common)._replace(segment=id) for use, id in zip(uses, own_ids, strict=True)]
    made = [each._replace(whole=True) if each.context == OWN_SEGMENT else each for each in made]
    edit = store_edit(memory, made)
    written = "SELECT version FROM outputs WHERE folder = ?"
    own = f"number IN (SELECT correction {places}) OR segment IN (SELECT segment {places})"
    memory.execute(
        "UPDATE corrections SET state = 'replaced', replaced_by = ?3, listed = 0 WHERE source = ?4 AND edit != ?3"
        f" AND segment != '' AND state = 'active' AND ({own})",
        *(*chosen, edit, row.source),
    )
    memory.execute(f"UPDATE uses SET corrected = ?3 WHERE rowid IN (SELECT uses.rowid {places})", *chosen, text)
    memory.execute(f"UPDATE versions SET content = '?' WHERE content != '' AND number IN ({written})", chosen[0])


def _review_row(memory: Memory, row: Sequence[Any]) -> ReviewRow:
    found = ReviewRow._make([*row[:8], tuple(row[8].split()), *row[9:15]])
    if found.places:
        return found
    sql = (
        "SELECT texts.source FROM corrections CROSS JOIN outputs USING (folder) CROSS JOIN texts USING (version) WHERE"
        " number = ? AND name = file AND language = ? AND texts.key = corrections.key LIMIT 2"
    )
    sources = list(memory.rows(sql, int(found.id[1:]), found.language))
    now = f' (it is now "{sources[0][0][:300]}")' if len(sources) == 1 else ""
    return found._replace(error=_NOT_APPLIED[row[9]].format(now=now))
