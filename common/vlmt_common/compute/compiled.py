"""Loops over tensors, compiled by numba for this processor.

As a chain of torch's operations, each a pass over memory and a turn at the GIL, the little that lies between two
products takes longer than the products. Indices are not checked.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, partial, wraps
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from vlmt_common.files import file_digest
from vlmt_common.value import fingerprint

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

# Enough freedom to vectorise a sum. NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def compiled(loop: Callable[..., None]) -> Callable[..., None]:
    """``loop`` gets each of torch's tensors as a contiguous array, so one that it writes to must be contiguous already.

    Call a loop with one set of types only: processes that compile it for two at the same moment can mix up numba's
    cache files.
    """

    @cache
    def machine_code() -> Callable[..., None]:
        import numba

        return _cached(partial(numba.njit, nogil=True), loop)

    @wraps(loop)
    def call(*values: Any) -> None:
        machine_code()(*[each.detach().contiguous().numpy() if hasattr(each, "detach") else each for each in values])

    return call


class Kernel:
    """A C function, for a ``Program``. What is annotated as an array arrives as a bare pointer, and the rest as words.

    A step's first three arguments are the number of rows, which part of the work is this thread's, and of how many.
    """

    def __init__(self, loop: Callable[..., None]) -> None:
        self._loop, self.name = loop, loop.__name__
        *kinds, _ = get_type_hints(loop).values()
        self.dtypes = [None if each is int else np.dtype(_element(each)) for each in kinds]

    @cached_property
    def _function(self) -> Any:
        import numba
        from numba import types

        kinds = (types.int64 if each is None else types.CPointer(numba.from_dtype(each)) for each in self.dtypes)
        # numba notices a change to a function's own file, but not to those of the functions that it takes in.
        self._loop.__qualname__ = f"{self.name}_{_shared_code()}"
        return _cached(partial(numba.cfunc, types.void(*kinds)), self._loop)

    @property
    def address(self) -> int:
        return int(self._function.address)


kernel = Kernel


def _element(array: Any) -> Any:
    inner = get_args(array)[-1]
    return (get_args(inner) or [inner])[0]


def _cached(compiler: Callable[..., Any], loop: Callable[..., None]) -> Any:
    try:
        return compiler(cache=True, **_OPTIONS)(loop)
    except RuntimeError:  # with no folder to write to, every process compiles for itself
        return compiler(**_OPTIONS)(loop)


@cache
def _shared_code() -> str:
    return fingerprint(source_digests(Path(__file__).parent))[:8]


def source_digests(folder: Path) -> list[str]:
    return sorted(map(file_digest, folder.rglob("*.py")))
