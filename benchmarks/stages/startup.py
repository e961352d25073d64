"""The time from a command's start to its first translation, with the weights already downloaded."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from benchmarks.stages.race import Bench
from benchmarks.stages.translation import TEST
from vlmt.cluster import running_cluster
from vlmt.cluster.programs import environment_for


def first_translation(bench: Bench) -> Iterator[str]:
    settings = replace(bench.settings, home=bench.scratch / "startup")
    new_photos = (row.photo.path for row in replace(bench, scale=1).rows(TEST, 1000, photos=True))

    def seconds(*words: str) -> float:
        command = [
            sys.executable,
            "-m",
            "vlmt",
            "translate",
            "--to",
            "de",
            "--text",
            "A cyclist in a light jacket.",
            *words,
        ]
        began = time.perf_counter()
        subprocess.run(command, env=environment_for(settings), check=True, capture_output=True)
        return time.perf_counter() - began

    def row(name: str) -> str:
        seconds("--image", stored := next(new_photos))
        turns = [(seconds(), seconds("--image", stored), seconds("--image", next(new_photos))) for _ in range(runs)]
        return f"| {name} | {' | '.join(f'{median(column):.2f} s' for column in zip(*turns, strict=True))} |"

    runs = bench.repeats
    yield "\n| First translation | Text alone | A stored photo | A new photo |\n|---|---|---|---|"
    yield row("A cold command")
    with running_cluster(settings):
        yield row("Against running workers")
