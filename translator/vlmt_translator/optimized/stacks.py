"""The encoder and a step of the decoder as programs for a CPU. Each follows ``Layer.forward``, in place."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor, nn

from vlmt_common.compute.elementwise import add_activation, add_norm
from vlmt_common.compute.int8.epilogue import Epilogue
from vlmt_common.compute.program import Program, Variable
from vlmt_translator.modeling.layers import Attention, FeedForward
from vlmt_translator.modeling.transformer import Stack, Transformer
from vlmt_translator.optimized.attention import add_attention, add_remembering, distance_table
from vlmt_translator.optimized.int8 import Int8Linear


class Stacks:
    """``network`` must have been packed. Self-attention's pool is named "own", and cross-attention's "source"."""

    def __init__(self, network: Transformer) -> None:
        self.network, self._states = network, Variable("states", network.width)
        self.encoder, self.decoder = self._stack(network.encoder), self._stack(network.decoder)
        self.sources = Program(torch)  # from the encoder's states, the keys and values of every layer's cross-attention
        for depth, layer in enumerate(network.layers(network.decoder)):
            projected = _projected(self.sources, layer.cross.other, self._states)
            add_remembering(self.sources, "source", depth, projected, projected.width // 2)

    def _stack(self, stack: Stack) -> Program:
        program, layers, is_encoder = Program(torch), self.network.layers(stack), stack is self.network.encoder
        heads = layers[0].attention.heads
        distances, no_distances = distance_table(stack, heads, both_ways=is_encoder), distance_table(None, heads)

        def attention(module: Attention, name: str, depth: int, given: Variable) -> None:
            projected = _projected(program, module.own, given)
            mixed = Variable("mixed", inner_width(module))
            if name == "own":
                add_remembering(program, name, depth, projected, mixed.width)
            add_attention(program, name, depth, module, distances if name == "own" else no_distances, projected, mixed)
            _add_linear(program, module.out, mixed, self._states, Epilogue.ADD)

        def feed(module: FeedForward, given: Variable) -> None:
            activation, widths = self.network.architecture.activation, _widths(module.widen)
            is_fused = activation == "relu" and len(widths) == 1
            hidden = _projected(program, module.widen, given, Epilogue.RELU if is_fused else Epilogue.STORE)
            if not is_fused:
                projected, hidden = hidden, Variable("activated", widths[0])
                add_activation(program, activation, projected, hidden)
            _add_linear(program, module.down, hidden, self._states, Epilogue.ADD)

        self._add_norm(program, stack.embedding_norm, self._states)
        for depth, layer in enumerate(layers):
            # An encoder's layer needs no keys but its own.
            blocks = [(layer.attention_norm, partial(attention, layer.attention, "own", 0 if is_encoder else depth))]
            blocks += [] if is_encoder else [(layer.cross_norm, partial(attention, layer.cross, "source", depth))]
            for norm, block in (*blocks, (layer.feed_norm, partial(feed, layer.feed))):
                if layer.norm_first:
                    block(self._add_norm(program, norm, Variable("normed", self._states.width)))
                else:
                    block(self._states)
                    self._add_norm(program, norm, self._states)
        self._add_norm(program, stack.final_norm, self._states)
        return program

    def _add_norm(self, program: Program, norm: nn.Module, out: Variable) -> Variable:
        if not isinstance(norm, nn.Identity):
            add_norm(program, norm, self._states, out)
        return out


def inner_width(attention: Attention) -> int:
    """Of all heads together."""
    return _widths(attention.own)[0]


def _widths(projections: nn.Module) -> list[int]:
    return projections.widths  # type: ignore[return-value]


def _projected(program: Program, fused: nn.Module, states: Variable, epilogue: Epilogue = Epilogue.STORE) -> Variable:
    out = Variable("projected", sum(_widths(fused)))
    _add_linear(program, fused.get_submodule("packed"), states, out, epilogue)
    return out


def _add_linear(program: Program, layer: nn.Module, states: Variable, out: Variable, epilogue: Epilogue) -> None:
    def in_torch(given: Tensor, result: Tensor) -> None:
        product = layer(given).relu_() if epilogue == Epilogue.RELU else layer(given)
        (result.add_ if epilogue == Epilogue.ADD else result.copy_)(product)

    if isinstance(layer, Int8Linear):
        layer.linear.add_to(program, states, out, epilogue)
    else:
        program.call(in_torch, states, out)
