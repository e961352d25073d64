"""Attention on a CPU, where each query lists the rows of a pool of keys and values that it may see.

A pool is [layers, capacity, 2 D] in bfloat16. Its rounding is far below int8's, and it halves what has to be read.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numba.extending import register_jitable
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, Integers, kernel
from vlmt_common.compute.program import Program, Variable
from vlmt_translator.modeling.layers import Attention
from vlmt_translator.modeling.transformer import Stack

_SPAN = 4 * simd.LANES  # of a head's columns at once, which in nearly every model is all of them
_NEW = Variable("new", dtype="int64")  # the row of the pool that each token's key and value go to


class Visible(NamedTuple):
    """What each of N queries attends to."""

    pool: Tensor
    slots: Tensor  # [N, T] rows of the pool, in the order of their positions
    counts: Tensor  # [N] of the slots that are used
    places: Tensor  # [N] each query's own position
    placed: Tensor  # [N] of the first slots, which get a bias by their distance from the query

    def named(self, name: str) -> dict[str, object]:
        """As a program takes them."""
        spans = torch.stack([self.counts, self.places, self.placed], 1)
        return pool_named(name, self.pool) | {
            f"{name} slots": self.slots.contiguous(),
            f"{name} longest": self.slots.shape[1],
            f"{name} spans": spans,
        }


def empty_pool(layers: int, capacity: int, width: int) -> Tensor:
    return torch.empty(layers, capacity, 2 * width, dtype=torch.uint16)


def pool_named(name: str, pool: Tensor) -> dict[str, object]:
    return {f"{name} pool": pool, f"{name} capacity": pool.shape[1]}


def distance_table(stack: Stack | None, heads: int, both_ways: bool = False) -> Floats:
    """Each head's bias, from the farthest key behind a query to the farthest ahead, and then a row of zeros."""
    bias = torch.zeros(1, heads)
    if stack is not None and stack.distances is not None:
        places = torch.arange(2 * (reach := stack.architecture.max_distance) + 1)
        bias = stack.distance_bias(places[reach : reach + 1], places, both_ways)[:, 0].T
    return functional.pad(bias.detach(), (0, -heads % simd.LANES, 0, 1)).contiguous().numpy()


def add_remembering(program: Program, name: str, layer: int, projected: Variable, width: int) -> None:
    """The last two of the projections, each ``width`` wide, are the keys and the values."""
    program.add(_remember, projected, projected.width, 2 * width, *_pool(name, layer), _NEW)


def add_attention(
    program: Program, name: str, layer: int, attention: Attention, distances: Floats, projected: Variable, out: Variable
) -> None:
    """The first of the projections is the query. The caller gives a ``Visible`` by this name."""
    slots, spans = Variable(f"{name} slots", dtype="int64"), Variable(f"{name} spans", 3, "int64")
    seen = (*_pool(name, layer), slots, Variable(f"{name} longest", dtype="int"), spans)
    heads = (attention.heads, np.array([attention.scale], np.float32), distances, len(distances) // 2 - 1)
    program.add(_attend, projected, projected.width, *seen, *heads, out, out.width)


def _pool(name: str, layer: int) -> tuple[Variable, int, Variable]:
    return Variable(f"{name} pool", dtype="uint16"), layer, Variable(f"{name} capacity", dtype="int")


@kernel
def _remember(
    rows: int,
    part: int,
    parts: int,
    projected: Floats,
    stride: int,
    size: int,
    pool: NDArray[np.uint16],
    layer: int,
    capacity: int,
    new: Integers,
) -> None:
    for row in simd.share(rows, part, parts):
        given, kept = simd.at(projected, (row + 1) * stride - size), simd.at(pool, (layer * capacity + new[row]) * size)
        for column in range(size):
            kept[column] = np.int32(simd.bits_of(given[column]) + np.int32(0x8000)) >> np.int32(16)


@register_jitable
def _widened(value: np.uint16) -> np.float32:
    return np.uint32(np.uint32(value) << np.uint32(16)).view(np.float32)


@kernel
def _attend(
    rows: int,
    part: int,
    parts: int,
    queries: Floats,
    stride: int,
    pools: NDArray[np.uint16],
    layer: int,
    capacity: int,
    slots: Integers,
    longest: int,
    spans: Integers,
    heads: int,
    scale: Floats,
    distances: Floats,
    reach: int,
    mixed: Floats,
    size: int,
) -> None:
    lanes, width, pool = simd.LANES, size // heads, simd.at(pools, layer * capacity * 2 * size)
    whole, padded = width - width % _SPAN, -(-heads // lanes) * lanes
    scores, shares = simd.local(np.float32, longest * padded), simd.local(np.float32, padded)  # a lane for each head
    for index in range(longest * padded):
        scores[index] = 0
    for row in simd.share(rows, part, parts):
        query, own, out = simd.at(queries, row * stride), simd.at(slots, row * longest), simd.at(mixed, row * size)
        count, place, placed = spans[3 * row], spans[3 * row + 1], spans[3 * row + 2]
        for slot in range(count):
            key, later = simd.at(pool, own[slot] * 2 * size), simd.at(pool, own[min(slot + 2, count - 1)] * 2 * size)
            for head in range(heads):
                first, sums, rest = head * width, simd.splat(0.0), np.float32(0)
                for left in range(first, first + whole, _SPAN):
                    for column in (left, left + 2 * lanes):
                        simd.prefetch(later, column)
                        simd.prefetch(key, size + column)  # its value
                        sums += simd.load(query, column) * simd.load(key, column)
                        sums += simd.load(query, column + lanes) * simd.load(key, column + lanes)
                for column in range(first + whole, first + width):
                    rest += query[column] * _widened(key[column])
                scores[slot * padded + head] = simd.total(sums) + rest

        for head in range(0, padded, lanes):
            peak, sums = simd.splat(-np.inf), simd.splat(0.0)
            for slot in range(count):
                distance = min(max(slot - place, -reach), reach) + reach if slot < placed else 2 * reach + 1
                score = simd.load(scores, slot * padded + head) * scale[0] + simd.load(
                    distances, distance * padded + head
                )
                simd.store(scores, slot * padded + head, score)
                peak = simd.maximum(score, peak)
            for slot in range(count):
                weight = simd.exp(simd.load(scores, slot * padded + head) - peak)
                simd.store(scores, slot * padded + head, weight)
                sums += weight
            simd.store(shares, head, 1.0 / sums)

        for head in range(heads):
            first = head * width
            for left in range(first, first + whole, _SPAN):
                a = b = c = d = simd.splat(0.0)
                for slot in range(count):
                    value, factor = simd.at(pool, (own[slot] * 2 + 1) * size + left), scores[slot * padded + head]
                    a, b = a + factor * simd.load(value, 0), b + factor * simd.load(value, lanes)
                    c, d = c + factor * simd.load(value, 2 * lanes), d + factor * simd.load(value, 3 * lanes)
                for index, each in enumerate((a, b, c, d)):
                    simd.store(out, left + index * lanes, each * shares[head])
            for column in range(first + whole, first + width):
                rest = np.float32(0)
                for slot in range(count):
                    rest += scores[slot * padded + head] * _widened(pool[(own[slot] * 2 + 1) * size + column])
                out[column] = rest * shares[head]
