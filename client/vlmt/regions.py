"""A stored photo's regions, as words and as a picture."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle, product
from typing import TYPE_CHECKING, Any

from vlmt import services
from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import Alias, FeatureStore, named_store, store_names
from vlmt_common.store.photo_files import read_photo
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace

if TYPE_CHECKING:
    from PIL import Image

_SIDE = 900
_PALETTE = ("#ffd400", "#00e5ff", "#ff7ad9", "#7dff6b", "#ff9d45", "#c5b3ff")


@dataclass(frozen=True)
class Region:
    """A field that the features lack is None."""

    label: str | None
    confidence: float | None
    attribute: str | None
    box: list[float] | None

    def as_json(self) -> dict[str, Any]:
        return {"class": self.label, "confidence": self.confidence, "attribute": self.attribute, "box": self.box}


def find_image(settings: Settings, image_id: str, store: str | None = None) -> tuple[FeatureStore, Alias]:
    """An id in the named store, or else in the first store that has it."""
    names = [store] if store else store_names(settings)
    for implicit, name in product((False, True), names):
        found = named_store(settings, name)
        if alias := found.find(image_id, implicit):
            return found, alias
    raise VlmtError(f"There is no image '{image_id}' in the store: 'vlmt store list' shows the ids.")


def describe_regions(record: Record, space: FeatureSpace) -> list[Region]:
    def words(ids: Any, labels: tuple[str, ...] | None) -> list[Any]:
        # A model's scene region has the id after the last class.
        return missing if ids is None or not labels else [labels[i] if i < len(labels) else "scene" for i in ids]

    def numbers(values: Any) -> list[Any]:
        return missing if values is None else values.astype(float).round(4).tolist()

    missing = [None] * len(record)
    classes, attributes = words(record.classes, space.classes), words(record.attributes, space.attributes)
    return list(map(Region, classes, numbers(record.class_confidences), attributes, numbers(record.boxes)))


def stored_photo(alias: Alias) -> bytes:
    if alias.path is None:
        raise VlmtError(f"'{alias.id}' has no file here, as it was imported or uploaded: name the photo with --image.")
    digest, data = read_photo(alias.path)
    if digest != alias.digest:
        raise VlmtError(f"{alias.path} has changed since it was ingested: ingest it again with --replace.")
    return data


def draw_regions(photo: bytes, regions: list[Region], min_confidence: float = 0.5) -> Image.Image:
    """The photo with its confident boxes, or with the best one if none is."""
    from PIL import ImageDraw, ImageFont

    image = services.read_preview(photo, _SIDE)
    canvas, font = ImageDraw.Draw(image), ImageFont.load_default(18)
    shown = [each for each in regions if each.confidence is None or each.confidence >= min_confidence] or regions[:1]
    for region, colour in reversed(list(zip(shown, cycle(_PALETTE)))):
        if region.box:
            x0, y0, x1, y1 = (share * side for share, side in zip(region.box, image.size * 2, strict=True))
            canvas.rectangle((x0, y0, max(x0, x1), max(y0, y1)), outline=colour, width=3)
            confidence = None if region.confidence is None else f"{region.confidence:.2f}"
            if text := " ".join(filter(None, (region.attribute, region.label, confidence))):
                width = canvas.textlength(text, font) + 8
                left = min(x0, image.width - width)
                canvas.rectangle((left, y0, left + width, y0 + 24), fill=colour)
                canvas.text((left + 4, y0 + 1), text, "black", font)
    return image
