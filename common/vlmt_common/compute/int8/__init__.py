"""Linear layers in 8-bit integers, for a CPU. The caller passes torch in, since this package does not import it.

Each output channel of the weights has a scale of its own, and so has each row of the input. So T5's few huge
activations spoil no other token, and a sentence's or a photo's result does not depend on its batch.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute.compiled import Floats, compiled
from vlmt_common.compute.devices import cpu_flags, is_native
from vlmt_common.compute.threads import split_rows

Kernel = Literal["avx2", "onednn", "sparse"]
Arrays = Mapping[str, NDArray[Any]]

_OUTLIER = 6  # times a row's mean magnitude


def dense_kernel() -> Kernel:
    return "onednn" if is_native("int8") else "avx2"


def kernel_for(mostly_zero: bool) -> Kernel:
    """AMX multiplies zeros faster than they can be skipped."""
    return "sparse" if mostly_zero and "amx_int8" not in cpu_flags() else dense_kernel()


def quantise(kernel: Kernel, weight: Any, bias: Any | None) -> Arrays:
    """A tensor [outputs, inputs] as plain arrays in the kernel's layout, which may be saved and mapped from a file.

    Inputs are multiplied by the array ``columns`` before they are rounded, and the weights divided by them.
    """
    weight = weight.detach().numpy()
    # Huge inputs come in columns whose weights are small. Sharing that difference out halves the error in T5.
    columns = np.maximum((np.einsum("oi,oi->i", weight, weight) / len(weight)) ** 0.25, 1e-6)
    bias = np.zeros(len(weight), np.float32) if bias is None else bias.detach().numpy().copy()
    return {"columns": columns, "bias": bias, **_module(kernel).quantise(weight / columns)}


def linear(kernel: Kernel, arrays: Arrays, torch: ModuleType) -> Callable[[Any], Any]:
    """The layer, from a tensor [..., inputs] to one in float32 [..., outputs]."""
    return partial(_apply, _module(kernel).prepare(arrays, torch), len(arrays["columns"]), len(arrays["bias"]))


def by_rows(
    loop: Callable[..., None], weights: Sequence[Any], outputs: int, cost: int, torch: ModuleType
) -> Callable[[Any], Any]:
    """A product by ``loop(rows, *weights, out)``, on torch's threads. ``cost`` is a row's, in multiplications."""

    def multiply(rows: Any) -> Any:
        out = torch.empty(len(rows), outputs)
        given, wanted = rows.detach().contiguous().numpy(), out.numpy()
        split_rows(lambda a, b: loop(given[a:b], *weights, wanted[a:b]), len(given), len(given) * cost, torch)
        return out

    return multiply


def convert(layer: Any, torch: ModuleType, outliers: bool = False) -> None:
    """Change one of torch's linear layers in place.

    With ``outliers``, a row's few largest values are clipped, so that the rest are rounded finely, and what was cut
    off goes through a second copy of the weights.
    """
    dense = linear(dense_kernel(), quantise(dense_kernel(), layer.weight, layer.bias), torch)
    sparse = outliers and linear("sparse", quantise("sparse", layer.weight, None), torch)
    layer.forward = partial(_with_outliers, dense, sparse) if sparse else dense
    layer.weight = layer.bias = None


def _with_outliers(dense: Callable[[Any], Any], sparse: Callable[[Any], Any], states: Any) -> Any:
    clipped, excess = states.new_empty(2, *states.shape)
    _clip(states.flatten(0, -2), clipped.flatten(0, -2), excess.flatten(0, -2))
    return dense(clipped).add_(sparse(excess))


@compiled
def _clip(rows: Floats, clipped: Floats, excess: Floats) -> None:
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += abs(rows[row, column])
        limit = total * np.float32(_OUTLIER / rows.shape[1])
        for column in range(rows.shape[1]):
            clipped[row, column] = value = min(max(rows[row, column], -limit), limit)
            excess[row, column] = rows[row, column] - value


def _apply(multiply: Callable[[Any], Any], inputs: int, outputs: int, states: Any) -> Any:
    if states.shape[-1] != inputs:  # the kernels would read past the end
        raise RuntimeError(f"A layer of {inputs} inputs was given {states.shape[-1]}.")
    return multiply(states.reshape(-1, inputs).float()).view(*states.shape[:-1], outputs)


def _module(kernel: Kernel) -> ModuleType:
    return import_module(f"{__name__}.{kernel}")
