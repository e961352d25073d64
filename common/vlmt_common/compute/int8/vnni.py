"""An int8 matrix product for processors with VNNI, whose ``vpdpbusd`` adds four products of bytes into 32 bits.

Each row of the input has a scale and a zero point: a value is scale (level - zero).
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, kernel
from vlmt_common.compute.int8.tile import ADDRESSES, BLOCK, empty_levels, tile

WIDE_PANEL, NARROW_PANEL = 64, 16  # outputs: four registers of 512 bits, or two of 256
_UNROLLED = 4  # steps, each over 4 input columns
_TINY = 1e-30


def quantise(weight: Floats, panel: int) -> dict[str, NDArray[np.generic]]:
    """The levels are [panels, steps, outputs, 4]."""
    scales = np.maximum(np.abs(weight).max(1), _TINY) / np.float32(127)
    rounded = np.rint(weight / scales[:, None])
    padded = np.pad(rounded.astype(np.int8), ((0, -len(weight) % panel), (0, -weight.shape[1] % BLOCK)))
    levels = empty_levels(len(padded) // panel, padded.shape[1] // 4, panel, 4)
    levels.view(np.int32)[..., 0] = (
        np.ascontiguousarray(padded).view(np.int32).reshape(len(levels), panel, -1).swapaxes(1, 2)
    )
    return {"levels": levels, "scales": scales, "sums": rounded.sum(1)}


def _assembly(panel: int, rows: int) -> list[str]:
    name, size, multiply = ("%zmm", 64, "vpdpbusd") if panel == WIDE_PANEL else ("%ymm", 32, "{vex} vpdpbusd")
    across, move = 4 * panel // size, "vmovups"
    sums = [f"{name}{each}" for each in range(rows * across)]
    *weights, even, odd = (f"{name}{len(sums) + each}" for each in range(across + 2))
    lines = [f"vxorps {each}, {each}, {each}" for each in sums]
    lines += [f"imul $${BLOCK // 4 // _UNROLLED}, $2", ".p2align 5", "1:", "lea ($0,$5), $4"]
    for step in range(_UNROLLED):
        lines += [f"{move} {4 * panel * step + size * n}($1), {each}" for n, each in enumerate(weights)]
        lines += ["prefetcht1 ($3)", "add $12, $3"] * (4 * panel // simd.CACHE_LINE)
        for row, address in enumerate(ADDRESSES[:rows]):
            lines.append(f"vbroadcastss {4 * step}{address}, {(given := odd if row % 2 else even)}")
            lines += [f"{multiply} {each}, {given}, {sums[row * across + n]}" for n, each in enumerate(weights)]
    lines += [f"add $${4 * _UNROLLED}, $0", f"add $${4 * panel * _UNROLLED}, $1", "dec $2", "jnz 1b"]
    return lines + [f"{move} {each}, {size * n}($11)" for n, each in enumerate(sums)]


wide_tile, narrow_tile = (tile(partial(_assembly, each)) for each in (WIDE_PANEL, NARROW_PANEL))


@kernel
def quantise_rows(
    rows: int,
    part: int,
    parts: int,
    states: Floats,
    width: int,
    columns: Floats,
    levels: NDArray[np.uint8],
    stride: int,
    qparams: Floats,
) -> None:
    for row in simd.share(rows, part, parts):
        given, quantised = simd.at(states, row * width), simd.at(levels, row * stride)
        # As signed integers, the bits of the most positive value are the greatest; as unsigned ones, those of the most
        # negative. Unlike a maximum of floats, this is vectorised, and a NaN wins it.
        above, below = np.int32(0), np.uint32(2**31)
        for column in range(width):
            bits = simd.bits_of(given[column] * columns[column])
            above, below = max(above, bits), max(below, np.uint32(bits))
        high, low = np.int32(above).view(np.float32), -np.uint32(below).view(np.float32)
        step = np.float32((high + low) / 254 + _TINY)  # one level is spare, for the rounding of the zero
        zero, factor = np.float32(np.ceil(low / step)), np.float32(1 / step)
        qparams[2 * row], qparams[2 * row + 1] = step, zero
        for column in range(width):
            level = np.int32(given[column] * columns[column] * factor + zero + np.float32(0.5))
            quantised[column] = min(level, np.int32(255))
