"""From users' rows to sentences for the model, and back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from vlmt_common.compute.out_of_memory import bisect_on_error
from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.lexicon.matches import PhotoUse, matches, photo_use, told_kind
from vlmt_common.lexicon.phrasebook import Phrasebook, phrasebook_for
from vlmt_common.messages import FLAG_REASONS, Flag, Row, SearchOptions, Translation, chunked
from vlmt_common.store.record import Extracted, Record
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_translator.inference.sense_choice import hint_writer, picks_senses, rewriters_for, with_senses
from vlmt_translator.lexicon import hints
from vlmt_translator.lexicon.rewriting import HintWriter
from vlmt_translator.text.alphabet import Alphabet
from vlmt_translator.text.offensive import added_offence
from vlmt_translator.text.passes import Source, TextTranslator
from vlmt_translator.text.phrases import from_phrasebook
from vlmt_translator.text.review import MOST_DOUBT_WITH_HINTS, Reviewer
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.versions import Outcome, Version
from vlmt_translator.text.words import WORD, LanguagePair

if TYPE_CHECKING:
    from vlmt_translator.inference.translator import Candidate, Translator

MAX_ROW_CHARACTERS = 20_000
MAX_HTML_CHARACTERS = 100_000
# T5 ends a translation at about 100 tokens, finished or not, and French takes half as many again as English.
MAX_SENTENCE_TOKENS = 56
_SENTENCES_AT_ONCE = 1024  # each takes a copy of its regions
_SEARCHES_WITHOUT_OFFENCE = 3
_OPTION_WORDS = 5
# What an unforeseen text can raise in the rules. A VlmtError concerns every row, as a wrong option does.
_FAULTS_OF_OURS = (ArithmeticError, AssertionError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_alphabets: WeakKeyDictionary[Translator, Alphabet] = WeakKeyDictionary()


def translate_rows(
    translator: Translator, rows: Sequence[Row], photos: Sequence[Extracted | None], options: SearchOptions
) -> list[Translation]:
    """One translation a row. A photo that is a string is the reason why the row is translated without it."""

    def run(places: Sequence[int]) -> list[Translation]:
        return _translate_rows(translator, [rows[n] for n in places], [photos[n] for n in places], options)

    def failed(reason: str) -> Translation:
        error = f"vlmt failed on this text ({reason}): reword it, and report the fault."
        return Translation(text="", score=None, error=error)

    found = bisect_on_error(run, range(len(rows)), _FAULTS_OF_OURS) if rows else []
    return [failed(each) if isinstance(each, str) else each for each in found]


def _translate_rows(
    translator: Translator, rows: Sequence[Row], photos: Sequence[Extracted | None], options: SearchOptions
) -> list[Translation]:
    refusals = [row.error or over_limit(row) for row in rows]
    wanted = [index for index, refusal in enumerate(refusals) if not refusal]
    records = [photo if isinstance(photo := photos[index], Record) else None for index in wanted]
    texts = text_translator(translator, options)
    cuts = [Cut(rows[index].source, rows[index].markup, texts.terms.glossary) for index in wanted]
    uses = [
        _photo_uses(translator, options, rows[n], cut) if photos[n] else [] for n, cut in zip(wanted, cuts, strict=True)
    ]
    records = [record if any(own) else None for record, own in zip(records, uses, strict=True)]
    regions = [[record if use == "regions" else None for use in own] for record, own in zip(records, uses, strict=True)]
    rewriters = rewriters_for(translator, options, [rows[n] for n in wanted], records)
    is_blind = not (translator.model.space or picks_senses(translator))
    book = phrasebook_for(translator.ref, options.phrases) if translator.ref else Phrasebook((), "")
    writer, sources = hint_writer(translator), []
    for row, cut, own_regions, rewriter in zip((rows[n] for n in wanted), cuts, regions, rewriters, strict=True):
        phrases = [from_phrasebook(book, each, row, options.formality, texts.terms) for each in cut.sentences]
        sources.append(Source(cut, own_regions, phrases, rewriter, _prefix(writer, row, options)))
    translations = [Translation(text="", score=None, error=refusal) for refusal in refusals]
    for index, outcome, own, rewriter in zip(wanted, texts.translate(sources), uses, rewriters, strict=True):
        row, photo = rows[index], photos[index]
        made = _translation(outcome, photo, any(own), bool(row.photo or photo is not None) and is_blind)
        # The memory goes by a sentence's choices.
        translations[index] = (
            with_senses(made, rewriter, options.explain or row.markup == "parsed") if rewriter else made
        )
    return translations


def _prefix(writer: HintWriter | None, row: Row, options: SearchOptions) -> str:
    """What the model is told of the row's kind and of the form of address."""
    if not (writer and writer.any_class):
        return ""
    if (kind := told_kind(row.kind, options.formality)) == "option":
        name = " ".join(WORD.findall(writer.writable(row.context))[:_OPTION_WORDS])
        return hints.prefix(name) if name else ""
    notes = {
        hints.INFORMAL[writer.language]: options.formality == "informal" and kind != "title",
        hints.LABEL: kind == "label",
    }
    return hints.prefix(*(note for note, applies in notes.items() if applies))


def _photo_uses(translator: Translator, options: SearchOptions, row: Row, cut: Cut) -> list[PhotoUse]:
    if not (translator.ref and translator.ref.looks_up):
        return ["regions"] * len(cut.sentences)
    return [photo_use(each, row.kind, matches(each, load_lexicon(options.lexicon))) for each in cut.sentences]


def text_translator(translator: Translator, options: SearchOptions) -> TextTranslator:
    from vlmt_translator.inference.alignment import align

    conventions, languages = translator.model.backbone.conventions, _languages(translator)
    writer = hint_writer(translator)
    if translator not in _alphabets:
        reserved = hints.RESERVED if writer else ""
        _alphabets[translator] = Alphabet(
            translator.tokeniser, conventions.unknown, translator.model.lowercase, reserved
        )
    return TextTranslator(
        model=partial(_search, translator, options),
        alphabet=_alphabets[translator],
        terms=UserTerms(
            _glossary(tuple(options.glossary.items()), writer is not None),
            languages,
            partial(writer.term_hint, load_lexicon(options.lexicon)) if writer else None,
        ),
        # Half the model's limit leaves room for a longer translation.
        sentence_tokens=min(MAX_SENTENCE_TOKENS, translator.max_tokens // 2 - len(conventions.prefix)),
        versions=options.alternatives + 1,
        keep_titles=writer is not None,
        reviewer=languages
        and Reviewer(
            languages,
            most_doubt=MOST_DOUBT_WITH_HINTS if writer else math.inf,
            formality=options.formality if translator.model.takes_any_hint else None,
            checks_instructions=bool(translator.ref and translator.ref.looks_up),
        ),
        aligner=partial(align, translator.model),
    )


def _languages(translator: Translator) -> LanguagePair | None:
    ref = translator.ref
    return LanguagePair(language_code(ref.source_language), language_code(ref.target_language)) if ref else None


@lru_cache(maxsize=4)  # every chunk of a file brings the same one
def _glossary(entries: tuple[tuple[str, str], ...], inflected: bool) -> Glossary:
    return Glossary(entries, inflected)


def _search(
    translator: Translator,
    options: SearchOptions,
    sentences: Sequence[str],
    photos: Sequence[Record | None],
    whole_beam: bool,
) -> list[Outcome]:
    if whole_beam:
        options = options.model_copy(update={"alternatives": max(options.alternatives, options.beam - 1)})
    # A sentence that many rows share is searched once, and so reads the same in all of them.
    distinct = {(sentence, id(photo)): (sentence, photo) for sentence, photo in zip(sentences, photos, strict=True)}
    outcomes: dict[tuple[str, int], Outcome] = {}
    for some in chunked(distinct.values(), _SENTENCES_AT_ONCE):
        searched = translator.translate([sentence for sentence, _ in some], [photo for _, photo in some], options)
        for (sentence, photo), found in zip(some, searched, strict=True):
            outcomes[sentence, id(photo)] = (
                found
                if isinstance(found, str)
                else _versions(_inoffensive(translator, options, sentence, photo, found))
            )
    return [outcomes[sentence, id(photo)] for sentence, photo in zip(sentences, photos, strict=True)]


def _versions(candidates: Sequence[Candidate]) -> list[Version]:
    return [Version(each.text, each.score, each.truncated, confidence=each.confidence) for each in candidates]


def _inoffensive(
    translator: Translator, options: SearchOptions, sentence: str, photo: Record | None, found: list[Candidate]
) -> list[Candidate]:
    """The hypotheses that add no offensive word. If all do, the search is made again without those words."""
    languages, avoided = _languages(translator), list[str]()
    if languages is None:
        return found
    for _ in range(_SEARCHES_WITHOUT_OFFENCE):
        offences = [added_offence(sentence, each.text, languages) for each in found]
        if not all(offences):
            return [each for each, words in zip(found, offences, strict=True) if not words]
        avoided += chain(*offences)
        again = translator.translate([sentence], [photo], options, avoided)[0]
        found = found if isinstance(again, str) else again
    return found


def over_limit(row: Row) -> str | None:
    limit = MAX_ROW_CHARACTERS if row.markup == "auto" else MAX_HTML_CHARACTERS
    if len(row.source) > limit:
        return f"The text is over the limit of {limit:,} characters: split it into several rows."
    return None


def _translation(outcome: Outcome, photo: Extracted | None, needs_photo: bool, photo_ignored: bool) -> Translation:
    if isinstance(outcome, str):
        return Translation(text="", score=None, error=outcome)
    best, *others = outcome
    error = photo if isinstance(photo, str) else None
    flags: dict[Flag, bool] = {
        "no_photo": bool(error) and needs_photo,
        "photo_ignored": photo_ignored,
        "truncated": best.truncated,
        "lost_text": best.lost_text,
    }
    return Translation(
        text=best.text,
        score=best.score,
        alternatives=tuple(dict.fromkeys(each.text for each in others if each.text != best.text)),
        flags=tuple(flag for flag in FLAG_REASONS if flags.get(flag) or flag in best.flags),
        error=error,
    )
