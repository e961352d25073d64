"""A draft glossary of a user's own files: the terms that are used most, and that the model is least sure of."""

from __future__ import annotations

import logging
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from vlmt import plans, services
from vlmt.formats import open_document
from vlmt.formats.glossary import DraftTerm
from vlmt.localization.planning import several
from vlmt.localization.sources import source_files
from vlmt.plans import AnyPath
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code
from vlmt_common.lexicon.phrasebook import phrasebook_for
from vlmt_common.messages import Row, TranslateWork, Translation
from vlmt_common.pipelines.base import JobInput
from vlmt_common.pipelines.localize import SourceFile
from vlmt_common.settings import Settings
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import INFINITIVE, Glossary
from vlmt_common.text.marks import PLACEHOLDER
from vlmt_common.text.markup import SLOT

TOP = 1000
MAX_SENTENCES = 200_000  # distinct ones. Those that come later are not read.
_TRIED = 1.5  # times as many terms as are wanted get a translation, which tells how unsure the model is
_LEAST_DOUBT, _DOUBT_OF_A_FLAG = 0.25, 0.25
_EXAMPLE = 70  # characters, which the best example has
_DICTIONARY_NOTES = re.compile(r"^(?:der|die|das|le|la|les) |^l['’]| ?\(.*", re.IGNORECASE)
_BEFORE_A_VERB = re.compile(r"^(?:(?:um )?zu|zum|pour|à|de) (?=\w)|^d['’]", re.IGNORECASE)

Run = Callable[[JobInput], Iterable[tuple[Row, Translation]]]
TermsIn = Callable[[Sequence[str]], Iterable[Iterable[str]]]


def draft_glossary(
    settings: Settings,
    run: Run,
    paths: Sequence[AnyPath],
    to: str,
    top: int = TOP,
    columns: str | Sequence[str] = (),
    encoding: str | None = None,
    excluded: Iterable[Path] = (),
    **choices: Any,
) -> list[DraftTerm]:
    """``choices`` go to ``plans.translate_work``. Terms that its glossary has are left out."""
    if isinstance(choices.get("glossary"), str):
        choices["glossary"] = Path(choices["glossary"])
    work = plans.translate_work(settings, to, encoding=encoding, **choices)
    if language_code(work.model.source_language) != "en":
        raise VlmtError("Terms can be found only in English text: leave out --from.")
    files, passed_over = source_files(paths, {each.resolve() for each in excluded}, "en")
    sentences = count_sentences(files, columns=several(columns), encoding=encoding, language=to)
    for warning in passed_over:
        logging.getLogger("vlmt").warning("%s", warning)
    return drafted(sentences, work, run, top)


def count_sentences(files: Sequence[SourceFile], **reading: Any) -> Counter[str]:
    """Without their markup. ``reading`` goes to ``open_document``."""
    sentences = Counter[str]()
    for sentence in _sentences(files, reading):
        if sentence in sentences or len(sentences) < MAX_SENTENCES:
            sentences[sentence] += 1
    return sentences


def drafted(
    sentences: Counter[str], work: TranslateWork, run: Run, top: int = TOP, terms_in: TermsIn | None = None
) -> list[DraftTerm]:
    """From sentences without markup, each with how often it is used. With a language model, that fills them in."""
    glossary = Glossary(work.options.glossary.items(), inflected=True)
    book = phrasebook_for(work.model, work.options.phrases, bool(work.llm))
    sentences = Counter({each: count for each, count in sentences.items() if not book.translate(each, option="label")})
    work = work.model_copy(update={"options": work.options.model_copy(update={"formality": "formal"})})
    counts, examples = _counted(sentences, glossary, terms_in or services.terms_in)
    terms = [term for term, _ in counts.most_common(int(top * _TRIED))]

    def translated(terms: Sequence[str], work: TranslateWork) -> dict[str, Translation]:
        rows = [Row(source=term, kind="term", context=examples[term]) for term in terms]
        return dict(zip(terms, (each for _, each in run(JobInput(work, rows))), strict=True)) if rows else {}

    today = translated(terms, work.model_copy(update={"llm": None})) if work.model.backbone else {}
    terms = sorted(terms, key=lambda term: -counts[term] * _doubt(today.get(term)))[:top]
    answers = (
        translated(terms, work.model_copy(update={"llm": work.llm.model_copy(update={"scope": "all"})}))
        if work.llm
        else {}
    )
    filled = {term: each for term, each in answers.items() if work.llm and each.engine == work.llm.model}
    return [
        DraftTerm(
            term,
            _entry(term, _wording(term, filled.get(term))),
            _wording(term, today.get(term)),
            counts[term],
            examples[term],
        )
        for term in sorted(terms, key=lambda term: -counts[term])
    ]


def plain(sentence: str) -> str:
    return " ".join(PLACEHOLDER.sub("…", SLOT.sub("", sentence)).split())


def _sentences(files: Sequence[SourceFile], reading: dict[str, Any]) -> Iterator[str]:
    faults = []
    for file in files:
        try:
            for segment in open_document(file.path, name=file.name, **reading).segments():
                if not segment.error and segment.translation is None:
                    yield from map(plain, Cut(segment.text, segment.markup).sentences)
        except VlmtError as error:
            faults.append(error)
    if len(faults) == len(files):
        raise faults[0]
    for fault in faults:
        logging.getLogger("vlmt").warning("%s Its terms are left out.", fault)


def _counted(sentences: Counter[str], glossary: Glossary, terms_in: TermsIn) -> tuple[Counter[str], dict[str, str]]:
    counts, examples = Counter[str](), dict[str, str]()
    ordered = sorted(sentences, key=lambda each: abs(len(each) - _EXAMPLE))
    for sentence, terms in zip(ordered, terms_in(ordered), strict=True):
        for term in sorted(terms):
            counts[term] += sentences[sentence]
            examples.setdefault(term, sentence)
    # A word that is only ever part of one phrase is that phrase's, and a phrase that is used once is no term.
    phrases = {term: count for term, count in counts.items() if " " in term.removeprefix("to ")}
    parts = {
        part
        for phrase, count in phrases.items()
        for part in (phrase.partition(" ")[2], phrase.partition(" ")[0], phrase.rpartition(" ")[0])
        if counts[part] == count > 1
    }

    def is_wanted(term: str) -> bool:
        word = term.removeprefix("to ")
        is_listed = any(each.end - each.start == len(word) for each in glossary.find(word))
        return not (is_listed or term in parts or phrases.get(term) == 1)

    return Counter({term: count for term, count in counts.items() if is_wanted(term)}), examples


def _doubt(translation: Translation | None) -> float:
    if translation is None or translation.score is None:
        return 1
    return _LEAST_DOUBT + 1 - math.exp(translation.score) + _DOUBT_OF_A_FLAG * bool(translation.flags)


def _entry(term: str, answer: str) -> str:
    """Without a dictionary's article and note. A choice of words is no entry, and the term itself stops compounds."""
    text = _DICTIONARY_NOTES.sub("", answer)
    return "" if re.search(r"[/,;]|-$", text) or text.lower() == term else text


def _wording(term: str, translation: Translation | None) -> str:
    text = translation.text.strip(" .") if translation else ""
    if not (text and term.startswith("to ")):
        return text
    verb = _BEFORE_A_VERB.sub("", text)
    verb = verb[0].lower() + verb[1:] if " " not in verb else verb
    return verb if INFINITIVE.fullmatch(verb) else ""
