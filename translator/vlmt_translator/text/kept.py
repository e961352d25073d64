"""Finding what must survive translation. Each find becomes one private-use character, its mark."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.text.marks import HIDDEN_WORD, MARK, MASK, PLACEHOLDER, Half, Role
from vlmt_common.text.markup import SLOT, SlotKind, half_of
from vlmt_common.text.wraps import LINE_END
from vlmt_translator.lexicon.hints import without_hints
from vlmt_translator.lexicon.mentions import mentions
from vlmt_translator.text.alphabet import PLAIN_FORMS, Alphabet
from vlmt_translator.text.names import find_names
from vlmt_translator.text.numbers import NUMBER
from vlmt_translator.text.quantities import find_quantities
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.words import LanguagePair


@dataclass(frozen=True)
class Kept:
    text: str  # what the translation must hold
    role: Role
    shown: bool = False  # worth showing to the model as it is, before a placeholder is tried
    number: bool = False  # may be written the target language's way
    hint: str | None = None  # shown in place of the text, to a model that will inflect it
    language: str = ""  # of a translated term within a sentence, whose grammar may ask for another form of it
    accepted: str | None = None  # a pattern for the ways in which the model may write it instead
    stand_in: str | None = None  # shown in place of the text
    name: bool = False  # may take a genitive's ending
    half: Half | None = None
    wrap: bool = False  # a line break inside a sentence

    @property
    def spelling(self) -> str:
        """As it is shown to the model."""
        return self.stand_in or self.text


class _Span(NamedTuple):
    start: int
    end: int
    kept: Kept | None  # None for <mask>


_LONGEST_SHOWN = 40  # characters
_LATIN = "0-9A-Za-z_À-ÖØ-öø-ɏ"
_TOKEN = re.compile(rf"(?:(?<!\w)[#@](?=[A-Za-z]))?[{_LATIN}]+(?:[-./:+&=?][{_LATIN}]+)*")
_CODE = re.compile(
    r"""^[#@] | [^_]_+[^_] | [a-z][A-Z] | ^\w{60}
    | [A-Za-z]\d | [A-Z]-\d | \d(?!(?:ST|ND|RD|TH|AM|PM|S)\b)[A-Z] | \d-[A-Z]{1,2}\b | \d-\d+-\d
    | \.(?i:com|org|net|edu|gov|io|de|fr|uk|eu|info)\b
    | \.(?i:jpe?g|png|gif|heic|webp|pdf|txt|csv|xlsx?|docx?|html?|js|py|zip)\b""",
    re.VERBOSE,
)
_SPELLED = re.compile(rf"[{_LATIN}\u0370-\u052f]+")  # with Greek and Cyrillic
_SYMBOL = re.compile(r"[*|=+_@\[\]<>{}~^`\\]|[^\w\s!-~]")
_LIST_GAP = re.compile(r",? ?")


def mark(
    text: str, alphabet: Alphabet | None, terms: UserTerms, languages: LanguagePair | None
) -> tuple[str, dict[str, Kept]]:
    """The text with marks, and what each one stands for. Without an alphabet, the model reads everything."""
    quantities = list(_quantities(text, languages)) if languages else []
    found = [*_terms(text, terms), *quantities, *_slots(text), *_markup(text), *_codes_and_numbers(text, quantities)]
    if alphabet:
        found += [*_characters(text, alphabet), *_unknown_words(text, alphabet)]
    spans = [_if_readable(span, alphabet) if alphabet else span for span in _without_overlaps(found, text)]
    parts, kept, done = [], dict[str, Kept](), 0
    for start, end, item in _joined(spans, text) if alphabet else spans:
        sign = chr(item.role + len(kept)) if item else HIDDEN_WORD
        if item:
            kept[sign] = item
        parts += [text[done:start], sign]
        done = end
    return "".join([*parts, text[done:]]), kept


def mark_names(sentence: str, kept: dict[str, Kept], alphabet: Alphabet, products: bool = False) -> str:
    """The English sentence with marks for its names too, which are added to ``kept``.

    With ``products``, the kind of product that ends a name, as in "our Dawn Chorus Jacket", is left to be translated.
    """
    names = sorted(find_names(sentence), reverse=True)
    found = mentions(sentence, load_lexicon()) if names and products else ()
    kinds = {each.end: each.start - 1 for each in found if each.role == "noun" and not each.in_title}
    for start, whole in names:
        end = kinds[whole] if kinds.get(whole, 0) > start else whole
        name, sign = sentence[start:end], chr(Role.WORD + len(kept))
        kept[sign] = Kept(name, Role.WORD, shown=alphabet.reads(name), name=True)
        sentence = sentence[:start] + sign + sentence[end:]
    return sentence


def spellings(kept: Mapping[str, Kept]) -> dict[str, str]:
    """What the tagger is to read for each mark."""

    def english(each: Kept) -> str:
        if each.role is not Role.WORD:
            return ""
        return without_hints(each.hint) if each.hint else each.spelling if each.shown or each.name else "X"

    return {HIDDEN_WORD: MASK} | {sign: english(each) for sign, each in kept.items()}


def unmarked(text: str, kept: Mapping[str, Kept]) -> str:
    return MARK.sub(lambda sign: kept[sign[0]].text, text.replace(HIDDEN_WORD, MASK))


def _slots(text: str) -> Iterator[_Span]:
    for start, end in (each.span() for each in LINE_END.finditer(text)):
        yield _Span(start, end, Kept(text[start:end], Role.ORNAMENT, wrap=True))
    for match in SLOT.finditer(text):
        kind = SlotKind(match[0][0])
        yield _Span(*match.span(), Kept(match[0], kind.role, half=half_of(match[0]), wrap=kind is SlotKind.SPACE))


def _terms(text: str, terms: UserTerms) -> Iterator[_Span]:
    for term in terms.find(text):
        found, language = text[term.start : term.end], terms.languages.target if terms.languages else ""
        is_translated = found != term.translation and len(found) < len(text.strip(" .!:"))
        kept = Kept(
            term.translation, Role.WORD, shown=True, hint=terms.hint(found, term), language=language * is_translated
        )
        if not (is_translated or term.is_plural):  # a term by itself has nothing to agree with
            is_capital = found[0].isupper() and kept.text.islower()
            kept = replace(kept, text=kept.text.capitalize() if is_capital else kept.text, hint=None)
        yield _Span(term.start, term.end, kept)


def _quantities(text: str, languages: LanguagePair) -> Iterator[_Span]:
    for each in find_quantities(text, languages):
        kept = Kept(
            each.text, Role.WORD, shown=True, number=each.number, accepted=each.accepted, stand_in=each.stand_in
        )
        yield _Span(each.start, each.end, kept)


def _markup(text: str) -> Iterator[_Span]:
    for match in PLACEHOLDER.finditer(text):
        yield _Span(*match.span(), None if match["mask"] else Kept(match[0], Role[str(match.lastgroup)]))


def _codes_and_numbers(text: str, quantities: list[_Span]) -> Iterator[_Span]:
    times = {span.start for span in quantities if span.kept and span.kept.accepted}  # "9AM-5PM" is no code
    for match in _TOKEN.finditer(text):
        if _CODE.search(match[0]) and match.start() not in times:
            yield _Span(*match.span(), Kept(match[0], Role.WORD, shown=True))
    for match in NUMBER.finditer(text):
        yield _Span(*match.span(), Kept(match[0], Role.WORD, shown=True, number=True))


def _characters(text: str, alphabet: Alphabet) -> Iterator[_Span]:
    """Symbols, and what the model cannot read. One unreadable letter keeps its whole word."""
    unreadable = alphabet.unreadable(text)
    symbols = {each for each in set(text) if _SYMBOL.match(each) and (each.isascii() or _is_symbol(each))}
    wanted = (unreadable | symbols) - PLAIN_FORMS.keys()
    done = 0
    for place, character in enumerate(text if wanted else ""):
        if place < done or character not in wanted:
            continue
        start, end = place, place + 1
        if character.isalnum() or _spells(character):
            while start > done and _spells(text[start - 1]):
                start -= 1
            while end < len(text) and _spells(text[end]):
                end += 1
        elif character in "™®℠":  # the word before it is a brand, and the two stay together
            while start > done and text[start - 1].isalnum():
                start -= 1
        else:
            while end < len(text) and text[end] == character:
                end += 1
        done, found = end, text[start:end]
        role = Role.WORD if any(map(str.isalnum, found)) or found in "$€£¥" else Role.ORNAMENT
        yield _Span(start, end, Kept(found, role, shown=True))


def _unknown_words(text: str, alphabet: Alphabet) -> Iterator[_Span]:
    """Words of readable letters that the model's dictionary cannot piece together, even once they are recased."""
    words = {word for word in _SPELLED.findall(text) if len(word) <= _LONGEST_SHOWN and not alphabet.unreadable(word)}
    if alphabet.reads(" ".join(words)):
        return
    unknown = {
        word for word in words if not (alphabet.reads(word) or (word.isupper() and alphabet.reads(word.lower())))
    }
    for match in _SPELLED.finditer(text):
        if match[0] in unknown:
            yield _Span(*match.span(), Kept(match[0], Role.WORD))


def _is_symbol(character: str) -> bool:
    return unicodedata.category(character)[0] == "S" or character in "•·§¶†‡"


def _spells(character: str) -> bool:
    """Part of a word in a script that has spaces between its words. Variation selectors belong to emoji."""
    return unicodedata.category(character) in ("Lu", "Ll", "Lt", "Nd", "No") or "\u0300" <= character <= "\u036f"


def _without_overlaps(spans: list[_Span], text: str) -> list[_Span]:
    """A span inside another gives way to it; spans that cross become one, kept as it is written."""
    apart: list[_Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not apart or span.start >= apart[-1].end:
            apart.append(span)
        elif span.end > apart[-1].end:
            start = apart[-1].start
            apart[-1] = _Span(start, span.end, Kept(text[start : span.end], Role.WORD, shown=True))
    return apart


def _if_readable(span: _Span, alphabet: Alphabet) -> _Span:
    kept = span.kept
    shown = kept.spelling if kept and kept.shown and not kept.hint else ""
    if kept and shown and (len(shown) > _LONGEST_SHOWN or not alphabet.reads(shown)):
        return span._replace(kept=replace(kept, shown=False, number=False, accepted=None))
    return span


def _joined(spans: list[_Span], text: str) -> list[_Span]:
    """Neighbours that both need a placeholder share one."""
    joined: list[_Span] = []
    for span in spans:
        start, end, before = joined[-1] if joined else (0, 0, None)
        gap, kept = text[end : span.start], span.kept
        if (
            before
            and kept
            and not any(each.shown or each.half or each.wrap for each in (before, kept))
            and (_LIST_GAP.fullmatch(gap) if before.role == kept.role else not gap)
            and Role.BREAK not in (before.role, kept.role)
        ):
            joined[-1] = _Span(start, span.end, Kept(before.text + gap + kept.text, min(before.role, kept.role)))
        else:
            joined.append(span)
    return joined
