"""A vision transformer's layers in 8-bit integers, for a CPU."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vlmt_common.compute import int8
from vlmt_common.compute.compiled import Floats, compiled


def quantise(layers: Iterable[Any], activation: nn.Module, sensitive: int = 0) -> None:
    """Change transformers' encoder layers in place. The first ``sensitive`` ones keep their inputs' outliers."""
    for depth, layer in enumerate(layers):
        for module in layer.modules():
            if isinstance(module, nn.Linear):
                int8.convert(module, torch, outliers=depth < sensitive)
        layer.mlp.activation_fn = activation


class Gelu(nn.Module):
    """GELU's tanh form, in place. torch's own would take a fifth of a photo's time."""

    def forward(self, states: Tensor) -> Tensor:
        _gate(states.view(-1), np.float32(0.7978846), np.float32(0.03567741))
        return states


class QuickGelu(nn.Module):
    """CLIP's x · sigmoid(1.702 x), in place."""

    def forward(self, states: Tensor) -> Tensor:
        _gate(states.view(-1), np.float32(1.702 / 2), np.float32(0))
        return states


@compiled
def _gate(values: Floats, linear: np.float32, cubic: np.float32) -> None:
    """x (1 + tanh(linear x + cubic x³)) / 2"""
    f = np.float32
    for index in range(len(values)):
        value = values[index]
        inner = min(max(value * (linear + cubic * value * value), f(-4.97)), f(4.97))
        square = inner * inner  # tanh as its Padé approximant, which reaches 1 at 4.97 and is within 0.0001 below
        above = inner * (f(135135) + square * (f(17325) + square * (f(378) + square)))
        below = f(135135) + square * (f(62370) + square * (f(3150) + square * f(28)))
        values[index] = f(0.5) * value * (f(1) + above / below)
