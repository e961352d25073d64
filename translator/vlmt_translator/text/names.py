"""Names of people, places, brands and products in an English sentence.

Capitals alone are not enough, since titles, sellers and careless writers put them anywhere, and a word that is wrongly
kept stays English. So each rule asks for a second sign. ``names.yaml`` has the words.

Countries, seas and holidays are left to the model, which has the other language's names for them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vlmt_translator.text.words import acts_as_verb, common_zipf

_WORD = r"(?:Mc|O['’])?[A-ZÀ-Þ][a-zß-ÿ]+"
_RUN = re.compile(rf"(?<![\w'’-]){_WORD}(?: {_WORD})*(?!\w)")
_MINOR = frozenset("A An And As At By For From In Into Near Of On Or Over The To With".split())  # noqa: SIM905
_CREDIT = re.compile(
    r"(?:\b(?:photo|image|picture|credit|author|artist|model|designer)s?(?::| by) |© ?|\b(?:named|called) )$", re.I
)
_BY = re.compile(r"\bby $", re.IGNORECASE)
_AT_A_PLACE = re.compile(r"\b(?:in|at|near|from|to|of|on|over|off) $|, $", re.IGNORECASE)
_ARTICLE = re.compile(r"\b(?:an?|the|his|her|my|your|our|new|old) $", re.IGNORECASE)
_NO_PERSON = re.compile(r"\b(?:an?|the|in|colou?rs?|shade|scent|made of) $", re.IGNORECASE)
_NOUN_FOLLOWS = re.compile(r" (?!(?:is|are|was|has|and|or|in|on|at|of|to|with|for|by|from|that|who|\w+ing)\b)([a-z]+)")
_PREDICATE = re.compile(
    r"['’]s\b|, (?:\w+, )?(?:aged?|a|the|our) | (?:is|was|has|had|and (?:I|his|her)|\w+ed (?:an?|the|to|his|her))\b"
)
_LONGEST = 4  # words


@dataclass(frozen=True)
class _Lists:
    ambiguous: frozenset[str]
    given: frozenset[str]
    surnames: frozenset[str]
    honorifics: frozenset[str]
    known: frozenset[str]
    place_starts: frozenset[str]
    place_ends: frozenset[str]
    sure_place_ends: frozenset[str]
    translated: frozenset[str]
    descriptive: frozenset[str]


@dataclass(frozen=True)
class _Run:
    """Capitalised words in a row, and the little that stands on each side."""

    words: Sequence[str]
    before: str
    after: str
    first: bool  # in its sentence


def find_names(sentence: str) -> Iterator[tuple[int, int]]:
    words = [word for word in sentence.split() if word[0].isalpha() and word.capitalize() not in _MINOR]
    title = len(words) > 1 and all(word[0].isupper() for word in words)
    for start, run in _runs(sentence):
        for first, last in _in_title(run) if title else _in_sentence(run):
            begin = start + sum(len(word) + 1 for word in run.words[:first])
            yield begin, begin + len(" ".join(run.words[first:last]))


def _runs(sentence: str) -> Iterator[tuple[int, _Run]]:
    for match in _RUN.finditer(sentence):
        start, words = match.start(), list[str]()
        for word in [*match[0].split(), ""]:
            if word and word not in _MINOR:
                words.append(word)
                continue
            end = start + len(" ".join(words))
            if words:
                before = sentence[max(0, start - 16) : start]
                first = not any(map(str.isalpha, before)) or before.endswith((": ", '"', "“"))
                yield start, _Run(words, before, sentence[end : end + 32], first)
            start, words = end + bool(words) + len(word) + 1, []


def _in_sentence(run: _Run) -> list[tuple[int, int]]:
    lists, words = _lists(), run.words
    if found := _listed(run) or _credited(run):
        return found
    if run.first and not _begins_with_a_name(run):
        if len(words) == 1 or words[0] in lists.descriptive:
            return []
        if not _is_place(words):  # the first word has its capital anyway
            rest = _Run(words[1:], f"{words[0]} ", run.after, False)
            return [(first + 1, last + 1) for first, last in _in_sentence(rest)]
    if words[0] in lists.honorifics:
        return [(1, len(words))] if len(words) > 1 else []
    if len(words) > _LONGEST or _is_translated(words):
        return []
    if _is_given(words[0]) or re.search(r"\b(?:Mr|Mrs|Ms|Dr|Prof)\. $", run.before):
        named = run.first or len(words) > 1 or words[0] in lists.given or not _NO_PERSON.search(run.before)
    elif len(words) == 1:
        named = words[0] in lists.known
    else:
        noun = _NOUN_FOLLOWS.match(run.after)
        brand = _ARTICLE.search(run.before) and noun and not acts_as_verb(noun[1])
        named = _is_place(words) or (words[0] not in lists.descriptive and bool(brand or _BY.search(run.before)))
    return [(0, len(words))] if named else []


def _in_title(run: _Run) -> list[tuple[int, int]]:
    lists, words = _lists(), run.words
    if found := _listed(run) or _credited(run):
        return found
    alone = run.first and not run.after.strip() and words[-1] in lists.sure_place_ends
    if (alone or _AT_A_PLACE.search(run.before)) and len(words) <= 3 and _is_place(words) and not _is_translated(words):
        return [(0, len(words))]
    for index, word in enumerate(words):
        following = words[index + 1] if index + 1 < len(words) else ""
        if word in lists.honorifics and following and (following in lists.surnames or _is_given(following)):
            return [(index + 1, index + 2)]
        if _is_given(word) and following and _is_surname(following):
            return [(index, index + 2)]
        if word in lists.given:
            return [(index, index + 1)]
    beside = re.match(r" [Aa]nd (\w+)", run.after) or re.search(r"(\w+) [Aa]nd $", run.before)
    paired = beside is not None and _is_given(beside[1]) and _is_given(words[0])
    portrayed = len(words) <= 2 and _is_given(words[0]) and re.search("(?:portrait of|by) $", run.before, re.IGNORECASE)
    return [(0, len(words))] if portrayed else [(0, 1)] if paired else []


def _listed(run: _Run) -> list[tuple[int, int]]:
    for length in (3, 2):
        for first in range(len(run.words) - length + 1):
            if " ".join(run.words[first : first + length]) in _lists().known:
                return [(first, first + length)]
    return []


def _credited(run: _Run) -> list[tuple[int, int]]:
    return [(0, len(run.words))] if len(run.words) <= 3 and _CREDIT.search(run.before) else []


def _begins_with_a_name(run: _Run) -> bool:
    """A given name is one here if a surname, a second name or a verb follows."""
    lists, (word, *rest) = _lists(), run.words
    if word in lists.given or word in lists.honorifics:
        return True
    if word not in lists.ambiguous or rest:
        return word in lists.ambiguous and (_is_surname(rest[0]) or not _NOUN_FOLLOWS.match(run.after))
    verb = re.match(r" ([a-z]+s)\b", run.after)
    return bool(
        re.match(r"(?:,| and) [A-Z]", run.after) or _PREDICATE.match(run.after) or (verb and acts_as_verb(verb[1]))
    )


def _is_given(word: str) -> bool:
    return word in _lists().given or word in _lists().ambiguous


def _is_surname(word: str) -> bool:
    return word in _lists().surnames or word in _lists().given


def _is_place(words: Sequence[str]) -> bool:
    lists = _lists()
    starts = words[0] in lists.place_starts and (words[0] != "New" or _is_proper(words[-1]))
    return len(words) > 1 and (starts or words[-1] in lists.place_ends)


def _is_proper(word: str) -> bool:
    """For "New York" and not "New Arrivals": other languages use the word as much as English does."""
    return common_zipf(word, "en") - min(common_zipf(word, each) for each in ("de", "fr")) < 0.9


def _is_translated(words: Sequence[str]) -> bool:
    translated = _lists().translated
    return " ".join(words) in translated or any(word in translated and not _is_given(word) for word in words)


@cache
def _lists() -> _Lists:
    import yaml
    from babel import Locale

    read = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
    lists = {key: frozenset(each.strip() for each in words.split(",")) for key, words in read.items()}
    english = Locale("en")
    dates = (*english.months["format"]["wide"].values(), *english.days["format"]["wide"].values())
    languages = (name for code, name in english.languages.items() if len(code) == 2)
    lists["translated"] |= {*dates, *languages, *english.territories.values()}
    return _Lists(**lists)
