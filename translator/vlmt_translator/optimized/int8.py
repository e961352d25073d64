"""A linear layer in 8-bit integers, as a module."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from vlmt_common.compute import int8


class Int8Linear(nn.Module):
    def __init__(self, kernel: int8.Kernel, arrays: int8.Arrays) -> None:
        super().__init__()
        self.linear = int8.Linear(kernel, arrays, torch)

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor | None = None, sparse: bool = False) -> Int8Linear:
        """``sparse`` says that nearly all of its inputs will be zero."""
        kernel = int8.kernel_for(sparse)
        return cls(kernel, int8.quantise(kernel, weight, bias))

    def forward(self, states: Tensor) -> Tensor:
        return self.linear(states.detach())
