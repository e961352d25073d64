"""Timing contenders in turns, each in a process of its own, so that its memory and threads are its own too."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

from vlmt.evaluation import multi30k
from vlmt_common.compute.devices import is_native
from vlmt_common.compute.gpus import usable_device
from vlmt_common.messages import PhotoRef, Row
from vlmt_common.settings import Settings

Run = Callable[[], Any]
Contender = Callable[[], Run]  # loads and warms up, and returns what is timed; it must be picklable

HEADER = (
    "| Stage | Peer | Ours | Peer's | Ratio (range) | Target | Check | Peak MB, ours / peer's |\n"
    "|---|---|---|---|---|---|---|---|"
)

_prepared: list[Run] = []


@dataclass(frozen=True)
class Bench:
    settings: Settings
    multi30k: Path
    luma: Path
    scratch: Path
    repeats: int
    scale: float

    def count(self, usual: int) -> int:
        return max(round(usual * self.scale), 2)

    def rows(self, split: str, count: int, photos: bool = False) -> list[Row]:
        """The first rows of an en-de split; with ``photos``, of those that have one."""
        found = next(each for each in multi30k.read_splits(self.multi30k, "en", "de") if each.name == split)
        paths = multi30k.photo_paths(self.multi30k, []) if photos else {}
        return [
            Row(source=source, target=target, photo=PhotoRef(name=image, path=paths[image]) if photos else None)
            for source, target, image in zip(found.sources, found.targets, found.images, strict=True)
            if not photos or image in paths
        ][: self.count(count)]

    @property
    def device(self) -> str:
        import torch

        return usable_device(self.settings.device, torch)


@dataclass(frozen=True)
class Result:
    seconds: list[float]
    output: Any  # of the last run
    peak_megabytes: int


def race(repeats: int, *contenders: Contender) -> list[Result]:
    with ExitStack() as stack:
        processes = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in contenders]
        for loading in [process.submit(_prepare, each) for process, each in zip(processes, contenders, strict=True)]:
            loading.result()
        runs = {process: [] for process in processes}
        for turn in range(repeats):
            for process in processes[:: (-1) ** turn]:
                runs[process].append(process.submit(_time).result())
        return [Result([seconds for seconds, *_ in each], *each[-1][1:]) for each in runs.values()]


def race_afresh(repeats: int, *contenders: Contender) -> list[Result]:
    """With new processes for each run, so that none gains from what an earlier one remembered."""
    turns = [race(1, *contenders[:: (-1) ** turn])[:: (-1) ** turn] for turn in range(repeats)]
    return [
        Result([run.seconds[0] for run in runs], runs[-1].output, max(run.peak_megabytes for run in runs))
        for runs in zip(*turns, strict=True)
    ]


def for_this_processor(avx2: float, vnni: float) -> float:
    return vnni if is_native("int8") else avx2


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def line(
    stage: str, peer: str, items: int, ours: Result, theirs: Result, target: float | None, quality: str = ""
) -> str:
    """A row of the table. Each ratio is of two runs that followed each other."""
    ratios = [their / our for our, their in zip(ours.seconds, theirs.seconds, strict=True)]
    ratio = f"**{median(ratios):.2f}×** ({min(ratios):.2f} to {max(ratios):.2f})"
    rates = (f"{items / median(each.seconds):,.1f}/s" for each in (ours, theirs))
    memory = f"{ours.peak_megabytes:,} / {theirs.peak_megabytes:,}"
    goal = f"{target:g}×: {verdict(median(ratios) >= target)}" if target else ""
    return f"| {' | '.join((stage, peer, *rates, ratio, goal, quality, memory))} |"


def _prepare(contender: Contender) -> None:
    _prepared.append(contender())


def _time() -> tuple[float, Any, int]:
    began = time.perf_counter()
    output = _prepared[0]()
    seconds = time.perf_counter() - began
    # Not getrusage, whose peak a process inherits from its parent.
    return seconds, output, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10
