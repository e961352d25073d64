"""Users' rows through a language model, a sentence at a time, with the built-in model where that fails."""

from __future__ import annotations

import base64
import io
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice

from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import load_lexicon, spelling
from vlmt_common.lexicon.matches import PhotoUse, has_person, matches, photo_uses
from vlmt_common.lexicon.phrasebook import phrasebook_for
from vlmt_common.messages import FLAG_REASONS, Flag, PhotoRef, Row, TranslateWork, Translation, Usage
from vlmt_common.senses import Choice
from vlmt_common.settings import Settings
from vlmt_common.siglip import is_siglip
from vlmt_common.store.photo_files import read_photo
from vlmt_common.store.record import Extracted, Record
from vlmt_common.store.stores import Stores, space_of
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_common.text.marks import PLACEHOLDER
from vlmt_common.text.markup import SLOT
from vlmt_translator.inference.rows import over_limit
from vlmt_translator.lexicon import hints
from vlmt_translator.lexicon.rewriting import Rewriter
from vlmt_translator.lexicon.scene import CONFIDENT, Scene
from vlmt_translator.lexicon.senses import Chooser
from vlmt_translator.llm.asking import Answer, Asker
from vlmt_translator.llm.prompt import Prompt
from vlmt_translator.text.foreign import is_foreign
from vlmt_translator.text.phrases import from_phrasebook
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.words import LanguagePair

PHOTO_SIDE = 768
_QUIET_SECONDS = 600  # for which one kind of failure is told once
_REGIONS, _TEXT_CHARACTERS = 8, 1500
_NOT_OF_THE_WORDING: set[Flag] = {"no_photo", "photo_ignored", "gender_guessed", "wrong_language"}
_KINDS = {
    "title": "a product's title",
    "label": "a label, such as a button or a category",
    "term": "a term of the whole text, for a glossary: give its dictionary form, with no article",
    "option": "a value of the product option that is named as the whole text",
}

BuiltIn = Callable[[Sequence[Row], Sequence[Extracted | None]], list[Translation]]


@dataclass
class _Sentence:
    row: Row
    record: Record | None
    use: PhotoUse
    rewriter: Rewriter | None  # which tells its senses
    made: Translation | None = None


def translate_rows(
    settings: Settings, work: TranslateWork, rows: Sequence[Row], photos: Sequence[Extracted | None], built_in: BuiltIn
) -> list[Translation]:
    run = _Run(settings, work, built_in)
    refusals = [row.error or over_limit(row) for row in rows]
    cuts = [
        Cut("" if refusal else row.source, row.markup, run.terms.glossary)
        for row, refusal in zip(rows, refusals, strict=True)
    ]
    parts = [list(run.sentences(*each)) for each in zip(rows, cuts, photos, strict=True)]
    run.translate([sentence for own in parts for sentence in own])
    return [
        Translation(text="", score=None, error=refusal) if refusal else _joined(work, row, cut, photo, own)
        for row, refusal, cut, photo, own in zip(rows, refusals, cuts, photos, parts, strict=True)
    ]


class _Run:
    def __init__(self, settings: Settings, work: TranslateWork, built_in: BuiltIn) -> None:
        assert work.llm
        self._settings, self._work, self._llm, self._built_in = settings, work, work.llm, built_in
        self._languages = work.model.source_language, work.model.language
        self._target, self._lexicon = language_code(self._languages[1]), load_lexicon(work.options.lexicon)
        pair = LanguagePair(*map(language_code, self._languages))
        self.terms = UserTerms(Glossary(work.options.glossary.items(), inflected=True), pair, self._term_hint)
        self._book = phrasebook_for(work.model, work.options.phrases, with_llm=True)
        self._picture = cache(self._read_picture)

    def sentences(self, row: Row, cut: Cut, photo: Extracted | None) -> Iterator[_Sentence]:
        record, texts = photo if isinstance(photo, Record) else None, [SLOT.sub("", each) for each in cut.sentences]
        uses = photo_uses(self._work, row, cut.sentences) if photo else [None] * len(texts)
        context = row.context or " ".join(texts) * (len(texts) > 1)
        rewriter = self._rewriter(context or row.source, record if any(uses) else None)
        is_left = is_foreign(" ".join(texts), language_code(self._languages[0]))
        for text, use, part in zip(
            cut.sentences, uses, rewriter.parts(texts) if rewriter else [None] * len(texts), strict=True
        ):
            own = row.model_copy(update={"source": text, "markup": "parsed", "context": context})
            sentence = _Sentence(own, record if use else None, use, part)
            if is_left or not any(map(str.isalpha, PLACEHOLDER.sub("", text))):
                sentence.made = Translation(text=text, score=0, flags=("wrong_language",) if is_left else ())
            elif phrase := from_phrasebook(self._book, text, row, self._work.options.formality, self.terms):
                sentence.made = Translation(text=phrase, score=0, engine="phrasebook")
            yield sentence

    def translate(self, sentences: Sequence[_Sentence]) -> None:
        asked = [each for each in sentences if not each.made]
        if self._llm.scope == "flagged":
            self._stand_in(asked)
            asked = [
                each
                for each in asked
                if each.made and (each.made.score is None or set(each.made.flags) - _NOT_OF_THE_WORDING)
            ]
        prompted = [(each, *self._prompt(each)) for each in asked]
        distinct: dict[Prompt, Prompt] = {}
        for sentence, prompt, _, _ in prompted:
            distinct.setdefault(_essence(prompt, sentence), prompt)
        asker = Asker(self._llm, self.terms, self._settings.cache / "llm")
        answers = dict(zip(distinct, asker.answers(list(distinct.values())), strict=True))
        found = [answers[_essence(prompt, sentence)] for sentence, prompt, _, _ in prompted]
        self._stand_in(
            [each for each, answer in zip(asked, found, strict=True) if answer.failure and not each.made], may_fail=True
        )
        counted: set[int] = set()
        for (sentence, _, choices, flags), answer in zip(prompted, found, strict=True):
            made = self._made(sentence, answer, choices, flags)
            sentence.made = made.model_copy(update={"usage": Usage() if id(answer) in counted else answer.usage})
            counted.add(id(answer))
        for failure in dict.fromkeys(each.failure for each in answers.values() if each.failure):
            _tell(self._llm.url, failure, int(time.monotonic() / _QUIET_SECONDS))
        asker.finish()

    def _made(self, sentence: _Sentence, answer: Answer, choices: tuple[Choice, ...], flags: set[Flag]) -> Translation:
        if not answer.failure:
            own = (*answer.verdict.flags, *flags)
            return Translation(text=answer.verdict.text, score=0, flags=own, choices=choices, engine=self._llm.model)
        if sentence.made and sentence.made.score is not None:
            return sentence.made.model_copy(update={"flags": (*sentence.made.flags, "llm_failed")})
        error = f"The language model gave no usable answer ({answer.failure}), and no other model did: run it again."
        return Translation(text="", score=None, error=error)

    def _stand_in(self, sentences: Sequence[_Sentence], may_fail: bool = False) -> None:
        if not (sentences and self._work.model.backbone):
            return
        try:
            made = self._built_in([each.row for each in sentences], [each.record for each in sentences])
        except VlmtError as error:  # such as one that cannot be downloaded
            if not may_fail:
                raise
            logging.getLogger("vlmt").warning("%s", error)
            return
        for sentence, each in zip(sentences, made, strict=True):
            sentence.made = each.model_copy(update={"engine": self._work.model.name})

    def _rewriter(self, text: str, record: Record | None) -> Rewriter | None:
        options, model = self._work.options, self._work.model
        scene = Scene(record) if record and is_siglip(model.features) else None
        if language_code(model.source_language) != "en" or not (scene or options.senses or options.explain):
            return None
        chosen = {spelling(word): name.strip().lower() for word, name in options.senses.items()}
        language = self._target if self._target in hints.LANGUAGES else ""
        return Rewriter(Chooser(self._lexicon, language, text, scene, chosen, options.guess_gender), None)

    def _prompt(self, sentence: _Sentence) -> tuple[Prompt, tuple[Choice, ...], set[Flag]]:
        row, plain = sentence.row, SLOT.sub("", sentence.row.source)
        terms = [(plain[start:end], fixed) for start, end, fixed, *_ in self.terms.find(plain)]
        decisions = sentence.rewriter.decisions(plain) if sentence.rewriter else []
        fixed = {word for term, _ in terms for word in term.split()}
        decisions = [each for each in decisions if len(each.mention.senses) > 1 and each.mention.text not in fixed]
        choices = tuple(sentence.rewriter.chooser.told(each) for each in decisions) if sentence.rewriter else ()
        senses = tuple(
            (
                each.word + f"#{each.occurrence}" * (each.occurrence > 1),
                " = ".join(dict.fromkeys([each.sense, each.translation or ""])),
            )
            for each in choices
            if each.sense and (each.by == "user" or sentence.record)
        )
        picture = self._picture(row.photo) if self._llm.photos and row.photo and sentence.use else None
        flags: dict[Flag, bool] = {
            "gender_guessed": any(each.is_guess for each in decisions),
            "open_sense": any(each.is_open and each.by == "photo" for each in decisions),
            "no_photo": bool(self._llm.photos and sentence.use and not picture),
        }
        background = row.product, SLOT.sub("", row.context)[:_TEXT_CHARACTERS], self._regions(sentence.record)
        prompt = Prompt(self._languages, row.source, *background, senses, tuple(terms), row.examples, picture)
        prompt = replace(prompt, formality=self._work.options.formality, kind=_KINDS.get(row.kind or "", ""))
        return prompt, choices, {flag for flag, applies in flags.items() if applies}

    def _regions(self, record: Record | None) -> tuple[str, ...]:
        """Their classes alone, since attributes are too often wrong to be stated as facts."""
        features = self._work.model.features
        if not (record and features and record.classes is not None and record.class_confidences is not None):
            return ()
        names = space_of(record, features).classes or ()
        pairs = zip(record.classes, record.class_confidences, strict=True)
        sure = (names[index] for index, confidence in pairs if confidence >= CONFIDENT and index < len(names))
        return tuple(islice(dict.fromkeys(sure), _REGIONS))

    def _read_picture(self, photo: PhotoRef) -> str | None:
        """Scaled down, and made anew from its pixels, so that none of its metadata goes with it."""
        from PIL import Image

        from vlmt_common.image import read_preview

        features = self._work.model.features
        alias = Stores(self._settings, features).find_anywhere(photo.name) if features and not photo.path else None
        try:
            small = read_preview(read_photo(photo.path or (alias and alias.path) or "")[1], PHOTO_SIDE)
        except VlmtError:
            return None
        Image.frombytes(small.mode, small.size, small.tobytes()).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"

    def _term_hint(self, found: str, fixed: str, is_plural: bool) -> str:
        """By which ``terms.obeys`` knows the term's forms."""
        noun = self._lexicon.noun(fixed, self._target)
        return hints.hint(found, hints.form(noun, is_plural) if noun else fixed)


@lru_cache(maxsize=64)
def _tell(_url: str, failure: str, _period: int) -> None:
    logging.getLogger("vlmt").warning("The language model gave no usable answer, as %s.", failure)


def _essence(prompt: Prompt, sentence: _Sentence) -> Prompt:
    """Sentences that agree in this are asked for once, and so read the same."""
    text = prompt.text * (
        sentence.row.kind in ("option", "term") or has_person(matches(prompt.sentence, load_lexicon()))
    )
    return replace(prompt, product="", text=text, regions=prompt.regions * (sentence.use == "regions"))


def _joined(work: TranslateWork, row: Row, cut: Cut, photo: Extracted | None, own: Sequence[_Sentence]) -> Translation:
    made = [each.made for each in own if each.made]
    usage = sum((each.usage for each in made if each.usage), Usage())
    if failed := next((each for each in made if each.score is None), None):
        return Translation(text="", score=None, error=failed.error, usage=usage)
    error, flags = photo if isinstance(photo, str) else None, {flag for each in made for flag in each.flags}
    flags |= {"no_photo"} if error and any(each.use for each in own) else set()
    is_told = work.options.explain or row.markup == "parsed"
    return Translation(
        text=cut.joined([each.text for each in made]),
        score=min((each.score or 0 for each in made), default=0),
        flags=tuple(flag for flag in FLAG_REASONS if flag in flags),
        error=error,
        choices=tuple(choice for each in made for choice in each.choices or ()) if is_told else None,
        engine=", ".join(dict.fromkeys(each.engine for each in made if each.engine)) or None,
        usage=usage,
    )
