"""The encoder on a CPU, over tokens that lie one after another with no padding.

Each token is computed from its own sentence alone, so a result does not depend on its batch.
"""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from vlmt_translator.modeling.layers import Attention
from vlmt_translator.modeling.transformer import Encoded, Transformer
from vlmt_translator.optimized.attention import attend, pooled

_ROWS = 512  # slots that pass all layers together, so that their states stay in the cache


def sentence_rows(real: Tensor) -> tuple[Tensor, Tensor]:
    """Where each sentence's slots [B, L] lie once the padding is gone, and how many there are [B]."""
    sizes = real.sum(1)
    return (sizes.cumsum(0) - sizes)[:, None] + torch.arange(real.shape[1]), sizes


def encode_unpadded(network: Transformer, slots: Tensor, real: Tensor, placed: Tensor) -> Encoded:
    """As ``Transformer.encode``."""
    parts = zip(*(each.chunk(-(-int(real.sum()) // _ROWS)) for each in (slots, real, placed)), strict=True)
    states, paddings = zip(*(_encode(network, *part) for part in parts), strict=True)
    return Encoded(torch.zeros(slots.shape).index_put_((real,), torch.cat(states)), torch.cat(paddings))


def _encode(network: Transformer, slots: Tensor, real: Tensor, placed: Tensor) -> tuple[Tensor, Tensor]:
    padding, bias = network.encoder_bias(real, placed)
    bias = bias.expand(-1, network.architecture.encoder_heads, real.shape[1], -1).transpose(1, 2)[real]
    rows, sizes = (each[real.nonzero()[:, 0]] for each in sentence_rows(real))

    def self_attention(attention: Attention, states: Tensor) -> Tensor:
        query, key, value = attention.own(states)
        return attend(attention, query, pooled(key, value), rows, sizes, bias)

    states = network.encoder.embedding_norm(slots[real])
    for layer in network.layers(network.encoder):
        states = layer(states, partial(self_attention, layer.attention))
    return network.encoder.final_norm(states).float(), padding
