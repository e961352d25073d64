"""MiniLM, a small BERT. Importing transformers for it would add seconds and 200 MB to every translation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import NamedTuple

import torch
from safetensors import safe_open
from tokenizers import BertWordPieceTokenizer
from torch import Tensor, nn
from torch.nn import functional

from vlmt_common.compute import int8
from vlmt_common.compute.devices import usable_precision
from vlmt_translator.backbones.hub import HubModel
from vlmt_translator.tagger import Words

WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
WIDTH = 384
TAPPED = (1, 3, 5)  # the layers whose states the heads read: the early ones know most of grammar
_HEADS, _LAYERS, _EPSILON = 12, 6, 1e-12
_MAX_PIECES, _PIECES_A_WORD = 512, 6
_PROJECTIONS = (
    *(f"attention.self.{each}" for each in ("query", "key", "value")),
    *(f"{each}.dense" for each in ("attention.output", "intermediate", "output")),
)


class Encoded(NamedTuple):
    words: Tensor  # [words, tapped layers * width], each the mean of its pieces. The last layer comes last.
    sentence: Tensor  # [width], as sentence-transformers pools it


class Adapter(nn.Module):
    """LoRA for every projection. It is never merged, so one copy of the weights serves with it and without."""

    def __init__(self, rank: int = 8) -> None:
        super().__init__()
        shapes = ([(WIDTH, WIDTH)] * 4 + [(WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)]) * _LAYERS
        self.down = nn.ParameterList(torch.randn(inputs, rank) * inputs**-0.5 for inputs, _ in shapes)
        self.up = nn.ParameterList(torch.zeros(rank, outputs) for _, outputs in shapes)

    def forward(self, depth: int, place: int, layer: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
        index = depth * len(_PROJECTIONS) + place
        return layer(states) + functional.dropout(states, 0.1, self.training) @ self.down[index] @ self.up[index]


class MiniLm:
    def __init__(self, precision: str = "auto") -> None:
        files = HubModel(WEIGHTS, REVISION, {})
        self._tokeniser = BertWordPieceTokenizer(str(files.file("vocab.txt")))
        with safe_open(files.file("model.safetensors"), "pt") as file:
            self._weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        is_int8 = usable_precision(precision, "cpu", ["int8"]) == "int8"
        names = (f"encoder.layer.{depth}.{each}" for depth in range(_LAYERS) for each in _PROJECTIONS)
        self._linear = {name: self._projection(name, is_int8) for name in names}

    def __call__(self, sentences: Sequence[Words], adapter: Adapter | None = None) -> list[Encoded]:
        pieces = [self._pieces(words) for words in sentences]
        rows = [[piece for word in sentence for piece in word][:_MAX_PIECES] for sentence in pieces]
        lengths = [len(row) for row in rows]
        is_real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        tables = (self._weights[f"embeddings.{each}_embeddings.weight"] for each in ("word", "position", "token_type"))
        words, positions, types = tables
        states = words[[piece for row in rows for piece in row]] + positions[is_real.nonzero()[:, 1]] + types[0]
        states, tapped = self._normalised("embeddings", states), []
        for depth in range(_LAYERS):
            states = self._layer(depth, states, is_real, adapter)
            tapped += [states] if depth in TAPPED else []
        return list(map(_pooled, torch.cat(tapped, 1).split(lengths), pieces))

    def _pieces(self, words: Words) -> list[list[int]]:
        """Each word's, between the start and the end. A mark that stands for no word has none."""
        found = self._tokeniser.encode([word.replace("<mask>", "[MASK]") for word in words], is_pretokenized=True)
        pieces: list[list[int]] = [[] for _ in words]
        for piece, word in zip(found.ids, found.word_ids, strict=True):
            if word is not None and len(pieces[word]) < _PIECES_A_WORD:
                pieces[word].append(piece)
        return [found.ids[:1], *pieces, found.ids[-1:]]

    def _layer(self, depth: int, states: Tensor, is_real: Tensor, adapter: Adapter | None) -> Tensor:
        """``states`` [pieces, width] has no padding, which only attention needs."""
        name = f"encoder.layer.{depth}"
        layers = [self._linear[f"{name}.{each}"] for each in _PROJECTIONS]
        if adapter:
            layers = [partial(adapter, depth, place, layer) for place, layer in enumerate(layers)]
        query, key, value, merge, widen, narrow = layers
        padded = states.new_zeros(3, *is_real.shape, WIDTH)
        padded[:, is_real] = torch.stack([query(states), key(states), value(states)])
        queries, keys, values = padded.unflatten(-1, (_HEADS, -1)).transpose(2, 3)
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_real[:, None, None])
        states = self._normalised(
            f"{name}.attention.output", states + merge(attended.transpose(1, 2)[is_real].flatten(1))
        )
        return self._normalised(f"{name}.output", states + narrow(functional.gelu(widen(states))))

    def _normalised(self, name: str, states: Tensor) -> Tensor:
        weight, bias = (self._weights[f"{name}.LayerNorm.{each}"] for each in ("weight", "bias"))
        return functional.layer_norm(states, (WIDTH,), weight, bias, _EPSILON)

    def _projection(self, name: str, is_int8: bool) -> Callable[[Tensor], Tensor]:
        weight, bias = self._weights.pop(f"{name}.weight"), self._weights.pop(f"{name}.bias")
        if is_int8:
            return int8.Linear.of(weight, bias, torch)
        return partial(functional.linear, weight=weight, bias=bias)


def _pooled(states: Tensor, pieces: Sequence[Sequence[int]]) -> Encoded:
    edges = torch.tensor([*accumulate(map(len, pieces))][:-1]).clamp(max=len(states))
    sums = functional.pad(states.cumsum(0), (0, 0, 1, 0))[edges]
    return Encoded(sums.diff(dim=0) / edges.diff().clamp(min=1)[:, None], states[:, -WIDTH:].mean(0))


loaded_encoder = cache(MiniLm)
