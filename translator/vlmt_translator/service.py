"""The translator's chunk functions, the same in a worker and in the caller's own process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from vlmt_common.compute.allocator import reuse_memory
from vlmt_common.compute.device_failure import raise_if_device_failure
from vlmt_common.errors import VlmtError
from vlmt_common.files import file_version
from vlmt_common.messages import (
    Located,
    ModelRef,
    Row,
    TrainProgress,
    TrainReport,
    TrainWork,
    TranslateWork,
    Translation,
)
from vlmt_common.settings import Settings
from vlmt_common.store.record import Extracted
from vlmt_common.store.stores import same_space
from vlmt_translator.inference.pivot import through_english
from vlmt_translator.inference.rows import translate_rows
from vlmt_translator.text.regional import in_regional_usage

if TYPE_CHECKING:
    from vlmt_translator.inference.translator import Translator

_in_use: WeakValueDictionary[object, Translator] = WeakValueDictionary()


def translate(
    settings: Settings, work: TranslateWork, rows: Sequence[Row], photos: Sequence[Extracted | None]
) -> list[Translation]:
    return in_regional_usage(work, rows, _translate(settings, work, rows, photos))


def _translate(
    settings: Settings, work: TranslateWork, rows: Sequence[Row], photos: Sequence[Extracted | None]
) -> list[Translation]:
    if work.llm:
        from vlmt_translator.llm import rows as llm

        return llm.translate_rows(
            settings, work, rows, photos, partial(_translate, settings, work.model_copy(update={"llm": None}))
        )
    legs = [partial(translate_rows, loaded_translator(settings, leg, work.precision)) for leg in work.model.legs]
    if work.model.pivot:
        return through_english(legs[0], legs[1], rows, photos, work.options)
    return legs[0](rows, photos, work.options)


def loaded_translator(settings: Settings, model: ModelRef, precision: str = "auto") -> Translator:
    """The last few models stay loaded, and any that the caller holds. New weights in a backbone's place are noticed."""
    if model.pivot:
        names = " or ".join(leg.name for leg in model.legs)
        raise VlmtError(f"This needs one model, and the pair goes through English with two: pass --model {names}.")
    _prepare(settings)
    precision = settings.precision if precision == "auto" else precision
    richest = model.model_copy(update={"features": model.features and same_space(model.features)[0], "locale": None})
    return _load(
        richest.model_dump_json(), settings.device, settings.cache, precision, _file_versions(Path(model.backbone))
    )


@lru_cache(maxsize=3)
def _load(model: str, device: str, cache: Path, precision: str, version: object) -> Translator:
    from vlmt_translator.inference.translator import Translator
    from vlmt_translator.optimized.weight_cache import WeightCache

    key = (model, device, precision, version)
    if (found := _in_use.get(key)) is None:
        weights = partial(WeightCache, cache / "int8", [model, version])
        found = _in_use[key] = Translator.load(ModelRef.model_validate_json(model), device, precision, weights)
    return found


def _file_versions(backbone: Path) -> tuple[tuple[int, ...], ...]:
    """Empty for a hub's model, whose revision is pinned."""
    files = sorted(backbone.iterdir()) if backbone.is_dir() else [backbone]
    return tuple(file_version(file) for file in files if file.is_file())


def train(
    settings: Settings,
    work: TrainWork,
    train: Sequence[tuple[Row, Located | None]],
    valid: Sequence[tuple[Row, Located | None]],
    on_progress: Callable[[TrainProgress], None],
) -> TrainReport:
    """Resumes from its last checkpoint, and returns at once if this very run has already finished."""
    from vlmt_translator.training import run

    _prepare(settings)
    try:
        return run.train(settings, work, train, valid, on_progress)
    except RuntimeError as error:
        raise_if_device_failure(error)
        raise


def _prepare(settings: Settings) -> None:
    import torch

    reuse_memory()
    if settings.threads and settings.threads != torch.get_num_threads():
        torch.set_num_threads(settings.threads)
