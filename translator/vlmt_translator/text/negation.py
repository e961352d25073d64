"""Whether a translation of English keeps its negation, and plainer words for one that a model missed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from vlmt_common.lexicon.entries import load_lexicon
from vlmt_translator.text.words import WORD, LanguagePair, zipf


class _Negations(NamedTuple):
    plain: re.Pattern[str]  # words that always negate
    loose: re.Pattern[str]  # what may render a negation
    prefixes: tuple[str, ...]
    doubled: re.Pattern[str] | None = None  # two that cancel


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_GERMAN_SUFFIX = r"\w{3,}(?:los|frei|sicher|fest|beständig|hemmend|echt)(?:e[mnrs]?)?\b"
_TARGETS = {
    "de": _Negations(
        _compiled(r"\b(?:nicht|kein(?:e[mnrs]?)?|nie|niemals)\b"),
        _compiled(
            rf"\b(?:nicht|kein|nie\b|niemal|niemand|nirgend|nein\b|ohne\b|weder|anti|non\b|no\b|not\b|kaum)"
            rf"|nackt|frei von|verbot|untersagt|\b{_GERMAN_SUFFIX}|-frei"
        ),
        ("un", "ent", "in", "il", "ir", "miss", "außer"),
        _compiled(rf"\bnicht[ -]?{_GERMAN_SUFFIX}"),
    ),
    "fr": _Negations(
        _compiled(r"\b(?:ne |n['’])(?:\S+ ){1,3}(?:pas|jamais)\b|\baucune?\b"),
        _compiled(
            r"\b(?:ne\b|n['’]|pas\b|non\b|sans\b|aucun|jamais|rien\b|ni\b|nul|anti|interdi|défense|exempt|nue?s?\b|no\b|not\b)"
        ),
        ("in", "im", "il", "ir", "dés", "dé", "mal", "mé"),
    ),
}
_PLAIN = _compiled(
    r"\b(?:not|no(?![.\w])|never|without|cannot|nobody|nothing|none|neither|nowhere|\w+-free)\b|n['’]t\b"
)
_IDIOM = _compiled(
    r"\bnot (?:only|to mention|far|until)|\bno (?:matter|doubt|later|less|more than)|\b(?:hands|feel)-free"
)
_IMPLIED = _compiled(
    r"\b(?:un|non|in|im|ir|il|dis|mis|anti)\w{3}|\wless\b|\b(?:non?|nor|free|few|only|bare\w*|hardly|off|out|lack\w*"
    r"|fail\w*|avoid\w*|except|empty|yet|[a-z]{2,6}nt|stop|keep|refus\w*|prohibit\w*|forbid\w*|away|alone)\b"
)
_NO_OPPOSITES = frozenset({"sense", "profit", "profits", "stop", "fiction"})  # other languages have words of their own
_PREFIXED = _compiled(
    r"\b(?:un(?P<un>[a-z]{3,})|non-?(?P<non>[a-z]{3,}))\b"
    r"(?P<object> (?:an?|the|his|her|their|my|your|our|its?|them)\b)?"
)


def negation_changed(source: str, translation: str, languages: LanguagePair) -> bool:
    negations = _TARGETS.get(languages.target)
    if languages.source != "en" or negations is None:
        return False
    if _PLAIN.search(source):
        return not _IDIOM.search(source) and not _negates(translation, negations, languages.target)
    if any(_prefixed(source)):
        doubled = negations.doubled and negations.doubled.search(translation)
        return bool(doubled) or not _negates(translation, negations, languages.target)
    return bool(negations.plain.search(translation)) and not _IMPLIED.search(source)


def spelled_out(source: str) -> str:
    """With "not", "anti-" or "-free" for each negating prefix."""
    for match in reversed(list(_prefixed(source))):
        stem = (match["un"] or match["non"]).lower()
        if match["non"] and match["non"].istitle() and not source.istitle():  # "non-Russian"
            continue
        if match["un"] or _is_adjective(stem):
            words = f"not {stem}"
        elif max(zipf(stem + end, "en") for end in ("ing", stem[-1] + "ing")) >= 3:
            words = f"anti-{stem}"
        elif any(sense.kind in ("food", "material") for sense, _ in load_lexicon().look_up(stem)):
            words = f"{stem}-free"
        else:
            continue
        end = match.end("un" if match["un"] else "non")
        source = source[: match.start()] + (words.capitalize() if match[0][0].isupper() else words) + source[end:]
    return re.sub(r"\b([Aa])n(?= not )", r"\1", source)


def _prefixed(source: str) -> Iterator[re.Match[str]]:
    """Adjectives alone: "unloaded the truck" undoes, and does not negate."""
    for match in _PREFIXED.finditer(source):
        stem = (match["un"] or match["non"]).lower()
        if match["non"]:
            if stem not in _NO_OPPOSITES and ("-" in match[0] or _is_adjective(stem) or zipf(stem, "en") >= 4):
                yield match
        elif not match["object"] and not stem.startswith(("der", "less", "like")) and _is_adjective(stem):
            yield match


def _is_adjective(word: str) -> bool:
    if zipf(word, "en") < 2.5:
        return False
    endings = ("ed", "en", "able", "ible", "ful", "al", "ic", "ive", "ous", "own", "orn", "paid", "made", "cut", "sold")
    stem = re.sub("y$", "i", word)
    return word.endswith(endings) or zipf(stem + "ly", "en") >= 3.3 or zipf(stem + "ness", "en") >= 1.8


def _negates(translation: str, negations: _Negations, language: str) -> bool:
    return bool(negations.loose.search(translation)) or any(
        word.startswith(prefix) and len(stem := word[len(prefix) :]) >= 4 and _is_negated_stem(word, stem, language)
        for word in WORD.findall(translation.lower())
        for prefix in negations.prefixes
    )


def _is_negated_stem(word: str, stem: str, language: str) -> bool:
    return not word.startswith(("unter", "unser", "inter")) and zipf(stem, language) >= 1.5
