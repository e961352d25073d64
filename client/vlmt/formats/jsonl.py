"""JSON Lines: an object a line, whose keys may differ from row to row."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice

from pydantic import JsonValue

from vlmt.formats.limits import HEAD_ROWS, MAX_LINE_CHARACTERS
from vlmt.formats.segment import Edit
from vlmt.formats.table import TOO_LONG, NamedRow, Table, TextCell, is_blank
from vlmt.formats.text import InputFile, TextLine
from vlmt_common.errors import VlmtError

_MAX_DEPTH = 50  # pydantic, which carries rows to the workers, stops at 200
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # legal in JSON, yet some readers split there
_PUNCTUATION = re.compile(r"\s*[{:,]\s*")


def tables(file: InputFile, wanted: Sequence[str]) -> list[Table]:
    rows = _rows(file)
    head = list(islice(rows, HEAD_ROWS))
    if head and all(row.fault for row in head):
        raise VlmtError(f"{file.name} is not JSON Lines, for line {head[0].number} {head[0].fault}.")
    columns = tuple(dict.fromkeys(key for row in head if not row.fault for key in row.cells))
    return [Table(columns, columns, chain(head, rows))]


def json_text(value: JsonValue, ascii_only: bool = False) -> str:
    return _LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=ascii_only))


def _rows(file: InputFile) -> Iterator[NamedRow]:
    for line in file.lines(table=True):
        if len(line.text) > MAX_LINE_CHARACTERS:
            yield NamedRow(line.number, {"unread": line.text[:100]}, TOO_LONG)
        elif line.text.strip():
            row = _parse(line.number, line.text.strip())
            if not all(map(is_blank, row.cells.values())):
                yield row._replace(text_cell=partial(_text_cell, line, file.codec))


def _text_cell(line: TextLine, codec: str, key: str, _source: str | None) -> TextCell:
    def edit(text: str) -> Edit:
        start, end = _value_ranges(line.text)[key]
        escaped = not codec.lower().startswith("utf") or (line.text.isascii() and "\\u" in line.text)
        return Edit(line.start + start, line.start + end, json_text(text, escaped))

    return TextCell("", edit)


def _value_ranges(line: str) -> dict[str, tuple[int, int]]:
    """Where each value of a valid object is written."""
    decode = json.JSONDecoder(strict=False).raw_decode
    ranges, end = {}, 0
    while before_key := _PUNCTUATION.match(line, end):
        key, end = decode(line, before_key.end())
        start = next(_PUNCTUATION.finditer(line, end)).end()
        _, end = decode(line, start)
        ranges[key] = start, end
    return ranges


def _parse(number: int, line: str) -> NamedRow:
    try:
        value = json.loads(line, parse_constant=lambda _: None, strict=False)  # pandas users get NaN for an empty cell
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except json.JSONDecodeError as error:
        reason = f"is not JSON ({error.msg}, at character {error.pos + 1})"
    except (ValueError, RecursionError):
        reason = "holds half a Unicode character, a number out of range or endless nesting"
    else:
        if isinstance(value, dict) and not _deeper_than(_MAX_DEPTH, value):
            return NamedRow(number, value)
        reason = f"is nested over {_MAX_DEPTH} deep" if isinstance(value, dict) else "is not a JSON object"
    return NamedRow(number, {"unread": line}, f'{reason}: write one object a line, such as {{"source": "A dog runs."}}')


def _deeper_than(depth: int, value: JsonValue) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(depth - 1, child) for child in children)
