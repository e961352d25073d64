"""What a user says of a language model, checked before any work starts."""

from __future__ import annotations

from typing import Any

from pydantic import ValidationError

from vlmt import services
from vlmt_common import owl
from vlmt_common.errors import FieldError, VlmtError, summarise
from vlmt_common.languages import refuse_formality
from vlmt_common.llm_key import checked_url, proof
from vlmt_common.messages import LlmRef, ModelRef
from vlmt_common.settings import Settings

_FIELDS = {
    "llm_model": "model",
    "llm_for": "scope",
    "llm_photos": "photos",
    "llm_requests": "requests",
    "llm_timeout": "timeout",
}


def take_llm(options: dict[str, Any]) -> LlmRef | None:
    """From ``llm`` and the options that begin so, which are taken out. The server gives a whole ``LlmRef``."""
    url, taken = options.pop("llm", None), {field: options.pop(name, None) for name, field in _FIELDS.items()}
    given = {field: value for field, value in taken.items() if value is not None and value is not False}
    if url is None and given:
        raise FieldError("No language model is named: give its address with", "llm", "http://127.0.0.1:8080/v1")
    if url is None or isinstance(url, LlmRef):
        return url
    url = checked_url(url)
    if not given.get("model"):
        raise FieldError("The language model has no name: give the one that its server knows it by with", "llm_model")
    try:
        return LlmRef(url=url, key_proof=proof(url), **given)
    except ValidationError as error:
        raise VlmtError(f"A setting of the language model is wrong ({summarise(error)}).") from error


def model_beside(
    settings: Settings, llm: LlmRef | None, name: str | None, source: str | None, to: str | None
) -> ModelRef:
    """The built-in model, which a language model that gets every sentence can do without."""
    refuse_formality(to or "")
    try:
        model = services.resolve_model(settings, name, source, to)
    except VlmtError:
        if name or not (llm and to and llm.scope == "all"):
            raise
        model = services.without_backbone(llm.model, source, to)
    model = model.into(to)
    if llm and llm.scope == "all" and model.folder is None and model.notice:
        model = model.model_copy(update={"notice": f"Where the language model fails: {model.notice}"})
    is_blind = llm and llm.photos and not model.features and model.folder is None
    return model.model_copy(update={"features": owl.SPACE}) if is_blind else model
