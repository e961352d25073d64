"""HTML: the text between block tags, and the attributes that people read."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from typing import Literal, NamedTuple

from vlmt.formats.inline import (
    PAIRED_TAGS,
    SPACE,
    TAG,
    TEMPLATE,
    InlinePiece,
    PieceKind,
    TextRun,
    code_piece,
    has_words,
    photo_source,
    template_piece,
)
from vlmt.formats.limits import MAX_TAG_CHARACTERS
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, encodable, padded_like, trimmed
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.text.html_tags import TRANSLATED_ATTRIBUTES, VERBATIM, VOID

_INLINE = PAIRED_TAGS | {"br", "img", "wbr"}
_HEADINGS = {f"h{level}" for level in range(1, 7)}
# Elements whose end tag may be left out, with the start tags that then end them.
_ENDED_BY = {
    "p": {"p", "div", "ul", "ol", "dl", "table", "figure", "section", "blockquote", "pre", *_HEADINGS},
    **dict.fromkeys(["td", "th"], frozenset({"td", "th", "tr"})),
    **dict.fromkeys(["dt", "dd"], frozenset({"dt", "dd"})),
    **{name: {name} for name in ("li", "tr", "option")},
}
_READ_META = re.compile(r"(?:og:|twitter:)?(?:title|description|image:alt)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/>=]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_TAG_OR_SIGN = re.compile(rf"{TAG.pattern}|<|&(?!#?\w{{1,30}};)")


class HtmlToken(NamedTuple):
    kind: Literal["start", "empty", "end", "text", "other"]
    name: str
    attributes: dict[str, str]
    start: int = 0
    raw: str = ""
    line: int = 1


def declared_encoding(head: bytes) -> str | None:
    found = re.search(rb"""(?i)<meta\b[^<>]*?\bcharset\s*=\s*["']?([\w-]+)""", head)
    name = found[1].decode().lower() if found else None
    # As browsers read these labels.
    return {"iso-8859-1": "cp1252", "latin1": "cp1252", "utf-16": "utf-8", None: None}.get(name, name)


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    file.check()
    return html_slots(html_tokens(file.blocks(), file.name), file.codec)


def html_tokens(blocks: Iterable[str], file: str, start: int = 0, line: int = 1) -> Iterator[HtmlToken]:
    """Each character belongs to one token."""
    parser = _Tokenizer(start, line)
    try:
        for block in blocks:
            parser.feed(block)
            if len(parser.rawdata) > MAX_TAG_CHARACTERS:
                raise VlmtError(f"{file} has a tag or a script over the limit of {MAX_TAG_CHARACTERS:,} characters.")
            yield from parser.tokens
            parser.tokens.clear()
        parser.close()
    except (AssertionError, ValueError) as error:  # what the parser raises for <![word[ and for &#999…9;
        raise VlmtError(f"{file} is not readable HTML, from line {parser.line} on: mend it.") from error
    yield from parser.tokens


class _Tokenizer(HTMLParser):
    def __init__(self, start: int, line: int) -> None:
        super().__init__()
        self.tokens: list[HtmlToken] = []
        self.line, self._start = line, start
        self._seen: HtmlToken | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in reversed(attrs)}
        self._seen = HtmlToken("empty" if tag in VOID else "start", tag, attributes)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._seen = HtmlToken("empty", tag, {name: value or "" for name, value in reversed(attrs)})

    def handle_endtag(self, tag: str) -> None:
        self._seen = HtmlToken("end", tag, {})

    def handle_data(self, data: str) -> None:
        self._seen = HtmlToken("text", "", {})

    def updatepos(self, i: int, j: int) -> int:
        """The parser calls this with each stretch that it has handled, which is the only way to its exact text."""
        if raw := self.rawdata[i:j]:
            seen = self._seen or HtmlToken("other", "", {})
            self.tokens.append(HtmlToken(seen.kind, seen.name, seen.attributes, self._start, raw, self.line))
            self._seen, self._start, self.line = None, self._start + len(raw), self.line + raw.count("\n")
        return j


def html_slots(tokens: Iterable[HtmlToken], codec: str) -> Iterator[Slot]:
    """A figure's texts wait for its end, since the caption may come before the image."""
    figures: list[tuple[list[Slot], list[str]]] = []
    for item in _slots_and_tags(tokens, codec):
        found: list[Slot] = []
        if isinstance(item, Slot):
            found = [item]
        elif item.name == "figure" and item.kind == "start":
            figures.append(([], []))
        elif item.name == "figure" and figures:
            found = _with_photo(*figures.pop())
        elif figures and (photo := _photo(item)):
            figures[-1][1].append(photo)
        if figures:
            figures[-1][0].extend(found)
        else:
            yield from found
    for figure in figures:
        yield from _with_photo(*figure)


def _with_photo(waiting: list[Slot], photos: list[str]) -> list[Slot]:
    photo = next(iter(photos), None)
    return [slot._replace(segments=[replace(s, photo=s.photo or photo) for s in slot.segments]) for slot in waiting]


def _slots_and_tags(tokens: Iterable[HtmlToken], codec: str) -> Iterator[Slot | HtmlToken]:
    elements = _OpenElements()
    run: list[InlinePiece] = []
    text: list[HtmlToken] = []  # the parser gives a long text in parts
    verbatim: list[HtmlToken] = []  # the element that is left alone; of a block, only its start tag
    escape = partial(escaped, codec=codec)
    level = 0
    for token in _with_end(tokens):
        key = elements.key
        left_level = elements.follow(token)
        if verbatim:
            ended = left_level <= level or not token.raw
            own = not ended or (token.kind == "end" and token.name == verbatim[0].name)
            verbatim += [token] if own and verbatim[0].name in _INLINE else []
            if ended:
                run += _verbatim_piece(verbatim)
                verbatim = []
            if own:
                continue
        if token.kind == "text":
            text.append(token)
            continue
        run += _text_pieces(text)
        text = []
        if token.name not in _INLINE:
            yield from TextRun(run, key, "html", escape).slots()
            run = []
        if token.kind == "start" and _is_verbatim(token):
            verbatim, level = [token], elements.depth - 1
            continue
        if token.name in _INLINE:
            run.append(tag_piece(token, codec))
        else:
            yield from _attribute_slots(token, codec)
        yield token


def _with_end(tokens: Iterable[HtmlToken]) -> Iterator[HtmlToken]:
    yield from tokens
    yield HtmlToken("other", "", {})


class _OpenElements:
    def __init__(self) -> None:
        self._stack: list[tuple[str, str, str]] = []  # each name, with the nearest id and the nearest block's name
        self._counts = Counter[str]()

    @property
    def depth(self) -> int:
        return len(self._stack)

    @property
    def key(self) -> str:
        return "\t".join(self._stack[-1][1:]) if self._stack else "\t"

    def follow(self, token: HtmlToken) -> int:
        """Returns how many elements stay open once the token has closed what it closes."""
        top = self._stack[-1][0] if self._stack else ""
        if token.kind == "end":
            self._close(token.name)
        elif token.kind == "start" and token.name in _ENDED_BY.get(top, ()):
            self._close(top)
        level = self.depth
        if token.kind == "start":
            _, anchor, block = self._stack[-1] if self._stack else ("", "", "")
            inline = token.name in _INLINE
            anchor, block = (anchor, block) if inline else (token.attributes.get("id", anchor), token.name)
            self._stack.append((token.name, anchor, block))
            self._counts[token.name] += 1
        return level

    def _close(self, name: str) -> None:
        closed = ""
        while self._counts[name] and closed != name:
            closed = self._stack.pop()[0]
            self._counts[closed] -= 1


def _is_verbatim(token: HtmlToken) -> bool:
    # On the whole page, these only turn off a browser's own translation.
    marked = token.attributes.get("translate", "").lower() == "no" or "notranslate" in token.attributes.get("class", "")
    return token.name in VERBATIM or (marked and token.name not in ("html", "body"))


def _verbatim_piece(tokens: list[HtmlToken]) -> list[InlinePiece]:
    first, text = tokens[0], "".join(token.raw for token in tokens if token.kind == "text")
    raw = "".join(token.raw for token in tokens)
    return [code_piece(first.start, raw, first.line, text)] if first.name in _INLINE else []


def _text_pieces(tokens: list[HtmlToken]) -> Iterator[InlinePiece]:
    if not tokens:
        return
    start, line = tokens[0].start, tokens[0].line
    for number, raw in enumerate(re.split(f"(\ufeff|{TEMPLATE.pattern})", "".join(token.raw for token in tokens))):
        if raw == "\ufeff":
            yield InlinePiece("void", start, raw, line)
        elif raw:
            yield template_piece(start, raw, line) if number % 2 else InlinePiece("text", start, raw, line)
        start, line = start + len(raw), line + raw.count("\n")


def tag_piece(token: HtmlToken, codec: str) -> InlinePiece:
    kind: PieceKind = "open" if token.kind == "start" else "close" if token.kind == "end" else "void"
    target = token.attributes.get("href") or token.attributes.get("src") or ""
    # An embedded picture would put the segment over its limit.
    stand_in = "<x/>" if kind == "void" and target.startswith("data:") else None
    own = list(_attribute_slots(token, codec))
    return InlinePiece(kind, token.start, token.raw, token.line, token.name, stand_in, _photo(token), own)


def _photo(token: HtmlToken) -> str | None:
    sources = (photo_source(token.attributes.get(name)) for name in ("data-src", "src"))  # the first is a lazy loader's
    return next(filter(None, sources), None) if token.name == "img" else None


def _attribute_slots(token: HtmlToken, codec: str) -> Iterator[Slot]:
    given = token.attributes
    if not given or _is_verbatim(token):
        return
    wanted = set(TRANSLATED_ATTRIBUTES) if token.name != "link" else set()  # a link's title names a style sheet
    if token.name == "meta" and _READ_META.fullmatch(given.get("name") or given.get("property") or ""):
        wanted.add("content")
    if token.name == "input" and given.get("type") in ("submit", "button", "reset") and "name" not in given:
        wanted.add("value")
    owner = next((given[name][:200] for name in ("id", "src", "href", "name", "property") if name in given), "")
    for found in _ATTRIBUTE.finditer(token.raw) if wanted & given.keys() else ():
        name, written = found[1].lower(), found[2]
        quote = written[0] if written[0] in "\"'" else ""
        value = html.unescape(written[1:-1] if quote else written)
        if name in wanted and has_words(value) and not re.search(r"\{[{%]", value):
            line = token.line + token.raw.count("\n", 0, found.start())
            text = trimmed(re.sub(f"[{SPACE}]+", " ", value))
            segment = Segment(text, f"line {line}, {name}", f"{owner}\t{token.name}@{name}", photo=_photo(token))
            yield Slot([segment], _attribute_fill(token.start + found.start(2), written, value, quote or '"', codec))


def _attribute_fill(start: int, written: str, value: str, quote: str, codec: str) -> Callable[[str], list[Edit]]:
    def fill(translation: str) -> list[Edit]:
        text = html.escape(padded_like(value, " ".join(translation.splitlines())), False)
        text = text.replace(quote, html.escape(quote))
        return [Edit(start, start + len(written), quote + encodable(text, codec) + quote)]

    return fill


def escaped(text: str, codec: str) -> str:
    """Inline tags and entities stay markup. Any other ``<`` or ``&`` is text."""
    kept = _TAG_OR_SIGN.sub(lambda m: m[0] if (m["tag"] or "").lower() in _INLINE else html.escape(m[0], False), text)
    return encodable(kept, codec)
