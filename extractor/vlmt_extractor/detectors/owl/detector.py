"""The whole photo and OWL-ViT's best 35 boxes, each with a feature from one pass of SigLIP's tower."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torchvision.ops import nms

from vlmt_common import owl, siglip
from vlmt_common.image import Picture, read_image
from vlmt_common.owl.records import WHOLE_PHOTO, box_priors, labelled
from vlmt_common.settings import Settings
from vlmt_common.siglip.vectors import Vectors, load_vectors
from vlmt_common.store.record import Record
from vlmt_common.store.space import MAX_REGIONS, FeatureSpace
from vlmt_extractor.detectors.owl.network import OwlVit
from vlmt_extractor.detectors.pretrained import pretrained
from vlmt_extractor.detectors.running import hardware, in_passes, pixels_of
from vlmt_extractor.detectors.siglip.detector import pretrained_network as pretrained_siglip
from vlmt_extractor.detectors.siglip.network import VisionTower

QUERIES = Path(__file__).with_name("queries.npz")  # the classes, as OWL-ViT's text tower embeds them
_PATCH = (16 / siglip.SIZE) ** 2  # a smaller box gets no feature of its own from SigLIP, so it ranks lower
_SAME_BOX = 0.5  # the overlap above which only the better of two boxes is kept


@dataclass(frozen=True)
class TwoSizes(Picture):
    small: Image.Image  # for SigLIP


class Owl:
    batch_size = 32

    def __init__(self, boxes_network: Any, features_network: Any, device: str, precision: str) -> None:
        self._device, queries = torch.device(device), load_vectors(QUERIES)
        table = torch.from_numpy(np.stack([queries[label] for label in owl.CLASSES]))
        self._owl = OwlVit(boxes_network, table, self._device, precision)
        self._priors = torch.from_numpy(box_priors()).to(device)
        self._tower = VisionTower(features_network, self._device, precision)

    def read(self, data: bytes) -> Picture:
        # Not enlarged yet, or a small photo would reach SigLIP blurred.
        read = read_image(data, lambda width, height: (min(width, owl.SIZE), min(height, owl.SIZE)))
        large, small = (read.image.resize((side, side), Image.Resampling.BILINEAR) for side in (owl.SIZE, siglip.SIZE))
        return TwoSizes(large, read.width, read.height, small)

    def detect(self, pictures: Sequence[Picture]) -> list[Record]:
        return in_passes(self._detect, pictures, self._device)

    def _detect(self, pictures: Sequence[Picture]) -> list[Record]:
        found = zip(self.regions(pictures), pictures, strict=True)
        return [labelled(*arrays, picture.width, picture.height) for arrays, picture in found]

    @torch.inference_mode()
    def regions(self, pictures: Sequence[Any]) -> list[tuple[Vectors, Vectors, Vectors]]:
        """Each picture's features [R, D], boxes [R, 4] and, for all but the whole photo, logits [R - 1, classes]."""
        proposals, logits = self._owl(pixels_of([each.image for each in pictures], self._device))
        kept, proposals = best_proposals(proposals, logits + self._priors), proposals.cpu()
        boxes = torch.from_numpy(WHOLE_PHOTO).repeat(len(pictures), MAX_REGIONS, 1)
        for row, best in enumerate(kept):
            boxes[row, 1 : 1 + len(best)] = proposals[row, best]
        small = pixels_of([each.small for each in pictures], self._device)
        features = self._tower(small, boxes.to(self._device)).cpu().numpy()
        return [
            (features[row, : 1 + len(best)], boxes[row, : 1 + len(best)].numpy(), logits[row, best].cpu().numpy())
            for row, best in enumerate(kept)
        ]


def best_proposals(proposals: torch.Tensor, logits: torch.Tensor) -> list[torch.Tensor]:
    """Which of each photo's boxes [B, P, 4] become regions. The logits [B, P, classes] have their priors."""
    patches = (proposals[..., 2:] - proposals[..., :2]).prod(-1) / _PATCH
    scores = logits.amax(-1) + patches.clamp(1e-2, 1).log()
    return [nms(*each, _SAME_BOX)[: MAX_REGIONS - 1] for each in zip(proposals.cpu(), scores.cpu(), strict=True)]


def pretrained_network() -> Any:
    return pretrained(transformers.OwlViTForObjectDetection, owl.WEIGHTS, owl.REVISION)


def load(settings: Settings, _space: FeatureSpace) -> Owl:
    device, precision = hardware(settings)
    return Owl(pretrained_network(), pretrained_siglip(), device, precision)
