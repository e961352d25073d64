"""Whether a language model's reply is the translation of its sentence, and nothing else."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from vlmt_common.languages import language_code
from vlmt_common.messages import Flag
from vlmt_common.text.cut import Cut
from vlmt_common.text.marks import MARK, MASK, PLACEHOLDER
from vlmt_common.text.markup import SLOT, SlotKind
from vlmt_translator.llm import meaning
from vlmt_translator.llm.prompt import Prompt
from vlmt_translator.text.foreign import is_foreign
from vlmt_translator.text.kept import Kept, mark
from vlmt_translator.text.numbers import SMALL_NUMBERS, has_words
from vlmt_translator.text.placeholders import FORMS, Draft
from vlmt_translator.text.review import Reviewer
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.words import WORD, LanguagePair, common_zipf, has_list, zipf

REASONING = re.compile(r"\A.*?</think(?:ing)?>", re.DOTALL)
_TAG = re.compile(r"</?[A-Za-z|!][^<>]*>")
_SYNTAX = re.compile(r"\*\*|__|`|[{}\[\]<>|]|^[-*#=@]|->|→")
_QUOTES = "\"'“”„«»‘’‚「」"
_ABOUT_ITSELF = re.compile(
    r"(?i)translat|übersetz|tradu[ckzi]|vertal|\b(?:german|french|english|deutsch|französisch|englisch)\b|\bas an AI\b"
)
_GREETING = re.compile(
    r"(?i)(?:sure|certainly|of course|okay|here(?: is|'s)|natürlich|gerne?|klar|bien sûr|voici)[!,:]"
)
# In any language: an exclamation before the sentence, and a bracket after it.
_ASIDES = {"!": re.compile(r"^¡?\w+(?: \w+)? ?! \S"), "(": re.compile(r"[.!?] \([^()]*\)$")}
_MEASURE = re.compile(r"(\d+(?:[.,]\d+)*)\s?(mm|cm|km|m|mg|kg|g|ml|l|oz|lbs?|ft|kW|W|V|mAh|[MGT]B|°[CF])(?![\w'’])")
_DIGITS = re.compile(r"\d+")
_GRAVE: dict[Flag, str] = {
    "negation_changed": "loses or adds a negation",
    "quantity_changed": "changes a number",
    "offensive": "has an offensive word",
    "wrong_address": "addresses the reader in the wrong form",
}


class Verdict(NamedTuple):
    text: str = ""  # with slots
    flags: tuple[Flag, ...] = ()
    fault: str | None = None  # completes "That reply ..."


def judge(prompt: Prompt, reply: str, terms: UserTerms) -> Verdict:
    """A block of reasoning that is closed is dropped, since a model that reasons would do so again."""
    answer = unicodedata.normalize("NFC", REASONING.sub("", reply)).strip()
    languages = LanguagePair(*map(language_code, prompt.languages))
    source, translation = (_without_tags(each, prompt) for each in (prompt.shown, answer))
    if fault := next(_faults_of_form(prompt, answer, source, translation), None):
        return Verdict(fault=fault)
    marked, kept = mark(source, None, terms, languages)
    if fault := next(_faults_of_content(source, translation, marked, kept, languages), None):
        return Verdict(fault=fault)
    read = Draft(marked, kept, set(), FORMS[0]).read(translation)[0]
    flags = Reviewer(languages, formality=prompt.formality, checks_instructions=languages.source == "en").flags(
        marked, f"{source} {prompt.terms} {prompt.senses}", read, 0.0, kept
    )
    if grave := next((each for each in _GRAVE if each in flags), None):
        return Verdict(fault=_GRAVE[grave])
    if set(languages) <= meaning.LANGUAGES and MASK not in source:
        similarity, words = meaning.similarity(source, translation), len(WORD.findall(source))
        if similarity < meaning.UNRELATED and words > 2:  # a term alone is too little to go by
            return Verdict(fault="does not say what the sentence says")
        flags |= {"low_confidence"} if similarity < (meaning.DOUBTFUL if words > 2 else meaning.UNRELATED) else set()
    slots = {tag: slot for slot, tag in prompt.tags.items()}
    return Verdict(_TAG.sub(lambda tag: slots.get(tag[0], tag[0]), answer), tuple(sorted(flags)))


def _without_tags(text: str, prompt: Prompt) -> str:
    tags = set(prompt.tags.values())
    return " ".join(_TAG.sub(lambda tag: " " * tag[0].endswith("/>") if tag[0] in tags else tag[0], text).split())


def _faults_of_form(prompt: Prompt, answer: str, source: str, translation: str) -> Iterator[str]:
    if not any(map(str.isalnum, translation)):
        yield "is empty"
    unprintable = {each for each in answer if unicodedata.category(each) in ("Cc", "Cn", "Co")} - set(prompt.shown)
    if unprintable or SLOT.search(answer) or MARK.search(answer):
        yield "has more than one line"
    if Counter(_TAG.findall(answer)) != Counter(_TAG.findall(prompt.shown.replace(MASK, ""))):
        yield "does not have exactly the sentence's tags"
    if not _is_nested(answer, prompt.tags):
        yield "has tags in an impossible order"
    if Counter(_SYNTAX.findall(translation)) - Counter(_SYNTAX.findall(source)):
        yield "adds signs or formatting"
    if _placeholders(translation) != _placeholders(source):
        yield "does not have exactly the sentence's links and placeholders"
    if (
        translation[0] in _QUOTES
        and translation.rstrip(".!?")[-1] in _QUOTES
        and not set(source) & set(_QUOTES) - set("'’")
    ):
        yield "is in quotation marks"
    # German and French may well have a colon or a bracket more, but not at the start or the end of a remark.
    is_remark = re.search(r"^[^:]{3,60}: ", translation) and ":" not in source and not re.search("[-–—,;]", source)
    is_remark = is_remark or (re.search(r"\([^()]* [^()]*\)\.?$", translation) and "(" not in source)
    is_aside = any(pattern.search(translation) and sign not in source for sign, pattern in _ASIDES.items())
    is_longer = len(Cut(translation).sentences) > len(Cut(source).sentences)
    talks = any(each(translation) and not each(source) for each in (_ABOUT_ITSELF.search, _GREETING.match))
    sizes = len(source.encode()), len(translation.encode())  # in bytes, scripts differ far less than in characters
    if talks or is_aside or ((is_remark or is_longer) and sizes[1] > 1.4 * sizes[0] + 5):
        yield "has a remark beside the translation"
    if not (0.35 * sizes[0] - 4 <= sizes[1] <= (2.2 if translation.isascii() else 3.5) * sizes[0] + 25):
        yield "is much too long" if sizes[1] > sizes[0] else "leaves much out"


def _faults_of_content(
    source: str, translation: str, marked: str, kept: Mapping[str, Kept], languages: LanguagePair
) -> Iterator[str]:
    for sign in sorted(Draft(marked, kept, set(), FORMS[0]).read(translation)[1]):
        # A unit's and a small number's words are known for some languages only.
        if has_words(languages.target) or not (kept[sign].accepted or kept[sign].text not in source):
            yield f"lacks or changes {kept[sign].text!r}"
    known = " ".join([source, *(each.text for each in kept.values()), *_in_digits(source)])
    given = {part for number in re.findall(r"\d[\d.,]*", known) for part in _parts(number)}
    if any(each.lstrip("0") not in given for each in _DIGITS.findall(translation)):
        yield "has a number that the sentence lacks"
    ours, theirs = (
        {(re.sub(r"\D", "", n), unit.rstrip("s")) for n, unit in _MEASURE.findall(each)}
        for each in (source, translation)
    )
    if any(number in dict(ours) for number, _ in theirs - ours):
        yield "gives a number another unit"
    if is_foreign(translation, languages.target) or _is_untranslated(source, translation, languages):
        yield "is not in the target language"


def _is_untranslated(source: str, translation: str, languages: LanguagePair) -> bool:
    """Whether most of its ordinary words are far commoner in the source language, or in English."""
    words = [each for each in WORD.findall(PLACEHOLDER.sub("", translation)) if each.islower()]
    if not has_list(languages.target):
        return len(words) > 2 and translation == source
    others = {languages.source, "en"} - {languages.target}
    strange = [
        word for word in words if any(common_zipf(word, each) - zipf(word, languages.target) >= 1 for each in others)
    ]
    return len(strange) >= 2 and 2 * len(strange) > len(words)


def _is_nested(answer: str, tags: Mapping[str, str]) -> bool:
    """A pair that the sentence has whole must close after it opens, and cross no other."""
    numbers = Counter(slot[1:] for slot in tags)
    slots, stack = {tag: slot for slot, tag in tags.items() if numbers[slot[1:]] == 2}, []
    for slot in filter(None, map(slots.get, _TAG.findall(answer))):
        if slot[0] == SlotKind.OPEN:
            stack.append(slot[1:])
        elif not stack or stack.pop() != slot[1:]:
            return False
    return True


def _placeholders(text: str) -> Counter[str]:
    return Counter(each[0] for each in PLACEHOLDER.finditer(text) if not each["mask"])


def _in_digits(source: str) -> Iterator[str]:
    words = set(WORD.findall(source.lower()))
    yield from (digits for word, digits in {**SMALL_NUMBERS, "one": "1", "first": "1"}.items() if word in words)


def _parts(number: str) -> set[str]:
    """However its thousands are grouped."""
    whole = re.sub(r",(?=\d{3})", "", number).partition(".")[0]
    groups = f"{int(whole):,}".split(",") if whole.isdecimal() and len(whole) < 30 else []
    return {each.lstrip("0") for each in (*_DIGITS.findall(number), whole, *groups, "")}
