"""An int8 matrix product for processors that have AVX2 but no VNNI.

There, ``vpmaddubsw`` multiplies bytes and adds each pair into 16 bits, and libraries spend a second multiplication on
widening every result. This kernel widens once in 16 steps. A 16-bit lane then sums 32 products, which by the
Cauchy-Schwarz inequality cannot overflow while the norms of its weights and of its inputs are at most 181 each. Both
are scaled to that. Inputs must be unsigned, so 128 is added to them, and each lane starts at minus what that will
add. It may wrap around on the way, but ends at the true sum.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from vlmt_common.compute.compiled import Floats, compiled
from vlmt_common.compute.int8 import Arrays, by_rows

_ROWS, _PANEL = 6, 16  # a tile of the result, which takes 12 of the 16 registers
_STEPS = 16  # of a block, each over 4 input columns: the first two go to one lane, the last two to its neighbour
_BLOCK = 4 * _STEPS
_LINE = 4 * _PANEL  # the bytes of a step's weights
_NORM = 181 - 0.5 * (_BLOCK / 2) ** 0.5  # rounding may add the rest
_ZERO = 128
_CACHED_BYTES = 192 << 10  # of quantised inputs, which stay in the L2 cache while every panel passes them
_TINY = 1e-30


def quantise(weight: Floats) -> Arrays:
    """The levels are [panels, blocks, 1 + steps, bytes]. A block begins with its lanes' starting values."""
    padded = np.pad(weight, ((0, -len(weight) % _PANEL), (0, -weight.shape[1] % _BLOCK)))
    shape = (len(padded) // _PANEL, padded.shape[1] // _BLOCK, 1 + _STEPS, _LINE)
    memory = np.empty(np.prod(shape) + _LINE, np.int8)
    levels = memory[-memory.ctypes.data % _LINE :][: np.prod(shape)].reshape(shape)  # aligned to a cache line
    scales = np.empty(len(padded), np.float32)
    _pack(np.ascontiguousarray(padded), levels, levels.view(np.int16), scales)
    return {"levels": levels, "scales": scales[: len(weight)]}


def prepare(arrays: Arrays, torch: ModuleType) -> Callable[[Any], Any]:
    weights = [arrays[name] for name in ("columns", "levels", "scales", "bias")]
    inputs, outputs = len(arrays["columns"]), len(arrays["bias"])
    return by_rows(_multiply, weights, outputs, inputs * outputs, torch)


@compiled
def _pack(weight: Floats, levels: NDArray[np.int8], starts: NDArray[np.int16], scales: Floats) -> None:
    for output in range(len(weight)):
        row, panel, place, scale = weight[output], output // _PANEL, output % _PANEL, _TINY
        for block in range(levels.shape[1]):
            for lane in range(2):
                squares = 0.0
                for first in range(block * _BLOCK + 2 * lane, (block + 1) * _BLOCK, 4):
                    squares += row[first] ** 2 + row[first + 1] ** 2
                    scale = max(scale, (abs(row[first]) + abs(row[first + 1])) / 127)  # or a pair could saturate
                scale = max(scale, np.sqrt(squares) / _NORM)
        scales[output] = scale if np.isfinite(row.sum()) else np.nan
        for block in range(levels.shape[1]):
            for lane in range(2):
                total = 0
                for step in range(_STEPS):
                    for byte in range(2 * lane, 2 * lane + 2):
                        level = int(np.rint(row[block * _BLOCK + 4 * step + byte] / scale))
                        levels[panel, block, 1 + step, 4 * place + byte] = level
                        total += level
                starts[panel, block, 0, 2 * place + lane] = -_ZERO * total


def _assembly() -> str:
    """One tile. Operands: 0 inputs, 1 weights, 2 blocks, 3 weights to prefetch, 4 and 5 scratch; 10 stride, 11 sums."""
    rows = ("($0)", "($0,$10)", "($0,$10,2)", "($4)", "($4,$10)", "($4,$10,2)")
    lines = ["lea ($10,$10,2), $5", "vpxor %ymm0, %ymm0, %ymm0"]
    lines += [f"vmovdqu %ymm0, {32 * each}($11)" for each in range(2 * _ROWS)]
    lines += [".p2align 5", "1:", "lea ($0,$5), $4", "prefetcht1 ($3)", "prefetcht1 64($3)"]
    for step in range(_STEPS):
        lines += [f"vmovdqu {_LINE * (1 + step) + 32 * half}($1), %ymm{12 + half}" for half in range(2)]
        for row, address in enumerate(rows):
            lines.append(f"vbroadcastss {4 * step}{address}, %ymm14")
            lines += ["vpmaddubsw %ymm12, %ymm14, %ymm15", "vpmaddubsw %ymm13, %ymm14, %ymm14"]
            for half in range(2):
                total, start = f"%ymm{2 * row + half}", f"{32 * half}($1)"
                lines.append(f"vpaddw {total if step else start}, %ymm{15 - half}, {total}")
    lines += ["vpcmpeqw %ymm12, %ymm12, %ymm12", "vpsrlw $$15, %ymm12, %ymm12"]  # ones, to add neighbouring lanes
    for each in range(2 * _ROWS):
        lines.append(f"vpmaddwd %ymm12, %ymm{each}, %ymm{each}")
        lines += [f"vpaddd {32 * each}($11), %ymm{each}, %ymm{each}", f"vmovdqu %ymm{each}, {32 * each}($11)"]
    lines += [f"add $${_BLOCK}, $0", f"add $${_LINE * (1 + _STEPS)}, $1", "add $$128, $3", "dec $2", "jnz 1b"]
    return "\n".join(lines)


@intrinsic
def _tile(_context: Any, inputs: Any, weights: Any, blocks: Any, ahead: Any, stride: Any, sums: Any) -> Any:
    """Fill ``sums`` [6, 16]. All arguments are addresses or counts."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        binding.initialize_native_asmparser()
        word = ir.IntType(64)
        clobbered = [f"~{{{name}}}" for name in (*(f"ymm{each}" for each in range(16)), "memory", "flags")]
        constraints = ",".join([*["=&r"] * 6, "0", "1", "2", "3", "r", "r", *clobbered])
        kind = ir.FunctionType(ir.LiteralStructType([word] * 6), [word] * 6)
        builder.asm(kind, _assembly(), constraints, arguments, side_effect=True)
        return context.get_dummy_value()

    return types.void(*[types.intp] * 6), generate


@intrinsic
def _dequantise(_context: Any, sums: Any, scales: Any, bias: Any, out: Any, step: Any) -> Any:
    """16 results, as vectors: numba would leave so short a loop scalar."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        integers, floats = (ir.VectorType(kind, _PANEL) for kind in (ir.IntType(32), ir.FloatType()))
        sums = builder.load(builder.inttoptr(arguments[0], integers.as_pointer()), align=4)
        scales, bias, out = (builder.inttoptr(each, floats.as_pointer()) for each in arguments[1:4])
        step = builder.insert_element(floats(None), arguments[4], ir.IntType(32)(0))
        step = builder.shuffle_vector(step, step, integers(None))
        scaled = builder.fmul(builder.fmul(builder.sitofp(sums, floats), step), builder.load(scales, align=4))
        builder.store(builder.fadd(scaled, builder.load(bias, align=4)), out, align=4)
        return context.get_dummy_value()

    return types.void(*[types.intp] * 4, types.float32), generate


@compiled
def _multiply(
    rows: Floats, columns: Floats, levels: NDArray[np.int8], scales: Floats, bias: Floats, out: Floats
) -> None:
    """``out`` = (``rows`` times ``columns``) @ weightsᵀ + ``bias``. Each row is quantised with a scale of its own."""
    blocks, width = levels.shape[1], levels.shape[1] * _BLOCK
    most = max(_CACHED_BYTES // width // _ROWS, 16) * _ROWS
    parts = -(-len(rows) // most)
    height = -(-len(rows) // max(parts, 1) // _ROWS) * _ROWS
    inputs, steps = np.empty((height, width), np.uint8), np.empty(height, np.float32)
    memory = np.empty((_ROWS + 1) * _PANEL, np.int32)
    sums = memory[-np.intp(memory.ctypes.data) % _LINE // 4 :][: _ROWS * _PANEL].reshape(_ROWS, _PANEL)
    scaled = np.zeros(width, np.float32)
    in_first_lane = (np.arange(_BLOCK) % 4 < 2).astype(np.float32)
    panel_bytes = levels.strides[0]
    inputs_at, levels_at, sums_at = inputs.ctypes.data, levels.ctypes.data, sums.ctypes.data
    scales_at, bias_at, out_at = scales.ctypes.data, bias.ctypes.data, out.ctypes.data

    for top in range(0, len(rows), max(height, 1)):
        count = min(height, len(rows) - top)
        for row in range(count):
            given, quantised = rows[top + row], inputs[row]
            largest = np.int32(0)  # unlike a maximum of floats, one of their bits is vectorised, and a NaN wins it
            for column in range(len(columns)):
                scaled[column] = given[column] * columns[column]
                largest = max(largest, np.int32(np.float32(scaled[column]).view(np.int32) & np.int32(2**31 - 1)))
            peak = np.int32(largest).view(np.float32) + np.float32(_TINY)
            shrink, squares = np.float32(1) / peak, np.float32(0)
            for block in range(blocks):
                first, both = np.float32(0), np.float32(0)
                for column in range(_BLOCK):
                    value = scaled[np.uintp(block * _BLOCK + column)] * shrink
                    both += value * value
                    first += value * value * in_first_lane[column]
                squares = max(squares, first, both - first)
            steps[row] = step = peak * np.float32(max(1 / 127, np.sqrt(squares) / _NORM))
            factor = np.float32(1) / step
            for column in range(width):
                quantised[column] = np.int32(scaled[column] * factor + np.float32(_ZERO + 0.5))

        for panel in range(len(levels)):
            weights, left = levels_at + panel * panel_bytes, panel * _PANEL
            for row in range(0, count, _ROWS):
                ahead = weights + panel_bytes + min(row // _ROWS * blocks * 128, panel_bytes)
                _tile(inputs_at + row * width, weights, blocks, ahead, width, sums_at)
                for down in range(min(_ROWS, count - row)):
                    step, line = steps[row + down], top + row + down
                    if left + _PANEL <= len(scales):
                        place = out_at + 4 * (line * len(scales) + left)
                        _dequantise(sums_at + down * _LINE, scales_at + 4 * left, bias_at + 4 * left, place, step)
                    else:
                        for column in range(left, len(scales)):
                            out[line, column] = sums[down, column - left] * step * scales[column] + bias[column]
