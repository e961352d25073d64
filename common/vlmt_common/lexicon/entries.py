"""The lexicon: English nouns, each with its senses. ``lexicon.tsv`` is model-written."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from vlmt_common.lexicon.english import plural
from vlmt_common.senses import Noun, Sense, parse_sense

FILE = Path(__file__).with_name("lexicon.tsv")
_CLIPPED = re.compile(r"(\w+)s|(\w+) (?:bag|pants|shirt|dress|jacket|shoes?|boots?|hat)")
_MOSTLY = 60  # per cent of a word's uses
_SHORTEST_HEAD = 4  # letters of a compound's last part


def spelling(words: str) -> str:
    """Under which a word is looked up: "T-Shirt" and "t shirt" are one."""
    return " ".join(words.lower().replace("’", "'").replace("-", " ").split())


def is_one_person(senses: Sequence[Sense]) -> bool:
    """Whether they are "male X" and "female X", which differ only in gender."""
    return all(sense.is_person for sense in senses) and len({sense.name.removeprefix("fe") for sense in senses}) == 1


class Lexicon:
    def __init__(self, senses: Iterable[Sense]) -> None:
        """A later sense replaces an earlier one of the same word and name."""
        self.words: dict[str, list[Sense]] = {}
        self._nouns: dict[tuple[str, str], Noun] = {}
        for sense in {(spelling(each.word), each.name): each for each in senses}.values():
            self.words.setdefault(spelling(sense.word), []).append(sense)
            for language, noun in sense.nouns.items():
                self._nouns.setdefault((language, noun.singular.lower()), noun)
        self._singulars = {plural(word): word for word in self.words}
        self._clipped: dict[str, list[Sense]] = {}
        for word, group in self.words.items():
            usual = (sense for sense in group if sense.sure or (sense.share or 0) > _MOSTLY)
            if short := _CLIPPED.fullmatch(word):
                self._clipped.setdefault(short[1] or short[2], []).extend(usual)
        # The most tokens that an entry has, by its last word.
        spelled = sorted((word.count(" ") + word.count("'") + 1, word) for word in (*self.words, *self._singulars))
        self.endings = {word.rpartition(" ")[2]: tokens for tokens, word in spelled}
        self.longest = max((word.count(" ") + 1 for word in self.words), default=0)

    def look_up(self, words: str) -> list[tuple[Sense, bool]]:
        """The senses of a spelling, each with whether it is that sense's plural: "glasses" has some of each."""
        listed = [(sense, False) for sense in self.words.get(words, ())]
        if any(sense.sure for sense, _ in listed):
            return listed
        names = {sense.name for sense, _ in listed}
        singular = self.words.get(self._singulars.get(words, ""), ())
        return listed + [(sense, True) for sense in singular if sense.name not in names]

    def clipped(self, word: str) -> list[tuple[Sense, bool]]:
        """What a product's title means by a word that is no entry: "Chino" for chinos, "Duffel" for a duffel bag."""
        senses = [sense for sense in self._clipped.get(word, ()) if sense.kind in ("clothing", "thing")]
        return [(senses[0], False)] if len({str(sense.nouns) for sense in senses}) == 1 else []

    def rival_senses(self) -> list[Sense]:
        """The senses that a photo may have to choose among, and that so need an embedding."""
        groups = ([sense for sense, _ in self.look_up(word)] for word in self.words)
        return [each for group in groups if len(group) > 1 and not is_one_person(group) for each in group]

    def noun(self, word: str, language: str) -> Noun | None:
        """The gender and plural of a word of the target language. A German compound has those of its last part."""
        word = word.strip()
        if language == "de" and word.islower():  # "antistatisch" is no kind of "Tisch"
            return None
        last_start = max(len(word) - _SHORTEST_HEAD, 0) if language == "de" and " " not in word else 0
        for start in range(last_start + 1):
            if found := self._nouns.get((language, word[start:].lower())):
                ending = found.plural and (found.plural if word[start].isupper() else found.plural.lower())
                return found.model_copy(update={"singular": word, "plural": ending and word[:start] + ending})
        return None


def shipped_rows(path: Path) -> Iterator[dict[str, str]]:
    """Of a table that comes with vlmt: tab-separated and unquoted, with comments."""
    with path.open(encoding="utf-8", newline="") as file:
        lines = (line for line in file if line[0] != "#")
        yield from csv.DictReader(lines, restval="", delimiter="\t", quoting=csv.QUOTE_NONE)


@cache
def shipped_senses() -> tuple[Sense, ...]:
    return tuple(map(parse_sense, shipped_rows(FILE)))


_latest: list[tuple[Sequence[Sense], Lexicon]] = []


def load_lexicon(added: Sequence[Sense] = ()) -> Lexicon:
    """The shipped lexicon with a user's senses. Every chunk of a job brings the same ones, so the last is kept."""
    known = next((lexicon for senses, lexicon in _latest if senses == added), None)
    if known is None:
        known = Lexicon([*shipped_senses(), *added])
        _latest[:] = [(added, known), *_latest[:3]]
    return known


def sense_names(word: str, added: Sequence[Sense] = ()) -> list[str]:
    """``word`` may name one occurrence, as "crane#2" does."""
    return [sense.name for sense, _ in load_lexicon(added).look_up(spelling(re.sub(r"#[1-9]\d*$", "", word)))]
