"""Linear maps in 8-bit integers, on a CPU.

Each output channel of the weights and each row of the input has a scale of its own, so T5's few huge activations
spoil no other token, and a sentence's numbers do not depend on its batch.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

_ZERO = 128  # oneDNN has quick kernels only for unsigned inputs


class Int8Matrix:
    def __init__(self, weight: Tensor) -> None:
        weight = weight.detach().float()
        self._scales = weight.abs().amax(1).clamp(min=1e-30) / 127
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        steps = (weight / self._scales[:, None]).round_().to(torch.int8).contiguous()
        self._packed = torch.ops.onednn.qlinear_prepack(steps, [256, weight.shape[1]])

    def times(self, inputs: Tensor) -> Tensor:
        """``inputs @ weight.T`` in float32."""
        rows = inputs.reshape(-1, inputs.shape[-1]).float()
        step = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_()).div_(127).clamp_(min=1e-30)
        # Through int16, as torch vectorises those two conversions but not the direct one.
        levels = (rows * step.reciprocal()).add_(_ZERO + 0.5).to(torch.int16).to(torch.uint8).contiguous()
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).view(*inputs.shape[:-1], -1)


class _Frozen(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, matrix: Int8Matrix, back: Int8Matrix | Tensor) -> Tensor:
        ctx.back = back
        return matrix.times(inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        back, (gradient,) = ctx.back, gradients
        return back.times(gradient) if isinstance(back, Int8Matrix) else gradient.to(back.dtype) @ back, None, None


class Int8Linear(nn.Module):
    """A frozen map. With ``back``, which is its transpose in int8 or itself in floating point, gradients pass through."""

    def __init__(self, weight: Tensor, bias: Tensor | None, back: Int8Matrix | Tensor | None = None) -> None:
        super().__init__()
        self._matrix, self._bias, self._back = Int8Matrix(weight), None if bias is None else bias.detach(), back

    def forward(self, states: Tensor) -> Tensor:
        result = self._matrix.times(states) if self._back is None else _Frozen.apply(states, self._matrix, self._back)
        return result if self._bias is None else result + self._bias
