"""The encoder on a CPU, over tokens that lie one after another with no padding.

Each token is computed from its own sentence alone, so a result does not depend on its batch.
"""

from __future__ import annotations

import torch
from torch import Tensor

from vlmt_translator.modeling.transformer import Encoded, padding_bias
from vlmt_translator.optimized.attention import Visible, empty_pool
from vlmt_translator.optimized.stacks import Stacks, inner_width

_ROWS = 512  # slots that pass all layers together, so that their states stay in the cache


def sentence_rows(real: Tensor) -> tuple[Tensor, Tensor]:
    """Where each sentence's slots [B, L] lie once the padding is gone, and how many there are [B]."""
    sizes = real.sum(1)
    return (sizes.cumsum(0) - sizes)[:, None] + torch.arange(real.shape[1]), sizes


def encode_unpadded(stacks: Stacks, slots: Tensor, real: Tensor, placed: Tensor) -> Encoded:
    """As ``Transformer.encode``. In each sentence, the slots that have a position come first."""
    parts = zip(*(each.chunk(-(-int(real.sum()) // _ROWS)) for each in (slots, real, placed)), strict=True)
    states = torch.cat([_encode(stacks, *part) for part in parts])
    return Encoded(torch.zeros(slots.shape).index_put_((real,), states), padding_bias(real))


def _encode(stacks: Stacks, slots: Tensor, real: Tensor, placed: Tensor) -> Tensor:
    states, (sentences, places) = slots[real], real.nonzero().unbind(1)
    rows, sizes = (each[sentences] for each in sentence_rows(real))
    pool = empty_pool(1, len(states), inner_width(stacks.network.layers(stacks.network.encoder)[0].attention))
    own = Visible(pool, rows, sizes, places, placed.sum(1)[sentences] * placed[real])
    stacks.encoder(len(states), states=states, new=torch.arange(len(states)), **own.named("own"))
    return states
