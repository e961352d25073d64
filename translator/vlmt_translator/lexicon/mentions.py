"""Finding the lexicon's words in a sentence. The tagger tells a noun from a verb, a modifier or a name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from vlmt_common.senses import Sense
from vlmt_translator import tagger
from vlmt_translator.lexicon.entries import Lexicon, spelling
from vlmt_translator.tagger import TOKEN, Reading, Tag

# A part is a modifier that names a thing, as the first word of "Binocular Cases" does.
Role = Literal["noun", "part", "verb", "modifier", "name"]
_ROLES: dict[Tag, Role] = {"noun": "noun", "product": "noun", "verb": "verb", "name": "name", "person": "name"}


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    text: str
    senses: Sequence[tuple[Sense, bool]]  # each with whether the text has its plural
    tokens: range


@dataclass(frozen=True)
class Mention(Match):
    role: Role
    in_title: bool  # of a product
    reading: Reading


def matches(sentence: str, lexicon: Lexicon) -> list[Match]:
    """In order and without overlap. Of overlapping entries the one that ends last wins, as it holds the head."""
    tokens = list(TOKEN.finditer(sentence))
    found, last = [], len(tokens)
    while last:
        for first in range(max(last - lexicon.longest, 0), last):
            start, end = tokens[first].start(), tokens[last - 1].end()
            words = spelling(sentence[start:end]) if sentence[start].isalnum() and sentence[end - 1].isalnum() else ""
            may_be_clipped = first > 0 and last == len(tokens) and sentence[start].isupper()
            if senses := lexicon.look_up(words) or (lexicon.clipped(words) if may_be_clipped else []):
                found.append(Match(start, end, sentence[start:end], senses, range(first, last)))
                break
        last = first
    return found[::-1]


def mentions(sentence: str, lexicon: Lexicon, spellings: Mapping[str, str] | None = None) -> Iterator[Mention]:
    """``spellings`` has the text that each mark in the sentence stands for."""
    if not (found := matches(sentence, lexicon)):
        return
    [reading] = tagger.read([words := tagger.words_of(sentence, spellings)])
    tags = reading.tags
    is_title = "product" in tags and len(tags) > 1  # a word alone may as well stand on a button
    for match in found:
        first, head = match.tokens[0], match.tokens[-1]
        role = _ROLES.get(tags[head], "modifier")
        if tags[first] == "verb" and not words[first].endswith(("ing", "ed")):  # "they water bottles"
            role = "verb"
        # "Pool Cleaner Hoses" is a category, and "Binocular Case" too short to hold a name.
        is_plain = tags[head + 1 :] == ["product"] and (first == 0 or words[-1].endswith("s"))
        if tags[head] == "modifier" and is_plain:
            role = "part"
        if tags[head] == "product" or lexicon.look_up(spelling(match.text)):  # only a title clips its words
            yield Mention(**vars(match), role=role, in_title=is_title, reading=reading)


def read_ahead(sentences: Sequence[tuple[str, Mapping[str, str] | None]], lexicon: Lexicon) -> None:
    """Tag in one batch what ``mentions`` is about to be asked for."""
    tagger.read([tagger.words_of(*each) for each in sentences if matches(each[0], lexicon)])
