"""The steps that all kinds of work on captions begin with: look up each row's photo, and extract the new ones."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from vlmt_common.messages import ROWS_PER_CHUNK, Failure, Located, Row, TrainReport, TrainWork
from vlmt_common.pipelines.base import Chunk, Pipeline, Result, W
from vlmt_common.store.lookup import Lookup, commit_extracted, look_up, with_current_file
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace
from vlmt_common.value import Value

Photos = list[Located | None]  # one a row


class CaptionPipeline(Pipeline[W, Row, Result]):
    unit, chunk_size, item_type = "rows", ROWS_PER_CHUNK, Row
    plan_types = {"extract": Lookup, "translate": Photos}

    def open_rows(self, chunk: Chunk[Row, Result]) -> list[Row]:
        """The rows that this attempt is for."""
        return chunk.items

    def needs_photo(self, row: Row) -> bool:
        return True

    def prepare(self, chunk: Chunk[Row, Result]) -> Chunk[Row, Result]:
        refs = [row.photo for row in self.open_rows(chunk)]
        if self.features is None or not any(refs):
            return self.located(chunk, [None] * len(refs))
        folders = self.photo_folders.get(chunk.part, ())
        refs = [ref and with_current_file(self.stores, ref, folders) for ref in refs]
        needed = {ref for ref, row in zip(refs, self.open_rows(chunk), strict=True) if ref and self.needs_photo(row)}
        lookup = look_up(self.stores, refs, needed)
        chunk = chunk.waiting_for("extract", lookup)
        return chunk if lookup.wanted else self.commit_records(chunk, {})

    def commit_records(self, chunk: Chunk[Row, Result], extracted: Mapping[str, Extracted]) -> Chunk[Row, Result]:
        refs = [row.photo for row in self.open_rows(chunk)]
        return self.located(chunk, commit_extracted(self.stores, refs, chunk.plan, extracted))

    @abstractmethod
    def located(self, chunk: Chunk[Row, Result], photos: Photos) -> Chunk[Row, Result]:
        """Go on with a chunk whose photos are in the store."""


class LocateWork(Value):
    features: FeatureSpace | None


L = TypeVar("L", bound=LocateWork | TrainWork)


class LocatePipeline(CaptionPipeline[L, Photos]):
    """Those steps alone, for evaluating and explaining, which call the model themselves. It is no kind of job."""

    result_type, photos_are_optional = Photos, True

    @property
    def features(self) -> FeatureSpace | None:
        return self.work.features

    def located(self, chunk: Chunk[Row, Photos], photos: Photos) -> Chunk[Row, Photos]:
        return chunk.completed(photos)

    def failures(self, chunk: Chunk[Row, Photos], start: int) -> Iterator[Failure]:
        for row, photo in zip(chunk.items, chunk.result or (), strict=False):
            if row.photo and photo and photo.error:
                yield Failure(image=row.photo.name, error=photo.error)

    def result(self, chunks: Iterable[Chunk[Row, Photos]], report: TrainReport | None, state: str) -> Any:
        return [photo for chunk in chunks for photo in chunk.result or ()]
