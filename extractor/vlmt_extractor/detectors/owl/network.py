"""OWL-ViT without its text tower: boxes, and a logit for each class, from the photo's patches."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vlmt_common.compute import int8
from vlmt_common.owl import SIZE
from vlmt_extractor.detectors.vit_int8 import Int8Layers

MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class OwlVit:
    def __init__(self, network: Any, queries: Tensor, device: torch.device, precision: str) -> None:
        """``network`` is transformers' ``OwlViTForObjectDetection``, which is changed in place.

        ``queries`` are its text tower's embeddings of the classes.
        """
        del network.owlvit.text_model
        self._network, self._tower = network.eval().requires_grad_(False).to(device), network.owlvit.vision_model
        self._dtype: torch.dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
        self._patch = self._tower.config.patch_size
        self._mean, self._std = (255 * torch.tensor(each, device=device) for each in (MEAN, STD))
        embeddings, side = self._tower.embeddings, SIZE // self._patch
        slots = torch.empty(1, 1 + side * side, embeddings.embed_dim)
        self._positions = embeddings.interpolate_pos_encoding(slots, SIZE, SIZE).clone()
        self._positions[0, 0] += embeddings.class_embedding
        self._embed = nn.Linear(3 * self._patch**2, embeddings.embed_dim, bias=False, device="meta")
        self._embed.weight = nn.Parameter(embeddings.patch_embedding.weight.permute(0, 2, 3, 1).flatten(1), False)
        self._queries, self._box_bias = queries.to(device), network.compute_box_bias(side, side).to(device)
        self._tower.encoder.to(self._dtype)  # half precision in the heads would round a box to a few pixels
        if precision == "int8":
            self._tower.encoder.layers = nn.ModuleList([Int8Layers(self._tower.encoder.layers, "quick_gelu")])
            for layer in (self._embed, network.box_head.dense0, network.box_head.dense1):
                int8.convert(layer, torch)

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """From bytes [B, H, W, 3] to boxes [B, P, 4] as x0, y0, x1, y1 in [0, 1], and logits [B, P, classes]."""
        grid = pixels.unflatten(2, (-1, self._patch)).unflatten(1, (-1, self._patch)).transpose(2, 3)
        patches = self._embed(((grid - self._mean) / self._std).flatten(3).flatten(1, 2))
        states = self._tower.pre_layernorm(functional.pad(patches, (0, 0, 1, 0)) + self._positions).to(self._dtype)
        for layer in self._tower.encoder.layers:
            states = layer(states, None)
        network, head, states = self._network, self._network.class_head, self._tower.post_layernorm(states.float())
        features = network.layer_norm(states[:, 1:] * states[:, :1])
        centres, sides = (network.box_head(features) + self._box_bias).sigmoid().chunk(2, -1)
        cosines = functional.normalize(head.dense0(features), dim=-1) @ self._queries.T
        logits = cosines.add_(head.logit_shift(features)).mul_(functional.elu(head.logit_scale(features)) + 1)
        return torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1), logits
