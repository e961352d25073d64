"""The form of address that a German or French translation shows. An imperative alone may show none."""

from __future__ import annotations

import re

from vlmt_common.messages import Formality

_INFORMAL = {
    "de": re.compile(r"\b(?:du|dich|dir|dein(?:e[mnrs]?)?|euch|euer|eure[mnrs]?)\b", re.IGNORECASE),
    # "Ton" is a noun too, and "tu" the participle of "taire".
    "fr": re.compile(
        r"\b(?:(?<!est )tu|toi|te|ta|tes)\b(?!['’])|\bt['’]|(?<!\b(?:un|le|du|ce|au) )(?<!-)\bton\b(?! sur\b)(?= \w)",
        re.IGNORECASE,
    ),
}
# At a sentence's start, "Sie" and "Ihr" may as well mean she or they.
_FORMAL = {
    "de": re.compile(r"(?<=[\w,] )(?:Sie|Ihnen|Ihr(?:e[mnrs]?)?)\b"),
    "fr": re.compile(r"(?<!rendez-)\b(?:vous|v[oô]tres?|vos)\b|\b(?!chez|assez|rendez-vous)\w{3,}ez\b", re.IGNORECASE),
}
_FIRST_WORD = re.compile(r"\W*(?:Sie|Ihnen|Ihr(?:e[mnrs]?)?)\b")
_STARTS_WITH_YOU = re.compile(r"\W*your?\b", re.IGNORECASE)


def is_informal(translation: str, language: str) -> bool:
    return language in _INFORMAL and bool(_INFORMAL[language].search(translation))


def is_formal(source: str, translation: str, language: str) -> bool:
    if language == "de" and _STARTS_WITH_YOU.match(source) and _FIRST_WORD.match(translation):
        return True
    return language in _FORMAL and bool(_FORMAL[language].search(translation))


def wrong_address(source: str, translation: str, language: str, wanted: Formality) -> bool:
    return is_informal(translation, language) if wanted == "formal" else is_formal(source, translation, language)
