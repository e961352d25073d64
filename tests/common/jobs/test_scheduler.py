import json
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.toy_world import SPACE, StepByStep, photo
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import IngestWork
from vlmt_common.pipelines.base import JobInput
from vlmt_common.store import ingest
from vlmt_common.store.photo_files import find_photos


def submit(settings, file):
    return Jobs(settings).submit(JobInput(IngestWork(features=SPACE), find_photos([photo(file, "dog")])))


def test_other_jobs_go_on_while_one_hashes_its_photos(toy, settings, tmp_path, monkeypatch):
    read_photo, read, woken = ingest.read_photo, threading.Event(), threading.Event()
    monkeypatch.setattr(ingest, "read_photo", lambda path: ("slow" not in path or read.wait(60)) and read_photo(path))
    slow, quick = (submit(settings, tmp_path / name) for name in ("slow.jpg", "quick.jpg"))
    scheduler = StepByStep(settings)
    scheduler.notify = lambda job: job == slow and woken.set()
    assert not scheduler.turn(slow) and not scheduler.turn(slow)
    scheduler.finish(quick)
    assert (Jobs(settings).result(quick).stored, Jobs(settings).status(slow).done) == (1, 0)
    read.set()
    assert woken.wait(60)
    scheduler.finish(slow)
    assert (Jobs(settings).result(slow).stored, len(toy)) == (1, 2)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE job SET spec = json_set(spec, '$.later', 1)",
        "UPDATE job SET spec = json_set(spec, '$.work.later', 1)",
        "UPDATE progress SET json = json_set(json, '$.later', 1)",
        "PRAGMA user_version = 3",
    ],
)
def test_a_later_versions_job_is_listed_as_needing_an_upgrade_and_left_alone(toy, settings, vlmt, tmp_path, change):
    later, usual = (submit(settings, tmp_path / name) for name in ("a.jpg", "b.jpg"))
    file = settings.jobs / later / "ledger.sqlite"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(change)
    before = file.read_bytes()
    assert not StepByStep(settings).turn(later)
    StepByStep(settings).finish(usual)

    first, second = vlmt("jobs", "list").stdout.splitlines()
    assert (first.split()[0], second.split()[0], "upgrade vlmt" in second) == (usual, later, True)
    assert [each["state"] for each in json.loads(vlmt("jobs", "list", "--json").stdout)] == ["done", "unreadable"]
    assert "upgrade vlmt" in vlmt("jobs", "show", later, status=2).stderr
    assert "upgrade vlmt" in vlmt("doctor", status=1).stdout
    pruned = vlmt("jobs", "prune", "--days", 0)
    assert (pruned.stdout.split(), "upgrade vlmt" in pruned.stderr, file.read_bytes()) == ([usual], True, before)
