"""The table of what the photo gives and what harm it does, which holds for every language."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.quality import natural, regions, words
from benchmarks.stages import ingest
from benchmarks.stages.race import Bench
from vlmt import Client

PARTS = ("regions", "ingest", "hints", "tagger", "people")
HEADER = "| Test | Result |\n|---|---|"


def rows(part: str, client: Client, shared: Path, scratch: Path) -> Iterator[tuple[str, str]]:
    if part == "regions":
        yield from regions.rows(client.settings, shared / "coco")
    elif part == "ingest":
        settings = replace(client.settings, threads=len(os.sched_getaffinity(0)), broker_url=None)
        ours, theirs = ingest.against_two_detectors(Bench(settings, shared / "multi30k", shared, scratch, 3, 1.0))
        ratio = median(their / our for our, their in zip(ours.seconds, theirs.seconds, strict=True))
        rate = ours.output[0] / median(ours.seconds)
        yield "A plain ingest's rate, against `detr` and `siglip` together", f"{ratio:.2f}× ({rate:.1f} photos/s)"
    elif part == "hints":
        yield from natural.rows(client.settings, shared / "multi30k")
    elif part == "tagger":
        yield from words.tagger_rows()
    else:
        yield from words.people_rows(client, shared / "multi30k")
