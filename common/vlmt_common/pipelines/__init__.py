"""What a job of each kind does. An executor decides only where and when these steps run.

A new kind is a module with two classes, and a line in ``PIPELINES``. One is a ``Value`` that holds the job's options: a
ledger tells the kind by its fields, so they must differ from every other kind's. The other is its ``Pipeline``; for
work on captions, subclass ``CaptionPipeline`` or ``TranslatePipeline``. Ledgers, schedulers and workers need no change,
as long as it asks only for extraction, translation or training.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from vlmt_common.pipelines.base import PhotoFolders, Pipeline
from vlmt_common.pipelines.ingest import IngestPipeline
from vlmt_common.pipelines.localize import LocalizePipeline
from vlmt_common.pipelines.train import TrainPipeline
from vlmt_common.pipelines.translate import TranslatePipeline
from vlmt_common.settings import Settings
from vlmt_common.value import Value

PIPELINES: tuple[type[Pipeline[Any, Any, Any]], ...] = (
    IngestPipeline,
    TranslatePipeline,
    TrainPipeline,
    LocalizePipeline,
)


def pipeline_for(settings: Settings, work: Value, photo_folders: PhotoFolders | None = None) -> Pipeline[Any, Any, Any]:
    return next(each for each in PIPELINES if type(work) is each.work_type)(settings, work, photo_folders)


def parse_work(fields: Mapping[str, Any]) -> Value | None:
    """A kind is told by its work's fields, so no two kinds may have the same. None for a later version's."""
    for pipeline in PIPELINES:
        with suppress(ValidationError):
            return pipeline.work_type.model_validate(fields)
    return None
