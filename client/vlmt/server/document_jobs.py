"""From an uploaded file and a user's choices to its ``localize`` job."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vlmt.localization.planning import localize_work, plan_job
from vlmt.server.context import RequestContext
from vlmt.server.document_preview import read_contents
from vlmt.server.schemas import StartRequest
from vlmt.server.uploaded_document import Milestones, UploadedDocument
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_tag
from vlmt_common.pipelines.localize import LocalizeWork, PendingText


def start_job(context: RequestContext, document: UploadedDocument, asked: StartRequest, glossary: Path | None) -> None:
    registry = context.engine.registry
    names: list[str | None] = [*asked.models] if asked.models else [None] * len(asked.targets)
    if len(names) != len(asked.targets):
        raise VlmtError("Invalid request: give one of models for each of targets, or none.")
    chosen = [registry.choose(name, asked.source, target) for name, target in zip(names, asked.targets, strict=True)]
    models = {language_tag(model.language): model for model in chosen}
    context.uploads.check_room()
    contents = read_contents(context, document, asked, list(models))
    if (found := contents.preview).problem:
        raise VlmtError(found.problem)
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
            uploads={name: ref.path for name, ref in contents.photos.items() if ref.path or ref.error},
            models=models,
            llm=registry.llm,
            **asked.model_dump(include={"beam", "guidance", "guess_gender", "formality"}),
        )
    except VlmtError as error:
        raise VlmtError(error.worded("http").replace(f"{(glossary or document.file).parent}{os.sep}", "")) from error
    described = {"encoding": asked.encoding, "languages": list(models), "warnings": found.warnings}
    counts = {"texts": contents.texts, "unreadable": contents.unreadable, "started_at": time.time()}
    document.record = document.record.model_copy(update=described | counts)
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
