"""Routes for the terms of a file whose job has started: list them, fix their translations, download the glossary."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from vlmt.formats.glossary import write_glossary
from vlmt.server import limits
from vlmt.server.body import received
from vlmt.server.context import Context
from vlmt.server.document_terms import change_terms, list_terms
from vlmt.server.schemas import DocumentResponse, TermsRequest, TermsResponse, request_body

router = APIRouter(prefix="/documents")


@router.get("/{id}/terms")
async def document_terms(
    context: Context,
    id: str,
    language: Annotated[str | None, Query(description="By default, the first.")] = None,
    top: Annotated[int, Query(ge=1, le=limits.MAX_DRAFT_TERMS)] = 100,
) -> TermsResponse:
    """The glossary's terms, and the file's own as `vlmt terms` drafts them."""

    def terms() -> TermsResponse:
        with context.documents.locked(id, started=True) as document:
            pass  # drafting is slow, and changes nothing
        return list_terms(context, document, language, top)

    return await context.in_thread(terms)


@router.post("/{id}/terms", status_code=202, openapi_extra=request_body(TermsRequest, {}))
async def set_terms(context: Context, id: str) -> DocumentResponse:
    """Change the glossary, and translate again the sentences that have those terms, unless they were corrected.

    The job also goes on with any that it had not reached. Follow it until it is `finished`.
    """

    def change(asked: TermsRequest) -> DocumentResponse:
        with context.documents.locked(id, started=True) as document:
            change_terms(context, document, asked.language, asked.terms)
        return context.documents.describe(id)

    async with received(context.request, max_files=0) as body:
        return await run_in_threadpool(change, body.parsed(TermsRequest))


@router.get("/{id}/glossary", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def download_glossary(context: Context, id: str) -> Response:
    """With a column for each language, to be given with the next file."""
    with context.documents.locked(id, started=True) as document:
        glossaries = {each.language: each.work.options.glossary for each in context.documents.work(document).targets}
        write_glossary(path := document.folder / "glossary.csv", glossaries)
        headers = {"Content-Disposition": "attachment; filename=glossary.csv"}
        return Response(path.read_bytes(), headers=headers, media_type="text/csv")
