"""Each stage beside its peer. docs/performance.md has the method and the figures."""

import os
import platform
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from benchmarks.stages import catalogue, extractor, generated, ingest, reading, startup, training, translation
from benchmarks.stages.race import HEADER, Bench
from vlmt_common.compute.devices import cpu_flags
from vlmt_common.settings import PRECISIONS, Settings

STAGES = {
    "localize": catalogue.localize,
    "ctranslate2": translation.against_ctranslate2,
    "ctranslate2-base": partial(translation.against_ctranslate2, backbone=translation.BASE),
    "sentence": catalogue.one_sentence,
    "extractor": extractor.against_its_networks,
    "detectors": extractor.against_other_detectors,
    "detr": ingest.against_pipeline,
    "generate": translation.against_generate,
    "photos": translation.with_photos,
    "train": training.against_trainer,
    "read": reading.against_npz,
    "queue": translation.through_the_queue,
    "startup": startup.first_translation,
}
WITHOUT_DOWNLOADS = {"gpu-ingest": generated.ingest, "gpu-train": generated.train}
_INSTRUCTIONS = ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "amx_bf16")
# What keeps each side's libraries to AVX2. vlmt follows oneDNN's variable.
_AVX2_ALONE = {
    **dict.fromkeys(("ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "CT2_FORCE_CPU_ISA"), "AVX2"),
    "ATEN_CPU_CAPABILITY": "avx2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}


@click.command(context_settings={"show_default": True})
@click.argument("stages", nargs=-1, type=click.Choice([*STAGES, *WITHOUT_DOWNLOADS, "gpu"]))
@click.option("--multi30k", type=Path, default="../shared/multi30k", help="The dataset, with photos below it.")
@click.option("--luma", type=Path, default="../shared/products/luma", help="Magento's sample products.")
@click.option("--home", type=Path, help="Keep extracted features here for the next run. No 'vlmt up' may be using it.")
@click.option("--threads", default=len(os.sched_getaffinity(0)), help="For every contender.")
@click.option("--repeats", default=3)
@click.option("--scale", default=1.0, help="Multiplies every stage's number of items.")
@click.option("--avx2", is_flag=True, help="Keep all but ONNX Runtime to AVX2, on a processor that has more.")
@click.option("--device", default="auto")
@click.option("--precision", default="auto", type=click.Choice(PRECISIONS), help="Ours.")
def main(
    stages: tuple[str, ...],
    multi30k: Path,
    luma: Path,
    home: Path | None,
    threads: int,
    repeats: int,
    scale: float,
    avx2: bool,
    **hardware: str,
) -> None:
    """Run STAGES, by default all that need no GPU.

    'gpu' runs the two that need neither data nor network.
    './run bench quality' scores the translations instead.
    """
    names = [name for stage in stages or STAGES for name in (WITHOUT_DOWNLOADS if stage == "gpu" else [stage])]
    if STAGES.keys() & names and not multi30k.is_dir():
        raise click.UsageError(f"{multi30k} is not a folder: give a clone of multi30k/dataset with --multi30k.")
    if {"localize", "sentence"} & set(names) and not luma.is_dir():
        raise click.UsageError(f"{luma} is not a folder: give one that has products.csv and media/ with --luma.")
    os.environ.update(OMP_NUM_THREADS=str(threads), TRANSFORMERS_VERBOSITY="error", HF_HUB_DISABLE_PROGRESS_BARS="1")
    os.environ.update(_AVX2_ALONE if avx2 else {})
    with tempfile.TemporaryDirectory() as scratch:
        settings = replace(Settings.load(home or Path(scratch, "home"), **hardware), threads=threads, broker_url=None)
        bench = Bench(settings, multi30k.resolve(), luma.resolve(), Path(scratch), repeats, scale)
        click.echo(f"{_processor()}, {threads} threads, the median of {repeats} runs\n\n{HEADER}")
        for name in names:
            for line in (STAGES | WITHOUT_DOWNLOADS)[name](bench):
                click.echo(line)


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    return f"{name} ({', '.join(each for each in _INSTRUCTIONS if each in cpu_flags())})"


if __name__ == "__main__":
    main(prog_name="./run bench")
