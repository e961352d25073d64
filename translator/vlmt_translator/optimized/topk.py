"""The likeliest tokens of a vocabulary."""

from __future__ import annotations

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from vlmt_common.compute import simd
from vlmt_common.compute.compiled import Floats, Integers, kernel
from vlmt_common.compute.program import Program, Variable

_SPAN = 4 * simd.LANES


def top_k(logits: Tensor, banned: Tensor, count: int, approximate: bool) -> tuple[Tensor, Tensor]:
    """The log-probabilities and ids of each row's best ``count`` tokens. ``logits`` [N, V] may be overwritten.

    With ``approximate``, banned tokens take no share of the softmax, and a CPU reads the logits in one compiled loop.
    """
    count = min(count, logits.shape[1])
    if not approximate:
        top, tokens = logits.log_softmax(1, dtype=torch.float32).index_fill_(1, banned, -math.inf).topk(count)
    elif logits.is_cuda:
        top, tokens = logits.index_fill_(1, banned, -math.inf).log_softmax(1, dtype=torch.float32).topk(count)
    else:
        top, tokens = torch.empty(len(logits), count), torch.empty(len(logits), count, dtype=torch.long)
        given = {
            "logits": logits.float().contiguous(),
            "banned": banned,
            "bans": len(banned),
            "top": top,
            "tokens": tokens,
        }
        _program(logits.shape[1], count)(len(logits), **given)
    return top, tokens


@cache
def _program(size: int, count: int) -> Program:
    program, banned = Program(torch), (Variable("banned", dtype="int64"), Variable("bans", dtype="int"))
    results = (Variable("top", count), Variable("tokens", count, "int64"))
    program.add(_top_k, Variable("logits", size), size, *banned, count, *results, cost=16 * size)
    return program


@kernel
def _top_k(
    rows: int,
    part: int,
    parts: int,
    logits: Floats,
    size: int,
    banned: Integers,
    bans: int,
    count: int,
    top: Floats,
    tokens: Integers,
) -> None:
    lanes = simd.LANES
    for row in simd.share(rows, part, parts):
        given, values, ids = simd.at(logits, row * size), simd.at(top, row * count), simd.at(tokens, row * count)
        for index in range(bans):
            given[banned[index]] = -np.inf
        for index in range(count):
            values[index], ids[index] = -np.inf, 0
        for left in range(0, size, _SPAN):
            least = values[count - 1]
            if left + _SPAN <= size:
                peak = simd.splat(least)
                for column in range(left, left + _SPAN, lanes):
                    peak = simd.maximum(peak, simd.load(given, column))
                if not simd.differing(peak, least):
                    continue
            for token in range(left, min(left + _SPAN, size)):
                place = count
                while place and given[token] > values[place - 1]:
                    place -= 1
                    if place + 1 < count:
                        values[place + 1], ids[place + 1] = values[place], ids[place]
                if place < count:
                    values[place], ids[place] = given[token], token
        best, sums, whole = values[0], simd.splat(0.0), size - size % lanes
        for column in range(0, whole, lanes):
            sums += simd.exp(simd.load(given, column) - best)
        total = simd.total(sums)
        for column in range(whole, size):
            total += np.exp(given[column] - best)
        for index in range(count):
            values[index] = (values[index] - best) - np.log(total)
