"""A home, with its store, ledgers and Redis, on a small file system that fills up."""

import subprocess
from contextlib import suppress

import pytest

from tests.client.cluster.harness import SPACE, Host, photos, until
from tests.conftest import unavailable
from vlmt_common.messages import IngestReport
from vlmt_common.store.feature_store import store_for

pytestmark = pytest.mark.slow


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "none", disk], capture_output=True).returncode:
        unavailable("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(file, leaving=0):
    with suppress(OSError), file.open("wb", buffering=0) as stream:
        while True:
            stream.write(bytes(4096))
    with file.open("r+b") as stream:
        stream.truncate(file.stat().st_size - leaving)


def test_a_full_disk_fails_the_job_clearly_and_a_retry_finishes_it(redis_installed, small_disk, tmp_path):
    folder, filler = photos(tmp_path / "photos", 130), small_disk / "filler"
    with Host(tmp_path, home=small_disk / "home") as up:
        fill(filler, leaving=14 << 20)  # room for one chunk of records, and not for two
        job = up.ingest(folder)
        status = up.wait(job)
        assert (status.state, status.done) == ("failed", 64)
        assert "free some space" in status.error
        assert "free some space" in up.run("jobs", "show", job).stdout
        assert up.run("store", "verify").returncode == 0

        # Now with no room at all, not even for the broker or for recording the failure.
        filler.unlink()
        until(lambda: not up.jobs.broker.backlog(["extract.detr"]))
        up.hold("extract")
        up.jobs.retry(job)
        up.await_held()
        fill(filler)
        until(lambda: up.jobs.broker.redis.info()["aof_last_write_status"] == "err")
        up.release()
        status = up.wait(job)
        assert status.state == "failed" and "free some space" in status.error
        refused = up.run("ingest", folder, "--detector", "detr", "--size", 32)
        assert refused.returncode == 2 and "Traceback" not in refused.stderr

        filler.unlink()
        until(lambda: up.jobs.broker.redis.info()["aof_last_write_status"] == "ok")
        assert up.run("jobs", "retry", job).returncode == 0
        assert up.wait(job).state == "done"
        assert up.jobs.result(job) == IngestReport(stored=130)
        up.assert_stored(folder)
        store = store_for(up.settings, SPACE)
        assert not list(store.damaged())
        store.close()
