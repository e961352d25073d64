"""What and whom a photo shows, from any record in SigLIP's space."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from vlmt_common import owl
from vlmt_common.owl.labels import GROUPS
from vlmt_common.senses import Sense
from vlmt_common.siglip.labels import SEVERAL
from vlmt_common.siglip.records import LOGIT_SCALE, PHOTO_CENTRE, cosines, label_vectors, shows_people
from vlmt_common.siglip.vectors import Vectors, normalised
from vlmt_common.store.record import Record
from vlmt_common.store.stores import space_of
from vlmt_translator.lexicon import embeddings

Person = Literal["woman", "man"]

# Set on Multi30k's training photos, by benchmarks/quality/calibration.py.
CONFIDENT = 0.5  # a region that counts
GENDER_SLOPE, GENDER_BIAS = 1.35, 0.31  # from SigLIP's logit for a woman to a calibrated one
CLEAR = 0.7  # the probability that a gender must have
BYSTANDER = 0.5  # of the largest person's area, below which another does not count
_PART = 0.5  # of a box, which lies in a larger person's if it is only a part of that one
_SEVERAL_MARGIN = 0.015  # of the cosine, by which "two people" and the like must beat every prompt of one
_CROWD_MARGIN = 0.03  # above which there are more people than have a region
_WOMEN, _MEN = ("woman", "girl"), ("man", "boy")


class Scene:
    def __init__(self, record: Record) -> None:
        self.record, self._features = record, normalised(record.features)
        self._has_boxes = space_of(record, owl.SPACE) is owl.SPACE

    def likeness(self, senses: Sequence[Sense]) -> Vectors:
        """By how many standard deviations each stands out among all senses, in the whole photo and in one region.

        That is the region that shows one of them best, since a word means one thing.
        """
        scores = self._scores(senses)
        return scores[:, [0, int(scores.max(0).argmax())]].mean(1, dtype=np.float32)

    def region_of(self, senses: Sequence[Sense]) -> int:
        """The place in the record of the one that ``likeness`` goes by."""
        return [0, *self._regions][self._scores(senses).max(0).argmax()]

    def _scores(self, senses: Sequence[Sense]) -> Vectors:
        centred, mean, spread = self._background
        return np.asarray((embeddings.vectors(embeddings.PHOTOS, senses) @ centred.T - mean) / spread, np.float32)

    @cached_property
    def person(self) -> tuple[Person, float] | None:
        """A guess from appearance and its probability, if the photo clearly shows one."""
        if (logit := self.feminine_logit()) is None:
            return None
        feminine = _probability(logit)
        guess: tuple[Person, float] = ("woman", feminine) if feminine > 0.5 else ("man", 1 - feminine)
        return guess if guess[1] >= CLEAR else None

    def feminine_logit(self) -> float | None:
        """None unless the photo shows one person, or a few of whom it does not matter which is meant."""
        whole = self._features[0]  # a person's own region tells no better
        logit, several = _feminine_logit(whole), cosines(whole, SEVERAL).max() - cosines(whole, _WOMEN + _MEN).max()
        if len(self._people) <= 1 and several <= _SEVERAL_MARGIN:
            return logit if self._people or shows_people(whole) else None
        genders = {_probability(each) > 0.5 for each in (logit, *map(_feminine_logit, self._features[self._people]))}
        return logit if self._people and len(genders) == 1 and several <= _CROWD_MARGIN else None

    @cached_property
    def _regions(self) -> list[int]:
        """The confident ones, without the whole photo."""
        confidences = np.asarray(self.record.class_confidences)
        return [n for n in range(1, len(confidences)) if self._has_boxes and confidences[n] >= CONFIDENT]

    @cached_property
    def _people(self) -> list[int]:
        """A region for each person who is no bystander."""
        boxes, classes = np.asarray(self.record.boxes), np.asarray(self.record.classes)
        areas, people = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), list[int]()
        groups = {region: GROUPS[owl.CLASSES[classes[region]]] for region in self._regions}
        # A person's box may be named for the coat.
        largest = max((areas[region] for region, group in groups.items() if group in ("person", "clothing")), default=0)
        for region in sorted(groups, key=lambda region: -areas[region]):
            low = np.maximum(boxes[people, :2], boxes[region, :2])
            high = np.minimum(boxes[people, 2:], boxes[region, 2:])
            is_part = (np.prod((high - low).clip(min=0), axis=1) > _PART * areas[region]).any()
            if groups[region] == "person" and areas[region] >= BYSTANDER * largest and not is_part:
                people.append(region)
        return people

    @cached_property
    def _background(self) -> tuple[Vectors, Vectors, Vectors]:
        """The features less what all photos share, which vague senses are close to, and their cosines' distribution."""
        centred = self._features[[0, *self._regions]] - label_vectors()[PHOTO_CENTRE]
        mean, covariance = embeddings.look_spread()
        return centred, centred @ mean, np.sqrt((centred @ covariance * centred).sum(1)).clip(min=1e-6)


def _feminine_logit(feature: Vectors) -> float:
    return float(LOGIT_SCALE * (cosines(feature, _WOMEN).max() - cosines(feature, _MEN).max()))


def _probability(logit: float) -> float:
    return float(1 / (1 + np.exp(-(GENDER_SLOPE * logit + GENDER_BIAS))))
