"""Running a pipeline in this process, a chunk at a time, with no ledger."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from vlmt import services
from vlmt.executors import NEEDS_BROKER, OnUpdate, Update, log_messages
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Located, Row, Translation
from vlmt_common.pipelines import pipeline_for
from vlmt_common.pipelines.base import Chunk, JobInput, Pipeline
from vlmt_common.pipelines.captions import LocatePipeline, LocateWork
from vlmt_common.pipelines.requests import ExtractRequest, TranslateInput
from vlmt_common.settings import Settings
from vlmt_common.store.lookup import fetch
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace
from vlmt_common.store.stores import Stores


class InlineExecutor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def run(self, job: JobInput, on_update: OnUpdate = lambda _: None) -> Any:
        """A result that is an iterator does its work as it is read."""
        return self._run(pipeline_for(self.settings, job.work), job, on_update)

    def submit(self, job: JobInput) -> str:
        raise VlmtError(NEEDS_BROKER)

    def locate(self, space: FeatureSpace | None, rows: Sequence[Row]) -> list[Located | None]:
        """Where each row's photo is in the store, after extracting those that were not."""
        work = LocateWork(features=space)
        return self._run(LocatePipeline(self.settings, work), JobInput(work, rows), log_messages)

    def records(self, space: FeatureSpace | None, rows: Sequence[Row]) -> list[Extracted | None]:
        """Each row's record, or the error that names its photo, or None for a row without one."""
        photos = self.locate(space, rows)
        if space is None or not any(photos):
            return [None] * len(rows)
        return fetch(Stores(self.settings, space), [row.photo for row in rows], photos)

    def extract(self, request: ExtractRequest) -> list[Extracted]:
        return request.run(self.settings, services.extract)

    def translate(self, request: TranslateInput) -> list[Translation]:
        return services.translate(self.settings, request.work, request.rows, request.photos)

    def chunks(self, pipeline: Pipeline[Any, Any, Any], job: JobInput) -> Iterable[Chunk[Any, Any]]:
        return pipeline.chunks(secrets.token_hex(6), job)

    def _run(self, pipeline: Pipeline[Any, Any, Any], job: JobInput, on_update: OnUpdate) -> Any:
        chunks, report = self._completed(pipeline, job, on_update), None
        if pipeline.model_stage == "train":
            asked = pipeline.train_request(chunks)
            report = services.train(
                self.settings, asked.work, asked.train, asked.valid, lambda at: on_update(Update(at.step, at.steps, at))
            )
        return pipeline.result(chunks, report, "done")

    def _completed(
        self, pipeline: Pipeline[Any, Any, Any], job: JobInput, on_update: OnUpdate
    ) -> Iterator[Chunk[Any, Any]]:
        done = 0
        for chunk in map(pipeline.prepare, self.chunks(pipeline, job)):
            if chunk.state == "extract":
                request = pipeline.extract_request(chunk)
                chunk = pipeline.commit_records(chunk, dict(zip(request.digests, self.extract(request), strict=True)))
            if chunk.state == "translate":
                chunk = pipeline.commit_translations(chunk, self.translate(pipeline.translate_request(chunk)))
            done += len(chunk.items)
            on_update(Update(done))
            yield chunk
