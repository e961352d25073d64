"""What a store's features are and where they come from.

All that changes a record belongs in a space's ``identity``, which names the store. The store, training and translation
take the features' width and labels from the space, so a new detector changes none of them.
"""

from typing import Annotated

from pydantic import Field, JsonValue

from vlmt_common.settings import DETECTORS
from vlmt_common.value import Value, fingerprint

STORE_FORMAT_VERSION = 1
MAX_REGIONS = 36

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class DetectorSpec(Value):
    """How to load a detector on this host. Paths are no part of a signature."""

    name: Annotated[str, Field(pattern=r"^[a-z0-9]+$")] = DETECTORS[0]
    weights: str | None = None
    labels: str | None = None
    size: Annotated[int, Field(ge=32, le=2048)] | None = None


class FeatureSpace(Value):
    """A store's header. A trained model keeps a copy, to refuse features of another kind."""

    format_version: int = STORE_FORMAT_VERSION
    source: Annotated[str, Field(pattern=r"^[a-z0-9]+$")]  # the detector, or the format that was imported
    identity: dict[str, JsonValue]  # weights, resize rule, pooling, algorithm version: all that changes a record
    detector: DetectorSpec | None = None  # None where photos cannot be extracted, as for imports
    feature_width: int = 2048
    max_regions: int = MAX_REGIONS
    classes: tuple[str, ...] | None = None  # label by id; None where the records have no such field
    attributes: tuple[str, ...] | None = None
    has_boxes: bool = True

    @property
    def signature(self) -> str:
        """Equal for interchangeable features, whatever device, precision or host made them. Names the store."""
        facts = [self.identity, self.feature_width, self.max_regions, self.classes, self.attributes, self.has_boxes]
        return f"{self.source}-{fingerprint(facts)[:12]}"
