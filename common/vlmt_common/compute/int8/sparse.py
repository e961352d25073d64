"""A product for inputs that are nearly all zero. It adds up the weights of the others, and rounds no input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, kernel
from vlmt_common.compute.int8.epilogue import Epilogue, put, put_one
from vlmt_common.compute.program import Program, Variable

_TINY = 1e-30
_SPAN = 4 * simd.LANES  # inputs that are tested at once, and outputs that are summed at once
_AT_ONCE = 512  # inputs, whose weights stay in the L2 cache while every row passes them


def quantise(weight: Floats) -> Mapping[str, NDArray[Any]]:
    """The levels are [inputs, outputs], with a scale along each side."""
    scales = np.maximum(np.sqrt(np.einsum("oi,oi->o", weight, weight)), _TINY)
    weight = weight / scales[:, None]
    steps = np.maximum(np.abs(weight).max(0), _TINY) / np.float32(127)
    return {"levels": np.ascontiguousarray(np.rint(weight / steps).astype(np.int8).T), "scales": scales, "steps": steps}


def add_product(
    program: Program, arrays: Mapping[str, NDArray[Any]], states: Variable, out: Variable, epilogue: int
) -> None:
    if epilogue == Epilogue.RELU:
        raise ValueError("A sparse product is summed in parts, so it cannot end in a ReLU.")
    weights = (arrays["columns"] * arrays["steps"], arrays["levels"], arrays["scales"], arrays["bias"])
    program.add(_multiply, states, states.width, *weights, out, out.width, epilogue, cost=states.width * out.width // 3)


@kernel
def _multiply(
    rows: int,
    part: int,
    parts: int,
    states: Floats,
    inputs: int,
    steps: Floats,
    levels: NDArray[np.int8],
    scales: Floats,
    bias: Floats,
    out: Floats,
    outputs: int,
    epilogue: int,
) -> None:
    starts, values = simd.local(np.int64, _AT_ONCE), simd.local(np.float32, _AT_ONCE)
    lanes, whole = simd.LANES, outputs - outputs % _SPAN
    for start in range(0, inputs, _AT_ONCE):
        with_bias, ending = np.float32(start == 0), Epilogue.ADD.value if start else epilogue
        for row in simd.share(rows, part, parts):
            given, results, count = simd.at(states, row * inputs), simd.at(out, row * outputs), 0
            for left in range(start, min(start + _AT_ONCE, inputs), _SPAN):
                active = 0
                if left + _SPAN <= inputs:
                    for offset in range(0, _SPAN, lanes):
                        simd.prefetch(given, inputs + left + offset)
                        active |= simd.differing(simd.load(given, left + offset), 0.0) << offset
                else:
                    for offset in range(inputs - left):
                        active |= (given[left + offset] != 0) << offset
                while active:
                    column = left + simd.lowest_bit(active)
                    starts[count], values[count] = column * outputs, given[column] * steps[column]
                    for offset in range(0, outputs, simd.CACHE_LINE):
                        simd.prefetch(levels, column * outputs + offset)
                    active, count = active & (active - 1), count + 1
            for first in range(0, whole if count or not start else 0, _SPAN):
                a = b = c = d = simd.splat(0.0)
                for index in range(count):
                    weights, value = simd.at(levels, starts[index] + first), values[index]
                    a, b = a + value * simd.load(weights, 0), b + value * simd.load(weights, lanes)
                    c, d = c + value * simd.load(weights, 2 * lanes), d + value * simd.load(weights, 3 * lanes)
                for index, sums in enumerate((a, b, c, d)):
                    place = first + index * lanes
                    put(results, place, sums * simd.load(scales, place) + with_bias * simd.load(bias, place), ending)
            for place in range(whole, outputs):
                total = np.float32(0)
                for index in range(count):
                    total += values[index] * np.float32(levels[starts[index] + place])
                put_one(results, place, total * scales[place] + with_bias * bias[place], ending)
