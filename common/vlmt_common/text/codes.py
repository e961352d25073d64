"""Inline codes that are not HTML: shortcodes, reStructuredText, maths, file filters, escapes and category paths."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple


class Code(NamedTuple):
    """A tag, or a piece of other syntax."""

    start: int
    end: int
    name: str = ""  # which the two of a pair share. A shortcode's begins with "[", and only a tag's with a letter.
    closes: bool = False
    verbatim: bool = False  # what it encloses is kept too
    kind: str = ""  # the name of its ``SlotKind``, unless that depends on a partner or on its neighbours


# As in { .button width="300" }, which kramdown begins with a colon.
_ATTRIBUTE = r"""[.#][^\W\d][\w:.-]*|[\w-]+=(?:"[^"\n]*"|'[^'\n]*'|[^\s{}"'=]+)|data-[\w-]+"""
ATTRIBUTE_LIST = rf"\{{:? *(?:(?:{_ATTRIBUTE})(?: +|(?=\}})))+\}}"
# A formula has a sign that a price or an escaped bracket lacks.
MATHS = (
    r"\$\$[^$]{1,2000}\$\$|(?<![\w$\\])\$(?=[^\s$])(?=[^$\n]{0,200}[\\^=]|\D[^$\n]{0,200}_)"
    r"(?:(?!</?[a-z]+[\s>])[^$\n`]){1,200}(?<=\S)\$(?!\w)"
    r"|\\\((?=[^\n()]{0,100}[\\^_=+(][^)])(?:[^\n\\]|\\[^()]){1,300}\\\)"
    r"|\\\[(?=[^\[\]]{0,500}[\\^=][^\]])(?:[^\\]|\\[^\[\]]){1,1000}\\\]"
)
PHP = r"<\?(?:php\b|=)(?:(?!<\?)[\s\S])*?\?>"

_DUNDER = "__(?:init|main|name|file|all|doc|str|repr|class|dict|call|version|future|proto|pycache)__"  # no bold word
_GLOB = r"\*(?:\.[\w*?.]*[\w*?])?"
_GLOBS = rf"{_GLOB}(?:[;, ] ?{_GLOB})*"
_ROLE = r"(?<![\w:]):[a-z][\w:+.-]{0,40}:"
_CODE = re.compile(
    rf"""(?P<link>(?P<role>{_ROLE})?`(?=[^\s`<])[^`<>]+?(?P<target>\s<[^`<>]+>`(?(role)|__?)))
    | (?P<WORD>{_ROLE}`[^`]+` | ``[^`]+`` | `[^`\n]+`__?(?!\w) | {MATHS} | {PHP} | {_DUNDER} | %[\d$]*<PRI\w+>
        | (?<![^\s("])\|\w(?:[\w -]{{0,40}}\w)?\|(?:__?)?(?![\w|]) | (?<![^\s"])\*\.[a-z0-9]{{1,8}}\b(?![*.]\w|\*) )
    | (?P<kept>`[^`\n]+` | \{{\{{[^{{}}]*\}}\}} | \{{%[^{{}}]*%\}} | \[\[[^\[\]]*\]\] | ://[^\s\[<\\"]+
        | (?:\b[A-Za-z]:(?!\\n)|(?<!\S)\\)(?:\\[\w.-]+)+ | \b[C-Z]:(?:\\[\w.-]+)+ | \\\\ )
    | (?P<colour>\x1b\[(?:(?P<reset>0{{0,2}}|[34]9|2[2-7])m|[\d;]*[a-zA-Z]))
    | (?P<LINE>(?:\\r)?\\n)
    | (?P<BLOCK>[ ]?\({_GLOBS}\)(?:;;|(?=[|\n])|\Z) | \|{_GLOBS}(?:\||$) | (?<=[^\s:])[ ]?::$ )
    | (?P<ORNAMENT>[ ]\[(?:\d+|\#[\w-]*|\*)\]_(?!\w) | (?<![\])*_~])(?=\{{[^{{}}]*\s)(?-x:{ATTRIBUTE_LIST}) )
    | \[(?P<closes>/)?(?P<shortcode>[a-zA-Z][\w-]{{0,60}})
        (?P<attributes>\s(?:[^\[\]="]{{0,100}}\s)?[\w-]+=(?:[^\[\]"]|"[^"]{{0,2000}}")*
          | =[^\[\]]+ | \s+https?://[^\[\]]+ | \s*/ )?\]""",
    re.VERBOSE | re.MULTILINE,
)
_BBCODE = frozenset({"b", "i", "u", "url"})  # which ``markup`` reads with Markdown
# Without attributes or an end tag, a plain word in brackets is text, unless WordPress or WooCommerce define it.
_KNOWN = re.compile(r"gallery|audio|video|playlist|products|[a-z][a-z0-9]*[_-][a-z0-9_-]+")
_HOLDS_CODE = re.compile(r"\[(?:code|sourcecode|embed|img|latex|raw|\w+_(?:raw_html|raw_js|code))")

_LEVEL = r" (?:>|&gt;|›|») "
_NAME = r"(?![a-z])\w(?:[^<>›».!?:;=\n&]|&(?!gt;)(?:\w+;)?){0,80}"
_PATH = re.compile(rf"{_NAME}(?:{_LEVEL}{_NAME})*")


def find_codes(text: str) -> Iterator[Code]:
    if is_path(text):
        # WooCommerce escapes a name's own commas, so the others stand between paths.
        comma = r"(?<!\\), ?" if "\\," in text else r", (?=[A-Z])"
        yield from (Code(*each.span(), kind="BLOCK") for each in re.finditer(f"{_LEVEL}|{comma}", text))
        return
    closed = set(re.findall(r"\[/([\w-]+)\]", text))
    for each in _CODE.finditer(text):
        if each["link"]:
            yield Code(each.start(), text.index("`", each.start()) + 1, "`")
            yield Code(*each.span("target"), "`", closes=True)
        elif each["colour"]:  # a terminal's
            yield Code(*each.span(), "\x1b", closes=each["reset"] is not None)
        elif name := each["shortcode"]:
            is_known = (name in closed or _KNOWN.fullmatch(name)) and not text.startswith("(", each.end())
            if name.lower() not in _BBCODE and (each["attributes"] or each["closes"] or is_known):
                holds_code = name in closed and not each["closes"] and _HOLDS_CODE.fullmatch(f"[{name}")
                yield Code(*each.span(), f"[{name}", bool(each["closes"]), bool(holds_code))
        elif not each["kept"]:
            yield Code(*each.span(), kind=str(each.lastgroup))


def is_path(text: str) -> bool:
    """Whether it is nothing but categories, as in "Home > Kitchen > Pots\\, pans and lids"."""
    return bool(re.search(rf"{_LEVEL}|\\,", text) and _PATH.fullmatch(text))
