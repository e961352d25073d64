"""Ingest, from files to a committed store, against transformers' object-detection pipeline."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.stages.race import Bench, Run, line, race
from vlmt import plans, services
from vlmt.executors.inline import InlineExecutor
from vlmt_common.pipelines.base import JobInput
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.photo_files import find_photos
from vlmt_common.store.record import Record
from vlmt_extractor.detectors.detr.space import CLASSES, DEFAULT_SIZE, REVISION, WEIGHTS, input_size

Detections = list[tuple[str, list[float]]]  # a photo's labels, each with its box in [0, 1]
_CONFIDENT, _BATCH = 0.9, 8


def against_pipeline(bench: Bench) -> Iterator[str]:
    paths = [row.photo.path for row in bench.rows("val", 64, photos=True)]
    ours, theirs = race(bench.repeats, partial(_ours, bench, paths), partial(_pipeline, bench.device, paths))
    kept = [
        any(label == our_label and _overlap(box, our_box) > 0.5 for our_label, our_box in found)
        for found, wanted in zip(ours.output, theirs.output, strict=True)
        for label, box in wanted
    ]
    quality = f"{sum(kept)} of its {len(kept)} detections above {_CONFIDENT} kept"
    peer = f"DETR pipeline, batches of {_BATCH}"
    yield line(f"DETR, {len(paths)} photos", peer, len(paths), ours, theirs, 2, quality)


def ingesting(bench: Bench, detector: str, paths: list[str]) -> Callable[[], list[Record]]:
    work = plans.ingest_work(bench.settings, detector=detector)
    settings = replace(bench.settings, home=Path(tempfile.mkdtemp(dir=bench.scratch)))
    store = store_for(settings, work.features)
    services.extract(settings, work.features, [Path(path).read_bytes() for path in paths[:_BATCH]])

    def run() -> list[Record]:
        files = list(find_photos(paths))
        if InlineExecutor(settings).run(JobInput(work, files)).stored != len(paths):
            raise RuntimeError("Not every photo was extracted.")
        records = [store.get(store.find(Path(path).name).digest) for path in paths]
        store.remove(file.id for file in files)
        return records

    return run


def _ours(bench: Bench, paths: list[str]) -> Run:
    ingest = ingesting(bench, "detr", paths)

    def run() -> list[Detections]:
        records = [record.above(0.5) for record in ingest()]
        return [list(zip([CLASSES[id] for id in each.classes], each.boxes.tolist(), strict=True)) for each in records]

    return run


def _pipeline(device: str, paths: list[str]) -> Run:
    """It gets our size for each photo, and batches of one size, so that it computes no padding."""
    import transformers
    from PIL import Image

    detect = transformers.pipeline("object-detection", WEIGHTS, revision=REVISION, device=device)
    detect.image_processor.do_resize = False

    def run(some: list[str] = paths) -> list[Detections]:
        by_size, found = defaultdict(dict), {}
        for path in some:
            with Image.open(path) as image:
                size = input_size(*image.size, DEFAULT_SIZE)
                by_size[size][path] = image.convert("RGB").resize(size, Image.Resampling.BILINEAR)
        for size, images in by_size.items():
            results = detect(list(images.values()), threshold=_CONFIDENT, batch_size=_BATCH)
            for path, things in zip(images, results, strict=True):
                found[path] = [
                    (each["label"], [edge / side for edge, side in zip(each["box"].values(), size * 2, strict=True)])
                    for each in things
                ]
        return [found[path] for path in some]

    run(paths[:_BATCH])
    return run


def _overlap(one: list[float], other: list[float]) -> float:
    import torch
    from torchvision.ops import box_iou

    return box_iou(torch.tensor([one]), torch.tensor([other])).item()
