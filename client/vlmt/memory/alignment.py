"""Which text a person turned into which, among texts that only their order tells apart.

An edit is placed by its position. Likeness only refuses: to give an edit to the wrong source is worse than to stop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

_RIVALS = 10  # on each side, of the other changed texts
_ALIKE = 0.4


def align_edits(before: Sequence[str], after: Sequence[str], sortable: bool) -> tuple[dict[int, int], int]:
    """The index in ``before`` for each edited index of ``after``, and how many new texts have none."""
    new, gone = _missing_from(before, after), _missing_from(after, before)
    changed = [index for index, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]]
    if len(before) != len(after) or {before[n] for n in changed} & {after[n] for n in changed}:  # some have moved
        is_the_only = len(new) == len(gone) == 1 == before.count(before[gone[0]])
        sure = is_the_only and likeness(before[gone[0]], after[new[0]]) >= _ALIKE
        return ({new[0]: gone[0]}, 0) if sure else ({}, len(new))
    if len(changed) < 2:
        return {index: index for index in changed}, 0
    leads = {}
    for place, index in enumerate(changed):
        near = (before[other] for other in changed[max(place - _RIVALS, 0) : place + _RIVALS + 1])
        rival = max((likeness(each, after[index]) for each in near if each != before[index]), default=-1)
        leads[index] = likeness(before[index], after[index]) - rival, rival
    placed = [index for index in changed if leads[index][0] > -0.05 or leads[index][1] < _ALIKE]
    # Texts that stand where they stood show that the rest has not been sorted, unless all is in order now.
    is_in_order = len(after) > 3 and _is_sorted(after) and not _is_sorted(before)
    if placed != changed or (sortable and (len(changed) == len(before) or is_in_order)):
        placed = [index for index in changed if leads[index][0] > 0.05]
        placed = placed if 10 * len(placed) >= 9 * len(changed) else []
    return {index: index for index in placed}, len(changed) - len(placed)


def likeness(one: str, other: str) -> float:
    """From 0 to 1: Dice's coefficient of their trigrams."""
    ours, theirs = _trigrams(one), _trigrams(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(maxsize=128)
def _trigrams(text: str) -> frozenset[str]:
    padded = f" {text.lower()} "
    return frozenset(padded[start : start + 3] for start in range(len(text)))


def _is_sorted(texts: Sequence[str]) -> bool:
    orders = [sorted(texts), sorted(texts, key=str.casefold)]
    return any(list(texts) in (order, order[::-1]) for order in orders)


def _missing_from(other: Sequence[str], texts: Sequence[str]) -> list[int]:
    spare, missing = Counter(other), []
    for index, text in enumerate(texts):
        spare[text] -= 1
        if spare[text] < 0:
            missing.append(index)
    return missing
