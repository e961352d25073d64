"""From an uploaded file and a user's choices to a preview, and to its ``localize`` job."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from vlmt.formats import open_document
from vlmt.formats.preview import TablePreview, preview
from vlmt.formats.registry import format_of
from vlmt.formats.selection import Selection
from vlmt.localization.photos import upload_name
from vlmt.localization.planning import localize_work, plan_job
from vlmt.server.context import RequestContext
from vlmt.server.documents import Milestones, UploadedDocument
from vlmt.server.schemas import DocumentPreview, PreviewRequest, StartRequest
from vlmt.server.uploads import bounded, photo_refs
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_tag
from vlmt_common.messages import PhotoRef
from vlmt_common.pipelines.localize import LocalizeWork, PendingText
from vlmt_common.store.stores import Stores

_ROWS_SHOWN, _CHARACTERS_SHOWN, _NAMES_SHOWN = 5, 200, 5
_SAMPLE_CHARACTERS = 2_000


@dataclass(frozen=True)
class Contents:
    preview: DocumentPreview
    photos: dict[str, PhotoRef]  # by the name that the file gives
    sample: str  # of its text, to tell the language by
    holds_translations: bool  # so it reads differently for each language


def read_contents(
    context: RequestContext, document: UploadedDocument, asked: PreviewRequest, to: str | None
) -> Contents:
    """A file that cannot be read is refused. A choice that does not fit it is the preview's ``problem``."""
    name, is_table = document.record.name, format_of(document.file).kind == "table"
    sheets = preview(document.file, encoding=asked.encoding, name=name, rows=_ROWS_SHOWN)
    columns, image_column = _columns(sheets, asked) if is_table else ([], None)
    file = open_document(
        document.file, columns=columns, image_column=image_column, language=to, encoding=asked.encoding, name=name
    )
    file.file.quiet = True
    texts, names, sample, problem = 0, dict[str, None](), "", None
    exports: list[Selection] = []
    try:
        if is_table and not any(sheet.rows for sheet in sheets):
            raise VlmtError(f"{name} is empty{', but for its header' * bool(sheets)}: save it with its rows.")
        if is_table and not columns:
            raise VlmtError("No column is chosen to be translated: choose one in `columns`.")
        exports = [each for each in file.selections() if each.export and each.columns]
        for segment in bounded(file.segments()):
            if segment.translation is None:
                texts += 1
                names.setdefault(segment.photo or "")
                sample += f"{segment.text} " * (len(sample) < _SAMPLE_CHARACTERS)
        if not texts:
            raise VlmtError(f"{name} is empty, or has no text left to translate.")
    except VlmtError as error:
        problem = error.worded("http")

    uploads, warnings = document.photos(), file.warnings
    photos = photo_refs(dict.fromkeys(upload_name(each) for each in names if each), uploads)
    missing = _missing(context, photos)
    if uploads and not photos and not problem:
        remedy = ": choose the column that names them in `image_column`" if is_table else ""
        warnings.insert(0, f"The photos are not used, as no text names one{remedy}.")
    for sheet in sheets:
        sheet.rows[:] = [[cell[:_CHARACTERS_SHOWN] for cell in row] for row in sheet.rows]
    found = DocumentPreview(
        sheets=sheets,
        is_table=is_table,
        export=f"{name} is {exports[0].described()}" if exports else None,
        columns=columns,
        image_column=image_column or None,
        texts=texts,
        photos_named=len(photos),
        photos_matched=len(photos) - len(missing),
        photos_missing=[each[:_CHARACTERS_SHOWN] for each in missing[:_NAMES_SHOWN]],
        warnings=warnings,
        problem=problem,
    )
    is_beside = any(each.export.target for each in exports if each.export)
    return Contents(found, photos, sample, is_beside or file.format.kind == "bilingual")


def start_job(context: RequestContext, document: UploadedDocument, asked: StartRequest, glossary: Path | None) -> None:
    registry = context.engine.registry
    names: list[str | None] = [*asked.models] if asked.models else [None] * len(asked.targets)
    if len(names) != len(asked.targets):
        raise VlmtError("Invalid request: give one of models for each of targets, or none.")
    chosen = [registry.choose(name, asked.source, target) for name, target in zip(names, asked.targets, strict=True)]
    models = {language_tag(model.language): model for model in chosen}
    context.uploads.check_room()
    first, *others = models
    contents = [read_contents(context, document, asked, first)]
    contents += (read_contents(context, document, asked, each) for each in others if contents[0].holds_translations)
    if all(each.preview.problem for each in contents):
        raise VlmtError(contents[0].preview.problem)
    found, photos = contents[0].preview, {name: ref for each in contents for name, ref in each.photos.items()}
    try:
        work = localize_work(
            context.engine.settings,
            [document.file],
            list(models),
            document.output,
            columns=found.columns,
            image_column=found.image_column if asked.use_photos else "",
            encoding=asked.encoding,
            glossary=glossary,
            uploads={name: ref.path for name, ref in photos.items() if ref.path or ref.error},
            models=models,
            llm=registry.llm,
            **asked.model_dump(include={"beam", "guidance", "guess_gender", "formality"}),
        )
    except VlmtError as error:
        raise VlmtError(error.worded("http").replace(f"{(glossary or document.file).parent}{os.sep}", "")) from error
    texts = sum(each.preview.texts for each in contents) * len(models) // len(contents)
    described = {"encoding": asked.encoding, "languages": list(models), "texts": texts, "warnings": found.warnings}
    document.record = document.record.model_copy(update=described | {"started_at": time.time()})
    submit(context, document, work)


def submit(context: RequestContext, document: UploadedDocument, work: LocalizeWork) -> None:
    """A job of the sentences that the memory lacks, in the place of any that the document has. Hold its lock."""
    record, needs, places = document.record, defaultdict[str, list[str]](list), dict[str, int]()
    if record.job:
        if context.uploads.status(record.job).finished:
            context.uploads.check_room()
        context.uploads.cancel(record.job)
    job, _ = plan_job(context.engine.settings, work, lambda text: needs[text.segment].append(text.key))

    def numbered() -> Iterator[PendingText]:
        for place, text in enumerate(job.items, 1):
            places[text.key] = place
            yield text

    job_id = context.client.submit(replace(job, items=numbered())).id
    needed = [max(places[key] for key in keys) for keys in needs.values()]
    document.update(
        job=job_id,
        earlier_jobs=[*record.earlier_jobs, *filter(None, [record.job])],
        milestones=Milestones.of(record.texts - record.unreadable, needed),
    )
    context.uploads.adopt(document.folder, job_id, keep="a-day" if record.is_public else "always")


def _missing(context: RequestContext, photos: dict[str, PhotoRef]) -> list[str]:
    if not (names := [name for name, ref in photos.items() if not ref.path]):
        return []
    stores = Stores(context.engine.settings, context.engine.registry.features())
    return [name for name in names if photos[name].error or not stores.find_anywhere(name)]


def _columns(sheets: list[TablePreview], asked: PreviewRequest) -> tuple[list[str], str | None]:
    """Unless they are given, the likely ones of the most likely sheet."""
    best = max(sheets, key=lambda sheet: (bool(sheet.text_columns), bool(sheet.photo_column)), default=None)
    if asked.columns is not None or not best:
        columns, photos = asked.columns or [], asked.image_column
    else:
        columns, photos = best.text_columns, asked.image_column or best.photo_column
    return columns, photos if asked.use_photos else ""
