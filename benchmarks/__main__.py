"""Each stage beside its peer. docs/performance.md has the method and the figures."""

import os
import platform
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.stages import generated, ingest, reading, startup, training, translation
from benchmarks.stages.race import HEADER, Bench
from vlmt_common.settings import PRECISIONS, Settings

STAGES = {
    "ctranslate2": translation.against_ctranslate2,
    "generate": translation.against_generate,
    "photos": translation.with_photos,
    "ingest": ingest.against_pipeline,
    "train": training.against_trainer,
    "read": reading.against_npz,
    "queue": translation.through_the_queue,
    "startup": startup.first_translation,
}
WITHOUT_DOWNLOADS = {"gpu-ingest": generated.ingest, "gpu-train": generated.train}


@click.command(context_settings={"show_default": True})
@click.argument("stages", nargs=-1, type=click.Choice([*STAGES, *WITHOUT_DOWNLOADS, "gpu"]))
@click.option("--multi30k", type=Path, default="../shared/multi30k", help="The dataset, with photos below it.")
@click.option("--home", type=Path, help="Keep extracted features here for the next run. No 'vlmt up' may be using it.")
@click.option("--threads", default=len(os.sched_getaffinity(0)), help="For every contender.")
@click.option("--repeats", default=3)
@click.option("--scale", default=1.0, help="Multiplies every stage's number of items.")
@click.option("--device", default="auto")
@click.option("--precision", default="auto", type=click.Choice(PRECISIONS), help="Ours.")
def main(
    stages: tuple[str, ...],
    multi30k: Path,
    home: Path | None,
    threads: int,
    repeats: int,
    scale: float,
    **hardware: str,
) -> None:
    """Run STAGES, by default all that need no GPU. 'gpu' runs the two that need neither data nor network."""
    names = [name for stage in stages or STAGES for name in (WITHOUT_DOWNLOADS if stage == "gpu" else [stage])]
    if STAGES.keys() & names and not multi30k.is_dir():
        raise click.UsageError(f"{multi30k} is not a folder: give a clone of multi30k/dataset with --multi30k.")
    os.environ.update(OMP_NUM_THREADS=str(threads), TRANSFORMERS_VERBOSITY="error", HF_HUB_DISABLE_PROGRESS_BARS="1")
    with tempfile.TemporaryDirectory() as scratch:
        settings = replace(Settings.load(home or Path(scratch, "home"), **hardware), threads=threads, broker_url=None)
        bench = Bench(settings, multi30k.resolve(), Path(scratch), repeats, scale)
        click.echo(f"{_processor()}, {threads} threads, the median of {repeats} runs\n\n{HEADER}")
        for name in names:
            for line in (STAGES | WITHOUT_DOWNLOADS)[name](bench):
                click.echo(line)


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


if __name__ == "__main__":
    main(prog_name="./run bench")
