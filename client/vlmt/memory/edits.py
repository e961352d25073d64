"""Taking people's edits into the memory, from the output files and ``review.csv``."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vlmt.memory.format_1 import cut_old_corrections
from vlmt.memory.output_edits import Inspected, adopt_moved, take_output_edits
from vlmt.memory.outputs import OutputFile, find_output, outputs_in
from vlmt.memory.review_file import REVIEW_FILE, take_review_edits
from vlmt_common.errors import StoreWriteError, VlmtError
from vlmt_common.memory import Memory


def take_edits(memory: Memory, folder: Path, expected: Sequence[OutputFile] = ()) -> dict[Path, Inspected]:
    """Of two edits to one sentence, the one saved last wins. ``expected`` are the files that a run is to write."""
    for output in expected:
        with suppress(VlmtError, OSError):  # it is then unknown, and so left alone
            adopt_moved(memory, output)
    inspected = {}
    files = filter(os.path.isfile, [*outputs_in(memory, folder), folder / REVIEW_FILE])
    for path in sorted(files, key=lambda path: path.stat().st_mtime_ns):
        try:
            known = find_output(memory, path)
            inspected[path] = take_output_edits(memory, *known) if known else take_review_edits(memory, folder)
        except StoreWriteError:
            raise
        except (VlmtError, OSError) as error:
            inspected[path] = Inspected("", str(error))
    cut_old_corrections(memory)
    return inspected


def take_all_edits(memory: Memory) -> None:
    cut_old_corrections(memory)
    for (folder,) in list(memory.rows("SELECT DISTINCT folder FROM outputs")):
        for problem in filter(None, (each.problem for each in take_edits(memory, Path(folder)).values())):
            logging.getLogger("vlmt").warning("%s", problem)
