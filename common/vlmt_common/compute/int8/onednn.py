"""oneDNN's int8 product, for processors with VNNI. Each row of the input has a scale and a zero point."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute.compiled import Floats, compiled
from vlmt_common.compute.devices import is_native
from vlmt_common.compute.int8 import Arrays

_TINY = 1e-30


def quantise(weight: Floats) -> Arrays:
    # Without VNNI, two products are summed in 16 bits, and only 7-bit weights cannot overflow those.
    scales = np.maximum(np.abs(weight).max(1), _TINY) / np.float32(127 if is_native("int8") else 63)
    levels = np.rint(weight / scales[:, None])
    return {"levels": np.ascontiguousarray(levels, np.int8), "scales": scales, "sums": levels.sum(1) * scales}


def prepare(arrays: Arrays, torch: ModuleType) -> Callable[[Any], Any]:
    columns, sums, bias = arrays["columns"], arrays["sums"], arrays["bias"]
    packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(arrays["levels"]), [256, len(columns)])
    weights = (packed, torch.from_numpy(arrays["scales"]), torch.zeros(len(bias), dtype=torch.long))

    def multiply(rows: Any) -> Any:
        quantised, qparams = torch.empty(rows.shape, dtype=torch.uint8), np.empty((len(rows), 2), np.float32)
        _quantise(rows, columns, quantised, qparams)
        product = torch.ops.onednn.qlinear_pointwise(
            quantised, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        _dequantise(product, qparams, sums, bias)
        return product

    return multiply


@compiled
def _quantise(rows: Floats, columns: Floats, quantised: NDArray[np.uint8], qparams: Floats) -> None:
    """Fill ``quantised``, and ``qparams`` with each row's scale and zero point: a value is scale (level - zero)."""
    for row in range(len(rows)):
        # As signed integers, the bits of the most positive value are the greatest; as unsigned ones, those of the most
        # negative. Unlike a maximum of floats, this is vectorised, and a NaN wins it.
        above, below = np.int32(0), np.uint32(2**31)
        for column in range(len(columns)):
            bits = np.float32(rows[row, column] * columns[column]).view(np.int32)
            above, below = max(above, bits), max(below, np.uint32(bits))
        high, low = np.int32(above).view(np.float32), -np.uint32(below).view(np.float32)
        step = np.float32((high + low) / 254 + _TINY)  # one level is spare, for the rounding of the zero
        zero, factor = np.float32(np.ceil(low / step)), np.float32(1 / step)
        qparams[row, 0], qparams[row, 1] = step, zero
        for column in range(len(columns)):
            level = np.int32(rows[row, column] * columns[column] * factor + zero + np.float32(0.5))
            quantised[row, column] = min(level, np.int32(255))


@compiled
def _dequantise(product: Floats, qparams: Floats, sums: Floats, bias: Floats) -> None:
    for row in range(len(product)):
        step, zero = qparams[row, 0], qparams[row, 1]
        for column in range(len(sums)):
            product[row, column] = (product[row, column] - zero * sums[column]) * step + bias[column]
