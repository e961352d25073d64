"""Finding a glossary's terms in a row, in time that does not depend on how many there are."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from vlmt_common.lexicon.english import has_plural, plural

_TOKEN = re.compile(r"\w+|[\S\n]")


@dataclass(slots=True)
class _Node:
    following: dict[str, _Node] = field(default_factory=dict)
    entries: list[tuple[str, str]] = field(default_factory=list)  # terms that end here, with their translations


class Glossary:
    """A term matches whole words. Its capitals must be there; its small letters match either case."""

    def __init__(
        self, entries: Iterable[tuple[str, str]], hint: Callable[[str, str, bool], str | None] | None = None
    ) -> None:
        """``hint`` is for a model that inflects terms, which then match in the plural too.

        It writes the model's input from the words found, their translation, and whether they are a plural.
        """
        self._root, self._hint, given = _Node(), hint, dict(entries)
        translated = {term.strip(): fixed for term, fixed in given.items() if hint and fixed.strip() not in ("", term)}
        listed = {term.lower() for term in given}
        plurals = {plural(term): fixed for term, fixed in translated.items() if has_plural(term)}
        plurals = {term: fixed for term, fixed in plurals.items() if term.lower() not in listed}
        self._plurals, entries = {term.lower() for term in plurals}, (given | plurals).items()
        # Of "Apple" and "apple", the one with capitals is tried first.
        for entry in sorted(entries, key=lambda entry: -sum(map(str.isupper, entry[0]))):
            term, fixed = (unicodedata.normalize("NFC", each).strip() for each in entry)
            node = self._root
            for token in _TOKEN.findall(term):
                node = node.following.setdefault(_folded(token), _Node())
            node.entries.append((term, fixed or term))

    def hint(self, found: str, fixed: str) -> str | None:
        """None for a term that is to come out exactly as it is written."""
        return self._hint(found, fixed, found.lower() in self._plurals) if self._hint and found != fixed else None

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and translation of each term, taking the longest where several begin at one word."""
        if not self._root.following:
            return
        tokens = list(_TOKEN.finditer(text))
        folded = [_folded(token[0]) for token in tokens]
        done = 0
        for first, token in enumerate(tokens):
            if token.start() < done:
                continue
            node, longest = self._root, None
            for last in range(first, len(tokens)):
                if folded[last] not in node.following:
                    break
                node, end = node.following[folded[last]], tokens[last].end()
                if node.entries and (fixed := _translation(text[token.start() : end], node.entries)):
                    longest = (token.start(), end, fixed)
            if longest:
                done = longest[1]
                yield longest


def _folded(token: str) -> str:
    return token.lower().replace("’", "'")


def _translation(found: str, entries: list[tuple[str, str]]) -> str | None:
    for term, fixed in entries:
        letters = zip("".join(term.split()), "".join(found.split()), strict=False)
        if all(theirs.isupper() for ours, theirs in letters if ours.isupper()):
            return found if fixed == term else fixed
    return None
