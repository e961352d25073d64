"""Ingest, from files to a committed store, against its bare networks in transformers and in the inference engines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from PIL import Image

from benchmarks.stages import engines
from benchmarks.stages.ingest import ingesting
from benchmarks.stages.race import Bench, Contender, Run, line, race
from vlmt_common import owl, siglip
from vlmt_common.compute.devices import is_native
from vlmt_common.messages import chunked
from vlmt_common.owl.records import box_priors
from vlmt_common.siglip.vectors import load_vectors, normalised

_PHOTOS, _BATCH, _CALIBRATION = 32, 8, 8
_SAME_ACCURACY = 0.99  # the mean cosine from which an engine's result counts as float32's
_TARGETS = {"transformers, float32": 3, "ONNX Runtime": 1.3}


class Found(NamedTuple):
    embedding: Any  # of the whole photo
    boxes: Any


def against_its_networks(bench: Bench) -> Iterator[str]:
    paths, kinds = _paths(bench, "val", _PHOTOS), ["float32", *["bfloat16"] * is_native("bfloat16")]
    peers: dict[str, Contender] = {
        f"transformers, {each}": partial(_transformers, bench, each, paths) for each in kinds
    }
    if engines.are_installed():
        race(1, partial(_exporter, bench.scratch, _paths(bench, "train", _CALIBRATION)))
        peers |= {name: partial(_engine, bench, name, paths) for name in engines.ENGINES}
    else:
        click.echo("ONNX Runtime and OpenVINO are left out: install vlmt's 'engines' extra.", err=True)
    ours, *others = race(bench.repeats, partial(ingesting, bench, owl.NAME, paths), *peers.values())
    found = [[_found(*photo) for photo in each.output] for each in others]
    _, our_check = _compared([Found(each.features[0], each.boxes[1:]) for each in ours.output], found[0])
    for name, theirs, own in zip(peers, others, found, strict=True):
        cosine, check = _compared(own, found[0])
        target = next((each for peer, each in _TARGETS.items() if peer in name and cosine >= _SAME_ACCURACY), None)
        check = f"ours: {our_check}" if own is found[0] else f"the peer's: {check}"
        yield line(f"Ingest {len(paths)} photos", name, len(paths), ours, theirs, target, check)


def against_other_detectors(bench: Bench) -> Iterator[str]:
    """DETR and SigLIP, between them, also give boxes and an embedding."""
    paths, names = _paths(bench, "val", _PHOTOS), (owl.NAME, siglip.NAME, "detr")
    ours, whole, detr = race(bench.repeats, *(partial(ingesting, bench, each, paths) for each in names))
    both = replace(detr, seconds=[*map(sum, zip(whole.seconds, detr.seconds, strict=True))])
    yield line("Ingest with `--detector siglip`", "The default detector", len(paths), whole, ours, None)
    yield line("The default detector", "`detr` and then `siglip`", len(paths), ours, both, 0.75)


def _paths(bench: Bench, split: str, count: int) -> list[str]:
    return [row.photo.path for row in bench.rows(split, count, photos=True)]


def _found(proposals: Any, logits: Any, embedding: Any) -> Found:
    import torch

    from vlmt_extractor.detectors.owl.detector import best_proposals

    (best,) = best_proposals(torch.from_numpy(proposals[None]), torch.from_numpy(logits[None] + box_priors()))
    return Found(embedding, proposals[best.numpy()])


def _compared(found: Sequence[Found], exact: Sequence[Found]) -> tuple[float, str]:
    import torch
    from torchvision.ops import box_iou

    cosines = np.prod([normalised(np.float32([each.embedding for each in side])) for side in (found, exact)], 0).sum(1)
    pairs = ((torch.tensor(wanted.boxes), torch.tensor(own.boxes)) for own, wanted in zip(found, exact, strict=True))
    kept = torch.cat([box_iou(*each).amax(1) > 0.5 for each in pairs]).float().mean()
    return cosines.mean(), f"cosine {cosines.mean():.3f}, at least {cosines.min():.3f}; {kept:.0%} of the boxes"


def _pixels(path: str) -> list[Any]:
    """For OWL-ViT and for SigLIP, from 0 to 1."""
    with Image.open(path) as file:
        image = file.convert("RGB")
    sized = (image.resize((side, side), Image.Resampling.BILINEAR) for side in (owl.SIZE, siglip.SIZE))
    return [np.ascontiguousarray(np.float32(each).transpose(2, 0, 1)[None] / 255) for each in sized]


def _networks() -> list[Any]:
    """transformers' own, with the classes' embeddings ready, as ours has them."""
    import torch

    from vlmt_extractor.detectors.owl import detector
    from vlmt_extractor.detectors.owl.network import MEAN, STD

    class Boxes(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network, queries = detector.pretrained_network(), load_vectors(detector.QUERIES)
            del self.network.owlvit.text_model
            self.queries = torch.nn.Buffer(torch.from_numpy(np.stack([queries[each] for each in owl.CLASSES]))[None])
            self.mean, self.std = (torch.nn.Buffer(torch.tensor(each)[:, None, None]) for each in (MEAN, STD))

        def forward(self, pixels: Any) -> tuple[Any, Any]:
            grid = self.network.image_embedder((pixels - self.mean) / self.std, interpolate_pos_encoding=True)[0]
            features = grid.flatten(1, 2)
            centres, sides = self.network.box_predictor(features, grid, True).float().chunk(2, -1)
            logits = self.network.class_predictor(features, self.queries.expand(len(pixels), -1, -1))[0]
            return torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1), logits

    class Embedding(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = detector.pretrained_siglip()

        def forward(self, pixels: Any) -> tuple[Any]:
            return (self.network(pixel_values=2 * pixels - 1).pooler_output,)

    return [each().eval().requires_grad_(False) for each in (Boxes, Embedding)]


def _transformers(bench: Bench, precision: str, paths: list[str]) -> Run:
    import torch

    form = {"device": bench.device, "dtype": getattr(torch, precision)}
    networks = [each.to(**form) for each in _networks()]

    @torch.inference_mode()
    def batch(some: Sequence[str]) -> Iterator[Any]:
        inputs = (torch.from_numpy(np.concatenate(each)).to(**form) for each in zip(*map(_pixels, some), strict=True))
        outputs = [each for network, pixels in zip(networks, inputs, strict=True) for each in network(pixels)]
        return zip(*(each.float().cpu().numpy() for each in outputs), strict=True)

    return _warmed(lambda some: [photo for each in chunked(some, _BATCH) for photo in batch(each)], paths)


def _exporter(folder: Path, samples: list[str]) -> Run:
    def run() -> None:
        for number, (network, *pixels) in enumerate(zip(_networks(), *map(_pixels, samples), strict=True)):
            engines.export(network, pixels, folder / f"network-{number}")

    return run


def _engine(bench: Bench, name: str, paths: list[str]) -> Run:
    networks = [engines.ENGINES[name](bench.scratch / f"network-{n}", bench.settings.threads) for n in range(2)]
    pool = ThreadPoolExecutor(bench.settings.threads)

    def photo(path: str) -> list[Any]:
        return [each[0] for network, pixels in zip(networks, _pixels(path), strict=True) for each in network(pixels)]

    return _warmed(lambda some: list(pool.map(photo, some)), paths)


def _warmed(run: Callable[[list[str]], Any], paths: list[str]) -> Run:
    run(paths[:_BATCH])
    return partial(run, paths)
