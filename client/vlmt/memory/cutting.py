"""A person's translation of a whole text, as corrections of its sentences."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from vlmt.memory.alignment import likeness
from vlmt.memory.corrections import OWN_SEGMENT, TOGETHER, Correction, text_checksum
from vlmt_common.text.cut import Cut
from vlmt_common.value import fingerprint

_LEANS = re.compile(
    r"(?i)\b(?:its?|they|them|their|he|him|his|she|her|this one)\b|^(?:this|that|these|those) (?:is|are)\b"
)


def contexts(sentences: Sequence[str], file: str, key: str, meaning: str = "") -> list[str]:
    """For each English sentence that leans on what comes before it, a hash of that and of its segment.

    ``meaning`` is what the file says to tell a text from others with the same words, which holds for all its sentences.
    """
    usual = fingerprint(meaning)[:16] if meaning else ""
    return [
        fingerprint([file, key, before])[:16] if _LEANS.search(sentence) else usual
        for before, sentence in zip(["", *sentences], sentences, strict=False)
    ]


def by_position(whole: Correction) -> list[Correction]:
    """Its sentences with those of its source, or none if the two are not cut alike."""
    source, target = Cut(whole.source), Cut(whole.text)
    sentences, texts = source.as_written(), target.as_written()
    if source.has_choices or len(sentences) != len(texts) or _gaps(source) != _gaps(target):
        return []
    common = whole._replace(whole=False, escaped=whole.escaped or source.is_escaped)
    own = contexts(sentences, whole.file, whole.key) if whole.file else [""] * len(sentences)
    return [common._replace(source=s, text=t, context=c) for s, t, c in zip(sentences, texts, own, strict=True)]


def edited_sentences(whole: Correction, before: str, written: Sequence[Correction]) -> list[Correction]:
    """What changed since ``before``, whose sentences were ``written``.

    Where sentences were joined, split, added or dropped, the shortest run that holds the change is corrected as one.
    """
    if [each.source for each in written] == [whole.source]:  # one sentence, or a text that has been corrected whole
        return [written[0]._replace(text=whole.text)]
    written = written or by_position(whole._replace(text=before))
    source = Cut(whole.source)
    in_attributes = len(source.sentences) - len(source.parts) // 2
    written = written[: len(written) - in_attributes]
    sources, old = (
        _parts(text, [getattr(each, side) for each in written])
        for text, side in (("".join(source.parts), "source"), (before, "text"))
    )
    new = Cut(whole.text).parts
    if not (sources and old and (corners := _corners(_spaced(old), _spaced(new)))):
        return [whole]
    found = []
    for (first, start), (last, end) in pairwise(corners):
        was, text = "".join(old[2 * first + 1 : 2 * last]), "".join(new[2 * start + 1 : 2 * end])
        is_one = last - first == 1 and end - start <= len(Cut(was).parts) // 2 and not written[first].whole
        run = whole._replace(source="".join(sources[2 * first + 1 : 2 * last]), context=OWN_SEGMENT)
        if _spaced([was]) != _spaced([text]):
            found.append((was, (written[first] if is_one else run)._replace(text=text)))
    sentences = [each.source for each in written]
    # A sentence that comes twice cannot be corrected in one of its places alone.
    if not found or any(sentences.count(each.source) > 1 for _, each in found):
        return [whole]
    return _bound_if_unsure(found)


def distance(old: str, new: str) -> tuple[bool, int]:
    """Whether they are cut otherwise, and how many sentences only one of them has."""
    one, other = Cut(old), Cut(new)
    return _gaps(one) != _gaps(other), len({*one.as_written()} ^ {*other.as_written()})


def _bound_if_unsure(found: Sequence[tuple[str, Correction]]) -> list[Correction]:
    """Sentences that were changed together may have swapped places, unless each resembles what it was most."""

    def is_sure(was: str, text: str) -> bool:
        rivals = (likeness(other, text) for other, _ in found if other != was)
        return likeness(was, text) > max(rivals, default=-1) + 0.1

    unsure = [each.source for was, each in found if not (each.whole or is_sure(was, each.text))]
    context = TOGETHER + " ".join(map(text_checksum, unsure))
    return [each._replace(context=context) if each.source in unsure else each for _, each in found]


def _parts(text: str, sentences: Sequence[str]) -> list[str]:
    """As ``Cut.parts``, for sentences that are known. Empty if it lacks one."""
    parts, done = [], 0
    for sentence in sentences:
        # Not one that an attribute has too.
        if not (
            found := re.compile(r"\s+".join(map(re.escape, sentence.split())) + r"(?![^<>]*\">)").search(text, done)
        ):
            return []
        parts += [text[done : found.start()], found[0]]
        done = found.end()
    return [*parts, text[done:]]


def _corners(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The places between sentences, by their number in each, where the two texts agree. Empty unless both ends do."""
    end, corners = (len(old) // 2, len(new) // 2), [(0, 0)]
    if (old[0], old[-1]) != (new[0], new[-1]) or not all(end):
        return []
    for _, first, last, start, stop in SequenceMatcher(None, old[1::2], new[1::2], autojunk=False).get_opcodes():
        is_paired = last - first == stop - start
        for i, j in zip(range(first, last + 1), range(start, stop + 1), strict=True) if is_paired else [(last, stop)]:
            if corners[-1][0] < i < end[0] and corners[-1][1] < j < end[1] and old[2 * i] == new[2 * j]:
                corners.append((i, j))
    return [*corners, end]


def _gaps(cut: Cut) -> list[str]:
    return _spaced(cut.parts[::2])


def _spaced(texts: Sequence[str]) -> list[str]:
    """A format may respell white space, and so may a spreadsheet program."""
    return [re.sub(r"[ \t]+", " ", text.replace("\r\n", "\n")) for text in texts]
