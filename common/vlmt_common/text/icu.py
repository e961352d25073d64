"""ICU messages: each branch of a plural or select is translated as the whole sentence that a reader would see.

The keys stay those of the source. Past the limits below, each piece is translated alone.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

_CHOICE = re.compile(r"\{\s*[^\s{},]+\s*,\s*(?:plural|select|selectordinal)\s*,")
# What stands for "#": an example of the branch's number, 0 for any, and the argument's name.
COUNT = re.compile(r"\{#(?P<example>\d+):(?P<name>[^{}]*)\}")
_EXAMPLES = {"one": 1, "=1": 1, "two": 2, "=2": 2, "few": 3}
_TOKEN = re.compile(r"\{[^{}]*\}|[{}]|\w+(?:'\w+)*|\s+|.")
_QUOTE, _UNQUOTE = "\ufde0\ufde1"
_MAX_VARIANTS = 32
_MAX_CHARACTERS = 40_000  # of all variants


@dataclass(frozen=True)
class _Choice:
    name: str
    kind: str
    offset: int
    branches: dict[str, list[str | _Choice]]
    takes_prefix: bool = False  # the branches took in the text before, which goes out again where they agree on it
    takes_suffix: bool = False


_Parts = list[str | _Choice]


class Message:
    """A text without a plural or select, or one that ICU would refuse, is its own only variant."""

    def __init__(self, source: str) -> None:
        self.texts = [source]
        self._arguments: set[str] = set()  # as they are written
        self._parts = self._parsed(source) if "{" in source and _CHOICE.search(source) else None
        if self._parts is not None:
            count = _variants(self._parts)
            # An offset holds only for a "#" that stands directly in its own plural.
            if count <= min(_MAX_VARIANTS, _MAX_CHARACTERS / len(source)) and not _offset_among_others(self._parts):
                self._parts = _whole_sentences(self._parts)
            self.texts = list(_texts(self._parts))

    def filled(self, translations: Sequence[str]) -> str:
        if self._parts is None:
            return translations[0]
        message = "".join(self._tokens(self._parts, iter(translations)))
        # Two quotations that touch must be one, or ICU reads an apostrophe between them.
        return re.sub(f"{_UNQUOTE}((?:'')*){_QUOTE}", r"\1", message).replace(_QUOTE, "'").replace(_UNQUOTE, "'")

    def _parsed(self, source: str) -> _Parts | None:
        from pyicumessageformat import Parser

        try:
            return self._read(Parser({"include_indices": True, "require_other": False}).parse(source), source, 0)
        except SyntaxError:
            return None

    def _read(self, nodes: Sequence[Any], source: str, example: int) -> _Parts:
        parts: _Parts = []
        for node in nodes:
            if isinstance(node, str):
                parts.append(node)
            elif node.get("hash"):
                parts.append(f"{{#{example}:{node['name']}}}")
            elif "options" in node:
                branches = {
                    key: self._read(each, source, _EXAMPLES.get(key, 0)) for key, each in node["options"].items()
                }
                parts.append(_Choice(node["name"], node["type"], node.get("offset", 0), branches))
            else:
                self._arguments.add(written := source[node["start"] : node["end"]])
                parts.append(written)
        return _merged(parts)

    def _tokens(self, parts: _Parts, translations: Iterator[str]) -> list[str]:
        tokens: list[str] = []
        for part in parts:
            if isinstance(part, str):
                tokens += map(self._escaped, _TOKEN.findall(next(translations)))
            else:
                branches = {key: self._tokens(each, translations) for key, each in part.branches.items()}
                tokens += _factored(part, branches)
        return tokens

    def _escaped(self, token: str) -> str:
        if token == "'":  # before a brace it would begin a quotation
            return "''"
        literal = token[0] in "{}" and token not in self._arguments and not COUNT.fullmatch(token)
        return _QUOTE + token.replace("'", "''") + _UNQUOTE if literal else token


def _merged(parts: _Parts) -> _Parts:
    merged: _Parts = []
    for part in parts:
        if isinstance(part, str) and merged and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    return merged


def _choices(parts: _Parts) -> Iterator[_Choice]:
    for part in parts:
        if isinstance(part, _Choice):
            yield part
            for branch in part.branches.values():
                yield from _choices(branch)


def _offset_among_others(parts: _Parts) -> bool:
    choices = list(_choices(parts))
    return len(choices) > 1 and any(each.offset for each in choices)


def _variants(parts: _Parts) -> int:
    return math.prod(sum(map(_variants, part.branches.values())) for part in parts if isinstance(part, _Choice))


def _whole_sentences(parts: _Parts) -> _Parts:
    """The same message with all its text inside its innermost branches."""
    for place, part in enumerate(parts):
        if isinstance(part, _Choice):
            before, after = parts[:place], parts[place + 1 :]
            branches = {key: _whole_sentences(_merged([*before, *each, *after])) for key, each in part.branches.items()}
            return [_Choice(part.name, part.kind, part.offset, branches, bool(before), bool(after))]
    return parts


def _texts(parts: _Parts) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        else:
            for branch in part.branches.values():
                yield from _texts(branch)


def _factored(choice: _Choice, branches: dict[str, list[str]]) -> list[str]:
    """Tokens that all branches begin or end with, round the argument as one token."""

    def is_own_count(token: str) -> bool:
        return (
            choice.kind != "select" and (count := COUNT.fullmatch(token)) is not None and count["name"] == choice.name
        )

    def shared(lists: Sequence[Sequence[str]]) -> int:
        columns = zip(*lists, strict=False)
        return len(list(takewhile(lambda column: len(set(column)) == 1 and not is_own_count(column[0]), columns)))

    def written(token: str) -> str:
        if is_own_count(token):
            return "#"
        if token == "#" and choice.kind != "select":
            return f"{_QUOTE}#{_UNQUOTE}"
        # Inside another argument, "#" would be that one's number.
        return COUNT.sub(lambda count: f"{{{choice.name}, number}}" if is_own_count(count[0]) else count[0], token)

    lists = list(branches.values())
    start = shared([each[:-1] for each in lists]) if choice.takes_prefix else 0
    end = shared([each[start + 1 :][::-1] for each in lists]) if choice.takes_suffix else 0
    inner = (f"{key} {{{''.join(map(written, each[start : len(each) - end]))}}}" for key, each in branches.items())
    offset = f"offset:{choice.offset} " if choice.offset else ""
    argument = f"{{{choice.name}, {choice.kind}, {offset}{' '.join(inner)}}}"
    return [*lists[0][:start], argument, *lists[0][len(lists[0]) - end :]]
