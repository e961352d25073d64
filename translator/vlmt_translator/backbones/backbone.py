"""The backbone seam: a pretrained text-only translator as a tokeniser and a ``Transformer``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from vlmt_common.text.marks import MASK

if TYPE_CHECKING:
    from vlmt_translator.modeling.transformer import Transformer

_MASK = re.compile(rf"\s*{MASK}\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Conventions:
    """A backbone's special tokens and search habits."""

    prefix: tuple[int, ...]  # before every source, such as T5's task or Marian's target language
    source_end: int
    unknown: int  # in a source
    mask: int  # stands for a hidden word
    start: int  # the decoder's first input
    end: int
    banned: tuple[int, ...]  # never generated
    stop_when_full: bool = False  # fairseq stops at a beam's worth of endings, even if a running one scores better


class Tokeniser(Protocol):
    """Plain text to ids and back, without special tokens. Text that looks like a special token is not one."""

    def encode_source(self, text: str) -> list[int]: ...

    def encode_target(self, text: str) -> list[int]: ...

    def decode(self, tokens: Sequence[int]) -> str:
        """Target ids as detokenised text."""

    def source_pieces(self, tokens: Sequence[int]) -> list[str]:
        """A label for each id, special ones included. A piece that starts a word starts with a space."""

    def target_pieces(self, tokens: Sequence[int]) -> list[str]: ...


@dataclass(frozen=True)
class Backbone:
    network: Transformer
    tokeniser: Tokeniser
    conventions: Conventions

    def source_tokens(self, text: str) -> list[int]:
        """A whole encoder input, in which ``<mask>`` stands for a hidden word."""
        tokens = list(self.conventions.prefix)
        for index, part in enumerate(_MASK.split(text)):
            tokens += [self.conventions.mask] * bool(index) + (self.tokeniser.encode_source(part) if part else [])
        return [*tokens, self.conventions.source_end]

    def target_tokens(self, text: str) -> list[int]:
        return [*self.tokeniser.encode_target(text), self.conventions.end]
