"""The GPU's targets, with full-size random weights and generated inputs, so that nothing is downloaded."""

from __future__ import annotations

import io
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.stages.race import Bench, Result, Run, race
from tests.tiny import WORDS, tiny_t5
from vlmt import plans, services
from vlmt.executors.inline import InlineExecutor
from vlmt_common.compute.devices import choose_precision
from vlmt_common.messages import PHOTOS_PER_CHUNK, PhotoRef, Row, chunked
from vlmt_common.pipelines.base import JobInput
from vlmt_common.store.feature_store import Alias, store_for
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace
from vlmt_extractor.detectors import Detector
from vlmt_extractor.detectors.detr.space import CLASSES, DEFAULT_SIZE

# 269 million weights, as many as WMT19 en-de has, in as many layers of the same width.
_PAPER_SIZE = {"vocab_size": 42024, "d_model": 1024, "d_kv": 64, "d_ff": 6144, "num_layers": 6, "num_heads": 16}
# Flickr's photos are 500 px long. Their other side, and how many of 871 from Multi30k had it, to the nearest 25 px.
_SHORT_SIDES = {
    200: 5,
    250: 10,
    275: 18,
    300: 30,
    333: 321,
    350: 48,
    375: 334,
    400: 38,
    425: 20,
    450: 8,
    475: 23,
    500: 16,
}
_UPRIGHT = 0.29
_INGEST_TARGETS = {"OWL-ViT": "", "DETR": "500/s on an H100", "SigLIP": ""}


def ingest(bench: Bench) -> Iterator[str]:
    count = bench.count(2048)
    for detector, target in _INGEST_TARGETS.items():
        (result,) = race(bench.repeats, partial(_extraction, bench, detector, count))
        rate = f"{count / np.median(result.seconds):,.1f}/s"
        yield _line(bench, f"Extract {count} JPEGs with {detector}", rate, target, result)


def photo_sizes(count: int) -> list[tuple[int, int]]:
    """As with real ones, DETR needs about 10 passes for 64, since only photos of one size share a pass."""
    random, shares = np.random.default_rng(0), np.array(list(_SHORT_SIDES.values()))
    sides = random.choice(list(_SHORT_SIDES), count, p=shares / shares.sum()).tolist()
    return [(side, 500) if random.random() < _UPRIGHT else (500, side) for side in sides]


def train(bench: Bench) -> Iterator[str]:
    rows, epochs = bench.count(29_000), 10 if bench.scale >= 1 else 1
    (result,) = race(1, partial(_training, bench, rows, epochs))
    stage = f"Train the paper's recipe and size, {epochs} epochs of {rows} rows"
    yield _line(bench, stage, f"{result.seconds[0]:.0f} s", "180 s on an H100", result)


def _line(bench: Bench, stage: str, figure: str, target: str, result: Result) -> str:
    import torch

    device = "the CPU" if bench.device == "cpu" else torch.cuda.get_device_name(bench.device)
    return f"| {stage}, on {device} | | {figure} | | | {target} | random weights | {result.peak_megabytes:,} |"


def _detector(bench: Bench, name: str) -> Detector:
    import transformers

    from vlmt_extractor.detectors.detr.detector import Detr
    from vlmt_extractor.detectors.owl.detector import Owl
    from vlmt_extractor.detectors.siglip.detector import Siglip

    precision = choose_precision(bench.settings.precision, bench.device, ("float16", "bfloat16"))
    tower = transformers.SiglipVisionModel(transformers.SiglipVisionConfig())  # the defaults are the published sizes
    if name == "SigLIP":
        return Siglip(tower, bench.device, precision)
    if name == "OWL-ViT":
        return Owl(transformers.OwlViTForObjectDetection(transformers.OwlViTConfig()), tower, bench.device, precision)
    network = transformers.DetrForObjectDetection(transformers.DetrConfig(num_labels=len(CLASSES)))
    return Detr(network, DEFAULT_SIZE, bench.device, precision)


def _extraction(bench: Bench, name: str, count: int) -> Run:
    from PIL import Image

    from vlmt_extractor.service import extract_with

    random = np.random.default_rng(0)

    def photo(size: tuple[int, int]) -> bytes:
        blotches, file = Image.fromarray(random.integers(0, 256, (96, 96, 3), np.uint8)), io.BytesIO()
        blotches.resize(size).save(file, "JPEG", quality=90)
        return file.getvalue()

    detector = _detector(bench, name)
    chunks = list(chunked(map(photo, photo_sizes(count)), PHOTOS_PER_CHUNK))

    def run(some: list[list[bytes]] = chunks) -> None:
        for chunk in some:
            if failure := next((each for each in extract_with(detector, chunk) if isinstance(each, str)), None):
                raise RuntimeError(failure)

    run(chunks[:2])
    return run


def _training(bench: Bench, count: int, epochs: int) -> Run:
    random, settings = np.random.default_rng(0), bench.settings
    classes, attributes = (tuple(map(str, range(labels))) for labels in (1600, 400))
    space = FeatureSpace(source="generated", identity={}, classes=classes, attributes=attributes)
    store = store_for(settings, space)

    def record() -> Record:
        """A third of the 36 regions pass the paper's cut."""
        confidences = np.linspace(0.74, 0.01, 36, dtype=np.float32)
        labels, boxes = random.integers(0, 400, 36, np.int32), np.sort(random.random((36, 4), np.float32))
        features = random.random((36, 2048), np.float32).astype(np.float16)
        return Record(500, 375, features, labels, confidences, labels, confidences, boxes)

    def sentence() -> str:
        return " ".join(random.choice([word for word in WORDS if word.islower()], random.poisson(13) + 1))

    for numbers in chunked(range(count), 500):
        aliases = [Alias(id=str(number), digest=f"{number:064x}") for number in numbers]
        store.write({alias.digest: record() for alias in aliases}, aliases)
    rows = [Row(source=sentence(), target=sentence(), photo=PhotoRef(name=str(number))) for number in range(count)]
    base = services.resolve_backbone(settings, str(tiny_t5(bench.scratch / "big", **_PAPER_SIZE)), "en", "de")
    work = plans.train_work(settings, "generated", base, True, "paper", None, {"epochs": epochs}, store=store.name)

    return partial(InlineExecutor(settings).run, JobInput(work, rows, rows[: bench.count(1014)]))
