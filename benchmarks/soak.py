"""Ingest and translate under random SIGKILLs, and compare every record and row with an undisturbed run's.

Usage: python -m benchmarks.soak PHOTO_FOLDER [--items 2000] [--kills 24] [--size 64] [--backbone NAME] [--seed 0]
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import psutil

from tests.tiny import WORDS, tiny_t5
from vlmt import services
from vlmt.cluster import running_cluster
from vlmt.executors.inline import InlineExecutor
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import IngestWork, PhotoRef, Row, TrainWork, TranslateWork
from vlmt_common.pipelines.base import JobInput
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.photo_files import find_photos
from vlmt_common.store.space import DetectorSpec

EVERYTHING = "all of vlmt up"


class Storm:
    def __init__(self, settings: Settings, chance: random.Random) -> None:
        self._settings, self._chance, self._stack = settings, chance, ExitStack()
        self.kills: Counter[str] = Counter()
        self.jobs: Jobs = self._stack.enter_context(running_cluster(settings))

    def close(self) -> None:
        self._stack.close()

    def batter(self, job: str, worker: str, kills: int) -> None:
        """Kill at random moments, spread over the job's progress. Only a kill during the job counts."""
        for share in sorted(self._chance.uniform(0, 0.8) for _ in range(kills)):
            while not (status := self.jobs.status(job)).finished and status.done < share * status.total:
                time.sleep(0.05)
            victim = self._chance.choice([worker, worker, worker, "redis", "redis", "coordinator", EVERYTHING])
            process = self._find(victim)
            time.sleep(self._chance.uniform(0, min(3, 64 / (status.rate or 64))))
            if self.jobs.status(job).finished:
                break
            if victim == "redis":
                self._outage(process)
            else:
                process.kill()
            self.kills[victim] += 1
            print(f"Killed {victim} at {status.done} of {status.total} {status.unit}", file=sys.stderr)
            if victim == EVERYTHING:
                self._stack.close()
                self._stack.enter_context(running_cluster(self._settings))
            else:
                process.wait()
        if (status := self.jobs.wait(job)).state != "done":
            sys.exit(f"The {status.kind} job ended as {status.state}: {status.error}")

    def _outage(self, server: psutil.Process) -> None:
        """Redis stays away for long enough that chunks end without it."""
        supervisor = self._find(EVERYTHING)
        supervisor.suspend()
        try:
            server.kill()
            time.sleep(self._chance.uniform(0, 6))
        finally:
            supervisor.resume()

    def _find(self, victim: str) -> psutil.Process:
        sign = {EVERYTHING: "-m vlmt up", "redis": "-server"}.get(victim, f" {victim}@")
        while True:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if sign in (command := " ".join(process.cmdline())) and "vlmt-tether" not in command:
                        return process
            time.sleep(0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"items": 2000, "kills": 24, "size": 64, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--backbone", help="default: a tiny random T5")
    options = parser.parse_args()
    chance = random.Random(options.seed)
    files = list(islice(find_photos([options.folder]), options.items))
    ingest = IngestWork(features=services.describe_detector(DetectorSpec(name="detr", size=options.size)))
    rows = [
        Row(source=" ".join(chance.choices(WORDS, k=6)), target="ein Mann", photo=PhotoRef(name=file.id))
        for file in files
    ]

    with tempfile.TemporaryDirectory() as scratch:
        calm, stormy = (Settings.load(home=os.path.join(scratch, name)) for name in ("calm", "stormy"))
        expected_report = InlineExecutor(calm).run(JobInput(ingest, files))
        # A few steps of training make the model read its photos, so that a wrong record would show in the rows too.
        base = services.resolve_backbone(calm, options.backbone or str(tiny_t5(Path(scratch, "t5"))), "en", "de")
        recipe = services.load_recipe("default", None, {"max_steps": 2, "visual": {"min_confidence": 0}})
        training = TrainWork(name="soak", base=base, recipe=recipe.model_dump(mode="json"), features=ingest.features)
        InlineExecutor(calm).run(JobInput(training, rows[:64], rows[:8]))
        translate = TranslateWork(model=services.resolve_model(calm, "soak", None, None))
        expected_rows = list(InlineExecutor(calm).run(JobInput(translate, rows)))

        started, storm = time.monotonic(), Storm(stormy, chance)
        try:
            storm.batter(first := storm.jobs.submit(JobInput(ingest, files)), "extractor", options.kills * 2 // 3)
            second = storm.jobs.submit(JobInput(translate, rows))
            storm.batter(second, "translator", options.kills - options.kills * 2 // 3)
        finally:
            storm.close()
        seconds = time.monotonic() - started

        report, found_rows = storm.jobs.result(first), list(storm.jobs.result(second))
        ours, theirs = store_for(stormy, ingest.features), store_for(calm, ingest.features)
        kept = [alias for alias in theirs.aliases() if (found := ours.alias(alias.id)) and found.digest == alias.digest]
        faults = {
            "ids lost": len(theirs) - len(kept),
            "ids or records too many": len(ours) - len(kept) + abs(ours.record_count - theirs.record_count),
            "records different": sum(ours.get(alias.digest) != theirs.get(alias.digest) for alias in kept),
            "ingest reports different": int(report != expected_report),
            "rows lost or doubled": abs(len(found_rows) - len(expected_rows)),
            "rows different": sum(found != wanted for found, wanted in zip(found_rows, expected_rows, strict=False)),
        }
    print(f"DETR at {options.size} px, and {options.backbone or 'a tiny random T5'} trained for 2 steps")
    print(f"{report.stored} photos stored and {len(found_rows)} rows translated in {seconds:.0f} s")
    print(f"{storm.kills.total()} kills: " + ", ".join(f"{name} {count}" for name, count in storm.kills.most_common()))
    print(", ".join(f"{name}: {count}" for name, count in faults.items()))
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
