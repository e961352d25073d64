"""Loops over tensors, compiled by numba for this processor.

Between two products, a decoding step has little to compute. As a chain of torch's operations, each a pass over memory
and a turn at the GIL, that little takes longer than the products.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_FREEDOMS = {"reassoc", "contract", "arcp", "nsz"}  # enough to vectorise a sum; NaN and infinity keep their meaning


def compiled(loop: Callable[..., None]) -> Callable[..., None]:
    """``loop`` gets each of torch's tensors as a contiguous array, so one that it writes to must be contiguous already.

    Indices are not checked. Call a loop with one set of types only: processes that compile it for two at the same
    moment can mix up numba's cache files.
    """

    @cache
    def machine_code() -> Callable[..., None]:
        import numba

        function = numba.njit(nogil=True, fastmath=_FREEDOMS, error_model="numpy")(loop)
        with suppress(RuntimeError):  # with no folder to write to, every process compiles for itself
            function.enable_caching()
        return function

    @wraps(loop)
    def call(*values: Any) -> None:
        machine_code()(*[each.detach().contiguous().numpy() if hasattr(each, "detach") else each for each in values])

    return call
