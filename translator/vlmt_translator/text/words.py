"""How common a word is in a language, by the lists of wordfreq."""

from __future__ import annotations

import gzip
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import msgpack
import numpy as np

WORD = re.compile(r"[^\W\d_]+")
COMMON = 3.0  # once in a million words, where wordfreq's small lists end
_UNSPACED = frozenset({"zh", "ja", "ko"})  # their lists need a word segmenter
_COMPOUNDING = frozenset({"de", "nl", "sv", "da", "nb", "is", "fi", "hu"})
_GERMAN_ENDING = re.compile("e[mnrs]?$")  # the lists lack some forms of rare adjectives
_LINKS = ("s", "n", "en", "es", "er", "e")  # between the parts of a compound


class LanguagePair(NamedTuple):
    """Codes without script or region."""

    source: str
    target: str


def has_list(language: str) -> bool:
    return language not in _UNSPACED and bool(_frequencies(language, "small"))


def common_zipf(word: str, language: str) -> float:
    """The base-10 logarithm of a common word's uses in a billion words, and 0 for any other."""
    return _frequencies(language, "small").zipf(word)


def zipf(word: str, language: str) -> float:
    """The same for rare words too. Their list is loaded only for the first word that needs it."""
    return common_zipf(word, language) or _frequencies(language, "large").zipf(word)


@lru_cache(maxsize=20_000)
def exists(word: str, language: str) -> bool:
    """Whether it has been seen, or is a compound of what has. Without a list of rare words, any word may exist."""
    if zipf(word, language) or not _frequencies(language, "large"):
        return True
    if language == "de" and word[:2].lower() == "un" and zipf(word[2:], language) >= 2:
        return True
    if language == "de" and (stem := _GERMAN_ENDING.sub("", word)) != word and word.islower():
        return any(zipf(stem + ending, language) for ending in ("", "e", "en")) or _is_compound(word, language)
    return language in _COMPOUNDING and len(word) <= 40 and _is_compound(word, language)


def acts_as_verb(word: str) -> bool:
    """Whether an English word in -s has a past or a participle that is as frequent as itself."""
    stem = word.removesuffix("s").removesuffix("e")
    forms = (stem + "ed", stem + "ing", stem + stem[-1:] + "ing")
    return (
        word.endswith("s") and max(common_zipf(each, "en") for each in forms) >= max(common_zipf(word, "en"), 3) - 0.2
    )


def _is_compound(word: str, language: str) -> bool:
    for cut in range(3, len(word) - 2):
        first, last = word[:cut], word[cut:]
        stems = [first, first + "e", first + "en", *(first.removesuffix(link) for link in _LINKS)]
        if any(_is_part(stem, language) for stem in stems) and (
            _is_part(last, language) or (len(last) >= 8 and exists(last, language))
        ):
            return True
    return False


def _is_part(word: str, language: str) -> bool:
    """The lists hold every short run of letters, so a short part has to be a frequent one."""
    return len(word) >= 3 and zipf(word, language) >= {3: 4.0, 4: 3.3, 5: 2.5}.get(len(word), 2.0)


class _WordList:
    """Words by their hashes. As a dictionary, the German list alone would take over 100 MB."""

    def __init__(self, by_centibel: Iterable[Sequence[str]]) -> None:
        """List N has the words whose frequency is 10 to the power of -N / 100."""
        lists = [np.fromiter(map(hash, each), np.int64, len(each)) for each in by_centibel]
        hashes = np.concatenate([np.zeros(0, np.int64), *lists])
        centibels = np.repeat(np.arange(len(lists), dtype=np.int16), [len(each) for each in lists])
        order = hashes.argsort()
        self._hashes, self._centibels = hashes[order].data, centibels[order].data

    def __len__(self) -> int:
        return len(self._hashes)

    def zipf(self, word: str) -> float:
        place = bisect_left(self._hashes, key := hash(word.casefold()))
        return 9 - self._centibels[place] / 100 if place < len(self) and self._hashes[place] == key else 0.0


@cache
def _frequencies(language: str, size: str) -> _WordList:
    import wordfreq

    path = wordfreq.available_languages(size).get(language)
    return _WordList(_read_lists(path) if path else [])


def _read_lists(path: str) -> Iterator[list[str]]:
    """As ``wordfreq.read_cBpack``, a list at a time. Python would not give back the memory of all words at once."""
    with gzip.open(path) as file:
        unpacker = msgpack.Unpacker(file)
        count = unpacker.read_array_header()
        unpacker.skip()  # the format's name and version
        for _ in range(count - 1):
            yield unpacker.unpack()
