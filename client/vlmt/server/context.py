"""What a route works with: the server's parts, and a ``Client`` whose executor is this request's own."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from vlmt.api import Client
from vlmt.server import limits
from vlmt.server.body import Body, read_body
from vlmt.server.documents import Documents
from vlmt.server.engine import Engine
from vlmt.server.reviews import Review, Reviews
from vlmt.server.upload_jobs import UploadJobs
from vlmt_common.lexicon.matches import needs_photo
from vlmt_common.messages import PhotoRef, Row, TranslateWork, Translation
from vlmt_common.pipelines.base import JobInput
from vlmt_common.pipelines.requests import ExtractRequest, TranslateInput
from vlmt_common.store.lookup import fetch, look_up
from vlmt_common.store.photo_files import read_photos
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace
from vlmt_common.store.stores import Stores

T = TypeVar("T")


class RequestContext:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.engine: Engine = request.app.state.engine
        self.uploads: UploadJobs = request.app.state.uploads
        self.documents: Documents = request.app.state.documents
        self.reviews: Reviews = request.app.state.reviews
        self.executor = self.engine.executor()
        self.client = Client.using(self.engine.settings, self.executor)
        self._records: dict[tuple[str, PhotoRef], Extracted | None] = {}

    def review(self, id: str) -> AbstractContextManager[Review]:
        return self.reviews.opened(id, self.client.run)

    def translate(self, work: TranslateWork, rows: Sequence[Row]) -> list[Translation]:
        if not any(row.photo and row.photo.uploaded for row in rows):
            return [translation for _, translation in self.client.run(JobInput(work, rows))]
        photos = [self.record(work.model.features, row) if needs_photo(work, row) else None for row in rows]
        return self.executor.translate(TranslateInput(work, rows, photos))

    def record(self, space: FeatureSpace | None, row: Row) -> Extracted | None:
        """Or why there is none. That of a photo which came with the request goes with it, and is never stored."""
        if not (space and row.photo and row.photo.uploaded):
            return self.executor.records(space, [row])[0]
        if (key := (space.signature, row.photo)) not in self._records:
            stores = Stores(self.engine.settings, space)
            lookup = look_up(stores, [row.photo])
            if lookup.wanted:
                asked = ExtractRequest(space, "auto", [*lookup.wanted], partial(read_photos, lookup.wanted))
                [found] = self.executor.extract(asked)
                self._records[key] = f"Photo '{row.photo.name}': {found}" if isinstance(found, str) else found
            else:
                [self._records[key]] = fetch(stores, [row.photo], lookup.photos)
        return self._records[key]

    @asynccontextmanager
    async def uploaded(self, within: Path | None = None) -> AsyncIterator[tuple[Path, Body]]:
        """A job's body, in a new folder that stays unless the request fails."""
        arriving = self.request.app.state.arriving_jobs
        await run_in_threadpool(self.uploads.check_room, len(arriving))
        arriving.add(folder := self.uploads.new_folder(within))
        try:
            yield folder, await read_body(self.request, folder, limits.MAX_JOB_BYTES, limits.MAX_JOB_FILES)
        except BaseException:
            await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)
            raise
        finally:
            arriving.remove(folder)

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Run code that waits for the models, and drop its work if the client leaves. Read the body first."""

        async def watch() -> None:
            while (await self.request.receive())["type"] != "http.disconnect":
                pass
            self.executor.cancel()

        watcher = asyncio.create_task(watch())
        try:
            return await asyncio.wrap_future(self.engine.request_threads.submit(work))
        except asyncio.CancelledError:
            self.executor.cancel()
            raise
        finally:
            watcher.cancel()


async def _context(request: Request) -> RequestContext:
    return RequestContext(request)


Context = Annotated[RequestContext, Depends(_context)]
