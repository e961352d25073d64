"""A trained toy model that sees, a fake detector for it, and jobs done without workers. All of it is quick.

A "photo" is a file that starts with an animal's name. The model turns ``MASKED`` into ``seen(animal)``.
"""

import json
import secrets
import shutil
import time
from pathlib import Path

from tests.tiny import ANIMALS, TOY_SPACE, toy_record
from vlmt import services
from vlmt.executors.inline import InlineExecutor
from vlmt_common.jobs.chunk_io import LocalChunkIO
from vlmt_common.jobs.client import Jobs
from vlmt_common.jobs.scheduler import Scheduler
from vlmt_common.store.space import DetectorSpec

SPACE = TOY_SPACE.model_copy(update={"detector": DetectorSpec(name="toy")})
MASKED = "the <mask> sits"
_FROZEN = Path(__file__).parent / "fixtures/format-1"


def seen(animal):
    return f"ein {ANIMALS[animal]} sitzt"


def photo(path, animal):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{animal} {secrets.token_hex(4)}")
    return path


def install(settings, monkeypatch):
    """Put the model 'toy' into the home, and fake the detector. Returns the features asked of it, one a photo."""
    shutil.copytree(_FROZEN / "backbone", settings.home / "backbone")
    description = shutil.copytree(_FROZEN / "models/default", settings.models / "toy") / "model.json"
    description.write_text(json.dumps(json.loads(description.read_bytes()) | {"features": SPACE.model_dump()}))
    asked = []

    def extract(_settings, space, images):
        asked.extend([space] * len(images))
        animals = [data.partition(b" ")[0].decode(errors="replace") for data in images]
        return [toy_record(each) if each in ANIMALS else "It is no photo." for each in animals]

    def check_image(path, real=services.check_image):
        if path.read_bytes().partition(b" ")[0].decode(errors="replace") not in ANIMALS:
            real(path)

    monkeypatch.setattr(services, "extract", extract)
    monkeypatch.setattr(services, "check_image", check_image)
    monkeypatch.setenv("VLMT_PRECISION", "float32")
    return asked


class StepByStep(Scheduler):
    """The real scheduler, with each task run in this thread."""

    def dispatch(self, ledger, progress, tasks):
        for task in tasks:
            io, here = LocalChunkIO(self.settings, task), InlineExecutor(self.settings)
            if task.stage == "extract":
                request = io.extract_request()
                io.commit_records(dict(zip(request.digests, here.extract(request), strict=True)))
            elif task.stage == "translate":
                io.commit_translations(here.translate(io.translate_request()))
            else:
                request = ledger.pipeline.train_request(ledger.chunks())
                work = request.work.model_copy(update={"replace": True})
                ledger.complete_training(task, services.train(self.settings, work, request.train, request.valid, id))
        return bool(tasks)

    def window(self, ledger, tasks):
        return 1

    def notify(self, job):
        pass

    def clean_up(self, job, progress):
        pass

    def finish(self, job):
        deadline = time.monotonic() + 120
        while not Jobs(self.settings).status(job).finished:
            assert time.monotonic() < deadline
            self.turn(job)
