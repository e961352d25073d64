"""A finished translation in its readers' usage: their spelling, and CLDR's formats for numbers and prices.

An amount is a number with a currency, a unit, a percent sign or, among words, grouped thousands. Any other, such as
that of USB 3.0, is rewritten only if the model has changed it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from babel import Locale
from babel.numbers import format_compact_decimal, get_decimal_symbol, get_group_symbol, list_currencies

from vlmt_common.languages import cldr_locale, language_code
from vlmt_common.messages import Row, TranslateWork, Translation
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_common.text.marks import PLACEHOLDER
from vlmt_common.text.markup import SLOT
from vlmt_translator.text.quantities import unit_starts

_WITHOUT_SHARP_S = ("CH", "LI")
_SHARP_WORD = re.compile(r"(?<!\w)(?=\w*[ßẞ])\w+")
_DIGIT = re.compile("[0-9]")
_SPACE = "[ \xa0\u202f]"
_CURRENCY = r"(?<![A-Za-z])(?:[A-Z]{0,2}[$€£¥₹₩₪₺₽]|[A-Z]{3})(?![A-Za-z])"
_PLAINLY_MONEY = ("CHF", "EUR", "GBP", "USD")  # other codes are words too, as in "TOP 10", and need cents
_UP_TO_THE_UNIT = re.compile(rf"(?:(?: ?[-–×] ?| (?:x|by|to|or|and) )[0-9][0-9.,]*){{0,3}}(?:{_SPACE}|-)?")


class _Number(NamedTuple):
    """As the source has it."""

    written: str
    whole: str
    fraction: str
    is_amount: bool  # and not, for all that is known, a version, a section or a time
    currency: str = ""  # if it may change sides


def in_regional_usage(work: TranslateWork, rows: Sequence[Row], made: Sequence[Translation]) -> list[Translation]:
    source, target = cldr_locale(work.model.source_language), cldr_locale(work.model.language)
    if target is None:
        return list(made)
    usage = _usage(source, target, tuple(work.options.glossary.items()))
    return [usage.translation(row, each) for row, each in zip(rows, made, strict=True)]


class _Usage:
    def __init__(self, source: Locale | None, target: Locale, glossary: tuple[tuple[str, str], ...]) -> None:
        self._source, self._target = source, target
        self._glossary = Glossary(glossary, inflected=True)
        self._respells = target.language == "de" and target.territory in _WITHOUT_SHARP_S
        self._decimal = get_decimal_symbol(target)
        self._group = get_group_symbol(target).replace("\u202f", "\xa0")  # which Windows-1252 and Latin-1 have

    def translation(self, row: Row, made: Translation) -> Translation:
        texts = (made.text, *made.alternatives)
        is_affected = any(_DIGIT.search(each) or (self._respells and _SHARP_WORD.search(each)) for each in texts)
        if not is_affected or "wrong_language" in made.flags:
            return made
        source = "\n".join(Cut(row.source, row.markup).sentences)
        terms = [each.translation for each in self._glossary.find(source)]
        plain = SLOT.sub("", "".join(text for text, is_kept in _stretches(source, terms) if not is_kept))
        numbers = [*_distinct([*_numbers(plain, self._source)])] if self._source else []
        kept_words = {word.lower() for word in _SHARP_WORD.findall(" ".join([source, *terms]))}

        def rewritten(text: str) -> str:
            for number in numbers:
                text = _ways_to_write(number).sub(partial(self._formatted, number), text)
            return _SHARP_WORD.sub(partial(_with_ss, kept_words), text) if self._respells else text

        def whole(text: str) -> str:
            cut = Cut(text, row.markup)
            sentences = [
                "".join(part if is_kept else rewritten(part) for part, is_kept in _stretches(each, terms))
                for each in cut.sentences
            ]
            return text if sentences == cut.sentences else cut.joined(sentences)

        if not (numbers or self._respells):
            return made
        best, *others = dict.fromkeys(map(whole, texts))
        return made.model_copy(update={"text": best, "alternatives": tuple(others)})

    def _formatted(self, number: _Number, found: re.Match[str]) -> str:
        """Its digits stay as they are, so nothing is rounded or padded."""
        if not number.is_amount and found["number"] == number.written:
            return found[0]
        is_grouped = found["whole"] != number.whole or not number.written.startswith(number.whole)
        pattern = self._target.decimal_formats[None]
        digits = self._group.join(_groups(number.whole, *pattern.grouping)) if is_grouped else number.whole
        digits += f"{self._decimal}{number.fraction}" * bool(number.fraction)
        before, after = found["before"] or "", found["after"] or ""
        is_joined = re.search(r"[0-9][-–]$", found.string[: found.start()]) or re.match(
            r"[-–]\w", found.string[found.end() :]
        )
        if bool(before) == bool(after) or is_joined:
            return before + digits + after
        pattern = self._target.currency_formats["standard"]
        before, after = (
            re.sub(r"[^¤\s]", "", each[0]).replace("\u202f", "\xa0") for each in (pattern.prefix, pattern.suffix)
        )
        before += "\xa0" * (before == "¤" and number.currency.isalpha())  # CLDR's currency spacing
        return f"{before}{digits}{after}".replace("¤", number.currency)


_usage = lru_cache(maxsize=4)(_Usage)  # every chunk of a file brings the same glossary


def _stretches(sentence: str, terms: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each with whether it is kept, as links, placeholders and the glossary's terms are."""
    spans = [each.span() for pattern in (PLACEHOLDER, SLOT) for each in pattern.finditer(sentence)]
    spans += (each.span() for term in set(terms) for each in re.finditer(re.escape(term), sentence))
    done = 0
    for start, end in sorted(spans):
        yield sentence[done:start], False
        yield sentence[max(start, done) : end], True
        done = max(done, end)
    yield sentence[done:], False


def _with_ss(kept: set[str], word: re.Match[str]) -> str:
    """A name keeps its spelling, also with an ending."""
    if any(word[0].lower().startswith(each) and len(word[0]) - len(each) < 3 for each in kept):
        return word[0]
    return word[0].replace("ß", "SS" if word[0].replace("ß", "").isupper() else "ss").replace("ẞ", "SS")


def _numbers(text: str, locale: Locale) -> Iterator[_Number]:
    units, has_words = unit_starts(text, language_code(locale.language)), any(map(str.isalpha, text))
    for found in _number_pattern(locale).finditer(text):
        whole, fraction = re.sub(r"\D", "", found["whole"]), found["fraction"] or ""
        signs = (found["before"] or "", found["after"] or "")
        currency = next((each for each in signs if _is_currency(each, fraction)), "")
        is_measured = next(_UP_TO_THE_UNIT.finditer(text, found.end())).end() in units
        is_scaled = bool(_scale_words(locale).match(text, found.end()))
        is_amount = bool(currency) or is_measured or is_scaled or (whole != found["whole"] and has_words)
        is_fixed = is_scaled or text[found.end() : found.end() + 1].isalpha()
        is_argument = re.fullmatch(r"\$[0-9]", found[0])  # of a message, perhaps
        yield _Number(found["number"], whole, fraction, is_amount, "" if is_fixed or is_argument else currency)


def _distinct(numbers: Sequence[_Number]) -> Iterator[_Number]:
    """Those that a translation could write in another way, and that cannot be taken for each other there."""
    by_digits: dict[str, list[_Number]] = {}
    for number in dict.fromkeys(numbers):
        by_digits.setdefault(number.whole + number.fraction, []).append(number)
    for number in dict.fromkeys(numbers):
        alike = by_digits[number.whole + number.fraction]
        same = [each for each in alike if each.fraction == number.fraction]
        is_unclear = same != alike and any(len(each.fraction) == 3 for each in alike)  # 1,500 and 1.500
        if (number.currency or number.fraction or len(number.whole) > 3) and not is_unclear:
            currency = number.currency * all(each.currency for each in same)
            yield number._replace(is_amount=all(each.is_amount for each in same), currency=currency)


def _is_currency(sign: str, fraction: str) -> bool:
    return bool(sign) and (not sign.isalpha() or sign in _PLAINLY_MONEY or (len(fraction) == 2 and sign in _codes()))


_codes = cache(list_currencies)


@cache
def _number_pattern(locale: Locale) -> re.Pattern[str]:
    group, decimal = get_group_symbol(locale), re.escape(get_decimal_symbol(locale))
    group = _SPACE if group.isspace() else re.escape(group)
    whole = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}}){{1,6}}|[0-9]{{1,20}}"
    return re.compile(
        rf"(?:(?P<before>{_CURRENCY}){_SPACE}?|(?<![\w.,]))"
        rf"(?P<number>(?P<whole>{whole})(?:{decimal}(?P<fraction>[0-9]{{1,20}}))?)(?![.,]?[0-9]|[A-Za-z]+[0-9])"
        rf"(?(before)|(?:{_SPACE}?(?P<after>{_CURRENCY})(?!{_SPACE}?[0-9]))?)"
    )


@cache
def _scale_words(locale: Locale) -> re.Pattern[str]:
    """Such as "million", after which a currency's sign would have to go."""
    amounts = (digit * 10**power for digit in (1, 2, 5) for power in (3, 6, 9, 12))
    written = (format_compact_decimal(each, format_type="long", locale=locale) for each in amounts)
    words = {each.lstrip("0123456789").strip() for each in written} - {""}
    return re.compile(rf"{_SPACE}(?:{'|'.join(map(re.escape, sorted(words))) or '(?!)'})\b", re.IGNORECASE)


def _ways_to_write(number: _Number) -> re.Pattern[str]:
    sign = re.escape(number.currency) or "(?!)"
    whole = "[.,'’ \xa0\u202f]?".join(_groups(number.whole, 3, 3))
    fraction = f"[.,]{number.fraction}" * bool(number.fraction)
    return re.compile(
        rf"(?:(?<!\w)(?<![0-9]{_SPACE}(?={sign}{_SPACE}))(?P<before>{sign}{_SPACE}?)|(?<!\w)(?<![0-9][.,'’\xa0]))"
        rf"(?P<number>(?P<whole>{whole}){fraction})(?![.,'’]?[0-9]|[A-Za-z]+[0-9])"
        rf"(?(before)|(?P<after>{_SPACE}?{sign}(?!\w))?)"
    )


def _groups(digits: str, last: int, others: int) -> list[str]:
    ends = range(len(digits) - last, 0, -others)
    edges = [0, *reversed(ends), len(digits)]
    return [digits[start:end] for start, end in pairwise(edges)]
