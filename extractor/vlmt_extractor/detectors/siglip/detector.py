"""SigLIP's vision tower. Its embedding is the record's feature, and zero-shot classification gives the labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from vlmt_common.compute.devices import choose_precision
from vlmt_common.compute.gpus import usable_device
from vlmt_common.compute.threads import parallel_map
from vlmt_common.settings import Settings
from vlmt_common.siglip import REVISION, SIZE, WEIGHTS
from vlmt_common.siglip.records import labelled
from vlmt_common.siglip.vectors import normalised
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace
from vlmt_extractor.detectors.pretrained import pretrained
from vlmt_extractor.detectors.siglip.int8 import quantise
from vlmt_extractor.image import Picture, read_image


class Siglip:
    batch_size = 64

    def __init__(self, network: Any, device: str, precision: str) -> None:
        """``network`` is transformers' ``SiglipVisionModel``, which is changed in place."""
        self._device, self._dtype = (
            torch.device(device),
            torch.float32 if precision == "int8" else getattr(torch, precision),
        )
        self._network = network.eval().requires_grad_(False).to(device, self._dtype)
        if precision == "int8":
            quantise(network)

    @classmethod
    def load(cls, settings: Settings, _space: FeatureSpace) -> Siglip:
        device = usable_device(settings.device, torch)
        precision = choose_precision(settings.precision, device, ["float16", "bfloat16", "int8"])
        return cls(pretrained(transformers.SiglipVisionModel, WEIGHTS, REVISION), device, precision)

    def read(self, data: bytes) -> Picture:
        # A JPEG that is decoded at barely this size comes out blurred, which moves its embedding more than int8 does.
        return read_image(data, lambda _width, _height: (SIZE, SIZE), margin=2)

    def detect(self, pictures: Sequence[Picture]) -> list[Record]:
        if self._device.type == "cuda":
            return self._detect(pictures)
        # A CPU gains nothing from batches, and alone on one core a photo gets the same bits every time.
        return parallel_map(lambda picture: self._detect([picture])[0], pictures, torch, torch.get_num_threads())

    @torch.inference_mode()
    def _detect(self, pictures: Sequence[Picture]) -> list[Record]:
        pixels = torch.from_numpy(np.stack([np.asarray(picture.image) for picture in pictures])).to(self._device)
        images = (pixels / 127.5 - 1).to(self._dtype).permute(0, 3, 1, 2)
        embeddings = normalised(self._network(pixel_values=images).pooler_output.float().cpu().numpy())
        return [
            labelled(each, picture.width, picture.height) for each, picture in zip(embeddings, pictures, strict=True)
        ]


load = Siglip.load
