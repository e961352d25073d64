"""What a product does with each result while it is still in a register."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from numba.extending import register_jitable

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats


class Epilogue(IntEnum):
    STORE = 0
    ADD = 1  # to what is there, as a residual connection does
    RELU = 2


@register_jitable
def put(out: Floats, place: int, values: Any, epilogue: int) -> None:
    if epilogue == Epilogue.ADD:
        values += simd.load(out, place)
    simd.store(out, place, simd.maximum(values, 0.0) if epilogue == Epilogue.RELU else values)


@register_jitable
def put_one(out: Floats, place: int, value: float, epilogue: int) -> None:
    if epilogue == Epilogue.ADD:
        value += out[place]
    out[place] = 0 if epilogue == Epilogue.RELU and value < 0 else value
