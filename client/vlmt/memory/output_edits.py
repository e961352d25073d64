"""Taking a person's edits from an output file, which may be any earlier version of it, sorted or not."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from vlmt.formats import format_of, open_document
from vlmt.memory.alignment import align_edits, likeness
from vlmt.memory.corrections import LISTED, OWN_SEGMENT, UNLISTED, WATCHED, Correction, store_edit
from vlmt.memory.cutting import by_position, distance, edited_sentences
from vlmt.memory.outputs import OutputFile, Use, WrittenText, add_version, find_output, is_as_written, move_output
from vlmt_common.errors import StoreWriteError, VlmtError
from vlmt_common.files import file_digest
from vlmt_common.memory import Memory
from vlmt_common.text.cut import Cut

log = logging.getLogger("vlmt")

_UNPLACED = (
    "{} has changed texts that cannot be traced to one source, as rows or paragraphs were moved, added or renamed, so "
    "it is left as it is: put them back as they were, or move it away and make those edits in the new file."
)


class Inspected(NamedTuple):
    """What must still hold of a file when it is replaced."""

    digest: str
    problem: str | None = None  # why it must not be
    skeleton: str | None = None  # if no version had this one, more than translations was changed
    is_checked: bool = True  # false if its versions are from before skeletons were kept
    where: str = ""  # the first row that no version had


class _Edit(NamedTuple):
    text: str
    bases: list[WrittenText]  # what it may have been made from, newest first


def unreadable_edits(path: Path, error: VlmtError, how: str) -> VlmtError:
    cause = str(error).replace(str(path), "the file").partition(": ")[0].rstrip(".")
    return VlmtError(
        f"{path} has been changed and cannot be read ({cause}), so it is left as it is: "
        f"save it {how}, or delete it to drop its edits."
    )


def adopt_moved(memory: Memory, output: OutputFile) -> None:
    """A file that the memory does not know may be one that is no longer where it was written."""
    if not output.path.is_file() or find_output(memory, output.path):
        return
    sql = "SELECT path FROM outputs WHERE name = ? AND language = ? ORDER BY version DESC"
    paths = [Path(path) for (path,) in memory.rows(sql, output.name, output.language)]
    for old, _ in filter(None, (find_output(memory, path) for path in paths if not path.exists())):
        skeleton = _read(memory, old._replace(path=output.path))
        versions = "SELECT number FROM versions WHERE path = ? AND coalesce(skeleton = ?, 1)"
        size = "SELECT count(*) FROM texts WHERE version = number"
        if memory.one(f"{versions} AND ({size}) = (SELECT count(*) FROM now)", str(old.path), skeleton):
            move_output(memory, old, output)
            return


def take_output_edits(memory: Memory, output: OutputFile, current: int) -> Inspected:
    path, digest = output.path, file_digest(output.path)
    sql = "SELECT number, digest, skeleton FROM versions WHERE path = ? ORDER BY number DESC"
    versions = list(memory.rows(sql, str(path)))
    was_written = memory.one("SELECT content != '' FROM versions WHERE number = ?", current)[0]
    if any(known == digest for number, known, _ in versions if number >= current or not was_written):
        return Inspected(digest)
    if digest not in map(itemgetter(1), versions) and is_as_written(memory, digest):  # into another folder
        return Inspected(digest)
    skeleton = _read(memory, output)
    alike = [number for number, _, known in versions if known == skeleton]
    misses = {number: _misses(memory, number) for number in alike or [n for n, _, known in versions if known != ""]}
    bases = [number for number, count in misses.items() if count == min(misses.values())]
    if was_written and misses.get(current) == 1 and bases[0] < current and not misses[bases[0]]:
        bases = [current]  # a person may have typed the earlier text again
    sortable = format_of(path).kind != "document" or not alike
    placings = [_placed(memory, number, bool(alike), sortable) for number in bases]
    base, (placed, unplaced) = bases[0], placings[0]
    edits = [_Edit(text, [own[at][1] for own, _ in placings if at in own]) for at, (text, _) in placed.items()]
    for number, (own, unsure) in zip(bases, placings, strict=True):
        if unsure:  # a version in which an edit finds no place may have had another source there
            ids = {old.id for at, (_, old) in placed.items() if at not in own}
            ids.difference_update(id for (id,) in memory.rows("SELECT id FROM texts WHERE version = ?", number))
            edits = [
                each._replace(bases=[each.bases[0]._replace(id="")]) if each.bases[0].id in ids else each
                for each in edits
            ]
    problem = _UNPLACED.format(path) if unplaced else None
    if any(each.bases[0].origin == "file" for each in edits):
        problem = f"{path} has a changed translation that its input had, so it is left as it is: change the input too."
    with memory.transaction():
        taken = list(_take(memory, output, [each for each in edits if each.bases[0].origin != "file"]))
        approved = _approvals(memory, output, base)
        if taken or approved:  # the file as it stands is a version too, so that nothing is taken from it twice
            own = memory.one("SELECT skeleton FROM versions WHERE number = ?", base)[0]
            number = add_version(memory, path, digest if alike and not problem else None, own)
            copy = "SELECT ?, position, id, key, row, place, source, origin, shown FROM texts WHERE version = ?"
            memory.execute(f"INSERT INTO texts {copy}", number, base)
            memory.insert("texts", ((number, *each._replace(origin="person")) for each in (*taken, *approved)))
    is_checked = memory.one("SELECT skeleton FROM versions WHERE number = ?", base)[0] is not None
    rows = "SELECT row FROM texts WHERE version IN (SELECT number FROM versions WHERE path = ?)"
    where = not alike and memory.one(
        f"SELECT place FROM now WHERE row != '' AND row NOT IN ({rows}) ORDER BY position", str(path)
    )
    return Inspected(
        digest, problem, None if alike else skeleton, is_checked, where[0].partition(",")[0] if where else ""
    )


def _read(memory: Memory, output: OutputFile) -> str:
    """The file's texts go into the temporary table ``now``. Returns its skeleton."""
    memory.execute("DROP TABLE IF EXISTS now")
    memory.execute("CREATE TEMPORARY TABLE now (position, key, row, text, approved, place)")
    try:
        document = open_document(output.path, **output.reading)
        segments, is_bilingual = document.read_back(output.path), document.format.kind == "bilingual"
        rows = (
            (position, each.key, each.row, each.translation or "", is_bilingual and not each.needs_review, each.place)
            for position, each in enumerate(segments)
        )
        with memory.transaction(immediate=False):
            memory.insert("now", rows)
        memory.execute("CREATE INDEX now_by_key ON now (key, text)")
        return segments.skeleton()
    except StoreWriteError:
        raise
    except VlmtError as error:
        raise unreadable_edits(output.path, error, "in its earlier format and encoding") from error


def _misses(memory: Memory, version: int) -> int:
    """How many texts only the file has, or only that version."""
    ours, theirs = "SELECT key, text FROM now", "SELECT key, shown FROM texts WHERE version = ?"
    pairs = ((ours, theirs), (theirs, ours))
    return max(memory.one(f"SELECT count(*) FROM ({one} EXCEPT {other})", version)[0] for one, other in pairs)


def _placed(
    memory: Memory, version: int, by_row: bool, sortable: bool
) -> tuple[dict[int, tuple[str, WrittenText]], int]:
    """Each edit with the text that it took the place of, by its position in the file. And how many have none."""
    group = "key || char(9) || row" if by_row else "key"
    written = memory.rows(f"SELECT {group}, 0, * FROM texts WHERE version = ? ORDER BY 1, position", version)
    standing = memory.rows(f"SELECT {group}, 1, position, text FROM now ORDER BY 1, position")
    placed, unplaced = dict[int, tuple[str, WrittenText]](), 0
    for _, rows in groupby(merge(written, standing, key=itemgetter(0)), itemgetter(0)):
        before, after = list[WrittenText](), list[tuple[int, str]]()
        for row in rows:
            after.append(row[2:]) if row[1] else before.append(WrittenText._make(row[3:]))
        if (old := [each.shown for each in before]) != (new := [text for _, text in after]):
            found, unsure = align_edits(old, new, sortable)
            # An emptied text is filled again.
            placed |= {after[at][0]: (new[at], before[index]) for at, index in found.items() if new[at]}
            unplaced += unsure
    return placed, unplaced


def _take(memory: Memory, output: OutputFile, edits: Sequence[_Edit]) -> Iterator[WrittenText]:
    """Yields each text as it stands now, without an id if its source is in doubt."""

    def earlier_ids(edit: _Edit, shown: bool) -> set[str]:
        sql, key = "SELECT id FROM superseded WHERE path = ? AND key = ?", edit.bases[0].key
        found = memory.rows(sql + " AND shown = ?" * shown, str(output.path), key, *[edit.text] * shown)
        return {id for (id,) in found}

    # A copy from before the last run differs wherever that run wrote something new, and those are no edits.
    outdated = [bool(earlier_ids(each, shown=True)) for each in edits]
    if sum(outdated) > 1:
        log.warning("%s has translations from before the last run, which are not taken for edits.", output.path)
    for edit, is_outdated in zip(edits, outdated, strict=True):
        base, is_sure = _likeliest(edit)
        if is_outdated and (sum(outdated) > 1 or base.id not in earlier_ids(edit, shown=True)):
            continue
        if is_outdated or (any(outdated) and earlier_ids(edit, shown=False) - {base.id} and _is_named(memory, base)):
            is_sure = False
        whole, written = _as_written(memory, output, base)
        found = edited_sentences(whole._replace(text=edit.text), base.shown, written)
        for each in found if is_sure else [whole._replace(text=edit.text, state="held", listed=LISTED)]:
            store_edit(memory, [each])
        yield base._replace(position=edit.bases[0].position, shown=edit.text, id=base.id * is_sure)


def _is_named(memory: Memory, text: WrittenText) -> bool:
    return not memory.one("SELECT 1 FROM now WHERE key = ? LIMIT 1 OFFSET 1", text.key)


def _likeliest(edit: _Edit) -> tuple[WrittenText, bool]:
    """With whether it is sure. If it may be from a copy with another source, it must be far nearer to today's text."""
    if len(edit.bases) == 1:
        return edit.bases[0], bool(edit.bases[0].id)
    rated = [(distance(base.shown, edit.text), 1 - likeness(base.shown, edit.text), base) for base in edit.bases]
    (cut, unlike, best), *others = sorted(rated, key=itemgetter(0, 1))
    rivals = [each for each in others if each[2].source != best.source or not each[2].id]
    if not all(cut < theirs or 1.5 * unlike <= min(their_unlike, 0.75) for theirs, their_unlike, _ in rivals):
        return edit.bases[0], False
    return best, bool(best.id) and best.source == edit.bases[0].source


def _approvals(memory: Memory, output: OutputFile, version: int) -> list[WrittenText]:
    """In a bilingual file, taking away the mark for review approves a translation."""
    sql = "SELECT texts.* FROM texts CROSS JOIN now ON now.key = texts.key AND text = shown WHERE approved"
    found = [WrittenText._make(row[1:]) for row in memory.rows(f"{sql} AND origin = 'model' AND version = ?", version)]
    for text in found:
        whole, written = _as_written(memory, output, text)
        store_edit(memory, (each._replace(how="approved", listed=UNLISTED) for each in written or [whole]))
    return found


def _as_written(memory: Memory, output: OutputFile, text: WrittenText) -> tuple[Correction, list[Correction]]:
    """The text as a whole, and its sentences where the last version still has them as they were."""
    last = "SELECT version FROM outputs WHERE path = ?"
    sql = f"SELECT * FROM uses WHERE version = ({last}) AND position = ? AND segment = ? ORDER BY rowid"
    uses = [Use._make(row[1:]) for row in memory.rows(sql, str(output.path), text.position, text.id)]
    whole = Correction(
        *(output.source_language, output.language, text.source, text.shown),
        *(text.id, output.name, text.key, text.place, str(output.folder)),
        whole=True,
        listed=WATCHED,
    )
    for use in uses:
        photo = {"digest": use.digest or whole.digest, "photo": use.photo, "photo_path": use.photo_path}
        whole = whole._replace(**photo, escaped=use.escaped)  # type: ignore[arg-type]
    return whole, list(_sentences(whole, uses, text.shown))


def _sentences(whole: Correction, uses: Sequence[Use], shown: str) -> Iterator[Correction]:
    earlier = by_position(whole) if any(use.translation not in shown for use in uses) else []
    texts = {each.source: each.text for each in earlier}
    for use in uses:
        text = texts.get(use.source, use.translation or use.source)
        is_run = use.context == OWN_SEGMENT or len(Cut(use.source).parts) > 3
        yield use.correction_of(whole._replace(text=text, whole=is_run))
