"""Putting a new file in the place of one that a person may have worked on."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlmt.formats import format_of
from vlmt.memory.output_edits import Inspected
from vlmt.memory.outputs import is_as_written
from vlmt_common.errors import VlmtError
from vlmt_common.files import draft_beside, file_digest, sync
from vlmt_common.memory import Memory


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file of the same name, in a hidden folder beside it that the next run clears away if this one dies."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft_beside(path.resolve()) as draft:
            yield draft.with_name(path.name)
    except OSError as error:
        remedy = "check that its disk has room and that its folder may be written, and run the command again"
        raise VlmtError(f"{path} cannot be written ({error.strerror}): {remedy}.") from error


def check_replaceable(
    memory: Memory, path: Path, seen: Inspected | None, draft: str, skeleton: str | None = None
) -> None:
    """Refuse if it has any change that was not taken in. ``draft`` and ``skeleton`` are the new file's hashes."""
    if not path.is_file() or (present := file_digest(path)) == draft:
        return
    if seen and seen.problem:
        raise VlmtError(seen.problem)
    if is_as_written(memory, present):
        return
    if not seen:
        raise VlmtError(
            f"{path} was not written there by this vlmt home, and may hold someone's work, so it is left as it is: "
            "move it away, or give another output folder."
        )
    if present != seen.digest:
        raise VlmtError(f"{path} was saved during this run, so it is left as it is: run the command again.")
    if seen.skeleton not in (None, skeleton) and seen.is_checked:
        where = f"first in {seen.where}" if seen.where else "such as to a price, an id or the markup"
        raise VlmtError(
            f"{path} has changes beside its translations, {where}, so it is left as it is. "
            "Its edited translations are in the memory: make the others in the input, or delete this file."
        )
    if seen.skeleton not in (None, skeleton) or format_of(path).name == "xlsx":
        copy = memory.path.parent / "replaced" / present[:12] / path.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
        logging.getLogger("vlmt").warning(
            "Only the translations of %s were taken in, so a copy is kept as %s.", path, copy
        )


def put_in_place(draft: Path, path: Path) -> None:
    if path.exists():
        shutil.copymode(path, draft)
    sync(draft)
    draft.replace(path.resolve())
