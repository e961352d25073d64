"""Running a pipeline on the server's one model thread, in batches that concurrent requests share."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from vlmt import services
from vlmt.executors.batcher import Batcher, BatchRequest
from vlmt.executors.inline import InlineExecutor
from vlmt_common.errors import HttpError
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import Precision, Row, TranslateWork, Translation
from vlmt_common.pipelines.base import Chunk, JobInput, Pipeline
from vlmt_common.pipelines.requests import ExtractRequest, ReadPhotos, TranslateInput
from vlmt_common.settings import Settings
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace

T = TypeVar("T")
R = TypeVar("R")

# Work is counted in characters of text, translated with the default beam.
ROW_COST = 20
PHOTO_COST = 1_500
BATCH_COST = 6_000


class BatchedExecutor(InlineExecutor):
    """For one HTTP request, or one task of an uploaded job. Its methods block the thread that calls them."""

    def __init__(self, jobs: Jobs, batcher: Batcher, refusable: bool = True, step: int | None = None) -> None:
        super().__init__(jobs.settings)
        self._jobs, self._batcher, self._refusable = jobs, batcher, refusable
        self._step, self._cancelled = step, False
        self.current: BatchRequest[Any, Any] | None = None

    def submit(self, job: JobInput) -> str:
        """With or without a broker, since the server does its own jobs when there is none."""
        return self._jobs.submit(job)

    def chunks(self, pipeline: Pipeline[Any, Any, Any], job: JobInput) -> Iterable[Chunk[Any, Any]]:
        """A request is small, and the batcher has to see all of it to refuse it, so it is one chunk."""
        return [Chunk(secrets.token_hex(6), 0, "main", list(job.items))]

    def extract(self, request: ExtractRequest) -> list[Extracted]:
        files = [(digest, request.read) for digest in request.digests]
        run = _Extract(self.settings, request.features, request.precision)
        return self.compute(BatchRequest(run, files, [PHOTO_COST] * len(files)))

    def translate(self, request: TranslateInput) -> list[Translation]:
        options = request.work.options
        breadth = max(options.beam, options.alternatives + 1, 4) / 4 * (1 if options.guidance == 1 else 2)
        costs = [round((len(row.source) + ROW_COST) * breadth) for row in request.rows]
        items = list(zip(request.rows, request.photos, strict=True))
        return self.compute(BatchRequest(_Translate(self.settings, request.work), items, costs, self._step))

    def compute(self, request: BatchRequest[T, R]) -> list[R]:
        """Only the first can be refused, so that no work is done for nothing."""
        if not request.items:
            return []
        self.current = request
        self.check_cancelled()
        future, self._refusable = self._batcher.submit(request, self._refusable), False
        return future.result()

    def check_cancelled(self) -> None:
        if self._cancelled:
            raise HttpError(499, "The client has left.")

    def cancel(self) -> None:
        """From any thread: drop what waits, and refuse what follows."""
        self._cancelled = True
        if self.current:
            self.current.abandoned = True


@dataclass(frozen=True)
class _Translate:
    settings: Settings
    work: TranslateWork

    def __call__(self, items: Sequence[tuple[Row, Extracted | None]]) -> list[Translation]:
        return services.translate(self.settings, self.work, [row for row, _ in items], [photo for _, photo in items])


@dataclass(frozen=True)
class _Extract:
    settings: Settings
    features: FeatureSpace
    precision: Precision

    def __call__(self, files: Sequence[tuple[str, ReadPhotos]]) -> list[Extracted]:
        readers = dict(files)

        def read(wanted: Sequence[str]) -> dict[str, bytes | str]:
            return {digest: readers[digest]([digest])[digest] for digest in wanted}  # a batch has few photos

        request = ExtractRequest(self.features, self.precision, [digest for digest, _ in files], read)
        return request.run(self.settings, services.extract)
