"""What HTML's elements and attributes mean for translation, in a document as in a cell."""

VOID = frozenset({"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"})
VERBATIM = frozenset({"code", "kbd", "samp", "var", "tt", "pre", "script", "style", "textarea", "svg", "math", "xmp"})
TRANSLATED_ATTRIBUTES = frozenset({"alt", "title", "placeholder", "aria-label"})
