"""Counted successes as percentages, with 95% intervals."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

from vlmt_common.value import Value

_Z = 1.959964


class Estimate(Value):
    value: float
    low: float
    high: float


class Rates(Value):
    """How often the same trials succeed with the right photo, a wrong one and none."""

    trials: int
    right: Estimate
    wrong: Estimate
    none: Estimate
    lead_over_wrong: Estimate  # in points
    lead_over_none: Estimate

    @classmethod
    def of(cls, right: Sequence[bool], wrong: Sequence[bool], none: Sequence[bool]) -> Rates:
        return cls(
            trials=len(right),
            right=rate(right),
            wrong=rate(wrong),
            none=rate(none),
            lead_over_wrong=lead(right, wrong),
            lead_over_none=lead(right, none),
        )


def rate(hits: Sequence[bool]) -> Estimate:
    """Wilson's interval."""
    n, count = len(hits), sum(hits)
    centre = (count + _Z**2 / 2) / (n + _Z**2)
    half = _Z * sqrt(count * (n - count) / n + _Z**2 / 4) / (n + _Z**2)
    return _percent(count / n, max(centre - half, 0), centre + half)


def lead(ours: Sequence[bool], theirs: Sequence[bool]) -> Estimate:
    """Agresti and Min's interval for paired trials: Wald's, after adding half a trial to each of the four outcomes."""
    signs = [one - other for one, other in zip(ours, theirs, strict=True)]
    won, lost, n = signs.count(1) + 0.5, signs.count(-1) + 0.5, len(signs) + 2
    half = _Z * sqrt(won + lost - (won - lost) ** 2 / n) / n
    return _percent(sum(signs) / len(signs), max((won - lost) / n - half, -1), (won - lost) / n + half)


def _percent(value: float, low: float, high: float) -> Estimate:
    return Estimate(value=100 * value, low=100 * min(low, value), high=100 * max(min(high, 1), value))
