"""SigLIP's vision tower in 8-bit integers, for a CPU."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vlmt_common.compute import int8
from vlmt_common.compute.compiled import Floats, compiled

_SENSITIVE_LAYERS = 6  # nearly all of the embedding's error would come from the first half


def quantise(network: Any) -> None:
    """Change transformers' ``SiglipVisionModel`` in place. The patch embedding and the head stay in float32."""
    for depth, layer in enumerate(network.encoder.layers):
        for module in layer.modules():
            if isinstance(module, nn.Linear):
                int8.convert(module, torch, outliers=depth < _SENSITIVE_LAYERS)
        layer.mlp.activation_fn = Gelu()


class Gelu(nn.Module):
    """GELU's tanh form, in place. torch's own would take a fifth of a photo's time."""

    def forward(self, states: Tensor) -> Tensor:
        _gelu(states.view(-1))
        return states


@compiled
def _gelu(values: Floats) -> None:
    f = np.float32
    for index in range(len(values)):
        value = values[index]
        inner = min(max(value * (f(0.7978846) + f(0.03567741) * value * value), f(-4.97)), f(4.97))
        square = inner * inner  # tanh as its Padé approximant, which reaches 1 at 4.97 and is within 0.0001 below
        above = inner * (f(135135) + square * (f(17325) + square * (f(378) + square)))
        below = f(135135) + square * (f(62370) + square * (f(3150) + square * f(28)))
        values[index] = f(0.5) * value * (f(1) + above / below)
