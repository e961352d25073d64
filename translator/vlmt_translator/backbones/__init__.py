"""Finding and loading backbones. Describing one loads neither torch nor weights.

A new kind is a module like ``fsmt``, listed in ``_FAMILIES`` under transformers' ``model_type``. Its ``pair`` checks
the languages without importing torch. Its ``load`` returns a ``Backbone``, whose weights have the names that
``modeling.transformer`` lists.
"""

from types import ModuleType

from vlmt_common.errors import VlmtError
from vlmt_common.messages import ModelRef
from vlmt_translator.backbones import fairseq_files, fairseq_model, fsmt, hub, marian, t5
from vlmt_translator.backbones.backbone import Backbone

DEFAULT_BACKBONE = "google-t5/t5-small"
DEFAULT_TARGETS = ("de", "fr", "ro")  # that it translates English into

_FAMILIES = {"t5": t5, "marian": marian, "fsmt": fsmt}  # by transformers' model_type; each has pair() and load()


def describe_backbone(name: str, source_language: str | None, target_language: str | None) -> ModelRef:
    """Pin a name, folder or archive, refusing a model or a language pair that is not supported.

    A language may be None where the backbone has only one.
    """
    if fairseq_files.is_fairseq(name):
        return fairseq_model.describe(name, source_language, target_language)
    found = hub.find(name)
    source, target = _family(found).pair(found, source_language, target_language)
    return ModelRef(
        name=name, backbone=found.name, revision=found.revision, source_language=source, target_language=target
    )


def load_backbone(ref: ModelRef) -> Backbone:
    """A fresh float32 copy on the CPU, which the caller may change."""
    if ref.runtime == "fairseq":
        return fairseq_model.load(ref)
    found = hub.find(ref.backbone, ref.revision)
    return _family(found).load(found, ref.source_language, ref.target_language)


def _family(model: hub.HubModel) -> ModuleType:
    kind = str(model.config.get("model_type"))
    if kind not in _FAMILIES:
        raise VlmtError(f"{model.name} is a '{kind}' model: choose a T5, Marian, FSMT or fairseq model.")
    return _FAMILIES[kind]
