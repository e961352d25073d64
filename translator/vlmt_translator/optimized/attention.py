"""Attention on a CPU, where each query lists the rows of a pool of keys and values that it may see."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from vlmt_common.compute.compiled import Floats, Integers, compiled
from vlmt_translator.modeling.layers import Attention

_HEAD = 64  # wide, as in nearly every model. numba would leave loops this short scalar, so they are written as vectors
_FLOATS, _WORDS, _HALVES = (ir.VectorType(each, _HEAD) for each in (ir.FloatType(), ir.IntType(32), ir.IntType(16)))


def pooled(keys: Tensor, values: Tensor) -> Tensor:
    """[2, rows, D] in bfloat16. Its rounding is far below int8's, and it halves what attention has to read."""
    pool = torch.empty(2, *keys.shape, dtype=torch.bfloat16)
    pool[0], pool[1] = keys, values
    return pool


def attend(attention: Attention, query: Tensor, pool: Tensor, rows: Tensor, counts: Tensor, bias: Tensor) -> Tensor:
    """Each query [N, D] attends to the first ``counts`` [N] of its ``rows`` [N, T], with ``bias`` [N or 1, H, T]."""
    mixed = torch.zeros(query.shape)
    _mix(query.float(), pool.view(torch.uint16), rows, counts, bias, attention.scale, mixed)
    return attention.out(mixed)


def _load(builder: Any, address: Any, kind: Any) -> Any:
    vector = builder.load(builder.inttoptr(address, kind.as_pointer()), align=2)
    return (
        vector if kind is _FLOATS else builder.bitcast(builder.shl(builder.zext(vector, _WORDS), _WORDS(16)), _FLOATS)
    )


@intrinsic
def _dot(_context: Any, query: Any, key: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, addresses: Any) -> Any:
        products = builder.fmul(*map(_load, [builder] * 2, addresses, (_FLOATS, _HALVES)), flags=["contract"])
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        total = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{_HEAD}f32")
        return builder.call(total, [ir.FloatType()(-0.0), products], fastmath=["reassoc", "contract"])

    return types.float32(types.intp, types.intp), generate


@intrinsic
def _add_scaled(_context: Any, out: Any, value: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        out, value, factor = arguments
        factor = builder.insert_element(_FLOATS(None), factor, ir.IntType(32)(0))
        factor = builder.shuffle_vector(factor, factor, _WORDS(None))
        term = builder.fmul(_load(builder, value, _HALVES), factor, flags=["contract"])
        total = builder.fadd(_load(builder, out, _FLOATS), term, flags=["contract"])
        builder.store(total, builder.inttoptr(out, _FLOATS.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(types.intp, types.intp, types.float32), generate


@compiled
def _mix(
    queries: Floats,
    pool: NDArray[np.uint16],
    rows: Integers,
    counts: Integers,
    bias: Floats,
    scale: float,
    mixed: Floats,
) -> None:
    heads, size, f = bias.shape[1], queries.shape[1], np.float32
    width, weights = size // heads, np.empty(heads * rows.shape[1], f)
    queries_at, keys_at, values_at, mixed_at = (
        queries.ctypes.data,
        pool.ctypes.data,
        pool[1].ctypes.data,
        mixed.ctypes.data,
    )

    def read(kind: int, row: int, column: int) -> np.float32:
        return np.uint32(np.uint32(pool[kind, row, column]) << np.uint32(16)).view(np.float32)

    for query in range(len(queries)):
        count, own = counts[query], bias[query % len(bias)]
        for slot in range(count):
            row = rows[query, slot]
            for head in range(heads):
                first, total = head * width, f(0)
                if width == _HEAD:
                    total = _dot(queries_at + 4 * (query * size + first), keys_at + 2 * (row * size + first))
                else:
                    for column in range(first, first + width):
                        total += queries[query, column] * read(0, row, column)
                weights[np.uintp(head * count + slot)] = total * f(scale) + own[head, slot]
        for head in range(heads):
            scores, peak = weights[head * count : (head + 1) * count], f(-np.inf)
            for slot in range(count):
                peak = max(peak, scores[slot])
            for slot in range(count):
                scores[slot] -= peak
        for index in range(count * heads):  # exp(x) as exp(x / 64) to the 64th, which unlike libm's is vectorised
            x = (f(-40) if weights[index] < f(-40) else weights[index]) * f(1 / 64)
            x = x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * (f(1 / 24) + x * f(1 / 120)))))
            for _ in range(6):
                x *= x + f(2)  # kept less one, for its last digits
            weights[index] = x + f(1)
        for head in range(heads):
            scores, total = weights[head * count : (head + 1) * count], f(0)
            for slot in range(count):
                total += scores[slot]
            for slot in range(count):
                scores[slot] *= f(1) / total
        for slot in range(count):
            row = rows[query, slot]
            for head in range(heads):
                first, weight = head * width, weights[np.uintp(head * count + slot)]
                if width == _HEAD:
                    _add_scaled(mixed_at + 4 * (query * size + first), values_at + 2 * (row * size + first), weight)
                else:
                    for column in range(first, first + width):
                        mixed[query, column] += weight * read(1, row, column)
