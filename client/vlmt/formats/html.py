"""HTML: the text between block tags, and the attributes that people read."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from typing import Literal, NamedTuple, TypeVar

from vlmt.formats.inline import (
    INLINE_TAGS,
    SPACE,
    TAG,
    TEMPLATE,
    InlinePiece,
    PieceKind,
    TextRun,
    code_piece,
    comment_piece,
    has_words,
    mark_piece,
    photo_source,
    template_piece,
)
from vlmt.formats.limits import MAX_TAG_CHARACTERS
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, check_size, encodable, padded_like, trimmed
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code, language_tag
from vlmt_common.text.html_tags import VOID, is_icon, is_verbatim, translated_attributes

_HEADINGS = {f"h{level}" for level in range(1, 7)}
# Elements whose end tag may be left out, with the start tags that then end them.
_ENDED_BY = {
    "p": {"p", "div", "ul", "ol", "dl", "table", "figure", "section", "blockquote", "pre", *_HEADINGS},
    **dict.fromkeys(["td", "th"], frozenset({"td", "th", "tr"})),
    **dict.fromkeys(["dt", "dd"], frozenset({"dt", "dd"})),
    **{name: {name} for name in ("li", "tr")},
    "option": {"option", "optgroup"},
}
_READ_META = re.compile(r"(?:og:|twitter:)?(?:title|description|image:alt)", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<=[\s"'/])([^\s"'/>=]+)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)""")
_TAG_OR_SIGN = re.compile(rf"{TAG.pattern}|<|&(?!#?\w{{1,30}};)")


class HtmlToken(NamedTuple):
    kind: Literal["start", "empty", "end", "text", "comment", "other"]
    name: str
    attributes: dict[str, str]
    start: int = 0
    raw: str = ""
    line: int = 1


T = TypeVar("T")
_END = HtmlToken("other", "", {})  # of the page, or of a stretch that is translated


def declared_encoding(head: bytes) -> str | None:
    head = re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", head)
    found = re.search(rb"""(?i)<meta\b[^<>]*?\bcharset\s*=\s*["']?([\w-]+)""", head)
    name = found[1].decode().lower() if found else None
    # As browsers read these labels.
    return {"iso-8859-1": "cp1252", "latin1": "cp1252", "utf-16": "utf-8", None: None}.get(name, name)


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    file.check()
    return html_slots(html_tokens(file.blocks(), file.name), file, options.language)


def html_tokens(blocks: Iterable[str], file: str, start: int = 0, line: int = 1) -> Iterator[HtmlToken]:
    """Each character belongs to one token."""
    parser, end = _Tokenizer(start, line), start
    try:
        for block in _with_last(blocks, ""):
            parser.feed(block) if block else parser.close()
            end += len(block)
            if max([end - parser.start, *(len(token.raw) for token in parser.tokens)]) > MAX_TAG_CHARACTERS:
                raise VlmtError(f"{file} has a tag or a script over the limit of {MAX_TAG_CHARACTERS:,} characters.")
            yield from parser.tokens
            parser.tokens.clear()
    except (AssertionError, ValueError) as error:  # what the parser raises for <![word[ and for &#999…9;
        raise VlmtError(f"{file} is not readable HTML, from line {parser.line} on: mend it.") from error


class _Tokenizer(HTMLParser):
    def __init__(self, start: int, line: int) -> None:
        super().__init__()
        self.tokens: list[HtmlToken] = []
        self.line, self.start = line, start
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

    def handle_comment(self, data: str) -> None:
        self._seen = HtmlToken("comment", "", {})

    def parse_pi(self, i: int) -> int:
        """HTML would end PHP's code at its first ">"."""
        if not self.rawdata.startswith(("<?php", "<?="), i):
            return super().parse_pi(i)
        self._seen, end = HtmlToken("comment", "", {}), self.rawdata.find("?>", i)
        return end + 2 if end > 0 else -1

    def updatepos(self, i: int, j: int) -> int:
        """The parser calls this with each stretch that it has handled, which is the only way to its exact text."""
        if raw := self.rawdata[i:j]:
            seen = self._seen or HtmlToken("other", "", {})
            self.tokens.append(HtmlToken(seen.kind, seen.name, seen.attributes, self.start, raw, self.line))
            self._seen, self.start, self.line = None, self.start + len(raw), self.line + raw.count("\n")
        return j


def html_slots(tokens: Iterable[HtmlToken], file: InputFile, language: str | None = None) -> Iterator[Slot]:
    """A figure's texts wait for its end, since the caption may come before the image."""
    figures: list[tuple[list[Slot], list[tuple[bool, str]]]] = []
    for item in _slots_and_tags(tokens, file, language):
        found: list[Slot] = []
        if isinstance(item, Slot):
            found = [item]
        elif item.name == "figure" and item.kind == "start":
            figures.append(([], []))
        elif item.name == "figure" and figures:
            found = _with_photo(*figures.pop())
        elif figures and (photo := _photo(item)):
            figures[-1][1].append((item.name != "img", photo))
        if figures:
            figures[-1][0].extend(found)
        else:
            yield from found
    for figure in figures:
        yield from _with_photo(*figure)


def _with_photo(waiting: list[Slot], photos: list[tuple[bool, str]]) -> list[Slot]:
    """The first of an ``img``, else of a ``source``."""
    photo = min(photos, key=lambda each: each[0])[1] if photos else None
    return [slot._replace(segments=[replace(s, photo=s.photo or photo) for s in slot.segments]) for slot in waiting]


def _slots_and_tags(tokens: Iterable[HtmlToken], file: InputFile, language: str | None) -> Iterator[Slot | HtmlToken]:
    run: list[InlinePiece] = []
    text: list[HtmlToken] = []  # the parser gives a long text in parts
    escape, block, size, own_language = partial(escaped, codec=file.codec), _END, 0, ""
    for token, key in _translatable(tokens):
        if isinstance(token, HtmlToken) and token.kind == "text":
            text.append(token)
            check_size(size := size + len(token.raw), file.name, (run or text)[0].line)
            continue
        run += _text_pieces(text)
        text, size = [], size + 10  # so that tags alone reach the limit too
        if isinstance(token, InlinePiece):
            run.append(token)
        elif token.kind == "comment":
            run.append(comment_piece(token.start, token.raw, token.line))
        elif token.name in INLINE_TAGS:
            run.append(tag_piece(token, file.codec))
            yield token
        else:
            yield from _option_value(block, run)
            yield from TextRun(run, key, "html", escape).slots()
            run, block, size = [], token, 0
            own_language = own_language or token.attributes.get("lang", "") * (token.name in ("html", "body"))
            yield from _attribute_slots(token, file.codec, _new_language(token, own_language, language))
            yield token


def _translatable(tokens: Iterable[HtmlToken]) -> Iterator[tuple[HtmlToken | InlinePiece, str]]:
    """Each token with the key of the text before it. An element that is left alone is one piece, or a boundary."""
    elements = _OpenElements()
    verbatim: list[HtmlToken] = []  # the element that is left alone; of a block, only its start tag
    outer: list[tuple[list[HtmlToken], int, int]] = []  # those that translate="yes" has interrupted, and where
    level = 0
    for token in _with_last(tokens, _END):
        key = elements.key
        left_level = elements.follow(token)
        while outer and not verbatim and left_level <= outer[-1][2]:
            verbatim, level, _ = outer.pop()
            yield _END, key
        if verbatim:
            first, ended = verbatim[0], left_level <= level or token is _END
            own = not ended or (token.kind == "end" and token.name == first.name)
            is_marked_block = first.name not in INLINE_TAGS and not is_verbatim(first.name, {})
            if is_marked_block and not ended and token.kind == "start" and token.attributes.get("translate") == "yes":
                outer.append((verbatim, level, left_level))
                verbatim, own = [], False
            verbatim += [token] if own and first.name in INLINE_TAGS else []
            if ended:
                yield _verbatim_piece(verbatim) if first.name in INLINE_TAGS else _END, key
                verbatim = []
            if own:
                continue
        if token.kind == "start" and is_verbatim(token.name, token.attributes):
            verbatim, level = [token], elements.depth - 1
            if token.name not in INLINE_TAGS:
                yield _END, key
        else:
            yield token, key


def _with_last(items: Iterable[T], last: T) -> Iterator[T]:
    yield from items
    yield last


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
            inline = token.name in INLINE_TAGS
            anchor, block = (anchor, block) if inline else (token.attributes.get("id", anchor), token.name)
            self._stack.append((token.name, anchor, block))
            self._counts[token.name] += 1
        return level

    def _close(self, name: str) -> None:
        closed = ""
        while self._counts[name] and closed != name:
            closed = self._stack.pop()[0]
            self._counts[closed] -= 1


def _verbatim_piece(tokens: list[HtmlToken]) -> InlinePiece:
    first, text = tokens[0], "".join(token.raw for token in tokens if token.kind == "text")
    raw = "".join(token.raw for token in tokens)
    if is_icon(first.name, first.attributes):
        return mark_piece(first.start, raw, first.line)
    return code_piece(first.start, raw, first.line, text)


def _option_value(option: HtmlToken, run: list[InlinePiece]) -> Iterator[Slot]:
    """Without a value, a form submits the option's text."""
    if (option.name, option.kind) == ("option", "start") and "value" not in option.attributes:
        text = re.sub(f"[{SPACE}]+", " ", "".join(piece.raw for piece in run if piece.kind != "void")).strip(SPACE)
        if has_words(text):
            end = option.start + len(option.raw) - 1
            yield Slot([], list, [Edit(end, end, ' value="' + text.replace('"', "&quot;") + '"')])


def _new_language(token: HtmlToken, own: str, language: str | None) -> dict[str, str]:
    """The new values of the attributes that name the page's own language."""
    given = token.attributes
    if not (language and given):
        return {}
    if token.name == "meta" and (given.get("property") or given.get("name")) == "og:locale":
        import langcodes

        likely = langcodes.get(language_tag(language)).maximize()
        return {"content": f"{likely.language}_{likely.territory}"}
    if token.name == "meta" and given.get("http-equiv", "").lower() == "content-language":
        return {"content": language_tag(language)}
    names = [name for name in ("lang", "xml:lang") if re.fullmatch(r"[\w-]+", given.get(name, ""))]
    return {
        name: language_tag(language)
        for name in names
        if language_code(given[name]) == language_code(own or given[name])
    }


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
    # Those with "data-" are a lazy loader's. A srcset lists addresses, each with its size.
    given = token.attributes if token.name in ("img", "source") else {}
    sources = [given.get(name) for name in ("data-src", "src") if token.name == "img"]
    sources += (re.split(r",?(?:\s|$)", given.get(name, "").strip())[0] for name in ("data-srcset", "srcset"))
    return next(filter(None, map(photo_source, sources)), None)


def _attribute_slots(token: HtmlToken, codec: str, changes: Mapping[str, str] = {}) -> Iterator[Slot]:
    given = token.attributes
    if not given or is_verbatim(token.name, given):
        return
    wanted = set(translated_attributes(token.name))
    if token.name == "meta" and _READ_META.fullmatch(given.get("name") or given.get("property") or ""):
        wanted.add("content")
    if token.name == "input" and given.get("type") in ("submit", "button", "reset") and "name" not in given:
        wanted.add("value")
    owner = next((given[name][:200] for name in ("id", "src", "href", "name", "property") if name in given), "")
    for found in _ATTRIBUTE.finditer(token.raw) if changes or wanted & given.keys() else ():
        name, written = found[1].lower(), found[2]
        quote = written[0] if written[0] in "\"'" else ""
        value = html.unescape(written[1:-1] if quote else written)
        if name in changes:
            yield Slot(
                [],
                list,
                [Edit(token.start + found.start(2), token.start + found.end(2), quote + changes[name] + quote)],
            )
        elif name in wanted and has_words(value) and not re.search(r"\{[{%]|<\?", value):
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
    kept = _TAG_OR_SIGN.sub(
        lambda m: m[0] if (m["tag"] or "").lower() in INLINE_TAGS else html.escape(m[0], False), text
    )
    return encodable(kept, codec)
