"""LibreTranslate's ``format=html``: the text between tags is translated, and all else stays as it was written."""

from __future__ import annotations

import html
from collections.abc import Sequence
from html.parser import HTMLParser
from itertools import accumulate

from vlmt_common.errors import VlmtError

_VERBATIM = frozenset({"script", "style", "code", "pre", "kbd", "samp"})
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
)


class Markup(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
        self._runs: list[tuple[int, bool]] = [(0, False)]  # where each starts, and whether it is text
        self._verbatim: list[str] = []  # the element that is left alone, once for each level of its nesting
        try:
            self.feed(source)
            self.close()
        except (AssertionError, ValueError) as error:  # what the parser raises for <![word[ and for &#999…9;
            raise VlmtError("Invalid request: q is not readable HTML, so send it with format=text.") from error
        ends = [start for start, _ in self._runs[1:]] + [len(source)]
        self._spans = []
        for (start, is_text), end in zip(self._runs, ends, strict=True):
            run = source[start:end]
            if is_text and any(map(str.isalpha, html.unescape(run))):
                self._spans.append((end - len(run.lstrip()), start + len(run.rstrip())))

    @property
    def texts(self) -> list[str]:
        return [" ".join(html.unescape(self._source[start:end]).split()) for start, end in self._spans]

    def filled(self, translations: Sequence[str]) -> str:
        pieces, done = [], 0
        for (start, end), translation in zip(self._spans, translations, strict=True):
            pieces += [self._source[done:start], html.escape(translation, quote=False)]
            done = end
        return "".join([*pieces, self._source[done:]])

    def handle_data(self, data: str) -> None:
        self._mark(not self._verbatim)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._mark(False)
        wanted = tag in _VERBATIM or (("translate", "no") in attrs and tag not in _VOID)
        if tag in self._verbatim or (wanted and not self._verbatim):
            self._verbatim.append(tag)

    def handle_endtag(self, tag: str) -> None:
        self._mark(False)
        if tag in self._verbatim:
            self._verbatim.pop()

    def handle_comment(self, data: str) -> None:
        self._mark(False)

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _mark(self, is_text: bool) -> None:
        if is_text != self._runs[-1][1]:
            line, column = self.getpos()
            self._runs.append((self._line_starts[line - 1] + column, is_text))
