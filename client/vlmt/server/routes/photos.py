"""Routes that ingest photos, read their records, and show what a photo does to a translation."""

from __future__ import annotations

import base64
import io
import unicodedata
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from fastapi import APIRouter, Response

from vlmt import services
from vlmt.executors.batched import PHOTO_COST
from vlmt.executors.batcher import BatchRequest
from vlmt.explanation import Explanation, aligned_words, attend, can_attend
from vlmt.regions import describe_regions, find_image
from vlmt.server import limits
from vlmt.server.body import Upload, received
from vlmt.server.context import Context, RequestContext
from vlmt.server.routes.translate import photo_refs
from vlmt.server.schemas import (
    AttentionResponse,
    Explained,
    ExplainRequest,
    Ingested,
    IngestRequest,
    NoFields,
    PhotoRecord,
    PhotoRegion,
    request_body,
)
from vlmt.server.uploads import upload_id
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.messages import FLAG_REASONS, Flag, IngestReport, IngestWork, PhotoFile, Row, TranslateWork
from vlmt_common.pipelines.base import JobInput
from vlmt_common.store.photo_files import read_photo
from vlmt_common.store.record import Record
from vlmt_common.store.stores import space_of

router = APIRouter()

_PREVIEW_SIDE = 1000


@router.post("/photos", openapi_extra=request_body(IngestRequest, {"photos": True}, required="photos"))
async def ingest(context: Context) -> Ingested:
    """Extract and store the regions of photos. Each one's id is its file name."""
    async with received(context.request, limits.MAX_PHOTOS) as body:
        asked = body.parsed(IngestRequest, "photos")
        if not body.uploads:
            raise VlmtError("Invalid request: missing photos parameter")
        files = [PhotoFile(id=upload_id(each.name), path=str(each.path), uploaded=True) for each in body.uploads]
        report = await context.in_thread(lambda: _ingest(context, asked, files))
    kept = Counter(file.id for file in files) - Counter(failure.image for failure in report.failed)
    return Ingested(stored=report.stored, skipped=report.skipped, failed=report.failed, ids=list(kept))


def _ingest(context: RequestContext, asked: IngestRequest, files: Sequence[PhotoFile]) -> IngestReport:
    work = IngestWork(features=context.engine.registry.features(asked.model), replace=asked.replace)
    return context.client.run(JobInput(work, files))


@router.get("/photos/{id:path}")
def record(context: Context, id: str, store: str | None = None) -> PhotoRecord:
    """A stored photo's regions, best first."""
    try:
        found, alias = find_image(context.engine.settings, id, store)
    except VlmtError as error:
        raise HttpError(404, str(error)) from error
    stored = found.get(alias.digest)
    regions = [PhotoRegion.of(region) for region in describe_regions(stored, found.space)]
    return PhotoRecord(id=alias.id, width=stored.width, height=stored.height, regions=regions)


@router.post("/explain", openapi_extra=request_body(ExplainRequest, {"photo": False}))
async def explain(context: Context) -> Explained:
    """What `/translate` gives for one caption, with its photo and without, with the regions and the attention."""
    async with received(context.request, max_files=1) as body:
        asked, upload = body.parsed(ExplainRequest, "photo"), body.file("photo")
        return await context.in_thread(lambda: _explain(context, asked, upload))


def _explain(context: RequestContext, asked: ExplainRequest, upload: Upload | None) -> Explained:
    engine, executor = context.engine, context.executor
    [ref] = photo_refs(asked.image, upload, 1)
    model = engine.registry.choose(asked.model, asked.source, asked.target)
    row = Row(source=unicodedata.normalize("NFC", asked.q), photo=ref)
    work = engine.work(model, asked.search(senses=asked.senses, explain=True))
    [seen] = context.translate(work, [row])
    if seen.score is None:
        raise VlmtError(f"The text could not be translated: {seen.error}")
    # The regions are worth seeing even if the model ignores them.
    space = model.features or (engine.registry.features() if ref else None)
    photo = context.record(space, row)
    found = photo if isinstance(photo, Record) else None
    shown = [upload] if upload and found else []
    previews = executor.compute(BatchRequest(_jpegs, shown, [PHOTO_COST] * len(shown)))
    bare = [Row(source=row.source)] if found and model.features else []
    without = context.translate(engine.work(model, asked.search()), bare)
    flags: list[Flag] = [*seen.flags, "no_photo"] if isinstance(photo, str) and not seen.error else [*seen.flags]
    regions = describe_regions(found, space_of(found, space)) if found and space else []
    return Explained(
        model=seen.engine or model.name,
        translation=seen.text,
        without_photo=without[0].text if without else seen.text,
        choices=list(seen.choices or ()),
        flags=flags,
        reasons=[FLAG_REASONS[flag] for flag in flags],
        warning=photo if isinstance(photo, str) else None,
        regions=[PhotoRegion.of(region) for region in regions],
        preview=f"data:image/jpeg;base64,{base64.b64encode(previews[0]).decode()}" if previews else None,
        attention=_attention(context, work, row.source, found, seen.text)
        if can_attend(row.source) and not work.llm
        else None,
    )


def _attention(
    context: RequestContext, work: TranslateWork, text: str, record: Record | None, translation: str
) -> AttentionResponse:
    def run(texts: Sequence[str]) -> list[Explanation]:
        return [attend(context.engine.settings, work, each, record, translation) for each in texts]

    [found] = context.executor.compute(BatchRequest(run, [text], [PHOTO_COST]))
    return AttentionResponse(
        **found.model_dump(include={"source", "target", "weights", "region_share"}),
        regions=[PhotoRegion.of(region) for region in found.regions],
        source_words=aligned_words(text, found.source, found.instruction),
        target_words=aligned_words(translation, found.target),
    )


@router.post(
    "/preview",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
    openapi_extra=request_body(NoFields, {"photo": False}, required="photo"),
)
async def preview_photo(context: Context) -> Response:
    """A photo upright and small, as a JPEG, or why it cannot be read. Nothing is kept."""
    async with received(context.request, max_files=1) as body:
        body.parsed(NoFields, "photo")
        request = BatchRequest(_jpegs, [body.required_file("photo")], [PHOTO_COST])
        [jpeg] = await context.in_thread(lambda: context.executor.compute(request))
    return Response(jpeg, media_type="image/jpeg")


@router.get("/sample", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def sample() -> Response:
    """A photo to try: scikit-image's `astronaut` (NASA, public domain)."""
    return Response((resources.files("skimage") / "data/astronaut.png").read_bytes(), media_type="image/png")


def _jpegs(uploads: Sequence[Upload]) -> list[bytes]:
    return [jpeg_preview(upload.path, _PREVIEW_SIDE) for upload in uploads]


def jpeg_preview(path: Path, side: int) -> bytes:
    """Browsers cannot show every format that vlmt reads, HEIC among them."""
    jpeg = io.BytesIO()
    services.read_preview(read_photo(str(path))[1], side).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
