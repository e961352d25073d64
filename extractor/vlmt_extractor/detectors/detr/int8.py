"""Convolutions in 8-bit integers, of feature maps in channels-last layout."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from vlmt_common.compute import int8


class Im2colConvolution:
    """A linear layer over each cell's neighbourhood, for a CPU without VNNI."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: Sequence[int], padding: Sequence[int], relu: bool) -> None:
        self._size, self._stride, self._padding, self._relu = weight.shape[2], stride[0], padding[0], relu
        matrix = weight.permute(0, 2, 3, 1).flatten(1)
        self._linear = int8.Linear.of(matrix, bias, torch)

    def __call__(self, cells: Tensor, shortcut: Tensor | None = None) -> Tensor:
        rows = cells.permute(0, 2, 3, 1)
        if self._padding:
            rows = functional.pad(rows, (0, 0, *[self._padding] * 4))
        windows = rows.unfold(1, self._size, self._stride).unfold(2, self._size, self._stride)
        cells = self._linear(windows.permute(0, 1, 2, 4, 5, 3).flatten(3)).permute(0, 3, 1, 2)
        cells = cells if shortcut is None else cells.add_(shortcut)
        return cells.relu_() if self._relu else cells


class Int8Convolution:
    """oneDNN's, whose sums of these levels would overflow without VNNI.

    Its input must come from a ReLU. Each output channel has a scale, and each call's input has one.
    """

    def __init__(self, weight: Tensor, bias: Tensor, stride: Sequence[int], padding: Sequence[int], relu: bool) -> None:
        self._bias, self._relu = bias, relu
        self._shape = (stride, padding, (1, 1), 1)
        self._scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-30) / 127
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        levels = (weight / self._scales.view(-1, 1, 1, 1)).round_().to(torch.int8).contiguous()
        # As a convolution, a 1 by 1 kernel would be laid out anew for most sizes, which takes longer than the product.
        self._is_linear = weight.shape[2:] == (1, 1)
        if self._is_linear:
            self._packed = torch.ops.onednn.qlinear_prepack(levels.flatten(1), [256, weight.shape[1]])
        else:
            self._packed = torch.ops.onednn.qconv_prepack(levels, self._scales, 1.0, 0, *self._shape, None)

    def __call__(self, cells: Tensor, shortcut: Tensor | None = None) -> Tensor:
        rows = cells.permute(0, 2, 3, 1)
        if self._is_linear:
            down, across = self._shape[0]
            rows = rows[:, ::down, ::across]
        step = max(rows.amax().item(), 1e-30) / 255
        # Through int16, as torch vectorises those two conversions but not the direct one.
        levels = (rows * (1 / step)).add_(0.5).to(torch.int16).to(torch.uint8).contiguous()
        inputs = (step, 0, self._packed, self._scales, self._zeros, self._bias)
        activation = "relu" if self._relu and shortcut is None else "none"
        output: tuple[object, ...] = (1.0, 0, torch.float32, activation, [], "")
        if self._is_linear:
            cells = torch.ops.onednn.qlinear_pointwise(levels, *inputs, *output).permute(0, 3, 1, 2)
        else:
            cells = torch.ops.onednn.qconv_pointwise(levels.permute(0, 3, 1, 2), *inputs, *self._shape, *output)
        if shortcut is None:
            return cells
        return cells.add_(shortcut).relu_() if self._relu else cells.add_(shortcut)
