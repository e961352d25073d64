"""A product for inputs that are nearly all zero. It adds up the weights of the others, and rounds no input."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute.compiled import Floats, compiled
from vlmt_common.compute.int8 import Arrays, by_rows

_TINY = 1e-30


def quantise(weight: Floats) -> Arrays:
    """The levels are [inputs, outputs], with a scale along each side."""
    scales = np.maximum(np.sqrt(np.einsum("oi,oi->o", weight, weight)), _TINY)
    weight = weight / scales[:, None]
    steps = np.maximum(np.abs(weight).max(0), _TINY) / np.float32(127)
    return {"levels": np.ascontiguousarray(np.rint(weight / steps).astype(np.int8).T), "scales": scales, "steps": steps}


def prepare(arrays: Arrays, torch: ModuleType) -> Callable[[Any], Any]:
    weights = (arrays["columns"] * arrays["steps"], arrays["levels"], arrays["scales"], arrays["bias"])
    inputs, outputs = len(arrays["columns"]), len(arrays["bias"])
    return by_rows(_multiply, weights, outputs, inputs * outputs // 3, torch)


@compiled
def _multiply(rows: Floats, steps: Floats, levels: NDArray[np.int8], scales: Floats, bias: Floats, out: Floats) -> None:
    found, values = np.zeros(len(steps) + 4, np.uint32), np.zeros(len(steps) + 4, np.float32)
    total, flags = np.empty(len(bias), np.float32), np.zeros(-(-len(steps) // 8) * 8, np.uint8)
    words = flags.view(np.uint64)
    for row in range(len(rows)):
        given, count = rows[row], 0
        for column in range(len(steps)):
            flags[column] = given[column] != 0
        for word in range(len(words)):  # eight flags at a time, and no branch that depends on the data
            found[count] = word
            count += words[word] != 0
        busy, count = found[:count].copy(), 0
        for word in busy:
            for column in range(8 * word, 8 * word + 8):
                found[np.uintp(count)] = column
                count += flags[np.uintp(column)]
        for place in range(count):
            values[place] = given[found[place]] * steps[found[place]]
        found[count : count + 4], values[count : count + 4], total[:] = 0, 0, 0
        for place in range(0, count, 4):
            a, b, c, d = found[place], found[place + 1], found[place + 2], found[place + 3]
            p, q, r, s = values[place], values[place + 1], values[place + 2], values[place + 3]
            for column in range(len(bias)):
                first = p * np.float32(levels[a, column]) + q * np.float32(levels[b, column])
                total[column] += first + r * np.float32(levels[c, column]) + s * np.float32(levels[d, column])
        for column in range(len(bias)):
            out[row, column] = total[column] * scales[column] + bias[column]
