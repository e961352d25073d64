"""Routes for reviewing a translated file, sentence by sentence."""

from __future__ import annotations

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import APIRouter, BackgroundTasks, Query, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from vlmt.review.listing import Choice
from vlmt.review.marks import Marks
from vlmt.server.body import received
from vlmt.server.context import Context, RequestContext
from vlmt.server.review_schemas import (
    CorrectionRequest,
    ReviewedRow,
    ReviewProgress,
    ReviewResponse,
    RowsQuery,
    SensesRequest,
    Suggestion,
    VersionRequest,
)
from vlmt.server.reviews import Review
from vlmt.server.routes.photos import jpeg_preview
from vlmt.server.schemas import request_body
from vlmt_common.errors import HttpError, VlmtError

T = TypeVar("T", bound=BaseModel)

router = APIRouter(prefix="/documents/{id}/rows")

_THUMBNAIL_SIDE = 320
_decoding = threading.Semaphore(2)  # a page of rows asks for all its photos at once


@router.get("")
def review_rows(
    context: Context, id: str, asked: Annotated[RowsQuery, Query()], afterwards: BackgroundTasks
) -> ReviewResponse:
    """Each sentence once, with its translation. Those to check come first, and stay there when they are corrected."""
    with context.review(id) as review:
        if asked.row:
            found = [(entry, entry.places[0]) for entry, _, _ in map(review.find, asked.row)]
        else:
            found = review.listing.chosen(Choice(asked.language, asked.q, asked.show, asked.flag, asked.column))
        start, end = asked.offset, asked.offset + asked.limit
        if asked.after:
            start = bisect_right(found, review.find(asked.after).entry.number, key=lambda each: each[0].number)
            end = start + asked.limit
        elif asked.before:
            end = bisect_left(found, review.find(asked.before).entry.number, key=lambda each: each[0].number)
            start = max(end - asked.limit, 0)
        rows = [review.described(*each) for each in found[start:end]]
        for language, file in {(entry.language, place.file) for entry, place in found[start:end]}:
            afterwards.add_task(review.outputs[language].read, file)  # so that the first save need not wait for it
        return ReviewResponse(
            total=len(found),
            flagged=sum(entry.is_flagged for entry, _ in found),
            offset=start,
            rows=rows,
            progress=ReviewProgress(**review.listing.progress(asked.language)._asdict()),
            columns=review.listing.columns,
        )


@router.post("/{row}", openapi_extra=request_body(CorrectionRequest, {}))
async def correct_row(context: Context, id: str, row: str) -> ReviewedRow:
    """Correct a translation, in the download and in the translation memory. One that the file cannot take gets 400.

    That is one which loses a tag or a placeholder, has a character outside the file's encoding or a list's separator,
    or is over a length limit. Only a sentence's first 100 places are checked, and a later one that cannot take it shows
    so after the download. The correction also reaches other rows and jobs. Without `version`, the later of two wins.
    """
    return await _changed(context, id, row, CorrectionRequest, lambda review, asked: review.correct(row, asked))


@router.post("/{row}/approve", openapi_extra=request_body(VersionRequest, {}))
async def approve_row(context: Context, id: str, row: str) -> ReviewedRow:
    """Keep a translation as it stands, so that it is flagged no more."""
    return await _changed(context, id, row, VersionRequest, lambda review, asked: review.approve(row, asked.version))


@router.post("/{row}/revert", openapi_extra=request_body(VersionRequest, {}))
async def revert_row(context: Context, id: str, row: str) -> ReviewedRow:
    """Undo the last correction or approval, in every file that has it."""
    return await _changed(context, id, row, VersionRequest, lambda review, asked: review.revert(row, asked.version))


@router.post("/{row}/senses", openapi_extra=request_body(SensesRequest, {}))
async def translate_row(context: Context, id: str, row: str) -> Suggestion:
    """The model's translation with these senses. Nothing is saved."""

    def translate() -> Suggestion:
        with context.review(id) as review:
            entry, file, use = review.find(row)
            output = review.outputs[entry.language]
            sentence, work = output.row(review.memory, file, use), output.target.work
        options = work.options.model_copy(update={"senses": asked.senses})
        [made] = context.translate(work.model_copy(update={"options": options}), [sentence])
        if made.score is None:
            raise VlmtError(f"Cannot translate the sentence: {made.error}")
        marks = Marks(entry.source, next(iter(entry.translations)), use.escaped)
        return Suggestion(translation=made.text, text=marks.with_known_tags(made.text))

    async with received(context.request, max_files=0) as body:
        asked = body.parsed(SensesRequest)
    return await context.in_thread(translate)


@router.get("/{row}/photo", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def row_photo(context: Context, id: str, row: str) -> Response:
    """A row's uploaded photo, upright and small.

    With the row's `place_id` as `row`, it is the photo of the place shown.
    """
    with context.review(id) as review:
        path = review.find(row).use.photo_path
    if not (path and Path(path).is_relative_to(review.document.folder)):
        raise HttpError(404, "This row has no uploaded photo.")
    with _decoding:
        return Response(jpeg_preview(Path(path), _THUMBNAIL_SIDE), media_type="image/jpeg")


async def _changed(
    context: RequestContext, id: str, row: str, kind: type[T], change: Callable[[Review, T], None]
) -> ReviewedRow:
    def changed(asked: T) -> ReviewedRow:
        with context.review(id) as review:
            change(review, asked)
            return review.described(review.find(row).entry)

    async with received(context.request, max_files=0) as body:
        return await run_in_threadpool(changed, body.parsed(kind))
