"""SigLIP ingest, from files to a committed store, against transformers and against the inference engines."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image

from benchmarks.stages.ingest import ingesting
from benchmarks.stages.race import Bench, Contender, Result, Run, line, race
from vlmt_common.compute.devices import is_native
from vlmt_common.messages import chunked
from vlmt_common.siglip import REVISION, SIZE, WEIGHTS
from vlmt_common.siglip.vectors import normalised

_PHOTOS, _BATCH, _CALIBRATION = 32, 8, 8


def against_transformers(bench: Bench) -> Iterator[str]:
    return _against(bench, {})


def against_engines(bench: Bench) -> Iterator[str]:
    if not all(map(find_spec, ("nncf", "onnxruntime", "openvino"))):
        raise click.UsageError(
            "Run './run bench engines' with no other stage first, or install vlmt's 'engines' extra."
        )
    os.environ["CI"] = "true"  # OpenVINO and NNCF then send no telemetry
    race(1, partial(_exporter, bench.scratch, _paths(bench, "train", _CALIBRATION)))
    engines = {
        "ONNX Runtime, float32": (_onnxruntime, "exact.onnx"),
        "ONNX Runtime, dynamic int8": (_onnxruntime, "int8.onnx"),
        "OpenVINO, its default precision": (_openvino, "exact.onnx"),
        "OpenVINO, NNCF's int8": (_openvino, "int8.xml"),
    }
    return _against(bench, {name: partial(run, bench, bench.scratch / file) for name, (run, file) in engines.items()})


def _against(bench: Bench, engines: dict[str, Callable[..., Run]]) -> Iterator[str]:
    paths = _paths(bench, "val", _PHOTOS)
    peers: dict[str, Contender] = {f"transformers, float32, batches of {_BATCH}": partial(_transformers, bench, paths)}
    peers |= {name: partial(engine, paths) for name, engine in engines.items()}
    ours, *others = race(bench.repeats, partial(_ours, bench, paths), *peers.values())

    def cosines(result: Result) -> str:
        found = (normalised(np.float32(result.output)) * normalised(others[0].output)).sum(1)
        return f"{found.mean():.3f}, at least {found.min():.3f}"

    for name, theirs in zip(peers, others, strict=True):
        quality = f"the peer's cosine {cosines(theirs)}" if name in engines else f"cosine {cosines(ours)}"
        yield line(
            f"SigLIP, {len(paths)} photos", name, len(paths), ours, theirs, "1×" if name in engines else "2×", quality
        )


def _paths(bench: Bench, split: str, count: int) -> list[str]:
    return [row.photo.path for row in bench.rows(split, count, photos=True)]


def _pixels(path: str) -> Any:
    with Image.open(path) as image:
        pixels = np.float32(image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BILINEAR))
    return np.ascontiguousarray((pixels / 127.5 - 1).transpose(2, 0, 1)[None])


def _ours(bench: Bench, paths: list[str]) -> Run:
    ingest = ingesting(bench, "siglip", paths)
    return lambda: np.stack([record.features[0] for record in ingest()])


def _tower() -> Any:
    import transformers

    return transformers.SiglipVisionModel.from_pretrained(WEIGHTS, revision=REVISION).requires_grad_(False)


def _transformers(bench: Bench, paths: list[str]) -> Run:
    import torch

    tower = _tower().to(bench.device)

    @torch.inference_mode()
    def run(some: list[str] = paths) -> Any:
        batches = (torch.from_numpy(np.concatenate(list(map(_pixels, batch)))) for batch in chunked(some, _BATCH))
        return torch.cat([tower(pixel_values=each.to(bench.device)).pooler_output for each in batches]).cpu().numpy()

    run(paths[:2])
    return run


def _exporter(folder: Path, samples: list[str]) -> Run:
    def run() -> None:
        import nncf
        import openvino
        import torch
        from onnxruntime.quantization import quantize_dynamic

        exact, pixels = folder / "exact.onnx", torch.from_numpy(_pixels(samples[0]))
        torch.onnx.export(_tower(), (pixels,), exact, input_names=["pixels"], dynamo=False)
        options = {"per_channel": True, "reduce_range": not is_native("int8"), "op_types_to_quantize": ["MatMul"]}
        quantize_dynamic(exact, folder / "int8.onnx", **options)
        model, data = openvino.Core().read_model(exact), nncf.Dataset(samples, _pixels)
        quantised = nncf.quantize(model, data, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(samples))
        openvino.save_model(quantised, folder / "int8.xml", compress_to_fp16=False)

    return run


def _onnxruntime(bench: Bench, file: Path, paths: list[str]) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def run(some: list[str] = paths) -> Any:
        with ThreadPoolExecutor(bench.settings.threads) as pool:
            return np.concatenate(list(pool.map(lambda path: session.run(None, {"pixels": _pixels(path)})[1], some)))

    run(paths[: bench.settings.threads])
    return run


def _openvino(bench: Bench, file: Path, paths: list[str]) -> Run:
    import openvino

    threads = {"NUM_STREAMS": bench.settings.threads, "INFERENCE_NUM_THREADS": bench.settings.threads}
    model = openvino.Core().compile_model(file, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT", **threads})
    queue, found = openvino.AsyncInferQueue(model), {}
    queue.set_callback(lambda request, place: found.update({place: request.get_output_tensor(1).data.copy()}))

    def run(some: list[str] = paths) -> Any:
        for place, path in enumerate(some):
            queue.start_async([_pixels(path)], place)
        queue.wait_all()
        return np.concatenate([found[place] for place in range(len(some))])

    run(paths[: bench.settings.threads])
    return run
