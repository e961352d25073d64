"""A hint in the source, as in ``the | iron = das Bügeleisen | is hot``, and whether a translation has taken it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from vlmt_common.senses import Noun

RESERVED = "|="  # a model that takes hints never reads these in a user's text, nor writes them
_ARTICLES = {
    "de": {"m": "der", "f": "die", "n": "das", "p": "die"},
    "fr": {"m": "le", "f": "la", "p": "les"},
}
LANGUAGES = frozenset(_ARTICLES)
INFORMAL, LABEL = {"de": "du", "fr": "tu"}, "label"
_PREFIX = re.compile(r"^(?:\| = [^|=]* \| )+")
ENDING = re.compile(r"(?<=.{3})(?:e[mnrs]?|[sx]|al|aux)$")
WORD = re.compile(r"[^\W_]+")


def form(noun: Noun, is_plural: bool) -> str:
    return (is_plural and noun.plural) or noun.singular


def with_article(noun: Noun, is_plural: bool, language: str) -> str:
    """French is not elided, so that the article always tells the gender."""
    gender = "p" if "p" in noun.gender or (is_plural and noun.plural) else noun.gender
    return f"{_ARTICLES[language].get(gender, '')} {form(noun, is_plural)}".lstrip()


def hint(source: str, translation: str) -> str:
    return f"| {source} = {translation} |"


def has_hints(source: str) -> bool:
    return all(sign in source for sign in RESERVED)


def prefix(*notes: str) -> str:
    """Hints for a whole sentence, which go before it: ``INFORMAL``, ``LABEL``, or the name of an option."""
    return "".join(f"| = {note} | " for note in notes)


def prefix_length(source: str) -> int:
    return len(source) - len(_PREFIX.sub("", source))


def hinted_words(source: str) -> list[str]:
    """The translations' words, without the short ones that grammar decides."""
    translations = re.findall(r"= ([^|=]*) \|", source[prefix_length(source) :])
    return [word for each in translations for word in each.split() if len(word) > 3 or word.istitle()]


def without_hints(source: str) -> str:
    return re.sub(r"\| ([^|=]*) = [^|=]* \|", r"\1", source)


def replaced(sentence: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """With each span, given in order, replaced."""
    parts, done = [], 0
    for start, end, text in changes:
        parts += [sentence[done:start], text]
        done = end
    return "".join([*parts, sentence[done:]])


def uses(translation: str, term: str) -> bool:
    """Whether each word of the term is there, inflected or as part of a compound."""
    text = folded(translation)
    stems = [ENDING.sub("", word) for word in WORD.findall(folded(term))]
    return bool(stems) and all(
        re.search(re.escape(stem) if len(stem) > 3 else rf"(?:\b{stem}|{stem}\b)", text) for stem in stems
    )


def folded(text: str) -> str:
    """Without accents, since a German plural may add an umlaut."""
    decomposed = unicodedata.normalize("NFD", text.casefold().replace("œ", "oe"))
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))
