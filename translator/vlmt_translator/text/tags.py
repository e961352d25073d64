"""Inline tags go round the right words of a translation that was made without them.

Where a pair lies inside a word, spans sentences, or shares a compound with another pair, the sentence's tags get
placeholders instead, and keep their order.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vlmt_common.text.marks import MARK, WORDS
from vlmt_translator.text.kept import Kept

# From the words of sentences and of their translations: [target words, source words], how far each two belong together.
Aligner = Callable[[Sequence[tuple[Sequence[str], Sequence[str]]]], list[NDArray[np.float32]]]

# A mark, a character of a script without spaces, a price, a word with its elision, or a sign.
_WORD = re.compile(
    rf"{MARK.pattern}|[\u2e80-\u9fff]|[$€£]\d+(?:[.,]\d+)*|\d+(?:[.,]\d+)* ?[$€£%]"
    r"|\d+(?:[.,:]\d+)+|[^\W_]+(?:['’](?:s\b|t\b)?)?|\S"
)
_INSIDE_A_WORD = re.compile(rf"[\w{WORDS}].[\w{WORDS}]")
_WORTH = 0.4  # what a word must score to be inside a pair


@dataclass
class _Pair:
    opening: str
    first: int  # of the source's words
    last: int = -1  # one beyond
    closing: str = ""
    inner: list[_Pair] = field(default_factory=list)


class Tags:
    """A sentence's pairs of tags, and its text without them."""

    def __init__(self, text: str, pairs: Sequence[_Pair], kept: Mapping[str, Kept]) -> None:
        self.text, self._pairs, self._kept = text, pairs, kept

    @classmethod
    def of(cls, sentence: str, kept: Mapping[str, Kept]) -> Tags | None:
        """None unless it has tags, and all of them are pairs round whole words."""
        stack, count = [_Pair("", 0)], 0
        for match in _WORD.finditer(sentence):
            sign, tag = match[0], kept[match[0]].half if match[0] in kept else None
            if tag is None:
                count += not (sign in kept and kept[sign].wrap)
            elif match.start() and _INSIDE_A_WORD.match(sentence, match.start() - 1):
                return None
            elif tag.opens:
                stack[-1].inner.append(_Pair(sign, count))
                stack.append(stack[-1].inner[-1])
            elif (
                len(stack) > 1 and kept[stack[-1].opening].half == tag._replace(opens=True) and count > stack[-1].first
            ):
                pair = stack.pop()
                pair.last, pair.closing = count, sign
            else:
                return None
        # Two elements that touch hold two words.
        spaced = MARK.sub(lambda sign: " " if kept[sign[0]].wrap else "\0" if kept[sign[0]].half else sign[0], sentence)
        text = " ".join(re.sub(r"(?<=\w)\0+(?=\w)", " ", spaced).replace("\0", "").split())
        whole = len(stack) == 1 and stack[0].inner and len(_WORD.findall(text)) == count
        return cls(text, stack[0].inner, kept) if whole else None

    def words(self, translation: str) -> tuple[list[str], list[str]]:
        """For the aligner."""
        source, target = ([self._spelled(word) for word in _WORD.findall(each)] for each in (self.text, translation))
        return source, target

    def placed(self, translation: str, alignment: NDArray[np.float32]) -> str | None:
        """None where two pairs would need the same word."""
        source, target = _WORD.findall(self.text), list(_WORD.finditer(translation))
        alignment = alignment.copy()
        for row, word in enumerate(target):
            if word[0] in self._kept and word[0] in source:  # a mark is its own translation
                column = source.index(word[0])
                alignment[row], alignment[:, column], alignment[row, column] = 0, 0, 1
        signs = [not (word[0][0].isalnum() or word[0] in self._kept) for word in target]
        before, after = [""] * len(target), [""] * len(target)

        def place(pairs: Sequence[_Pair], free: NDArray[np.bool_]) -> bool:
            scored = [(_scores(pair, alignment, signs, source), pair) for pair in pairs]
            for scores, pair in sorted(scored, key=lambda each: -each[0].max()):
                if not free.any() or scores[free].max() < scores.max() / 3:
                    return False
                first, last = _best_run(np.where(free, scores - min(_WORTH, 0.8 * float(scores[free].max())), -np.inf))
                before[first] += pair.opening
                after[last - 1] = pair.closing + after[last - 1]
                inside = np.zeros_like(free)
                inside[first:last], free[first:last] = True, False
                if not place(pair.inner, inside):
                    return False
            return True

        if not target or not place(self._pairs, np.ones(len(target), bool)):
            return None
        parts, done = [], 0
        for word, opening, closing in zip(target, before, after, strict=True):
            parts += [translation[done : word.start()], opening, word[0], closing]
            done = word.end()
        return "".join(parts)

    def _spelled(self, word: str) -> str:
        if word not in self._kept:
            return word
        return self._kept[word].spelling.strip() if self._kept[word].shown else "X"


def _scores(
    pair: _Pair, alignment: NDArray[np.float32], signs: Sequence[bool], source: Sequence[str]
) -> NDArray[np.float32]:
    """Each target word's claim to be inside. Attention to a full stop says nothing, so signs count only for signs."""
    columns = [each for each in range(pair.first, pair.last) if source[each][0].isalnum() or MARK.match(source[each])]
    scores = np.where(signs, 0, alignment[:, columns or range(pair.first, pair.last)].sum(1))
    if signs[-1] and pair.last == len(source) and pair.last - 1 not in columns and scores[-2:].max() >= _WORTH:
        scores[-1] = 1  # the sentence's own stop
    return np.minimum(scores, 1)


def _best_run(gains: NDArray[np.float32]) -> tuple[int, int]:
    """The stretch with the greatest sum, by Kadane's algorithm."""
    best, found, total, start = -np.inf, (0, 1), 0.0, 0
    for index, gain in enumerate(gains.tolist()):
        if total <= 0:
            total, start = 0.0, index
        total += gain
        if total > best:
            best, found = total, (start, index + 1)
    return found
