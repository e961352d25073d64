"""Sentences and titles made by filling frames with the lexicon's nouns. README.md describes a frame."""

from __future__ import annotations

import re
from dataclasses import dataclass
from random import Random

from vlmt_common.lexicon.english import plural
from vlmt_common.senses import Noun, Sense

_SLOT = re.compile(r"\{(N|Ns|Nsn)\}")
_AGREEING = re.compile(r"\{([^{}]*/[^{}]*)\}")
_VOWEL = "[aeiouyéèêàâîôœAEIOUÉ]"
_ELISIONS = (
    (rf"\b([Dd])u (?={_VOWEL})", r"\1e l'"),
    (rf"\bau (?={_VOWEL})", "à l'"),
    (rf"\b([LlDd])(?:e|(?<=[Ll])a) (?={_VOWEL})", r"\1'"),
    (rf"\b([Cc]e) (?={_VOWEL})", r"\1t "),
    (rf"\b([MmTtSs])a (?={_VOWEL})", r"\1on "),
    (rf"\b(nouv|b)eau (?={_VOWEL})", r"\1el "),
    (rf"\bvieux (?={_VOWEL})", "vieil "),
)


@dataclass(frozen=True)
class Frame:
    texts: dict[str, str]  # by language
    kinds: frozenset[str]

    @classmethod
    def parse(cls, line: str) -> Frame:
        en, de, fr, kinds = line.split("|")
        return cls({"en": en, "de": de, "fr": fr}, frozenset(kinds.replace("person", "man woman").split()))

    @property
    def is_title(self) -> bool:
        return "{Name}" in self.texts["en"] or self.texts["en"].replace("{Ns}", "{N}").replace("'s", "").istitle()

    def fill(self, sense: Sense, language: str, name: str, title: bool) -> tuple[str, str] | None:
        """None where the noun would need more grammar than the lexicon has."""
        noun, frame = sense.nouns[language], self.texts[language]
        many = "{Ns}" in self.texts["en"]
        is_pair = sense.word.endswith("s") and not sense.word.endswith(("ss", "us"))  # "a trousers"
        if (is_pair and not title) or not _fits(noun, language, frame, many, title):
            return None
        word = plural(sense.word) if many and not is_pair else sense.word
        source = _SLOT.sub(word.title() if title else word, self.texts["en"])
        source = re.sub(r"\b([Aa]) (?=[aeio]|u(?!ni|s|t|k))", r"\1n ", source)

        def agreeing(match: re.Match[str]) -> str:
            forms = match[1].split("/")
            return forms[min("mfn".find(noun.gender[0]), len(forms) - 1)]

        target = _SLOT.sub(lambda slot: _form(noun, slot[1]), _AGREEING.sub(agreeing, frame))
        for pattern, elided in _ELISIONS if language == "fr" else ():
            target = re.sub(pattern, elided, target)
        return _capitalised(source).replace("{Name}", name), _capitalised(target).replace("{Name}", name)


def _fits(noun: Noun, language: str, frame: str, many: bool, title: bool) -> bool:
    if "p" in noun.gender:
        return title and not many and not _AGREEING.search(frame)
    if not noun.plural:
        return title and not many
    if language == "fr":
        return not noun.singular.startswith("h")  # whether it is elided has to be known
    is_weak = noun.gender == "m" and noun.plural in (f"{noun.singular}n", f"{noun.singular}en")
    return " " not in noun.singular and (many or title or not is_weak or frame.startswith("{"))


def _form(noun: Noun, slot: str) -> str:
    if slot == "N" or not noun.plural:
        return noun.singular
    return noun.plural + "n" * (slot == "Nsn" and noun.plural.endswith(("e", "er", "el")))


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def product_name(random: Random, words: list[str]) -> str:
    """One to three words: ordinary ones, coined ones, or the placeholder that the text guards put for a name."""

    def coined() -> str:
        syllables = (random.choice("bcdfghjklmnprstvz") + random.choice("aeiou") for _ in range(random.randint(1, 3)))
        return "".join(syllables) + random.choice(["", "n", "x", "s", "ra", "lia", "ton", "r"])

    if random.random() < 0.06:
        return "X1"
    parts = (coined() if random.random() < 0.3 else random.choice(words) for _ in range(random.choice([1, 1, 2, 2, 3])))
    return " ".join(part.title() for part in parts)
