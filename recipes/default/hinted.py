"""Rows that bring their own hints: for terms of any class, and for the informal form of address."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from random import Random

from aligned import Term

from vlmt_common.lexicon.entries import load_lexicon
from vlmt_translator.lexicon import hints
from vlmt_translator.lexicon.rewriting import HintWriter
from vlmt_translator.text.address import is_formal, is_informal

Pair = tuple[str, str]

_GIVEN = 0.85  # of a row's terms. The model is to learn to use a term, and not the term.
_TAGGED_ANYWAY = 0.08  # of the rows that address nobody, where the hint must change nothing
_YOU_ALL = re.compile(r"\b(?:euch|eure?[mnrs]?|euer|seid|habt|könnt|wollt|müsst)\b|(?<!^)\bihr\b", re.IGNORECASE)


class Writer:
    def __init__(self, writer: HintWriter, random: Random) -> None:
        self._writer, self._random, self._language = writer, random, writer.language

    def hinted(self, source: str, terms: Sequence[Term], share: float = _GIVEN) -> str:
        changes = []
        for start, end, translation in sorted(terms):
            if self._random.random() < share and start >= (changes[-1][1] if changes else 0):
                words = source[start:end]
                is_plural = any(many for _, many in load_lexicon().look_up(words.lower().split()[-1]))
                if hint := self._writer.term_hint(load_lexicon(), words, translation, is_plural):
                    changes.append((start, end, hint))
        return hints.replaced(source, changes)

    def written(self, line: str, repeats: int) -> Iterator[Pair]:
        """From ``english|german|french|terms|german informal|french informal``."""
        source, *fields = line.split("|")
        side = ("de", "fr").index(self._language)
        terms = [
            Term(*found.span(), item[1 + side])
            for item in (each.split("=") for each in fields[2].split(";"))
            if (found := re.search(rf"(?<![\w-]){re.escape(item[0])}(?![\w-])", source))
        ]
        formal, informal = fields[side], fields[3 + side]
        for _ in range(repeats - bool(informal)):
            is_tagged = not informal and self._random.random() < _TAGGED_ANYWAY
            yield self._addressed(self.hinted(source, terms), is_tagged), formal
        if informal:
            yield self._addressed(self.hinted(source, terms), True), informal

    def everyday(self, source: str, target: str, terms: Sequence[Term]) -> Pair:
        informal = is_informal(target, self._language)
        return self._addressed(self.hinted(source, terms, 0.3 if informal else _GIVEN), informal), target

    def _addressed(self, source: str, informally: bool) -> str:
        return hints.prefix(hints.INFORMAL[self._language]) + source if informally else source


def shows_its_address(source: str, target: str, language: str) -> bool:
    """False for a row that may be informal without a word that shows it, as an imperative is."""
    has_subject = re.match(r"(?:I|He|She|It|We|They|The|This|That|There|An?|My|His|Her|Our|Tom|Mary)\b", source)
    is_shown = is_informal(target, language) or is_formal(source, target, language)
    return not _YOU_ALL.search(target) and bool(is_shown or (has_subject and "you" not in source))
