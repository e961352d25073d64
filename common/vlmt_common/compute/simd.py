"""Vectors of 16 floats, and other machine operations, for kernels.

numba vectorises only long, plain loops. These types keep a short sum in registers, on any processor that LLVM knows.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

LANES = 16
CACHE_LINE = 64

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)


class _Vector(types.Type):
    pass


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _Vector("vector")


def _vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number stands for a vector that has it in every lane."""
    if kind == _VECTOR:
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _lanewise(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(
                builder, *(_vector(context, builder, *each) for each in zip(values, signature.args, strict=True))
            )

        return _VECTOR(left, right), generate

    return operation


def _overload(symbol: Any, instruction: str) -> None:
    operation = _lanewise(lambda builder, *both: getattr(builder, instruction)(*both, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _VECTOR in (a, b) else None)


for _symbol, _instruction in (
    *((each, "fadd") for each in (operator.add, operator.iadd)),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _overload(_symbol, _instruction)

maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))  # a's NaN stays
# Each lane of the first, times 2 to the whole number that ``exp`` has left in the last bits of the second.
_ldexp = _lanewise(
    lambda builder, a, b: builder.fmul(a, builder.bitcast(builder.shl(builder.bitcast(b, _INTS), _INTS(23)), _FLOATS))
)


@register_jitable
def exp(x: Any) -> Any:
    """For lanes that are not positive. Its error is about one in a million."""
    x = maximum(x, -80.0) * 1.442695041
    shifted = x + (1.5 * 2**23 + 127)  # which rounds it, and adds a float's exponent bias
    x = x - (shifted - (1.5 * 2**23 + 127))
    series = 0.2402265070 + x * (0.0555041087 + x * (0.0096181291 + x * (0.0013333558 + x * 0.0001540353)))
    return _ldexp(1.0 + x * (0.6931471806 + x * series), shifted)


@intrinsic
def splat(_context: Any, value: Any) -> Any:
    return _VECTOR(value), lambda context, builder, _signature, values: _vector(context, builder, values[0], value)


@intrinsic
def load(_context: Any, pointer: Any, _index: Any) -> Any:
    """From floats or signed integers. Unsigned 16-bit ones are taken for bfloat16."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.VectorType(context.get_data_type(pointer.dtype), LANES)
        found = builder.load(builder.bitcast(builder.gep(values[0], values[1:]), kind.as_pointer()), align=1)
        if pointer.dtype == types.uint16:
            return builder.bitcast(builder.shl(builder.zext(found, _INTS), _INTS(16)), _FLOATS)
        return found if pointer.dtype == types.float32 else builder.sitofp(found, _FLOATS)

    return _VECTOR(pointer, types.intp), generate


@intrinsic
def store(_context: Any, pointer: Any, _index: Any, _value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        builder.store(values[2], builder.bitcast(builder.gep(values[0], values[1:2]), _FLOATS.as_pointer()), align=1)

    return types.void(pointer, types.intp, _VECTOR), generate


@intrinsic
def total(_context: Any, _value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(function, [ir.FloatType()(-0.0), values[0]], fastmath=["reassoc"])

    return types.float32(_VECTOR), generate


@intrinsic
def differing(_context: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which the two are not equal."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        both = (_vector(context, builder, *each) for each in zip(values, signature.args, strict=True))
        return builder.zext(builder.bitcast(builder.fcmp_unordered("!=", *both), ir.IntType(LANES)), ir.IntType(64))

    return types.intp(left, right), generate


@intrinsic
def lowest_bit(_context: Any, _bits: Any) -> Any:
    return types.intp(types.intp), lambda _context, builder, _signature, bits: builder.cttz(bits[0], cgutils.true_bit)


@intrinsic
def at(_context: Any, pointer: Any, _index: Any) -> Any:
    """A pointer to that element."""
    return pointer(pointer, types.intp), lambda _context, builder, _signature, both: builder.gep(both[0], both[1:])


@intrinsic
def prefetch(_context: Any, pointer: Any, _index: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        address = builder.bitcast(builder.gep(values[0], values[1:]), cgutils.voidptr_t)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, into every cache, as data

    return types.void(pointer, types.intp), generate


@intrinsic
def local(_context: Any, dtype: Any, _count: Any) -> Any:
    """Room on the stack, until the kernel returns. Unlike an array's, it cannot be refused without anyone noticing."""
    element = dtype.instance_type

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        room = builder.alloca(context.get_data_type(element), values[1])
        room.align = CACHE_LINE
        return room

    return types.CPointer(element)(dtype, types.intp), generate


@register_jitable
def bits_of(value: Any) -> Any:
    return np.float32(value).view(np.int32)


@register_jitable
def share(count: int, part: int, parts: int) -> range:
    """One thread's part of ``range(count)``."""
    return range(count * part // parts, count * (part + 1) // parts)
