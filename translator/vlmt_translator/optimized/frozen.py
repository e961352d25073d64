"""Frozen linear layers in 8-bit integers, for training an adapter on a CPU.

A frozen weight needs no gradient, so both its forward and its backward product can be quantised. Rounding has no
derivative, so the backward pass is that of the exact layer (the straight-through estimator).
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from vlmt_common.compute.compiled import Floats, compiled
from vlmt_common.compute.int8 import dense_kernel, quantise
from vlmt_translator.optimized.int8 import Int8Linear
from vlmt_translator.optimized.packing import quantised_output

_SAMPLES = 512  # of the vocabulary, at most, that carry a token's gradient
_DITHERS = 1024  # rows that each meet the random offsets at another place


class Int8Frozen(nn.Module):
    def __init__(self, layer: nn.Module, transposed: nn.Module) -> None:
        super().__init__()
        self.layer, self.transposed = layer, transposed

    @classmethod
    def of_layer(cls, layer: nn.Linear, sparse_input: bool = False, sparse_gradient: bool = False) -> Int8Frozen:
        return cls(
            Int8Linear.of(layer.weight, layer.bias, sparse_input), Int8Linear.of(layer.weight.T, None, sparse_gradient)
        )

    @classmethod
    def of_output(cls, layer: nn.Linear) -> Int8Frozen:
        return cls(Int8Linear(dense_kernel(), quantised_output(layer)), _OutputBackward(layer.weight))

    def forward(self, states: Tensor) -> Tensor:
        return self.layer(states)


class _OutputBackward(nn.Module):
    """Backward pass of the output projection, given softmax minus labels, which it overwrites.

    Nearly all of its values are tiny, but to lose them would cost over 1% of validation loss. So each is rounded
    without bias to a multiple of a row's step, which leaves a few hundred at most that are not zero.
    Rows sum to zero, so centring the words changes only the rounding.
    """

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self._words = Int8Linear("sparse", quantise("sparse", (weight - weight.mean(0)).T, None))
        self._offsets = torch.rand(len(weight) + _DITHERS, generator=torch.Generator().manual_seed(0))

    def forward(self, grad_logits: Tensor) -> Tensor:
        _dither(grad_logits := grad_logits.contiguous(), self._offsets)
        return self._words(grad_logits)


@compiled
def _dither(rows: Floats, offsets: Floats) -> None:
    for row in range(len(rows)):
        values, added, total = rows[row], offsets[row % _DITHERS :], np.float32(1e-30)
        for column in range(len(values)):
            total += abs(values[column])
        step, factor = total / np.float32(_SAMPLES), np.float32(_SAMPLES) / total
        for column in range(len(values)):
            values[column] = np.floor(values[column] * factor + added[column]) * step


def input_gradient(layer: nn.Module, grad_output: Tensor) -> Tensor:
    """The gradient of a frozen layer's input, from that of its output."""
    return (
        layer.transposed(grad_output) if isinstance(layer, Int8Frozen) else grad_output @ layer.get_parameter("weight")
    )
