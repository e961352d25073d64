"""SigLIP's vision tower, whose pooling head embeds the whole photo and, from the same pass, any box of it."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vlmt_extractor.detectors.boxes import cell_weights
from vlmt_extractor.detectors.vit_int8 import Int8Layers

_SENSITIVE_LAYERS = 6  # nearly all of the embedding's error would come from the first half


class VisionTower:
    def __init__(self, network: Any, device: torch.device, precision: str) -> None:
        """``network`` is transformers' ``SiglipVisionModel``, which is changed in place."""
        self._dtype: torch.dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
        self._head = network.eval().requires_grad_(False).to(device).head
        network.head, network.use_head = None, False
        self._network = network.to(self._dtype)
        if precision == "int8":
            network.encoder.layers = nn.ModuleList([Int8Layers(network.encoder.layers, "gelu_new", _SENSITIVE_LAYERS)])
        # The head has one query, which is constant, so its keys' projection folds into it. Their bias moves no softmax.
        attention = self._head.attention
        (query, key, self._value), (query_bias, _, self._value_bias) = (
            each.unflatten(0, (3, attention.num_heads, -1))
            for each in (attention.in_proj_weight, attention.in_proj_bias)
        )
        probe = (query @ self._head.probe[0, 0] + query_bias) / math.sqrt(attention.head_dim)
        self._probes = torch.einsum("hk,hkd->hd", probe, key)

    def __call__(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """From bytes [B, H, W, 3] and boxes [B, R, 4] to unit vectors [B, R, D]. The box 0, 0, 1, 1 is SigLIP's own."""
        images = (pixels / 127.5 - 1).to(self._dtype).permute(0, 3, 1, 2)
        patches, head = self._network(pixel_values=images).last_hidden_state.float(), self._head
        side = math.isqrt(patches.shape[1])
        scores = torch.einsum("bpd,hd->bhp", patches, self._probes)
        weights = (scores[:, None] + cell_weights(boxes, side, side).log()[:, :, None]).softmax(-1)
        values = torch.einsum("bpd,hkd->bhpk", patches, self._value)
        states = head.attention.out_proj(
            (torch.einsum("brhp,bhpk->brhk", weights, values) + self._value_bias).flatten(2)
        )
        return functional.normalize(states + head.mlp(head.layernorm(states)), dim=-1)
