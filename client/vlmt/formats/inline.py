"""Running text with inline markup, as HTML and Markdown have it, cut into segments."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vlmt.formats.limits import MAX_NESTING
from vlmt.formats.segment import Edit, Segment, Slot, UnfitTranslation, trimmed
from vlmt_common.messages import MarkupKind
from vlmt_common.text.html_tags import ICON_ELEMENTS

# Liquid, Jinja, Hugo and the like. Bounded, so that an unclosed one costs little.
TEMPLATE = re.compile(r"\{\{[^{}]{0,500}\}\}|\{%(?:[^%{]|%(?!\})|\{(?!%)){0,500}%\}")
TAG = re.compile(r"""</?(?P<tag>[a-zA-Z][\w-]*)(?:\s(?:[^<>"']|"[^"]*"|'[^']*')*)?/?>""")
PAIRED_TAGS = frozenset(
    {"a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins", "kbd"}
    | {"mark", "q", "s", "samp", "small", "span", "strike", "strong", "sub", "sup", "time", "tt", "u", "var"}
    | {"button", "label", "output", *ICON_ELEMENTS}
)
INLINE_TAGS = PAIRED_TAGS | {"br", "img", "wbr"}
SPACE = " \t\r\n\f"

_NOT_WORDS = re.compile(r"&#?\w{1,30};|\bhttps?://\S+")


# A "word" is code or a variable, which has a part in the sentence. A "void" is an image or a mark, which has none.
PieceKind = Literal["text", "open", "close", "word", "void"]


class InlinePiece(NamedTuple):
    kind: PieceKind
    start: int
    raw: str
    line: int
    name: str = ""  # pairs an "open" with its "close"
    stand_in: str | None = None  # what the translator sees of a piece that is put back as it was
    photo: str | None = None
    slots: Sequence[Slot] = ()  # for its own texts, such as an alt text, unless it lies inside a segment
    translated_raw: str | None = None  # what takes the place of ``raw`` once the text before it is translated


def code_piece(start: int, raw: str, line: int, text: str) -> InlinePiece:
    """The translator keeps ``<code>`` whole, so that stands in for whatever else must not be translated."""
    shown = " ".join(re.sub("[<>]", " ", text).split())[:60]
    return InlinePiece("word", start, raw, line, stand_in=f"<code>{shown}</code>")


def mark_piece(start: int, raw: str, line: int) -> InlinePiece:
    return InlinePiece("void", start, raw, line, stand_in="<x/>")


def comment_piece(start: int, raw: str, line: int) -> InlinePiece:
    """Or an instruction to a server, which is a word if it prints one."""
    if re.match(r"<\?(?:=|php\s+(?:echo|print)\b)|<!--#echo", raw):
        return code_piece(start, raw, line, raw)
    return InlinePiece("void", start, raw, line, stand_in="<!-- -->")


def template_piece(start: int, raw: str, line: int) -> InlinePiece:
    if re.fullmatch(r"\{\{[\w. ]*\}\}", raw):
        return InlinePiece("word", start, raw, line, stand_in=raw)
    return mark_piece(start, raw, line) if raw.startswith(("{%", "{{<", "{{%")) else code_piece(start, raw, line, raw)


def has_words(text: str) -> bool:
    return any(map(str.isalpha, _NOT_WORDS.sub("", text)))


def photo_source(source: str | None) -> str | None:
    """Drawings and embedded pictures are no photos to look up."""
    return source if source and source.strip() and not re.search(r"(?i)^data:|\.svg([?#]|$)|\{[{%]", source) else None


@dataclass(frozen=True)
class TextRun:
    """The pieces between two block boundaries."""

    pieces: Sequence[InlinePiece]
    key: str
    markup: MarkupKind
    escape: Callable[[str], str]  # makes a translation's text safe where it will stand
    photo: str | None = None  # unless it has an image of its own
    escape_start: Callable[[str], str] = str  # does the same for what only the start of a line can be mistaken for

    def slots(self) -> Iterator[Slot]:
        photo = next((piece.photo for piece in self.pieces if piece.photo), self.photo)
        return self._slots(0, len(self.pieces), _pairs(self.pieces), photo, 0)

    def _slots(self, first: int, last: int, pairs: dict[int, int], photo: str | None, depth: int) -> Iterator[Slot]:
        """A segment reaches from the first word to the last. Elements with no words between them are each their own."""
        children, place = [], first
        while place < last:
            children.append((place, pairs.get(place, place) + 1))
            place = children[-1][1]
        own_words = any(_has_words(self.pieces[start]) for start, _ in children)
        spoken = [span for span in children if any(map(_is_spoken, self.pieces[slice(*span)]))]
        whole = spoken and (own_words or (depth >= MAX_NESTING and any(map(_has_words, self.pieces[first:last]))))
        for start, end in children:
            if whole and spoken[0][0] <= start <= spoken[-1][0]:
                if start == spoken[0][0]:
                    yield self._slot(self.pieces[start : spoken[-1][1]], photo)
                continue
            yield from self.pieces[start].slots
            if self.pieces[end - 1].translated_raw and any(map(_has_words, self.pieces[start:end])):
                yield self._slot(self.pieces[start:end], photo)
            elif end - start > 2 and depth < MAX_NESTING:
                yield from self._slots(start + 1, end - 1, pairs, photo, depth + 1)
            if end - start > 1:
                yield from self.pieces[end - 1].slots

    def _slot(self, pieces: Sequence[InlinePiece], photo: str | None) -> Slot:
        first, last = pieces[0], pieces[-1]
        lead = first.raw[: len(first.raw) - len(first.raw.lstrip())]
        start, end = first.start + len(lead), last.start + len(last.raw.rstrip())
        text = trimmed(re.sub(f"[{SPACE}]+", " ", "".join(piece.stand_in or piece.raw for piece in pieces)))
        line = first.line + lead.count("\n")
        photo = next((piece.photo for piece in pieces if piece.photo), photo)
        segment = Segment(text, f"line {line}", self.key, self.markup, photo)
        return Slot([segment], lambda translation: [Edit(start, end, self._restored(pieces, text, translation))])

    def _restored(self, pieces: Sequence[InlinePiece], source: str, translation: str) -> str:
        translation = re.sub(f"[{SPACE}]+", " ", translation)
        originals: dict[str, deque[str]] = defaultdict(deque)
        for piece in pieces:
            if piece.stand_in:
                originals[trimmed(piece.stand_in)].append(piece.translated_raw or piece.raw)
        for kept, raws in originals.items():
            if translation.count(kept) < min(len(raws), source.count(kept)):
                raise UnfitTranslation(f"has lost {kept[:60]!r}")
        if _unclosed(translation) != _unclosed(source):
            raise UnfitTranslation("does not have the tags of its source")
        parts, done = [], 0
        # Tags are matched too, so that a variable in an attribute is not taken for one in the text.
        stand_ins = [*map(re.escape, sorted(originals, key=len, reverse=True)), TAG.pattern]
        for found in re.finditer("|".join(stand_ins), translation):
            if originals.get(found[0]):
                parts += [self.escape(translation[done : found.start()]), originals[found[0]].popleft()]
                done = found.end()
        written = "".join([*parts, self.escape(translation[done:])])
        return self.escape_start(written) if self.escape_start(source) == source else written


def _pairs(pieces: Sequence[InlinePiece]) -> dict[int, int]:
    """Where each element that closes within the run does so."""
    pairs, stack, open_names = {}, list[int](), Counter[str]()
    for place, piece in enumerate(pieces):
        if piece.kind == "open":
            stack.append(place)
            open_names[piece.name] += 1
        while piece.kind == "close" and open_names[piece.name]:
            start = stack.pop()
            open_names[pieces[start].name] -= 1
            if pieces[start].name == piece.name:
                pairs[start] = place
                break
    return pairs


def _is_spoken(piece: InlinePiece) -> bool:
    return piece.kind == "word" or (piece.kind == "text" and bool(piece.raw.strip()))


def _has_words(piece: InlinePiece) -> bool:
    return piece.kind == "text" and has_words(piece.raw)


def _unclosed(text: str) -> dict[str, int]:
    balance = Counter[str]()
    for found in TAG.finditer(text):
        if (name := found["tag"].lower()) == "img" or (name in PAIRED_TAGS and not found[0].endswith("/>")):
            balance[name] += -1 if found[0].startswith("</") else 1
    return {name: count for name, count in balance.items() if count}
