"""What a language model is told beside a sentence: its text, its product, and what people made of similar ones."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

from vlmt.localization.texts import Text
from vlmt.memory.alignment import likeness
from vlmt_common.languages import memory_language
from vlmt_common.memory import Memory
from vlmt_common.messages import Row

_SEARCHED, _COMPARED, _GIVEN = 20_000, 20, 3  # the latest corrections; those with most words in common; the best
_LONGEST, _ALIKE, _PLACES_OF_A_WORD = 400, 0.45, 300
_WORD = re.compile(r"\w{3,}")


class Examples:
    def __init__(self, memory: Memory, language: str) -> None:
        self._memory, self._language = memory, memory_language(language)

    def for_llm(self, row: Row, text: Text) -> Row:
        shared = Counter(pair for word in _words(row.source) for pair in self._by_word.get(word, ()))
        rated = ((likeness(pair[0], row.source), pair) for pair, _ in shared.most_common(_COMPARED))
        examples = tuple(pair for rating, pair in sorted(rated, reverse=True)[:_GIVEN] if rating >= _ALIKE)
        whole = " ".join(each.text for each in text.sentences) * (len(text.sentences) > 1)
        product = text.segment.product * (text.segment.product != row.source)
        return row.model_copy(update={"context": row.context or whole[:1500], "product": product, "examples": examples})

    @cached_property
    def _by_word(self) -> dict[str, list[tuple[str, str]]]:
        sql = (
            "SELECT source, text, max(number) FROM corrections WHERE target_language = ? AND state = 'active'"
            " AND length(source) <= ? GROUP BY source ORDER BY 3 DESC LIMIT ?"
        )
        index: dict[str, list[tuple[str, str]]] = {}
        for source, text, _ in self._memory.rows(sql, self._language, _LONGEST, _SEARCHED):
            for pairs in (index.setdefault(word, []) for word in _words(source)):
                pairs += [(source, text)] * (len(pairs) < _PLACES_OF_A_WORD)
        return index


def _words(text: str) -> list[str]:
    return sorted(set(_WORD.findall(text.lower())))
