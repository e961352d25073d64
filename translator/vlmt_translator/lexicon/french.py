"""The feminines of French adjectives that take more than an e."""

from __future__ import annotations

import re

from vlmt_translator.text.words import zipf

# A masculine's ending, and the feminine's in its place. The lemmatiser lacks some of these forms, even "blanche".
_ENDINGS = (
    *(("c", "che"), ("ec", "èche"), ("f", "ve"), ("x", "se"), ("x", "sse"), ("doux", "douce")),
    *(("eau", "elle"), ("eur", "euse"), ("teur", "trice"), ("mou", "molle"), ("vieux", "vieille")),
)
_WITH_AN_E = re.compile(rf"\b(\w*(?:{'|'.join(old for old, _ in _ENDINGS)}))e(?=s?\b)")


def irregular_feminines(masculine: str) -> list[str]:
    """Each that its ending allows, of which some are no words."""
    return [masculine.removesuffix(old) + new for old, new in _ENDINGS if masculine.endswith(old)]


def with_real_feminines(translation: str, source: str) -> str:
    """A model may just add an e to the masculine, as in "douxe". A word of the source stays as it is."""

    def mended(match: re.Match[str]) -> str:
        written, masculine = match[0], match[1].lower()
        if zipf(written, "fr") or written.lower() in source.lower():
            return written
        best = max(irregular_feminines(masculine), key=lambda each: zipf(each, "fr"))
        return written[0] + best[1:] if zipf(best, "fr") else written

    return _WITH_AN_E.sub(mended, translation)
