"""HTML, Markdown, BBCode and other ``codes``: the texts in a row, and the row again round their translations.

Each tag becomes a slot, and entities become their characters. Filling escapes the translations
and gives the tags back as they were written, so a translation can add no markup.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import NamedTuple

from vlmt_common.text.codes import ATTRIBUTE_LIST, Code, find_codes, is_path
from vlmt_common.text.html_tags import VOID, is_icon, is_verbatim, translated_attributes
from vlmt_common.text.marks import MASK, Half, Role


class SlotKind(str, Enum):
    """A slot is one of these noncharacters, a number, and ``SLOT_END``. The two of a pair share their number."""

    OPEN = "\ufdd0"
    CLOSE = "\ufdd1"
    ORNAMENT = "\ufdd2"
    WORD = "\ufdd3"
    BLOCK = "\ufdd4"
    LINE = "\ufdd5"  # <br>, which may or may not end a sentence
    SPACE = "\ufdd6"  # white space that HTML reads as one space
    VARIABLE = "\ufdd8"  # a word that may be a count

    @property
    def role(self) -> Role:
        breaks = self in (SlotKind.BLOCK, SlotKind.LINE)
        return Role.BREAK if breaks else Role.WORD if self in (SlotKind.WORD, SlotKind.VARIABLE) else Role.ORNAMENT


SLOT_END = "\ufdd7"
SLOT = re.compile(f"[\ufdd0-\ufdd6\ufdd8][0-9]+{SLOT_END}")

_BLOCKS = frozenset(
    "address article aside blockquote body caption dd details div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form h1 h2 h3 h4 h5 h6 head header hr html legend li main nav ol optgroup option p pre script "
    "section select style summary table tbody td textarea tfoot th thead title tr ul".split()
)
_CONTROLS = ("button", "label")  # like a shortcode, each stands by itself unless a sentence runs through it
_RUNS_IN = re.compile(r"[\w,] \Z")
_RUNS_ON = re.compile(r" [a-z]|[,.!?]")
# XLIFF's empty tags: those that stand for the two of a pair, which Angular tells by their ids, and variables.
_XLIFF_HALF = re.compile(
    r'<(?:\w+:)?(?:(?:bpt|bx|sc|(?P<end>ept|ex|ec)) |(?:x|ph) id="(?:START|(?P<close>CLOSE))_).*/>'
)
_XLIFF_VARIABLE = re.compile(r'<(?:\w+:)?(?:x|ph) id="(?!TAG_)(?P<line>LINE_BREAK)?[^"]*"/>')
_ATTRIBUTE = re.compile(r"""([^\s/>=]+)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
# In plain text, "a <b and c> d" has no tag.
_SURELY_A_TAG = re.compile(r"</?[a-z][\w:.-]*(?:\s[^<>=]*=.*|\s*/)?>|<!.*>", re.IGNORECASE | re.DOTALL)
_ANY_MARKUP = re.compile(r"[<>&{\[*_~\\$|`\x1b›»\ufdd0-\ufdd8]|::")
_ENTITY = re.compile("&#?[0-9A-Za-z]{1,31};?|[\ufdd0-\ufdd8]")
_SPACES = re.compile(r"[ \t\r\n\f]+")
_TARGET = r"""\]\((?:[^\s()\[\]]|\([^\s()]{0,200}\))+(?: "[^"\n]*")?\)|\]\[[\w .-]{1,60}\]"""
_TARGET = rf"(?:{_TARGET})(?:{ATTRIBUTE_LIST})?|\]{ATTRIBUTE_LIST}"
_MARKDOWN_IMAGE = re.compile(rf"(!\[)([^\[\]\n\ufdd7]*)({_TARGET})")
_PAIRS = (
    re.compile(r"(?P<open>\[(?P<name>[biu]|url)(?:=[^\s\[\]]*)?\])(?P<text>[^\[\]]+)(?P<close>\[/(?P=name)\])", re.I),
    re.compile(r"(?P<open><(?P<name>\d{1,2})>)(?P<text>[^<>]+)(?P<close></(?P=name)>)"),  # react-i18next's
    re.compile(rf"(?P<open>\[)(?P<text>[^\[\]]+)(?P<close>{_TARGET})"),
    *(
        re.compile(
            rf"(?<![^\s(\"“{SLOT_END}])(?P<open>{sign})(?P<text>[^\s{each}](?:[^\n{each}]*[^\s{each}])?)"
            rf"(?P<close>(?P=open)(?:{ATTRIBUTE_LIST})?)(?![\w{each}])"
        )
        for each, sign in (("*", r"\*{1,3}"), ("_", "_{1,3}"), ("~", "~~"))
    ),
)


def half_of(slot: str) -> Half | None:
    return Half(slot[1:], slot[0] == SlotKind.OPEN) if slot[0] in (SlotKind.OPEN, SlotKind.CLOSE) else None


class _Field(NamedTuple):
    """A text inside a tag."""

    number: int  # in Markup.texts
    written: str
    write: Callable[[str], str]


class Markup:
    """``is_html`` is for a text that is known to be HTML. In any other, markup is recognised where it is plain."""

    def __init__(self, source: str, is_html: bool = False) -> None:
        self.texts = [source]
        self._source, self._is_html = source, is_html
        self._slots: dict[str, Sequence[str | _Field]] = {}
        self._escapes: dict[int, str] = {}
        if is_html or _ANY_MARKUP.search(source):
            self.texts[0] = self._read()

    @property
    def is_escaped(self) -> bool:
        """Whether "&" is written as an entity here."""
        return ord("&") in self._escapes

    def as_written(self, text: str) -> str:
        return self.filled(text, self.texts)

    def filled(self, body: str, translations: Sequence[str]) -> str:
        """The first of ``texts``, or a part of it, with its tags. Those get their own texts from ``translations``."""

        def written(part: str | _Field) -> str:
            if isinstance(part, str):
                return part
            translation = translations[part.number]
            return part.written if translation == self.texts[part.number] else part.write(translation)

        body = body.translate(self._escapes) if self._escapes else body
        return SLOT.sub(lambda slot: "".join(map(written, self._slots.get(slot[0], ()))), body)

    def _read(self) -> str:
        source = self._source
        found = [*find_codes(source), *(_Tags(source, self._is_html).found if "<" in source else ())]
        tags = list(_whole_elements(_outermost(found)))
        edges = [0, *(place for tag in tags for place in (tag.start, tag.end)), len(source)]
        runs = [source[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        partners = _partners(tags)
        literal = set(_ENTITY.sub(lambda match: "" if match[0][-1] == ";" else match[0], "".join(runs)))
        if self._is_html or any(tags[index].name[0].isalpha() for index in partners):
            self._escapes = {ord(each): html.escape(each) for each in "&<>" if self._is_html or each not in literal}
        if "\\," in source and is_path(source):
            self._escapes[ord(",")], runs = "\\,", [run.replace("\\,", ",") for run in runs]
        partners |= _comment_pairs(source, tags, runs)
        parts, numbers = [self._text(runs[0], literal)], {}
        for index, (tag, run) in enumerate(zip(tags, runs[1:], strict=True)):
            numbers[index] = len(self._slots)
            first, last = sorted((index, partners.get(index, index)))
            in_sentence = bool(_RUNS_IN.search(runs[first][-2:]) or _RUNS_ON.match(runs[last + 1]))
            kind = _kind(tag, None if first == last else index == first, in_sentence)
            number = numbers[first] if kind is SlotKind.CLOSE else None
            parts += [self._slot(kind, self._tag_parts(tag), number), self._text(run, literal)]
        return "".join(parts) if self._is_html else self._without_markdown("".join(parts))

    def _slot(self, kind: SlotKind, parts: Sequence[str | _Field], number: int | None = None) -> str:
        slot = f"{kind.value}{len(self._slots) if number is None else number}{SLOT_END}"
        self._slots[slot] = parts
        return slot

    def _field(self, text: str, written: str, write: Callable[[str], str]) -> _Field:
        self.texts.append(re.sub("[\ufdd0-\ufdd8]", "", text))
        return _Field(len(self.texts) - 1, written, write)

    def _text(self, run: str, literal: set[str]) -> str:
        def decoded(match: re.Match[str]) -> str:
            entity, character = match[0], html.unescape(match[0])
            if entity[0] == "&" and entity[-1] != ";" and not (self._is_html and len(character) == 1):
                return entity
            # Plain text may have a character both ways, and a link's "&" must stay bare.
            both_ways = character in "&<>" and character in literal and not self._is_html
            if entity[0] != "&" or len(character) != 1 or both_ways:
                return self._slot(SlotKind.ORNAMENT, [entity])
            if character not in literal and character not in "'\" \n":  # those need no entity outside a tag
                self._escapes.setdefault(ord(character), entity)
            return character

        def spaced(match: re.Match[str]) -> str:
            if not match[0].strip(" "):
                return match[0]
            return " " if match.start() and match.end() < len(match.string) else self._slot(SlotKind.SPACE, [match[0]])

        text = _ENTITY.sub(decoded, run)
        return _SPACES.sub(spaced, text) if self._is_html else text

    def _tag_parts(self, tag: Code) -> list[str | _Field]:
        written = self._source[tag.start : tag.end]
        if tag.verbatim or tag.closes or not tag.name[:1].isalpha():
            return [written]
        parts: list[str | _Field] = []
        done = 0
        for match in _ATTRIBUTE.finditer(written, len(tag.name) + 1):
            if match[1].lower() in translated_attributes(tag.name) and match[2]:
                quote = match[2][0] if match[2][0] in "\"'" else ""
                text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), match[2].strip(quote))
                parts += [written[done : match.start(2)], self._field(text, match[2], _QUOTED[quote or '"'])]
                done = match.end(2)
        return [*parts, written[done:]]

    def _without_markdown(self, text: str) -> str:
        def image(match: re.Match[str]) -> str:
            alt = self._field(match[2], match[2], lambda text: re.sub(r"[\[\]]", "", text))
            return self._slot(SlotKind.ORNAMENT, [match[1], alt, self.as_written(match[3])])

        def pair(match: re.Match[str]) -> str:
            number = len(self._slots)
            opening, closing = (self.as_written(match[each]) for each in ("open", "close"))
            return self._slot(SlotKind.OPEN, [opening]) + match["text"] + self._slot(SlotKind.CLOSE, [closing], number)

        text = _MARKDOWN_IMAGE.sub(image, text)
        for pattern in _PAIRS:
            text = pattern.sub(pair, text)
        return text


_QUOTED: dict[str, Callable[[str], str]] = {
    '"': lambda text: '"' + html.escape(text, quote=False).replace('"', "&quot;") + '"',
    "'": lambda text: "'" + html.escape(text, quote=False).replace("'", "&#39;") + "'",
}


class _Tags(HTMLParser):
    def __init__(self, source: str, is_html: bool) -> None:
        super().__init__()
        self.found: list[Code] = []
        self._source, self._is_html, self._lower = source, is_html, source.lower()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
        # Only places are wanted, and the parser raises for "<![word[" and for "&#999…9;". Without an end, a tag makes
        # it search the rest again for each "<".
        self.feed(source[: source.rfind(">") + 1].replace("<![", "<!_").replace("&", "_"))
        self.close()

    def set_cdata_mode(self, elem: str, **options: bool) -> None:
        if f"</{elem}" in self._lower:  # a text may just mention <script>
            super().set_cdata_mode(elem, **options)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        start, written = self._place(), self.get_starttag_text() or ""
        attributes = {name: value or "" for name, value in attrs}
        code = Code(start, start + len(written), tag, verbatim=is_verbatim(tag, attributes))
        if half := _XLIFF_HALF.fullmatch(written):
            code = code._replace(name="bpt", closes=bool(half["end"] or half["close"]))
        elif variable := _XLIFF_VARIABLE.fullmatch(written):
            code = code._replace(kind="LINE" if variable["line"] else "VARIABLE")
        self._add(code._replace(kind="ORNAMENT") if is_icon(tag, attributes) else code)

    handle_startendtag = handle_starttag

    def handle_endtag(self, tag: str) -> None:
        start = self._place()
        self._add(Code(start, self._source.find(">", start) + 1, tag, closes=True))

    def handle_comment(self, data: str) -> None:
        start = self._place()
        opening = len("<!--") if self._source.startswith("<!--", start) else len("<!")
        self._add(Code(start, self._source.find(">", start + opening + len(data)) + 1))

    handle_decl = handle_pi = handle_comment  # type: ignore[assignment]

    def _place(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _add(self, tag: Code) -> None:
        written = self._source[tag.start : tag.end]
        in_order = bool(written) and tag.start >= (self.found[-1].end if self.found else 0)
        if in_order and (self._is_html or (_SURELY_A_TAG.fullmatch(written) and written.lower() != MASK)):
            self.found.append(tag)


def _outermost(codes: Sequence[Code]) -> list[Code]:
    """In order, without those that begin inside another, as a shortcode in a tag's attribute does."""
    apart: list[Code] = []
    for code in sorted(codes, key=lambda each: (each.start, -each.end)):
        if not apart or code.start >= apart[-1].end:
            apart.append(code)
    return apart


def _whole_elements(tags: Sequence[Code]) -> Iterator[Code]:
    """An element that is not to be translated becomes one tag, with all that it holds."""
    ends: dict[int, int] = {}
    unclosed: dict[str, list[int]] = {}
    for index, tag in enumerate(tags):
        if not tag.closes:
            unclosed.setdefault(tag.name, []).append(index)
        elif unclosed.get(tag.name):
            ends[unclosed[tag.name].pop()] = tag.end
    done = 0
    for index, tag in enumerate(tags):
        if tag.start >= done:
            whole = tag._replace(end=ends[index]) if tag.verbatim and index in ends and tag.name not in VOID else tag
            done = whole.end
            yield whole


def _partners(tags: Sequence[Code]) -> dict[int, int]:
    """Each tag's other half, where the two are well nested."""
    partners: dict[int, int] = {}
    stack: list[int] = []
    depths: dict[str, int] = {}
    for index, tag in enumerate(tags):
        if not tag.closes and tag.name and tag.name not in VOID and not (tag.verbatim or tag.kind):
            stack.append(index)
            depths[tag.name] = depths.get(tag.name, 0) + 1
        while tag.closes and depths.get(tag.name):
            opening = stack.pop()
            depths[tags[opening].name] -= 1
            if tags[opening].name == tag.name:
                partners |= {opening: index, index: opening}
                break
    return partners


def _comment_pairs(source: str, tags: Sequence[Code], runs: Sequence[str]) -> dict[int, int]:
    """React writes an empty comment on each side of a value."""
    pairs: dict[int, int] = {}
    for index, both in enumerate(pairwise(tags)):
        are_empty = all(source[each.start : each.end] == "<!-- -->" for each in both)
        if are_empty and index not in pairs and re.fullmatch(r"\w(?:[^.!?]{0,40}\w)?", runs[index + 1]):
            pairs |= {index: index + 1, index + 1: index}
    return pairs


def _kind(tag: Code, opens: bool | None, in_sentence: bool) -> SlotKind:
    """``opens`` is None for a tag without a partner."""
    is_shortcode = tag.name.startswith("[")
    if tag.kind:
        return SlotKind[tag.kind]
    if tag.name in _BLOCKS or ((is_shortcode or tag.name in _CONTROLS) and not in_sentence):
        return SlotKind.BLOCK
    if tag.name == "br":
        return SlotKind.LINE
    if opens is not None:
        return SlotKind.OPEN if opens else SlotKind.CLOSE
    is_word = (tag.verbatim and tag.name not in VOID) or (is_shortcode and not tag.closes)
    return SlotKind.WORD if is_word else SlotKind.ORNAMENT
