"""Other ways to put an English sentence, for a model that got it wrong."""

from __future__ import annotations

import re
from collections.abc import Set
from typing import NamedTuple

from vlmt_common.messages import Flag
from vlmt_translator.text.negation import spelled_out
from vlmt_translator.text.words import LanguagePair, acts_as_verb

# A title of a word or three. Models learn from sentences, and without an article they take it for some other word.
_BARE = re.compile(
    r"(?!(?:an?|the|one|two|three|some|my|your|our|this|it|I|we|you|he|she|they) )[a-z]+(?:[ -][a-z]+){0,2}", re.I
)
_DOUBTS: Set[Flag] = {"low_confidence", "unknown_word", "untranslated"}
_ARTICLES = {"de": "eine?|der|die|das", "fr": "une?|les?|la|des|l['’]"}
_COPULAS = {"de": "(?:es|das|er|sie) ist", "fr": "(?:c['’]|il |elle )est"}


class Rewording(NamedTuple):
    text: str
    frame: str | None = None  # a pattern for the words that were put before it, as the translation has them

    def unframed(self, translation: str, original: str) -> str | None:
        if self.frame is None:
            return translation
        match = re.fullmatch(rf"(?:{self.frame})(?: |(?<=['’]))(.+?)\.?", translation, re.IGNORECASE)
        return match and (match[1][0].upper() + match[1][1:] if original[0].isupper() else match[1])


def rewordings(sentence: str, flags: Set[Flag], languages: LanguagePair) -> list[Rewording]:
    """The sentence itself comes first, since a lower hypothesis may be right."""
    if "negation_changed" in flags:
        return [Rewording(text) for text in dict.fromkeys([sentence, spelled_out(sentence)])]
    if "wrong_address" in flags:
        return [Rewording(sentence)]
    if flags & _DOUBTS and languages.source == "en" and languages.target in _ARTICLES and _BARE.fullmatch(sentence):
        words, article = sentence.lower(), _ARTICLES[languages.target]
        if acts_as_verb(words.split()[0] + "s") and flags == {"low_confidence"}:
            return []  # "Save" on a button is no noun
        if re.search(r"ed\b| (?:out|off|up)$", words):
            return [Rewording(f"It is {words}.", _COPULAS[languages.target])]
        plural = re.search("[^su]s$", words)
        return [
            Rewording(f"{each} {words}.", article)
            for each in ("The", "An" if words[0] in "aeio" else "A")[: 1 if plural else 2]
        ]
    return []
