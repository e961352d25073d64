"""Linear layers in 8-bit integers, for a CPU. The caller passes torch in, since this package does not import it.

Each output channel of the weights has a scale of its own, and so has each row of the input. So T5's few huge
activations spoil no other token, and a sentence's or a photo's result does not depend on its batch.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, kernel
from vlmt_common.compute.devices import cpu_flags
from vlmt_common.compute.int8 import dense, sparse
from vlmt_common.compute.int8.epilogue import Epilogue
from vlmt_common.compute.program import Program, Variable

Kernel = Literal["avx2", "avx_vnni", "avx512_vnni", "sparse"]
Arrays = Mapping[str, NDArray[Any]]

_OUTLIER = 6  # times a row's mean magnitude


def dense_kernel() -> Kernel:
    best: tuple[Kernel, ...] = ("avx512_vnni", "avx_vnni")
    return next((each for each in best if each in cpu_flags()), "avx2")


def kernel_for(mostly_zero: bool) -> Kernel:
    return "sparse" if mostly_zero else dense_kernel()


def quantise(kernel: Kernel, weight: Any, bias: Any | None) -> Arrays:
    """A tensor [outputs, inputs] as plain arrays in the kernel's layout, which may be saved and mapped from a file.

    Inputs are multiplied by the array ``columns`` before they are rounded, and the weights divided by them.
    """
    weight = weight.detach().numpy()
    # Huge inputs come in columns whose weights are small. Sharing that difference out halves the error in T5.
    columns = np.maximum((np.einsum("oi,oi->i", weight, weight) / len(weight)) ** 0.25, 1e-6)
    bias = np.zeros(len(weight), np.float32) if bias is None else bias.detach().numpy().copy()
    arrays = sparse.quantise(weight / columns) if kernel == "sparse" else dense.quantise(kernel, weight / columns)
    return {"columns": columns, "bias": bias, **arrays}


class Linear:
    """With ``outliers``, a row's few largest values are clipped, so that the rest are rounded finely.

    What was cut off goes through that second, sparse copy of the weights.
    """

    def __init__(self, kernel: Kernel, arrays: Arrays, torch: ModuleType, outliers: Arrays | None = None) -> None:
        self._kernel, self._arrays, self._torch, self._outliers = kernel, arrays, torch, outliers
        self.inputs, self.outputs = len(arrays["columns"]), len(arrays["bias"])

    @classmethod
    def of(cls, weight: Any, bias: Any | None, torch: ModuleType, outliers: bool = False) -> Linear:
        second = quantise("sparse", weight, None) if outliers else None
        return cls(dense_kernel(), quantise(dense_kernel(), weight, bias), torch, second)

    def add_to(self, program: Program, states: Variable, out: Variable, epilogue: Epilogue = Epilogue.STORE) -> None:
        if (states.width, out.width) != (self.inputs, self.outputs):  # the kernels would read past the end
            raise RuntimeError(f"A layer of {self.inputs} by {self.outputs} was given {states.width} by {out.width}.")
        if self._kernel == "sparse":
            sparse.add_product(program, self._arrays, states, out, epilogue)
        elif self._outliers is None:
            dense.add_product(program, self._kernel, self._arrays, states, out, epilogue)
        else:
            clipped, excess = (Variable(name, self.inputs) for name in ("clipped", "excess"))
            program.add(_clip, states, self.inputs, clipped, excess)
            dense.add_product(program, self._kernel, self._arrays, clipped, out, epilogue)
            sparse.add_product(program, self._outliers, excess, out, Epilogue.ADD)

    def __call__(self, states: Any) -> Any:
        """From a tensor [..., inputs] to one in float32 [..., outputs]."""
        rows = states.reshape(-1, states.shape[-1]).float().contiguous()
        out = self._torch.empty(len(rows), self.outputs)
        self._alone(len(rows), states=rows, out=out)
        return out.view(*states.shape[:-1], self.outputs)

    @cached_property
    def _alone(self) -> Program:
        self.add_to(program := Program(self._torch), Variable("states", self.inputs), Variable("out", self.outputs))
        return program


def convert(layer: Any, torch: ModuleType) -> None:
    """Change one of torch's linear layers in place."""
    layer.forward = Linear.of(layer.weight, layer.bias, torch)
    layer.weight = layer.bias = None


@kernel
def _clip(rows: int, part: int, parts: int, states: Floats, width: int, clipped: Floats, excess: Floats) -> None:
    for row in simd.share(rows, part, parts):
        total = np.float32(0)
        for place in range(row * width, (row + 1) * width):
            total += abs(states[place])
        limit = total * np.float32(_OUTLIER / width)
        for place in range(row * width, (row + 1) * width):
            clipped[place] = value = min(max(states[place], -limit), limit)
            excess[place] = states[place] - value
