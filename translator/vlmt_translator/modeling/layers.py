"""The parts of a Transformer layer, built around pretrained weights.

Shapes in this package: B sentences, L encoder slots (tokens, then regions), T target tokens, K beams, R regions,
H heads, D model width, V target vocabulary.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Weights = Mapping[str, Tensor]
Attend = Callable[[Tensor], Tensor]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
    "silu": functional.silu,
}


@dataclass(frozen=True)
class Architecture:
    """What the shapes of a backbone's weights do not tell."""

    encoder_heads: int
    decoder_heads: int
    max_positions: int
    activation: str = "relu"
    norm: Literal["layer", "rms"] = "layer"
    norm_first: bool = False
    epsilon: float = 1e-5
    scale_attention: bool = True  # by the root of a head's width
    embedding_scale: float = 1.0
    output_scale: float = 1.0
    max_distance: int = 128  # of a relative position bias
    fits_float16: bool = True  # whether its activations stay below 65,504
    sparse_hidden: bool = False  # whether the feed-forward ReLUs leave only a few units in a hundred active


def below(weights: Weights, prefix: str) -> dict[str, Tensor]:
    return {name[len(prefix) + 1 :]: value for name, value in weights.items() if name.startswith(f"{prefix}.")}


def linear(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    # On the meta device, the first random start would import sympy, which takes half a second and 40 MB.
    with torch.random.fork_rng(devices=[]):
        layer = nn.Linear(1, 1, bias is not None)
    layer.out_features, layer.in_features = weight.shape
    layer.weight = weight if isinstance(weight, nn.Parameter) else nn.Parameter(weight)
    if bias is not None:
        layer.bias = nn.Parameter(bias)
    return layer


def norm(weights: Weights, architecture: Architecture) -> nn.Module:
    kind = nn.RMSNorm if architecture.norm == "rms" else nn.LayerNorm
    layer = kind(len(weights["weight"]), eps=architecture.epsilon)
    layer.load_state_dict(weights)
    return layer


class Projections(nn.ModuleDict):
    """Several linear layers of one input. For inference they are fused into one."""

    def __init__(self, weights: Weights, *names: str) -> None:
        super().__init__({name: linear(**below(weights, name)) for name in names})

    def forward(self, states: Tensor) -> tuple[Tensor, ...]:
        return tuple(layer(states) for layer in self.values())


class Attention(nn.Module):
    def __init__(self, weights: Weights, heads: int, architecture: Architecture, cross: bool) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (len(weights["query.weight"]) / heads) ** -0.5 if architecture.scale_attention else 1.0
        self.own = Projections(weights, "query") if cross else Projections(weights, "query", "key", "value")
        if cross:
            self.other = Projections(weights, "key", "value")
        self.out = linear(**below(weights, "out"))

    def split(self, projections: tuple[Tensor, ...]) -> list[Tensor]:
        """Each [B, N, D] as [B, H, N, D / H]."""
        return [each.unflatten(-1, (self.heads, -1)).transpose(1, 2) for each in projections]

    def attention_weights(self, query: Tensor, key: Tensor, bias: Tensor) -> Tensor:
        return torch.add(bias, query.float() @ key.float().mT, alpha=self.scale).softmax(-1)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        """The heads' results, concatenated: [B, N, D], for the output projection."""
        if query.is_cuda:
            mixed = functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), scale=self.scale)
        else:  # on sentences this short, the CPU's fused kernel is several times slower than the plain formula
            with torch.autocast("cpu", enabled=False):
                mixed = self.attention_weights(query, key, bias) @ value.float()
        return mixed.transpose(1, 2).flatten(2)

    def self_attention(self, states: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.split(self.own(states))
        return self.out(self.attend(query, key, value, bias))

    def cross_attention(
        self, states: Tensor, key: Tensor, value: Tensor, bias: Tensor, attention_weights: list[Tensor] | None
    ) -> Tensor:
        """Attend to the encoder, appending its weights [B, H, T, L] to ``attention_weights`` if that is a list."""
        (query,) = self.split(self.own(states))
        if attention_weights is not None:
            attention_weights.append(self.attention_weights(query, key, bias))
        return self.out(self.attend(query, key, value, bias))


class FeedForward(nn.Module):
    def __init__(self, weights: Weights, architecture: Architecture) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[architecture.activation]
        self.widen = Projections(weights, "up", "gate") if "gate.weight" in weights else Projections(weights, "up")
        self.down = linear(**below(weights, "down"))

    def forward(self, states: Tensor) -> Tensor:
        hidden, *gate = self.widen(states)
        return self.down(self.activation(gate[0]) * hidden if gate else self.activation(hidden))


class Layer(nn.Module):
    """An encoder layer, or with ``cross`` weights a decoder layer."""

    def __init__(self, weights: Weights, heads: int, architecture: Architecture) -> None:
        super().__init__()
        self.norm_first = architecture.norm_first
        self.attention = Attention(below(weights, "attention"), heads, architecture, cross=False)
        self.attention_norm = norm(below(weights, "attention_norm"), architecture)
        if cross := below(weights, "cross"):
            self.cross = Attention(cross, heads, architecture, cross=True)
            self.cross_norm = norm(below(weights, "cross_norm"), architecture)
        self.feed = FeedForward(below(weights, "feed"), architecture)
        self.feed_norm = norm(below(weights, "feed_norm"), architecture)
        self.dropout = nn.Dropout(0.0)

    def forward(self, states: Tensor, self_attention: Attend, cross_attention: Attend | None = None) -> Tensor:
        """The caller says how to attend, so that a whole target and a single cached step share this code."""
        states = self._residual(states, self.attention_norm, self_attention)
        if cross_attention:
            states = self._residual(states, self.cross_norm, cross_attention)
        return self._residual(states, self.feed_norm, self.feed)

    def _residual(self, states: Tensor, normalise: nn.Module, block: Attend) -> Tensor:
        change = block(normalise(states) if self.norm_first else states)
        states = states + (self.dropout(change) if self.training else change)
        return states if self.norm_first else normalise(states)
