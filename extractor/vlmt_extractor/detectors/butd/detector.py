"""BUTD as a detector."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from vlmt_common.compute.gpus import usable_device
from vlmt_common.errors import VlmtError
from vlmt_common.image import Picture, read_image
from vlmt_common.settings import Settings
from vlmt_common.store.record import Record
from vlmt_common.store.space import DetectorSpec, FeatureSpace
from vlmt_extractor.detectors.butd.checkpoint import read_checkpoint
from vlmt_extractor.detectors.butd.layout import Port
from vlmt_extractor.detectors.butd.network import FasterRcnn
from vlmt_extractor.detectors.butd.space import DEFAULT_SIZE

_THINNEST = 3  # pixels; the stem's unpadded pooling leaves nothing of fewer


class Butd:
    batch_size = 1  # a picture's 300 proposals are the batch

    def __init__(self, network: FasterRcnn, layout: Port, size: int) -> None:
        self._network, self._layout, self._size = network, layout, size

    @classmethod
    def load(cls, settings: Settings, spec: DetectorSpec) -> Butd:
        device = usable_device(settings.device, torch)
        # Rounding changes which regions are chosen, so a lower precision is used only when it is asked for.
        offered = ("bfloat16",) if device == "cpu" else ("bfloat16", "float16")
        precision = settings.precision if settings.precision in offered else "float32"
        checkpoint = read_checkpoint(Path(spec.weights or ""))
        network = FasterRcnn.load(checkpoint, device, getattr(torch, precision))
        return cls(network, checkpoint.layout, spec.size or DEFAULT_SIZE)

    def read(self, data: bytes) -> Picture:
        return read_image(data)  # at full size: a JPEG decoded smaller would not give the published extractors' pixels

    def detect(self, pictures: Sequence[Picture]) -> list[Record]:
        # cuDNN's default on recent GPUs would quietly compute float32 with 10 bits.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return [self._record(picture) for picture in pictures]

    def _record(self, picture: Picture) -> Record:
        image = self._layout.prepare(picture.image, self._size)
        if min(image.size) < _THINNEST:
            raise VlmtError(f"At {picture.width} by {picture.height} pixels the image is too thin for butd: crop it.")
        cells = self._network.cells(image.pixels)
        proposals = self._layout.propose(image, *self._network.candidates(cells))
        heads = self._network.heads(cells, proposals)
        choice = self._layout.choose(image, proposals, heads)

        features = heads.features[choice.proposals].half()
        if not (cells.isfinite().all() and features.isfinite().all()):
            raise VlmtError("The detector's features overflowed: use --precision float32, and check its weights.")
        confidences, classes = choice.class_probabilities.max(-1)
        attribute_confidences, attributes = choice.attribute_probabilities.max(-1)
        extent = torch.tensor([picture.width * image.scale[0], picture.height * image.scale[1]]).repeat(2)
        boxes = (choice.boxes / extent).clamp(0, 1)
        fields = (features, classes.int(), confidences, attributes.int(), attribute_confidences, boxes)
        record = Record(picture.width, picture.height, *(field.numpy() for field in fields))
        return record.take(np.argsort(-confidences.numpy(), kind="stable"))


def load(settings: Settings, space: FeatureSpace) -> Butd:
    return Butd.load(settings, space.detector or DetectorSpec(name="butd"))
