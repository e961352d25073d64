"""A network in ONNX Runtime and OpenVINO. Each takes a photo on every core, which is their quickest way."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import local
from typing import Any

from vlmt_common.compute.devices import is_native

Network = Callable[[Any], Sequence[Any]]  # from one photo's pixels to its outputs, on any thread


def are_installed() -> bool:
    return all(map(find_spec, ("nncf", "onnxruntime", "openvino")))


def export(network: Any, samples: list[Any], folder: Path) -> None:
    os.environ["CI"] = "true"  # OpenVINO and NNCF then send no telemetry
    import nncf
    import openvino
    import torch
    from onnxruntime.quantization import quantize_dynamic

    folder.mkdir()
    torch.onnx.export(
        network, (torch.from_numpy(samples[0]),), exact := folder / "exact.onnx", input_names=["pixels"], dynamo=False
    )
    options = {"per_channel": True, "reduce_range": not is_native("int8"), "op_types_to_quantize": ["MatMul"]}
    quantize_dynamic(exact, folder / "int8.onnx", **options)
    model, data = openvino.Core().read_model(exact), nncf.Dataset(samples)
    with redirect_stdout(sys.stderr):  # its progress bars would land in the table
        quantised = nncf.quantize(model, data, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(samples))
    openvino.save_model(quantised, folder / "int8.xml", compress_to_fp16=False)


def _onnxruntime(file: str, folder: Path, _threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / file, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(None, {"pixels": pixels})


def _openvino(file: str, folder: Path, threads: int) -> Network:
    os.environ["CI"] = "true"
    import openvino

    options = {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads}
    if not is_native("bfloat16"):  # it would choose that by the processor, even where oneDNN is kept from it
        options["INFERENCE_PRECISION_HINT"] = "f32"
    model, own = openvino.Core().compile_model(folder / file, "CPU", options | {"ENABLE_CPU_PINNING": False}), local()

    def run(pixels: Any) -> Sequence[Any]:
        own.request = getattr(own, "request", None) or model.create_infer_request()
        return own.request.infer([pixels]).to_tuple()

    return run


ENGINES: dict[str, Callable[[Path, int], Network]] = {
    "ONNX Runtime, float32": partial(_onnxruntime, "exact.onnx"),
    "ONNX Runtime, dynamic int8": partial(_onnxruntime, "int8.onnx"),
    "OpenVINO, its default precision": partial(_openvino, "exact.onnx"),
    "OpenVINO, NNCF's int8": partial(_openvino, "int8.xml"),
}
