"""The XML of one worksheet: new values in some cells, with all else as it was."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.sax.saxutils import escape

from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries
from pydantic import JsonValue

from vlmt.formats.limits import MAX_CELL_CHARACTERS
from vlmt.formats.table import as_text
from vlmt.formats.text import BLOCK
from vlmt.formats.xml_tokens import XmlToken, with_attribute, xml_tokens


class Run(NamedTuple):
    """A stretch of a cell's text in one font."""

    text: str
    font: str  # its XML, or empty for the cell's own


NewValue = JsonValue | tuple[Run, ...]
NewCells = dict[int, dict[int, NewValue]]  # by row and column, from 1

# XML cannot hold these characters, or would change them, so the format spells them as _x000B_.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_SPELLED = re.compile("_x(00[01][0-9A-F]|FFF[EF])_", re.IGNORECASE)
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_NUMBERED_ROW = re.compile(rb"""<(\w+:|)row r=["']""")
_BLANK_ROWS = "<?vlmt blank rows?>"
_ROW_DEPTH, _CELL_DEPTH = 3, 4  # worksheet, sheetData, row, c


def cell_text(value: JsonValue) -> str:
    return _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))


def unescaped(text: str) -> str:
    return _SPELLED.sub(lambda match: chr(int(match[1], 16)), text)


def merged_ranges(blocks: Iterable[bytes]) -> set[tuple[int, int, int]]:
    """The first column, first row and last row of each. They follow the cells, and openpyxl's streaming skips them."""
    found, tail = set[bytes](), b""
    for block in blocks:
        found.update(_MERGED.findall(tail + block))
        tail = block[-200:]
    bounds = (range_boundaries(each.decode()) for each in found)
    return {(column, first, last) for column, first, _, last in bounds if column and first and last}


def stretches(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The XML, each part with whether it is whole rows without a value.

    A sheet that is formatted down to its last row has a million of those, which are not worth parsing.
    """
    rest = b""
    for block in blocks:
        rest += block
        first = _NUMBERED_ROW.search(rest)
        if first and (end := rest.rfind(first[0])):
            part, rest, prefix = rest[:end], rest[end:], first[1]
            closed = part.count(b"</%brow>" % prefix) + part.count(b'"></%bc>' % prefix)
            yield part, not first.start() and part.count(b"</") == closed
        elif not first or len(rest) > 2 * len(block):
            yield rest, False
            rest = b""
    yield rest, False


def edited_sheet(blocks: Iterable[bytes], cells: NewCells, file: str) -> Iterator[bytes]:
    """Each of the rows in ``cells`` must have a value already."""
    blank: deque[bytes] = deque()

    def to_parse() -> Iterator[bytes]:
        for part, is_blank in stretches(blocks):
            blank.extend([part] * is_blank)
            yield _BLANK_ROWS.encode() if is_blank else part

    written = bytearray()
    for piece in _edited(xml_tokens(to_parse(), file), cells):
        written += blank.popleft() if piece == _BLANK_ROWS and blank else piece.encode()
        if len(written) > BLOCK:
            yield bytes(written)
            written.clear()
    yield bytes(written)


def _edited(tokens: Iterator[XmlToken], cells: NewCells) -> Iterator[str]:
    number = 0
    for token in tokens:
        if (token.kind, token.value, token.depth) == ("start", "row", _ROW_DEPTH):
            number = int(float(token.attributes.get("r", number + 1)))
            if number in cells:
                yield with_attribute(token.raw, "spans", None)  # a hint of which columns the row has
                yield from _edited_row(tokens, token.prefix, number, dict(cells[number]))
                continue
        elif (token.kind, token.value) == ("start", "dimension"):
            yield _widened(token, max(max(row) for row in cells.values()))
            continue
        yield token.raw


def _edited_row(tokens: Iterator[XmlToken], prefix: str, number: int, values: dict[int, NewValue]) -> Iterator[str]:
    def added(before: float) -> Iterator[str]:
        for place in sorted(place for place in values if place < before):
            yield _cell(prefix, number, place, values.pop(place), None)

    column = 0
    for token in tokens:
        if (token.kind, token.value, token.depth) == ("start", "c", _CELL_DEPTH):
            column = coordinate_to_tuple(token.attributes["r"])[1] if "r" in token.attributes else column + 1
            yield from added(column)
            if column in values:
                yield _cell(prefix, number, column, values.pop(column), token.attributes.get("s"))
                next(each for each in tokens if each.kind == "end" and each.depth == _CELL_DEPTH)
                continue
        elif token.kind != "text" and token.value and token.depth <= _CELL_DEPTH and token.value != "c":
            yield from added(float("inf"))
        yield token.raw
        if token.kind == "end" and token.depth == _ROW_DEPTH:
            return


def _cell(prefix: str, row: int, column: int, value: NewValue, style: str | None) -> str:
    """An inline string is never a formula, and leaves alone the shared string that other cells may show."""
    start = f'<{prefix}c r="{get_column_letter(column)}{row}"' + (f' s="{style}"' if style and style.isdigit() else "")
    if isinstance(value, float):
        return f"{start}><{prefix}v>{value!r}</{prefix}v></{prefix}c>"
    text = "".join(_run(prefix, run) for run in value) if isinstance(value, tuple) else _text(prefix, value)
    return f'{start} t="inlineStr"><{prefix}is>{text}</{prefix}is></{prefix}c>'


def _run(prefix: str, run: Run) -> str:
    font = re.sub("</?", rf"\g<0>{prefix}", run.font)
    return f"<{prefix}r>{font}{_text(prefix, run.text)}</{prefix}r>"


def _text(prefix: str, value: JsonValue) -> str:
    return f'<{prefix}t xml:space="preserve">{escape(cell_text(value)[:MAX_CELL_CHARACTERS])}</{prefix}t>'


def _widened(dimension: XmlToken, column: int) -> str:
    """Some readers stop at the sheet's declared size."""
    found = re.fullmatch(r"([A-Z]+\d+):(([A-Z]{1,3})(\d+))", dimension.attributes.get("ref", ""))
    if not found or coordinate_to_tuple(found[2])[1] >= column:
        return dimension.raw
    return with_attribute(dimension.raw, "ref", f"{found[1]}:{get_column_letter(column)}{found[4]}")
