"""Decoding on a CPU, where only the live beams are computed and stored.

Every step puts its beams' keys and values into one pool a layer. A beam is the list of its ancestors' rows in that
pool, so neither choosing new beams nor dropping a sentence copies a key, and padding is never read. A row that no live
beam descends from is used again.
"""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from vlmt_translator.modeling.layers import Attention
from vlmt_translator.modeling.transformer import Encoded, Transformer
from vlmt_translator.optimized.attention import attend, pooled
from vlmt_translator.optimized.unpadded import sentence_rows


class SparseDecoding:
    def __init__(self, network: Transformer, encoded: Encoded, beam: int) -> None:
        self._network = network
        self._layers = network.layers(network.decoder)
        real = encoded.bias[:, 0, 0] == 0
        states = encoded.states[real]
        self._memory = [pooled(*layer.cross.other(states)) for layer in self._layers]  # [2, rows, D]
        self._sources, self._sizes = sentence_rows(real)
        self._pools = [each.new_empty(2, len(states) + beam * len(real), each.shape[2]) for each in self._memory]
        self._ancestors = torch.zeros(len(real), 1, 0, dtype=torch.long)  # [B, K, steps] rows

    def step(self, tokens: Tensor, live: Tensor | None = None) -> Tensor:
        decoder, (sentences, beams) = self._network.decoder, tokens.shape
        chosen = torch.arange(tokens.numel()) if live is None else live
        new = self._free_rows(len(chosen), self._ancestors.expand(-1, beams, -1).flatten(0, 1)[chosen])
        newest = torch.zeros(tokens.numel(), dtype=torch.long).index_copy_(0, chosen, new)
        self._ancestors = torch.cat([self._ancestors.expand(-1, beams, -1), newest.view(sentences, beams, 1)], 2)
        places = torch.arange(self._ancestors.shape[2])
        ancestors, counts = self._ancestors.flatten(0, 1)[chosen], torch.full_like(chosen, len(places))
        heads = self._network.architecture.decoder_heads
        distances = decoder.distance_bias(places[-1:], places, both_ways=False).transpose(0, 1).expand(-1, heads, -1)
        sources, sizes = self._sources[chosen // beams], self._sizes[chosen // beams]
        no_bias = torch.zeros(1, heads, sources.shape[1])

        def self_attention(attention: Attention, pool: Tensor, states: Tensor) -> Tensor:
            query, key, value = attention.own(states)
            pool.index_copy_(1, new, pooled(key, value))
            return attend(attention, query, pool, ancestors, counts, distances)

        def cross_attention(attention: Attention, pool: Tensor, states: Tensor) -> Tensor:
            return attend(attention, attention.own(states)[0], pool, sources, sizes, no_bias)

        states = decoder.embedding_norm(decoder.embed(tokens.flatten()[chosen], places[-1:]))
        for layer, pool, memory in zip(self._layers, self._pools, self._memory, strict=True):
            states = layer(
                states, partial(self_attention, layer.attention, pool), partial(cross_attention, layer.cross, memory)
            )
        states = decoder.final_norm(states)
        return states.unflatten(0, tokens.shape) if live is None else states

    def logits(self, states: Tensor) -> Tensor:
        return self._network.logits(states)

    def _free_rows(self, count: int, in_use: Tensor) -> Tensor:
        """The lowest ones, so that the far end of a pool is never touched and takes no memory."""
        size = self._pools[0].shape[1]
        free = torch.ones(size + count, dtype=torch.bool).index_fill_(0, in_use.flatten(), False).nonzero()[:count, 0]
        if free[-1] >= size:
            for index, pool in enumerate(self._pools):
                self._pools[index] = pool.new_empty(2, size + max(size // 2, count), pool.shape[2])
                self._pools[index][:, :size] = pool
        return free

    def reorder(self, parents: Tensor) -> None:
        self._ancestors = self._ancestors.take_along_dim(parents[..., None], 1)

    def keep(self, order: Tensor) -> None:
        self._ancestors, self._sources, self._sizes = self._ancestors[order], self._sources[order], self._sizes[order]
