"""Capitals and Title Case into the ordinary case that models are trained on.

The vocabulary is the dictionary: a word's usual spelling is the one that takes the fewest tokens.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from vlmt_translator.text.alphabet import Alphabet
from vlmt_translator.text.words import common_zipf

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)*")
_CAPITALS = re.compile(r"(?<![\w'’])[A-Z]+(?:[-'’ ,]{1,2}[A-Z]+)*(?!\w)")
_ON_A_SIGN = re.compile(r"\b((?:says?|saying|reads?|reading|marked|labell?ed) )([A-Z]{2,}(?:[ '’-][A-Z]+)*)(?!\w)")
_AS_WRITTEN = frozenset({"I", "US", "LED"})  # the vocabulary would take these for other words
_VOWEL = re.compile(r"[AEIOUY]|[^A-Z'’]")


def ordinary_case(sentence: str, alphabet: Alphabet, title: bool) -> str:
    if alphabet.lowercase:
        return sentence
    if sentence.isupper():
        changed = _respelled(sentence, alphabet, str.isupper)
    else:
        changed = _respelled(sentence, alphabet, _is_capitalised) if title else sentence
        changed = _CAPITALS.sub(
            lambda run: _respelled(run[0], alphabet, str.isupper) if _is_shouted(run[0], alphabet) else run[0], changed
        )
    first = _WORD.search(sentence)
    if first and first.start() <= 1 and first[0][0].isupper():
        return changed[: first.start()] + first[0][0] + changed[first.start() + 1 :]
    return changed


def quoted_signs(sentence: str) -> str:
    """Capitals are what shows that words are quoted from a sign, so these get quotation marks before they lose them."""
    return _ON_A_SIGN.sub(r'\1"\2"', sentence)


def _is_shouted(run: str, alphabet: Alphabet) -> bool:
    """Whether some word of it is a common one, which an acronym is not."""
    count = alphabet.count_tokens
    return any(len(word) > 2 and _is_common(word, count(word.lower()), count(word)) for word in _WORD.findall(run))


def _is_common(word: str, small_tokens: int, capital_tokens: int) -> bool:
    """Where the vocabulary does not tell, only an everyday word is surely no acronym, as RAM and PIN are."""
    if small_tokens == 1 < capital_tokens:
        return True
    return small_tokens <= capital_tokens and common_zipf(word, "en") >= (4.7 if capital_tokens == 1 else 4.2)


def _is_capitalised(word: str) -> bool:
    return word == word.capitalize()


def _respelled(text: str, alphabet: Alphabet, chosen: Callable[[str], bool]) -> str:
    def usual(match: re.Match[str]) -> str:
        word = match[0]
        if not chosen(word) or word in _AS_WRITTEN or (word.isupper() and not _VOWEL.search(word)):
            return word
        if len(word) == 1:
            return "a" if word == "A" and text[match.end() : match.end() + 1] == " " else word
        spellings = [word.lower(), word.capitalize()]
        if word.isupper() and (len(word) <= 4 or alphabet.count_tokens(word) == 1):  # it may be an acronym
            spellings.append(word)
        return min([each for each in spellings if alphabet.reads(each)] or [word], key=alphabet.count_tokens)

    return _WORD.sub(usual, text)
