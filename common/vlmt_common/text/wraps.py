"""Line breaks inside a sentence: telling them from those that end one, and wrapping the translation alike."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from vlmt_common.text.markup import SLOT, SLOT_END, SlotKind

_BR = rf"{SlotKind.LINE.value}\d+{SLOT_END}"
LINE_END = re.compile(rf"(?<! ) *(?:{_BR}(?: *\r?\n|{SlotKind.SPACE.value}\d+{SLOT_END})?|\r?\n) *")
_ARTICLES = "an?|the|of|and|or|with|from|at"
_JOINERS = f"{_ARTICLES}|to|for|by|in|into|on|that|which|is|are|was|were"
_CANNOT_END = re.compile(rf"(?<!\S)(?:{_ARTICLES})$")
_SELDOM_ENDS = re.compile(rf"(?:(?<!\S)(?:{_JOINERS})|,)$")
_SELDOM_BEGINS = re.compile(r"(?:of|and|or|to|that|which|is|are|was|were) ")
_SMALL_WORD = re.compile(r"[a-z]+(?:[\s,'’-]|[.!?]?$|[.!?] )")  # not "iPhone", "a)" or a link
_STOP = re.compile(r"[.!?][\"'”’)]*(?: |$)")
_FULL_LINE = 55  # characters; a line this long without a stop has met a margin


def find_wraps(text: str) -> Iterator[tuple[int, int]]:
    """The line ends, with their spaces, after which a sentence goes on."""
    ends = list(LINE_END.finditer(text)) if "\n" in text or SlotKind.LINE.value in text else []
    lines = [SLOT.sub("", line) for line in LINE_END.split(text)] if ends else []
    stops = False  # whether the lines that follow reach a sentence's end
    for index in reversed(range(len(ends))):
        line, following = lines[index : index + 2]
        stops = stops or bool(_STOP.search(following))
        if _goes_on(line, following, stops):
            yield ends[index].span()
        else:
            stops = False


def _goes_on(line: str, following: str, stops: bool) -> bool:
    if not (line[-1:].isalnum() or line.endswith(",")) or not following[:1].isalnum() or line.startswith("#"):
        return False
    if not _SMALL_WORD.match(following):
        listed = re.match(r"\w{1,2}[.)] ", following)
        return not listed and (bool(_CANNOT_END.search(line[-8:])) or (stops and len(line) >= _FULL_LINE))
    return bool(_SELDOM_ENDS.search(line[-8:]) or _SELDOM_BEGINS.match(following)) or (stops and " " in line)


def rewrapped(translation: str, source: str, wraps: Sequence[str]) -> str:
    """The marks ``wraps``, which stand for spaces in the source, in place of spaces as far through the translation."""
    gaps = [each for each in source if each == " " or each in wraps]
    places = [place for place, each in enumerate(translation) if each == " "]
    characters, free = [*translation, ""], 0
    for index, gap in enumerate(gaps):
        if gap != " ":
            left = len(wraps) - wraps.index(gap)
            chosen = max(free, min(int((index + 0.5) / len(gaps) * len(places)), len(places) - left))
            if chosen < len(places):
                characters[places[chosen]] = gap
            else:
                characters[-1] += gap
            free = chosen + 1
    return "".join(characters)
