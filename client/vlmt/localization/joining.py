"""A text's translation, from what the memory has for its sentences."""

from __future__ import annotations

import json
from typing import NamedTuple

from vlmt.formats.segment import Approved
from vlmt.localization.texts import Sentence, Text
from vlmt.memory.outputs import Origin, Use
from vlmt.memory.review import rank_of
from vlmt_common.messages import Flag
from vlmt_common.text.cut import JOINED, AsWritten
from vlmt_common.value import fingerprint


class _Made(NamedTuple):
    text: str
    origin: Origin
    flags: tuple[Flag, ...] = ()
    error: str | None = None


def joined(text: Text, position: int, language: str, absent: str) -> tuple[str, Origin, list[Use]]:
    """Empty for a text that keeps its source. ``absent`` is why the memory may lack a sentence."""
    segment, photo = text.segment, text.photo
    if segment.translation is not None:
        return segment.translation, "file", []
    place = text.id, segment.key, segment.place, segment.product
    named = photo.name, photo.ref.path if photo.ref else None
    if segment.error:
        failed = "", "", "none", "", segment.error, rank_of((), None, True)
        return "", "none", [Use._make((position, text.id, *place, *failed, "", "", False, "", *named, None, "", None))]
    made = _left_if_foreign(text, [_made(text, each, absent) for each in text.sentences])
    translations = [each.text for each in made]
    whole, written = text.cut.filled(translations) if text.cut else (translations[0], translations)
    if text.rival and all(each.origin != "none" for each in made):
        last = max(place for place, each in enumerate(made) if each.text is not JOINED)
        whole, written[last] = f"{whole} ({segment.text})", f"{written[last]} ({segment.text})"
        made[last] = made[last]._replace(flags=(*made[last].flags, "same_as_sibling"))
    uses = []
    for sentence, each, translation in zip(text.sentences, made, written, strict=True):
        if each.text is JOINED:
            continue
        at, found, is_missing = sentence.at, sentence.correction, each.origin == "none"
        rank = rank_of(each.flags, sentence.entry and sentence.entry.score, is_missing)
        id = (
            text.id + fingerprint(at.source)[:8]
            if found and found.is_apart
            else _row_id([language, segment.meaning], sentence)
        )
        shown = at.source, "" if is_missing else translation, each.origin, " ".join(each.flags), each.error, rank
        number = found.correction.number if found else None
        engine = sentence.entry.model if sentence.entry and each.origin == "model" else ""
        own = at.context, at.senses or "", at.escaped, at.digest
        uses.append(Use._make((position, id, *place, *shown, *own, *named, number, engine, None)))
    origins = {each.origin for each in made}
    if "none" in origins:  # what people wrote is not taken out again
        return whole * ("person" in origins), "none", uses
    return (Approved(whole), "person", uses) if origins == {"person"} else (whole, "model", uses)


def unfit_uses(uses: list[Use], error: str) -> list[Use]:
    """Of a text whose translation the file cannot take."""
    return [each._replace(error=error, rank=rank_of((), None, True)) for each in uses]


def _made(text: Text, sentence: Sentence, absent: str) -> _Made:
    entry = sentence.entry
    if sentence.correction:
        return _Made(AsWritten(sentence.correction.text) if sentence.at.source else JOINED, "person")
    if not entry or entry.score is None:
        return _Made(sentence.text, "none", error=entry.error if entry else absent)
    if text.photo.error and sentence.needs_photo:
        return _Made(entry.text, "model", (*entry.flags, "no_photo"), text.photo.error)
    return _Made(entry.text, "model", entry.flags, entry.error)


def _left_if_foreign(text: Text, made: list[_Made]) -> list[_Made]:
    """In a text that is mostly in another language, the short sentences are too, though no detector can tell."""
    if 2 * sum(len(each.text) for each in made if "wrong_language" in each.flags) <= sum(
        len(each.text) for each in made
    ):
        return made
    pairs = zip(text.sentences, made, strict=True)
    return [_Made(own.text, "model", ("wrong_language",)) if each.origin == "model" else each for own, each in pairs]


def _row_id(common: list[str], sentence: Sentence) -> str:
    """Places share a row under review unless a photo or a gender sets them apart."""
    at = sentence.at
    chosen = (
        {word: name for word, name in json.loads(at.senses or "").items() if "!" in name}
        if "!" in (at.senses or "")
        else {}
    )
    return f"s{fingerprint([*common, at.source, chosen, at.digest * at.by_photo])[:20]}"
