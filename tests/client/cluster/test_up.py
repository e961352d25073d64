"""Starting and stopping, and what a user is told when something is not running."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.client.cluster import harness
from tests.client.cluster.harness import Host, is_gone, photos, until
from vlmt.cluster import find_redis_server, running_cluster
from vlmt_common.errors import VlmtError
from vlmt_common.jobs.client import Jobs, connect
from vlmt_common.jobs.home import broker_folder, socket_path
from vlmt_common.pipelines.base import JobInput
from vlmt_common.settings import Settings


@pytest.mark.slow
def test_ctrl_c_leaves_nothing_behind_even_with_a_long_odd_home(redis_installed, tmp_path):
    with Host(tmp_path, home=tmp_path / ("long " * 30) / "ü?#%41") as up:
        assert connect(up.settings)
        second = up.run("up")
        assert second.returncode == 2 and "already running" in second.stderr
        doctor = json.loads(up.run("doctor", "--json").stdout)
        assert {each["topic"] for each in doctor} == {"home", "device", "broker", "worker", "jobs", "store", "model"}
        assert all(each["ok"] for each in doctor if each["topic"] in ("broker", "worker"))
        health = [sys.executable, "-m", "vlmt.cluster.health", "extractor"]
        assert subprocess.run(health, env=up.environment).returncode == 0

        processes = up.processes()
        os.kill(up.child.pid, signal.SIGINT)
        until(lambda: up.child.exit_code() is not None)
        assert up.child.exit_code() == 0
        until(lambda: all(map(is_gone, processes)), 30)
    assert connect(up.settings) is None
    assert subprocess.run(health, env=up.environment).returncode == 1
    assert not socket_path(broker_folder(up.settings)).parent.exists()


@pytest.mark.slow
def test_the_leftovers_of_a_killed_up_count_as_no_broker(redis_installed, tmp_path):
    with Host(tmp_path) as up:
        up.kill_all()
    assert socket_path(broker_folder(up.settings)).exists()
    assert connect(up.settings) is None
    waited = up.run("jobs", "wait", up.ingest(photos(tmp_path / "photos", 1)))
    assert waited.returncode == 2 and "start 'vlmt up'" in waited.stderr


@pytest.mark.slow
def test_the_fairseq_python_is_run_only_once_it_has_work(redis_installed, tmp_path, settings, backbone, monkeypatch):
    monkeypatch.setenv("VLMT_FAIRSEQ_PYTHON", str(python := tmp_path / "python"))
    python.write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    work = harness.translate_work(settings, backbone)
    work = work.model_copy(update={"model": work.model.model_copy(update={"runtime": "fairseq"})})
    with running_cluster(settings) as jobs:
        assert not python.with_suffix(".ran").exists()
        seen = []
        jobs.wait(jobs.submit(JobInput(work, harness.sentences(1))), seen.append, harness.DEADLINE)
    assert "translator-fairseq: Job" in (settings.home / "up.log").read_text()
    assert not seen[0].messages


def test_workers_do_not_start_on_a_gpu_that_is_not_there(settings):
    result = subprocess.run(
        [sys.executable, "-m", "vlmt", "up", "--device", "cuda:99"], capture_output=True, timeout=120
    )
    assert (result.returncode, result.stdout) == (2, b"") and b"'cuda:99' was asked for" in result.stderr
    assert connect(settings) is None


def test_a_job_says_which_workers_to_start(broker_url, settings, backbone):
    jobs = connect(replace(settings, broker_url=broker_url))
    job = jobs.submit(JobInput(harness.translate_work(settings, backbone), harness.sentences(1)))
    translator, store = jobs.status(job).messages
    assert "translate.transformers: start 'vlmt worker translator'" in translator and "'vlmt worker store'" in store
    with pytest.raises(TimeoutError, match="vlmt worker translator"):
        jobs.wait(job, timeout=0.1)
    (away,) = Jobs(replace(settings, broker_url=f"unix://{settings.home}/absent.sock")).status(job).messages
    assert "does not answer" in away and "the job is safe" in away


def test_a_broker_that_does_not_answer_is_named_without_its_password(tmp_path):
    with pytest.raises(VlmtError, match=r"absent\.sock does not answer.*start Redis") as caught:
        connect(Settings(home=tmp_path, broker_url=f"unix://:s3cret@{tmp_path}/absent.sock"))
    assert "s3cret" not in str(caught.value)


def test_without_a_broker_nothing_heavy_is_imported_and_nothing_written(settings):
    script = (
        "import sys; from vlmt_common.jobs.client import connect; from vlmt_common.settings import Settings;"
        "assert connect(Settings.load()) is None; assert not {'celery', 'torch', 'redis'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Jobs(settings).list() == [] and not settings.home.exists()


def test_submitting_a_translation_imports_no_array_library(broker_url, settings, backbone):
    words = ["translate", "--text", "a dog", "--model", str(backbone), "--to", "de", "--detach"]
    command = [sys.executable, "-X", "importtime", "-m", "vlmt", *words]
    done = subprocess.run(command, env=os.environ | {"VLMT_BROKER_URL": broker_url}, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "redis" in imported and not {"numpy", "torch", "celery"} & imported


def test_a_missing_redis_server_is_named_with_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(VlmtError, match="apt install redis-server"):
        find_redis_server()
