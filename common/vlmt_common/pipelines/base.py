"""The steps that every kind of job has, and the chunk that they pass along.

    pending ──prepare──► extract ──commit_records──► translate ──commit_translations──► done

A chunk skips the stages that it does not need. Every step takes a chunk and returns the next one, and may be repeated.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import JsonValue

from vlmt_common.errors import StaleTaskError, VlmtError
from vlmt_common.messages import Failure, Precision, Runtime, Stage, TrainReport, Translation, chunked
from vlmt_common.pipelines.requests import ExtractRequest, TrainRequest, TranslateInput
from vlmt_common.settings import Settings
from vlmt_common.store.photo_files import read_photos
from vlmt_common.store.record import Extracted, only_records
from vlmt_common.store.space import FeatureSpace
from vlmt_common.store.stores import Stores
from vlmt_common.value import Value

W = TypeVar("W", bound=Value)
Item = TypeVar("Item")
Result = TypeVar("Result")

Part = Literal["main", "valid"]
PhotoFolders = Mapping[Part, Sequence[str]]
ChunkState = Literal["pending", "extract", "translate", "done"]


@dataclass(frozen=True)
class JobInput:
    """All that a command hands to an executor. The type of ``work`` says which kind of job it is."""

    work: Value
    items: Iterable[Any]
    valid: Iterable[Any] = ()  # training's validation rows
    photo_folders: Sequence[str] = ()  # where to look again for a photo that had no file at submission
    note: JsonValue = None  # kept with a job for whoever fetches its result
    valid_photo_folders: Sequence[str] = ()


@dataclass(frozen=True)
class Chunk(Generic[Item, Result]):
    job: str
    number: int
    part: Part
    items: list[Item]
    state: ChunkState = "pending"
    plan: Any = None  # what the step before has found out, of the pipeline's type for this state
    result: Result | None = None  # on a chunk that is not done, what was achieved before a retry

    def waiting_for(self, stage: Literal["extract", "translate"], plan: Any) -> Chunk[Item, Result]:
        return replace(self, state=stage, plan=plan)

    def completed(self, result: Result) -> Chunk[Item, Result]:
        return replace(self, state="done", plan=None, result=result)


class Pipeline(ABC, Generic[W, Item, Result]):
    """It runs on the store's host. Only the requests that it makes may run elsewhere."""

    kind: ClassVar[str]
    unit: ClassVar[Literal["photos", "rows"]]
    chunk_size: ClassVar[int]
    # What a ledger needs to keep a job as JSON. The plan for "extract" has ``wanted``: each file's path by its digest.
    work_type: ClassVar[type[Value]]
    item_type: ClassVar[Any]
    result_type: ClassVar[Any]
    plan_types: ClassVar[Mapping[str, Any]]

    model_stage: ClassVar[Stage | None] = None  # "train" runs once, after the last chunk
    photos_are_optional: ClassVar[bool] = False  # a failure then counts as a missing photo, and its item as done

    def __init__(self, settings: Settings, work: W, photo_folders: PhotoFolders | None = None) -> None:
        self.settings, self.work, self.photo_folders = settings, work, photo_folders or {}

    @property
    @abstractmethod
    def features(self) -> FeatureSpace | None:
        """Of the store that the job's photos go into."""

    @property
    def runtime(self) -> Runtime | None:
        """What the model of ``model_stage`` needs."""
        return None

    @cached_property
    def stores(self) -> Stores:
        if self.features is None:
            raise StaleTaskError
        return Stores(self.settings, self.features)

    def chunks(self, job_id: str, job: JobInput) -> Iterator[Chunk[Item, Result]]:
        parts: dict[Part, Iterable[Item]] = {"main": job.items, "valid": job.valid}
        pieces = ((part, items) for part, whole in parts.items() for items in self.split(whole))
        return (Chunk(job_id, number, part, items) for number, (part, items) in enumerate(pieces))

    def split(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        """The same bounds under every executor, since below float32 a result can depend on its batch."""
        return chunked(items, self.chunk_size)

    def must_wait(self, chunk: Chunk[Item, Result], in_flight: Iterable[Chunk[Item, Result]]) -> bool:
        """Whether the chunk's result depends on one of these earlier ones."""
        return False

    @abstractmethod
    def prepare(self, chunk: Chunk[Item, Result]) -> Chunk[Item, Result]:
        """Find what a pending chunk needs of a service. One that needs nothing is completed here."""

    def extract_request(self, chunk: Chunk[Item, Result]) -> ExtractRequest:
        # Another chunk may have brought the same bytes since this one was prepared.
        digests = [digest for digest in chunk.plan.wanted if not self.stores.own.has(digest)]
        precision: Precision = getattr(self.work, "precision", "auto")
        # Not the store's header, whose paths to the detector's files may be out of date.
        return ExtractRequest(self.stores.features, precision, digests, partial(read_photos, chunk.plan.wanted))

    def check_records(self, chunk: Chunk[Item, Result], extracted: Mapping[str, Extracted]) -> None:
        wanted, store = chunk.plan.wanted, self.stores.own
        if (
            not wanted.keys() >= extracted.keys()
            or not all(digest in extracted or store.has(digest) for digest in wanted)
            or any(each.features.shape[1] != store.space.feature_width for each in only_records(extracted).values())
        ):
            raise VlmtError("A worker's records do not fit its chunk: run the same vlmt version on every host.")

    @abstractmethod
    def commit_records(self, chunk: Chunk[Item, Result], extracted: Mapping[str, Extracted]) -> Chunk[Item, Result]: ...

    def translate_request(self, chunk: Chunk[Item, Result]) -> TranslateInput:
        raise StaleTaskError

    def commit_translations(self, chunk: Chunk[Item, Result], done: Sequence[Translation]) -> Chunk[Item, Result]:
        raise StaleTaskError

    def train_request(self, chunks: Iterable[Chunk[Item, Result]]) -> TrainRequest:
        raise StaleTaskError

    @abstractmethod
    def failures(self, chunk: Chunk[Item, Result], start: int) -> Iterator[Failure]:
        """Of a chunk with a result, which has ``start`` items before it."""

    @abstractmethod
    def result(self, chunks: Iterable[Chunk[Item, Result]], report: TrainReport | None, state: str) -> Any:
        """What the job has made so far. It may be an iterator, which takes each chunk only when it is reached."""

    def collect(self, result: Any) -> Any:
        """That result as the Python API returns it."""
        return result
