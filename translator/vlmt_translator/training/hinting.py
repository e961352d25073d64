"""Hints for training rows, read off their targets, so that any parallel text teaches a model to take them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from numpy.random import Generator

from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.messages import chunked
from vlmt_common.senses import Noun
from vlmt_translator.lexicon import hints
from vlmt_translator.lexicon.mentions import mentions, read_ahead
from vlmt_translator.lexicon.rewriting import HintWriter

_GIVEN = 0.9  # the share of fitting hints that are given, so that the model also translates without
_BARE = 0.12  # of those, the share that have no gender or plural, as a glossary's terms may not
_MISPLACED = 0.2  # the share of verbs, modifiers and names that get a hint, which the model learns to ignore
_FEMININE = r"\b(?:une|la|ma|ta|sa|cette|aucune|quelle|\w+(?:elle|ée|nne|ère))\s+(?:jeune\s+)?"

Form = tuple[Noun, bool]  # with whether it is in the plural
Word = tuple[int, int, str]  # not its Mention, which would keep the sentence's embeddings in memory


class Hinter:
    def __init__(self, writer: HintWriter) -> None:
        self._writer, self._lexicon = writer, load_lexicon()
        self._candidates = lru_cache(maxsize=200_000)(self._find)

    def prepare(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Tag these rows in batches, which is quicker than as they come."""
        for group in chunked(pairs, 256):
            bare = (source[hints.prefix_length(source) :] for source, _ in group)
            read_ahead([(each, None) for each in bare if not hints.has_hints(each)], self._lexicon)
            for pair in group:
                self._candidates(*pair)

    def count(self, source: str, target: str) -> int:
        """The hints that the target bears out."""
        return sum(fits for _, _, fits in self._candidates(source, target))

    def __call__(self, source: str, target: str, random: Generator) -> str:
        changes = []
        for (start, end, word), forms, fits in self._candidates(source, target):
            if random.random() < (_GIVEN if fits else _MISPLACED):
                noun, is_plural = forms[int(random.integers(len(forms)))]
                bare = hints.hint(word, self._writer.writable(noun.singular))
                text = bare if fits and random.random() < _BARE else self._writer.hint(word, noun, is_plural)
                changes.append((start, end, text))
        return hints.replaced(source, changes)

    def _find(self, source: str, target: str) -> list[tuple[Word, Sequence[Form], bool]]:
        """Each word that can have a hint, its possible hints, and whether the target takes them."""
        found: list[tuple[Word, Sequence[Form], bool]] = []
        start = hints.prefix_length(source)
        if set(hints.RESERVED) & set(source[start:]):
            return found
        for mention in mentions(source[start:], self._lexicon):
            word = (start + mention.start, start + mention.end, mention.text)
            nouns = ((sense.nouns.get(self._writer.language), is_plural) for sense, is_plural in mention.senses)
            forms = [(noun, many) for noun, many in nouns if noun and self._writer.is_needed(mention, noun)]
            taken = [each for each in forms if hints.uses(target, hints.form(*each))]
            if taken and mention.role in ("noun", "part"):
                found.append((word, [_best(taken, target)], True))
            elif forms and not taken and mention.role in ("verb", "modifier", "name"):
                found.append((word, forms, False))
        return found


def _best(forms: Sequence[Form], target: str) -> Form:
    """ "Lehrerin" also holds "Lehrer", and only its article tells "une élève" from "un élève"."""

    def rank(each: Form) -> tuple[bool, int, bool]:
        word = hints.form(*each)
        is_feminine = bool(re.search(_FEMININE + re.escape(word), target, re.IGNORECASE))
        return word.lower() in target.lower(), len(word), is_feminine == (each[0].gender == "f")

    return max(forms, key=rank)
