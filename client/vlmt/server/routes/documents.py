"""Routes for what the page does with a file: upload it, preview it, translate it, review it and download it."""

from __future__ import annotations

import codecs
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from vlmt.formats.registry import format_of, open_input
from vlmt.memory.review import ReviewRow, find_row, review_page
from vlmt.server import limits
from vlmt.server.body import Body, received
from vlmt.server.context import Context
from vlmt.server.document_jobs import read_contents, start_job
from vlmt.server.routes.photos import jpeg_preview
from vlmt.server.schemas import (
    CorrectionRequest,
    DocumentPreview,
    DocumentResponse,
    NoFields,
    PreviewRequest,
    ReviewedRow,
    ReviewResponse,
    StartRequest,
    request_body,
)
from vlmt.server.uploads import with_extension
from vlmt_common.errors import HttpError
from vlmt_common.memory import Memory

router = APIRouter(prefix="/documents")

_THUMBNAIL_SIDE = 320
_decoding = threading.Semaphore(2)  # a page of rows asks for all its photos at once
_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@router.post("", status_code=201, openapi_extra=request_body(NoFields, {"file": False, "photos": True}, "file"))
async def upload_document(context: Context) -> DocumentResponse:
    """Upload a file of text that `vlmt localize` takes, perhaps with photos or zips. Nothing is translated yet."""

    def create(folder: Path, body: Body) -> DocumentResponse:
        body.parsed(NoFields, "file", "photos")
        document = context.documents.create(folder, body.required_file("file"))
        open_input(document.file, None, document.record.name)  # refuses what no choice could make readable
        document.add_photos(body.files("photos"))
        return context.documents.describe(folder.name)

    async with context.uploaded() as (folder, body):
        return await run_in_threadpool(create, folder, body)


@router.post("/{id}/photos", openapi_extra=request_body(NoFields, {"photos": True}, "photos"))
async def add_photos(context: Context, id: str) -> DocumentResponse:
    """Add photos, or zips of them, before the job starts."""

    def add(body: Body) -> DocumentResponse:
        body.parsed(NoFields, "photos")
        with context.documents.locked(id, started=False) as document:
            document.add_photos(body.files("photos"))
        return context.documents.describe(id)

    async with context.uploaded(within=context.documents.get(id).folder) as (_, body):
        return await run_in_threadpool(add, body)


@router.post("/{id}/preview", openapi_extra=request_body(PreviewRequest, {}))
async def preview_document(context: Context, id: str) -> DocumentPreview:
    """The first rows, and how many texts and photos these choices give. `columns` default to the likely ones."""
    async with received(context.request, max_files=0) as body:
        asked = body.parsed(PreviewRequest)
    return (await run_in_threadpool(read_contents, context, context.documents.get(id), asked, None)).preview


@router.post("/{id}/start", status_code=202, openapi_extra=request_body(StartRequest, {"glossary": False}))
async def start_document(context: Context, id: str) -> DocumentResponse:
    """Translate the texts that the translation memory lacks."""

    def start(body: Body) -> DocumentResponse:
        asked, terms = body.parsed(StartRequest, "glossary"), body.file("glossary")
        with context.documents.locked(id, started=False) as document:
            start_job(context, document, asked, with_extension(terms, "glossary") if terms else None)
        return context.documents.describe(id)

    async with received(context.request, max_files=1) as body:
        return await run_in_threadpool(start, body)


@router.get("")
def list_documents(context: Context) -> list[DocumentResponse]:
    """Those whose job has been started, the newest first."""
    return context.documents.started()


@router.get("/{id}")
def follow_document(context: Context, id: str) -> DocumentResponse:
    """How far its job has come."""
    return context.documents.describe(id)


@router.post("/{id}/cancel")
def cancel_document(context: Context, id: str) -> DocumentResponse:
    """Translate no more. What is done can be reviewed and downloaded."""
    with context.documents.locked(id, started=True) as document:
        context.uploads.cancel(document.record.job or "")
    return context.documents.describe(id)


@router.delete("/{id}", status_code=204)
def delete_document(context: Context, id: str) -> None:
    """Delete the file, its job, and the translations and regions that only it brought. People's corrections stay."""
    context.documents.delete(id)


@router.get("/{id}/result", response_class=StreamingResponse, responses=_FILE)
def download_document(
    context: Context,
    id: str,
    language: Annotated[str | None, Query(description="By default, the first.")] = None,
    bom: Annotated[bool, Query(description="Mark a CSV or TSV in UTF-8 as such, which Excel needs.")] = False,
) -> StreamingResponse:
    """The same file, translated, with every correction so far."""
    path = context.documents.result(id, language)
    file, encoding = path.open("rb"), context.documents.get(id).record.encoding
    is_marked = file.peek().startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    needs_mark = bom and format_of(path).name in ("csv", "tsv") and not is_marked

    def content() -> Iterator[bytes]:
        with file:
            yield codecs.BOM_UTF8 * (needs_mark and codecs.lookup(encoding or "utf-8").name.startswith("utf-8"))
            yield from iter(lambda: file.read(1 << 20), b"")

    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(path.name)}"}
    return StreamingResponse(content(), headers=headers, media_type="application/octet-stream")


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
