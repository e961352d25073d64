"""What a text says of the gender of a person whom English names without one, and whether a photo may say it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from vlmt_common.lexicon import english
from vlmt_common.lexicon.matches import TOKEN
from vlmt_translator import tagger
from vlmt_translator.lexicon.mentions import Mention
from vlmt_translator.lexicon.scene import Person
from vlmt_translator.tagger import Reading

PICTURED = 0.7  # the probability that the tagger must give it. recipes/tagger/train.py shows what others would take.
_BEFORE_OTHER_NAMES = english.DETERMINERS | english.PREPOSITIONS - {"by", "with", "of"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|<(?!mask>)[^<>]*>")
_IS = frozenset({"is", "was", "'s", "as", "became", "becomes", "remains"})
_TITLES = frozenset({"female", "male", "woman", "lady", "pregnant"})
_PRONOUNS = frozenset({"she", "he", "his", "hers", "herself", "himself"})
_GENDERED = english.FEMININE | english.MASCULINE
_NOUNS = _GENDERED - _PRONOUNS - {"her", "him"}


def in_text(sentence: str, mention: Mention, people: int, text: str) -> Person | None:
    """What the words say. ``people`` counts the nouns for people in the whole ``text``, this one included."""
    before = [word.lower() for word in TOKEN.findall(sentence[: mention.start])]
    after = [word.lower() for word in TOKEN.findall(sentence[mention.end :])]
    phrase = before[len(before) - _phrase_length(before) :]
    if found := _only([word for word in phrase if word in _TITLES]):
        return found
    rest = [word for word in before[: len(before) - len(phrase)] if word not in ("a", "an", "the", "our", "my", "your")]
    if rest[-1:] and rest[-1] in _IS and (found := _only(rest[-3:-1] if rest[-1] == "as" else rest[-2:-1])):
        return found  # my sister is a pilot; she works as a pilot
    if after[:1] and after[0] in {*_IS, ","} - {"'s"} and (found := _only(_nouns(after[1:4]))):
        return found  # the pilot is a woman; the pilot, Mrs Doe
    # With nobody else about, a pronoun means this person, unless it is the subject: "she thanks the pilot".
    if people != 1 or (pronouns := _pronouns_if_alone(text)) is None or before[:1] in (["she"], ["he"]):
        return None
    if before[-len(phrase) - 1 :][:1] in (["her"], ["his"]):  # nor does one that owns the noun: "her dentist"
        return _only(_pronouns([*before[: -len(phrase) - 1], *after]))
    return _only(pronouns)


@lru_cache(maxsize=8)  # every mention in a text asks, which would take quadratic time
def _pronouns_if_alone(text: str) -> frozenset[str] | None:
    """None if the text has other words for people."""
    words = [word.lower() for word in TOKEN.findall(text)]
    return None if _nouns(words) or english.OTHER_PEOPLE & set(words) else frozenset(_pronouns(words))


def is_pictured(mention: Mention, people: int, text: str) -> bool:
    """Whether the sentence describes the person in its photo, and the text leaves that person's gender open."""
    from vlmt_translator.tagger.heads import pictured

    return people == 1 and _leaves_open(text) and pictured(mention.reading.words, mention.tokens[-1]) >= PICTURED


@lru_cache(maxsize=8)
def _leaves_open(text: str) -> bool:
    """Whether it gives no sign of anyone's gender: no such word, and no name, wherever it stands."""
    if _GENDERED & {word.lower() for word in TOKEN.findall(text)}:
        return False
    sentences = [words for each in _SENTENCE_END.split(text) if (words := tagger.words_of(each))]
    return not any(map(_has_name, tagger.read(sentences)))


def _has_name(reading: Reading) -> bool:
    """An unfamiliar name may not be known as a person's, so any counts that does not stand like a place or brand."""
    before = [
        "",
        *(word.lower() if tag != "name" else "the" for word, tag in zip(reading.words, reading.tags, strict=True)),
    ]
    return any(
        tag == "person" or (tag == "name" and word not in _BEFORE_OTHER_NAMES)
        for word, tag in zip(before, reading.tags, strict=False)
    )


def _phrase_length(before: Sequence[str]) -> int:
    """How many of the last words are adjectives of the noun."""
    stops = (not word[0].isalpha() or english.is_function_word(word) or word in _IS for word in reversed(before[-3:]))
    return next((count for count, stop in enumerate(stops) if stop), min(len(before), 3))


def _nouns(words: Sequence[str]) -> list[str]:
    return [word for word in words if word in _NOUNS]


def _pronouns(words: Sequence[str]) -> list[str]:
    """Without "him", and "her" as an object, which mean someone else."""
    following = [*words[1:], ""]
    return [
        word
        for word, after in zip(words, following, strict=False)
        if word in _PRONOUNS or (word == "her" and after.isalpha() and not english.is_function_word(after))
    ]


def _only(words: Collection[str]) -> Person | None:
    feminine, masculine = bool(english.FEMININE & set(words)), bool(english.MASCULINE & set(words))
    return None if feminine == masculine else "woman" if feminine else "man"
