"""LibreTranslate's ``/translate``, with a photo added."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

from fastapi import APIRouter

from vlmt.server import limits
from vlmt.server.body import Upload, received
from vlmt.server.context import Context, RequestContext
from vlmt.server.detection import source_languages
from vlmt.server.schemas import DetectedLanguage, Translated, TranslateRequest, request_body
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.languages import language_code
from vlmt_common.messages import ModelRef, PhotoRef, Row, Translation

router = APIRouter()


@router.post(
    "/translate", response_model_exclude_unset=True, openapi_extra=request_body(TranslateRequest, {"photo": False})
)
async def translate(context: Context) -> Translated:
    """Translate a text or a list of texts, perhaps with a photo: an upload as `photo`, or a stored id as `image`.

    An uploaded photo serves all the texts, and neither it nor its regions are kept. A missing or unreadable one gives
    200, the translation of the text alone, the flag `no_photo` and a `warning`.

    With `source=auto`, a text that is too short to tell gets the language of the whole request, or else the model's. A
    text in the target language comes back as it is. So does one in a language without a model, with the flag
    `wrong_language`; if all are in that language, the answer is 400.
    """
    async with received(context.request, max_files=1) as body:
        asked = body.parsed(TranslateRequest, "photo")
        texts = [asked.q] if isinstance(asked.q, str) else asked.q
        if sum(map(len, texts)) > limits.MAX_REQUEST_CHARACTERS:
            limit = f"{limits.MAX_REQUEST_CHARACTERS:,} characters"
            raise HttpError(413, f"The request is over the limit of {limit}: send it in parts, or as a job.")
        refs = photo_refs(asked.image, body.file("photo"), len(texts))
        return await context.in_thread(lambda: _answer(context, asked, texts, refs))


def _answer(
    context: RequestContext, asked: TranslateRequest, texts: Sequence[str], refs: Sequence[PhotoRef | None]
) -> Translated:
    model = context.engine.registry.choose(asked.model, asked.source, asked.target)
    columns: dict[str, list[Any]] = {}
    if asked.source == "auto":
        columns["detectedLanguage"] = detected = source_languages(context.engine.registry, texts, model.source_language)
        model, done = _translate_detected(context, asked, model, texts, refs, detected)
    else:
        done = _translate(context, asked, model, texts, refs)
    if all(each.score is None for each in done):
        raise HttpError(500, f"Cannot translate text: {done[0].error}")
    columns |= {
        "translatedText": [each.text for each in done],
        "score": [each.score for each in done],
        "flags": [list(each.flags) for each in done],
        "warning": [each.error for each in done],
    }
    if asked.alternatives > 0:
        columns["alternatives"] = [[x for x in dict.fromkeys(each.alternatives) if x != each.text] for each in done]
    if context.engine.registry.llm:
        columns["engine"] = [each.engine for each in done]
    if asked.explain:
        columns["choices"] = [list(each.choices or ()) for each in done]
    single = isinstance(asked.q, str)
    return Translated(model=model.name, **{name: values[0] if single else values for name, values in columns.items()})


def _translate_detected(
    context: RequestContext,
    asked: TranslateRequest,
    model: ModelRef,
    texts: Sequence[str],
    refs: Sequence[PhotoRef | None],
    detected: Sequence[DetectedLanguage],
) -> tuple[ModelRef, list[Translation]]:
    """Each text by the model for its language. One that is in the target language already stays as it is."""
    done = [Translation(text=text, score=0) for text in texts]
    for language in dict.fromkeys(each.language for each in reversed(detected)):
        places = [place for place, each in enumerate(detected) if each.language == language]
        if language_code(language) == language_code(asked.target):
            continue
        try:
            model = context.engine.registry.choose(asked.model, language, asked.target)
        except VlmtError as error:
            if len(places) == len(texts):
                raise
            found = [Translation(text=texts[at], score=0, flags=("wrong_language",), error=str(error)) for at in places]
        else:
            found = _translate(context, asked, model, [texts[at] for at in places], [refs[at] for at in places])
        for place, translation in zip(places, found, strict=True):
            done[place] = translation
    return model, done


def _translate(
    context: RequestContext,
    asked: TranslateRequest,
    model: ModelRef,
    texts: Sequence[str],
    refs: Sequence[PhotoRef | None],
) -> list[Translation]:
    alternatives = max(asked.alternatives, 0) if asked.format == "text" else 0
    glossary = {term: fixed or term for term, fixed in asked.glossary.items() if term.strip()}
    options = asked.search(
        alternatives=alternatives,
        glossary=glossary,
        senses=asked.senses,
        explain=asked.explain,
    )
    row = partial(Row, markup="html" if asked.format == "html" else "auto")
    rows = [row(source=unicodedata.normalize("NFC", text), photo=ref) for text, ref in zip(texts, refs, strict=True)]
    return context.translate(context.engine.work(model, options), rows)


def photo_refs(image: str | Sequence[str | None] | None, upload: Upload | None, count: int) -> list[PhotoRef | None]:
    """An id is only looked up in the store: the one path here is the server's own copy of the upload."""
    if upload and image:
        raise VlmtError("Invalid request: give either an uploaded photo or a stored image, not both.")
    if upload:
        return [PhotoRef(name=upload.name, path=str(upload.path), uploaded=True)] * count
    ids = [image] * count if image is None or isinstance(image, str) else image
    if len(ids) != count:
        raise VlmtError(f"Invalid request: q has {count} texts and image has {len(ids)} ids, so give one for each.")
    return [PhotoRef(name=each, remote=True) if each else None for each in ids]
