"""From what a user asks for to the work that the services take. Mistakes are refused here, before any work starts."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from vlmt import services
from vlmt.formats import MAX_ROW_CHARACTERS, photo_ref, read_glossary
from vlmt.lexicon_options import check_formality, with_lexicon, with_phrasebook
from vlmt.llm_options import model_beside, take_llm
from vlmt_common import owl, siglip
from vlmt_common.errors import VlmtError, summarise
from vlmt_common.messages import IngestWork, ModelRef, Row, SearchOptions, TrainWork, TranslateWork
from vlmt_common.settings import DETECTORS, Settings, checked_name
from vlmt_common.store.feature_store import named_store, store_names
from vlmt_common.store.space import DetectorSpec, FeatureSpace
from vlmt_common.store.stores import same_space
from vlmt_common.value import Value, fingerprint

AnyPath = str | os.PathLike[str]
V = TypeVar("V", bound=Value)

log = logging.getLogger("vlmt")

_SURROGATE = re.compile("[\ud800-\udfff]")


def chosen_features(
    settings: Settings,
    store: str | None = None,
    detector: str | None = None,
    weights: AnyPath | None = None,
    labels: AnyPath | None = None,
    size: int | None = None,
) -> FeatureSpace | None:
    """The features that a store's name or a detector's settings select, if any was given."""
    if store and (detector or weights or labels or size):
        raise VlmtError("--store already says which detector made its features: give one or the other.")
    if store:
        return named_store(settings, store).space
    if not (detector or weights or labels or size):
        return None
    name = (detector or DETECTORS[0]).lower()
    if name != "detr" and not weights and len(made := [s for s in store_names(settings) if s.startswith(name)]) == 1:
        stored = named_store(settings, made[0]).space
        if stored.detector is None or (size in (None, stored.detector.size) and not labels):
            return stored
        weights, labels = stored.detector.weights, labels or stored.detector.labels  # other settings, the same files
        size = size or stored.detector.size
    paths = {key: os.path.abspath(path) for key, path in (("weights", weights), ("labels", labels)) if path}
    # The name goes unchecked, since the answer to an unknown one lists those that there are.
    return services.describe_detector(_checked(DetectorSpec, size=size, **paths).model_copy(update={"name": name}))


def ingest_work(settings: Settings, replace: bool = False, **features: Any) -> IngestWork:
    space = chosen_features(settings, **features) or owl.SPACE
    if space.detector is None:
        raise VlmtError(f"Store {space.signature} holds imported features: use 'vlmt store import', or another store.")
    return _checked(IngestWork, features=space, replace=replace, precision=settings.precision)


def translate_work(
    settings: Settings,
    to: str | None = None,
    source: str | None = None,
    model: AnyPath | ModelRef | None = None,
    store: str | None = None,
    detector: str | None = None,
    lexicon: AnyPath | None = None,
    phrasebook: AnyPath | None = None,
    encoding: str | None = None,
    **search: Any,
) -> TranslateWork:
    """``search`` holds the fields of ``SearchOptions``, whose glossary may be a ``Path``, and the ``llm`` options.

    ``encoding`` is for files.
    """
    llm = take_llm(search)
    glossary = search.pop("glossary") if isinstance(search.get("glossary"), Path) else None
    options = _checked(SearchOptions, **{key: value for key, value in search.items() if value is not None})
    if isinstance(model, ModelRef):
        ref = model
    else:
        ref = model_beside(settings, llm, None if model is None else os.fspath(model), source, to)
    if ref.features and (store or detector):
        given = named_store(settings, store).name if store else f"{detector}".lower()
        spaces = same_space(ref.features)
        if not (space := next((each for each in spaces if given in (each.signature, each.source)), None)):
            raise VlmtError(
                f"Model '{ref.name}' reads {' or '.join(each.signature for each in spaces)} features, not {given}: "
                "leave out --store and --detector, or name a --model that reads those."
            )
        ref = ref.model_copy(update={"features": space})
    if glossary:
        terms = read_glossary(glossary, encoding, ref.language, ref.source_language)
        options = options.model_copy(update={"glossary": terms})
    options = with_lexicon(settings, ref, options, lexicon, encoding)
    options = with_phrasebook(settings, ref, options, phrasebook, encoding)
    check_formality(ref, options, llm)
    show_terms_once(settings, ref)
    return _checked(TranslateWork, model=ref, options=options, precision=settings.precision, llm=llm)


def base_model(
    settings: Settings, to: str | None, source: str | None, backbone: AnyPath | None, init: AnyPath | None
) -> ModelRef:
    """What a training run starts from."""
    if backbone and init:
        raise VlmtError("--init already says which backbone to use: give one or the other.")
    name = init or backbone
    base = services.resolve_backbone(settings, None if name is None else os.fspath(name), source, to)
    show_terms_once(settings, base)
    return base


def train_work(
    settings: Settings,
    name: str,
    base: ModelRef,
    has_photos: bool,
    recipe: str = "default",
    config: AnyPath | None = None,
    overrides: Mapping[str, Any] | None = None,
    text_only: bool = False,
    replace: bool = False,
    licence: str | None = None,
    **features: Any,
) -> TrainWork:
    if base.folder is None:  # a backbone's features are only for the lexicon
        base = base.model_copy(update={"features": None})
    space = chosen_features(settings, **features) or base.features
    if space is None and has_photos:
        names = store_names(settings)
        space = named_store(settings, names[0]).space if len(names) == 1 else owl.SPACE
    chosen = services.load_recipe(recipe, Path(config) if config else None, overrides or {})
    if space is None and chosen.stand_ins and base.source_language == "en":
        space = owl.SPACE
    sees = has_photos or base.features or (siglip.is_siglip(space) and chosen.stand_ins)
    return _checked(
        TrainWork,
        name=checked_name(name, "model"),
        base=base,
        recipe=chosen.model_dump(mode="json"),
        features=space if sees and not text_only else None,
        replace=replace,
        licence=licence,
        precision=settings.precision,
    )


def single_row(source: str, image: str | None, folders: Sequence[Path], target: str | None = None) -> Row:
    """A caption that came from no file."""
    if len(source) > MAX_ROW_CHARACTERS:
        return Row(
            source="", error=f"The text has over {MAX_ROW_CHARACTERS:,} characters, which is the limit: split it."
        )
    if _SURROGATE.search(f"{source}{image}{target}"):
        return Row(source="", error="The text is not valid Unicode: check the terminal's or the program's encoding.")
    return Row(source=source, photo=photo_ref(image, folders) if image else None, target=target)


def image_folders(settings: Settings, images: Sequence[AnyPath]) -> list[Path]:
    """The folders to look in for ``--images``, of which each is a folder or a zip."""
    folders = []
    for path in map(Path, images):
        if path.is_dir():
            folders.append(path)
        else:
            from vlmt.formats.photo_zip import unpack_photos

            folders += unpack_photos(path, settings.cache / "zips")
    return folders


def photo_folders(file: AnyPath, images: Sequence[AnyPath]) -> list[str]:
    """Where the photos that a caption file names are looked for, in order."""
    return absolute([Path(file).parent, *images])


def absolute(paths: Sequence[AnyPath]) -> list[str]:
    """For a job to keep. It is JSON, which cannot carry a name that is not UTF-8, so such a path is left out."""
    return [path for path in map(os.path.abspath, paths) if not _SURROGATE.search(path)]


def show_terms_once(settings: Settings, model: ModelRef) -> None:
    """Tell a model's terms of use, once for each home. A backbone that vlmt chose is named in every run."""
    if model.notice and model.folder is None:
        _tell_choice(settings.home, model.notice)
        return
    told = settings.home / "terms-told" / fingerprint([model.name, model.notice])[:16]
    if model.notice and not told.exists():
        others = f"leave out --model, or use --model {model.backbone}"
        log.warning("Model '%s': %s To do without it, %s.", model.name, model.notice, others)
        with suppress(OSError):  # a read-only home is told every time
            told.parent.mkdir(parents=True, exist_ok=True)
            told.touch()


@cache  # a program may ask for each of its sentences
def _tell_choice(_home: Path, notice: str) -> None:
    log.warning("%s", notice)


def _checked(kind: type[V], **fields: Any) -> V:
    try:
        return kind(**fields)
    except ValidationError as error:
        raise VlmtError(f"A setting is wrong ({summarise(error)}).") from error
