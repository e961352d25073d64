"""A marked sentence as the model is to see it, and restoring the kept text in its translation."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Set
from itertools import count

from vlmt_common.text.marks import HIDDEN_WORD, MARK, MASK, UNNUMBERED, Role
from vlmt_translator.lexicon.terms import obeys
from vlmt_translator.text.kept import Kept
from vlmt_translator.text.numbers import take, take_number

# In the order in which they are tried. benchmarks/text_survival.py measures these and others.
FORMS = ("X{}", "[{}]")


class Draft:
    """One attempt at a sentence: the marks in ``hidden`` get placeholders, and the others their own text."""

    def __init__(self, sentence: str, kept: Mapping[str, Kept], hidden: Set[str], form: str) -> None:
        self._sentence, self._kept = sentence, kept
        self._marks = MARK.findall(sentence)
        taken = MARK.sub(lambda sign: " " if sign[0] in hidden else kept[sign[0]].spelling, sentence).lower()
        # Text that happens to look like a placeholder rules out only that one.
        free = (label for number in count(1) if (label := form.format(number)).lower() not in taken)
        self._labels = {sign: next(free) for sign in self._marks if sign in hidden}
        self._any_label = re.compile(re.escape(form).replace(r"\{\}", r"\d+"), re.IGNORECASE)
        self.text = MARK.sub(self._written, sentence).replace(HIDDEN_WORD, MASK)

    def read(self, translation: str) -> tuple[str, set[str]]:
        """The translation with marks, and those that it lost, repeated or put out of order."""
        lost: set[str] = set()
        text = MARK.sub("", translation)
        spelled = {sign: self._labels.get(sign, self._kept[sign].spelling).lower() for sign in self._marks}
        shown = {sign: self._kept[sign] for sign in self._marks if sign not in self._labels}
        # These two kinds stay as the model wrote them.
        numbers = {sign: each for sign, each in shown.items() if each.number or each.accepted}
        hinted = {sign: each.hint for sign, each in shown.items() if each.hint}
        lost.update(
            sign for sign, hint in hinted.items() if not obeys(text, shown[sign].text, hint, shown[sign].language)
        )
        alike: dict[str, list[str]] = {}
        for sign in sorted(self._marks, key=lambda sign: -len(spelled[sign])):
            if sign not in numbers and sign not in hinted:
                alike.setdefault(spelled[sign], []).append(sign)
        for spelling, signs in alike.items():
            parts = re.split(self._pattern(spelling, signs[0]), text, flags=re.IGNORECASE)
            if len(parts) == len(signs) + 1:
                text = "".join(part + sign for part, sign in zip(parts, [*signs, ""], strict=True))
            else:
                lost.update(signs)
        rest = text
        for sign, each in sorted(numbers.items(), key=lambda item: item[1].number):  # a unit is found by its number
            if (fewer := take(each.accepted, rest) if each.accepted else take_number(each.text, rest)) is None:
                lost.add(sign)
            else:
                rest = fewer
        if self._invents_label(text):
            lost.update(self._labels)
        ornaments = [sign for sign in self._marks if self._kept[sign].role is Role.ORNAMENT]
        directives = [sign for sign in self._marks if UNNUMBERED.search(self._kept[sign].text) and sign in text]
        for ordered in (ornaments, directives):  # a tag would close before it opens, or a value take another's place
            if not lost and ordered != sorted(ordered, key=text.index):
                lost.update(ordered)
        for sign in self._labels:
            text = self._respaced(text, sign)
        return text, lost

    def _written(self, match: re.Match[str]) -> str:
        sign = match[0]
        if sign not in self._labels:
            return self._kept[sign].hint or self._kept[sign].spelling
        left, right = self._joins(sign)
        return " " * left + self._labels[sign] + " " * right

    def _joins(self, sign: str) -> tuple[bool, bool]:
        """Whether it touches a word on each side. A placeholder needs a space there, which is later taken out."""
        place = self._sentence.index(sign)
        left, right = self._sentence[:place][-1:], self._sentence[place + 1 : place + 2]
        return left.isalnum() or bool(MARK.match(left)), right.isalnum() or bool(MARK.match(right))

    def _pattern(self, spelling: str, sign: str) -> str:
        if sign in self._labels or self._kept[sign].stand_in:  # German may add an ending to it
            return r"(?<!\d)" * spelling[0].isdigit() + re.escape(spelling) + r"(?!\d)" * spelling[-1].isdigit()
        edges = (r"(?<![^\W_])" * spelling[0].isalnum(), r"(?![^\W_])" * spelling[-1].isalnum())
        if self._kept[sign].name:
            return edges[0] + re.escape(spelling) + r"(?=s?(?![^\W_]))"
        return re.escape(spelling).join(edges)

    def _invents_label(self, text: str) -> bool:
        if not self._labels:
            return False
        given = Counter(self._any_label.findall(self.text.lower()))
        return any(label not in given for label in self._any_label.findall(text.lower()))

    def _respaced(self, text: str, sign: str) -> str:
        if self._kept[sign].role is Role.ORNAMENT and "-" not in self._sentence:  # German made a compound of it
            text = text.replace(f"{sign}-", f"{sign} ").replace(f"-{sign}", f" {sign}")
        left, right = self._joins(sign)
        if left:
            text = text.replace(f" {sign}", sign)
        return text.replace(f"{sign} ", sign) if right else text
