"""A user's file as text, a bounded piece at a time, and the same text with edits."""

import codecs
import io
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from vlmt.formats.limits import MAX_LINE_CHARACTERS
from vlmt.formats.segment import Edit
from vlmt_common.errors import FieldError, VlmtError

STANDARD_STREAM = Path("-")
BLOCK = 1 << 16
# UTF-32's little-endian mark begins with UTF-16's, so it goes first.
_BYTE_ORDER_MARKS = {"\ufeff".encode(name): name for name in ("utf-8", "utf-32le", "utf-32be", "utf-16le", "utf-16be")}


class TextLine(NamedTuple):
    number: int
    start: int  # in characters of the file
    text: str  # with its ending


@dataclass
class InputFile:
    path: Path
    name: str  # what messages call it
    encoding: str | None = None  # as the user gave it
    declared_encoding: Callable[[bytes], str | None] | None = None  # the format's reader of a declaration
    warnings: list[str] = field(default_factory=list)
    quiet: bool = False  # keeps the warnings out of the log
    # Known once something has been read:
    codec: str = "utf-8"
    byte_order_mark: bool = False
    _checked: bool = False

    @classmethod
    def at(cls, path: str | Path, encoding: str | None = None, name: str | None = None) -> "InputFile":
        return cls(Path(path), name or ("Standard input" if Path(path) == STANDARD_STREAM else str(path)), encoding)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            if not self.quiet:
                logging.getLogger(__name__).warning("%s", message)

    def check(self) -> None:
        """A wrong encoding should stop the work before it starts, not half way."""
        if not self._checked and self.path != STANDARD_STREAM and self.path.is_file():
            for _ in self.blocks():
                pass
            self._checked = True

    def lines(self, *, table: bool = False) -> Iterator[TextLine]:
        """A line over ``MAX_LINE_CHARACTERS`` comes cut, though still over the limit.

        Only a line feed ends a line, but for a ``table`` whose first line ends with a lone carriage return.
        """
        self.check()
        start, continued = 0, False
        for number, piece, ended in self._pieces(table, MAX_LINE_CHARACTERS + 1):
            if not continued:
                # Files joined by cat keep their marks.
                text = piece if len(piece) > MAX_LINE_CHARACTERS else piece.lstrip("\ufeff")
                yield TextLine(number, start + len(piece) - len(text), text)
            start, continued = start + len(piece), not ended

    def blocks(self) -> Iterator[str]:
        """Every character, the byte-order mark included."""
        return (piece for _, piece, _ in self._pieces(False, BLOCK))

    def write_edited(self, edits: Iterable[Edit], output: IO[bytes]) -> None:
        """Whatever no edit covers is copied, so that a format cannot change it by mistake."""
        encoder = None
        for piece in spliced(self.blocks(), edits):
            encoder = encoder or codecs.getincrementalencoder(self.codec)()
            output.write(encoder.encode(piece))

    def _pieces(self, table: bool, size: int) -> Iterator[tuple[int, str, bool]]:
        """Lines of up to ``size`` characters, each with its number and whether it ends there."""
        number = 1
        try:
            with self._open(table) as (stream, ending):
                while piece := stream.readline(size):
                    if "\0" in piece:
                        raise FieldError(
                            f"{self.name} is not text, for line {number} holds a zero byte: "
                            "save it as UTF-8, or if it is UTF-16 give",
                            "encoding",
                            "utf-16-le",
                        )
                    yield number, piece, piece.endswith(ending)
                    number += piece.endswith(ending)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                number += error.object.count(b"\n", 0, error.start)
            raise FieldError(
                f"The encoding of {self.name} is not {self.codec.upper()} (see line {number}): save it as UTF-8, or "
                "set",
                "encoding",
                "cp1252",
                " for Windows-1252, which Excel uses in Western Europe and America.",
            ) from error
        except LookupError as error:
            raise VlmtError(f"Unknown encoding '{self.codec}': give one such as utf-8 or cp1252.") from error
        except OSError as error:
            raise VlmtError(f"{self.name} cannot be read: {error.strerror}.") from error

    @cached_property
    def _given_encoding(self) -> str | None:
        """One is given for all the files of a run, and text in another is hardly ever valid UTF-8 too."""
        if self.encoding and self.path != STANDARD_STREAM and self.path.is_file():
            with suppress(VlmtError):
                if {block.isascii() for block in replace(self, encoding=None).blocks()} - {True}:
                    return None
        return self.encoding

    @contextmanager
    def _open(self, table: bool) -> Iterator[tuple[io.TextIOWrapper, str]]:
        with ExitStack() as stack:
            piped = self.path == STANDARD_STREAM
            raw: Any = sys.stdin.buffer if piped else stack.enter_context(self.path.open("rb", BLOCK))
            if not hasattr(raw, "peek"):  # standard input replaced by a stream in memory
                raw = io.BufferedReader(io.BytesIO(raw.read()))
            head = raw.peek()
            marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
            self.byte_order_mark = marked is not None
            declared = self.declared_encoding and self.declared_encoding(head)
            self.codec = re.sub(r"(?i)[-_]sig$", "", marked or declared or self._given_encoding or "utf-8")
            ending = "\r" if table and re.match(r"[^\r\n]*\r+[^\r\n]", head.decode(self.codec, "ignore")) else "\n"
            stream = io.TextIOWrapper(raw, self.codec, newline=ending)
            try:
                yield stream, ending
            finally:
                if not raw.closed:
                    stream.detach()  # or it would close standard input


def spliced(blocks: Iterator[str], edits: Iterable[Edit]) -> Iterator[str]:
    """The text with the edits, which come in order and do not overlap."""
    block, block_start, done = next(blocks, ""), 0, 0
    for start, end, text in edits:
        while block_start + len(block) < start and (following := next(blocks, None)) is not None:
            yield block[done - block_start :]
            block, block_start = following, block_start + len(block)
            done = max(done, block_start)
        yield block[done - block_start : start - block_start] + text
        done = end
    while block:
        yield block[max(done - block_start, 0) :]
        block, block_start = next(blocks, ""), block_start + len(block)


def without_ending(line: str) -> str:
    return line.removesuffix("\n").rstrip("\r")
