"""A text cut into sentences, and the same text again round their translations."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from vlmt_common.messages import MarkupKind
from vlmt_common.text.glossary import Glossary
from vlmt_common.text.icu import Message
from vlmt_common.text.json_value import JsonValue
from vlmt_common.text.marks import MARK, PLACEHOLDER, Half, Role
from vlmt_common.text.markup import SLOT, SLOT_END, Markup, SlotKind, half_of
from vlmt_common.text.sentences import sentences, with_whole_pairs
from vlmt_common.text.wraps import find_wraps

_ONE_SENTENCE = re.compile(r"[A-Za-z]+(?:(?:,? |[-'/])[A-Za-z0-9]+)*[.!?]?")
_SIGN = re.compile(rf"(?P<number>\d+(?:[.,]\d+)*)|(?<!\S)[*+>|](?!\S)|{MARK.pattern}|[^\w\s!-~]")
_STOP = re.compile(r"[.!?…]+(?=.)")
_BULLETS = "•·‣⁃\ufe0f\u200d"
_PART_OF_A_WORD = "™®℠°"


class AsWritten(str):
    """A sentence's translation that has its tags and entities already, as a person's has."""


JOINED = AsWritten("")  # for a sentence that the one before it has taken in, with what stood between them


class _Place(NamedTuple):
    sentence: int
    slots: dict[str, str]  # the text's own, by those that the sentence has for them


_Layout = list[_Place | str]


class Cut:
    """A sentence has slots for its inline codes, numbered from 0, so that it is the same wherever it stands."""

    def __init__(self, text: str, markup: MarkupKind = "auto", glossary: Glossary | None = None) -> None:
        """No sentence ends inside one of the glossary's terms."""
        self.text, self.sentences = text, list[str]()
        self._message: JsonValue | Message | None = None
        self._variants: list[tuple[Markup, list[_Layout]]] = []
        if markup == "parsed" or (markup == "auto" and _ONE_SENTENCE.fullmatch(text)):
            self.sentences.append(text)
            return
        self._message = (markup == "auto" and JsonValue.of(text)) or Message(text)
        for variant in self._message.texts:
            parsed = Markup(variant, markup == "html")
            self._variants.append((parsed, [self._layout(each, glossary) for each in parsed.texts]))

    @property
    def has_choices(self) -> bool:
        """Whether it is an ICU message or JSON, whose sentences stand nowhere in it as they are."""
        return self._message is not None and self._message.texts != [self.text]

    @property
    def is_escaped(self) -> bool:
        return any(parsed.is_escaped for parsed, _ in self._variants)

    @property
    def parts(self) -> list[str]:
        """As they are written: what comes before the first sentence, that sentence, what follows it, and so on.

        The sentences of attributes, which come last in ``sentences``, stay inside their tags.
        """
        if not self._variants or self.has_choices:
            return ["", self.text, ""]
        parsed, (body, *_) = self._variants[0]
        parts = [""]
        for part in body:
            written = parsed.as_written(_own(part, self.sentences))
            if isinstance(part, _Place):
                parts += [written, ""]
            else:
                parts[-1] += written
        return parts

    def joined(self, translations: Sequence[str]) -> str:
        return self.filled(translations)[0]

    def filled(self, translations: Sequence[str]) -> tuple[str, list[str]]:
        """The whole text, and each sentence as it is written there."""
        written, variants = list(translations), []
        if self._message is None:
            return written[0], written
        for parsed, (body, *attributes) in self._variants:
            texts = ["", *("".join(_own(part, written) for part in layout) for layout in attributes)]
            fill, parts = partial(parsed.filled, translations=texts), list[str]()
            end = 0  # of the last sentence
            for part in body:
                if isinstance(part, _Place) and written[part.sentence] is JOINED:
                    del parts[end:]
                if isinstance(part, _Place) and not isinstance(written[part.sentence], AsWritten):
                    written[part.sentence] = fill(_own(part, written))
                parts.append(fill(part) if isinstance(part, str) else written[part.sentence])
                end = len(parts) if isinstance(part, _Place) else end
            variants.append("".join(parts))
        return self._message.filled(variants), written

    def as_written(self) -> list[str]:
        return self.filled(self.sentences)[1]

    def _layout(self, text: str, glossary: Glossary | None) -> _Layout:
        marked, originals, tags = _marked(text, glossary)
        layout: _Layout = []
        for stretch in with_whole_pairs(sentences(marked), tags):
            part = MARK.sub(lambda _: next(originals), stretch.text)
            if stretch.wording:
                sentence, slots = _renumbered(part)
                layout.append(_Place(len(self.sentences), slots))
                self.sentences.append(sentence)
            else:
                layout.append(part)
        return layout


def _own(part: _Place | str, translations: Sequence[str]) -> str:
    if isinstance(part, str):
        return part
    return SLOT.sub(lambda slot: part.slots.get(slot[0], ""), translations[part.sentence])


def _renumbered(sentence: str) -> tuple[str, dict[str, str]]:
    numbers: dict[str, int] = {}
    slots: dict[str, str] = {}

    def renumbered(slot: re.Match[str]) -> str:
        new = f"{slot[0][0]}{numbers.setdefault(slot[0][1:], len(numbers))}{SLOT_END}"
        slots[new] = slot[0]
        return new

    return SLOT.sub(renumbered, sentence), slots


def _marked(text: str, glossary: Glossary | None) -> tuple[str, Iterator[str], dict[str, Half]]:
    """The text with marks, what they stand for in order, and those that are tags of a pair."""
    parts, originals, tags, done = [], [], dict[str, Half](), 0
    for start, end, role in sorted(_spans(text, glossary), key=lambda span: (span[0], -span[1])):
        if start >= done:
            sign = chr(role)
            if half := SLOT.fullmatch(text, start, end) and half_of(text[start:end]):
                tags[sign := chr(role + len(tags) + 1)] = half
            parts += [text[done:start], sign]
            originals.append(text[start:end])
            done = end
    return "".join([*parts, text[done:]]), iter(originals), tags


def _spans(text: str, glossary: Glossary | None) -> Iterator[tuple[int, int, Role]]:
    yield from ((start, end, Role.ORNAMENT) for start, end in find_wraps(text))
    yield from ((*each.span(), SlotKind(each[0][0]).role) for each in SLOT.finditer(text))
    for each in PLACEHOLDER.finditer(text):
        yield *each.span(), Role.ORNAMENT if each["ORNAMENT"] else Role.WORD
    for start, end, *_ in glossary.find(text) if glossary else ():
        if _STOP.search(text, start, end):
            yield start, end, Role.WORD
    for each in _SIGN.finditer(text):
        sign = each[0]
        if each["number"] or MARK.match(sign):
            yield *each.span(), Role.WORD
        elif sign.isascii() or sign in _BULLETS or (unicodedata.category(sign) == "So" and sign not in _PART_OF_A_WORD):
            yield *each.span(), Role.ORNAMENT
