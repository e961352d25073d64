"""SigLIP's embedding of the whole photo is the record's feature, and zero-shot classification gives the labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from vlmt_common.image import Picture, read_image
from vlmt_common.settings import Settings
from vlmt_common.siglip import REVISION, SIZE, WEIGHTS
from vlmt_common.siglip.records import labelled
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace
from vlmt_extractor.detectors.pretrained import pretrained
from vlmt_extractor.detectors.running import hardware, in_passes, pixels_of
from vlmt_extractor.detectors.siglip.network import VisionTower


class Siglip:
    batch_size = 64

    def __init__(self, network: Any, device: str, precision: str) -> None:
        self._device = torch.device(device)
        self._tower = VisionTower(network, self._device, precision)

    def read(self, data: bytes) -> Picture:
        # A JPEG that is decoded at barely this size comes out blurred, which moves its embedding more than int8 does.
        return read_image(data, lambda _width, _height: (SIZE, SIZE), margin=2)

    def detect(self, pictures: Sequence[Picture]) -> list[Record]:
        return in_passes(self._detect, pictures, self._device)

    @torch.inference_mode()
    def _detect(self, pictures: Sequence[Picture]) -> list[Record]:
        whole = torch.tensor([0.0, 0, 1, 1], device=self._device).expand(len(pictures), 1, 4)
        embeddings = self._tower(pixels_of([each.image for each in pictures], self._device), whole)[:, 0].cpu().numpy()
        return [
            labelled(each, picture.width, picture.height) for each, picture in zip(embeddings, pictures, strict=True)
        ]


def pretrained_network() -> Any:
    return pretrained(transformers.SiglipVisionModel, WEIGHTS, REVISION)


def load(settings: Settings, _space: FeatureSpace) -> Siglip:
    device, precision = hardware(settings)
    return Siglip(pretrained_network(), device, precision)
