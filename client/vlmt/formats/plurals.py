"""gettext's plural forms: each is translated from the English for a number that selects it."""

import gettext
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from vlmt.formats.printf import DIRECTIVE
from vlmt_common.languages import language_tag
from vlmt_common.text.icu import COUNT

_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_VARIABLE = re.compile(rf"{DIRECTIVE.pattern}|%\d|\{{\{{ ?\w+ ?\}}\}}|[$%]?\{{[\w:,.]*\}}")
_COUNTS = re.compile(r"(?i)[diu]$|\b(?:n|num|number|total)\b|count")
_ONE = re.compile(r"(?i)(?:one|an?|1)(?: single)?\b")
_NUMBERS = range(202)  # enough to reach every form that a model could tell apart
_USUAL = 27  # what the model sees for a count with no example


class PluralSource(NamedTuple):
    text: str  # with an example in place of its count, where any number would not do
    variable: str = ""  # the count, as the file writes it

    def written(self, translation: str) -> str:
        return COUNT.sub(lambda _: self.variable, translation) if self.variable else translation


def plural_rule(language: str | None) -> str:
    with suppress(UnknownLocaleError, ValueError):
        return get_plural(language_tag(language or "en").replace("-", "_")).plural_forms
    return get_plural("en").plural_forms


@lru_cache(maxsize=16)
def plural_forms(rule: str) -> tuple[tuple[int, ...], ...]:
    """The numbers that select each form. Empty for what is no rule."""
    if found := _RULE.match(rule):
        with suppress(ValueError, ArithmeticError):
            form_of = gettext.c2py(found[2])
            return tuple(tuple(n for n in _NUMBERS if form_of(n) == form) for form in range(int(found[1])))
    return ()


def plural_source(singular: str, plural: str, numbers: tuple[int, ...]) -> PluralSource:
    """French's first form also covers 0, and Russian's 21, so "One file" will not do for them."""
    count, example = _count(singular, plural), next(filter(None, numbers), 0)
    if _USUAL in numbers or not example:
        return PluralSource(plural)
    if count is None:
        return PluralSource(singular if example == 1 else plural)
    stand_in = f"{{#{example}:n}}"
    if example == 1 and count[0] in singular:
        return PluralSource(singular.replace(count[0], stand_in, 1), count[0])
    if numbers == (1,):
        return PluralSource(singular)
    if example == 1 and (one := _ONE.match(singular, count.start()) or re.search(r"(?i)\b(?:one|1)\b", singular)):
        return PluralSource(singular[: one.start()] + stand_in + singular[one.end() :], count[0])
    return PluralSource(plural[: count.start()] + stand_in + plural[count.end() :], count[0])


def _count(singular: str, plural: str) -> re.Match[str] | None:
    """Of the plural's variables that may count, the last before the two messages begin to differ."""
    found = [each for each in _VARIABLE.finditer(plural) if each[0] != "%%"]
    found = [each for each in found if _COUNTS.search(each[0]) or each[0] not in singular] or found
    same = next((n for n, sign in enumerate(singular) if sign != plural[n : n + 1]), len(singular))
    return next((each for each in reversed(found) if each.start() <= same), found[0] if found else None)
