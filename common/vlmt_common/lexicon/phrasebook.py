"""Formulaic sentences and labels, which are looked up whole. ``phrasebook.tsv`` is model-written."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import shipped_rows
from vlmt_common.messages import Formality, Kind, ModelRef, Phrase

FILE = Path(__file__).with_name("phrasebook.tsv")
NUMBER_SLOT = re.compile(r"\{(\d)\}")
_NUMBER_OR_SLOT = re.compile(r"\{\d\}|(?<![^\W_])\d+(?:[.,]\d+)*")
_STOP = re.compile(r"\s*[.!:]?\s*$")
_CLAUSES = re.compile(r"\s*[;,] +")
_LONGEST = 400  # characters
_SPELLINGS = {"colour": "color", "shade": "color", "flavour": "flavor", "fabric": "material", "fragrance": "scent"}


class Phrasebook:
    def __init__(self, phrases: Iterable[Phrase], language: str) -> None:
        """Of two phrases with one wording, the later is used."""
        self._language = language
        self._phrases: dict[tuple[str, str], list[tuple[list[str], Phrase]]] = {}
        for phrase in phrases:
            for wording in phrase.wordings:
                key, numbers = _key(wording)
                self._phrases.setdefault((_option(phrase.option), key), []).insert(0, (numbers, phrase))

    def translate(self, sentence: str, formality: Formality = "formal", option: str = "") -> str | None:
        """``option`` names the option whose value it is. Phrases that are joined by commas become sentences."""
        if not self._phrases or len(sentence) > _LONGEST:
            return None
        stop = next(_STOP.finditer(sentence))[0].strip()
        stop = "\u00a0" * (self._language == "fr" and stop in ("!", ":")) + stop
        options = (_option(option), *map(_option, option.split()), "")
        if found := next(filter(None, (self._one(sentence, formality, each) for each in options)), None):
            return found.removesuffix(stop) + stop
        clauses = _CLAUSES.split(sentence)
        # A word alone may be an item of any list.
        parts = [self._one(each, formality, "") for each in clauses if len(clauses) > 1 and " " in each]
        return ". ".join(filter(None, parts)) + stop if len(parts) == len(clauses) and all(parts) else None

    def _one(self, sentence: str, formality: Formality, option: str) -> str | None:
        key, numbers = _key(sentence)
        found = self._phrases.get((option, key), ())
        for slots, phrase in sorted(found, key=lambda each: sum("{" in slot for slot in each[0])):
            pairs = dict(zip(slots, numbers, strict=True))
            if all("{" in slot or slot == number for slot, number in pairs.items()) and "{" not in "".join(numbers):
                text = (formality == "informal" and phrase.informal) or phrase.formal
                return NUMBER_SLOT.sub(lambda slot: pairs[slot[0]], text)  # noqa: B023
        return None


def parse_phrase(cells: Mapping[str, str], language: str) -> Phrase | None:
    """None for a row without a translation into the language."""
    wordings = tuple(filter(None, map(str.strip, cells["source"].split("|"))))
    formal, informal = cells.get(language), cells.get(f"{language}_informal") or ""
    return (
        Phrase(wordings=wordings, formal=formal, informal=informal, option=cells.get("option") or "")
        if formal
        else None
    )


def option_of(kind: Kind | None, name: str) -> str:
    """What a phrase's ``option`` is compared with, for a text of that kind. ``name`` is its option's."""
    return name if kind == "option" else "label" if kind == "label" else ""


def phrasebook_for(model: ModelRef, own: tuple[Phrase, ...], with_llm: bool = False) -> Phrasebook:
    """The shipped phrases serve the default models and a language model. Any other is left to speak for itself."""
    is_served = (model.looks_up or with_llm) and language_code(model.source_language) == "en"
    return _phrasebook(language_code(model.target_language), is_served, own)


@lru_cache(maxsize=8)
def _phrasebook(language: str, with_shipped: bool, own: tuple[Phrase, ...]) -> Phrasebook:
    return Phrasebook([*(shipped_phrases(language) if with_shipped else ()), *own], language)


@cache
def shipped_phrases(language: str) -> tuple[Phrase, ...]:
    return tuple(filter(None, (parse_phrase(row, language) for row in shipped_rows(FILE))))


def _key(wording: str) -> tuple[str, list[str]]:
    """Without case, hyphens, commas and the final stop, and with its numbers taken out."""
    text = (
        unicodedata.normalize("NFKC", _STOP.sub("", wording, count=1)).lower().replace("’", "'").replace("&", " and ")
    )
    text, numbers = _NUMBER_OR_SLOT.sub("\0", text), _NUMBER_OR_SLOT.findall(text)
    # A dash before a number may be its sign or mark a range.
    return " ".join(re.findall(r"[^\W_]+|[-–](?= ?\0)|[^\s,\-–]", text)).replace("–", "-"), numbers


def _option(name: str) -> str:
    word = name.lower().strip(" :").removesuffix("s")
    return _SPELLINGS.get(word, word)
