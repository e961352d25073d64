"""What a user adds to the lexicon and the phrasebook, or chooses, checked against the model before any work starts."""

from __future__ import annotations

import logging
import os

from vlmt import services
from vlmt_common.errors import FieldError, VlmtError
from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import sense_names
from vlmt_common.messages import LlmRef, ModelRef, SearchOptions
from vlmt_common.senses import Sense
from vlmt_common.settings import Settings

log = logging.getLogger("vlmt")


def with_lexicon(
    settings: Settings,
    model: ModelRef,
    options: SearchOptions,
    file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> SearchOptions:
    """With the senses of the home's lexicon and then of ``file``. A chosen sense that its word lacks is refused."""
    has_own = settings.lexicon.is_file()
    if not (has_own or file or options.senses or options.explain):
        return options
    if not services.uses_lexicon(model):
        if file or options.senses:
            raise VlmtError(f"Model '{model.name}' picks no senses: use --glossary instead, or a default model.")
        if options.explain:
            log.warning("Model '%s' picks no senses, so there are no choices to explain.", model.name)
        return options
    language = language_code(model.target_language) if services.takes_hints(model) else None  # else names are read
    own = _senses_in(settings.lexicon, None, language) if has_own else []
    given = _senses_in(file, encoding, language) if file else []
    if file and not given:
        lacking = f" with a translation for '{language}'" if language else ""
        raise VlmtError(f"{file} has no sense{lacking}: add one, or leave out --lexicon.")
    options = options.model_copy(update={"lexicon": (*own, *given)})
    for word, name in options.senses.items():
        if not (names := sense_names(word, options.lexicon)):
            raise VlmtError(f"The lexicon has no word '{word}': add it with --lexicon, or use --glossary instead.")
        if name.strip().lower() not in map(str.lower, names):
            raise VlmtError(f"'{word}' has no sense '{name}': choose one of {', '.join(map(repr, names))}.")
    return options


def with_phrasebook(
    settings: Settings,
    model: ModelRef,
    options: SearchOptions,
    file: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> SearchOptions:
    """With the phrases of the home's phrasebook, which is English, and then of ``file``."""
    has_own = settings.phrasebook.is_file() and language_code(model.source_language) == "en"
    if not (has_own or file):
        return options
    from vlmt.formats.phrasebook import read_phrasebook

    if model.pivot:
        raise VlmtError("A pair that goes through English takes no phrasebook: use --glossary instead.")
    own = read_phrasebook(settings.phrasebook, None, model.target_language) if has_own else []
    given = read_phrasebook(os.fspath(file), encoding, model.target_language) if file else []
    if file and not given:
        column = language_code(model.target_language)
        raise VlmtError(f"{file} has no phrase with a translation in a column '{column}': add one.")
    return options.model_copy(update={"phrases": (*own, *given)})


def takes_formality(model: ModelRef, llm: LlmRef | None) -> bool:
    return services.takes_any_hint(model) or (llm is not None and llm.scope == "all")


def check_formality(model: ModelRef, options: SearchOptions, llm: LlmRef | None) -> None:
    if options.formality == "informal" and not takes_formality(model, llm):
        raise FieldError(f"Model '{model.name}' cannot be told a form of address: use a default model, or", "llm")


def _senses_in(file: str | os.PathLike[str], encoding: str | None, language: str | None) -> list[Sense]:
    """One for another language alone must not replace the shipped sense of its name."""
    from vlmt.formats.lexicon import read_lexicon

    return [sense for sense in read_lexicon(os.fspath(file), encoding) if language in (None, *sense.nouns)]
