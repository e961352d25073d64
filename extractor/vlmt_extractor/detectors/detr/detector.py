"""DETR as a detector. Shapes: B pictures, Q queries, R regions, H by W cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

from vlmt_common.compute import int8
from vlmt_common.image import Picture, read_image
from vlmt_common.settings import Settings
from vlmt_common.store.record import Record
from vlmt_common.store.space import MAX_REGIONS, FeatureSpace
from vlmt_extractor.detectors.boxes import cell_weights
from vlmt_extractor.detectors.detr.colour import measure_colours
from vlmt_extractor.detectors.detr.resnet import ResNet
from vlmt_extractor.detectors.detr.space import DEFAULT_SIZE, REVISION, WEIGHTS, input_size
from vlmt_extractor.detectors.pretrained import pretrained
from vlmt_extractor.detectors.running import hardware, in_passes, pixels_of

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Detr:
    batch_size = 64

    def __init__(self, network: Any, size: int, device: str, precision: str) -> None:
        """``network`` is transformers' ``DetrForObjectDetection``, which is changed in place."""
        self._size = size
        self._device = torch.device(device)
        self._dtype: torch.dtype = torch.float32 if precision == "int8" else getattr(torch, precision)
        self._network = network.eval().requires_grad_(False).to(device)
        self._resnet = ResNet(network.model.backbone.model, precision)
        del network.model.backbone
        for name, layer in network.model.named_modules():
            if precision == "int8" and name.endswith((".fc1", ".fc2")):
                int8.convert(layer, torch)
        # The class and box heads stay in float32: half precision would round a box to a few pixels.
        network.model.to(self._dtype, memory_format=torch.channels_last)
        self._mean, self._std = (255 * torch.tensor(each, device=device) for each in (_MEAN, _STD))

    @classmethod
    def load(cls, settings: Settings, space: FeatureSpace) -> Detr:
        device, precision = hardware(settings)
        return cls(pretrained_network(), (space.detector and space.detector.size) or DEFAULT_SIZE, device, precision)

    def read(self, data: bytes) -> Picture:
        return read_image(data, partial(input_size, size=self._size))

    def detect(self, pictures: Sequence[Picture]) -> list[Record]:
        return in_passes(self._detect, pictures, self._device)

    def _detect(self, pictures: Sequence[Picture]) -> list[Record]:
        # Padding would change the features, so only pictures of one size share a pass.
        by_size = defaultdict(list)
        for index, picture in enumerate(pictures):
            by_size[picture.image.size].append(index)
        passes = [(group, self._regions([pictures[index] for index in group])) for group in by_size.values()]
        records = {}
        for group, fields in passes:  # copied back only now, so that a GPU never waits between passes
            arrays = [field.cpu().numpy() for field in fields]
            for row, index in enumerate(group):
                records[index] = Record(pictures[index].width, pictures[index].height, *(a[row] for a in arrays))
        return [records[index] for index in range(len(pictures))]

    @torch.inference_mode()
    def _regions(self, pictures: Sequence[Picture]) -> tuple[Tensor, ...]:
        """The fields of a ``Record``, in its order, each [B, R, ...]."""
        pixels = pixels_of([picture.image for picture in pictures], self._device)
        cells, queries = self._forward(((pixels - self._mean) / self._std).to(self._dtype).permute(0, 3, 1, 2))

        confidences, classes = self._network.class_labels_classifier(queries).softmax(-1)[..., :-1].max(-1)
        best = confidences.argsort(dim=1, descending=True, stable=True)[:, :MAX_REGIONS]
        centres, sides = self._network.bbox_predictor(queries.take_along_dim(best[..., None], 1)).sigmoid().chunk(2, -1)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1)
        shares, colours = measure_colours(pixels, boxes)
        features = pool_boxes(cells.float(), boxes).half()
        return features, classes.gather(1, best).int(), confidences.gather(1, best), colours.int(), shares, boxes

    def _forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The last feature map [B, 2048, H, W] and the decoded queries [B, Q, 256]. No padding, so no masks."""
        model = self._network.model
        cells = self._resnet(images)
        positions = model.position_embedding(shape=cells.shape, device=cells.device, dtype=torch.float32)
        positions = positions.flatten(2).transpose(1, 2).to(cells.dtype)
        inputs = model.input_projection(cells).flatten(2).transpose(1, 2)
        memory = model.encoder(inputs_embeds=inputs, spatial_position_embeddings=positions).last_hidden_state
        queries = model.query_position_embeddings.weight.expand(len(images), -1, -1)
        decoded = model.decoder(
            inputs_embeds=torch.zeros_like(queries),
            spatial_position_embeddings=positions,
            object_queries_position_embeddings=queries,
            encoder_hidden_states=memory,
        )
        return cells, decoded.last_hidden_state.float()


def pretrained_network() -> Any:
    return pretrained(transformers.DetrForObjectDetection, WEIGHTS, REVISION)


def pool_boxes(cells: Tensor, boxes: Tensor) -> Tensor:
    """The mean of a feature map [B, C, H, W] under each box [B, R, 4], weighting a cell by its covered area."""
    return cell_weights(boxes, *cells.shape[2:]) @ cells.flatten(2).transpose(1, 2)


load = Detr.load
