"""What a model's tokeniser can read, found by asking it."""

from __future__ import annotations

import unicodedata

from vlmt_translator.backbones.backbone import Tokeniser

# Typography, which a translation is free to restyle, and what to write for a model that lacks it.
PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛´ʼ‹›", "'"),
    **dict.fromkeys("“”„‟«»", '"'),
    **dict.fromkeys("‐‑‒–—―", "-"),
    **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "…ﬀﬁﬂﬃﬄﬅﬆ"},
    **dict.fromkeys("\xad\u200b\u200e\u200f\u2060\ufeff", ""),
}
# T5 has a few Cyrillic letters, and cannot read the words that they happen to spell.
_SCRIPTS = {"CYRILLIC": "абвгдежзклмнопрстуфхцчш", "GREEK": "αβγδεζηθικλμνξοπρστυφχω"}


class Alphabet:
    def __init__(self, tokeniser: Tokeniser, unknown: int, lowercase: bool) -> None:
        self.lowercase = lowercase
        self._tokeniser, self._unknown = tokeniser, unknown
        self._readable: set[str] = set()
        self._unreadable: set[str] = set()

    def unreadable(self, text: str) -> set[str]:
        """The characters that would reach the model as the unknown token, as other characters, or not at all."""
        doubtful = set(text) - self._readable
        for character in doubtful - self._unreadable:
            script = "" if character.isascii() else _SCRIPTS.get(unicodedata.name(character, "").split(" ")[0], "")
            (self._readable if all(map(self._reads, character + script)) else self._unreadable).add(character)
        return doubtful - self._readable

    def simplified(self, text: str) -> str:
        """With single spaces, and with only such typography as the model can read."""
        if not text.isascii():
            text = text.translate({ord(each): PLAIN_FORMS[each] for each in self.unreadable(text) & PLAIN_FORMS.keys()})
        return " ".join(text.split())

    def count_tokens(self, text: str) -> int:
        return len(self._tokeniser.encode_source(text.lower() if self.lowercase else text))

    def _reads(self, character: str) -> bool:
        if character.isspace():
            return True
        if unicodedata.category(character).startswith("C"):
            return False
        seen = character.lower() if self.lowercase else character
        tokens = self._tokeniser.encode_source(f"{seen} {seen}{seen}")  # BPE has other pieces inside a word
        # Moses escapes some ASCII characters, so their pieces do not show them.
        return self._unknown not in tokens and (
            seen.isascii() or seen in "".join(self._tokeniser.source_pieces(tokens))
        )
