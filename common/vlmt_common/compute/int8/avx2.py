"""An int8 matrix product for processors that have AVX2 but no VNNI.

There, ``vpmaddubsw`` multiplies bytes and adds each pair into 16 bits, and libraries spend a second multiplication on
widening every result. This kernel widens once in 16 steps. A 16-bit lane then sums 32 products, which by the
Cauchy-Schwarz inequality cannot overflow while the norms of its weights and of its inputs are at most 181 each. Both
are scaled to that. Inputs must be unsigned, so 128 is added to them, and each lane starts at minus what that will
add. It may wrap around on the way, but ends at the true sum.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, compiled, kernel
from vlmt_common.compute.int8.tile import ADDRESSES, BLOCK, empty_levels, tile

PANEL = 16  # outputs. With six rows, the sums take 12 of the 16 registers
_STEPS = BLOCK // 4  # each over 4 input columns: the first two go to one lane, the last two to its neighbour
_LINE = 4 * PANEL  # the bytes of a step's weights
_NORM = 181 - 0.5 * (BLOCK / 2) ** 0.5  # rounding may add the rest
_ZERO = 128
_IN_FIRST_LANE = (np.arange(BLOCK) % 4 < 2).astype(np.float32)
_TINY = 1e-30


def quantise(weight: Floats) -> dict[str, NDArray[np.generic]]:
    """The levels are [panels, blocks, 1 + steps, bytes]. A block begins with its lanes' starting values."""
    padded = np.pad(weight, ((0, -len(weight) % PANEL), (0, -weight.shape[1] % BLOCK)))
    levels = empty_levels(len(padded) // PANEL, padded.shape[1] // BLOCK, 1 + _STEPS, _LINE)
    scales = np.empty(len(padded), np.float32)
    _pack(np.ascontiguousarray(padded), levels, levels.view(np.int16), scales)
    return {"levels": levels, "scales": scales[: len(weight)], "sums": np.zeros(len(weight), np.float32)}


@compiled
def _pack(weight: Floats, levels: NDArray[np.int8], starts: NDArray[np.int16], scales: Floats) -> None:
    for output in range(len(weight)):
        row, panel, place, scale = weight[output], output // PANEL, output % PANEL, _TINY
        for block in range(levels.shape[1]):
            for lane in range(2):
                squares = 0.0
                for first in range(block * BLOCK + 2 * lane, (block + 1) * BLOCK, 4):
                    squares += row[first] ** 2 + row[first + 1] ** 2
                    scale = max(scale, (abs(row[first]) + abs(row[first + 1])) / 127)  # or a pair could saturate
                scale = max(scale, np.sqrt(squares) / _NORM)
        scales[output] = scale if np.isfinite(row.sum()) else np.nan
        for block in range(levels.shape[1]):
            for lane in range(2):
                total = 0
                for step in range(_STEPS):
                    for byte in range(2 * lane, 2 * lane + 2):
                        level = int(np.rint(row[block * BLOCK + 4 * step + byte] / scale))
                        levels[panel, block, 1 + step, 4 * place + byte] = level
                        total += level
                starts[panel, block, 0, 2 * place + lane] = -_ZERO * total


def _assembly(rows: int) -> list[str]:
    lines = ["vpxor %ymm0, %ymm0, %ymm0", *(f"vmovdqu %ymm0, {32 * each}($11)" for each in range(2 * rows))]
    lines += [".p2align 5", "1:", "lea ($0,$5), $4"]
    for step in range(_STEPS):
        lines += [f"vmovdqu {_LINE * (1 + step) + 32 * half}($1), %ymm{12 + half}" for half in range(2)]
        lines += ["prefetcht1 ($3)", "add $12, $3"] * (1 if step else 2)
        for row, address in enumerate(ADDRESSES[:rows]):
            lines.append(f"vbroadcastss {4 * step}{address}, %ymm14")
            lines += ["vpmaddubsw %ymm12, %ymm14, %ymm15", "vpmaddubsw %ymm13, %ymm14, %ymm14"]
            for half in range(2):
                total, start = f"%ymm{2 * row + half}", f"{32 * half}($1)"
                lines.append(f"vpaddw {total if step else start}, %ymm{15 - half}, {total}")
    lines += ["vpcmpeqw %ymm12, %ymm12, %ymm12", "vpsrlw $$15, %ymm12, %ymm12"]  # ones, to add neighbouring lanes
    for each in range(2 * rows):
        lines.append(f"vpmaddwd %ymm12, %ymm{each}, %ymm{each}")
        lines += [f"vpaddd {32 * each}($11), %ymm{each}, %ymm{each}", f"vmovdqu %ymm{each}, {32 * each}($11)"]
    return [*lines, f"add $${BLOCK}, $0", f"add $${_LINE * (1 + _STEPS)}, $1", "dec $2", "jnz 1b"]


avx2_tile = tile(_assembly)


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
    scaled = simd.local(np.float32, stride)
    for column in range(width, stride):
        scaled[column] = 0
    for row in simd.share(rows, part, parts):
        given, quantised = simd.at(states, row * width), simd.at(levels, row * stride)
        largest = np.int32(0)  # unlike a maximum of floats, one of their bits is vectorised, and a NaN wins it
        for column in range(width):
            scaled[column] = given[column] * columns[column]
            largest = max(largest, np.int32(simd.bits_of(scaled[column]) & np.int32(2**31 - 1)))
        peak = np.int32(largest).view(np.float32) + np.float32(_TINY)
        shrink, squares = np.float32(1) / peak, np.float32(0)
        for block in range(0, stride, BLOCK):
            first, both = np.float32(0), np.float32(0)
            for column in range(BLOCK):
                value = scaled[block + column] * shrink
                both += value * value
                first += value * value * _IN_FIRST_LANE[column]
            squares = max(squares, first, both - first)
        step = peak * np.float32(max(1 / 127, np.sqrt(squares) / _NORM))
        qparams[2 * row], qparams[2 * row + 1], factor = step, 0, np.float32(1) / step
        for column in range(stride):
            quantised[column] = np.int32(scaled[column] * factor + np.float32(_ZERO + 0.5))
