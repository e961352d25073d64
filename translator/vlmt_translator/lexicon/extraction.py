"""The words and phrases of English sentences that could stand in a glossary, in their dictionary form."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from vlmt_common.lexicon import english
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.messages import chunked
from vlmt_translator import tagger
from vlmt_translator.lexicon.terms import lemma
from vlmt_translator.text.words import common_zipf, zipf

_LONGEST = 3  # words
_EVERYDAY = 5.3  # the Zipf frequency from which a word alone is no term, as "make" and "good" are not
_PARTICLES = frozenset({"up", "down", "out", "off", "away"})
_WORD = re.compile(r"[A-Za-z]{2,}(?:-[A-Za-z]+)*")
_NOUNS, _IN_PHRASES = ("noun", "product", "modifier"), ("noun", "product", "modifier", "adjective")


def terms_in(sentences: Sequence[str]) -> Iterator[set[str]]:
    """For each sentence. A verb has "to" before it."""
    for some in chunked(sentences, 192):
        yield from (set(_terms(each)) for each in tagger.read([tagger.words_of(each) or (".",) for each in some]))


def _terms(reading: tagger.Reading) -> Iterator[str]:
    words = [each.lower() if _is_word(each) else "" for each in reading.words]
    after, tags = [*(each.lower() for each in reading.words[1:]), ""], reading.tags
    for place, (word, tag) in enumerate(zip(words, tags, strict=True)):
        if not word or after[place] in ("™", "®") or tag in ("name", "person"):
            continue
        if tag == "verb":
            verb = lemma(word, "en")
            forms = [word] if word.endswith("ed") and "-" in word else [f"to {verb}"] * _is_uncommon(verb)
            yield from [*forms, *[f"to {verb} {after[place]}"] * (after[place] in _PARTICLES)]
        elif tag in _NOUNS:
            head = _singular(word)
            yield from [head] * _is_uncommon(head)
            for first in range(place - 1, max(place - _LONGEST, -1), -1):
                if not words[first] or tags[first] not in _IN_PHRASES:
                    break
                yield " ".join([*words[first:place], head])
        elif _is_uncommon(word) and (tag == "adjective" or "-" in word):
            yield word


def _is_word(token: str) -> bool:
    is_spelled = bool(_WORD.fullmatch(token)) and not re.search("[a-z][A-Z]", token)
    return is_spelled and not english.is_function_word(token.lower())


def _is_uncommon(word: str) -> bool:
    return len(word) > 2 and ("-" in word or common_zipf(word, "en") < _EVERYDAY)


def _singular(word: str) -> str:
    """Not of a word such as "shorts", whose plural is an entry of its own."""
    found = lemma(word, "en")
    is_plural = english.plural(found) == word and word not in load_lexicon().words and zipf(found, "en")
    return found if is_plural and english.has_plural(found) else word
