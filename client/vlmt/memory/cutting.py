"""A person's translation of a whole text, as corrections of its sentences."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from vlmt.memory.alignment import align_edits
from vlmt.memory.corrections import UNLISTED, Correction
from vlmt_common.text.cut import Cut
from vlmt_common.value import fingerprint

_LEANS = re.compile(
    r"(?i)\b(?:its?|they|them|their|he|him|his|she|her|this one)\b|^(?:this|that|these|those) (?:is|are)\b"
)


def contexts(sentences: Sequence[str], file: str, key: str) -> list[str]:
    """For each English sentence that leans on what comes before it, a hash of that and of its segment."""
    return [
        fingerprint([file, key, before])[:16] if _LEANS.search(sentence) else ""
        for before, sentence in zip(["", *sentences], sentences, strict=False)
    ]


def by_position(whole: Correction) -> list[Correction]:
    """Its sentences with those of its source, or none if the two are not cut alike."""
    source, target = Cut(whole.source), Cut(whole.text)
    if source.has_choices or _spaced(source.gaps) != _spaced(target.gaps):
        return []
    sentences, common = source.as_written(), whole._replace(whole=False, escaped=whole.escaped or source.is_escaped)
    own = contexts(sentences, whole.file, whole.key) if whole.file else [""] * len(sentences)
    return [
        common._replace(source=sentence, text=text, context=context)
        for sentence, text, context in zip(sentences, target.as_written(), own, strict=True)
    ]


def edited_sentences(whole: Correction, before: str, written: Sequence[Correction]) -> list[Correction]:
    """What changed since ``before``, whose sentences were ``written``. With ``whole`` too, unless that says it all."""
    if [each.source for each in written] == [whole.source]:  # one sentence, or a text that has been corrected whole
        if written[0].state == "uncut" or len(Cut(whole.source).sentences) == 1:
            return [written[0]._replace(text=whole.text)]
        written = []
    written = written or by_position(whole._replace(text=before))
    old, new = Cut(before), Cut(whole.text)
    olds, news = _spaced(old.as_written()), new.as_written()
    sources: dict[str, list[Correction]] = {}
    for sentence in written:
        sources.setdefault(_spaced([sentence.text])[0], []).append(sentence)
    found, is_all = [], _spaced(old.gaps) == _spaced(new.gaps) and not old.has_choices
    for tag, start, end, first, last in SequenceMatcher(None, olds, _spaced(news), autojunk=False).get_opcodes():
        if tag != "equal":
            placed = align_edits(olds[start:end], news[first:last], False)[0] if end - start == last - first else {}
            # Two sources with one translation cannot be told apart.
            own = {index: sources.get(olds[start + at], []) for index, at in placed.items()}
            sure = {index: same[0] for index, same in own.items() if len({each.source for each in same}) == 1}
            found += [each._replace(text=news[first + index]) for index, each in sure.items()]
            is_all &= len(sure) == end - start == last - first and all(len(same) == 1 for same in own.values())
    if is_all and found:
        return found
    return [*(each._replace(listed=UNLISTED) for each in found if not old.has_choices), whole]


def distance(old: str, new: str) -> tuple[bool, int]:
    """Whether they are cut otherwise, and how many sentences only one of them has."""
    one, other = Cut(old), Cut(new)
    return _spaced(one.gaps) != _spaced(other.gaps), len({*one.as_written()} ^ {*other.as_written()})


def _spaced(texts: Sequence[str]) -> list[str]:
    """A format may respell white space, and so may a spreadsheet program."""
    return [re.sub(r"[ \t]+", " ", text.replace("\r\n", "\n")) for text in texts]
