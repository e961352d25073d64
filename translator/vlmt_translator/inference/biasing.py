"""Contextual biasing: once the search has begun a hint's word, it favours the rest, which a model may misspell."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

# Added to the logit of a token inside a word, and of its last, which an ending may replace. On validation rows, a bonus
# for the first token too put words out of order, and larger ones dropped endings.
INNER, LAST = 3.0, 1.0


class Bias(NamedTuple):
    """Each field is [sentences, P]. A token gets its bonus after the one before it, until the two have been written."""

    before: Tensor
    tokens: Tensor
    bonuses: Tensor

    @classmethod
    def towards(cls, words: Sequence[Sequence[Sequence[int]]]) -> Bias | None:
        """From each sentence's words, as tokens. None if no word has two."""
        steps = [
            {pair: INNER if end < len(word) else LAST for word in own for end, pair in enumerate(pairwise(word), 2)}
            for own in words
        ]
        if not any(steps):
            return None
        rows = [torch.tensor([(*pair, bonus) for pair, bonus in own.items()]).reshape(-1, 3) for own in steps]
        before, tokens, bonuses = pad_sequence(rows, batch_first=True).unbind(2)
        return cls(before.long(), tokens.long(), bonuses)

    def after(self, history: Tensor, sentences: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Tokens and their bonuses, [B * K, P], for the beams' ``history`` [B, K, steps]."""
        before, tokens, bonuses = (each[list(sentences), None] for each in self)
        follows = before[..., None] == history[:, :, None]  # [B, K, P, steps]
        is_written = (follows[..., :-1] & (tokens[..., None] == history[:, :, None, 1:])).any(3)
        given = bonuses * (follows[..., -1] & ~is_written)
        return tokens.expand_as(given).flatten(0, 1), given.flatten(0, 1)
