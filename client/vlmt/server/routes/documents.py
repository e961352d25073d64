"""Routes for what the page does with a file: upload it, preview it, translate it and download it."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from vlmt.formats.registry import format_of, open_input
from vlmt.server.body import Body, received
from vlmt.server.context import Context
from vlmt.server.document_jobs import start_job, submit
from vlmt.server.document_preview import read_contents
from vlmt.server.schemas import (
    DocumentPreview,
    DocumentResponse,
    NoFields,
    PreviewRequest,
    StartRequest,
    request_body,
)
from vlmt.server.uploaded_document import UploadedDocument
from vlmt.server.uploads import with_extension

router = APIRouter(prefix="/documents")

_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


@router.post("", status_code=201, openapi_extra=request_body(NoFields, {"file": False, "photos": True}, ""))
async def upload_document(context: Context) -> DocumentResponse:
    """Upload a file that `vlmt localize` takes, perhaps with photos or zips. Nothing is translated yet.

    Without a `file`, the photos' own captions are the texts.

    Their `.xmp` sidecars can be sent beside them, but not inside a zip. Photos are matched as for `POST /jobs`. A
    document stays until it is deleted or `vlmt jobs prune` removes its job. One that is never started goes after a day.
    """

    def create(folder: Path, body: Body) -> DocumentResponse:
        body.parsed(NoFields, "file", "photos")
        if file := body.file("file"):
            document = UploadedDocument.of_file(folder, file)
            open_input(document.file, None, document.record.name, photos=True)  # refuses what no choice could mend
            document.add_photos(body.files("photos"))
        else:
            UploadedDocument.of_photos(folder, body.files("photos"))
        return context.documents.describe(folder.name)

    async with context.uploaded() as (folder, body):
        return await run_in_threadpool(create, folder, body)


@router.post("/{id}/photos", openapi_extra=request_body(NoFields, {"photos": True}, "photos"))
async def add_photos(context: Context, id: str) -> DocumentResponse:
    """Add photos, or zips of them, before the job starts.

    One that is sent again replaces the earlier.
    """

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
    return (await run_in_threadpool(read_contents, context, context.documents.get(id), asked)).preview


@router.post("/{id}/start", status_code=202, openapi_extra=request_body(StartRequest, {"glossary": False}))
async def start_document(context: Context, id: str) -> DocumentResponse:
    """Translate the texts that the translation memory lacks.

    Follow the document until it is `finished`. In multipart, `glossary` is a file.
    """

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


@router.post("/{id}/resume", status_code=202)
def resume_document(context: Context, id: str) -> DocumentResponse:
    """Translate what a job that has ended did not reach, or failed on."""
    with context.documents.locked(id, started=True) as document:
        if context.uploads.status(document.record.job or "").finished:
            submit(context, document, context.documents.work(document))
    return context.documents.describe(id)


@router.delete("/{id}", status_code=204)
def delete_document(context: Context, id: str) -> None:
    """Delete the file, its job, and the translations and regions that only it brought. People's corrections stay."""
    context.documents.delete(id)
    context.reviews.forget(id)


@router.get("/{id}/result", response_class=StreamingResponse, responses=_FILE)
def download_document(
    context: Context,
    id: str,
    language: Annotated[str | None, Query(description="By default, the first.")] = None,
    bom: Annotated[bool, Query(description="Mark a CSV or TSV in UTF-8 as such, which Excel needs.")] = False,
) -> StreamingResponse:
    """The same file, translated, with every correction so far. For photos, their sidecars in a zip.

    The header `Vlmt-Untranslated` counts the texts that it leaves as they were.
    """
    with context.documents.locked(id, started=True):
        context.reviews.catch_up(id, context.client.run)
        path, document = context.documents.result(id, language), context.documents.get(id)
        file, encoding, written = path.open("rb"), document.record.encoding, document.record.written
    name = f"{document.record.name}.zip" if document.file.is_dir() else path.name
    lack = written.lacks.get(document.language(language)) if written else None
    is_marked = file.peek().startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    needs_mark = bom and format_of(path).name in ("csv", "tsv") and not is_marked

    def content() -> Iterator[bytes]:
        with file:
            yield codecs.BOM_UTF8 * (needs_mark and codecs.lookup(encoding or "utf-8").name.startswith("utf-8"))
            yield from iter(lambda: file.read(1 << 20), b"")

    headers = {
        "Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}",
        "Vlmt-Untranslated": str(lack.texts if lack else 0),
    }
    return StreamingResponse(content(), headers=headers, media_type="application/octet-stream")
