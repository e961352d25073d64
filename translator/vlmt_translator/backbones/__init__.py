"""Finding and loading backbones. Describing one loads neither torch nor weights."""

from vlmt_common.errors import VlmtError
from vlmt_common.work import ModelRef
from vlmt_translator.backbones import hub
from vlmt_translator.backbones.backbone import Backbone

DEFAULT_BACKBONE = "google-t5/t5-small"


def describe_backbone(name: str, source_language: str | None, target_language: str | None) -> ModelRef:
    """Pin a hub name or folder, refusing a model or a language pair that is not supported.

    A language may be None where the backbone has only one; the source is otherwise English.
    """
    found = hub.find(name)
    if found.config.get("model_type") != "t5":
        raise VlmtError(f"{name} is a '{found.config.get('model_type')}' model: choose a T5 model.")
    from vlmt_translator.backbones import t5

    if target_language is None:
        raise VlmtError(f"{name} translates into several languages: choose one with --to.")
    source_language = source_language or "en"
    t5.task_prefix(found, source_language, target_language)
    return ModelRef(
        name=name,
        backbone=found.name,
        revision=found.revision,
        source_language=source_language,
        target_language=target_language,
    )


def load_backbone(ref: ModelRef) -> Backbone:
    """A fresh float32 copy on the CPU, which the caller may change."""
    from vlmt_translator.backbones import t5

    return t5.load(hub.find(ref.backbone, ref.revision), ref.source_language, ref.target_language)
