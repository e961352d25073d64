"""Reading records in random order, against one uncompressed .npz a photo. Both are in the page cache."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.stages.race import Bench, Run, line, race
from benchmarks.stages.translation import TEST
from vlmt import services
from vlmt.executors.inline import InlineExecutor
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.space import DetectorSpec

_DETR = services.describe_detector(DetectorSpec(name="detr"))  # as wide as the paper's features


def against_npz(bench: Bench) -> Iterator[str]:
    space, folder = _DETR, bench.scratch / "npz"
    digests = [
        photo.digest for photo in InlineExecutor(bench.settings).locate(space, bench.rows(TEST, 256, photos=True))
    ]
    folder.mkdir()
    for digest in digests:
        np.savez(folder / digest, **asdict(store_for(bench.settings, space).get(digest)))
    order = random.Random(0).choices(digests, k=bench.count(3000))
    for stage, confidence, target in (("Read confident regions, as training does", 0.5, 5), ("Read all 36", 0, None)):
        contenders = partial(_store, bench, order, confidence), partial(_npz, folder, order, confidence)
        ours, theirs = race(bench.repeats, *contenders)
        quality = f"{ours.output:,} regions; peer {theirs.output:,}"
        yield line(stage, "One `.npz` a photo", len(order), ours, theirs, target, quality)


def _store(bench: Bench, order: list[str], confidence: float) -> Run:
    store = store_for(bench.settings, _DETR)
    return lambda: sum(len(store.get(digest, confidence)) for digest in order)


def _npz(folder: Path, order: list[str], confidence: float) -> Run:
    def read(digest: str) -> int:
        with np.load(folder / f"{digest}.npz") as file:
            kept = file["class_confidences"] >= confidence
            features, *_ = [file[name][kept] for name in ("features", "classes", "attributes", "boxes")]
        return len(features)

    return lambda: sum(map(read, order))
