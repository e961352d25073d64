"""What a model's name means: a trained model, a shipped one, or a backbone. Needs no torch."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from vlmt_common import owl
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code, spelled_as_code
from vlmt_common.messages import ModelRef
from vlmt_common.settings import Settings, is_name
from vlmt_common.siglip import is_siglip
from vlmt_translator.backbones import DEFAULT_BACKBONE, DEFAULT_TARGETS, describe_backbone
from vlmt_translator.models import opus_mt
from vlmt_translator.models.folder import DESCRIPTION, read_description, reference

STARTERS = Path(__file__).parents[1] / "starters"


def model_folders(settings: Settings) -> list[Path]:
    """The user's models, then the shipped ones."""
    return [path.parent for root in (settings.models, STARTERS) for path in sorted(root.glob(f"*/{DESCRIPTION}"))]


def list_models(settings: Settings) -> list[ModelRef]:
    """Every model that can be read. ``vlmt models`` tells of the others."""
    models = []
    for folder in model_folders(settings):
        with suppress(VlmtError):
            models.append(_with_photos(reference(folder)))
    return models


def find_folder(settings: Settings, name: str) -> Path | None:
    places = [settings.models / name, STARTERS / name] if is_name(name) else []
    return next(
        (place.resolve() for place in (*places, Path(name).expanduser()) if (place / DESCRIPTION).is_file()), None
    )


def resolve(settings: Settings, name: str | None, source_language: str | None, target_language: str | None) -> ModelRef:
    """The model of this name; with none, the pair's default model, the default backbone, or OPUS-MT.

    A bare backbone reads no regions, but the photo picks senses in the English that it is given.
    """
    return _with_photos(_described(settings, name, source_language, target_language))


def without_backbone(name: str, source_language: str | None, target_language: str) -> ModelRef:
    """For a pair that only the language model of this name translates."""
    source, target = (language_code(each) for each in (source_language or "en", target_language))
    if source == target:
        raise VlmtError(f"The source and the target language are both '{source}': add --from, or change --to.")
    return _with_photos(ModelRef(name=name, backbone="", source_language=source, target_language=target))


def _with_photos(model: ModelRef) -> ModelRef:
    reads_english = model.source_language == "en" or model.pivot is not None
    if model.folder is None and reads_english:
        return model.model_copy(update={"features": owl.SPACE, "looks_up": model.pivot is None})
    is_default = model.folder is not None and Path(model.folder).parent == STARTERS.resolve() and takes_hints(model)
    return model.model_copy(update={"looks_up": is_default})


def _described(
    settings: Settings, name: str | None, source_language: str | None, target_language: str | None
) -> ModelRef:
    source, target = (language and language_code(language) for language in (source_language, target_language))
    if name is None:
        if not target:
            raise VlmtError("No target language was given: add --to, such as --to de, or name a --model.")
        if (source or "en") != "en" or target not in DEFAULT_TARGETS:
            return opus_mt.choose(settings, source_language or "en", target_language or target)
        shipped = STARTERS / f"default-en-{target}"
        return reference(shipped) if shipped.is_dir() else describe_backbone(DEFAULT_BACKBONE, "en", target)
    folder = find_folder(settings, name)
    if folder is None:
        # With region or script, since some backbones tell pt_BR from pt.
        codes = (each and spelled_as_code(each) for each in (source_language, target_language))
        return describe_backbone(name, *codes)
    model = reference(folder)
    pair = (model.source_language, model.target_language)
    asked = (source or pair[0], target or pair[1])
    if asked != tuple(map(language_code, pair)) and asked != pair:
        raise VlmtError(f"Model '{name}' translates {'-'.join(pair)}, not {'-'.join(asked)}: choose another model.")
    return model


def takes_hints(model: ModelRef) -> bool:
    return model.folder is not None and bool(read_description(Path(model.folder)).recipe.hints)


def takes_any_hint(model: ModelRef) -> bool:
    return model.folder is not None and read_description(Path(model.folder)).recipe.own_hints


def uses_lexicon(model: ModelRef) -> bool:
    """Whether it takes senses as hints, or reads English in which the photo has picked them."""
    reads_english = model.source_language == "en" or model.pivot is not None
    return (reads_english and is_siglip(model.features)) or takes_hints(model)


def starting_point(
    settings: Settings, name: str | None, source_language: str | None, target_language: str | None
) -> ModelRef:
    """What training starts from. A trained model may go on into any other pair that its backbone has."""
    folder = find_folder(settings, name) if name else None
    if folder is None:
        return _described(settings, name or DEFAULT_BACKBONE, source_language, target_language)
    model = reference(folder)
    pair = (model.source_language, model.target_language)
    asked = (source_language or pair[0], target_language or pair[1])
    if tuple(map(language_code, asked)) == tuple(map(language_code, pair)):
        return model
    bare = _described(settings, model.backbone, *asked)
    return model.model_copy(update=bare.model_dump(include={"source_language", "target_language"}))
