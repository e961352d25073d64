"""T5's text as ids and back, with the letters that its vocabulary lacks.

In training targets, what would be lost becomes Ae, Oe, oe or the letter without its accent.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_RESPELLED = {"Ä": "Ae", "Ö": "Oe", "ẞ": "SS", "Æ": "Ae", "æ": "ae", "Œ": "Oe", "œ": "oe"}  # others lose an accent
# What follows the first letter of German words. The longer match wins: Öl but Älter, Äste but Österreich.
_AFTER = {
    "Ä": re.compile(
        r"bt|c[hk]|der|ff[ci]|g[äiy]|hn|hre|lte[rs]|mt|n[dg]|o[ln]|pf|qu|r[abgmsz]|s[cot]|t[hnz]|u[gsß]|xt"
    ),
    "Ö": re.compile(r"d[eilny]|f[eft]|hr|ko(?!da)|ku|lterm|l|no|rt|se|sterr|stl|stro|tzi|BB|PNV|VP"),
}
_LOOK_AHEAD = 6  # characters, and so tokens at most, that those patterns read


def _umlaut(parts: Sequence[str], place: int) -> str:
    """The capital that starts a German word at this place among letters or pieces, or nothing."""
    if place and parts[place - 1][-1:].isalpha():
        return ""
    rest = "".join(parts[place + 1 : place + 1 + _LOOK_AHEAD])
    matches = [(match.end(), letter) for letter, after in _AFTER.items() if (match := after.match(rest))]
    return max(matches)[1] if matches else ""


class T5Tokeniser:
    """T5 learned German with the unknown token for Ä and Ö, so there it is allowed, and read back as one of them.

    Forbidding it gives "Künsten" for "Ärmeln".
    """

    def __init__(self, tokenizer: Tokenizer, *, german: bool = False) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True
        self._tokenizer = tokenizer
        self.unknown = tokenizer.token_to_id("<unk>")
        self.specials = frozenset(id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special)
        self._writes_umlauts = german and self.unknown in self.encode_source("Ä")
        self.unwritten = self.specials - {self.unknown} if self._writes_umlauts else self.specials

    def encode_source(self, text: str) -> list[int]:
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [self.unknown if token in self.specials else token for token in ids]

    def encode_target(self, text: str) -> list[int]:
        """A letter that would not be read back is respelled, or the model would learn to drop it."""
        tokens = self.encode_source(text)
        if self.unknown not in tokens:
            return tokens
        text = unicodedata.normalize("NFC", text)
        return self.encode_source("".join(self._writable(text, place) for place in range(len(text))))

    def _writable(self, text: str, place: int) -> str:
        character = text[place]
        if self._writes_umlauts and character == _umlaut(text, place):
            return character
        if self.unknown not in self.encode_source(character):
            return character
        return _RESPELLED.get(character) or unicodedata.normalize("NFD", character)[0]

    def decode(self, tokens: Sequence[int]) -> str:
        if not self._writes_umlauts or self.unknown not in tokens:
            return str(self._tokenizer.decode(list(tokens))).strip()
        return "".join(self.target_pieces([token for token in tokens if token not in self.unwritten])).strip()

    def source_pieces(self, tokens: Sequence[int]) -> list[str]:
        pieces = [(self._tokenizer.id_to_token(token) or "").replace("▁", " ") for token in tokens]
        return [f" {piece}" if token in self.specials else piece for token, piece in zip(tokens, pieces, strict=True)]

    def target_pieces(self, tokens: Sequence[int]) -> list[str]:
        pieces = self.source_pieces(tokens)
        if not self._writes_umlauts:
            return pieces
        return [_umlaut(pieces, at) if token == self.unknown else pieces[at] for at, token in enumerate(tokens)]
