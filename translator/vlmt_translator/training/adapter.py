"""LoRA: peft's adapters, with a forward pass that makes no temporary of a layer's full size."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vlmt_translator.network import Network
from vlmt_translator.recipe import Lora


def add_adapter(network: Network, lora: Lora, start: Mapping[str, Tensor] | None = None) -> None:
    """Freeze the network, and give every attention and feed-forward map an adapter."""
    import peft

    maps = [name for name, module in network.named_modules() if isinstance(module, nn.Linear) and name != "output"]
    peft.inject_adapter_in_model(peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules=maps), network)
    for name, value in (start or {}).items():
        network.get_parameter(name.replace(".weight", ".default.weight")).data.copy_(value)
    for name in maps:
        layer = network.get_submodule(name)
        layer.forward = partial(_forward, layer)


def adapter_weights(network: Network) -> dict[str, Tensor]:
    return {
        name.replace(".default.", "."): each.detach() for name, each in network.named_parameters() if "lora_" in name
    }


def _forward(layer: Any, states: Tensor) -> Tensor:
    frozen, down, up = layer.base_layer, layer.lora_A["default"].weight, layer.lora_B["default"].weight
    dtype = frozen.weight.dtype
    factors = down.to(dtype), (up * layer.scaling["default"]).to(dtype)
    return _Adapted.apply(states.to(dtype), frozen.weight, frozen.bias, *factors)


class _Adapted(torch.autograd.Function):
    """x (W + up down)ᵀ + bias. In both directions the low-rank product is added into the frozen one."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        low = rows @ down.T
        ctx.save_for_backward(rows, low, weight, down, up)
        result = states.new_empty(*states.shape[:-1], len(weight))  # no view, so that a ReLU may work in place
        torch.mm(rows, weight.T, out=result.flatten(0, -2)).addmm_(low, up.T)
        return result if bias is None else result.add_(bias)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        rows, low, weight, down, up = ctx.saved_tensors
        slope = slopes[0].flatten(0, -2)
        by_low, by_states = slope @ up, None
        if ctx.needs_input_grad[0]:
            by_states = (slope @ weight).addmm_(by_low, down).view(*slopes[0].shape[:-1], -1)
        return by_states, None, None, by_low.T @ rows, slope.T @ low
