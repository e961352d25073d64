"""A text that is a JSON list or object, as shops keep in a cell: its strings are translated, and its keys stay."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_MEMBER = re.compile(rf"(?P<key>{_STRING})\s*:\s*(?P<value>{_STRING})?|(?P<item>{_STRING})")
_NOT_PROSE = re.compile(r'"(?:\w*(?:[tT]ype|_id|Id|[uU]rl|[cC]ode)|id|key|sku|handle|slug|href|src|unit|target|class)"')
_IDENTIFIER = re.compile(r"[a-z0-9_.:/#-]*")


class JsonValue:
    def __init__(self, source: str) -> None:
        self._source = source
        self._spans = [
            each.span("item" if each["item"] else "value")
            for each in _MEMBER.finditer(source)
            if each["item"]
            or (each["value"] and not (_NOT_PROSE.fullmatch(each["key"]) or _IDENTIFIER.fullmatch(each["value"][1:-1])))
        ]
        # A lone surrogate is valid JSON, and no text.
        self.texts = [re.sub("[\ud800-\udfff]", "\ufffd", json.loads(source[start:end])) for start, end in self._spans]

    @classmethod
    def of(cls, source: str) -> JsonValue | None:
        if not source.lstrip().startswith(("[", "{")) or '"' not in source:
            return None
        try:
            json.loads(source)
        except (ValueError, RecursionError):
            return None
        return cls(source)

    def filled(self, translations: Sequence[str]) -> str:
        parts, done = [], 0
        for (start, end), text, translation in zip(self._spans, self.texts, translations, strict=True):
            if translation != text:
                parts += [self._source[done:start], json.dumps(translation, ensure_ascii=False)]
                done = end
        return "".join([*parts, self._source[done:]])
