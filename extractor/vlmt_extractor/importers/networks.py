"""Telling two networks' features apart, which have the same width and come in files that do not say who made them.

Whatever the photos, some of a network's channels are mostly high and others mostly low. Another's lie elsewhere.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from vlmt_common.errors import DamagedRecordError, VlmtError
from vlmt_common.store.feature_store import FeatureStore
from vlmt_common.store.record import Record
from vlmt_extractor.importers.entry import ImportedImage

_PHOTOS, _FEWEST = 64, 3  # of each set
_RELATED = 0.3  # DETR's means correlate at 0.7 between a shop's photos and everyday ones, and at 0 with BUTD's


def refuse_another_network(entries: Iterable[ImportedImage], store: FeatureStore) -> None:
    stored = _photo_means(_stored(store), store.space.feature_width)
    if len(stored) and _differ(stored, _photo_means(_readable(entries), store.space.feature_width)):
        raise VlmtError(
            f"These features seem to be from another network than those in store {store.name}: give them a --name of "
            "their own, or pass --name imported to add them all the same."
        )


def _differ(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Of two [photos, width] arrays: whether their means are unrelated, and further apart than chance would have it."""
    if min(len(ours), len(theirs)) < _FEWEST:
        return False
    by_chance = sum(each.var(axis=0, ddof=1).mean() / len(each) for each in (ours, theirs))
    means = np.array([ours.mean(axis=0), theirs.mean(axis=0)])
    is_apart = np.square(means[0] - means[1]).mean() > by_chance * (2 + 20 / ours.shape[1] ** 0.5)
    return bool(is_apart and means.std(axis=1).all() and np.corrcoef(means)[0, 1] < _RELATED)


def _photo_means(records: Iterable[Record], width: int) -> np.ndarray:
    whole = (each.features for each in records if len(each) and each.features.shape[1] == width)
    return np.array([each.mean(axis=0, dtype=np.float64) for each in whole]).reshape(-1, width)


def _stored(store: FeatureStore) -> Iterator[Record]:
    for digest in dict.fromkeys(each.digest for each in islice(store.aliases(), _PHOTOS)):
        with suppress(DamagedRecordError):
            if store.has(digest):
                yield store.get(digest)


def _readable(entries: Iterable[ImportedImage]) -> Iterator[Record]:
    for entry in islice(entries, _PHOTOS):
        with suppress(VlmtError):  # the import reports it
            yield entry.read()
