"""Plain text: a segment a line."""

import re
from collections.abc import Iterator
from pathlib import Path

from vlmt.formats.limits import MAX_LINE_CHARACTERS
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, padded_like, trimmed
from vlmt.formats.text import InputFile, TextLine, without_ending
from vlmt_common.errors import VlmtError


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    return (_slot(line) for line in file.lines() if line.text.strip())


def _slot(line: TextLine) -> Slot:
    def fill(translation: str) -> list[Edit]:
        return [Edit(line.start, line.start + len(line.text), padded_like(line.text, one_line(translation)))]

    return Slot([Segment(trimmed(line.text), f"line {line.number}")], fill)


def one_line(text: str) -> str:
    return re.sub(r"\r?\n", " ", text)


def read_lines(path: str | Path, encoding: str | None = None) -> list[str]:
    """A plain text file's lines, as they are. Only a line feed ends a line."""
    file = InputFile.at(path, encoding)
    lines = []
    for line in file.lines():
        if len(line.text) > MAX_LINE_CHARACTERS:
            raise VlmtError(
                f"Line {line.number} of {file.name} is over the limit of {MAX_LINE_CHARACTERS:,} characters: "
                "put one sentence on each line."
            )
        lines.append(without_ending(line.text))
    return lines
