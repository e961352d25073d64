"""The innermost loop of a dense product: a few rows times a panel of the weights, summed in registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from vlmt_common.compute import simd

ROWS, FEW_ROWS = 6, 3  # of a tile, and of a last one that needs no more
BLOCK = 64  # input columns, which a tile takes four at a time
# Where each row's inputs lie.
ADDRESSES = ("($0)", "($0,$10)", "($0,$10,2)", "($4)", "($4,$10)", "($4,$10,2)")


def tile(assembly: Callable[[int], list[str]]) -> Any:
    """``assembly`` gives the lines for so many rows. LLVM's own code would spill the sums from their registers.

    Operands: 0 inputs, 1 weights, 2 blocks, 3 weights to prefetch, 4 scratch, 5 three strides, 10 the inputs' stride,
    11 the sums to fill, and 12 the bytes by which to advance 3 for each cache line of weights that is used.
    """

    @intrinsic
    def run(_context: Any, *arguments: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            binding.initialize_native_asmparser()
            word, values = ir.IntType(64), (builder.extract_value(packed[0], n) for n in range(len(arguments)))
            is_few, *operands = (builder.ptrtoint(each, word) if each.type.is_pointer else each for each in values)
            clobbered = [f"~{{{name}}}" for name in (*(f"xmm{each}" for each in range(32)), "memory", "flags")]
            constraints = ",".join([*["=&r"] * 6, "0", "1", "2", "3", "r", "r", "r", *clobbered])
            kind = ir.FunctionType(ir.LiteralStructType([word] * 6), [word] * 7)
            with builder.if_else(is_few) as branches:
                for branch, rows in zip(branches, (FEW_ROWS, ROWS), strict=True):
                    with branch:
                        lines = ["lea ($10,$10,2), $5", *assembly(rows)]
                        builder.asm(kind, "\n".join(lines), constraints, operands, side_effect=True)

        return types.void(types.StarArgTuple(arguments)), generate

    return run


def empty_levels(*shape: int) -> Any:
    """Aligned to a cache line."""
    memory = np.empty(np.prod(shape) + simd.CACHE_LINE, np.int8)
    return memory[-memory.ctypes.data % simd.CACHE_LINE :][: np.prod(shape)].reshape(shape)
