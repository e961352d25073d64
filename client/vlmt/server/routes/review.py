"""Routes for reviewing a translated file, sentence by sentence."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from vlmt.memory.review import ReviewRow, find_row, review_page
from vlmt.server import limits
from vlmt.server.body import received
from vlmt.server.context import Context
from vlmt.server.routes.photos import jpeg_preview
from vlmt.server.schemas import (
    CorrectionRequest,
    ReviewedRow,
    ReviewResponse,
    request_body,
)
from vlmt_common.errors import HttpError
from vlmt_common.memory import Memory

router = APIRouter(prefix="/documents")

_THUMBNAIL_SIDE = 320
_decoding = threading.Semaphore(2)  # a page of rows asks for all its photos at once


@router.get("/{id}/rows")
def review_rows(
    context: Context,
    id: str,
    language: str | None = None,
    q: Annotated[str, Query(max_length=200, description="Only rows whose source or translation has this.")] = "",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=limits.MAX_REVIEW_ROWS)] = 100,
) -> ReviewResponse:
    """Each sentence once, with its translation, those to check first."""
    if not context.documents.describe(id).finished:
        context.documents.write(id)
    with Memory(context.engine.settings) as memory:
        page = review_page(memory, context.documents.get(id).output, offset, limit, language, search=q)
    return ReviewResponse(total=page.total, flagged=page.flagged, rows=list(map(_reviewed, page.rows)))


@router.post("/{id}/rows/{row}", openapi_extra=request_body(CorrectionRequest, {}))
async def correct_row(context: Context, id: str, row: str) -> ReviewedRow:
    """Correct a translation, in the download and in the translation memory."""

    def correct(translation: str) -> ReviewedRow:
        with context.documents.locked(id, started=True) as document:
            document.update(is_outdated=True)
            return _reviewed(context.client.correct(document.output, row, translation))

    async with received(context.request, max_files=0) as body:
        return await run_in_threadpool(correct, body.parsed(CorrectionRequest).translation)


@router.post("/{id}/rows/{row}/approve")
def approve_row(context: Context, id: str, row: str) -> ReviewedRow:
    """Keep a translation as it stands, so that it is flagged no more."""
    with context.documents.locked(id, started=True) as document:
        document.update(is_outdated=True)
        return _reviewed(context.client.approve(document.output, row))


@router.get("/{id}/rows/{row}/photo", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def row_photo(context: Context, id: str, row: str) -> Response:
    """A row's uploaded photo, upright and small."""
    document = context.documents.get(id)
    with Memory(context.engine.settings) as memory:
        found = find_row(memory, document.output, row)
    if not (found and found.photo_path and Path(found.photo_path).is_relative_to(document.folder)):
        raise HttpError(404, "This row has no uploaded photo.")
    with _decoding:
        return Response(jpeg_preview(Path(found.photo_path), _THUMBNAIL_SIDE), media_type="image/jpeg")


def _reviewed(row: ReviewRow) -> ReviewedRow:
    return ReviewedRow(**row._asdict(), reason=row.reason, has_photo=bool(row.photo_path))
