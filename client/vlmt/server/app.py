"""The routes put together, with the rules that they share."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from vlmt.server.access import AccessMiddleware, check_key, offered_key
from vlmt.server.documents import Documents
from vlmt.server.engine import Engine
from vlmt.server.errors import error_response, worded_fault
from vlmt.server.reviews import Reviews
from vlmt.server.routes import documents, jobs, languages, photos, review, terms, translate, translate_file
from vlmt.server.schemas import Health, Problem
from vlmt.server.upload_jobs import UploadJobs
from vlmt_common.errors import HttpError, StoreWriteError, VlmtError
from vlmt_common.jobs.ledger import UnknownJobError

_PAGE = Path(__file__).parent / "page"
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "A mistake in the request, or too much work waiting (429)."},
    "5XX": {"model": Problem, "description": "The server is starting, overloaded or at fault."},
}

_open = APIRouter()
_keyed = APIRouter()


def create_app(engine: Engine, api_key: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.uploads = UploadJobs(engine)
        app.state.documents = Documents(engine.jobs, app.state.uploads)
        app.state.reviews = Reviews(engine.settings, app.state.documents)
        yield
        await run_in_threadpool(engine.batcher.stop)
        await run_in_threadpool(app.state.uploads.stop)

    app = FastAPI(
        title="vlmt",
        summary="Machine translation that looks at the photo.",
        description="A server with a key wants `Authorization: Bearer KEY`, or `api_key` where a route has that field. "
        "Unknown fields are ignored. In an `error`, a field's name stands in backticks.",
        version=version("vlmt"),
        lifespan=lifespan,
        responses=_PROBLEMS,
        docs_url=None,  # both viewers load their scripts from another host
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.engine, app.state.api_key = engine, api_key
    app.state.arriving_jobs = set()
    # Of these, the routes with a body check the key as they read it.
    for router in (_open, languages.router, translate.router, translate_file.router):
        app.include_router(router)
    for router in (_keyed, languages.keyed, photos.router, jobs.router, documents.router, review.router, terms.router):
        app.include_router(router, dependencies=[Depends(_authorised)] if api_key else [])
    for kind in (VlmtError, HTTPException, RequestValidationError, OSError, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(AccessMiddleware, has_key=bool(api_key), metrics=engine.metrics)
    if api_key:  # the key is the only credential, and a browser never adds it by itself
        app.add_middleware(
            CORSMiddleware, allow_origins=["*"], allow_methods=["GET", "POST", "DELETE"], allow_headers=["*"]
        )
    return app


@_open.get("/", include_in_schema=False)
def page() -> FileResponse:
    return FileResponse(_PAGE / "index.html")


@_open.get("/page/{name}", include_in_schema=False)
def asset(name: str) -> FileResponse:
    for path in _PAGE.iterdir():
        if path.name == name:
            return FileResponse(path)
    raise HTTPException(404)


@_open.get("/health")
async def health(request: Request) -> Health:
    """200 once the default models are loaded, and 503 until then."""
    if not request.app.state.engine.ready:
        raise HttpError(503, "The models are still loading: try again in a moment.")
    return Health()


@_keyed.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format: requests by route and status, their times, batch sizes and waiting work."""
    return Response(generate_latest(request.app.state.engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _authorised(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> None:
    check_key(request.app.state.api_key, offered_key(request))


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = error_response(error.status_code, f"{error.detail}: /openapi.json describes the routes.")
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return error_response(400, worded_fault(error.errors()[0]["loc"][1], error.errors()[0]))
    if isinstance(error, UnknownJobError):
        return error_response(404, "There is no such job: use the id that POST /jobs gave.")
    if isinstance(error, OSError):
        return error_response(507, f"The server cannot use its disk ({error.strerror}): tell whoever runs it.")
    if isinstance(error, VlmtError):
        status = error.status if isinstance(error, HttpError) else 507 if isinstance(error, StoreWriteError) else 400
        message = error.worded("http").replace(str(request.app.state.engine.settings.home), "VLMT_HOME")
        return error_response(status, message)
    return error_response(500, "The server has a fault: its log says more.")
