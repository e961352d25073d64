"""What lies between a Transformer's products, as steps of a program."""

from __future__ import annotations

from typing import Any

import numpy as np

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, kernel
from vlmt_common.compute.program import Program, Variable

# Each is x (1 + tanh(a x + b x³)) / 2. That is within 0.0005 of the exact GELU.
_GELU = (0.7978846, 0.03567741)
_ACTIVATIONS = {
    **dict.fromkeys(("gelu", "gelu_new", "gelu_pytorch_tanh"), _GELU),
    **dict.fromkeys(("silu", "swish"), (0.5, 0.0)),
    "quick_gelu": (1.702 / 2, 0.0),
    "relu": (np.nan, np.nan),
}


def add_norm(program: Program, layer: Any, states: Variable, out: Variable) -> None:
    """``layer`` is torch's ``LayerNorm`` or ``RMSNorm``. The two variables may be the same."""
    weight, bias = layer.weight.detach().numpy(), getattr(layer, "bias", None)
    offsets = np.zeros_like(weight) if bias is None else bias.detach().numpy()
    epsilon = np.array([layer.eps or 0], np.float32)
    program.add(_normalise, states, len(weight), hasattr(layer, "bias"), epsilon, weight, offsets, out)


def add_activation(program: Program, name: str, states: Variable, out: Variable) -> None:
    """If ``states`` is twice as wide as ``out``, its second half is activated, and is a gate for the first."""
    is_gated = states.width > out.width
    program.add(_activate, states, out.width, is_gated, name == "relu", np.array(_ACTIVATIONS[name], np.float32), out)


@kernel
def _normalise(
    rows: int,
    part: int,
    parts: int,
    states: Floats,
    width: int,
    is_centred: int,
    epsilon: Floats,
    weight: Floats,
    bias: Floats,
    out: Floats,
) -> None:
    for row in simd.share(rows, part, parts):
        given, normed = simd.at(states, row * width), simd.at(out, row * width)
        mean, squares = np.float32(0), np.float32(0)
        for column in range(width * is_centred):
            mean += given[column]
        mean /= np.float32(width)
        for column in range(width):
            squares += (given[column] - mean) * (given[column] - mean)
        factor = np.float32(1 / np.sqrt(squares / width + epsilon[0]))
        whole = width - width % simd.LANES  # by hand, as LLVM does not vectorise a loop that may work in place
        for column in range(0, whole, simd.LANES):
            scaled = (simd.load(given, column) - mean) * factor
            simd.store(normed, column, scaled * simd.load(weight, column) + simd.load(bias, column))
        for column in range(whole, width):
            normed[column] = (given[column] - mean) * factor * weight[column] + bias[column]


@kernel
def _activate(
    rows: int,
    part: int,
    parts: int,
    states: Floats,
    width: int,
    is_gated: int,
    is_relu: int,
    factors: Floats,
    out: Floats,
) -> None:
    f, linear, cubic = np.float32, factors[0], factors[1]
    values = simd.local(np.float32, width)
    for row in simd.share(rows, part, parts):
        gated = simd.at(states, row * width * (1 + is_gated))
        given, result = simd.at(gated, width * is_gated), simd.at(out, row * width)
        if is_relu:
            for column in range(width):
                values[column] = f(0) if given[column] < 0 else given[column]
        else:
            for column in range(width):
                value = given[column]
                inner = min(max(value * (linear + cubic * value * value), f(-4.97)), f(4.97))
                square = inner * inner  # tanh as its Padé approximant, which reaches 1 at 4.97 and is within 0.0001
                above = inner * (f(135135) + square * (f(17325) + square * (f(378) + square)))
                below = f(135135) + square * (f(62370) + square * (f(3150) + square * f(28)))
                values[column] = f(0.5) * value * (f(1) + above / below)
        for column in range(width * is_gated):
            values[column] *= gated[column]
        for column in range(width):
            result[column] = values[column]
