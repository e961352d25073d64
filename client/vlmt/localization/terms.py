"""Categories, tags and options' values: each has one translation in its whole file, and siblings stay distinct.

An importer takes two spellings for two categories, and two variants with one value for one.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from vlmt.formats import Segment
from vlmt_common.text.cut import JOINED, AsWritten

if TYPE_CHECKING:
    from vlmt.localization.texts import Text

_Term = tuple[str, str, str, bool]  # its kind, its option, its text, and whether that is to stay


class Terms:
    def __init__(self, segments: Iterable[Segment], look_up: Callable[[Segment], Text]) -> None:
        """A term is seen with the photo of its first place, and the latest correction made in any place serves all."""
        self._texts: dict[_Term, Text] = {}
        families: dict[str, dict[_Term, None]] = defaultdict(dict)
        for segment in (each for each in segments if each.siblings is not None and not each.error):
            first = self._texts.get(term := _term(segment))
            text = look_up(replace(segment, photo=first.segment.photo) if first else segment)
            if not first or _authority(text) > _authority(first):
                self._texts[term] = text
            if segment.siblings:
                families[segment.siblings][term] = None
        for family in dict.fromkeys(tuple(each) for each in families.values() if len(each) > 1):
            self._set_apart(family)

    def find(self, segment: Segment) -> Text:
        return self._texts[_term(segment)]

    def with_rivals(self) -> list[str]:
        """The sources of those that had to be set apart."""
        return [each.at.source for text in self._texts.values() if text.rival for each in text.sentences]

    def _set_apart(self, family: tuple[_Term, ...]) -> None:
        """Of those with one translation, all but one get their rival's name."""
        alike: dict[str, list[_Term]] = defaultdict(list)
        for term in family:
            if not self._texts[term].rival:
                alike[_compared(_translation(self._texts[term]))].append(term)
        for terms in alike.values():
            keeper = max(terms, key=lambda term: _claim(self._texts[term]))
            for term in terms:
                if term[2].casefold() != keeper[2].casefold():
                    self._texts[term] = self._texts[term]._replace(rival=self._texts[keeper].segment.text)


def _term(segment: Segment) -> _Term:
    """An importer matches a variation's "red" with its parent's "Red"."""
    text = segment.text.casefold() if segment.kind == "option" else segment.text
    return segment.kind or "", segment.meaning.casefold(), text, segment.translation == segment.text


def _authority(text: Text) -> float:
    """The later of two corrections, then a translation that the file has already, then a model's."""
    if text.segment.translation:
        return 0.5
    return max((each.correction.correction.number or 0 for each in text.sentences if each.correction), default=0)


def _claim(text: Text) -> tuple[bool, float, bool]:
    """What the file has cannot be changed, and "Violet (Violet)" would tell nothing."""
    return bool(text.segment.translation), _authority(text), _translation(text) == text.segment.text


def _translation(text: Text) -> str:
    if not text.sentences:
        return text.segment.translation or text.segment.text
    parts = [
        (AsWritten(each.correction.text) if each.at.source else JOINED)
        if each.correction
        else (each.entry.text if each.entry and each.entry.score is not None else each.text)
        for each in text.sentences
    ]
    return text.cut.joined(parts) if text.cut else parts[0]


def _compared(text: str) -> str:
    """Without what a shop's slug or database does not tell apart, or a list cannot hold."""
    bare = "".join(each for each in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(each))
    return " ".join(re.sub(r"[,.;|>/-]", " ", bare).split())
