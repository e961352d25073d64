"""The lexicon's words as a sentence uses them. The tagger tells a noun from a verb, a modifier or a name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from vlmt_common.lexicon.entries import Lexicon, spelling
from vlmt_common.lexicon.matches import Match, matches
from vlmt_translator import tagger
from vlmt_translator.tagger import Reading, Tag

# A part is a modifier that names a thing, as the first word of "Binocular Cases" does.
Role = Literal["noun", "part", "verb", "modifier", "name"]
_ROLES: dict[Tag, Role] = {"noun": "noun", "product": "noun", "verb": "verb", "name": "name", "person": "name"}


@dataclass(frozen=True)
class Mention(Match):
    role: Role
    in_title: bool  # of a product
    reading: Reading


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
