"""The syntax of a cell: where its texts lie, if it is a list or a path, and how each is escaped."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from vlmt.formats.segment import UnfitTranslation, Verbatim, padded_like

_DEEPEST = 8  # of the levels above a name that tell which names stand beside it
_ENTITY = r"&#?\w{1,31};"
_GUARD = re.compile(r"'(?=[=+\-@])")  # an exporter's, which keeps a spreadsheet from running the cell
_LINE_BREAK = re.compile(r"(?<!\\)(?:\\r)?\\n|\n")
_OTHER_BACKSLASH = re.compile(r"\b[C-H]:\\|\\(?![nrt])[A-Za-z\\]")  # as in a path of Windows, or in TeX
_JSON_STRING = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:\s*)?')
_NO_PATH = re.compile(r"[<\n]|[.!?](?:\s|$)|^\s*>|>\s*(?:>|$)")


class Piece(NamedTuple):
    start: int
    end: int
    text: str  # unescaped
    written: Callable[[str], str]  # from a translation to what stands in the cell
    above: tuple[str, ...] | None = None  # in a path, the levels before it


Syntax = Callable[[str], list[Piece]]


def filled(cell: str, pieces: Sequence[Piece], translations: Sequence[str | None]) -> str:
    parts, done = [], 0
    for piece, translation in zip(pieces, translations, strict=True):
        if translation:
            parts += [cell[done : piece.start], padded_like(cell[piece.start : piece.end], piece.written(translation))]
            done = piece.end
    return "".join([*parts, cell[done:]])


def frame(cell: str, pieces: Sequence[Piece]) -> str:
    """What translating leaves alone: nothing, for a cell that is one text."""
    blanks = [piece._replace(written=lambda _: " ") for piece in pieces]
    return "".join(filled(cell, blanks, "?" * len(pieces)).split())


def whole(cell: str) -> list[Piece]:
    if _GUARD.match(cell):
        return [Piece(0, len(cell), cell[1:], lambda text: "'" * bool(_GUARD.match(f"'{text}")) + text)]
    return [Piece(0, len(cell), cell, str)] if cell.strip() else []


def spelled_line_breaks(cell: str) -> list[Piece]:
    r"""One text, in which a backslash and an n are a line break, as WooCommerce writes it."""

    def written(piece: Piece, text: str) -> str:
        breaks = _LINE_BREAK.findall(piece.text.strip())
        if len(breaks) != text.count("\n"):
            breaks = ["\\n"] * text.count("\n")
        lines = zip(text.split("\n"), [*breaks, ""], strict=True)
        return piece.written("".join(line + ending for line, ending in lines))

    if "\\n" not in cell:
        return whole(cell)
    # A break at either end stays in the file, as white space does.
    start = len(cell) - len(re.sub(r"\A(?:\s|\\[rn])+", "", cell))
    inner = re.sub(r"\A(?:\s|[rn]\\(?!\\))+", "", cell[start:][::-1])[::-1]
    return [
        Piece(start, start + len(inner), _LINE_BREAK.sub("\n", each.text), partial(written, each))
        for each in whole(inner)
    ]


@dataclass(frozen=True)
class Items:
    """A list, whose items may be paths. Each field is a set of characters."""

    between_items: str = ","
    between_levels: str = ""
    escaped: str = ""  # the separators that a name can hold, after a backslash

    def __call__(self, cell: str) -> list[Piece]:
        separators = re.escape(self.between_items + self.between_levels)
        escape = rf"\\[{re.escape(self.escaped)}]|" if self.escaped else ""
        pieces: list[Piece] = []
        for found in re.finditer(rf"(?:{escape}{_ENTITY}|[^{separators}])+", cell):
            start, end = found.span()
            is_below = bool(pieces) and start == pieces[-1].end + 1 and cell[start - 1] in self.between_levels
            above = (*(pieces[-1].above or ()), pieces[-1].text.strip())[-_DEEPEST:] if is_below else ()
            for each in whole(found[0]):
                name = re.sub(rf"\\(?={escape[2:-1]})", "", each.text) if escape else each.text
                written = partial(self._written, each)
                pieces.append(Piece(start, end, name, written, above if self.between_levels else None))
        return pieces

    def _written(self, piece: Piece, text: str) -> str:
        def harmless(found: re.Match[str]) -> str:
            if found["separator"] is None:
                return found[0]
            if found[0] in self.escaped:
                return "\\" + found[0]
            if isinstance(text, Verbatim):
                raise UnfitTranslation(f"has {found[0]!r}, which separates the items of its list: word it without")
            is_decimal = found[0] == "," and re.fullmatch(r"\d,\d", text[found.start() - 1 : found.end() + 1])
            return "." if is_decimal else "-" if found[0] == "/" else " "

        separator = f"{_ENTITY}|(?P<separator>[{re.escape(self.between_items + self.between_levels)}])"
        name = " ".join(re.sub(separator, harmless, text).split()).rstrip("\\ ")
        if not name:
            raise UnfitTranslation("is nothing but the separators of its list")
        return piece.written(name)


def json_strings(cell: str, keys: Sequence[str] = ()) -> list[Piece] | None:
    """The strings of a JSON list or object, but for its keys; or only the values of ``keys``. None if it is not one."""
    if not cell.lstrip().startswith(("[", "{")):
        return None
    try:
        json.loads(cell, strict=False)
    except (ValueError, RecursionError):
        return None
    pieces, key = [], (0, "")
    written = partial(json.dumps, ensure_ascii=cell.isascii() and "\\u" in cell)
    for found in _JSON_STRING.finditer(cell):
        text = json.loads(found[1], strict=False).encode(errors="replace").decode()
        if found[2]:
            key = found.end(), text
        elif text.strip() and (not keys or (key[0] == found.start() and key[1] in keys)):
            pieces.append(Piece(*found.span(), text, partial(_padded_string, written, text)))
    return pieces


def _padded_string(written: Callable[[str], str], source: str, text: str) -> str:
    return written(padded_like(source, text))


def any_text(cell: str) -> list[Piece]:
    """For a column that says nothing of its syntax: JSON, a path such as "Home > Kitchen", or one text."""
    if (strings := json_strings(cell)) is not None:
        return strings
    if " > " in cell and not _NO_PATH.search(cell):
        return Items(",", ">", "," * ("\\," in cell))(cell)
    return whole(cell) if _OTHER_BACKSLASH.search(cell) else spelled_line_breaks(cell)


def any_list(cell: str) -> list[Piece]:
    """For a column of tags or categories, whose separators are not known."""
    if (strings := json_strings(cell)) is not None:
        return strings
    return whole(cell) if "<" in cell else Items(",;|\n", ">", "," * ("\\," in cell))(cell)
