"""Finding the lexicon's words in a sentence, and telling by them how far its photo can matter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from vlmt_common.lexicon.entries import Lexicon, load_lexicon, spelling
from vlmt_common.messages import Formality, Kind, Row, TranslateWork
from vlmt_common.senses import Sense
from vlmt_common.text.cut import Cut
from vlmt_common.text.marks import MASK

TOKEN = re.compile(r"<mask>|[^\W_]+(?:-[^\W_]+|['’](?!s\b)[^\W_]+)*|['’]s\b|\S")
_MINOR_WORDS = frozenset("a an and as at by for from in into of on or the to with".split())  # noqa: SIM905

PhotoUse = Literal["regions", "senses"] | None


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    text: str
    senses: Sequence[tuple[Sense, bool]]  # each with whether the text has its plural
    tokens: range


def matches(sentence: str, lexicon: Lexicon) -> list[Match]:
    """In order and without overlap. Of overlapping entries the one that ends last wins, as it holds the head."""
    tokens = list(TOKEN.finditer(sentence))
    found, last = [], len(tokens)
    while last:
        ending = tokens[last - 1][0].lower().replace("’", "'").rpartition("-")[2]
        longest = lexicon.longest if last == len(tokens) or ending == "'s" else lexicon.endings.get(ending, 0)
        for first in range(max(last - longest, 0), last):
            start, end = tokens[first].start(), tokens[last - 1].end()
            if not (sentence[start].isalnum() and sentence[end - 1].isalnum()):
                continue
            words = spelling(sentence[start:end])
            may_be_clipped = first > 0 and last == len(tokens) and sentence[start].isupper()
            if senses := lexicon.look_up(words) or (lexicon.clipped(words) if may_be_clipped else []):
                found.append(Match(start, end, sentence[start:end], senses, range(first, last)))
                break
        else:
            first = last - 1
        last = first
    return found[::-1]


def photo_use(sentence: str, kind: Kind | None, found: Sequence[Match]) -> PhotoUse:
    """For a model that ``looks_up``: what it gets of the photo, for a sentence with these matches."""
    may_be_title = kind == "title" if kind else not sentence.endswith(".") and is_title(sentence, 2)
    if may_be_title or has_person(found) or MASK in sentence.lower():
        return "regions"
    rivals = (each.senses for each in found if len({sense.name for sense, _ in each.senses}) > 1)
    return "senses" if any(sense.kind != "abstract" for senses in rivals for sense, _ in senses) else None


def told_kind(kind: Kind | None, formality: Formality) -> Kind | None:
    """As far as it changes what a model is told. A title differs only in that it gets no form of address."""
    return kind if kind in ("label", "option") or (kind == "title" and formality == "informal") else None


def photo_uses(work: TranslateWork, row: Row, sentences: Sequence[str]) -> list[PhotoUse]:
    if always_sees(work, len(sentences)):
        return ["regions"] * len(sentences)
    return [photo_use(each, row.kind, matches(each, load_lexicon(work.options.lexicon))) for each in sentences]


def always_sees(work: TranslateWork, sentences: int) -> bool:
    """For a text of so many sentences. A language model that is sent photos gets that of every caption."""
    return not work.model.looks_up or bool(work.llm and work.llm.photos and sentences == 1)


def needs_photo(work: TranslateWork, row: Row) -> bool:
    return not work.model.looks_up or any(photo_uses(work, row, Cut(row.source, row.markup).sentences))


def has_person(found: Sequence[Match]) -> bool:
    """One whose word has a gender in the translation, and none in English."""
    return any({"man", "woman"} <= {sense.kind for sense, _ in each.senses} for each in found)


def is_title(sentence: str, fewest: int = 3) -> bool:
    """Title Case: a capital on every word but minor ones. Fewer than three are as likely to be a name."""
    words = [word for word in sentence.split() if word[0].isalpha() and word not in _MINOR_WORDS]
    return len(words) >= fewest and all(word[0].isupper() for word in words)
