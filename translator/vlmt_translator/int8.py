"""A linear map in 8-bit integers, for inference on a CPU.

Each output channel of the weights and each row of the input has a scale of its own, so T5's few huge activations
spoil no other token, and a sentence's scales do not depend on its batch.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from vlmt_common.hardware import is_native

_ZERO = 128  # oneDNN has quick kernels only for unsigned inputs


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._bias = bias
        # Without VNNI, two products are summed in 16 bits, and only 7-bit weights cannot overflow those.
        self._scales = _largest(weight)[:, 0] / (127 if is_native("int8") else 63)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        levels = (weight / self._scales[:, None]).round_().to(torch.int8).contiguous()
        self._packed = torch.ops.onednn.qlinear_prepack(levels, [256, weight.shape[1]])

    def forward(self, states: Tensor) -> Tensor:
        rows = states.reshape(-1, states.shape[-1])
        step = _largest(rows).div_(127)
        # Through int16, as torch vectorises those two conversions but not the direct one.
        levels = (rows * step.reciprocal()).add_(_ZERO + 0.5).to(torch.int16).to(torch.uint8).contiguous()
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], ""
        ).mul_(step)
        return (product if self._bias is None else product.add_(self._bias)).view(*states.shape[:-1], -1)


def _largest(rows: Tensor) -> Tensor:
    """Each row's greatest magnitude, [N, 1]."""
    return torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_()).clamp_(min=1e-30)
