"""What a pipeline can ask of the two services. A request holds all its input, so any executor can run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vlmt_common.messages import Located, Precision, Row, TrainWork, TranslateWork
from vlmt_common.settings import Settings
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace

# The bytes of the first few of these photos, or why they cannot be had, by digest.
ReadPhotos = Callable[[Sequence[str]], dict[str, bytes | str]]
Extract = Callable[[Settings, FeatureSpace, Sequence[bytes]], Sequence[Extracted]]


@dataclass(frozen=True)
class ExtractRequest:
    features: FeatureSpace
    precision: Precision
    digests: Sequence[str]
    read: ReadPhotos

    def run(self, settings: Settings, extract: Extract) -> list[Extracted]:
        """Each photo's record, or why it has none. Only a few files are in memory at a time."""
        settings = settings.at_precision(self.precision)
        extracted: dict[str, Extracted] = {}
        while pending := [digest for digest in dict.fromkeys(self.digests) if digest not in extracted]:
            files = self.read(pending)
            extracted |= {digest: error for digest, error in files.items() if isinstance(error, str)}
            if images := {digest: data for digest, data in files.items() if isinstance(data, bytes)}:
                extracted.update(zip(images, extract(settings, self.features, list(images.values())), strict=True))
        return [extracted[digest] for digest in self.digests]


@dataclass(frozen=True)
class TranslateInput:
    work: TranslateWork
    rows: Sequence[Row]
    photos: Sequence[Extracted | None]  # one a row


@dataclass(frozen=True)
class TrainRequest:
    work: TrainWork
    train: Sequence[tuple[Row, Located | None]]
    valid: Sequence[tuple[Row, Located | None]]
