"""Decoding on a CPU, where only the live beams are computed and stored.

Every step puts its beams' keys and values into one pool a layer. A beam is the list of its ancestors' rows in that
pool, so neither choosing new beams nor dropping a sentence copies a key, and padding is never read. A row that no live
beam descends from is used again.
"""

from __future__ import annotations

import torch
from torch import Tensor

from vlmt_translator.modeling.transformer import Encoded
from vlmt_translator.optimized.attention import Visible, empty_pool, pool_named
from vlmt_translator.optimized.stacks import Stacks, inner_width
from vlmt_translator.optimized.unpadded import sentence_rows


class SparseDecoding:
    def __init__(self, stacks: Stacks, encoded: Encoded, beam: int) -> None:
        self._network, self._step = stacks.network, stacks.decoder
        layers, real = self._network.layers(self._network.decoder), encoded.bias[:, 0, 0] == 0
        states = encoded.states[real]
        self._memory = empty_pool(len(layers), len(states), inner_width(layers[0].cross))
        stacks.sources(len(states), states=states, new=torch.arange(len(states)), **pool_named("source", self._memory))
        self._sources, self._sizes = sentence_rows(real)
        self._pool = empty_pool(len(layers), len(states) + beam * len(real), inner_width(layers[0].attention))
        self._ancestors = torch.zeros(len(real), 1, 0, dtype=torch.long)  # [B, K, steps] rows

    def step(self, tokens: Tensor, live: Tensor | None = None) -> Tensor:
        decoder, (sentences, beams) = self._network.decoder, tokens.shape
        chosen = torch.arange(tokens.numel()) if live is None else live
        new = self._free_rows(len(chosen), self._ancestors.expand(-1, beams, -1).flatten(0, 1)[chosen])
        newest = torch.zeros(tokens.numel(), dtype=torch.long).index_copy_(0, chosen, new)
        self._ancestors = torch.cat([self._ancestors.expand(-1, beams, -1), newest.view(sentences, beams, 1)], 2)
        counts, sentence = torch.full_like(chosen, self._ancestors.shape[2]), chosen // beams
        own = Visible(self._pool, self._ancestors.flatten(0, 1)[chosen], counts, counts - 1, counts)
        source = Visible(self._memory, self._sources[sentence], self._sizes[sentence], counts, torch.zeros_like(counts))
        states = decoder.embed(tokens.flatten()[chosen], own.places[:1])
        self._step(len(chosen), states=states, new=new, **own.named("own"), **source.named("source"))
        return states.unflatten(0, tokens.shape) if live is None else states

    def logits(self, states: Tensor) -> Tensor:
        return self._network.logits(states)

    def _free_rows(self, count: int, in_use: Tensor) -> Tensor:
        """The lowest ones, so that the far end of a pool is never touched and takes no memory."""
        layers, size, width = self._pool.shape
        free = torch.ones(size + count, dtype=torch.bool).index_fill_(0, in_use.flatten(), False).nonzero()[:count, 0]
        if free[-1] >= size:
            filled, self._pool = self._pool, self._pool.new_empty(layers, size + max(size // 2, count), width)
            self._pool[:, :size] = filled
        return free

    def reorder(self, parents: Tensor) -> None:
        self._ancestors = self._ancestors.take_along_dim(parents[..., None], 1)

    def keep(self, order: Tensor) -> None:
        self._ancestors, self._sources, self._sizes = self._ancestors[order], self._sources[order], self._sizes[order]
