"""Units, times, numbers in words and count placeholders in English: what to show the model, and what to accept back."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

from text_to_num import alpha2digit

from vlmt_common.languages import cldr_locale
from vlmt_common.text.icu import COUNT
from vlmt_common.text.marks import ARGUMENT, FORMAT
from vlmt_common.text.markup import SLOT, SLOT_END, SlotKind
from vlmt_translator.text.words import LanguagePair, acts_as_verb


class Quantity(NamedTuple):
    start: int
    end: int
    text: str  # for the translation, where the model's own way of writing it is not taken
    stand_in: str | None = None  # for the model, if not the text
    accepted: str | None = None  # a pattern for the model's own ways
    number: bool = False


# CLDR's name for each unit, with its English words and its abbreviations. Of two that begin alike, the longer is first.
_UNITS = {
    "area-square-foot": ("square[ -]f(?:ee|oo)t", r"sq\.? ?f(?:ee|oo)?t|ft[²2]|sf"),
    "area-square-inch": ("square[ -]inch(?:es)?", r"sq\.? ?in"),
    "area-square-yard": ("square[ -]yards?", r"sq\.? ?yds?"),
    "area-square-mile": ("square[ -]miles?", r"sq\.? ?mi"),
    "volume-cubic-foot": ("cubic[ -]f(?:ee|oo)t", r"cu\.? ?ft"),
    "volume-cubic-inch": ("cubic[ -]inch(?:es)?", r"cu\.? ?in"),
    "speed-mile-per-hour": ("miles (?:per|an) hour", "mph"),
    "volume-fluid-ounce": ("fluid[ -]ounces?", r"fl\.? ?oz"),
    "temperature-fahrenheit": ("(?:degrees? )?fahrenheit|degrees? f", "° ?f"),
    "length-foot": ("f(?:ee|oo)t", "ft"),
    "length-inch": ("inch(?:es)?", 'in|["″”]'),
    "length-yard": ("yards?", "yds?"),
    "length-mile": ("miles?", "mi"),
    "area-acre": ("acres?", "ac"),
    "mass-pound": ("pounds?", "lbs?"),
    "mass-ounce": ("ounces?", "oz"),
    "volume-gallon": ("gallons?", "gal"),
    "volume-quart": ("quarts?", "qt"),
    "volume-pint": ("pints?", "pt"),
    "volume-tablespoon": ("tablespoons?", "tbsp"),
    "volume-teaspoon": ("teaspoons?", "tsp"),
    "length-millimeter": ("millimet(?:er|re)s?", "mm"),
    "length-centimeter": ("centimet(?:er|re)s?", "cm"),
    "length-kilometer": ("kilomet(?:er|re)s?", "km"),
    "length-meter": ("met(?:er|re)s?", "m"),
    "mass-gram": ("grams?", "g"),
    "mass-kilogram": ("kilograms?", "kg"),
    "volume-milliliter": ("millilit(?:er|re)s?", "ml"),
    "volume-liter": ("lit(?:er|re)s?", "l"),
}
# These need no guard, but show that the number before them is an amount.
_MORE_UNITS = (
    *(f"duration-{each}" for each in ("second", "minute", "hour", "day", "week", "month", "year")),
    *(f"digital-{each}byte" for each in ("mega", "giga", "tera")),
    *("frequency-gigahertz", "electric-volt", "power-watt", "power-kilowatt", "energy-kilowatt-hour"),
    *("temperature-celsius", "angle-degree", "concentr-percent", "area-square-meter", "mass-milligram"),
)
_OTHER_NAMES = {"mass-pound": ("£", "lb"), "temperature-fahrenheit": ("Fahrenheit",), "mass-kilogram": ("Kilo",)}
_SMALL = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_LARGE = "(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand"
_ORDINAL = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_ANY = f"(?:{_LARGE}|{_SMALL}|million|billion)"
_TENS = "(?:(?<=ty)-(?:" + _ORDINAL + "))?"
_NUMBER_WORDS = re.compile(
    rf"\b(?:a (?=hundred|thousand))?{_ANY}(?:(?:[ -]|(?<=dred|sand) and | point ){_ANY}\b){{0,12}}{_TENS}\b",
    re.IGNORECASE,
)
_VAGUE = re.compile(r"\b(?:several|some|few|many) $", re.IGNORECASE)
_UNIT = re.compile(
    rf"(?P<amount>[0-9½¼¾]|\b{_ANY})(?:{SLOT.pattern})?(?P<gap>[ \xa0-]?)(?P<unit>"
    + "|".join(f"(?P<word{n}>{words})|(?P<short{n}>{short})" for n, (words, short) in enumerate(_UNITS.values()))
    + r")(?![\w²³/'’])(?P<dot>\.(?=,| (?-i:[a-z0-9(])))?",
    re.IGNORECASE,
)
_MEASURED = re.compile(
    r"[ -](?:tall|high|long|wide|deep|thick|across|square|away|apart"
    r"|above|below|from|of|in (?:length|width|height|diameter))\b"
)
_HEIGHT = re.compile(r"(?<![\w.])\d['’′] ?\d{1,2}[\"”″]")
_INCHES = re.compile(r" (?:tall|high|long|wide|deep|thick|across|x|by|in)\b| ?[×,;)]|\.? ?$|\.")

# In ASCII mode, or ignoring case would let "FİVE" match, which is then no number.
_HOUR = rf"(?<![\w:.,])(?a:1[0-2]|0?[1-9]|{_SMALL})"
_CLOCK = rf"{_HOUR}(?:[:.][0-5]\d)?"
_MERIDIEM = r"(?P<half>[ap])(?:m\b|\.m\b(?:\.(?=,| (?-i:[a-z0-9(])| ?[-–]))?)"
_TIME = re.compile(
    rf"(?:(?P<first>{_CLOCK})(?: ?[-–] ?| (?:to|and|or|until|till) ))?(?P<time>(?P<clock>{_CLOCK})[ \xa0]?{_MERIDIEM})",
    re.IGNORECASE,
)
_MINUTES = {"half": 30, "quarter": 15, "five": 5, "ten": 10, "twenty": 20, "twenty-five": 25}
_SPOKEN_TIME = re.compile(
    rf"\b(?:a )?(?P<minutes>(?a:twenty-five|{'|'.join(_MINUTES)}))[ -](?P<way>past|after|to)[ -](?P<hour>{_HOUR})\b"
    rf"(?: o['’]clock)?(?: ?{_MERIDIEM})?",
    re.IGNORECASE,
)
_ON_THE_CLOCK = re.compile(r"(?:\bat|\bis|['’]s) $", re.IGNORECASE)
_HOUR_NAMES = {0: "mitternacht|minuit|medianoche|mezzanotte", 12: "mittag|midi|mediodía|mezzogiorno"}

_PLACEHOLDER = re.compile(
    rf"{COUNT.pattern}|{SlotKind.VARIABLE.value}\d+{SLOT_END}"
    rf"|(?<![\w%])%(?:{ARGUMENT})?{FORMAT}(?:(?P<digits>[diuf])\b|s\b|@)"
    r"|\{\{ ?[\w.]+ ?\}\}|[$%]?\{[\w.]*(?P<typed>, ?number[^{}]*|:[,.\d]*[df])?\}|(?<![\w:])[$:][a-z]\w+\b(?!:)"
)
_COUNT_NAME = re.compile(r"(?<![a-z])(?:n|count|num|number|total|qty|quantity)(?![a-z])|[a-z]Count")
_NAME = re.compile("name|user|author|type|title|colou?r|brand|category", re.IGNORECASE)
_NEXT_WORD = re.compile(r" (?:(?:new|more|other|unread) )?([a-z]+)s\b")
_CUES = re.compile(rf"[0-9½¼¾%{{$:]|(?:{_LARGE}|illion|past|quarter|\b[ap]\.?m\b)|(?:{_SMALL})[ -]", re.IGNORECASE)


def find_quantities(text: str, languages: LanguagePair) -> Iterator[Quantity]:
    if languages.source == "en" and _CUES.search(text):
        yield from _counts(text)
        yield from _times(text)
        yield from _units(text, languages.target)
        yield from _number_words(text)


def _units(text: str, target: str) -> Iterator[Quantity]:
    for match in _HEIGHT.finditer(text):
        yield Quantity(*match.span(), match[0])
    quoted = re.search(r'(?<![^\s(])["“]\w', text) is not None
    for match in _UNIT.finditer(text):
        number = next(n for n in range(len(_UNITS)) if match[f"word{n}"] or match[f"short{n}"])
        unit, written, end = list(_UNITS)[number], match["unit"], match.end("unit")
        spelled, digits = bool(match[f"word{number}"]), not match["amount"].isalpha()
        measures = match["gap"] == "-" or _MEASURED.match(text, end)
        if not digits and (not spelled or (unit in ("length-foot", "length-yard") and not measures)):
            continue  # "on one foot"
        if (written in '"”' and (quoted or match["gap"])) or (len(written) == 1 and written.isupper()):
            continue
        if written.lower() == "in" and not (_INCHES.match(text, end) or not match["gap"]):
            continue
        one = re.search(r"(?<![\w.,])(?:1|one)$", text[max(0, match.start() - 1) : match.end("amount")], re.IGNORECASE)
        names = _unit_names(unit, target)
        name = names[0 if one else 1] if names and (spelled or (written == "in" and match["gap"])) else written
        shown = written
        if unit == "length-inch" and not spelled:  # models read "in" as a preposition, and drop the sign
            attributive = re.match(" (?!x |by |and |or |in )[A-Za-z]", text[end : end + 6]) or match["gap"] == "-"
            shown = " " * (not match["gap"]) + ("inch" if one or (attributive and not measures) else "inches")
        accepted = "|".join(map(_loosely, [*names, *_OTHER_NAMES.get(unit, ()), name]))
        yield Quantity(match.start("unit"), end if spelled else match.end(), name, shown, accepted)


def _loosely(name: str) -> str:
    """A word may take an ending, and an abbreviation must follow its number."""
    words = re.findall(r"[^\s.]+", name)
    if len(name) <= 3 and not name.istitle():
        return rf"(?:(?<=\d)|(?<=\d[\s-])){re.escape(name)}(?![^\W\d])"
    return r"(?<![^\W\d])" + r"\w{0,2}\.?[\s-]?".join(map(re.escape, words)) + r"\w{0,2}\b"


@cache
def _unit_names(unit: str, language: str) -> tuple[str, ...]:
    """Singular and plural, then their abbreviations. Nothing for a language that CLDR lacks."""
    from babel.units import format_unit

    locale = cldr_locale(language)
    return tuple(
        " ".join(format_unit(amount, unit, length, locale=locale).replace(str(amount), "").split())
        for length in (("long", "short") if locale else ())
        for amount in (1, 7)
    )


def unit_starts(text: str, language: str) -> set[int]:
    """Where a unit of measure or of time begins, in any language."""
    starts = {each.start() for each in _unit_pattern(language).finditer(text)}
    return starts | {each.start for each in _units(text, language)} if language == "en" else starts


@cache
def _unit_pattern(language: str) -> re.Pattern[str]:
    units = _MORE_UNITS if language == "en" else (*_MORE_UNITS, *_UNITS)
    names = {name for unit in units for name in _unit_names(unit, language) if name}
    return re.compile(rf"(?<![^\W\d])(?:{'|'.join(map(re.escape, sorted(names))) or '(?!)'})(?!\w)")


def _times(text: str) -> Iterator[Quantity]:
    for match in _SPOKEN_TIME.finditer(text):
        said, forward = match["minutes"].lower(), match["way"].lower() != "to"
        # "Five to seven" is a range, unless it is said to be a time of day.
        is_clock = match["half"] or match[0].lower().endswith("clock")
        if (
            match["way"].lower() == "past"
            or said == "quarter"
            or (is_clock and _ON_THE_CLOCK.search(text, 0, match.start()))
        ):
            minutes = _minutes(match["hour"], match["half"]) + (_MINUTES[said] if forward else -_MINUTES[said])
            yield _time(match.span(), minutes + 720 * (minutes < 60 and not match["half"]))
    for match in _TIME.finditer(text):
        last = _minutes(match["clock"], match["half"])
        if match["first"]:
            first = _minutes(match["first"], match["half"])
            yield _time(match.span("first"), first - 720 * (first > last))
        yield _time(match.span("time"), last)


def _minutes(clock: str, half: str | None) -> int:
    hour, _, minute = alpha2digit(clock.lower(), "en", 0).replace(".", ":").partition(":")
    return (int(hour) % 12 + (12 if half in ("p", "P") else 0)) * 60 + int(minute or 0)


def _time(span: tuple[int, int], minutes: int) -> Quantity:
    """On the 24-hour clock, which every language reads and no model has to work out."""
    hour, minute = divmod(minutes % 1440, 60)
    hours = "0?0|24" if hour == 0 else f"0?{hour}"
    rest = rf"(?:[.:]| ?h ?| Uhr ){minute:02}" if minute else r"(?:(?:[.:]| ?h ?)00)?(?![.:]\d| ?h ?\d)"
    accepted = rf"(?<![\d.:])(?:{hours}){rest}(?!\d)" + (
        f"|{_HOUR_NAMES[hour]}" if not minute and hour in _HOUR_NAMES else ""
    )
    return Quantity(*span, f"{hour}:{minute:02}", accepted=accepted)


def _number_words(text: str) -> Iterator[Quantity]:
    """Models know the words up to twelve. Larger numbers are written in digits."""
    for match in _NUMBER_WORDS.finditer(text):
        words = re.sub("^a ", "one ", match[0].lower())
        if re.fullmatch(f"{_SMALL}|hundred|thousand|million|billion|(?:{_SMALL}) [mb]illion", words):
            continue
        if _VAGUE.search(text, max(match.start() - 8, 0), match.start()) or text.startswith("-something", match.end()):
            continue
        digits = alpha2digit(words, "en", 0)
        if re.fullmatch(r"(?:1\d|20) \d\d", digits):  # a year
            digits = digits.replace(" ", "")
        if re.fullmatch(r"\d+(?:\.\d+|st|nd|rd|th)?", digits):
            yield Quantity(*match.span(), digits, number=True)


def _counts(text: str) -> Iterator[Quantity]:
    """A model treats a placeholder as a name, so one that counts is shown as a number that the text lacks."""
    taken = set(re.findall(r"\d+", text))
    free = (str(number) for number in count(27, 7) if str(number) not in taken)
    for match in _PLACEHOLDER.finditer(text):
        if (
            match["example"]
            or match["digits"]
            or match["typed"]
            or _COUNT_NAME.search(match[0])
            or _counts_things(match)
        ):
            example = match["example"] if match["example"] not in (None, "0") else next(free)
            yield Quantity(*match.span(), match[0], example)


def _counts_things(placeholder: re.Match[str]) -> bool:
    """Whether a plural follows. Where the word is as much a verb, as in "%s likes", the first word is its subject."""
    following = _NEXT_WORD.match(placeholder.string, placeholder.end())
    if following is None or _NAME.search(placeholder[0]) or following[1] in ("i", "wa", "ha", "doe", "a", "thi", "it"):
        return False
    subject = not placeholder.string[max(0, placeholder.start() - 2) : placeholder.start()][:1].isalpha()
    return not following[1].endswith("s") and not (subject and acts_as_verb(following[1] + "s"))
