"""Cutting marked text into stretches for the model, and what stands between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from vlmt_common.text.marks import BREAKS, HIDDEN_WORD, MARK, ORNAMENTS, WORDS, Half


class Stretch(NamedTuple):
    text: str  # with marks
    wording: bool  # for the model; otherwise it comes back as it is
    unfinished: bool = False  # its sentence goes on after it


_ABBREVIATIONS = frozenset(
    "mr mrs ms messrs dr prof rev hon sr jr st mt ft gen col capt cpt lt sgt maj gov sen rep pres supt "  # noqa: SIM905
    "ave blvd rd hwy apt dept univ inc ltd co corp bros assn vs etc approx appr ca cf al incl excl est misc feat "
    "jan feb apr jun jul aug sep sept oct nov dec mon tue tues thu thur thurs fri oz lb lbs sq yr yrs hr hrs pcs qty "
    "tbsp tsp bzw usw ggf mme mlle".split()
)
_BEFORE_NUMBERS = frozenset("no nos nr art fig vol ch pp tel ref max min mar wed sat sun".split())  # noqa: SIM905
_AFTER_NUMBERS = frozenset("in cm mm km kg ml min sec oz lb lbs ft pcs hrs".split())  # noqa: SIM905
# After an abbreviation, only such a word tells that a new sentence has begun.
_OPENER = re.compile(
    r"(?:An?|The|He|She|It|They|We|You|I|This|That|These|Those|There|His|Her|Their|Our|My|One|Two|Three|Some|Then|But"
    r"|And|In|On|At)[ ']"
)
_CLOSERS = "\"'”’»)\\]"
_HARD_BREAK = re.compile(rf"[\n\t{BREAKS}]")
_END = re.compile(
    rf"(?<![.!?…])(?P<stop>[.!?…]+)(?P<closers>[{_CLOSERS}]*)(?:[{ORNAMENTS}]*\s+|[{ORNAMENTS}]+)"
    r"|(?<=[a-z]{2})[.!?](?=[A-Z][a-z ])|[。！？]+"
)
_WORD_BEFORE = re.compile(rf"(?P<number>[{WORDS}] ?)?(?<![^\W_])(?<!['’])(?P<word>[^\W\d_]+(?:\.[^\W\d_]{{1,2}})*)$")
_WORDING = re.compile(rf"[^\W\d_]|{HIDDEN_WORD}")
_CONTENT = re.compile(rf"{_WORDING.pattern}|[{WORDS}]")
_COUNTER = re.compile(rf"[\s{ORNAMENTS}]*[{WORDS}][.)]\s+")
_LEAD = re.compile(rf"(?:[\s{ORNAMENTS},;:.!?…/)]|[-–—]+\s|#+\s(?![{WORDS}])|[{WORDS}]\)\s)*")
_TRAIL = re.compile(rf"[\s{ORNAMENTS}]*")
_LOOSE_TRAIL = re.compile(rf"[\s{ORNAMENTS},;:(/–—-]*")
_ITEM_GAP = re.compile("( [-–—] )")
# Where a sentence may be cut, best first.
_CUTS = tuple(
    re.compile(pattern)
    for pattern in (
        r"[;:]\s|\s[-–—]\s|—|；",
        r",\s|，",
        r"\s(?=(?:and|but|while|which|who|because|as|where|when)\s)",
        r"\s",
        r".",
    )
)


def sentences(text: str) -> list[Stretch]:
    """Stretches that add up to the text. A number or a link alone counts as a sentence, but not a list's "1."."""
    stretches = []
    for start, end in pairwise([0, *_boundaries(text), len(text)]):
        is_counter = end < len(text) and _COUNTER.fullmatch(text, start, end)
        stretches += _trimmed(text[start:end], unfinished=False, wording=_WORDING if is_counter else _CONTENT)
    return stretches


def pieces(sentence: str, too_long: Callable[[str], bool], terms: str = "") -> list[Stretch]:
    """Stretches that add up to a sentence, and that a model can take.

    ``terms`` are the marks of a glossary's terms. Two in a row need the model, for their order and their endings.
    """
    wording = re.compile(rf"{_WORDING.pattern}|[{terms}][^\w:;/|(]+[{terms}]") if terms else _WORDING
    items = (item for stretch in _trimmed(sentence, False, wording) for item in _items(stretch, wording))
    return [piece for item in items for piece in _short_enough(item, too_long)]


def with_whole_pairs(stretches: Sequence[Stretch], tags: Mapping[str, Half | None]) -> list[Stretch]:
    """A tag that was trimmed from a sentence's edge goes back in, if its other half is inside."""
    result = list(stretches)
    for index, stretch in enumerate(stretches):
        halves = map(tags.get, MARK.findall(stretch.text)) if stretch.wording else ()
        wanted = {half._replace(opens=not half.opens) for half in halves if half}
        for side in (index - 1, index + 1):
            if wanted and 0 <= side < len(result) and not result[side].wording:
                text, own = result[side].text, result[index].text
                places = [each.start() for each in MARK.finditer(text) if tags.get(each[0]) in wanted]
                if places and side < index:
                    text, own = text[: places[0]], text[places[0] :] + own
                elif places:
                    own, text = own + text[: places[-1] + 1], text[places[-1] + 1 :]
                result[side], result[index] = Stretch(text, False), stretch._replace(text=own)
    return result


def halves(stretch: Stretch) -> list[Stretch]:
    """Cut at the best place in the middle half."""
    text = stretch.text
    low, middle, high = len(text) // 4, len(text) // 2, 3 * len(text) // 4
    places = next(filter(None, ([match.end() for match in cut.finditer(text, low, high)] for cut in _CUTS)))
    place = min(places, key=lambda place: abs(place - middle))
    return [*_trimmed(text[:place], unfinished=True), *_trimmed(text[place:], stretch.unfinished)]


def between_marks(stretch: Stretch) -> list[Stretch]:
    """Cut so that the model gets nothing that it could lose."""
    *parts, last = re.split(f"({MARK.pattern})", stretch.text)
    return [each for part in parts for each in _trimmed(part, unfinished=True)] + _trimmed(last, stretch.unfinished)


def _items(stretch: Stretch, wording: re.Pattern[str]) -> list[Stretch]:
    """A title with short attributes after dashes is a list. As one sentence, a model would join or repeat them."""
    parts = _ITEM_GAP.split(stretch.text) if stretch.wording and stretch.text[-1] not in ".!?" else []
    if len(parts) < 3 or any(part.count(" ") > 2 for part in parts[2::2]):
        return [stretch]
    return [each for part in parts for each in _trimmed(part, True, wording)]


def _boundaries(text: str) -> Iterator[int]:
    breaks = {place for match in _HARD_BREAK.finditer(text) for place in match.span()}
    yield from sorted(breaks | {match.end() for match in _END.finditer(text) if _ends_sentence(match)})


def _ends_sentence(match: re.Match[str]) -> bool:
    text, stop = match.string, match["stop"] or match[0]
    following = text[match.end() : match.end() + 1]
    if following.islower() and (match["closers"] or stop.endswith(("..", "…"))):
        return False
    before = _WORD_BEFORE.search(text, max(0, match.start() - 16), match.start()) if stop == "." else None
    if before is None:
        return True
    word = before["word"].lower()
    if word in _BEFORE_NUMBERS and MARK.match(following):
        return False
    if before["number"] and (word in _AFTER_NUMBERS or len(word) == 1):
        return not following.islower()
    if word in _ABBREVIATIONS or len(word) == 1 or "." in word:
        return bool(_OPENER.match(text, match.end()))
    return True


def _trimmed(text: str, unfinished: bool, wording: re.Pattern[str] = _WORDING) -> list[Stretch]:
    """Spaces, bullets, emoji and tags at either end need no model."""
    if not wording.search(text):
        return [Stretch(text, False)] if text else []
    start = _run(_LEAD, text)
    end = len(text) - _run(_LOOSE_TRAIL if unfinished else _TRAIL, text[::-1])
    # A quotation or bracket that spans sentences leaves one half of its pair here.
    for opening, closing in ('""', "“”", "()"):
        unpaired = sum(text.count(each, start, end) for each in {opening, closing}) == 1
        start, end = start + (unpaired and text[start] == opening), end - (unpaired and text[end - 1] == closing)
    inner = text[start:end]
    start, end = end - len(inner.lstrip()), start + len(inner.rstrip())
    parts = (Stretch(text[:start], False), Stretch(text[start:end], True, unfinished), Stretch(text[end:], False))
    return [part for part in parts if part.text]


def _run(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def _short_enough(stretch: Stretch, too_long: Callable[[str], bool]) -> list[Stretch]:
    if not stretch.wording or len(stretch.text) < 4 or not too_long(stretch.text):
        return [stretch]
    return [each for half in halves(stretch) for each in _short_enough(half, too_long)]
