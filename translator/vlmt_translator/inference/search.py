"""Beam search over any backbone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vlmt_common.messages import SearchOptions
from vlmt_translator.backbones.backbone import Conventions
from vlmt_translator.inference.biasing import Bias
from vlmt_translator.inference.decoding import IncrementalDecoder
from vlmt_translator.modeling.transfer import to_device, to_host
from vlmt_translator.optimized.topk import top_k

MARGIN = 1.5  # of a summed log-probability
AHEAD = 4  # tokens; the last few of a sentence cost almost nothing, and so raise a running beam's mean
_LOGIT_ROWS = 96  # at a time on a CPU, where all beams' logits would be most of a batch's memory


@dataclass(frozen=True)
class Hypothesis:
    tokens: tuple[int, ...]  # without the end token
    score: float  # summed log-probability over length ** penalty, the end token counted
    truncated: bool = False


def beam_search(
    decoder: IncrementalDecoder,
    limits: Sequence[int],
    conventions: Conventions,
    options: SearchOptions,
    device: torch.device,
    approximate: bool = False,
    avoided: Sequence[Sequence[int]] = (),
    bias: Bias | None = None,
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first. ``limits`` are their greatest lengths.

    A sentence stops once a beam's worth of finished hypotheses beat every running one. With ``approximate``, only as
    many as were asked for have to, but against running ones that are granted ``AHEAD`` more tokens for free. If one
    was asked for, a beam that falls ``MARGIN`` behind its sentence's best is pruned.
    No hypothesis holds a token sequence that is ``avoided``.
    """
    beam = max(options.beam, options.alternatives + 1)
    wanted = options.alternatives + 1 if approximate else beam
    enough = beam if conventions.stop_when_full else math.inf
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    alive = list(range(len(limits)))
    # The beams are kept on the host, so that a GPU is waited for once a step, to fetch the candidates.
    history = torch.full((len(limits), 1, 1), conventions.start)  # [B, K, steps]
    totals = torch.zeros(len(limits), 1)
    banned = torch.tensor(conventions.banned, dtype=torch.long, device=device)
    banned_first = torch.tensor([*conventions.banned, conventions.end], device=device)  # no empty translation

    while alive:
        length = history.shape[2]
        # A GPU would lose more by waiting for this list than it saved.
        pruning = approximate and wanted == 1 and device.type == "cpu"
        live = (~(totals < totals[:, :1] - MARGIN)).flatten().nonzero()[:, 0] if pruning else None  # a NaN stays
        states = decoder.step(to_device(history[..., -1].contiguous(), device), live)
        bonus = (
            [to_device(each if live is None else each[live], device) for each in bias.after(history, alive)]
            if bias
            else []
        )
        values, tokens = _best_tokens(
            decoder, states, banned if length > 1 else banned_first, beam + 1, approximate, bonus
        )
        totals, parents, tokens = to_host(*_candidates(values, tokens, live, to_device(totals, device), beam))
        if avoided:
            totals, parents, tokens = _avoiding(avoided, history, totals, parents, tokens)
        ended = tokens == conventions.end
        scores = totals / length**options.length_penalty
        # The best candidates that have not ended go on.
        going = ended.to(torch.uint8).argsort(dim=1, stable=True)[:, :beam]

        full = torch.tensor([limits[sentence] <= length for sentence in alive])
        rows, ranks = ((ended | full[:, None]) & scores.isfinite())[:, :beam].nonzero().unbind(1)
        texts = history[rows, parents[rows, ranks], 1:].tolist()
        for row, text, last, score in zip(
            rows.tolist(), texts, tokens[rows, ranks].tolist(), scores[rows, ranks].tolist(), strict=True
        ):
            cut = last != conventions.end
            finished[alive[row]].append(Hypothesis((*text, last) if cut else tuple(text), score, cut))

        totals, parents, tokens = (each.gather(1, going) for each in (totals, parents, tokens))
        history = torch.cat([history.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)
        decoder.reorder(to_device(parents, device))
        hopes = totals[:, 0] / (length + approximate * AHEAD) ** options.length_penalty
        staying = [
            limits[sentence] > length
            and len(finished[sentence]) < enough
            and not _beat(finished[sentence], wanted, best)
            for sentence, best in zip(alive, hopes.tolist(), strict=True)
        ]
        if not all(staying):
            order = _fill_holes(staying)
            alive = [alive[row] for row in order]
            index = torch.tensor(order, dtype=torch.long)
            history, totals = history[index], totals[index]
            decoder.keep(index)
    return [sorted(each, key=lambda hypothesis: -hypothesis.score)[: options.alternatives + 1] for each in finished]


def _best_tokens(
    decoder: IncrementalDecoder, states: Tensor, banned: Tensor, count: int, approximate: bool, bonus: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    rows = states.flatten(0, -2)
    parts = [each.chunk(1 if rows.is_cuda else -(-len(rows) // _LOGIT_ROWS)) for each in (rows, *bonus)]

    def best(part: Tensor, *own: Tensor) -> tuple[Tensor, Tensor]:
        logits = decoder.logits(part)
        return top_k(
            logits.scatter_add_(1, own[0], own[1].to(logits.dtype)) if own else logits, banned, count, approximate
        )

    found = zip(*map(best, *parts), strict=True)
    values, tokens = (torch.cat(each).unflatten(0, states.shape[:-1]) for each in found)
    return values, tokens


def _candidates(values: Tensor, tokens: Tensor, live: Tensor | None, totals: Tensor, beam: int) -> tuple[Tensor, ...]:
    """The best continuations of each sentence's beams, enough that ``beam`` do not end: totals, beams, tokens."""
    if live is not None:
        values, tokens = (
            each.new_full((totals.numel(), each.shape[1]), none).index_copy_(0, live, each).unflatten(0, totals.shape)
            for each, none in ((values, -math.inf), (tokens, 0))
        )
    candidates = (totals[..., None] + values).flatten(1)
    totals, best = candidates.topk(min(2 * beam, candidates.shape[1]))
    return totals, best // tokens.shape[-1], tokens.flatten(1).gather(1, best)


def _avoiding(
    sequences: Sequence[Sequence[int]], history: Tensor, totals: Tensor, parents: Tensor, tokens: Tensor
) -> tuple[Tensor, ...]:
    """The candidates again, best first, with those that would complete a sequence ruled out."""
    texts = torch.cat([history.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)
    for sequence in sequences:
        if len(sequence) <= texts.shape[2]:
            totals = totals.masked_fill((texts[..., -len(sequence) :] == texts.new_tensor(sequence)).all(2), -math.inf)
    totals, order = totals.sort(dim=1, descending=True, stable=True)
    return totals, parents.gather(1, order), tokens.gather(1, order)


def _beat(finished: list[Hypothesis], count: int, best_running: float) -> bool:
    return sum(hypothesis.score >= best_running for hypothesis in finished) >= count


def _fill_holes(staying: list[bool]) -> list[int]:
    """The rows that stay, the last ones moved into the places of those that leave, so that few rows move."""
    count = sum(staying)
    movers = (row for row in range(count, len(staying)) if staying[row])
    return [row if staying[row] else next(movers) for row in range(count)]
