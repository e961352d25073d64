"""Which models a request can choose. Its words are only ever compared with names: none is opened as a path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from langcodes import Language

from vlmt import services
from vlmt.llm_options import model_beside
from vlmt_common import owl
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code, language_tag
from vlmt_common.messages import LlmRef, ModelRef
from vlmt_common.settings import Settings
from vlmt_common.store.space import FeatureSpace

DEFAULT_TARGETS = ("de", "fr")


@dataclass(frozen=True)
class ModelRegistry:
    settings: Settings
    loaded: tuple[ModelRef, ...]  # for a pair of languages, the first is the default
    llm: LlmRef | None = None  # only whoever starts the server can name one

    @classmethod
    def of(
        cls, settings: Settings, names: Sequence[str], targets: Sequence[str], llm: LlmRef | None = None
    ) -> ModelRegistry:
        """The models that ``--model`` names, then the default one for each ``--to`` that those leave out."""
        named = [model for name in names for model in _named(settings, name, targets or DEFAULT_TARGETS)]
        defaults = [
            model_beside(settings, llm, None, None, target)
            for target in targets or (() if names else DEFAULT_TARGETS)
            if not any(_distance(target, model.target_language) is not None for model in named)
        ]
        return cls(settings, tuple({each.model_dump_json(): each for each in named + defaults}.values()), llm)

    def models(self) -> list[ModelRef]:
        """The loaded models, then the others of the catalog, which is read afresh for models trained meanwhile."""
        taken = {model.name for model in self.loaded}
        return [*self.loaded, *(model for model in services.list_models(self.settings) if model.name not in taken)]

    def choose(self, name: str | None, source: str, target: str) -> ModelRef:
        offered = self.loaded if name is None else self._called(name)
        distances = [
            (
                _distance(target, model.language),
                0 if source == "auto" else _distance(source, model.source_language),
            )
            for model in offered
        ]
        if fitting := [(pair, place) for place, pair in enumerate(distances) if None not in pair]:
            return offered[min(fitting)[1]].into(target)
        pairs = ", ".join(dict.fromkeys(f"{model.source_language} to {model.language}" for model in offered))
        who = "this server" if name is None else f"model '{name}'"
        raise VlmtError(f"{source} to {target} is not supported: {who} translates {pairs}.")

    def features(self, name: str | None = None) -> FeatureSpace:
        """What photos are extracted for: the named model, or else the first loaded one that looks at photos."""
        for model in self.loaded if name is None else self._called(name):
            if model.features and model.features.detector:
                return model.features
            if model.features and name:
                raise VlmtError(f"Model '{name}' reads imported features, which cannot be made from a photo.")
        return owl.SPACE

    def _called(self, name: str) -> list[ModelRef]:
        found = [model for model in self.loaded if model.name == name]
        if found := found or [model for model in self.models() if model.name == name][:1]:
            return found
        raise VlmtError(f"There is no model '{name}' on this server: GET /models lists them.")


def _named(settings: Settings, name: str, targets: Sequence[str]) -> list[ModelRef]:
    try:
        return [services.resolve_model(settings, name, None, None)]
    except VlmtError:  # a backbone of several languages; any other fault is raised again
        return [services.resolve_model(settings, name, None, target) for target in targets]


def _distance(asked: str, language: str) -> int | None:
    """0 for the same tag, and more for another region. None for another language, or another script by name."""
    if language_code(asked) != language_code(language):
        return None
    if (tag := language_tag(asked)) == (other := language_tag(language)):
        return 0
    try:
        wanted, offered = Language.get(tag), Language.get(other)
    except ValueError:  # a backbone's own code
        return 100
    if wanted.script and offered.script and wanted.script != offered.script:
        return None
    return 1 + wanted.distance(offered)
