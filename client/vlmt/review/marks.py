"""A sentence's tags as short marks for a person to edit round, and the check that a translation has kept them."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count

from vlmt_common.errors import VlmtError
from vlmt_common.text.html_tags import VOID
from vlmt_common.text.icu import COUNT, Message
from vlmt_common.text.json_value import JsonValue
from vlmt_common.text.marks import MASK, PLACEHOLDER
from vlmt_common.text.markup import SLOT, Markup, SlotKind, half_of

_NAME = re.compile(r"[<\[](/?[A-Za-z0-9][\w:-]*)")
_ENTITY = re.compile(r"&#?\w{1,31};")
_TAG = re.compile(r"</?(?!mask>)[a-zA-Z][^<>]*>")
_LONGEST_LABEL = 24


class Marks:
    """``<a href="…">`` is shown as ``‹a›``, and an entity as its character. ``escaped`` is for a text of markup."""

    def __init__(self, source: str, translation: str, escaped: bool) -> None:
        self._source, self._escaped, self._literal = source, escaped, source + translation
        self.tags: dict[str, str] = {}  # by mark
        self._marks: dict[tuple[str, str], str] = {}
        self._entities = {ord(each): html.escape(each) for each in "&<>" if escaped}
        self.source, self.translation = self.shown(source), self.shown(translation)

    def shown(self, text: str) -> str:
        parts, done, labels = [], 0, dict[str, str]()
        for slot, tag in _tags(text, self._escaped):
            if (start := text.find(tag, done)) >= 0:
                closes = slot[0] == SlotKind.CLOSE and slot[1:] in labels
                label = labels[slot[1:]] = f"/{labels[slot[1:]]}" if closes else _label(slot, tag)
                parts += [_ENTITY.sub(self._decoded, text[done:start]), self._mark(label, tag)]
                done = start + len(tag)
        return "".join([*parts, _ENTITY.sub(self._decoded, text[done:])])

    def written(self, shown: str) -> str:
        parts = re.split(f"({'|'.join(map(re.escape, self.tags))})", shown) if self.tags else [shown]
        return "".join(self.tags[part] if n % 2 else part.translate(self._entities) for n, part in enumerate(parts))

    def with_known_tags(self, text: str) -> str:
        """For another translation, which comes back without this object. A tag's alt text may differ from before."""
        known, shown = dict(self._marks), self.shown(text)
        for (label, tag), mark in self._marks.items():
            if (label, tag) not in known:
                shown = shown.replace(mark, next((old for key, old in reversed(known.items()) if key[0] == label), tag))
        return shown

    def mark_of(self, tag: str) -> str:
        return next((mark for mark, each in self.tags.items() if each == tag), tag)

    def _mark(self, label: str, tag: str) -> str:
        if (label, tag) not in self._marks:
            numbered = (f"‹{label}{number if number > 1 else ''}›" for number in count(1))
            mark = next(each for each in numbered if each not in self.tags and each not in self._literal)
            self._marks[label, tag], self.tags[mark] = mark, tag
        return self._marks[label, tag]

    def _decoded(self, entity: re.Match[str]) -> str:
        character = html.unescape(entity[0])
        if len(character) != 1 or not (self._escaped or (entity[0] in self._source and character not in "&<>")):
            return entity[0]
        if not character.isascii():  # which the file's encoding may lack
            self._entities.setdefault(ord(character), entity[0])
        return character


def without_tags(text: str) -> str:
    return html.unescape(_TAG.sub("", text))


def check_codes(source: str, translation: str, escaped: bool, named: Callable[[str], str] = str) -> None:
    """Refuses one that has lost a tag or a placeholder, or has broken one. A link may get another target."""
    sources, translations = _variants(source), _variants(translation)
    if sources != [source] and translations == [translation]:
        raise VlmtError("The translation has broken its source's plural, select or JSON: check its braces and quotes.")
    wanted, given = _Codes(sources, escaped), _Codes(translations, escaped)
    for name, number in wanted.elements.items():
        if given.elements[name] < number:
            raise VlmtError(f"The translation has lost the tag {named(wanted.written[name])}: put it back.")
    for code in wanted.others:
        if max(each.count(code) for each in translations) < min(each.count(code) for each in sources if code in each):
            raise VlmtError(f"The translation has lost {named(wanted.written[code])}: put it back.")
    for name in given.unpaired - wanted.unpaired:
        raise VlmtError(f"The translation has {named(given.written[name])} without its other half, or out of order.")
    for each in wanted.placeholders - given.placeholders:
        raise VlmtError(f"The translation has lost the placeholder {each}: write it as the source does.")
    for each in given.placeholders:
        if "{" in each and each not in source:
            raise VlmtError(f"The translation has the placeholder {each}, which its source lacks: remove it.")


class _Codes:
    """The most that any variant has of each."""

    def __init__(self, variants: list[str], escaped: bool) -> None:
        self.elements, self.unpaired, self.placeholders = Counter[str](), Counter[str](), Counter[str]()
        self.others: list[str] = []  # such as Markdown's, which depend on their neighbours to be recognised
        self.written: dict[str, str] = {}
        for text in variants:
            elements, unpaired = Counter[str](), Counter[str]()
            for slot, tag in _tags(text, escaped):
                if tag.startswith("<") and (found := _NAME.match(tag)):
                    elements[name := found[1].lower()] += 1
                    unpaired[name] += not (half_of(slot) or name in VOID or tag.endswith("/>") or _is_word(slot))
                else:
                    self.others.append(name := tag[:2] if tag.startswith(("](", "![")) else tag)
                self.written.setdefault(name, tag)
            self.elements |= elements
            self.unpaired |= unpaired
            # A translator may adapt an address or a path, which begin otherwise.
            found_here = (each[0] for each in PLACEHOLDER.finditer(text) if each["WORD"] or "{" in each[0])
            self.placeholders |= Counter(e for e in found_here if e[0] in "{$%*[<:" and not COUNT.fullmatch(e))


def _variants(text: str) -> list[str]:
    return (JsonValue.of(text) or Message(text)).texts or [""]


def _tags(text: str, escaped: bool) -> Iterator[tuple[str, str]]:
    """Each slot, with what it stands for."""
    markup = Markup(text, escaped)
    for slot in SLOT.findall(markup.texts[0]):
        if (tag := markup.as_written(slot)).strip() and tag.lower() != MASK and not _ENTITY.fullmatch(tag):
            yield slot, tag


def _is_word(slot: str) -> bool:
    return slot[0] in (SlotKind.WORD, SlotKind.VARIABLE)


def _label(slot: str, tag: str) -> str:
    name = _NAME.match(tag)
    words = without_tags(tag).strip() if _is_word(slot) else ""
    label = words or (name[1] if name else {"[": "link", "![": "img"}.get(tag[:2], tag.strip()))
    return label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}…"
