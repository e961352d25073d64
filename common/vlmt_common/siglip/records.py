"""From an embedding to a record, by zero-shot classification.

Both regions are the whole photo. The first is labelled with its main thing, and the second, where it shows people,
with who they are and what colour they wear.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from vlmt_common.siglip.labels import ANIMALS, CLASSES, COLOURS, PEOPLE, SEVERAL, THINGS
from vlmt_common.siglip.vectors import Vectors, load_vectors, normalised, softmax
from vlmt_common.store.record import Record

FILE = Path(__file__).with_name("labels.npz")
PHOTO_CENTRE = "centre of photos"  # its name in that file
LOGIT_SCALE = 112.0  # SigLIP's own, from a cosine to a logit
_PEOPLE_MARGIN = 0.01  # of the cosine, over the prompts that name nobody
# Added to a logit. An animal is a photo's subject sooner than its surroundings, and a bystander makes no group.
_PRIORS = {**dict.fromkeys(ANIMALS, 2.0), **dict.fromkeys(SEVERAL, -1.5), "person": -5.0}

Label = tuple[str, float, str, float]  # a class and a colour, each with its share of the softmax


@cache
def label_vectors() -> dict[str, Vectors]:
    return load_vectors(FILE)


def cosines(embedding: Vectors, labels: Iterable[str]) -> Vectors:
    return _table(tuple(labels)) @ embedding


def shows_people(embedding: Vectors) -> bool:
    return bool(cosines(embedding, PEOPLE).max() - cosines(embedding, ["nobody"])[0] > _PEOPLE_MARGIN)


def embedding_of(record: Record) -> Vectors:
    """Of the whole photo, from any record in SigLIP's space."""
    return normalised(record.features[0])


def labelled(embedding: Vectors, width: int = 0, height: int = 0, named: Collection[str] | None = None) -> Record:
    """For a sentence's embedding, ``named`` has its words: where they name labels, one of those is taken."""

    def best(labels: Sequence[str], prefix: str = "") -> tuple[str, float]:
        labels = [label for label in labels if label in (named or ())] or labels
        priors = np.array([_PRIORS.get(label, 0) for label in labels], np.float32)
        probabilities = softmax(LOGIT_SCALE * cosines(embedding, (prefix + label for label in labels)) + priors)
        return labels[int(probabilities.argmax())], float(probabilities.max())

    labels = [(*best(THINGS), *best(COLOURS, "coloured "))]
    if shows_people(embedding) if named is None else any(label in named for label in PEOPLE):
        labels.append((*best(list(PEOPLE)), *best(COLOURS, "wearing ")))
    return _record(embedding, labels, width, height)


@cache
def _table(labels: tuple[str, ...]) -> Vectors:
    return np.stack([label_vectors()[label] for label in labels])


def _record(embedding: Vectors, labels: Sequence[Label], width: int, height: int) -> Record:
    return Record(
        width,
        height,
        features=np.tile(embedding.astype(np.float16), (len(labels), 1)),
        classes=np.array([CLASSES.index(label[0]) for label in labels], np.int32),
        class_confidences=np.array([label[1] for label in labels], np.float32),
        attributes=np.array([COLOURS.index(label[2]) for label in labels], np.int32),
        attribute_confidences=np.array([label[3] for label in labels], np.float32),
        boxes=np.tile(np.array([0, 0, 1, 1], np.float32), (len(labels), 1)),
    )
