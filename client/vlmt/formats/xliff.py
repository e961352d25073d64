"""XLIFF 1.2 and 2.x: empty targets are filled, and marked for review."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from xml.sax.saxutils import escape

from vlmt.formats.bilingual import holds_another_language
from vlmt.formats.segment import (
    Approved,
    Edit,
    ReadOptions,
    Segment,
    Slot,
    UnfitTranslation,
    check_size,
    encodable,
    padded_like,
    trimmed,
)
from vlmt.formats.text import InputFile, spliced
from vlmt.formats.xml_tokens import NOT_IN_XML, XmlToken, with_attribute, xml_tokens
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_tag

_NATIVE_CODE = frozenset({"ph", "bpt", "ept", "it"})  # in 1.2 these hold the original's markup, which is not text
_UNTRANSLATED = frozenset({None, "new", "needs-translation", "initial"})
_APPROVED = frozenset({"reviewed", "signed-off", "final"})
_NEEDS_REVIEW = "vlmt:needs-review"
_TAG = re.compile(r"(</?[\w:-]+(?:\s[^<>]*)?/?>)")

Element = Sequence[XmlToken]  # from its start tag to its end tag


def declared_encoding(head: bytes) -> str | None:
    found = re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", head)
    # What could be read as ASCII is not UTF-16, whatever it says.
    return found[1].decode() if found and not found[1].lower().startswith(b"utf-16") else None


def source_language(file: InputFile) -> str | None:
    """That of its first ``file``."""
    for token in xml_tokens((block.encode() for block in file.blocks()), file.name):
        if token.kind == "start" and (token.value == "file" or "srcLang" in token.attributes):
            return token.attributes.get("srcLang") or token.attributes.get("source-language")
    return None


def slots(file: InputFile, options: ReadOptions) -> Iterator[Slot]:
    file.check()
    tokens = xml_tokens((block.encode() for block in file.blocks()), file.name)
    ancestors: list[XmlToken] = []
    foreign = False
    for token in tokens:
        if token.kind == "end":
            ancestors.pop()
        if token.kind != "start":
            continue
        if token.depth == 1 and token.value != "xliff":
            raise VlmtError(
                f"{file.name} is not XLIFF, for its root is <{token.value}>: export it as XLIFF 1.2 or 2.0."
            )
        version_1 = [*ancestors, token][0].attributes.get("version", "1").startswith("1")
        if token.value == ("trans-unit" if version_1 else "segment"):
            unit = _Unit(
                _element(token, _bounded(tokens, file, token.line)),
                ancestors,
                version_1,
                foreign,
                options.language,
                file.codec,
            )
            yield from unit.slots()
            continue
        ancestors.append(token)
        if (token.value, token.depth) == (("file", 2) if version_1 else ("xliff", 1)) and options.language:
            name = "target-language" if version_1 else "trgLang"
            foreign = holds_another_language(file, token.attributes.get(name), options.language)
            if foreign or not token.attributes.get(name):
                yield Slot([], list, [_set(token, {name: language_tag(options.language)})])


def _bounded(tokens: Iterator[XmlToken], file: InputFile, line: int) -> Iterator[XmlToken]:
    size = 0
    for token in tokens:
        check_size((size := size + len(token.value)) // 2, file.name, line)  # a unit has a source and a target
        yield token


@dataclass(frozen=True)
class _Unit:
    """A 1.2 trans-unit or a 2.x segment."""

    tokens: Element
    ancestors: Sequence[XmlToken]
    version_1: bool
    foreign: bool  # its target is in another language
    language: str | None
    codec: str

    def slots(self) -> Iterator[Slot]:
        path = [*self.ancestors, self.tokens[0]]
        # A segmented source has the marks that its target must have.
        source, target = self._child("seg-source") or self._child("source"), self._child("target")
        wanted = next(
            (each.attributes["translate"] for each in reversed(path) if "translate" in each.attributes), "yes"
        )
        if not source or wanted == "no" or not _words(source):
            return
        marks = (target[0] if target and self.version_1 else self.tokens[0]).attributes
        state = marks.get("state")
        approved = state in _APPROVED or (state == "translated" and marks.get("subState") != _NEEDS_REVIEW)
        may_be_a_copy = state in _UNTRANSLATED and self.tokens[0].attributes.get("approved") != "yes"
        key = "\t".join(each.attributes.get("original") or each.attributes.get("id") or "" for each in path[1:])
        segments, parts = [], []
        for mid, part, old in _parts(source, None if self.foreign else target):
            text = trimmed(_content(part)[0])
            written = trimmed(_content(old)[0]) if old and _words(old) else None
            if written == text and may_be_a_copy:  # as WPML and others begin
                written = None
            place = f"line {part[0].line}" + f", segment {mid}" * bool(mid)
            own = key + f"\t{mid}" * bool(mid)
            segments.append(Segment(text, place, own, has_id=True, translation=written, needs_review=not approved))
            parts.append((part, old))
        otherwise = []
        if self.foreign and target:
            otherwise = [self._unmarked(), Edit(target[0].start, target[-1].end, "")]
        yield Slot(segments, partial(self._fill, source, target, parts), otherwise)

    def _child(self, name: str) -> Element | None:
        tokens, depth = iter(self.tokens), self.tokens[0].depth + 1
        found = next(
            (token for token in tokens if (token.kind, token.value, token.depth) == ("start", name, depth)), None
        )
        return _element(found, tokens) if found else None

    def _unmarked(self) -> Edit:
        return _set(self.tokens[0], {"approved": None} if self.version_1 else {"state": None, "subState": None})

    def _check_length(self, text: str) -> None:
        """A limit in pixels is at least as many as the characters, and other units say nothing of them."""
        given = {
            name.rpartition(":")[2]: value
            for each in (*self.ancestors, self.tokens[0])
            for name, value in each.attributes.items()
        }
        unit, size = given.get("size-unit", "pixel"), len(text.encode())
        width = {"char": len(text), "glyph": len(text), "pixel": len(text), "byte": size}.get(unit, 0)
        for name, own in (("maxwidth", width), ("maxbytes", size), ("sizeRestriction", len(text))):
            limit = given.get(name, "").rpartition(",")[2]
            if re.fullmatch("[0-9]{1,9}", limit) and own > int(limit):
                raise UnfitTranslation(f"is {own} long, and its unit's {name} is {limit}: shorten it")

    def _written(self, source: Element, translation: str) -> str:
        text, tags = _content(source)
        content = padded_like(text, NOT_IN_XML.sub("", translation))
        self._check_length(html.unescape(_TAG.sub("", content)) if tags else content)
        in_cdata = any(token.raw == "<![CDATA[" for token in source) and not tags and "]]>" not in content
        if in_cdata and encodable(content, self.codec) == content:
            return f"<![CDATA[{content}]]>"
        return encodable(_with_tags(content, tags) if tags else escape(content), self.codec)

    def _fill(
        self,
        source: Element,
        target: Element | None,
        parts: Sequence[tuple[Element, Element | None]],
        *translations: str | None,
    ) -> list[Edit]:
        edits = (
            Edit(
                part[0].end - source[0].end,
                part[-1].start - source[0].end,
                self._written(part, new) if new else _inner(old or ()),
            )
            for (part, old), new in zip(parts, translations, strict=True)
        )
        content = "".join(spliced(iter([_inner(source)]), edits))
        prefix = source[0].prefix
        start = target[0].raw[:-1].removesuffix("/").rstrip() + ">" if target else f"<{prefix}target>"
        if target and self.language and "xml:lang" in target[0].attributes and self.foreign:
            start = with_attribute(start, "xml:lang", language_tag(self.language))
        approved = all(isinstance(each, Approved) for each in translations if each)
        if self.version_1:
            start = with_attribute(start, "state", "translated" if approved else "needs-review-translation")
            start, unit = (
                with_attribute(start, "state-qualifier", None if approved else "mt-suggestion"),
                self._unmarked(),
            )
        else:
            unit = _set(self.tokens[0], {"state": "translated", "subState": None if approved else _NEEDS_REVIEW})
        new = f"{start}{content}</{prefix}target>"
        if target:
            return [unit, Edit(target[0].start, target[-1].end, new)]
        before = "".join(token.raw for token in self.tokens if token.start < source[0].start)
        indent = "".join(re.findall(r"\r?\n[ \t]*\Z", before))
        return [unit, Edit(source[-1].end, source[-1].end, indent + new)]


def _element(start: XmlToken, tokens: Iterator[XmlToken]) -> Element:
    found = [start]
    while found[-1].kind != "end" or found[-1].depth != start.depth:
        found.append(next(tokens))
    return found


def _set(tag: XmlToken, attributes: dict[str, str | None]) -> Edit:
    raw = tag.raw
    for name, value in attributes.items():
        raw = with_attribute(raw, name, value)
    return Edit(tag.start, tag.end, raw)


def _inner(element: Element) -> str:
    return "".join(token.raw for token in element[1:-1])


def _parts(source: Element, target: Element | None) -> list[tuple[str, Element, Element | None]]:
    """A segmented source's segments, each with its id and its target. Else, the whole."""
    sources, targets = _segments(source), _segments(target or ())
    if not sources or (target and _words(target) and not targets):
        return [("", source, target)]
    return [(mid, each, targets.get(mid)) for mid, each in sources.items() if _words(each)]


def _segments(element: Element) -> dict[str, Element]:
    tokens = iter(element)
    starts = (each for each in tokens if each.value == "mrk" and each.attributes.get("mtype") == "seg")
    return {each.attributes.get("mid") or str(n): _element(each, tokens) for n, each in enumerate(starts, 1)}


def _words(element: Element) -> bool:
    """Whether it has text outside its codes."""
    text, tags = _content(element)
    return bool((_TAG.sub("", text) if tags else text).strip())


def _content(element: Element) -> tuple[str, list[tuple[str, str]]]:
    """The text, and each inline tag as the text shows it and as the file has it. With tags, the text is escaped."""
    parts, tags = [], []
    tokens = iter(element[1:-1])
    for token in tokens:
        if token.kind == "text":
            parts.append(escape(token.value))
        elif token.kind in ("start", "end") and token.raw:
            shown, raw = " ".join(token.raw.split()), token.raw
            protected = token.attributes.get("mtype") == "protected" or token.attributes.get("translate") == "no"
            if token.kind == "start" and (token.value in _NATIVE_CODE or protected or token.raw.endswith("/>")):
                raw = "".join(each.raw for each in _element(token, tokens))
            if token.kind == "start":  # attributes can hold the original's markup too
                ending = ">" if raw == token.raw and not raw.endswith("/>") else "/>"
                identity = token.attributes.get("id") or token.attributes.get("mid") or ""
                name = "br" if token.attributes.get("ctype") == "lb" else token.value
                # An "x" or a "ph" is read as a variable, and one that holds a tag is none.
                name = "it" if name == "ph" and re.match(r"<[^>]*>(?:&lt;|<!\[CDATA\[<)", raw) else name
                name = "x" if protected else name
                shown = f'<{token.prefix}{name} id="{html.escape(identity)}"{ending}'
            parts.append(shown)
            tags.append((shown, raw))
    return "".join(parts) if tags else html.unescape("".join(parts)), tags


def _with_tags(translation: str, tags: list[tuple[str, str]]) -> str:
    originals: dict[str, list[str]] = {}
    for shown, raw in reversed(tags):
        originals.setdefault(shown, []).append(raw)
    parts = _TAG.split(translation)
    if Counter(part for part in parts if part in originals) != Counter(shown for shown, _ in tags):
        raise UnfitTranslation("does not have the inline tags of its source")
    content = "".join(originals[part].pop() if part in originals else escape(html.unescape(part)) for part in parts)
    try:
        list(xml_tokens([f"<a>{content}</a>".encode()], ""))
    except VlmtError as error:
        raise UnfitTranslation("has its inline tags in an impossible order") from error
    return content
