"""Examples, and batches of them as tensors."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vlmt_common.store.record import Record
from vlmt_translator.modeling.transfer import to_device

IGNORED = -100  # the label of padding


@dataclass(frozen=True)
class Example:
    source: Sequence[int]
    regions: Record | None = None  # those that the model is to see
    target: Sequence[int] = ()  # with its end token
    noised: tuple[int, ...] = ()  # regions that masking replaces with noise
    favoured: Sequence[Sequence[int]] = ()  # words of the target, as tokens, which the search leans to

    @property
    def slots(self) -> int:
        return len(self.source) + len(self.regions or ())


@dataclass(frozen=True)
class Regions:
    """All R regions of a batch, one after another."""

    features: Tensor  # [R, feature width]
    classes: Tensor | None  # [R]
    attributes: Tensor | None  # [R]
    boxes: Tensor | None  # [R, 4]
    noised: Tensor  # the indices of the masked ones


@dataclass(frozen=True)
class Batch:
    tokens: Tensor  # [B, N]
    is_text: Tensor  # [B, L]
    is_region: Tensor  # [B, L]: a row's regions follow its text at once, and padding comes last
    regions: Regions | None
    inputs: Tensor  # [B, T]: the target shifted right
    labels: Tensor  # [B, T]

    @classmethod
    def of(cls, examples: Sequence[Example], start: int, device: torch.device) -> Batch:
        def tensor(array: NDArray[Any]) -> Tensor:
            return to_device(torch.from_numpy(array), device)

        def joined(field: str) -> Tensor | None:
            arrays = [getattr(record, field) for record in records]
            return None if arrays[0] is None else tensor(np.concatenate(arrays))

        texts, slots = np.array([(len(each.source), each.slots) for each in examples]).T[..., None]
        places = np.arange(slots.max())
        labels = _padded([each.target for each in examples], IGNORED)
        inputs = np.pad(labels.clip(min=0), ((0, 0), (1, 0)), constant_values=start)[:, :-1].copy()
        regions = None
        if records := [each.regions for each in examples if each.regions]:
            firsts = np.cumsum(slots - texts) - (slots - texts)[:, 0]
            noised = [first + index for first, each in zip(firsts, examples, strict=True) for index in each.noised]
            features = tensor(np.concatenate([record.features for record in records]))
            classes, attributes, boxes = map(joined, ("classes", "attributes", "boxes"))
            regions = Regions(features, classes, attributes, boxes, tensor(np.array(noised, np.int64)))
        return cls(
            tokens=tensor(_padded([each.source for each in examples], 0)),
            is_text=tensor(places < texts),
            is_region=tensor((places >= texts) & (places < slots)),
            regions=regions,
            inputs=tensor(inputs),
            labels=tensor(labels),
        )


def _padded(rows: Sequence[Sequence[int]], filler: int) -> NDArray[np.int64]:
    table = np.full((len(rows), max(map(len, rows))), filler, np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def by_tokens(order: Sequence[int], sizes: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Cut ``order`` into runs whose padded size stays within ``budget``. An item larger than that goes alone."""
    run: list[int] = []
    longest = 0
    for index in order:
        if run and max(longest, sizes[index]) * (len(run) + 1) > budget:
            yield run
            run, longest = [], 0
        run.append(index)
        longest = max(longest, sizes[index])
    if run:
        yield run


def even_batches(order: Sequence[int], sizes: Sequence[int], budget: int, multiple: int) -> list[list[int]]:
    """As ``by_tokens``, with the least budget that gives no more batches than the next multiple of ``multiple``."""

    def count(tokens: int) -> int:
        return sum(1 for _ in by_tokens(order, sizes, tokens))

    most = -(-count(budget) // multiple) * multiple
    return list(by_tokens(order, sizes, bisect_left(range(budget), True, key=lambda tokens: count(tokens) <= most)))


def dealt_batches(order: Sequence[int], sizes: Sequence[int], budget: int, threads: int) -> list[list[int]]:
    """For a model that computes no padding. ``order`` is cut into rounds of equal size, and each is dealt like cards.

    A round's batches then take equally long, and hold about ``budget`` at most.
    """
    ends = np.cumsum([sizes[index] for index in order], dtype=np.int64)
    count = -(-sum(sizes) // (budget * threads))
    rounds = np.split(np.array(order, np.int64), ends.searchsorted(np.arange(1, count) * sum(sizes) / count, "right"))
    return [batch for each in rounds for first in range(threads) if (batch := each[first::threads].tolist())]
