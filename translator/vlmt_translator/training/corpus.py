"""Training rows, and the batches that each epoch makes of them. An epoch depends only on the seed and its number."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from vlmt_common.errors import DamagedRecordError
from vlmt_common.messages import Failure, Located, Row
from vlmt_common.siglip import is_siglip
from vlmt_common.store.record import Record
from vlmt_common.store.stores import Stores
from vlmt_common.value import fingerprint
from vlmt_translator.modeling.batch import Example, by_tokens
from vlmt_translator.modeling.vltransformer import VLTransformer
from vlmt_translator.training.hinting import Hinter
from vlmt_translator.training.masking import hide_words, mask_one_modality
from vlmt_translator.training.recipe import Recipe
from vlmt_translator.training.stand_ins import noisy

MAX_TOKENS = 512
_BORROWING = 0.5  # the share of rows without a stand-in that get another's, and learn that the text wins
_CACHE_BYTES = 512 << 20
Rows = Sequence[tuple[Row, Located | None]]


@dataclass(frozen=True)
class Item:
    """An example whose regions are still in the store."""

    text: str
    target: str
    example: Example
    digest: str | None = None
    regions: int = 0
    stand_in: Record | None = None  # in place of a photo

    @property
    def slots(self) -> int:
        return len(self.example.source) + self.regions


def data_fingerprint(*parts: Rows) -> str:
    return fingerprint([[(row.source, row.target, photo and photo.digest) for row, photo in rows] for rows in parts])


class Corpus:
    def __init__(self, model: VLTransformer, stores: Stores | None, rows: Rows, what: str) -> None:
        self._model, self._stores = model, stores
        self._cache: dict[str, Record | None] = {}
        self._cached_bytes = 0
        self.hinter: Hinter | None = None
        self.items: list[Item] = []
        self.missing: list[Failure] = []
        self.warnings: list[str] = []
        limit = min(MAX_TOKENS, model.network.architecture.max_positions)
        left_out = []
        for number, (row, photo) in enumerate(rows, 1):
            example = model.example(row.source, None, row.target or "")
            if row.error or not row.source.strip() or not (row.target or "").strip():
                left_out.append(f"row {number}: {row.error or 'It lacks a source or a target.'}")
            elif max(len(example.source), len(example.target)) > limit:
                left_out.append(f"row {number}: It has over {limit} tokens.")
            else:
                self.items.append(self._with_photo(Item(row.source, row.target or "", example), row, photo))
        if left_out:
            self.warnings.append(f"{len(left_out)} {what} rows were left out. {' '.join(left_out[:5])}")

    def _with_photo(self, item: Item, row: Row, photo: Located | None) -> Item:
        error = photo and photo.error
        if photo and photo.digest:
            try:
                return replace(item, digest=photo.digest, regions=len(self.regions(photo.digest) or ()))
            except DamagedRecordError as damage:
                error = str(damage)
        if error and row.photo:
            self.missing.append(Failure(image=row.photo.name, error=error))
        return item

    def regions(self, digest: str | None) -> Record | None:
        if digest is None or self._stores is None:
            return None
        if digest in self._cache:
            return self._cache[digest]
        # Reading stops at the last confident region, but in SigLIP's space a record's length tells whose labels it has.
        cut = 0.0 if is_siglip(self._stores.features) else self._model.config.min_confidence
        chosen = self._model.regions(self._stores.get(digest, cut) or self._stores.get(digest))
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[digest] = chosen
            self._cached_bytes += chosen.features.nbytes if chosen else 0
        return chosen

    def add_stand_ins(self, records: Mapping[str, Record]) -> None:
        """Give each row without a photo the record of its source, if there is one."""
        self.items = [item if item.digest else _with_stand_in(item, records.get(item.text)) for item in self.items]

    def photo(self, item: Item) -> Record | None:
        return item.stand_in or self.regions(item.digest)

    def examples(self, items: Sequence[Item]) -> list[Example]:
        return [replace(item.example, regions=self.photo(item)) for item in items]

    def in_order(self, batch_tokens: int) -> list[list[Item]]:
        """Unmasked batches, for validation."""
        random = np.random.default_rng(0)
        return _batches([self._with_source(item, item.text, random) for item in self.items], batch_tokens)

    def _with_source(self, item: Item, text: str, random: Generator) -> Item:
        text = self.hinter(text, item.target, random) if self.hinter else text
        if text == item.text:
            return item
        source = self._model.example(text).source[: self._model.network.architecture.max_positions]
        return replace(item, example=replace(item.example, source=source))

    def epoch(self, number: int, recipe: Recipe, visible: Collection[str]) -> list[list[Item]]:
        random = np.random.default_rng([recipe.seed, number])
        conventions, masking = self._model.backbone.conventions, recipe.masking
        stand_ins = [item.stand_in for item in self.items if item.stand_in]
        items = []
        for original in self.items:
            has_photo = bool(original.digest or original.stand_in)
            for _ in range(recipe.photo_repeats if has_photo else 1):
                text = hide_words(original.text, visible, masking, random) if has_photo else original.text
                item = self._with_source(original, text, random)
                if has_photo and random.random() < recipe.photo_dropout:
                    item = replace(item, digest=None, regions=0, stand_in=None)
                elif not has_photo and stand_ins and random.random() < _BORROWING:
                    item = _with_stand_in(item, stand_ins[random.integers(len(stand_ins))])
                if item.stand_in:
                    item = replace(item, stand_in=noisy(item.stand_in, random))
                if masking.token_share or masking.region_share:
                    masked = mask_one_modality(item.example, item.regions, masking, conventions, random)
                    item = replace(item, example=masked)
                items.append(item)
        batches = _batches([items[index] for index in random.permutation(len(items))], recipe.batch_tokens)
        return [batches[index] for index in random.permutation(len(batches))]


def _with_stand_in(item: Item, record: Record | None) -> Item:
    return replace(item, stand_in=record, regions=len(record or ()))


def _batches(items: Sequence[Item], batch_tokens: int) -> list[list[Item]]:
    """Rows of like lengths together, so that little is padding."""

    def likeness(index: int) -> tuple[int, int]:
        band = len(items[index].example.target) // 3
        return band, items[index].slots * (-1) ** band  # back and forth, so that neighbours across bands are alike

    sizes = [max(item.slots, len(item.example.target)) for item in items]
    order = sorted(range(len(items)), key=likeness)
    return [[items[index] for index in run] for run in by_tokens(order, sizes, batch_tokens)]
