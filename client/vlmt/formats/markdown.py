"""Markdown (CommonMark with tables): its paragraphs, headings, cells and images, and the front matter's prose."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate

import yaml
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline

from vlmt.formats.html import html_slots, html_tokens, tag_piece
from vlmt.formats.inline import (
    TEMPLATE,
    InlinePiece,
    TextRun,
    code_piece,
    has_words,
    mark_piece,
    photo_source,
    template_piece,
)
from vlmt.formats.limits import MAX_MARKDOWN_CHARACTERS, MAX_NESTING, MAX_ROW_CHARACTERS
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, padded_like, trimmed
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError

_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*(?:\r\n?|\n)(.*?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?:\r\n?|\n|\Z)")
_PROSE_KEYS = frozenset({"title", "subtitle", "description", "summary", "excerpt", "caption", "alt"})
# Syntax of the usual extensions, and hard line breaks. Each ends a segment.
_BOUNDARY = re.compile(
    r"\A\[[ xX]\](?= )|^[ \t]*(?:\[\^[^\]\s]+\]:|\[!\w+\]|(?::::|!!!|\?\?\?).*|\[TOC\]$)"
    r"|^\$\$(?:[^$]|\$(?!\$))*\$\$|(?:(?<! ) {2,}|\\)\n|\{(?:#|: ?)[^{}\n]{1,100}\}$",
    re.MULTILINE,
)
_VERBATIM = re.compile(
    rf"(?P<template>{TEMPLATE.pattern})|(?P<note>\[\^[^\]\[\s]+\](?!:))|<(?P<tag>code|kbd|samp|var|\w+(?= [^<>]*"
    r"translate=.?no))\b[^<>]*>(?P<text>[^<]*)</(?P=tag)>"
)
_TITLE = re.compile(r"""\s(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')\s*\)\Z""")
_BLOCK_START = re.compile(r"\A(?:\d{1,9}(?=[.)](?:\s|$))|(?=[-+*](?:\s|$)|#{1,6}(?:\s|$)|>|```|~~~|[-=_*]{3,}$))")

InlineRule = Callable[[StateInline, bool], bool]


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    source = _whole(file)
    start = len(source) - len(source.lstrip("\ufeff"))
    if front := _FRONT_MATTER.match(source, start):
        yield from _front_matter_slots(file, front)
        start = front.end()
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", source[start:])
    starts = list(accumulate(map(len, lines), initial=start))
    above = source.count("\n", 0, start)
    env: dict[str, object] = {}
    tokens = _parser().parse(source[start:], env)
    if any(token.level >= MAX_NESTING - 1 for token in tokens):
        raise VlmtError(f"{file.name} nests its lists or quotations about {MAX_NESTING} deep, the limit: flatten it.")
    cursor = 0  # a table's cells share their line
    for before, token in zip([*tokens[:1], *tokens], tokens, strict=False):
        if token.type not in ("inline", "html_block") or not token.content or not token.map:
            continue
        in_cell, first = before.tag in ("td", "th"), token.map[0]
        content = token.content.replace("|", "\\|") if in_cell else token.content
        offsets = []  # of each line of the content: where it starts there, and where it would in the file
        for number, found in enumerate(re.finditer(r"^[ \t]*(.*)$", content.rstrip("\n"), re.MULTILINE), first):
            if in_cell:
                cursor = source.index(found[1], max(cursor, starts[number])) + len(found[1])
            place = cursor - len(found[1]) if in_cell else starts[number] + lines[number].rfind(found[1])
            offsets.append((found.start(), place - found.start(1)))
        if token.type == "html_block":
            inner = html_slots(html_tokens([content], file.name, 0, above + first + 1), file.codec)
        else:
            inner = _inline_slots(file, content, env, above + first + 1, before.tag)
        yield from (slot._replace(fill=partial(_moved, slot.fill, offsets)) for slot in inner)


def _whole(file: InputFile) -> str:
    """A link's definition can lie anywhere, so the parser needs it all."""
    blocks, size = [], 0
    for block in file.blocks():
        blocks.append(block)
        if (size := size + len(block)) > MAX_MARKDOWN_CHARACTERS:
            raise VlmtError(f"{file.name} is over the limit of {MAX_MARKDOWN_CHARACTERS:,} characters: split it.")
    return "".join(blocks)


def _moved(fill: Callable[..., Iterable[Edit]], offsets: list[tuple[int, int]], translation: str) -> list[Edit]:
    """From places in a block's content, which lacks the marks of lists and quotations, to places in the file."""

    def in_file(place: int) -> int:
        return place + offsets[bisect_right(offsets, place, key=lambda line: line[0]) - 1][1]

    return [Edit(in_file(start), in_file(end), text) for start, end, text in fill(translation)]


@cache
def _parser() -> MarkdownIt:
    """Parses blocks only. Its inline rules note where they match, which tokens do not say."""
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table").disable("inline")
    parser.inline.ruler.before("link", "verbatim", _noting("verbatim", _verbatim))
    rules = {name: getattr(rules_inline, name) for name in ("link", "image", "autolink", "html_inline")}
    for name, rule in {**rules, "backticks": rules_inline.backtick}.items():
        parser.inline.ruler.at(name, _noting(name, rule))
    return parser


def _verbatim(state: StateInline, silent: bool) -> bool:
    found = _VERBATIM.match(state.src, state.pos, state.posMax)
    state.pos = found.end() if found else state.pos
    return bool(found)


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
            state.env["matches"].append((start, end, name, label_end, source))
        return True

    return noted


def _inline_slots(file: InputFile, content: str, env: dict[str, object], line: int, block: str) -> Iterator[Slot]:
    matches: list[tuple[int, int, str, int, str]] = []
    _parser().inline.parse(content, _parser(), env | {"text": content, "matches": matches}, [])
    line_starts = [found.end() for found in re.finditer("\n", content)]

    def line_of(place: int) -> int:
        return line + bisect_right(line_starts, place)

    marked = [piece for match in matches for piece in _pieces(file, content, line_of, *match)]
    cuts = [InlinePiece("void", cut.start(), cut[0], 0, "boundary") for cut in _BOUNDARY.finditer(content)]
    runs: list[list[InlinePiece]] = [[]]
    done = 0
    end = InlinePiece("void", len(content), "", 0, "boundary")
    for piece in sorted([*cuts, *marked, end], key=lambda each: each.start):
        if piece.start < done:
            continue
        if piece.start > done:
            runs[-1].append(InlinePiece("text", done, content[done : piece.start], line_of(done)))
        if piece.name == "boundary":
            runs.append([])
        else:
            runs[-1].append(piece)
        done = piece.start + len(piece.raw)
    photo = next((piece.photo for piece in marked if piece.photo), None)
    escape = partial(_escaped, in_cell=block in ("td", "th"))
    for run in runs:
        yield from TextRun(run, f"\t{block}", "auto", escape, photo).slots()


def _pieces(
    file: InputFile,
    content: str,
    line_of: Callable[[int], int],
    start: int,
    end: int,
    rule: str,
    label_end: int,
    source: str,
) -> list[InlinePiece]:
    raw, line = content[start:end], line_of(start)
    if rule == "html_inline":
        tags = list(html_tokens([raw], file.name, start, line))
        return [tag_piece(tags[0], file.codec) if len(tags) == 1 and tags[0].name else mark_piece(start, raw, line)]
    if rule == "verbatim" and (found := _VERBATIM.fullmatch(raw)):
        if found["tag"]:
            return [code_piece(start, raw, line, found["text"])]
        return [(template_piece if found["template"] else mark_piece)(start, raw, line)]
    if rule == "backticks" and re.fullmatch(r"`[^`\s]+( [^`\s]+)*`", raw):
        return [InlinePiece("word", start, raw, line, stand_in=raw)]
    if rule not in ("link", "image"):
        return [code_piece(start, raw, line, raw.strip("`"))] if raw.strip("`") else []

    label_start = start + 1 + (rule == "image")
    label, tail = content[label_start:label_end], content[label_end:end]
    inline = tail.startswith("](")
    # In [label] and [label][], the label is also the name of the link's definition, which must outlive it.
    closing = f"][{' '.join(label.split())}]" if tail in ("]", "][]") else tail
    renamed = closing if closing != tail else None
    photo = photo_source(source)
    owner = source[:200] if rule == "image" else tail.split()[0]
    own = list(_title_slots(label_end, tail, line_of(label_end), owner, photo)) if inline else []
    if rule == "link":
        stand_in = None if inline else f"](#{re.sub(r'[^0-9A-Za-z]+', '-', closing).strip('-')})"
        close = InlinePiece("close", label_end, tail, line_of(label_end), "link", stand_in, None, own, renamed)
        return [InlinePiece("open", start, "[", line, "link"), close]
    if has_words(label):
        text = trimmed(" ".join(label.split()))
        segment = Segment(text, f"line {line}, alt", f"{owner}\timg@alt", photo=photo)
        own.insert(0, Slot([segment], partial(_alt_edits, label_start, label_end, tail, renamed)))
    stand_in = None if inline and not source.startswith("data:") else "<x/>"
    return [InlinePiece("void", start, raw, line, "img", stand_in, photo, own)]


def _alt_edits(start: int, end: int, tail: str, renamed: str | None, translation: str) -> list[Edit]:
    text = re.sub(r"(?<!\\)([\[\]|]|\\$)", r"\\\1", " ".join(translation.split()))
    return [Edit(start, end + len(tail), text + renamed) if renamed else Edit(start, end, text)]


def _title_slots(start: int, tail: str, line: int, owner: str, photo: str | None) -> Iterator[Slot]:
    found = _TITLE.search(tail[-MAX_ROW_CHARACTERS:])
    if not found or not found.lastindex or not has_words(written := found[found.lastindex]):
        return
    start += max(len(tail) - MAX_ROW_CHARACTERS, 0) + found.start(found.lastindex)

    def fill(translation: str) -> list[Edit]:
        text = re.sub(r'([\\"|])' if found.lastindex == 1 else r"([\\'|])", r"\\\1", " ".join(translation.split()))
        return [Edit(start, start + len(written), text)]

    text = trimmed(" ".join(re.sub(r"\\([^\w\s])", r"\1", written).split()))
    yield Slot([Segment(text, f"line {line}, title", f"{owner}\t@title", photo=photo)], fill)


def _escaped(text: str, in_cell: bool) -> str:
    """A date like "1. Mai" would begin a list, and a bar would end a cell."""
    return re.sub(r"(?<!\\)\|", r"\\|", text) if in_cell else _BLOCK_START.sub(lambda found: found[0] + "\\", text)


def _front_matter_slots(file: InputFile, front: re.Match[str]) -> Iterator[Slot]:
    if front[1] == "+++":
        values = [
            (found[1], found.start(2), found.end(2), found[2][1:-1])
            for found in re.finditer(r"""^(\w+) *= *("[^"\\\n]*"|'[^'\n]*')(?!["'])""", front[2], re.MULTILINE)
        ]
    else:
        values = _yaml_values(file, front[2])
    for key, start, end, value in values:
        if key.lower() in _PROSE_KEYS and has_words(value):
            line = 2 + front[2].count("\n", 0, start)
            segment = Segment(trimmed(value), f"line {line}, {key}", f"front matter\t{key}")
            written = front[2][start:end]
            yield Slot([segment], partial(_scalar_edits, front.start(2) + start, written))


def _yaml_values(file: InputFile, text: str) -> list[tuple[str, int, int, str]]:
    """The top level's scalars, each with its key and range."""
    with suppress(yaml.YAMLError, RecursionError):
        if len(text) <= MAX_ROW_CHARACTERS:
            root = yaml.compose(text, yaml.SafeLoader)
            return [
                (key.value, value.start_mark.index, value.end_mark.index, value.value)
                for key, value in (root.value if isinstance(root, yaml.MappingNode) else [])
                if isinstance(key.value, str)
                and value.tag.endswith(":str")
                and text[value.start_mark.index] not in "&!"
            ]
    file.warn(f"The front matter of {file.name} is too long or is not YAML, so it is not translated.")
    return []


def _scalar_edits(start: int, written: str, translation: str) -> list[Edit]:
    plain = False
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        plain = written[0] not in "\"'|>" and yaml.safe_load(f"a: {translation}") == {"a": translation}
    text = translation if plain else json.dumps(translation, ensure_ascii=False)
    return [Edit(start, start + len(written), padded_like(written, text))]
