"""The regions of one photo, and their layout in bytes (see docs/reference/storage.md)."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from vlmt_common.errors import DamagedRecordError

if TYPE_CHECKING:  # else imported where it is used, as submitting and following a job need no arrays
    import numpy as np
    from numpy.typing import NDArray

FORMAT_VERSION = 1
_MAGIC = b"VLMR"
_HEAD = struct.Struct("<4sHHIIII")  # magic, version, field bits, regions, feature width, image width, image height
_CHECKSUM = struct.Struct("<I")
# The optional fields in stored order: name, type, shape for one region. A field's bit is its index here.
_FIELDS: tuple[tuple[str, str, tuple[int, ...]], ...] = (
    ("classes", "<i4", ()),
    ("class_confidences", "<f4", ()),
    ("attributes", "<i4", ()),
    ("attribute_confidences", "<f4", ()),
    ("boxes", "<f4", (4,)),
)


@dataclass(frozen=True, eq=False)
class Record:
    """R regions of one photo, best first. A field that the source of the features lacks is ``None``."""

    width: int
    height: int
    features: NDArray[np.float16]  # [R, feature width]
    classes: NDArray[np.int32] | None = None  # [R]
    class_confidences: NDArray[np.float32] | None = None  # [R], descending
    attributes: NDArray[np.int32] | None = None  # [R]
    attribute_confidences: NDArray[np.float32] | None = None  # [R]
    boxes: NDArray[np.float32] | None = None  # [R, 4]: x0, y0, x1, y1 in [0, 1]

    def __post_init__(self) -> None:
        if self.features.ndim != 2:
            raise ValueError(f"features have shape {self.features.shape}, not [regions, width]")
        for name, _, shape in _FIELDS:
            array = getattr(self, name)
            if array is not None and array.shape != (len(self), *shape):
                raise ValueError(f"{name} have shape {array.shape}, but there are {len(self)} regions")

    def __len__(self) -> int:
        return len(self.features)

    def __eq__(self, other: object) -> bool:
        import numpy as np

        return isinstance(other, Record) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)
        )

    def take(self, regions: slice | NDArray[Any]) -> Record:
        """The same photo with only these regions, in this order."""
        chosen = {name: getattr(self, name)[regions] for name, _, _ in _FIELDS if getattr(self, name) is not None}
        return replace(self, features=self.features[regions], **chosen)

    def above(self, confidence: float) -> Record:
        """The regions at least this confident; all of them where the features have no confidences."""
        return self if self.class_confidences is None else self.take(self.class_confidences >= confidence)


Extracted = Record | str  # a photo's record, or why it has none


def only_records(extracted: Mapping[str, Extracted]) -> dict[str, Record]:
    return {digest: record for digest, record in extracted.items() if isinstance(record, Record)}


def encode(record: Record) -> bytes:
    import numpy as np

    features = np.ascontiguousarray(record.features, "<f2")
    bits, arrays = 0, []
    for bit, (name, dtype, _) in enumerate(_FIELDS):
        if (array := getattr(record, name)) is not None:
            bits |= 1 << bit
            arrays.append(np.asarray(array, dtype).tobytes())
    # A running checksum after each region lets a reader verify just the leading regions that it needs.
    running = 0
    for row in features:
        running = zlib.crc32(row.tobytes(), running)
        arrays.append(_CHECKSUM.pack(running))
    head = _HEAD.pack(_MAGIC, FORMAT_VERSION, bits, *features.shape, record.width, record.height) + b"".join(arrays)
    return head + _CHECKSUM.pack(zlib.crc32(head)) + features.tobytes()


def decode(data: bytes | memoryview, min_confidence: float = 0.0) -> Record:
    """Verify and copy a record, leaving unread the regions after the last one of ``min_confidence``."""
    import numpy as np

    view = memoryview(data)
    if len(view) < _HEAD.size or view[:4] != _MAGIC:
        raise DamagedRecordError("it does not start like a record")
    _, version, bits, count, feature_width, width, height = _HEAD.unpack_from(view)
    present = [(*field, 4 * count * (field[2] or (1,))[0]) for bit, field in enumerate(_FIELDS) if bits >> bit & 1]
    checksums_at = _HEAD.size + sum(size for *_, size in present)
    head_size = checksums_at + 4 * count
    features_at = head_size + _CHECKSUM.size
    if version > FORMAT_VERSION:
        raise DamagedRecordError(f"it claims format {version}, so it is damaged or needs a newer vlmt")
    if len(view) != features_at + 2 * count * feature_width:
        raise DamagedRecordError("its length is wrong")
    head = bytearray(view[:head_size])
    if zlib.crc32(head) != _CHECKSUM.unpack_from(view, head_size)[0]:
        raise DamagedRecordError("its checksum is wrong")

    arrays, offset = {}, _HEAD.size
    for name, dtype, shape, size in present:
        arrays[name] = np.ndarray((count, *shape), dtype, head, offset)
        offset += size
    if min_confidence > 0 and "class_confidences" in arrays:
        wanted = (arrays["class_confidences"] >= min_confidence).nonzero()[0]
        count = int(wanted[-1]) + 1 if len(wanted) else 0
        arrays = {name: array[:count] for name, array in arrays.items()}
    features = bytearray(view[features_at : features_at + 2 * count * feature_width])
    if count and zlib.crc32(features) != _CHECKSUM.unpack_from(head, checksums_at + 4 * (count - 1))[0]:
        raise DamagedRecordError("the checksum of its features is wrong")
    return Record(width, height, np.ndarray((count, feature_width), "<f2", features), **arrays)
