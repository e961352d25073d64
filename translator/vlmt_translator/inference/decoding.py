"""Decoding one step at a time in torch's own operations, for a GPU and as the reference.

The beams of a sentence write their keys and values side by side into that sentence's cache, and each beam attends
only to the slots of its own ancestors. Choosing new beams therefore permutes a small mask and copies no keys.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from vlmt_translator.modeling.layers import Attention
from vlmt_translator.modeling.transfer import to_device
from vlmt_translator.modeling.transformer import Encoded, Transformer

_FIRST_STEPS = 24  # that the cache has room for; it doubles when they run out


class IncrementalDecoder(Protocol):
    def step(self, tokens: Tensor, live: Tensor | None = None) -> Tensor:
        """The decoder's states [B, K, D] after each beam's newest token [B, K].

        With ``live``, which counts through all B times K beams, they are [N, D] for those alone. The others end here.
        """

    def logits(self, states: Tensor) -> Tensor:
        """[..., V] of what follows."""

    def reorder(self, parents: Tensor) -> None:
        """Let each new beam [B, K] continue this old one of its sentence."""

    def keep(self, order: Tensor) -> None:
        """Go on with only these sentences, listed on the host. Those that keep their index cost nothing."""


def _attend(attention: Attention, kept: list[Tensor], bias: Tensor, states: Tensor) -> Tensor:
    """``kept`` holds the keys and the values. Self-attention first adds this step's."""
    query, *newest = attention.split(attention.own(states))
    slots = bias.shape[3]
    for cache, new in zip(kept, newest, strict=False):
        cache[:, :, slots - new.shape[2] : slots] = new
    return attention.out(attention.attend(query, kept[0][:, :, :slots], kept[1][:, :, :slots], bias))


def _with_room(kept: Iterable[Tensor], slots: int) -> list[Tensor]:
    """Copies of keys and values, in turn. A CPU multiplies by keys over twice as fast if they lie transposed."""
    copies = []
    for index, each in enumerate(kept):
        sentences, heads, filled, width = each.shape
        if index % 2 or each.is_cuda:
            copies.append(each.new_empty(sentences, heads, slots, width))
        else:
            copies.append(each.new_empty(sentences, heads, width, slots).mT)
        copies[-1][:, :, :filled] = each
    return copies


class Decoding:
    def __init__(self, network: Transformer, encoded: Encoded, beam: int) -> None:
        self._network = network
        self._layers = network.layers(network.decoder)
        # Keys and values, two entries a layer, each [B, H, slots, D / H]. A sentence's beams share the encoder's.
        memory = (each for layer in self._layers for each in layer.cross.split(layer.cross.other(encoded.states)))
        self._memory = _with_room(memory, encoded.states.shape[1])
        self._cache = _with_room((each[:, :, :0] for each in self._memory), beam * _FIRST_STEPS)
        self._padding = encoded.bias.to(self._memory[0].dtype)
        self._ancestry = encoded.bias.new_zeros(len(encoded.bias), 1, 0)  # [B, K, slots]: 0 or minus infinity
        self._places = torch.zeros(0, dtype=torch.long, device=network.device)  # each slot's position
        self._length = 0

    def step(self, tokens: Tensor, live: Tensor | None = None) -> Tensor:
        decoder = self._network.decoder
        sentences, beams = tokens.shape
        place = self._places.new_full((1,), self._length)
        self._length += 1
        self._places = torch.cat([self._places, place.expand(beams)])
        itself = self._ancestry.new_full((beams, beams), -math.inf).fill_diagonal_(0)
        self._ancestry = torch.cat([self._ancestry, itself.expand(sentences, -1, -1)], 2)
        if len(self._places) > self._cache[0].shape[2]:
            self._cache = _with_room(self._cache, 2 * self._cache[0].shape[2])
        bias = self._ancestry[:, None] + decoder.distance_bias(place, self._places, both_ways=False)
        bias = bias.to(self._padding.dtype)

        states = decoder.embedding_norm(decoder.embed(tokens, place))
        for index, layer in enumerate(self._layers):
            pair = slice(2 * index, 2 * index + 2)
            self_attention = partial(_attend, layer.attention, self._cache[pair], bias)
            cross_attention = partial(_attend, layer.cross, self._memory[pair], self._padding)
            states = layer(states, self_attention, cross_attention)
        return decoder.final_norm(states if live is None else states.flatten(0, 1)[live])

    def logits(self, states: Tensor) -> Tensor:
        return self._network.logits(states)

    def reorder(self, parents: Tensor) -> None:
        self._ancestry = self._ancestry.take_along_dim(parents[..., None], 1)

    def keep(self, order: Tensor) -> None:
        holes = (order != torch.arange(len(order))).nonzero()[:, 0]
        holes, movers, order = (to_device(each, self._network.device) for each in (holes, order[holes], order))
        for each in [*self._memory, *(each[:, :, : len(self._places)] for each in self._cache)]:
            each.index_copy_(0, holes, each.index_select(0, movers))
        self._memory, self._cache = ([each[: len(order)] for each in group] for group in (self._memory, self._cache))
        self._padding, self._ancestry = self._padding[order], self._ancestry[order]


class Guided:
    """Leans on the photo by exaggerating how it changes each log-probability, as in classifier-free guidance."""

    def __init__(self, seeing: IncrementalDecoder, blind: IncrementalDecoder, guidance: float) -> None:
        self._seeing, self._blind, self._guidance = seeing, blind, guidance

    def step(self, tokens: Tensor, live: Tensor | None = None) -> Tensor:
        # Log-probabilities are linear in the states but for a constant a row, which the search's softmax removes.
        blind, seeing = (each.step(tokens, live).float() for each in (self._blind, self._seeing))
        return torch.lerp(blind, seeing, self._guidance)

    def logits(self, states: Tensor) -> Tensor:
        return self._seeing.logits(states)

    def reorder(self, parents: Tensor) -> None:
        self._seeing.reorder(parents)
        self._blind.reorder(parents)

    def keep(self, order: Tensor) -> None:
        self._seeing.keep(order)
        self._blind.keep(order)
