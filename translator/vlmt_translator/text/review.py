"""Reasons for a person to check a sentence's translation. Kept text is in marks, and so beyond suspicion."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from vlmt_common.lexicon.matches import is_title
from vlmt_common.messages import Flag, Formality
from vlmt_common.text.marks import HIDDEN_WORD, PLACEHOLDER
from vlmt_common.text.markup import SLOT, Markup
from vlmt_translator.lexicon.hints import without_hints
from vlmt_translator.text.address import wrong_address
from vlmt_translator.text.instructions import is_instruction
from vlmt_translator.text.kept import Kept
from vlmt_translator.text.negation import negation_changed
from vlmt_translator.text.numbers import SMALL_NUMBERS, has_words, take_number
from vlmt_translator.text.offensive import added_offence
from vlmt_translator.text.words import WORD, LanguagePair, common_zipf, exists, has_list, zipf

# For models that take hints, which are surer of themselves than the starters. Set on the validation rows of
# benchmarks/quality/judged.py, where the least likely token added nothing, and a multilingual encoder did far worse.
MOST_DOUBT_WITH_HINTS = 1.85

_QUOTED = re.compile(r'"[^"]*"|“[^“”]*”')
_STUTTER = re.compile(r"\b(?![nv]ous)([^\W\d_]{4,})\w{0,2}(?:[ -]|, | und | et )\1\w{0,2}\b")
_HINTED = re.compile(r"= ([^|=]*) \|")
_DIGITS = re.compile(r"\d+")
_NUMERIC = re.compile(
    rf"\d|\b(?:{'|'.join(SMALL_NUMBERS)}|one|first|third|half|quarter|dozen|noon|midnight|hundred|thousand|[mb]illion"
    r"|single|double|triple|twice|pair|couple|\w+(?:teen|th|ties))s?\b|\b[IVX]{2,}\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reviewer:
    languages: LanguagePair
    # The mean log-probability of a token. benchmarks/hard_text.py shows what other values would flag.
    least_confidence: float = -0.45
    least_word_confidence: float = -0.25  # for a word alone, where a model is surer of its mistakes
    # Of minus that mean, times the root of the translation's length: a long sentence hides a wrong word in its mean.
    most_doubt: float = math.inf
    # A word that is this much more frequent in the source language, as a power of ten, is no loanword.
    foreign_by: float = 1.2
    formality: Formality | None = None
    checks_instructions: bool = False

    def flags(
        self, source: str, shown: str, translation: str, confidence: float, kept: Mapping[str, Kept]
    ) -> set[Flag]:
        """``shown`` is what the model was given, with any hints."""
        words = WORD.findall(translation) if has_list(self.languages.target) else []
        hinted = WORD.findall(" ".join(_HINTED.findall(shown)).lower())
        least = self.least_confidence if " " in source else self.least_word_confidence
        doubt = -confidence * math.sqrt(len(translation))
        found: dict[Flag, bool] = {
            "untranslated": bool(self.untranslated(source, [word for word in words if word.lower() not in hinted])),
            "unknown_word": bool(self.unknown(shown, words)),
            "quantity_changed": self._quantity_changed(source, translation, kept),
            "negation_changed": negation_changed(source, translation, self.languages),
            "offensive": bool(added_offence(shown, translation, self.languages)),
            "wrong_address": bool(
                self.formality and wrong_address(source, translation, self.languages.target, self.formality)
            ),
            "instruction": self.checks_instructions and is_instruction(without_hints(shown)),
            "low_confidence": confidence < least or doubt > self.most_doubt or _stutters(translation, source),
        }
        return {flag for flag, applies in found.items() if applies}

    def unknown(self, shown: str, translated: list[str]) -> list[str]:
        unknown = (word for word in translated if len(word) > 3 and not exists(word, self.languages.target))
        return [word for word in unknown if word.casefold()[:-2] not in shown.casefold()]

    def untranslated(self, source: str, translated: list[str]) -> list[str]:
        ours, theirs = self.languages
        words = WORD.findall(_QUOTED.sub("", source))
        # Capitals tell of a name. A title's last word is what it names.
        if is_title(source):
            words = words[-1:]
        elif len(words) > 1:
            words = [word for word in words if word.islower()]
        shared = {word.lower() for word in words if len(word) > 2} & {word.lower() for word in translated}
        foreign = {
            word
            for word in shared
            if (usual := common_zipf(word, ours)) and usual - zipf(word, theirs) >= self.foreign_by
        }
        return [word for word in translated if word.lower() in foreign]

    def _quantity_changed(self, source: str, translation: str, kept: Mapping[str, Kept]) -> bool:
        """Digits and units that the source has are guarded already. This finds small words, and invented digits."""
        if self.languages.source != "en" or HIDDEN_WORD in source:
            return False
        given = [each.spelling for each in kept.values() if each.number or each.accepted or each.hint]
        if not _NUMERIC.search(source):
            return len(_DIGITS.findall(translation)) > 2 * len(_DIGITS.findall(" ".join(given)))
        small = {SMALL_NUMBERS[word] for word in WORD.findall(source.lower()) if word in SMALL_NUMBERS}
        return has_words(self.languages.target) and any(take_number(each, translation) is None for each in small)


def doubtful_words(
    source: str, translation: str, flags: Collection[Flag], source_language: str, target_language: str
) -> list[str]:
    """The words of a finished translation that its flags are about, as far as a flag is about words."""
    reviewer = Reviewer(languages := LanguagePair(source_language, target_language))
    source, translation = (PLACEHOLDER.sub(" ", SLOT.sub(" ", Markup(each).texts[0])) for each in (source, translation))
    words = WORD.findall(translation) if has_list(target_language) else []
    found = [
        *(reviewer.unknown(source, words) if "unknown_word" in flags else ()),
        *(reviewer.untranslated(source, words) if "untranslated" in flags else ()),
        *(added_offence(source, translation, languages) if "offensive" in flags else ()),
        *(each[0] for each in _STUTTER.finditer(translation) if "low_confidence" in flags),
    ]
    return list(dict.fromkeys(found))


def _stutters(translation: str, source: str) -> bool:
    """Whether a longer word comes twice in a row, though no word of the source is repeated."""
    if not _STUTTER.search(translation):
        return False
    words = [word for word in WORD.findall(source.lower()) if len(word) > 3]
    return len(set(words)) == len(words)
