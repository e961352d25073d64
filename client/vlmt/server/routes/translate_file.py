"""LibreTranslate's ``/translate_file``: a document's whole way in one request."""

from __future__ import annotations

import time

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from vlmt.server.body import Upload, received
from vlmt.server.context import Context, RequestContext
from vlmt.server.detection import source_languages
from vlmt.server.document_jobs import start_job
from vlmt.server.document_preview import read_contents
from vlmt.server.routes.documents import download_document
from vlmt.server.schemas import StartRequest, TranslatedFile, TranslateFileRequest, request_body
from vlmt.server.uploaded_document import UploadedDocument
from vlmt_common.errors import HttpError

router = APIRouter()

_LOOK_SECONDS = 0.1


@router.post("/translate_file", openapi_extra=request_body(TranslateFileRequest, {"file": False}, required="file"))
async def translate_file(context: Context) -> TranslatedFile:
    """Answers when the file is translated, with an address that serves it for a day and needs no key.

    It takes the files of text that `vlmt localize` does.
    """
    async with received(context.request, max_files=1) as body:
        asked, file = body.parsed(TranslateFileRequest, "file"), body.required_file("file")
        return await context.in_thread(lambda: _translate(context, asked, file))


@router.get("/download_file/{id}", include_in_schema=False)
def download_file(context: Context, id: str) -> StreamingResponse:
    """Clients open the address that they were given, in a browser or without their key."""
    if not context.documents.get(id).record.is_public:
        raise HttpError(404, "This file was not sent to /translate_file.")
    return download_document(context, id)


def _translate(context: RequestContext, asked: TranslateFileRequest, file: Upload) -> TranslatedFile:
    registry, folder, source = context.engine.registry, context.uploads.new_folder(), asked.source
    document = UploadedDocument.of_file(folder, file, is_public=True)
    try:
        model = registry.choose(asked.model, source, asked.target)
        if source == "auto":
            sample = read_contents(context, document, asked, [asked.target]).sample
            source = source_languages(registry, [sample], model.source_language)[0].language
        fields = asked.model_dump() | {"source": source, "targets": asked.target, "models": asked.model}
        start_job(context, document, StartRequest.model_validate(fields), None)
        while not (status := context.documents.describe(folder.name)).finished:
            context.executor.check_cancelled()
            time.sleep(_LOOK_SECONDS)
        if status.state != "done" or not status.done:
            raise HttpError(
                500 if status.error else 400, status.error or f"No text of {status.name} can be translated."
            )
    except BaseException:
        context.documents.delete(folder.name)
        raise
    left = [f"{status.failed:,} of {status.total:,} texts are not translated."] if status.failed else []
    url = context.request.url_for("download_file", id=folder.name)
    return TranslatedFile(translatedFileUrl=str(url), warnings=[*left, *status.messages])
