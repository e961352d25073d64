"""Attention among all of a photo's patches, as a kernel. torch's own would take a third of a photo's time.

Each lane of a vector is a query, so the softmax needs no sum across lanes.
"""

from __future__ import annotations

import numpy as np
from numba.extending import register_jitable

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, kernel
from vlmt_common.compute.program import Program, Variable

_TILE = 6  # vectors of sums, which fill the registers of AVX2


def add_attention(program: Program, heads: int, projected: Variable, out: Variable) -> None:
    """``projected`` has each patch's query, key and value."""
    program.add(_attend, projected, heads, out, out.width)


@register_jitable
def _pack(given: Floats, rows: int, row_stride: int, depth: int, stride: int, packed: Floats) -> None:
    """A matrix as [tiles, depth, rows of a tile]. Its last row fills the last tile."""
    for top in range(0, rows, _TILE):
        for index in range(depth):
            for row in range(_TILE):
                packed[top * depth + index * _TILE + row] = given[
                    min(top + row, rows - 1) * row_stride + index * stride
                ]


@register_jitable
def _multiply(packed: Floats, rows: int, depth: int, vectors: Floats, out: Floats) -> None:
    """[rows, depth] times [depth, lanes]."""
    for top in range(0, rows, _TILE):
        a = b = c = d = e = f = simd.splat(0.0)
        for index in range(depth):
            factors, vector = simd.at(packed, top * depth + index * _TILE), simd.load(vectors, index * simd.LANES)
            a, b, c = a + factors[0] * vector, b + factors[1] * vector, c + factors[2] * vector
            d, e, f = d + factors[3] * vector, e + factors[4] * vector, f + factors[5] * vector
        for row, sums in enumerate((a, b, c, d, e, f)):
            simd.store(out, (top + row) * simd.LANES, sums)


@kernel
def _attend(rows: int, part: int, parts: int, projected: Floats, heads: int, out: Floats, size: int) -> None:
    lanes, width, stride = simd.LANES, size // heads, 3 * size
    keys, values = simd.local(np.float32, (rows + _TILE) * width), simd.local(np.float32, (width + _TILE) * rows)
    queries, mixed = simd.local(np.float32, width * lanes), simd.local(np.float32, (width + _TILE) * lanes)
    scores, scale = simd.local(np.float32, (rows + _TILE) * lanes), np.float32(1 / np.sqrt(width))
    for head in simd.share(heads, part, parts):
        own = simd.at(projected, head * width)
        _pack(simd.at(own, size), rows, stride, width, 1, keys)
        _pack(simd.at(own, 2 * size), width, 1, rows, stride, values)
        for top in range(0, rows, lanes):
            for lane in range(lanes):
                for column in range(width):
                    queries[column * lanes + lane] = own[min(top + lane, rows - 1) * stride + column] * scale
            _multiply(keys, rows, width, queries, scores)
            peak, sums = simd.splat(-np.inf), simd.splat(0.0)
            for key in range(rows):
                peak = simd.maximum(peak, simd.load(scores, key * lanes))
            for key in range(rows):
                weight = simd.exp(simd.load(scores, key * lanes) - peak)
                simd.store(scores, key * lanes, weight)
                sums += weight
            _multiply(values, width, rows, scores, mixed)
            shares = 1.0 / sums
            for column in range(width):
                simd.store(mixed, column * lanes, simd.load(mixed, column * lanes) * shares)
            for lane in range(min(lanes, rows - top)):
                for column in range(width):
                    out[(top + lane) * size + head * width + column] = mixed[column * lanes + lane]
