"""T5's norm with frozen weights, fused into one pass. On a CPU, torch's own takes six, and its backward more."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vlmt_common.compute.compiled import Floats, compiled


class RmsNorm(nn.Module):
    def __init__(self, layer: nn.RMSNorm) -> None:
        super().__init__()
        self._weight, self._epsilon = layer.weight.detach(), layer.eps or 0.0

    def forward(self, states: Tensor) -> Tensor:
        if states.requires_grad:
            return _Normed.apply(states, self._weight, self._epsilon)
        return _normed(states, self._weight, self._epsilon)[0]  # autograd's call would add a third to the time


def _normed(states: Tensor, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The normed states, and the factor of each row."""
    rows = states.flatten(0, -2)
    normed, factors = torch.empty(states.shape), torch.empty(len(rows))
    _forward(rows, weight, epsilon, normed.flatten(0, -2), factors)
    return normed, factors


class _Normed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        normed, factors = _normed(states, weight, epsilon)
        ctx.save_for_backward(states.flatten(0, -2), weight, factors)
        return normed

    @staticmethod
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor | None, ...]:
        grad_input = torch.empty(grad_output[0].shape)
        _backward(*ctx.saved_tensors, grad_output[0].flatten(0, -2), grad_input.flatten(0, -2))
        return grad_input, None, None


@compiled
def _forward(rows: Floats, weight: Floats, epsilon: float, normed: Floats, factors: Floats) -> None:
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(len(weight)):
            total += rows[row, column] * rows[row, column]
        factors[row] = factor = np.float32(1 / np.sqrt(total / len(weight) + epsilon))
        for column in range(len(weight)):
            normed[row, column] = rows[row, column] * factor * weight[column]


@compiled
def _backward(rows: Floats, weight: Floats, factors: Floats, grad_output: Floats, grad_rows: Floats) -> None:
    for row in range(len(rows)):
        factor, total = factors[row], np.float32(0)
        for column in range(len(weight)):
            total += grad_output[row, column] * weight[column] * rows[row, column]
        along = np.float32(total * factor * factor / len(weight))  # the part that only lengthens the row
        for column in range(len(weight)):
            grad_rows[row, column] = (grad_output[row, column] * weight[column] - rows[row, column] * along) * factor
