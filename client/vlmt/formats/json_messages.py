"""JSON message files, as i18next and Shopify's themes have them: each string that is a value is translated."""

import json
import re
from collections.abc import Iterator
from functools import partial

from vlmt.formats.jsonl import json_text
from vlmt.formats.limits import MAX_JSON_CHARACTERS, MAX_NESTING
from vlmt.formats.plurals import PluralSource, plural_source
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, padded_like, trimmed
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'  # an unclosed one takes the rest, so that no part is searched twice
_COMMENT = re.compile(rf"(?P<string>{_STRING})|\A\ufeff|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"(?P<string>{_STRING})|,(?=\s*[\]}}])", re.DOTALL)
_TOKEN = re.compile(rf"(?P<string>{_STRING})(?P<colon>\s*:)?|[\[\]{{}},]", re.DOTALL)
_COUNT = re.compile(r"\{\{ ?count ?\}\}|%?\{count\}")
_ABOUT_THE_FILE = ("@", "$schema")  # how such a key begins
_SURROGATE = re.compile("[\ud800-\udfff]")


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    text = _strict(file)
    escaped = not file.codec.lower().startswith("utf") or (text.isascii() and re.search(r"\\u0?0[89a-fA-F]", text))
    line, counted = 1, 0
    for path, token in _strings(text):
        source, keys = json.loads(token[0], strict=False), [each for each in path if isinstance(each, str)]
        if not source.strip() or any(each.startswith(_ABOUT_THE_FILE) for each in keys):
            continue
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        place = _SURROGATE.sub("?", ".".join(map(str, path))[-200:]) or f"line {line}"
        error = f"The text of {place} holds half a Unicode character: mend it." if _SURROGATE.search(source) else None
        shown = _with_example(trimmed(source), keys[-1] if keys else "")
        segment = Segment("" if error else shown.text, place, json.dumps(keys), error=error, has_id=keys == path)
        yield Slot([segment], partial(_fill, token, shown, bool(escaped)))


def _with_example(text: str, key: str) -> PluralSource:
    """A model sees 27 for a count, unless it is told that this is the singular."""
    if key.rpartition("_")[2] == "one" and (count := _COUNT.search(text)):
        return plural_source(text, count[0], (1,))
    return PluralSource(text)


def _fill(token: re.Match[str], shown: PluralSource, escaped: bool, translation: str) -> list[Edit]:
    written = padded_like(json.loads(token[0], strict=False), shown.written(translation))
    return [Edit(*token.span(), json_text(written, escaped))]


def _strict(file: InputFile) -> str:
    """The file, checked, with spaces for the comments and last commas that Shopify's files may have."""
    blocks, size = [], 0
    for block in file.blocks():
        blocks.append(block)
        if (size := size + len(block)) > MAX_JSON_CHARACTERS:
            raise VlmtError(f"{file.name} is over the limit of {MAX_JSON_CHARACTERS:,} characters: split it.")
    text = "".join(blocks)
    for pattern in (_COMMENT, _LAST_COMMA):
        text = pattern.sub(lambda found: found["string"] or re.sub(".", " ", found[0]), text)
    depth = 0
    for token in _TOKEN.finditer(text):
        if (depth := depth + (token[0] in "[{") - (token[0] in "]}")) > MAX_NESTING:
            raise VlmtError(f"{file.name} is nested over {MAX_NESTING} deep, which is the limit: flatten it.")
    try:
        content = json.loads(text, strict=False, parse_int=str)
    except json.JSONDecodeError as error:
        remedy = "if it has an object a line, name it .jsonl" if error.msg == "Extra data" else "mend it"
        raise VlmtError(f"{file.name} is not JSON ({error.msg}, in line {error.lineno}): {remedy}.") from error
    if isinstance(content, list) and any(isinstance(each, dict) for each in content):
        raise VlmtError(f"{file.name} is a list of records, not a file of messages: save it as .jsonl or .csv.")
    return text


def _strings(text: str) -> Iterator[tuple[list[str | int], re.Match[str]]]:
    """Each value that is one, with the keys and indices that lead to it."""
    path: list[str | int] = []
    for token in _TOKEN.finditer(text):
        if token["colon"]:
            path[-1] = json.loads(token["string"], strict=False)
        elif token["string"]:
            yield path, token
        elif token[0] in "[{":
            path.append(0 if token[0] == "[" else "")
        elif token[0] in "]}":
            path.pop()
        elif isinstance(path[-1], int):
            path[-1] += 1
