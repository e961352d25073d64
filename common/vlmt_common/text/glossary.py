"""Finding a glossary's terms in a row, in time that does not depend on how many there are."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vlmt_common.lexicon.english import has_plural, plural, verb_forms

_TOKEN = re.compile(r"\w+|[\S\n]")
# How a German or French infinitive looks. So do some other words, which the translator tells apart.
INFINITIVE = re.compile(r"(?:\S+ )*[a-zäöüß]+[elr]n|(?:s['’]|se )?[a-zà-ÿ]+(?:er|ir|re)(?: .*)?")


class Term(NamedTuple):
    """An entry where a text has it."""

    start: int
    end: int
    translation: str
    is_plural: bool = False
    is_verb: bool = False  # it was given with "to"
    is_conjugated: bool = False  # it was not, and is found in a form that only a verb has


@dataclass(slots=True)
class _Node:
    following: dict[str, _Node] = field(default_factory=dict)
    entries: list[tuple[str, Term]] = field(default_factory=list)  # the spellings that end here


class Glossary:
    """A term matches whole words. Its capitals must be there; its small letters match either case."""

    def __init__(self, entries: Iterable[tuple[str, str]], inflected: bool = False) -> None:
        """With ``inflected``, a translated English term matches in all its forms, and with or without hyphens."""
        self._root, self.inflected = _Node(), inflected
        given = [tuple(unicodedata.normalize("NFC", each).strip() for each in entry) for entry in entries]
        listed = [(term, Term(0, 0, fixed or term)) for term, fixed in given]
        forms = [form for term, fixed in given if inflected and fixed not in ("", term) for form in _forms(term, fixed)]
        # Of "Apple" and "apple", the one with capitals is tried first, and any that is listed before another's form.
        for spellings in (listed, forms):
            for spelling, term in sorted(spellings, key=lambda entry: -sum(map(str.isupper, entry[0]))):
                node = self._root
                for token in _TOKEN.findall(spelling):
                    node = node.following.setdefault(_folded(token), _Node())
                node.entries.append((spelling, term))

    def find(self, text: str, fits: Callable[[str, Term], bool] | None = None) -> Iterator[Term]:
        """Without overlap: the longest of those that begin at one word and that ``fits`` allows."""
        done = 0
        for term in self.candidates(text):
            if term.start >= done and (fits is None or fits(text, term)):
                done = term.end
                yield term

    def candidates(self, text: str) -> Iterator[Term]:
        """By their start, the longest first."""
        if not self._root.following:
            return
        tokens = list(_TOKEN.finditer(text))
        folded = [_folded(token[0]) for token in tokens]
        for first, token in enumerate(tokens):
            node, found = self._root, list[Term]()
            for last in range(first, len(tokens)):
                if folded[last] not in node.following:
                    break
                node = node.following[folded[last]]
                found[:0] = _placed(text, token.start(), tokens[last].end(), node.entries)
            yield from found


def _forms(term: str, fixed: str) -> Iterator[tuple[str, Term]]:
    may_be_verb, plain = bool(INFINITIVE.fullmatch(fixed)), Term(0, 0, fixed)
    if may_be_verb and term.lower().startswith("to "):
        yield from ((form, plain._replace(is_verb=True)) for form in (term[3:], *verb_forms(term[3:])))
        return
    for spelling in dict.fromkeys([term, term.replace("-", " "), term.replace(" ", "-")]):
        if spelling != term:
            yield spelling, plain
        if has_plural(spelling):
            yield plural(spelling), plain._replace(is_plural=True)
    if may_be_verb:
        yield from ((form, plain._replace(is_conjugated=True)) for form in verb_forms(term))


def _folded(token: str) -> str:
    return token.lower().replace("’", "'")


def _placed(text: str, start: int, end: int, entries: list[tuple[str, Term]]) -> Iterator[Term]:
    found = text[start:end]
    for spelling, term in entries:
        letters = zip("".join(spelling.split()), "".join(found.split()), strict=False)
        if all(theirs.isupper() for ours, theirs in letters if ours.isupper()):
            yield Term(start, end, found if term.translation == spelling else term.translation, *term[3:])
