"""``review.csv``: writing it, and taking a person's edits and approvals from it.

A row's id ends with a checksum of its translation, and the number of the last correction when it was written. So an
edit is known from the row alone, even in an old copy, and is taken once.
"""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import IO

from vlmt.formats.delimited import inert, unguarded
from vlmt.formats.reader import caption_table
from vlmt.formats.registry import open_input
from vlmt.formats.segment import trimmed
from vlmt.formats.table import NO, YES, as_text, fold
from vlmt.memory.corrections import WATCHED, Correction, last_number, store_edit, text_checksum
from vlmt.memory.cutting import by_position
from vlmt.memory.output_edits import Inspected, unreadable_edits
from vlmt.memory.review import find_row, review_rows, store_review
from vlmt_common.errors import StoreWriteError, VlmtError
from vlmt_common.files import file_digest
from vlmt_common.memory import Memory

REVIEW_FILE = "review.csv"
_HEADER = (
    *("file", "language", "place", "reason", "source", "translation", "photo", "flags", "id"),
    *("places", "product", "engine", "approved"),
)
_ID = re.compile(r"(?P<row>[\w-]+)\.(?P<checksum>[0-9a-f]{8})(?:\.(?P<after>[0-9]{1,15})\.(?P<source>[0-9a-f]{8}))?")


def write_review(memory: Memory, folder: Path, file: IO[bytes]) -> None:
    # With the mark, a spreadsheet program takes the file for UTF-8.
    text, after = io.TextIOWrapper(file, "utf-8-sig", newline=""), last_number(memory)
    writer = csv.writer(text)
    writer.writerow(_HEADER)
    for row in review_rows(memory, folder, flagged=True, often=True):
        id = f"{row.id}.{text_checksum(row.translation)}.{after}.{text_checksum(row.source)}"
        cells = row.file, row.language, row.place, row.reason, row.source, row.translation
        more = row.photo_path or row.photo, " ".join(row.flags), id, str(row.places), row.product, row.engine, ""
        writer.writerow(map(inert, (*cells, *more)))
    text.detach()


def take_review_edits(memory: Memory, folder: Path) -> Inspected:
    path = folder / REVIEW_FILE
    digest, problems = file_digest(path), list[str]()
    if memory.one("SELECT 1 FROM reviews WHERE folder = ? AND digest = ?", str(folder), digest):
        return Inspected(digest)
    try:
        with memory.transaction():
            for row in caption_table(*open_input(path, None), "translation").rows:
                cells = {fold(column): trimmed(as_text(value)) for column, value in row.cells.items()}
                if problem := row.fault or _take_row(memory, folder, cells):
                    problems.append(f"Line {row.number} of {path} {problem}")
            if not problems:
                memory.insert("reviews", [(str(folder), digest)])
    except StoreWriteError:
        raise
    except VlmtError as error:
        raise unreadable_edits(path, error, "as 'CSV UTF-8' with its header") from error
    left = ". The file is left as it is, and its other edits were taken in: mend that line, or move the file away."
    return Inspected(digest, problems[0] + left if problems else None)


def _take_row(memory: Memory, folder: Path, cells: dict[str, str]) -> str | None:
    """Returns what it cannot take, to follow "Line 7"."""
    if not (id := _ID.fullmatch(cells.get("id", ""))):
        return "has lost its id"
    source, text, mark = (
        unguarded(cells.get("source", "")),
        unguarded(cells.get("translation", "")),
        cells.get("approved", ""),
    )
    if id["source"] and "source" in cells and id["source"] not in map(text_checksum, (source, cells["source"])):
        return "has a changed source, which only the input can give"
    is_edit = id["checksum"] not in map(text_checksum, (text, cells.get("translation", "")))
    taken = "SELECT 1 FROM corrections WHERE source = ? AND text = ? AND folder = ? AND number > ?"
    row = find_row(memory, folder, id["row"])
    if text and (is_edit or mark.lower() in YES) and (row or is_edit or not id["row"].startswith("e")):
        source = row.source if row else source
        if not memory.one(taken, source, text, str(folder), int(id["after"] or 0)):
            try:
                store_review(memory, folder, row, text) if row else _take_unlisted(memory, folder, cells, source, text)
            except StoreWriteError:
                raise
            except VlmtError as error:
                return f"cannot be taken ({str(error).partition(':')[0].rstrip('.')})"
    if mark.lower() not in YES | NO:
        return f"has {mark[:20]!r} under 'approved', which takes an x"
    extra = [column for column, value in cells.items() if value and column not in _HEADER]
    return f"has text under '{extra[0]}', which vlmt does not keep" if extra else None


def _take_unlisted(memory: Memory, folder: Path, cells: dict[str, str], source: str, text: str) -> None:
    """For a row of an old copy: a correction of the source that it shows, which is listed if that has gone."""
    sql = "SELECT source_language FROM outputs ORDER BY folder = ? DESC, version DESC"
    if not (source and cells.get("language")):
        raise VlmtError("it has lost its source or language")
    languages = (memory.one(sql, str(folder)) or ["en"])[0], cells["language"]
    whole = Correction(*languages, source, text, file=cells.get("file", ""), place=cells.get("place", ""))
    whole = whole._replace(folder=str(folder), listed=WATCHED)
    sentences = by_position(whole._replace(file="")) if cells["id"].startswith("t") else []
    store_edit(memory, [*sentences, whole._replace(listed=0, state="replaced")] if len(sentences) > 1 else [whole])
