"""Real ``vlmt`` processes, inputs for them, and what an undisturbed run makes of those."""

import io
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from vlmt.cluster.child import Child
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import ROWS_PER_CHUNK, IngestWork, Row, SearchOptions, TrainWork, TranslateWork, chunked
from vlmt_common.pipelines.base import JobInput
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.photo_files import find_photos
from vlmt_common.store.space import DetectorSpec
from vlmt_extractor import service as extractor
from vlmt_extractor.detectors import describe
from vlmt_translator import service as translator
from vlmt_translator.models import catalog
from vlmt_translator.training.recipe import load_recipe

DEADLINE = 300
SPACE = describe(DetectorSpec(name="detr", size=32))
INGEST = IngestWork(features=SPACE, precision="float32")
VLMT = (sys.executable, "-m", "vlmt")
_PICTURES = 8


def until(condition, seconds=DEADLINE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return found


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Host:
    """``vlmt up``, or another long-running command, with a home and a folder of faults (see faults/)."""

    def __init__(self, folder, *arguments, home=None, broker_url=None, prefix=(), **environment):
        self.folder, self.faults, self.log = folder, folder / "faults", folder / "log"
        self.faults.mkdir(parents=True, exist_ok=True)
        self.settings = Settings(home=home or folder / "home", broker_url=broker_url)
        self.jobs = Jobs(self.settings)
        self.prefix, self.arguments = prefix, arguments or ("up",)
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("VLMT_")},
            "VLMT_HOME": str(self.settings.home),
            "VLMT_BROKER_URL": broker_url or "",
            "FAULTS": str(self.faults),
            "PYTHONPATH": str(Path(__file__).parent / "faults"),
            **environment,
        }
        self.child = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.child.stop(20)
        print(self.log.read_text())

    def start(self):
        if self.child:
            self.child.stop()
        with self.log.open("ab") as log:
            start = log.tell()
            self.child = Child([*self.prefix, *VLMT, *self.arguments], self.environment, log)
        until(lambda: b"is ready" in self.log.read_bytes()[start:] or self.child.exit_code() is not None)
        assert self.child.exit_code() is None, self.log.read_text()

    def processes(self):
        """All that the command has started. Its own process group has only what ties it to this test."""
        found = []
        for process in psutil.Process(self.child.pid).children(recursive=True):
            with suppress(ProcessLookupError):
                found += [process] * (os.getpgid(process.pid) != self.child.pid)
        return found

    def process(self, role):
        def find():
            for process in psutil.Process(self.child.pid).children():
                with suppress(psutil.Error):
                    words = process.cmdline()
                    named = "-server" in process.name() if role == "redis" else f" {role}@" in " ".join(words)
                    if named and "vlmt-tether" not in words and not is_gone(process):
                        return process
            return None

        return until(find)

    def kill(self, role):
        process = self.process(role)
        process.kill()
        until(lambda: is_gone(process))

    def kill_all(self):
        processes = self.processes()
        os.kill(self.child.pid, signal.SIGKILL)
        until(lambda: all(map(is_gone, processes)), 30)

    def run(self, *arguments, **options):
        command = [*self.prefix, *VLMT, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=DEADLINE, **options
        )

    def wait(self, job):
        return self.jobs.wait(job, timeout=DEADLINE)

    def hold(self, stage):
        (self.faults / "held").unlink(missing_ok=True)
        (self.faults / f"hold-{stage}").touch()

    def await_held(self):
        until((self.faults / "held").exists)

    def release(self):
        for file in self.faults.glob("hold-*"):
            file.unlink()

    def clear_faults(self):
        for file in self.faults.iterdir():
            file.unlink()

    def calls(self, stage):
        file = self.faults / "calls"
        lines = file.read_text().splitlines() if file.exists() else []
        return [int(line.split()[1]) for line in lines if line.startswith(stage)]

    def ingest(self, folder):
        return self.jobs.submit(JobInput(INGEST, find_photos([folder])))

    def assert_stored(self, folder):
        """Every photo of ``photos(folder, ...)`` has the record that the detector gives it in this process."""
        store = store_for(self.settings, SPACE)
        for file in folder.glob("p*.png"):
            assert store.get(store.alias(file.name).digest) == expected_records()[int(file.stem[-4:]) % _PICTURES]


@cache
def _picture(number):
    pixels = np.random.default_rng(number).integers(0, 256, (4, 4, 3), np.uint8)
    Image.fromarray(pixels).resize((32, 32)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@cache
def expected_records():
    settings = Settings(home=Path("unused"), precision="float32")
    return extractor.extract(settings, SPACE, [_picture(number) for number in range(_PICTURES)])


def photo_bytes(number=0, tail=b""):
    """A few pictures make any number of files that no store has seen, since bytes after a PNG's end are ignored."""
    return _picture(number % _PICTURES) + secrets.token_hex(8).encode() + tail


def photos(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    batch = secrets.token_hex(4)
    for number in range(count):
        (folder / f"p{batch}-{number:04}.png").write_bytes(photo_bytes(number))
    return folder


def sentences(count):
    animals, verbs = ("dog", "cat", "horse", "bird"), ("sits", "runs", "is here")
    return [Row(source=f"{animals[n % 4]} {verbs[n % 3]}", cells={"n": n}) for n in range(count)]


def pairs(count):
    return [row.model_copy(update={"target": "ein Hund sitzt"}) for row in sentences(count)]


def translate_work(settings, model, beam=2):
    return TranslateWork(model=catalog.resolve(settings, str(model), "en", "de"), options=SearchOptions(beam=beam))


def train_work(settings, backbone, name, features=None, **recipe):
    recipe = load_recipe("default", None, {"batch_tokens": 64, "epochs": 50, "checkpoint_seconds": 0, **recipe})
    base = catalog.resolve(settings, str(backbone), "en", "de")
    return TrainWork(name=name, base=base, recipe=recipe.model_dump(mode="json"), features=features)


def translated_here(settings, work, rows):
    chunks = chunked(rows, ROWS_PER_CHUNK)
    results = [each for chunk in chunks for each in translator.translate(settings, work, chunk, [None] * len(chunk))]
    return list(zip(rows, results, strict=True))
