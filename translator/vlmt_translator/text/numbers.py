"""Whether a number is still in a translation, which may rightly write it another way."""

from __future__ import annotations

import re

NUMBER = re.compile(
    r"(?:(?<![^\s(])[-−])?[$€£]?[0-9]+(?:[.,:/][0-9]+)*(?:%|(?:st|nd|rd|th|'?s| ?[ap]m| ?[ap]\.m(?=\.))\b)?",
    re.IGNORECASE,
)
# How the words begin in German and French, ordinals included. In other languages a number stays in digits.
_WORDS = {
    "0": "null|zéro",
    "1": r"ein(?:e[mnrs]?|s)?\b|erst|une?\b|premi",
    "2": "zwei|beide|deux|second",
    "3": "drei|dritt|trois",
    "4": "vier|quatr",
    "5": "fünf|cinq",
    "6": "sechs|six",
    "7": r"sieb[et]|sept(?:\b|i)",
    "8": "acht|huit",
    "9": "neun|neu[fv]",
    "10": "zehn|dix",
    "11": "elf|onz",
    "12": "zwölf|douz",
}
_SIGNS = {
    "$": r"\$|dollar",
    "€": "€|eur",
    "£": "£|pfund|livre",
    "%": "%|prozent|pour ?cent",
    **dict.fromkeys("-−", r"[-−–] ?[$€£]?\d|minus|moins"),
}


def take_number(number: str, translation: str) -> str | None:
    """The translation less one mention of the number, so that each mention counts once; None if there is none."""
    if not all(re.search(_SIGNS[sign], translation, re.IGNORECASE) for sign in _SIGNS.keys() & set(number)):
        return None
    for spelling in _spellings(number.lower()):
        rest, found = re.subn(spelling, "…", translation, count=1, flags=re.IGNORECASE)
        if found:
            return rest
    return None


def _spellings(number: str) -> list[str]:
    digits = re.sub(r"^\D+|\D+$", "", number)
    # Thousands may be grouped in any way or none; other separators may change, but not vanish.
    whole, *rest = re.split(r"\D", re.sub(r",(?=\d{3}(?!\d))", "", digits))
    forms = [r"[.,\s']?".join(re.findall(r"\d{1,3}(?=(?:\d{3})*$)", whole))]
    tail = "".join(rf"(?:[.,:/-]| ?h ?| Uhr ){group}" for group in rest)
    if number.endswith(("pm", "p.m")) and len(whole) <= 2:
        forms.append(str(int(whole) + 12))
    if number.endswith("0s") and len(whole) == 4:
        forms.append(whole[2:])  # a decade
    spellings = [rf"(?<!\d)(?<!\d[.,]){form}{tail}(?![.,]?\d)" for form in forms]
    return spellings + ([rf"\b(?:{_WORDS[digits]})"] if digits in _WORDS else [])
