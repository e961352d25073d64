"""Routes that say what the server translates, and which language a text is in."""

from __future__ import annotations

from functools import cache
from itertools import product

from fastapi import APIRouter

from vlmt import services
from vlmt.formats import MAX_ROW_CHARACTERS
from vlmt.formats.registry import SUFFIXES
from vlmt.lexicon_options import takes_formality
from vlmt.server.body import received
from vlmt.server.context import Context
from vlmt.server.detection import likeliest_language
from vlmt.server.schemas import DetectedLanguage, DetectRequest, Language, LanguageModel, Model, request_body
from vlmt_common.languages import OLD_CODES, language_code, language_tag

router = APIRouter()
keyed = APIRouter()

_TYPING_PAUSE_MILLISECONDS = 500


@router.get("/languages")
def languages(context: Context) -> list[Language]:
    """The languages of the default models, each under every code that clients look for.

    So `pt-BR` is also listed as `pt`, `nb` as `no` and `he` as `iw`, which are Discourse's codes.
    """
    targets: dict[str, set[str]] = {}
    for model in context.engine.registry.loaded:
        for source, target in product(_codes(model.source_language), _codes(model.language)):
            targets.setdefault(source, set()).add(target)
            targets.setdefault(target, set())
    return [Language(code=code, name=_language_name(code), targets=sorted(into)) for code, into in targets.items()]


@router.get("/frontend/settings", include_in_schema=False)
def frontend_settings(context: Context) -> dict[str, object]:
    """What LibreTranslate's apps and pages ask first. It needs no key, since it says whether one is needed."""
    model, has_key = context.engine.registry.loaded[0], context.request.app.state.api_key is not None
    pair = {"source": language_tag(model.source_language), "target": language_tag(model.language)}
    return {
        "charLimit": MAX_ROW_CHARACTERS,
        "frontendTimeout": _TYPING_PAUSE_MILLISECONDS,
        "apiKeys": has_key,
        "keyRequired": has_key,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": list(SUFFIXES),
        "language": {side: {"code": code, "name": _language_name(code)} for side, code in pair.items()},
    }


@router.post("/detect", openapi_extra=request_body(DetectRequest, {}))
async def detect(context: Context) -> list[DetectedLanguage]:
    """The language of a text, as a list of one.

    It may be one that the server does not translate.
    """
    async with received(context.request, max_files=0) as body:
        q = body.parsed(DetectRequest).q
    text = q if isinstance(q, str) else " ".join(q)
    return [await context.in_thread(lambda: likeliest_language(context.engine.registry, text))]


@keyed.get("/models")
def models(context: Context) -> list[Model]:
    """What a request's `model` can be."""
    registry = context.engine.registry
    defaults = {(each.source_language, each.language): each for each in reversed(registry.loaded)}
    return [
        Model(
            name=model.name,
            source=model.source_language,
            target=model.language,
            default=model in defaults.values(),
            uses_photos=model.features is not None,
            picks_senses=services.uses_lexicon(model),
            takes_formality=takes_formality(model, registry.llm),
            llm=LanguageModel.model_validate(registry.llm, from_attributes=True) if registry.llm else None,
            notice=model.notice,
        )
        for model in registry.models()
    ]


def _codes(language: str) -> list[str]:
    """Discourse asks for ``pt`` and ``zh`` whatever its region, and for ``no`` and ``iw``."""
    code = language_code(language)
    return list(dict.fromkeys([language_tag(language), code, *(old for old, new in OLD_CODES.items() if new == code)]))


@cache
def _language_name(tag: str) -> str:
    from langcodes.registry_parser import parse_registry

    subtags = tag.split("-")
    names = {each["Subtag"]: each["Description"][0] for each in parse_registry() if each.get("Subtag") in subtags}
    language, *details = (names.get(each, each) for each in subtags)
    return f"{language} ({', '.join(details)})" if details else language
