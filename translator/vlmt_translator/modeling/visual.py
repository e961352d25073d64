"""From a record's regions to vectors that the encoder can read."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vlmt_common import owl, siglip
from vlmt_common.owl.labels import GROUPS
from vlmt_common.owl.records import WHOLE_PHOTO, whole_photo, with_colours
from vlmt_common.siglip import is_siglip
from vlmt_common.siglip.records import embedding_of, labelled
from vlmt_common.siglip.vectors import Vectors
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace
from vlmt_common.store.stores import space_of
from vlmt_translator.modeling.batch import Regions
from vlmt_translator.training.recipe import Visual

# What an area counts for. By size alone, a photo's six largest regions are mostly sky, water and trees.
_SALIENCE = {"clothing": 4.0} | dict.fromkeys(("place", "plant", "body", "hair"), 0.05)


def with_own_labels(record: Record, space: FeatureSpace) -> Record:
    """A record from the other store of the model's space is labelled again, from the whole photo's embedding."""
    if space_of(record, space) == space:
        return record
    relabel = labelled if space == siglip.SPACE else whole_photo
    return relabel(embedding_of(record), record.width, record.height)


def choose_regions(record: Record, config: Visual, space: FeatureSpace) -> Record:
    """The regions that a model sees. The scene, where there is one, comes first."""
    confident = record.above(config.min_confidence)
    if is_siglip(space) and record.boxes is not None and record.class_confidences is not None:
        # The whole photo is certainly there, whatever its label.
        is_whole = (record.boxes == WHOLE_PHOTO).all(1)
        confident = record.take(is_whole | (record.class_confidences >= config.min_confidence))
    if config.scene and not len(confident) and record.class_confidences is not None:
        confident = record.take(record.class_confidences.argsort()[-1:])
    areas = np.ones(len(confident), np.float32)
    if confident.boxes is not None:
        areas = np.prod(confident.boxes[:, 2:] - confident.boxes[:, :2], axis=1)
    is_salient = config.salient and space == owl.SPACE and len(confident) > 1
    largest = _salient_first(confident, areas) if is_salient else np.argsort(-areas, kind="stable")
    if record.boxes is not None:  # a grid or a whole image has no sizes to choose by
        largest = largest[: config.max_regions]
    if config.salient and space == owl.SPACE:
        return with_colours(confident.take(largest))
    if not config.scene or not len(largest):
        return confident.take(largest)

    # A caption is mostly about what is large, so the scene weighs each region by the square of its area.
    weights = torch.from_numpy(areas**2 + 1e-12)
    chosen = confident.take(np.concatenate([largest[:1], largest]))
    chosen.features[0] = (weights / weights.sum() @ torch.from_numpy(confident.features).float()).numpy()
    if chosen.classes is not None and space.classes:
        chosen.classes[0] = len(space.classes)
    if chosen.boxes is not None:
        chosen.boxes[0] = (0, 0, 1, 1)
    return chosen


def _salient_first(record: Record, areas: Vectors) -> NDArray[np.intp]:
    """The whole photo, and then the largest region of each class."""
    classes = np.asarray(record.classes)
    sizes = areas * [_SALIENCE.get(GROUPS[owl.CLASSES[label]], 1.0) for label in classes]
    order = 1 + np.argsort(-sizes[1:], kind="stable")
    return np.append(0, order[np.sort(np.unique(classes[order], return_index=True)[1])])


class VisualEmbedding(nn.Module):
    """Equation 6: V = φ_ROI(V_ROI) + φ_c(V_c) + φ_a(V_a) + φ_bbox(V_bbox), over the fields that the store has."""

    centre: Tensor
    gain: Tensor
    scale: Tensor

    def __init__(self, space: FeatureSpace, config: Visual, width: int) -> None:
        super().__init__()

        def labels(count: int) -> nn.Sequential:
            maps = [nn.Linear(width, width)] if config.label_maps else []
            return nn.Sequential(nn.Embedding(count, width), *maps)

        self.roi = nn.Linear(space.feature_width, width)
        self.classes = labels(len(space.classes) + config.scene) if space.classes else None
        self.attributes = labels(len(space.attributes)) if space.attributes else None
        self.box = nn.Linear(4, width) if space.has_boxes else None
        self.types = nn.Parameter(torch.zeros(2, width))  # Te: text, then regions. Zero leaves the text as it was
        # Constants that a warm start sets. They only rescale the linear layers, so that one learning rate suits all.
        self.register_buffer("centre", torch.zeros(space.feature_width))
        self.register_buffer("gain", torch.ones(space.feature_width))
        self.register_buffer("scale", torch.ones(()))

    def forward(self, regions: Regions) -> Tensor:
        vectors = self.roi((regions.features - self.centre) * self.gain).float()
        for embed, field in (
            (self.classes, regions.classes),
            (self.attributes, regions.attributes),
            (self.box, regions.boxes),
        ):
            if embed is not None:
                vectors = vectors + embed(field)
        if len(regions.noised):
            vectors = vectors.index_put((regions.noised,), torch.randn_like(vectors[regions.noised]))
        return vectors * self.scale
