"""A vision transformer's layers in 8-bit integers, for a CPU."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from vlmt_common.compute import int8
from vlmt_common.compute.elementwise import add_activation, add_norm
from vlmt_common.compute.int8.epilogue import Epilogue
from vlmt_common.compute.program import Program, Variable
from vlmt_extractor.detectors.vit_attention import add_attention


class Int8Layers(nn.Module):
    """Stands in for all of a transformers encoder's layers. The first ``sensitive`` keep their inputs' outliers."""

    def __init__(self, layers: Sequence[Any], activation: str, sensitive: int = 0) -> None:
        super().__init__()
        self._program = program = Program(torch)
        width, hidden_width = layers[0].mlp.fc1.in_features, layers[0].mlp.fc1.out_features
        states, normed, mixed = (Variable(name, width) for name in ("states", "normed", "mixed"))
        projected, hidden = Variable("projected", 3 * width), Variable("hidden", hidden_width)
        for depth, layer in enumerate(layers):
            attention, linear = layer.self_attn, partial(_fused, outliers=depth < sensitive)
            add_norm(program, layer.layer_norm1, states, normed)
            linear(attention.q_proj, attention.k_proj, attention.v_proj).add_to(program, normed, projected)
            add_attention(program, width // attention.head_dim, projected, mixed)
            linear(attention.out_proj).add_to(program, mixed, states, Epilogue.ADD)
            add_norm(program, layer.layer_norm2, states, normed)
            linear(layer.mlp.fc1).add_to(program, normed, hidden)
            add_activation(program, activation, hidden, hidden)
            linear(layer.mlp.fc2).add_to(program, hidden, states, Epilogue.ADD)

    def forward(self, states: Tensor, *_mask: object, **_options: object) -> Tensor:
        states = states.clone(memory_format=torch.contiguous_format)
        for photo in states:
            self._program(len(photo), states=photo)
        return states


def _fused(*layers: nn.Linear, outliers: bool) -> int8.Linear:
    weight, bias = (torch.cat([each.get_parameter(name) for each in layers]) for name in ("weight", "bias"))
    return int8.Linear.of(weight, bias, torch, outliers)
