"""The one encoder-decoder that every backbone's weights are loaded into.

A backbone hands over its weights under these names, with ``.weight`` and, where it has one, ``.bias``:

    encoder.embedding, decoder.embedding, output          the same tensor object wherever they are tied
    STACK.positions                                       a table [positions, D], row 0 for the first token; or
    STACK.distances                                       T5's relative bias [buckets, H]
    STACK.layers.N.attention.{query,key,value,out}        and attention_norm
    decoder.layers.N.cross.{query,key,value,out}          and cross_norm
    STACK.layers.N.feed.{up,down}, optionally feed.gate   and feed_norm
    STACK.embedding_norm, STACK.final_norm                optional
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from vlmt_translator.modeling.layers import Architecture, Layer, Weights, below, linear, norm


@dataclass(frozen=True)
class Encoded:
    states: Tensor  # [B, L, D]
    bias: Tensor  # [B, 1, 1, L]: minus infinity on padding


def padding_bias(real: Tensor) -> Tensor:
    """[B, 1, 1, L], from the slots [B, L] that are no padding."""
    return torch.where(real, 0.0, -math.inf)[:, None, None, :]


class Stack(nn.Module):
    """The encoder or the decoder."""

    positions: Tensor | None

    def __init__(self, weights: Weights, embedding: nn.Parameter, heads: int, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.embedding = embedding
        self.register_buffer("positions", weights.get("positions.weight"), persistent=False)
        self.distances = nn.Parameter(weights["distances.weight"]) if "distances.weight" in weights else None
        count = len({name.split(".")[0] for name in below(weights, "layers")})
        self.layers = nn.ModuleList(Layer(below(weights, f"layers.{n}"), heads, architecture) for n in range(count))
        self.embedding_norm, self.final_norm = (
            norm(found, architecture) if (found := below(weights, name)) else nn.Identity()
            for name in ("embedding_norm", "final_norm")
        )
        self.dropout = nn.Dropout(0.0)

    def words(self, tokens: Tensor) -> Tensor:
        return functional.embedding(tokens, self.embedding).float() * self.architecture.embedding_scale

    def embed(self, tokens: Tensor, places: Tensor) -> Tensor:
        """Word plus position embedding: ``We(X) + Pe(X)``."""
        return self.words(tokens) if self.positions is None else self.words(tokens) + self.positions[places]

    def distance_bias(self, queries: Tensor, keys: Tensor, both_ways: bool) -> Tensor:
        """The attention bias [H or 1, queries, keys] between two lists of positions."""
        if self.distances is None:
            return torch.zeros(1, len(queries), len(keys), device=queries.device)
        offsets = keys[None, :] - queries[:, None]
        buckets = len(self.distances) // 2 if both_ways else len(self.distances)
        distance = offsets.abs() if both_ways else (-offsets).clamp(min=0)
        exact = buckets // 2  # nearer distances have a bucket each; the rest share them on a log scale
        growth = torch.log(distance.clamp(min=1) / exact) / math.log(self.architecture.max_distance / exact)
        bucket = torch.where(distance < exact, distance, (exact + (growth * (buckets - exact)).long()))
        bucket = bucket.clamp(max=buckets - 1) + (buckets * (offsets > 0) if both_ways else 0)
        return functional.embedding(bucket, self.distances).permute(2, 0, 1).contiguous()


class Transformer(nn.Module):
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__()
        self.architecture = architecture
        tables = [weights[f"{name}.weight"] for name in ("encoder.embedding", "decoder.embedding", "output")]
        tied = {id(table): nn.Parameter(table.detach().float()) for table in tables}
        source, target, output = (tied[id(table)] for table in tables)
        weights = {name: value.detach().float() for name, value in weights.items() if id(value) not in tied}
        self.encoder = Stack(below(weights, "encoder"), source, architecture.encoder_heads, architecture)
        self.decoder = Stack(below(weights, "decoder"), target, architecture.decoder_heads, architecture)
        self.output = linear(output, weights.get("output.bias"))
        self.eval()

    @property
    def width(self) -> int:
        return self.encoder.embedding.shape[1]

    @property
    def device(self) -> torch.device:
        return self.encoder.embedding.device

    def embed(self, tokens: Tensor) -> Tensor:
        """Source tokens [B, N] as vectors [B, N, D]."""
        return self.encoder.embed(tokens, torch.arange(tokens.shape[1], device=tokens.device))

    def encoder_bias(self, real: Tensor, placed: Tensor) -> tuple[Tensor, Tensor]:
        """The attention bias of the padding [B, 1, 1, L], and the same with that of the distances added."""
        padding = padding_bias(real)
        if self.encoder.distances is None:
            return padding, padding
        places = torch.arange(real.shape[1], device=real.device)
        both_placed = placed[:, None, :, None] & placed[:, None, None, :]
        return padding, padding + self.encoder.distance_bias(places, places, both_ways=True) * both_placed

    def encode(self, slots: Tensor, real: Tensor, placed: Tensor) -> Encoded:
        """Encode vectors [B, L, D]. ``real`` [B, L] marks all but padding, ``placed`` the slots with a position."""
        padding, bias = self.encoder_bias(real, placed)
        states = self.encoder.dropout(self.encoder.embedding_norm(slots))
        for layer in self.layers(self.encoder):
            states = layer(states, partial(layer.attention.self_attention, bias=bias))
        return Encoded(self.encoder.final_norm(states), padding)

    def decode(self, encoded: Encoded, inputs: Tensor, attention_weights: list[Tensor] | None = None) -> Tensor:
        """The decoder's states [B, T, D] for whole targets. ``attention_weights`` collects the cross-attention."""
        places = torch.arange(inputs.shape[1], device=inputs.device)
        bias = self.decoder.distance_bias(places, places, both_ways=False)
        bias = bias.masked_fill(places[None, :] > places[:, None], -math.inf)[None]
        states = self.decoder.dropout(self.decoder.embedding_norm(self.decoder.embed(inputs, places)))
        for layer in self.layers(self.decoder):
            key, value = layer.cross.split(layer.cross.other(encoded.states))
            cross_attention = partial(
                layer.cross.cross_attention,
                key=key,
                value=value,
                bias=encoded.bias,
                attention_weights=attention_weights,
            )
            states = layer(states, partial(layer.attention.self_attention, bias=bias), cross_attention)
        return self.decoder.final_norm(states)

    def logits(self, states: Tensor) -> Tensor:
        return self.output(states * self.architecture.output_scale)

    @staticmethod
    def layers(stack: Stack) -> list[Layer]:
        return [layer for layer in stack.layers if isinstance(layer, Layer)]
