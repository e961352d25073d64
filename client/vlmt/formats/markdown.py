"""Markdown and MDX: paragraphs, headings, cells, images, the prose in components' parameters, and front matter."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from vlmt.formats.anchors import Anchors, linked_fragments
from vlmt.formats.front_matter import FRONT_MATTER, front_matter_slots
from vlmt.formats.html import html_slots, html_tokens, tag_piece
from vlmt.formats.inline import (
    INLINE_TAGS,
    TAG,
    InlinePiece,
    PieceKind,
    TextRun,
    code_piece,
    has_words,
    mark_piece,
    photo_source,
    template_piece,
)
from vlmt.formats.limits import MAX_MARKDOWN_CHARACTERS, MAX_NESTING, MAX_ROW_CHARACTERS
from vlmt.formats.markdown_syntax import InlineMatch, block_tokens, inline_matches
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, trimmed
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.store.photo_files import EXTENSIONS as PHOTO_SUFFIXES
from vlmt_common.text.codes import ATTRIBUTE_LIST
from vlmt_common.value import fingerprint

# Syntax of the usual extensions, and hard line breaks. Each ends a segment.
_BOUNDARY = re.compile(
    r"\A\[[ xX]\](?= )|^[ \t]*(?:\[\^[^\]\s]+\]:|\*\[[^\]\n]+\]:|-+8<-+.*|\[TOC\]$)|(?:(?<! ) {2,}|\\)\n"
    rf"|\\?\{{(?:#|: ?)[^{{}}\n]{{1,100}}\}}$|(?<!\S){ATTRIBUTE_LIST}$",
    re.MULTILINE,
)
# The line that opens a container or an alert, as in ":::tip Title", ":::tip[Title]" and "[!TIP] Title".
_OPENING = re.compile(
    r"^[ \t]*(?:(?::{3,} *(?:[\w-]+|\{admonition\})|\[!\w+\][+-]?)"
    r"(?:\[(?P<label>.*)\]| +(?P<title>[^{\n][^\n]*?)(?= *\{[.#o].*\}$|$))"
    r"|:{3,}|\[!\w+\])(?P<rest>.*)\n?",
    re.MULTILINE,
)
_NAMED_TAB = re.compile(r'[ \t>]*===\S* +"\S+(?: +[^a-z\s]\S*)*"\s*')  # as "Windows" or "Visual Studio", which stay
_PARAMETER = re.compile(r"""(?<![\w:-])([\w-]+)=(?:"((?:[^"\\]|\\.)*)"|'([^']*)')""")
_PROSE_PARAMETERS = frozenset(
    {"alt", "aria-label", "caption", "description", "label", "placeholder", "summary", "title"}
)
_TITLE = re.compile(r"""\s(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)')\s*\)\Z""")
_BLOCK_START = re.compile(r"\A(?:\d{1,9}(?=[.)](?:\s|$))|(?=[-+*:~](?:\s|$)|#{1,6}(?:\s|$)|>|```|~~~|!!!|[-=_*]{3,}$))")
_CONTAINERS = frozenset({"bullet_list", "ordered_list", "blockquote", "admonition", "dl", "footnote_reference", "jsx"})


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    source = _whole(file)
    start = len(source) - len(source.lstrip("\ufeff"))
    if front := FRONT_MATTER.match(source, start):
        yield from front_matter_slots(file, front)
        start = front.end()
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", source[start:])
    starts = list(accumulate(map(len, lines), initial=start))
    above, anchors = source.count("\n", 0, start), Anchors(source, options.anchors)
    env: dict[str, Any] = {}
    tokens = block_tokens(source[start:], env, file.path.suffix.lower() == ".mdx")
    depths = accumulate(token.nesting for token in tokens if token.type.rpartition("_")[0] in _CONTAINERS)
    if max(depths, default=0) > MAX_NESTING:
        raise VlmtError(f"{file.name} nests its lists or quotations over {MAX_NESTING} deep, the limit: flatten it.")
    cursor = 0  # a table's cells share their line
    for before, token in zip([*tokens[:1], *tokens], tokens, strict=False):
        if token.type not in ("inline", "html_block") or not token.content or not token.map:
            continue
        in_cell, first = before.tag in ("td", "th"), token.map[0]
        if before.type == "admonition_title_open" and f'"{token.content}"' not in lines[first]:
            continue  # the plugin has made it up from the admonition's type
        content = token.content.replace("|", "\\|") if in_cell else token.content
        offsets = []  # of each line of the content: where it starts there, and where it would in the file
        for number, found in enumerate(re.finditer(r"^[ \t]*(.*)$", content.rstrip("\n"), re.MULTILINE), first):
            if in_cell:
                cursor = source.index(found[1], max(cursor, starts[number])) + len(found[1])
            place = cursor - len(found[1]) if in_cell else starts[number] + lines[number].rfind(found[1])
            offsets.append((found.start(), place - found.start(1)))
        if token.type == "html_block":
            inner = html_slots(html_tokens([content], file.name, 0, above + first + 1), file)
        else:
            heading = anchors if before.type == "heading_open" else None
            inner = _inline_slots(file, content, env, above + first + 1, before.tag, heading)
        if before.type == "admonition_title_open" and _NAMED_TAB.fullmatch(lines[first]):
            inner = (slot._replace(segments=[replace(s, translation=s.text) for s in slot.segments]) for slot in inner)
        for slot in inner:
            yield slot._replace(fill=partial(_filled, slot.fill, offsets), otherwise=_moved(slot.otherwise, offsets))


def fragments(file: InputFile) -> set[str]:
    return linked_fragments(_whole(file))


def _whole(file: InputFile) -> str:
    """A link's definition can lie anywhere, so the parser needs it all."""
    blocks, size = [], 0
    for block in file.blocks():
        blocks.append(block)
        if (size := size + len(block)) > MAX_MARKDOWN_CHARACTERS:
            raise VlmtError(f"{file.name} is over the limit of {MAX_MARKDOWN_CHARACTERS:,} characters: split it.")
    return "".join(blocks)


def _filled(fill: Callable[..., Iterable[Edit]], offsets: list[tuple[int, int]], translation: str) -> list[Edit]:
    return _moved(fill(translation), offsets)


def _moved(edits: Iterable[Edit], offsets: list[tuple[int, int]]) -> list[Edit]:
    """From places in a block's content, which lacks the marks of lists and quotations, to places in the file."""

    def in_file(place: int) -> int:
        return place + offsets[bisect_right(offsets, place, key=lambda line: line[0]) - 1][1]

    return [Edit(in_file(start), in_file(end), text) for start, end, text in edits]


def _inline_slots(
    file: InputFile, content: str, env: dict[str, Any], line: int, block: str, anchors: Anchors | None
) -> Iterator[Slot]:
    line_starts = [found.end() for found in re.finditer("\n", content)]

    def line_of(place: int) -> int:
        return line + bisect_right(line_starts, place)

    marked = [piece for match in inline_matches(content, env) for piece in _pieces(file, content, line_of, match)]
    runs = _runs(content, sorted([*_boundaries(content, line_of), *marked], key=lambda each: each.start), line_of)
    photo = next((piece.photo for piece in marked if piece.photo), None)
    written = (piece.raw for piece in marked if not piece.stand_in)
    tags = {tag for raw in written for tag in re.findall("<[^<>]*>", raw)}
    in_cell = block in ("td", "th")
    escape = partial(_escaped, in_cell=in_cell, is_mdx=env["mdx"], tags=tags)
    for run in runs:
        yield from TextRun(run, f"\t{block}", "auto", escape, photo, str if in_cell else _escaped_start).slots()
    words = (piece.raw for run in runs for piece in run if piece.kind in ("text", "word"))
    added = anchors.added_to(html.unescape("".join(words)) + "}" * content.endswith("}")) if anchors else ""
    if added and any(piece.kind == "text" and has_words(piece.raw) for run in runs for piece in run):
        end = found.start() if (found := re.search(r" \{[^{}]*\}$", content)) else len(content)
        yield Slot([], list, [Edit(end, end, added)])


def _boundaries(content: str, line_of: Callable[[int], int]) -> Iterator[InlinePiece]:
    yield from (InlinePiece("void", cut.start(), cut[0], 0, "boundary") for cut in _BOUNDARY.finditer(content))
    for found in _OPENING.finditer(content):
        start, end = max(found.span("label"), found.span("title"), (found.start(),) * 2)
        own = _parameter_slots(found["rest"], found.start("rest"), line_of(end))
        yield InlinePiece("void", found.start(), content[found.start() : start], 0, "boundary")
        yield InlinePiece("void", end, content[end : found.end()], 0, "boundary", slots=own[0])


def _runs(content: str, pieces: Sequence[InlinePiece], line_of: Callable[[int], int]) -> list[list[InlinePiece]]:
    """With the text between the pieces. A boundary is a run of its own."""
    runs: list[list[InlinePiece]] = [[]]
    done = 0
    for piece in [*pieces, InlinePiece("void", len(content), "", 0, "boundary")]:
        if piece.start < done:
            continue
        if piece.start > done:
            runs[-1].append(InlinePiece("text", done, content[done : piece.start], line_of(done)))
        if piece.name == "boundary":
            runs += [[piece], []]
        elif piece.name == "attributes" and runs[-1] and not runs[-1][-1].raw[-1].isspace():
            last = runs[-1][-1]  # which they belong to
            renamed = last.translated_raw and last.translated_raw + piece.raw
            runs[-1][-1] = last._replace(raw=last.raw + piece.raw, translated_raw=renamed)
        else:
            runs[-1].append(piece)
        done = piece.start + len(piece.raw)
    return runs


def _pieces(file: InputFile, content: str, line_of: Callable[[int], int], match: InlineMatch) -> list[InlinePiece]:
    start, end, rule, label_end, source = match
    raw, line = content[start:end], line_of(start)
    element = re.match(r"</?([a-z][a-z0-9]*)[\s/>]", raw) if rule == "jsx" else None
    is_block = element is not None and element[1] not in INLINE_TAGS
    if rule == "html_inline" or (element and "{" not in raw):
        tags = list(html_tokens([raw], file.name, start, line))
        piece = tag_piece(tags[0], file.codec) if len(tags) == 1 and tags[0].name else mark_piece(start, raw, line)
        return [piece._replace(name="boundary") if is_block else piece]
    if rule in ("template", "jsx"):
        piece = (template_piece if rule == "template" else _jsx_piece)(start, raw, line)
        own, photo = (
            _parameter_slots(raw, start, line) if raw.startswith(("<", "{{<", "{{%", "{% include")) else ([], None)
        )
        # Inside a segment it would be put back as it was, with its parameters.
        name = "boundary" if is_block or (own and piece.kind != "open") else piece.name
        return [piece._replace(name=name, photo=photo, slots=own)]
    if rule in ("note", "attributes") or (rule == "element" and "material-" in raw):
        return [mark_piece(start, raw, line)._replace(name=rule)]
    if rule == "element":
        return [code_piece(start, raw, line, TAG.sub("", raw))]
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


def _jsx_piece(start: int, raw: str, line: int) -> InlinePiece:
    """A component is shown as an inline tag whose name no element has, or as a variable if it holds nothing."""
    if raw.startswith("{/*"):
        return mark_piece(start, raw, line)
    if re.fullmatch(r"\{[\w.]+\}", raw):
        return InlinePiece("word", start, raw, line, stand_in=raw)
    if raw.startswith("{") or raw.endswith("/>"):
        return code_piece(start, raw, line, raw.strip("</> "))
    name = "c-" + re.split(r"[\s>]", raw.lstrip("</"))[0]
    kind: PieceKind = "close" if raw.startswith("</") else "open"
    stand_in = f"</{name}>" if kind == "close" else f'<{name} id="{fingerprint(raw)[:4]}">'
    return InlinePiece(kind, start, raw, line, name, stand_in)


def _parameter_slots(raw: str, start: int, line: int) -> tuple[list[Slot], str | None]:
    """The prose among a shortcode's or a component's parameters, and the photo that it shows."""
    found, is_jsx = list(_PARAMETER.finditer(raw)), raw.startswith("<")
    given = {each[1]: each[2] or each[3] or "" for each in found}
    source = given.get("src") or given.get("image") or given.get("image_path") or ""
    photo = photo_source(source) if Path(source.partition("?")[0]).suffix.lower() in PHOTO_SUFFIXES else None

    def fill(value: re.Match[str], translation: str) -> list[Edit]:
        quote, text = value[0][-1], " ".join(translation.split()).replace("<", "&lt;").rstrip("\\")
        text = text.replace(quote, html.escape(quote) if is_jsx else '\\"' if quote == '"' else "’")
        return [Edit(start + value.start(value.lastindex or 0), start + value.end() - 1, text)]

    own = []
    for each in found:
        text = each[2] or each[3] or ""
        text = trimmed(" ".join((html.unescape(text) if is_jsx else text.replace('\\"', '"')).split()))
        if each[1] in _PROSE_PARAMETERS and has_words(text) and not re.search(r"\{[{%]", text):
            place = f"line {line + raw.count(chr(10), 0, each.start())}, {each[1]}"
            own.append(Slot([Segment(text, place, f"{source[:200]}\t@{each[1]}", photo=photo)], partial(fill, each)))
    return own, photo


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


def _escaped(text: str, in_cell: bool, is_mdx: bool, tags: Set[str]) -> str:
    """Inline tags and the source's own ``tags`` stay markup. A bar would end a cell, and in MDX a brace begins code."""

    def escaped(found: re.Match[str]) -> str:
        is_tag = (tag := TAG.fullmatch(found[0])) and tag["tag"].lower() in INLINE_TAGS and not is_mdx
        if found[0][0] == "\\" or found[0] in tags or is_tag:
            return found[0]
        return html.escape(found[0], quote=False) if is_mdx or re.match("<[a-zA-Z/!?]", found[0]) else found[0]

    text = re.sub(r"\\.|<(?:[^<>]*>)?", escaped, text)
    signs = "|" * in_cell + "{}" * is_mdx
    return re.sub(rf"(?<!\\)[{signs}]", r"\\\g<0>", text) if signs else text


def _escaped_start(text: str) -> str:
    """A date like "1. Mai" would begin a list."""
    return _BLOCK_START.sub(lambda found: found[0] + "\\", text)
