"""Making a network quick for inference: its linear layers fused, and cast or quantised to the chosen number format."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from vlmt_common.compute import int8
from vlmt_translator.modeling.layers import Projections
from vlmt_translator.modeling.transformer import Transformer
from vlmt_translator.optimized.int8 import Int8Linear
from vlmt_translator.optimized.weight_cache import WeightCache


class PackedLinear(nn.Module):
    """A linear layer in a floating-point format."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self._weight, self._bias = weight.to(dtype), None if bias is None else bias.to(dtype)

    def forward(self, states: Tensor) -> Tensor:
        return functional.linear(states.to(self._weight.dtype), self._weight, self._bias)


class FusedProjection(nn.Module):
    def __init__(self, packed: nn.Module, widths: Sequence[int]) -> None:
        super().__init__()
        self.packed, self.widths = packed, list(widths)

    def forward(self, states: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.packed(states).split_with_sizes(self.widths, -1))


class OutputProjection(nn.Module):
    """The output projection in half precision."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        weight, self._spreads = _standardised(layer)
        self.packed = PackedLinear(weight, layer.bias, dtype)

    def forward(self, states: Tensor) -> Tensor:
        return self.packed(states * self._spreads)


def quantised_output(layer: nn.Linear) -> int8.Arrays:
    weight, spreads = _standardised(layer)
    arrays = int8.quantise(int8.dense_kernel(), weight, layer.bias)
    return {**arrays, "columns": arrays["columns"] * spreads.numpy()}


def _standardised(output: nn.Linear) -> tuple[Tensor, Tensor]:
    """The output projection's weights, and factors for its input. The logits change by a constant a row.

    Most of what a plain conversion would round is common to all words: their mean, which the softmax ignores, and a
    few columns on another scale than the rest. Taking both out first leaves a twenty-fifth of int8's error in T5.
    """
    weight = output.weight.detach() - output.weight.detach().mean(0)
    spreads = (torch.linalg.vector_norm(weight, dim=0) / len(weight) ** 0.5).clamp_(min=1e-12)
    return weight.div_(spreads), spreads


def pack(network: Transformer, precision: str, cache: WeightCache | None = None) -> None:
    """Change a network in place. It can no longer be trained, saved or moved to another device.

    With a filled ``cache``, the linear layers' own weights are never read.
    """
    kept = cache or WeightCache()

    def packed(name: str, layers: Sequence[nn.Module]) -> nn.Module:
        is_output = name == "output"
        if precision == "int8":
            kernel = int8.kernel_for(network.architecture.sparse_hidden and name.endswith("feed.down"))
            arrays = kept.layer(
                name, lambda: quantised_output(network.output) if is_output else int8.quantise(kernel, *_joined(layers))
            )
            return Int8Linear(kernel, arrays)
        if is_output and precision != "float32":
            return OutputProjection(network.output, getattr(torch, precision))
        return PackedLinear(*_joined(layers), getattr(torch, precision))

    def visit(parent: nn.Module, prefix: str) -> None:
        for name, child in list(parent.named_children()):
            if isinstance(child, Projections):
                layers = list(child.values())
                widths = [len(layer.get_parameter("weight")) for layer in layers]
                setattr(parent, name, FusedProjection(packed(prefix + name, layers), widths))
            elif isinstance(child, nn.Linear):
                setattr(parent, name, packed(prefix + name, [child]))
            else:
                visit(child, f"{prefix}{name}.")

    visit(network.requires_grad_(False), "")
    if precision == "int8":
        kept.save()


def _joined(layers: Sequence[nn.Module]) -> tuple[Tensor, Tensor | None]:
    weight = torch.cat([layer.get_parameter("weight").detach() for layer in layers])
    return weight, None if layers[0].bias is None else torch.cat([each.get_parameter("bias") for each in layers])
