"""The detector seam: an image in, a record out.

Each of ``DETECTORS`` is a folder here. Its module ``space`` has ``describe(spec)``, which loads neither torch nor
weights, and its module ``detector`` has ``load(settings, space)``.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol

from vlmt_common.errors import VlmtError
from vlmt_common.image import Picture
from vlmt_common.settings import DETECTORS, Settings
from vlmt_common.store.record import Record
from vlmt_common.store.space import DetectorSpec, FeatureSpace


class Detector(Protocol):
    @property
    def batch_size(self) -> int:
        """How many pictures ``detect`` is best given at once."""

    def read(self, data: bytes) -> Picture:
        """Decode a file at the size that this detector wants. Safe to call from several threads."""

    def detect(self, pictures: Sequence[Picture]) -> list[Record]:
        """One record a picture, which does not depend on the other pictures."""


def describe(spec: DetectorSpec) -> FeatureSpace:
    if spec.name not in DETECTORS:
        raise VlmtError(f"There is no detector '{spec.name}': choose one of {', '.join(DETECTORS)}.")
    return import_module(f"{__name__}.{spec.name}.space").describe(spec)


def describe_fixed(space: FeatureSpace, spec: DetectorSpec) -> FeatureSpace:
    """For a detector that has no settings."""
    size = space.detector and space.detector.size
    if spec.weights or spec.labels or spec.size not in (None, size):
        raise VlmtError(
            f"The {spec.name} detector has its own weights and sees {size} px: leave out --weights, --labels and "
            "--size, or choose --detector detr or butd."
        )
    return space


def load_detector(settings: Settings, space: FeatureSpace) -> Detector:
    """The detector that makes these features, refusing one that would make others."""
    if space.detector is None:
        raise VlmtError(f"{space.signature} features are imported, not extracted: use 'vlmt store import'.")
    if (found := describe(space.detector).signature) != space.signature:
        raise VlmtError(f"The detector here makes {found} features, but {space.signature} features are needed.")
    try:
        module = import_module(f"{__name__}.{space.detector.name}.detector")
    except ModuleNotFoundError as error:
        raise VlmtError(
            f"The {space.detector.name} detector needs {error.name}: use './run vlmt', or see docs/reference/models.md."
        ) from error
    return module.load(settings, space)
