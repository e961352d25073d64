"""A text's translations, and how those of its parts make up its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vlmt_common.messages import Flag


@dataclass(frozen=True)
class Version:
    """One translation of a sentence or of a whole text."""

    text: str
    score: float
    truncated: bool = False
    lost_text: bool = False
    flags: frozenset[Flag] = frozenset()  # reasons to review it
    confidence: float = 0.0  # of a sentence: the mean log-probability of a token


Outcome = list[Version] | str  # best first, or why there is none


def combined(outcomes: Sequence[Outcome], join: Callable[[Sequence[str]], str]) -> Outcome:
    """The nth version of the whole has the nth version of each part that has one, and else its best."""
    columns = []
    for outcome in outcomes:
        if isinstance(outcome, str):
            return outcome
        columns.append(outcome)
    return [
        _joined([column[rank if rank < len(column) else 0] for column in columns], join)
        for rank in range(max(map(len, columns), default=1))
    ]


def _joined(chosen: Sequence[Version], join: Callable[[Sequence[str]], str]) -> Version:
    scored = [version for version in chosen if version.score]  # the others did not come from a model
    length = sum(len(version.text) + 1 for version in scored)
    return Version(
        text=join([version.text for version in chosen]),
        score=sum(version.score * ((len(version.text) + 1) / length) for version in scored) + 0.0,
        truncated=any(version.truncated for version in chosen),
        lost_text=any(version.lost_text for version in chosen),
        flags=frozenset().union(*(version.flags for version in chosen)),
    )
