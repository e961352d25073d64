"""Translating through English, with one model into it and another out of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vlmt_common.messages import Row, SearchOptions, Translation
from vlmt_common.store.record import Extracted

Leg = Callable[[Sequence[Row], Sequence[Extracted | None], SearchOptions], list[Translation]]


def through_english(
    into: Leg, out_of: Leg, rows: Sequence[Row], photos: Sequence[Extracted | None], options: SearchOptions
) -> list[Translation]:
    """The photos go to the second leg, since the lexicon is English.

    A glossary's term becomes its translation in the first leg, which the second keeps as it is.
    """
    without_photos = [row.model_copy(update={"photo": None}) for row in rows]
    results = into(without_photos, [None] * len(rows), options.model_copy(update={"alternatives": 0, "phrases": ()}))
    going = [index for index, each in enumerate(results) if not (each.error or "wrong_language" in each.flags)]
    english = [rows[index].model_copy(update={"source": results[index].text}) for index in going]
    kept = {fixed or term: fixed or term for term, fixed in options.glossary.items()}
    seconds = out_of(
        english, [photos[index] for index in going], options.model_copy(update={"glossary": kept, "phrases": ()})
    )
    for index, second in zip(going, seconds, strict=True):
        results[index] = _joined(results[index], second)
    return results


def _joined(first: Translation, second: Translation) -> Translation:
    """A translation is as doubtful as its worse leg."""
    score = second.score if first.score is None or second.score is None else min(first.score, second.score)
    return second.model_copy(update={"score": score, "flags": tuple(dict.fromkeys(first.flags + second.flags))})
