"""A dense int8 product, around the tile of each instruction set."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, kernel
from vlmt_common.compute.int8 import avx2, vnni
from vlmt_common.compute.int8.epilogue import put, put_one
from vlmt_common.compute.int8.tile import BLOCK, FEW_ROWS, ROWS
from vlmt_common.compute.program import Program, Variable

_PANELS = {"avx2": avx2.PANEL, "avx_vnni": vnni.NARROW_PANEL, "avx512_vnni": vnni.WIDE_PANEL}
_CACHED_BYTES = 256 << 10  # of quantised inputs, which stay in the L2 cache while every panel passes them
_OWN_ROWS = 96  # from so many a thread, threads share out the rows. With fewer they share out the weights
_AHEAD = 4096  # bytes, by which a single tile's prefetches lead it


def quantise(instructions: str, weight: Floats) -> Mapping[str, NDArray[Any]]:
    return avx2.quantise(weight) if instructions == "avx2" else vnni.quantise(weight, _PANELS[instructions])


def add_product(
    program: Program,
    instructions: str,
    arrays: Mapping[str, NDArray[Any]],
    states: Variable,
    out: Variable,
    epilogue: int,
) -> None:
    stride, is_avx2 = -(-states.width // BLOCK) * BLOCK, instructions == "avx2"
    quantised, qparams = Variable("quantised", stride, "uint8"), Variable("qparams", 2)
    rounding = avx2.quantise_rows if is_avx2 else vnni.quantise_rows
    program.add(rounding, states, states.width, arrays["columns"], quantised, stride, qparams)
    weights = (arrays["levels"], arrays["levels"][0].nbytes, *(arrays[name] for name in ("scales", "sums", "bias")))
    tiling = (_PANELS[instructions], not is_avx2)
    program.add(
        _multiply, quantised, stride, qparams, *weights, *tiling, out, out.width, epilogue, cost=stride * out.width
    )


@kernel
def _multiply(
    rows: int,
    part: int,
    parts: int,
    inputs: NDArray[np.uint8],
    stride: int,
    qparams: Floats,
    levels: NDArray[np.int8],
    panel_bytes: int,
    scales: Floats,
    sums: Floats,
    bias: Floats,
    panel: int,
    has_vnni: int,
    out: Floats,
    outputs: int,
    epilogue: int,
) -> None:
    products, panels = simd.local(np.int32, ROWS * panel), -(-outputs // panel)
    by_rows = rows >= _OWN_ROWS * parts
    own_rows = simd.share(rows, part, parts) if by_rows else range(rows)
    own_panels = range(panels) if by_rows else simd.share(panels, part, parts)
    tiles = -(-len(own_rows) // ROWS)
    passes = max(-(-tiles // max(_CACHED_BYTES // (stride * ROWS), 16)), 1)
    height = max(-(-tiles // passes), 1) * ROWS
    for top in range(own_rows.start, own_rows.stop, height):
        bottom = min(top + height, own_rows.stop)
        # Between them, a panel's tiles fetch the next panel from memory, at an even pace.
        tiles = -(-(bottom - top) // ROWS)
        pace, lead = -(-simd.CACHE_LINE // tiles), panel_bytes if tiles > 1 else _AHEAD
        for index in own_panels:
            weights, left = simd.at(levels, index * panel_bytes), index * panel
            right = min(left + panel, outputs)
            whole = right - (right - left) % simd.LANES
            for first in range(top, bottom, ROWS):
                ahead = simd.at(weights, lead + (first - top) // ROWS * panel_bytes // tiles)
                given, is_few, blocks = simd.at(inputs, first * stride), bottom - first <= FEW_ROWS, stride // BLOCK
                if not has_vnni:
                    avx2.avx2_tile(is_few, given, weights, blocks, ahead, stride, products, pace)
                elif panel == vnni.WIDE_PANEL:
                    vnni.wide_tile(is_few, given, weights, blocks, ahead, stride, products, pace)
                else:
                    vnni.narrow_tile(is_few, given, weights, blocks, ahead, stride, products, pace)
                for row in range(first, min(first + ROWS, bottom)):
                    step, zero = qparams[2 * row], qparams[2 * row + 1]
                    found, results = simd.at(products, (row - first) * panel - left), simd.at(out, row * outputs)
                    for column in range(left, whole, simd.LANES):
                        values = (simd.load(found, column) - zero * simd.load(sums, column)) * step
                        put(results, column, values * simd.load(scales, column) + simd.load(bias, column), epilogue)
                    for column in range(whole, right):
                        value = (np.float32(found[column]) - zero * sums[column]) * step
                        put_one(results, column, value * scales[column] + bias[column], epilogue)
