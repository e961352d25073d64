"""What HTML's elements and attributes mean for translation, in a document as in a cell."""

import re
from collections.abc import Mapping

VOID = frozenset({"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"})
_VERBATIM = frozenset({"code", "kbd", "samp", "var", "tt", "pre", "script", "style", "textarea", "svg", "math", "xmp"})
_TRANSLATED_ATTRIBUTES = frozenset({"alt", "title", "placeholder", "aria-label"})
ICON_ELEMENTS = frozenset({"mat-icon", "md-icon", "v-icon"})
_ICON_CLASS = re.compile(r"(?<!\S)(?:material-(?:icons|symbols)|google-symbols)(?![^\s-])")


def translated_attributes(name: str) -> frozenset[str]:
    if name == "link":  # its title names a style sheet
        return frozenset()
    return _TRANSLATED_ATTRIBUTES | {"label"} if name in ("optgroup", "option", "track") else _TRANSLATED_ATTRIBUTES


def is_icon(name: str, attributes: Mapping[str, str]) -> bool:
    """In an icon font, the element's text is the name of a glyph."""
    return name in ICON_ELEMENTS or bool(_ICON_CLASS.search(attributes.get("class", "")))


def is_verbatim(name: str, attributes: Mapping[str, str]) -> bool:
    # On the whole page, these only turn off a browser's own translation.
    marked = attributes.get("translate", "").lower() == "no" or "notranslate" in attributes.get("class", "").split()
    return name in _VERBATIM or is_icon(name, attributes) or (marked and name not in ("html", "body"))
