"""LoRA (Hu et al., 2021), with a forward pass that makes no temporary of a layer's full size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from vlmt_translator.modeling.transformer import Transformer
from vlmt_translator.optimized.frozen import Int8Frozen, input_gradient
from vlmt_translator.optimized.rms_norm import RmsNorm
from vlmt_translator.training.recipe import Lora


class LoraLinear(nn.Module):
    def __init__(self, frozen: nn.Linear, lora: Lora) -> None:
        super().__init__()
        self.base_layer: nn.Module = frozen
        self.lora_A = nn.Linear(frozen.in_features, lora.rank, bias=False)
        self.lora_B = nn.Linear(lora.rank, frozen.out_features, bias=False)
        nn.init.zeros_(self.lora_B.weight)
        self.scaling = lora.alpha / lora.rank

    def forward(self, states: Tensor) -> Tensor:
        frozen, down, up = self.base_layer, self.lora_A.weight, self.lora_B.weight * self.scaling
        dtype = frozen.weight.dtype if isinstance(frozen, nn.Linear) else torch.float32
        return _LoraFunction.apply(states.to(dtype), frozen, down.to(dtype), up.to(dtype))


def add_adapter(network: Transformer, lora: Lora, start: Mapping[str, Tensor] | None = None) -> None:
    """Freeze the network, and give every attention and feed-forward layer an adapter."""
    for name, module in list(network.requires_grad_(False).named_modules()):
        if isinstance(module, nn.Linear) and name != "output":
            network.set_submodule(name, LoraLinear(module, lora))
    for name, value in (start or {}).items():
        network.get_parameter(name).data.copy_(value)


def adapter_weights(network: Transformer) -> dict[str, Tensor]:
    return {name: each.detach() for name, each in network.named_parameters() if "lora_" in name}


def quantise_frozen(network: Transformer) -> None:
    """Put the frozen layers of an adapted network into int8. It can no longer be saved whole, or leave the CPU."""
    sparse = network.architecture.sparse_hidden
    for name, module in list(network.named_modules()):
        if isinstance(module, LoraLinear) and isinstance(module.base_layer, nn.Linear):
            reads, writes = (sparse and name.endswith(end) for end in ("feed.down", "feed.widen.up"))
            module.base_layer = Int8Frozen.of_layer(module.base_layer, sparse_input=reads, sparse_gradient=writes)
        elif isinstance(module, nn.RMSNorm):
            network.set_submodule(name, RmsNorm(module))
    network.register_module("output", Int8Frozen.of_output(network.output))


class _LoraFunction(torch.autograd.Function):
    """frozen(x) + x (up down)ᵀ. In both directions the low-rank product is added into the frozen one."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, frozen: nn.Module, down: Tensor, up: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        low = (down @ rows.T).T  # MKL is up to twice as quick with the long side last, here and below
        ctx.save_for_backward(rows, low, down, up)
        ctx.frozen = frozen
        result = frozen(rows).addmm_(low, up.T).view(*states.shape[:-1], -1)
        return result.detach()  # no longer a view to autograd, so that a ReLU may work in place

    @staticmethod
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor | None, ...]:
        rows, low, down, up = ctx.saved_tensors
        grad = grad_output[0].flatten(0, -2)
        grad_low, grad_input = (up.T @ grad.T).T, None
        if ctx.needs_input_grad[0]:
            grad_input = input_gradient(ctx.frozen, grad).addmm_(grad_low, down).view(*grad_output[0].shape[:-1], -1)
        return grad_input, None, grad_low.T @ rows, (low.T @ grad).T
