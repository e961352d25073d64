"""From regions' features and OWL-ViT's logits to a record: classes, attributes, and how likely each is to be right."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vlmt_common.owl.labels import ATTRIBUTES, CLASSES, COLOURS, FITS, GROUPS
from vlmt_common.siglip.records import LOGIT_SCALE, PHOTO_CENTRE, label_vectors
from vlmt_common.siglip.vectors import Vectors, load_vectors, normalised, softmax
from vlmt_common.store.record import Record

FILE = Path(__file__).with_name("labels.npz")
WHOLE_PHOTO = np.array([[0, 0, 1, 1]], np.float32)

# OWL-ViT alone prefers rare classes, and calls many dogs antelopes. So SigLIP has a vote, and common names a start.
_SIGLIP_WEIGHT, _ZIPF_WEIGHT = 0.2, 0.5
_PART_PRIOR = -0.75
_FAINT = -3.5  # above this logit, OWL-ViT's tells nothing more of whether a label is right
_COLOUR_PRIOR, _TWO_COLOURS_PRIOR = 2.0, -1.5  # a pair of colours is like any box that has either

# Logistic regressions on model-labelled regions, by benchmarks/quality/regions.py. The last weight is the intercept.
WHOLE_WEIGHTS = (0.97, 3.6)
BOX_WEIGHTS = (1.91, 1.59, 0.12, 4.99)
ATTRIBUTE_WEIGHTS = (1.09, -0.06, 1.83)


class Evidence(NamedTuple):
    """The labels of R regions, and what their confidences are computed from. The first region is the whole photo."""

    classes: NDArray[np.int32]
    attributes: NDArray[np.int32]
    whole: Vectors  # [1, 1]: the log of its class's share
    boxes: Vectors  # [R - 1, 3]: how far OWL-ViT's logit is below faint, and the logs of the share and the area
    looks: Vectors  # [R, 2]: the log of the attribute's share, and the log of the area


def labelled(features: Vectors, boxes: Vectors, logits: Vectors, width: int, height: int) -> Record:
    """``logits`` are OWL-ViT's, for each region but the first. The whole photo stays first, and the rest are sorted."""
    found = evidence(features, boxes, logits)
    confidences = np.concatenate([_logistic(found.whole, WHOLE_WEIGHTS), _logistic(found.boxes, BOX_WEIGHTS)])
    looks = _logistic(found.looks, ATTRIBUTE_WEIGHTS)
    record = Record(
        width, height, features.astype(np.float16), found.classes, confidences, found.attributes, looks, boxes
    )
    return record.take(np.array([0, *(1 + np.argsort(-confidences[1:], kind="stable"))]))


def whole_photo(embedding: Vectors, width: int = 0, height: int = 0) -> Record:
    """The first region alone, which is all that a ``siglip`` record can give."""
    return labelled(embedding[None], WHOLE_PHOTO, np.zeros((0, len(CLASSES)), np.float32), width, height)


def with_colours(record: Record) -> Record:
    """With each region's likeliest basic colour as its attribute. A person's is that of the clothes."""
    table = np.stack([_vectors()[f"clothing: {colour}"][:-1] for colour in COLOURS])
    likeness = (record.features.astype(np.float32) - label_vectors()[PHOTO_CENTRE]) @ table.T
    return replace(record, attributes=likeness.argmax(1).astype(np.int32))  # the colours are the first attributes


def evidence(features: Vectors, boxes: Vectors, logits: Vectors) -> Evidence:
    names, zipfs = class_table()
    votes = _SIGLIP_WEIGHT * LOGIT_SCALE * features @ names.T + _ZIPF_WEIGHT * zipfs
    shares = softmax(np.concatenate([votes[:1] / _SIGLIP_WEIGHT, votes[1:] + logits]))
    classes, log_shares = shares.argmax(1).astype(np.int32), np.log(shares.max(1))
    log_areas = np.log(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).clip(min=1e-4))
    attributes, looks = np.zeros_like(classes), np.zeros_like(log_shares)
    for region, feature in enumerate(features - label_vectors()[PHOTO_CENTRE]):
        ids, table, priors = _attribute_table(GROUPS[CLASSES[classes[region]]])
        odds = softmax(LOGIT_SCALE * table @ feature + priors)
        attributes[region], looks[region] = ids[odds.argmax()], np.log(odds.max())
    chosen = np.take_along_axis(logits, classes[1:, None], 1)[:, 0]
    of_boxes = np.stack([(chosen - _FAINT).clip(max=0), log_shares[1:], log_areas[1:]], 1)
    return Evidence(classes, attributes, log_shares[:1, None], of_boxes, np.stack([looks, log_areas], 1))


def box_priors() -> Vectors:
    """For each class. Without them, the hands and faces of a few people would take all the regions."""
    is_part = np.array([GROUPS[label] in ("body", "hair") for label in CLASSES], np.float32)
    return _ZIPF_WEIGHT * class_table()[1] + _PART_PRIOR * is_part


@cache
def class_table() -> tuple[Vectors, Vectors]:
    """Each class's SigLIP embedding, and how common its name is, which the file keeps in a last column."""
    table = np.stack([_vectors()[label] for label in CLASSES])
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


@cache
def colour_directions() -> dict[str, Vectors]:
    """The way in which each basic colour's embedding differs from the others', at unit length."""
    table = np.stack([_vectors()[f"clothing: {colour}"][:-1] for colour in COLOURS])
    return dict(zip(COLOURS, normalised(table - table.mean(0)), strict=True))


@cache
def _attribute_table(group: str) -> tuple[list[int], Vectors, Vectors]:
    labels = [label for label in ATTRIBUTES if (group, label) in FITS]
    priors = [_COLOUR_PRIOR * (label in COLOURS) + _TWO_COLOURS_PRIOR * (" and " in label) for label in labels]
    table = np.stack([_vectors()[f"{group}: {label}"][:-1] for label in labels])
    return [ATTRIBUTES.index(label) for label in labels], table, np.array(priors, np.float32)


@cache
def _vectors() -> dict[str, Vectors]:
    return load_vectors(FILE)


def _logistic(inputs: Vectors, weights: tuple[float, ...]) -> Vectors:
    return (1 / (1 + np.exp(-(inputs @ np.array(weights[:-1]) + weights[-1])))).astype(np.float32)
