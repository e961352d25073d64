"""The client's one way to the two services. A name is imported when it is used, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# ruff: noqa: F401
if TYPE_CHECKING:
    from vlmt_common.image import check_image, read_preview
    from vlmt_extractor.detectors import describe as describe_detector
    from vlmt_extractor.importers.exporting import export_features
    from vlmt_extractor.importers.files import FeatureFiles
    from vlmt_extractor.importers.importing import import_features
    from vlmt_extractor.service import extract
    from vlmt_translator.inference.sense_choice import rewriters_for
    from vlmt_translator.lexicon.extraction import terms_in
    from vlmt_translator.llm.server import server_for as llm_server
    from vlmt_translator.metrics.scoring import score
    from vlmt_translator.metrics.significance import p_values
    from vlmt_translator.models.catalog import find_folder as find_model
    from vlmt_translator.models.catalog import (
        list_models,
        model_folders,
        takes_any_hint,
        takes_hints,
        uses_lexicon,
        without_backbone,
    )
    from vlmt_translator.models.catalog import resolve as resolve_model
    from vlmt_translator.models.catalog import starting_point as resolve_backbone
    from vlmt_translator.models.folder import read_description as describe_model
    from vlmt_translator.rules import rules_version
    from vlmt_translator.service import loaded_translator as translator
    from vlmt_translator.service import train, translate
    from vlmt_translator.text.review import doubtful_words
    from vlmt_translator.training.recipe import load_recipe

_PLACES = {
    "describe_detector": "vlmt_extractor.detectors.describe",
    "check_image": "vlmt_common.image.check_image",
    "read_preview": "vlmt_common.image.read_preview",
    "export_features": "vlmt_extractor.importers.exporting.export_features",
    "FeatureFiles": "vlmt_extractor.importers.files.FeatureFiles",
    "import_features": "vlmt_extractor.importers.importing.import_features",
    "extract": "vlmt_extractor.service.extract",
    "rewriters_for": "vlmt_translator.inference.sense_choice.rewriters_for",
    "terms_in": "vlmt_translator.lexicon.extraction.terms_in",
    "rules_version": "vlmt_translator.rules.rules_version",
    "takes_any_hint": "vlmt_translator.models.catalog.takes_any_hint",
    "takes_hints": "vlmt_translator.models.catalog.takes_hints",
    "uses_lexicon": "vlmt_translator.models.catalog.uses_lexicon",
    "without_backbone": "vlmt_translator.models.catalog.without_backbone",
    "llm_server": "vlmt_translator.llm.server.server_for",
    "score": "vlmt_translator.metrics.scoring.score",
    "p_values": "vlmt_translator.metrics.significance.p_values",
    "find_model": "vlmt_translator.models.catalog.find_folder",
    "list_models": "vlmt_translator.models.catalog.list_models",
    "model_folders": "vlmt_translator.models.catalog.model_folders",
    "resolve_model": "vlmt_translator.models.catalog.resolve",
    "resolve_backbone": "vlmt_translator.models.catalog.starting_point",
    "describe_model": "vlmt_translator.models.folder.read_description",
    "translator": "vlmt_translator.service.loaded_translator",
    "train": "vlmt_translator.service.train",
    "translate": "vlmt_translator.service.translate",
    "doubtful_words": "vlmt_translator.text.review.doubtful_words",
    "load_recipe": "vlmt_translator.training.recipe.load_recipe",
}

if not TYPE_CHECKING:  # or mypy would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _PLACES:
            raise AttributeError(f"module 'vlmt.services' has no attribute '{name}'")
        module, _, attribute = _PLACES[name].rpartition(".")
        return getattr(import_module(module), attribute)
