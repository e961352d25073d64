"""A format string's directives, which a translation may reorder only where they can be numbered."""

import re
from collections import Counter
from collections.abc import Set
from itertools import count

from vlmt.formats.segment import UnfitTranslation
from vlmt_common.text.marks import ARGUMENT, FORMAT

DIRECTIVE = re.compile(rf"%%|%(?P<argument>{ARGUMENT})?(?P<format>{FORMAT}(?:[a-zA-Z@]|<PRI\w+>))")
# By their names in gettext's flags, such as "c-format".
_NUMBERING = frozenset({"c", "objc", "php", "awk", "java-printf", "javascript", "perl", "ruby", "tcl"})
_LANGUAGES = _NUMBERING | {"python", "lua"}


class Printf:
    """``shown`` numbers the directives, so that a translation tells which of two ``%s`` it has where."""

    def __init__(self, source: str, languages: Set[str]) -> None:
        found = _directives(source)
        self._source, self._is_format = source, bool(languages & _LANGUAGES)
        # "% d" is a directive too. "*" takes an argument of its own, and "%m" and "%n" may take none.
        self._is_plain = "%" not in DIRECTIVE.sub("", source)
        can_number = self._is_plain and not any(each["argument"] or re.search(r"\*|[mn]$", each[0]) for each in found)
        self._numbers = len(found) > 1 and can_number and bool(languages & _NUMBERING)

    def shown(self, text: str) -> str:
        return _numbered(text) if self._numbers else text

    def written(self, translation: str, may_omit: bool = False) -> str:
        """With numbers only if their order has changed. A plural form ``may_omit`` its count."""
        if not self._is_format:
            return translation
        if self._is_plain:
            translation = re.sub(f"{DIRECTIVE.pattern}|%", lambda found: found[0].ljust(2, "%"), translation)
        own, wanted = (
            Counter(each[0] for each in _directives(_numbered(text))) for text in (translation, self._source)
        )
        kinds = {bool(each["argument"]) for each in _directives(translation)}
        if own.keys() - wanted.keys() or (wanted.keys() - own.keys() and not may_omit) or len(kinds) > 1:
            listed = " ".join(each[0] for each in _directives(self.shown(self._source)))
            raise UnfitTranslation(f"does not have the directives of its source ({listed or 'none'})")
        plain = DIRECTIVE.sub(lambda found: f"%{found['format'] or '%'}", translation)
        return plain if self._numbers and _numbered(plain) == translation else translation


def _directives(text: str) -> list[re.Match[str]]:
    return [each for each in DIRECTIVE.finditer(text) if each["format"]]


def _numbered(text: str) -> str:
    numbers = count(1)
    return DIRECTIVE.sub(
        lambda found: f"%{next(numbers)}${found['format']}" if found["format"] and not found["argument"] else found[0],
        text,
    )
