"""DETR's ResNet-50 for inference. Each convolution takes in its batch norm, the shortcut and the ReLU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from vlmt_common.compute.devices import is_native
from vlmt_extractor.detectors.detr.int8 import Im2colConvolution, Int8Convolution


def _folded(conv: nn.Conv2d, norm: Any, precision: str, relu: bool = True) -> Callable[..., Tensor]:
    weight, bias = nn.utils.fuse_conv_bn_weights(
        conv.weight, conv.bias, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
    )
    if precision == "int8":
        kind = Int8Convolution if is_native("int8") else Im2colConvolution
        return kind(weight.detach(), bias.detach(), conv.stride, cast(tuple[int, ...], conv.padding), relu)
    return _Convolution(weight.detach(), bias.detach(), conv, getattr(torch, precision), relu)


class _Convolution:
    def __init__(self, weight: Tensor, bias: Tensor, conv: nn.Conv2d, dtype: torch.dtype, relu: bool) -> None:
        self._weight, self._bias = weight.to(dtype, memory_format=torch.channels_last), bias.to(dtype)
        self._relu = relu
        self._shape: dict[str, Any] = {"padding": conv.padding, "stride": conv.stride, "dilation": (1, 1), "groups": 1}
        self._fused = not weight.is_cuda and _onednn_has(dtype)
        self._by_size: dict[torch.Size, Tensor] = {}
        self._by_layout: dict[bytes, Tensor] = {}

    def __call__(self, cells: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """``shortcut`` may be overwritten."""
        if not self._fused:
            cells = functional.conv2d(cells, self._weight, self._bias, **self._shape)
            cells = cells if shortcut is None else cells.add_(shortcut)
            return cells.relu_() if self._relu else cells
        inputs = (cells, self._packed(cells.shape), self._bias, *self._shape.values())
        last = "relu" if self._relu else "none"
        if shortcut is None:
            return torch.ops.mkldnn._convolution_pointwise(*inputs, last, [], "")
        return torch.ops.mkldnn._convolution_pointwise_.binary(shortcut, *inputs, "add", None, last, [], "")

    def _packed(self, size: torch.Size) -> Tensor:
        """The weight in the layout that oneDNN wants for this input. There are many sizes, but only a few layouts."""
        if size not in self._by_size:
            packed = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *self._shape.values(), size)
            layout = torch.ops.mkldnn._get_mkldnn_serialized_md(packed).numpy().tobytes()
            self._by_size[size] = self._by_layout.setdefault(layout, packed)
        return self._by_size[size]


def _onednn_has(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


class _Bottleneck:
    def __init__(self, block: Any, middle: str, others: str) -> None:
        """The precisions of the 3 by 3 convolution and of those around it."""
        self._narrow = _folded(block.conv1, block.bn1, others)
        self._middle = _folded(block.conv2, block.bn2, middle)
        self._widen = _folded(block.conv3, block.bn3, others)
        self._shortcut = block.downsample and _folded(block.downsample[0], block.downsample[1], others, relu=False)

    def __call__(self, cells: Tensor) -> Tensor:
        return self._widen(self._middle(self._narrow(cells)), self._shortcut(cells) if self._shortcut else cells)


class ResNet:
    def __init__(self, source: Any, precision: str) -> None:
        """``source`` is timm's ResNet-50, already on its device."""
        # The first feature maps are so large that quantising one costs what a 1 by 1 convolution would save.
        early = "float32" if precision == "int8" else precision
        self._stem = _folded(source.conv1, source.bn1, early)
        early = early if is_native("int8") else precision
        self._blocks = [_Bottleneck(block, precision, early) for block in (*source.layer1, *source.layer2)]
        self._blocks += [_Bottleneck(block, precision, precision) for block in (*source.layer3, *source.layer4)]

    def __call__(self, images: Tensor) -> Tensor:
        """The last feature map [B, 2048, H / 32, W / 32] of images in channels-last layout."""
        cells = functional.max_pool2d(self._stem(images), 3, stride=2, padding=1)
        for block in self._blocks:
            cells = block(cells)
        return cells
