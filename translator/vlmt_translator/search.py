"""Beam search over any backbone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vlmt_common.work import SearchOptions
from vlmt_translator.backbones.backbone import Conventions
from vlmt_translator.decoding import Stepper

_BLOCK = 64


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]  # without the end token
    score: float  # summed log-probability over length ** penalty, the end token counted
    truncated: bool = False


def beam_search(
    stepper: Stepper,
    limits: Sequence[int],
    conventions: Conventions,
    options: SearchOptions,
    device: torch.device,
    eager: bool = False,
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first. ``limits`` are their greatest lengths.

    A sentence stops once a beam's worth of finished hypotheses beat every running one. With ``eager``, only as many as
    were asked for have to: the others could change the result only by a late rise in their mean score.
    """
    beam = max(options.beam, options.alternatives + 1)
    wanted = options.alternatives + 1 if eager else beam
    enough = beam if conventions.stop_when_full else math.inf
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    alive = list(range(len(limits)))
    history = torch.full((len(limits), 1, 1), conventions.start, device=device)  # [B, K, steps]
    totals = torch.zeros(len(limits), 1, device=device)
    banned = torch.tensor(conventions.banned, dtype=torch.long, device=device)
    banned_first = torch.tensor([*conventions.banned, conventions.end], device=device)  # no empty translation

    while alive:
        length = history.shape[2]
        logits = stepper.step(history[..., -1])
        totals, parents, tokens = _candidates(logits, totals, banned if length > 1 else banned_first, beam)
        ended = tokens == conventions.end
        scores = totals / length**options.length_penalty
        # The best candidates that have not ended go on.
        going = ended.to(torch.uint8).argsort(dim=1, stable=True)[:, :beam]

        full = torch.tensor([limits[sentence] <= length for sentence in alive], device=device)
        rows, ranks = ((ended | full[:, None]) & scores.isfinite())[:, :beam].nonzero().unbind(1)
        texts = history[rows, parents[rows, ranks], 1:].tolist()
        for row, text, last, score in zip(
            rows.tolist(), texts, tokens[rows, ranks].tolist(), scores[rows, ranks].tolist(), strict=True
        ):
            cut = last != conventions.end
            finished[alive[row]].append(Hypothesis((*text, last) if cut else tuple(text), score, cut))

        totals, parents, tokens, scores = (each.gather(1, going) for each in (totals, parents, tokens, scores))
        history = torch.cat([history.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)
        stepper.reorder(parents)
        staying = [
            limits[sentence] > length
            and len(finished[sentence]) < enough
            and not _beat(finished[sentence], wanted, best)
            for sentence, best in zip(alive, scores[:, 0].tolist(), strict=True)
        ]
        if not all(staying):
            order = _fill_holes(staying)
            alive = [alive[row] for row in order]
            index = torch.tensor(order, dtype=torch.long, device=device)
            history, totals = history[index], totals[index]
            stepper.keep(index)
    return [sorted(each, key=lambda hypothesis: -hypothesis.score)[: options.alternatives + 1] for each in finished]


def _candidates(logits: Tensor, totals: Tensor, banned: Tensor, beam: int) -> tuple[Tensor, Tensor, Tensor]:
    """The best continuations of each sentence's beams, enough that ``beam`` do not end: totals, beams, tokens."""
    log_probabilities = logits.log_softmax(-1, dtype=torch.float32).index_fill_(-1, banned, -math.inf)
    values, tokens = _top(log_probabilities, min(beam + 1, logits.shape[-1]))
    candidates = (totals[..., None] + values).flatten(1)
    totals, best = candidates.topk(min(2 * beam, candidates.shape[1]))
    return totals, best // tokens.shape[-1], tokens.flatten(1).gather(1, best)


def _top(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """``topk`` of the last dimension. It looks only into the blocks with the highest maxima, which is far quicker."""
    size = values.shape[-1]
    blocks = size // _BLOCK
    if blocks <= count:
        return values.topk(count)
    best = values[..., : blocks * _BLOCK].unflatten(-1, (blocks, _BLOCK)).amax(-1).topk(count).indices
    places = (best[..., None] * _BLOCK + torch.arange(_BLOCK, device=values.device)).flatten(-2)
    if size > blocks * _BLOCK:
        rest = torch.arange(blocks * _BLOCK, size, device=values.device)
        places = torch.cat([places, rest.expand(*places.shape[:-1], -1)], -1)
    top, chosen = values.gather(-1, places).topk(count)
    return top, places.gather(-1, chosen)


def _beat(finished: list[Hypothesis], count: int, best_running: float) -> bool:
    return sum(hypothesis.score >= best_running for hypothesis in finished) >= count


def _fill_holes(staying: list[bool]) -> list[int]:
    """The rows that stay, the last ones moved into the places of those that leave, so that few rows move."""
    count = sum(staying)
    movers = (row for row in range(count, len(staying)) if staying[row])
    return [row if staying[row] else next(movers) for row in range(count)]
