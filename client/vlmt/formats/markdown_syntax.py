"""markdown-it, set up for the syntax of MkDocs, Docusaurus, Hugo, Jekyll and MDX, and to say where each piece lies."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath.index import math_block_dollar, math_inline_dollar
from mdit_py_plugins.footnote import footnote_plugin

from vlmt.formats.inline import TEMPLATE
from vlmt.formats.limits import MAX_NESTING, MAX_ROW_CHARACTERS
from vlmt_common.text.codes import ATTRIBUTE_LIST, MATHS

# Liquid's tags and Hugo's shortcodes whose content is not prose.
_CODE_TAG = re.compile(
    r"\{(?:%-?|\{[<%])\s*(highlight|code|codeblock|comment|mermaid|katex|math|goat|javascript|stylesheet|schema)(?=[\s%>])"
)
_ESM = re.compile(
    r"""import\s+(?:type\s+)?(?:(?:[\w$]+,?\s*)?(?:\{[^{}]*\}|\*\s+as\s+[\w$]+)?\s*from\s+)?["']"""
    r"|export\s+(?:(?:const|let|var)\s+(?:[\w$]+\s*=|[{\[])|(?:async\s+)?function[\s*]+[\w$]+\(|[{*]|class\s+[A-Z]\w*\s+[{e]"
    r"|default\s+(?:async\b|function\b|class\b|[({\[]|[\w$]+[;(]|[A-Z]\w*\n))"
)
_VERBATIM = re.compile(
    rf"(?P<template>{TEMPLATE.pattern})|(?P<note>\[\^[^\]\[\s]+\](?!:))|(?P<attributes>{ATTRIBUTE_LIST})"
    rf"|(?P<code>{MATHS}|\[\[[^\[\]\n]{{1,200}}\]\](?![(\[])|\+\+\w[\w-]*(?:\+[\w-]+)*\+\+)"
    r"|(?P<element><(?P<tag>code|kbd|samp|var|\w+(?= [^<>]*(?:translate=.?no|notranslate|material-(?:icons|symbols))))"
    r"\b[^<>]*>[^<]*</(?P=tag)>)"
)
_JSX_START = re.compile(r"</?(?:[A-Za-z][\w.:-]*(?=[\s/>])|(?=>))|\{")
# An apostrophe after a letter is JSX's text, and begins no string.
_JS_TOKEN = re.compile(
    r"""(?s)/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|(?<!\w)'(?:[^'\\\n]|\\.)*'|`[^`]*`|\n[ \t]*(?=\n|\Z)|[{}()\[\]<>]"""
)
_DEEPEST_EXPRESSION = 20  # so that an unclosed one costs little
_TAB = re.compile(r'(?m)^([ \t>]*)(?====[+!]{0,2} +".*" *$)')
_AS_ADMONITION = "!!! \ufdd0"
_MATHS = math_inline_dollar(allow_space=False, allow_digits=False)

InlineRule = Callable[[StateInline, bool], bool]


class InlineMatch(NamedTuple):
    start: int
    end: int
    rule: str
    label_end: int = 0  # of a link or an image
    source: str = ""  # an image's


def block_tokens(source: str, env: dict[str, Any], is_mdx: bool) -> list[Token]:
    """A file with an import or an export is MDX, whatever its name. ``env["mdx"]`` tells."""
    # A tab is laid out as an admonition is. The plugin ends those at two empty lines, unless they are indented.
    text = re.sub(r"(?m)^[ \t]*$(?!\Z)", " " * 16, _TAB.sub(rf"\1{_AS_ADMONITION}", re.sub(r"\r\n?", "\n", source)))
    env.update(mdx=is_mdx)
    tokens = _block_parser(is_mdx).parse(text, env)
    if not is_mdx and any(token.type == "esm" for token in tokens):
        env.clear()
        return block_tokens(source, env, True)
    for token in tokens:
        token.content = re.sub(rf"(?m)^ +$|{_AS_ADMONITION}", "", token.content)
    return tokens


def inline_matches(content: str, env: dict[str, Any]) -> list[InlineMatch]:
    matches: list[InlineMatch] = []
    _inline_parser().inline.parse(content, _inline_parser(), env | {"text": content, "matches": matches}, [])
    return matches


@cache
def _block_parser(is_mdx: bool) -> MarkdownIt:
    # A list is two of the parser's levels.
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_NESTING + 4}).enable("table").disable("inline")
    parser.use(admon_plugin).use(amsmath_plugin).use(deflist_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    rules, interrupts = parser.block.ruler, ["paragraph", "reference", "blockquote", "list"]
    rules.before("fence", "code_block", _code_block, {"alt": interrupts})
    rules.before("fence", "maths", math_block_dollar())
    rules.before("table", "esm", _esm)
    if is_mdx:
        rules.before("fence", "jsx", _jsx_block, {"alt": interrupts})
    return parser.disable(["code", "html_block"]) if is_mdx else parser


@cache
def _inline_parser() -> MarkdownIt:
    """Its rules note where they match, which tokens do not say."""
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    parser.inline.ruler.before("escape", "extension", _extension)
    rules = {name: getattr(rules_inline, name) for name in ("link", "image", "autolink", "html_inline")}
    for name, rule in {**rules, "backticks": rules_inline.backtick}.items():
        parser.inline.ruler.at(name, _noting(name, rule))
    return parser


def _start(state: StateBlock, line: int) -> int:
    return state.bMarks[line] + state.tShift[line]


def _line_after(state: StateBlock, line: int, end: int) -> int:
    return line + state.src.count("\n", _start(state, line), end) + 1


def _code_end(text: str, start: int, env: EnvType) -> int:
    """Of a template tag that holds code, with its end tag. 0 where none begins."""
    opening, unclosed = _CODE_TAG.match(text, start), env.setdefault("unclosed", set())
    if opening and (key := (len(text), opening[1])) not in unclosed:
        closing = re.compile(rf"\{{(?:%-?\s*end|\{{[<%]\s*/\s*){opening[1]}\s*-?[%>]\}}\}}?")
        if found := closing.search(text, start):
            return found.end()
        unclosed.add(key)  # or each would search all that follows
    return 0


def _code_block(state: StateBlock, line: int, last: int, silent: bool) -> bool:
    start = _start(state, line)
    is_maths = state.src[start : state.eMarks[line]].rstrip() == "$$"
    end = state.src.find("$$", start + 2) + 2 if is_maths else _code_end(state.src, start, state.env)
    following = _line_after(state, line, end)
    if end < start + 2 or following > last or state.src[end : state.eMarks[following - 1]].strip():
        return False
    state.line = state.line if silent else following
    return True


def _esm(state: StateBlock, line: int, _last: int, _silent: bool) -> bool:
    """JavaScript goes on to the first empty line outside its brackets."""
    start, depth = _start(state, line), 0
    if state.level or state.sCount[line] or not _ESM.match(state.src, start, start + MAX_ROW_CHARACTERS):
        return False
    ends = []
    for token in _JS_TOKEN.finditer(state.src, start, start + 10 * MAX_ROW_CHARACTERS):
        depth += (token[0] in "{([") - (token[0] in "})]")
        ends += [token.start()] * (token[0][0] == "\n")
        if token[0][0] == "\n" and depth <= 0:
            ends = [token.start()]
            break
    state.push("esm", "", 0)
    state.line = _line_after(state, line, ends[0] if ends else len(state.src))
    return True


def _jsx_end(text: str, start: int) -> int:
    """Of a JSX tag, or of an expression in braces. 0 where none begins."""
    depth, last = 0, "}" if text.startswith("{", start) else ">"
    for token in _JS_TOKEN.finditer(text, start, start + MAX_ROW_CHARACTERS) if _JSX_START.match(text, start) else ():
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0 and token[0] == last:
            return token.end()
        if depth > _DEEPEST_EXPRESSION or (depth == 0 and token[0] == "<" and token.start() > start):
            break
    return 0


def _jsx_block(state: StateBlock, line: int, last: int, silent: bool) -> bool:
    """A tag, an expression or a comment on lines of its own. What it encloses may be indented."""
    start = _start(state, line)
    end = state.src.find("-->", start) + 3 if state.src.startswith("<!--", start) else _jsx_end(state.src, start)
    following = _line_after(state, line, end)
    if end < start + 3 or following > last or state.src[end : state.eMarks[following - 1]].strip():
        return False
    if state.src.startswith("{", start) and state.src[end - 1] == "}" and (silent or not state.isEmpty(following)):
        return False  # a value, on one line of a paragraph
    if not silent:
        state.push("jsx_open", "jsx", 1)
        if not state.src.startswith("<!--", start):
            token = state.push("inline", "", 0)
            token.content, token.map = (
                state.getLines(line, following, state.blkIndent, False).strip(),
                [line, following],
            )
        state.line, inner, outer = following, state.skipEmptyLines(following), state.blkIndent
        if inner < last and state.sCount[inner] > state.sCount[line]:
            state.blkIndent = state.sCount[inner]
            state.md.block.tokenize(state, inner, last)
            state.blkIndent = outer
        state.push("jsx_close", "jsx", -1)
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    text, start = state.src, state.pos
    found = _VERBATIM.match(text, start, state.posMax)
    if end := _code_end(text, start, state.env):
        rule = "code"
    elif found:
        rule, end = str(found.lastgroup), found.end()
    elif state.env["mdx"] and (end := _jsx_end(text, start)):
        rule = "jsx"
    elif _MATHS(state, True) and not re.search(r"`|\]\(", text[start : state.pos]):
        rule, end = "code", state.pos
    is_match = 0 < end <= state.posMax
    state.pos = end if is_match else start
    if is_match and not silent and text is state.env["text"]:
        state.env["matches"].append(InlineMatch(start, end, rule))
    return is_match


def _noting(name: str, rule: InlineRule) -> InlineRule:
    def noted(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if not rule(state, silent):
            return False
        if not silent and state.src is state.env["text"]:  # an alt text is parsed by itself
            end, label_end = state.pos, 0
            if name in ("link", "image"):
                label_end = state.md.helpers.parseLinkLabel(state, start + (name == "image"))
            source = str(state.tokens[-1].attrs["src"]) if name == "image" else ""
            state.env["matches"].append(InlineMatch(start, end, name, label_end, source))
        return True

    return noted
