"""The stores that can serve one model. A model names a feature space, and SigLIP's space has two kinds of store."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

from vlmt_common import owl, siglip
from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import Alias, FeatureStore, store_for, store_names
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace


def same_space(features: FeatureSpace) -> tuple[FeatureSpace, ...]:
    """The features that a model of these can read, the richest first."""
    return (owl.SPACE, siglip.SPACE) if features in (owl.SPACE, siglip.SPACE) else (features,)


def space_of(record: Record, features: FeatureSpace) -> FeatureSpace:
    """Whose labels a record has, of the features in this space. Only the poorer have so few regions."""
    spaces = same_space(features)
    return spaces[-1] if len(record) <= spaces[-1].max_regions else spaces[0]


class Stores:
    def __init__(self, settings: Settings, features: FeatureSpace) -> None:
        """New records are extracted as ``features``."""
        self._settings, self.features = settings, features

    @cached_property
    def own(self) -> FeatureStore:
        """Where they go. It is made when it is first asked for."""
        return store_for(self._settings, self.features)

    def holder(self, digest: str) -> FeatureStore | None:
        return next((store for store in self._readable() if store.has(digest)), None)

    def get(self, digest: str, min_confidence: float = 0.0) -> Record:
        holder = self.holder(digest)
        return (self.own if holder is None else holder).get(digest, min_confidence)

    def find(self, name: str, implicit: bool = False) -> Alias | None:
        return next(filter(None, (store.find(name, implicit) for store in self._readable())), None)

    def find_anywhere(self, name: str) -> Alias | None:
        """An id of another detector's store still names a file, which these features can be made from."""
        others = self._others if self.features.detector else []
        return self.find(name) or next(filter(None, (store.find(name) for store in others)), None)

    def _readable(self) -> list[FeatureStore]:
        for name, store in self._opened.items():
            if store is None and (self._settings.stores / name).exists():  # another process may have made it since
                self._opened[name] = FeatureStore(self._settings.stores / name)
        return [store for store in self._opened.values() if store is not None]

    @cached_property
    def _opened(self) -> dict[str, FeatureStore | None]:
        return dict.fromkeys(space.signature for space in same_space(self.features))

    @cached_property
    def _others(self) -> list[FeatureStore]:
        others = []
        for name in store_names(self._settings):
            with suppress(VlmtError):  # a damaged store is no reason for the rest not to serve
                others.append(FeatureStore(self._settings.stores / name))
        return [store for store in others if store.space.detector and store.name not in self._opened]
