"""Routes that submit a caption file as a job, follow it, cancel it and fetch its result."""

from __future__ import annotations

import os
import tempfile
from itertools import islice
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from vlmt.formats import FileLayout, read_glossary, write_translations
from vlmt.output_options import OutputOptions
from vlmt.server.body import Body
from vlmt.server.context import Context, RequestContext
from vlmt.server.schemas import JobRequest, JobResponse, request_body
from vlmt.server.uploads import uploaded_captions, with_extension
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.pipelines.base import JobInput

router = APIRouter()

_FAILURES_SHOWN = 20
_MEDIA_TYPES = {
    "txt": "text/plain",
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@router.post(
    "/jobs",
    status_code=202,
    openapi_extra=request_body(JobRequest, {"file": False, "photos": True, "glossary": False}, required="file"),
)
async def submit(context: Context, response: Response) -> JobResponse:
    """Translate a caption file. Its image cells name the uploaded `photos`, or stored ids.

    Names match as on the command line, and either may lack the other's leading folders. An address is matched by its
    path, and never fetched. Where that leaves a doubt, the rows get an error and no photo. In curl, give an upload its
    folder with `-F 'photos=@a/1.jpg;filename=a/1.jpg'`.

    The job outlasts a restart, and its result stays until `vlmt jobs prune`. The uploaded files are deleted when every
    row has succeeded, and otherwise a day after the job ends.
    """
    async with context.uploaded() as (folder, body):
        job_id = await run_in_threadpool(_submit, context, body, folder)
        context.uploads.adopt(folder, job_id)
    response.headers["Location"] = f"/jobs/{job_id}"
    return await run_in_threadpool(follow, context, job_id)


@router.get("/jobs/{id}")
def follow(context: Context, id: str) -> JobResponse:
    """How far a job has come."""
    status = context.uploads.status(id)
    failures = islice(context.client.job(id).failures(), _FAILURES_SHOWN)
    warnings = OutputOptions.of(status).warnings
    return JobResponse(
        **status.model_dump(include=set(JobResponse.model_fields) - {"messages"}),
        messages=[*status.messages, *warnings],
        activity=None if status.finished else context.uploads.activity(id),
        failures=[f"{each.image}: {each.error}" for each in failures],
    )


@router.post("/jobs/{id}/cancel")
def cancel(context: Context, id: str) -> JobResponse:
    """Do no more of a job. What is done can still be fetched."""
    context.uploads.cancel(id)
    return follow(context, id)


@router.get(
    "/jobs/{id}/result",
    response_class=FileResponse,
    responses={200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}},
)
def result(
    context: Context, id: str, format: Literal["txt", "jsonl", "csv", "tsv", "xlsx"] | None = None
) -> FileResponse:
    """Every row with its translation, by default in the format that the file came in."""
    status = context.uploads.status(id)
    if status.kind != "translate":
        raise VlmtError(f"Job {id} is to {status.kind}, not to translate.")
    if not status.finished:
        raise HttpError(409, f"Job {id} has not ended: wait for it, or cancel it to fetch what is done.")
    layout = OutputOptions.of(status).layout or FileLayout()
    extension = format or (layout.format if layout.is_table else "txt")
    folder = tempfile.TemporaryDirectory(prefix="vlmt-result-")  # also removed if it is dropped on the way
    path = Path(folder.name, f"translated.{extension}")
    write_translations(layout, context.client.job(id).result(), path)
    return FileResponse(
        path, filename=path.name, media_type=_MEDIA_TYPES[extension], background=BackgroundTask(folder.cleanup)
    )


def _submit(context: RequestContext, body: Body, folder: Path) -> str:
    asked = body.parsed(JobRequest, "file", "photos", "glossary")
    file, terms = body.required_file("file"), body.file("glossary")
    model = context.engine.registry.choose(asked.model, asked.source, asked.target)
    try:
        languages = model.language, model.source_language
        glossary = read_glossary(with_extension(terms, "glossary"), asked.encoding, *languages) if terms else {}
    except VlmtError as error:
        raise VlmtError(error.worded("http").replace(f"{folder}{os.sep}", "")) from error
    captions = uploaded_captions(file, body.files("photos"), asked)
    work = context.engine.work(model, asked.search(alternatives=asked.alternatives, glossary=glossary))
    layout = captions.layout.model_copy(update={"with_engine": bool(work.llm)})
    note = OutputOptions(layout=layout, warnings=tuple(captions.warnings)).model_dump(mode="json")
    return context.client.submit(JobInput(work, captions.rows, note=note)).id
