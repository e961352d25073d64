"""One ``vlmt up``, and everything that can go wrong with it while it works."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from safetensors.numpy import load_file

from tests.client.cluster import harness
from tests.client.cluster.harness import INGEST, SPACE, VLMT, Host, photo_bytes, photos, sentences, until
from vlmt_common.jobs.broker.celery_app import celery_app, send
from vlmt_common.jobs.home import home_id
from vlmt_common.jobs.messages import Task
from vlmt_common.jobs.queues import model_queue
from vlmt_common.messages import IngestReport, IngestWork, PhotoRef, Row
from vlmt_common.pipelines.base import JobInput
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.photo_files import find_photos
from vlmt_translator import service as translator

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(redis_installed, tmp_path_factory):
    with Host(tmp_path_factory.mktemp("up")) as host:
        yield host


@pytest.fixture
def up(cluster, request):
    start, failed = cluster.log.stat().st_size, request.session.testsfailed
    yield cluster
    print(cluster.log.read_bytes()[start:].decode())
    for status in cluster.jobs.list():
        if status.state == "running":
            cluster.jobs.cancel(status.id)
    cluster.clear_faults()
    if request.session.testsfailed > failed:  # or a stuck process would fail every later test too
        cluster.start()


@pytest.fixture
def work(up, backbone):
    return harness.translate_work(up.settings, backbone)


def resend(up, job, stage, queue, chunk=0):
    task = Task(home=home_id(up.settings), job=job, round=0, chunk=chunk, stage=stage)
    send(celery_app(up.jobs.broker.address), task, queue)


def test_ingest_train_and_translate_go_through_both_workers(up, backbone, tmp_path):
    folder = photos(tmp_path / "photos", 70)
    (folder / "broken.jpg").write_bytes(b"not a photo")
    ingest = up.wait(up.ingest(folder))
    report = up.jobs.result(ingest.id)
    assert (ingest.state, ingest.total, ingest.done, ingest.failed) == ("done", 71, 70, 1)
    assert (report.stored, [failure.image for failure in report.failed]) == (70, ["broken.jpg"])
    up.assert_stored(folder)

    names = sorted(file.name for file in folder.glob("*.png"))
    names[3] = "absent.png"
    rows = [row.model_copy(update={"photo": PhotoRef(name=n)}) for row, n in zip(harness.pairs(70), names, strict=True)]
    training = harness.train_work(up.settings, backbone, "first", SPACE, max_steps=4, visual={"min_confidence": 0})
    seen = []
    trained = up.jobs.wait(up.jobs.submit(JobInput(training, rows, rows[4:9])), seen.append, harness.DEADLINE)
    assert trained.state == "done", trained.error
    assert any("1 row names a photo" in "".join(status.messages) for status in seen if not status.training)
    assert up.jobs.result(trained.id).rows_with_photo == 69

    (new := tmp_path / "new.png").write_bytes(photo_bytes())
    (known := tmp_path / "known.png").write_bytes(photo_bytes())
    up.wait(up.jobs.submit(JobInput(IngestWork(features=SPACE), list(find_photos([known])))))  # in the same precision
    refs = [PhotoRef(name="known.png"), PhotoRef(name="new.png", path=str(new)), PhotoRef(name="absent.png"), None]
    rows = [Row(source="a dog", photo=ref) for ref in refs]
    job = up.jobs.submit(JobInput(harness.translate_work(up.settings, "first"), rows, note={"layout": "csv"}))
    status, results = up.wait(job), list(up.jobs.result(job))
    assert (status.done, status.failed, status.note) == (3, 1, {"layout": "csv"})
    assert [row for row, _ in results] == rows
    assert [bool(each.error) for _, each in results] == [False, False, True, False]
    assert results[0][1].score == pytest.approx(results[1][1].score, abs=0.01)  # two files of one picture
    assert results[0][1].score != results[3][1].score
    assert up.calls("extract") == [64, 7, 1, 1]


def test_a_second_ingest_extracts_nothing(up, tmp_path):
    folder = photos(tmp_path, 5)
    up.wait(up.ingest(folder))
    assert up.jobs.result(up.wait(up.ingest(folder)).id) == IngestReport(skipped=5)
    assert up.calls("extract") == [5]


def test_a_chunk_that_is_delivered_twice_counts_once(up, tmp_path):
    up.hold("extract")
    job = up.ingest(photos(tmp_path / "a", 66))
    up.await_held()
    for chunk in (0, 1, 1):
        resend(up, job, "extract", "extract.detr", chunk)
    up.release()
    up.wait(job)
    resend(up, job, "extract", "extract.detr")
    until(lambda: not up.jobs.broker.backlog(["extract.detr"]))
    assert (up.jobs.status(job).done, up.jobs.result(job)) == (66, IngestReport(stored=66))
    assert up.calls("extract") == [64, 2]


def test_a_waiting_task_is_not_sent_again_but_a_lost_one_is(up, work):
    broker, queue = up.jobs.broker, "translate.transformers"
    up.hold("translate")
    job = up.jobs.submit(JobInput(work, sentences(257)))
    up.await_held()
    time.sleep(4)  # a few of the coordinator's sweeps
    assert (broker.backlog([queue]), broker.queued(queue)) == (1, {f"{job}.0.1.translate"})
    broker.redis.delete(f"{queue}:6")
    up.release()
    assert up.wait(job).done == 257


def test_messages_that_are_no_tasks_are_dropped(up, work):
    app = celery_app(up.jobs.broker.address)
    task = {"home": home_id(up.settings), "job": "../../outside", "round": 0, "chunk": 0, "stage": "translate"}
    for message in (task, {**task, "job": "0" * 12}, {**task, "job": "0" * 12, "stage": "train"}, "text", None):
        app.send_task("vlmt.translate", [message], queue="translate.transformers", priority=0)
    before = up.process("translator")
    assert up.wait(up.jobs.submit(JobInput(work, sentences(1)))).done == 1
    assert up.process("translator") == before


def test_a_batch_that_runs_out_of_memory_is_split(up, work, tmp_path):
    (up.faults / "little-memory").touch()
    ingest = up.wait(up.ingest(photos(tmp_path, 8)))
    (up.faults / "ran-out").unlink()
    assert (ingest.done, ingest.failed) == (8, 0)
    up.assert_stored(tmp_path)
    translation = up.wait(up.jobs.submit(JobInput(work, sentences(12))))
    (up.faults / "ran-out").unlink()
    assert (translation.done, translation.failed) == (12, 0)


def test_a_fatal_gpu_error_restarts_the_worker_and_loses_nothing(up, work, tmp_path):
    before = [up.process(role).pid for role in ("extractor", "translator")]
    (up.faults / "gpu-fails").touch()
    ingest = up.wait(up.ingest(photos(tmp_path, 4)))
    assert (ingest.state, ingest.done, ingest.failed) == ("done", 4, 0)
    up.assert_stored(tmp_path)
    (up.faults / "gpu-fails").touch()
    rows = sentences(6)
    job = up.wait(up.jobs.submit(JobInput(work, rows)))
    assert (job.state, job.done, job.failed) == ("done", 6, 0)
    assert (up.calls("extract"), up.calls("translate")) == ([4, 4], [6, 6])
    assert not {up.process(role).pid for role in ("extractor", "translator")} & set(before)


def test_cancel_stops_within_a_chunk_and_retry_does_the_rest(up, tmp_path):
    up.hold("extract")
    job = up.ingest(photos(tmp_path, 130))
    up.await_held()
    assert up.run("jobs", "cancel", job).returncode == 0
    up.release()
    until(lambda: up.jobs.status(job).done and not up.jobs.broker.backlog(["extract.detr"]))
    status = up.wait(job)
    assert (status.state, status.done, up.jobs.result(job).stored) == ("cancelled", 64, 64)
    up.jobs.retry(job)
    assert up.jobs.result(up.wait(job).id) == IngestReport(stored=130)
    assert up.calls("extract") == [64, 64, 2]


def test_retry_redoes_only_the_failed_items(up, tmp_path):
    (photos(tmp_path, 5) / "broken.png").write_bytes(b"not yet")
    job = up.wait(up.ingest(tmp_path)).id
    shown = up.run("jobs", "show", job).stdout
    assert "5 of 6 photos done, 1 failed" in shown and "broken.png: " in shown and "photos a second" in shown
    (tmp_path / "broken.png").write_bytes(photo_bytes())
    assert up.run("jobs", "retry", job).returncode == 0
    assert up.run("jobs", "wait", job).returncode == 0
    assert up.jobs.result(job) == IngestReport(stored=6)
    assert up.calls("extract") == [6, 1]


def test_a_small_translation_overtakes_a_bulk_job(up, work):
    up.hold("translate")
    bulk = up.jobs.submit(JobInput(work, sentences(256 * 4)))
    up.await_held()
    until(lambda: up.jobs.broker.backlog(["translate.transformers"]) == 2)
    small = up.jobs.submit(JobInput(work, sentences(1)))
    until(lambda: up.jobs.broker.backlog(["translate.transformers"]) == 3)
    up.release()
    assert up.wait(small).finished_at < up.wait(bulk).finished_at
    assert up.calls("translate") == [256, 1, 256, 256, 256]


def test_killed_training_resumes_and_is_never_run_twice(up, work, backbone, settings):
    training, rows = harness.train_work(up.settings, backbone, "long", max_steps=150), harness.pairs(60)
    up.hold("train")
    job = up.jobs.submit(JobInput(training, rows, rows[:5]))
    up.await_held()
    assert up.wait(up.jobs.submit(JobInput(work, sentences(2)))).done == 2  # it does not wait for the training

    with Host(up.folder / "second", "worker", "translator", home=up.settings.home, FAULTS=str(up.faults)):
        queue = model_queue("train", "transformers", home_id(up.settings))
        up.process("trainer").suspend()  # so that its lease lapses, while it is not dead
        up.jobs.broker.redis.delete(f"vlmt:lease:{job}.0.0.train")
        resend(up, job, "train", queue)
        until(lambda: b"Started the trainer" in (up.folder / "second" / "log").read_bytes())
        until(lambda: not up.jobs.broker.backlog([queue]))
        time.sleep(2)
        up.process("trainer").resume()
    assert up.calls("train") == [1]

    up.kill("trainer")
    up.release()
    assert up.wait(job).state == "done"
    assert up.calls("train") == list(range(1, 151))
    expected = translator.train(settings, training, *([(row, None) for row in part] for part in (rows, rows[:5])), id)
    adapters = [load_file(Path(each.folder, "adapter.safetensors")) for each in (up.jobs.result(job), expected)]
    assert all((adapters[0][name] == weights).all() for name, weights in adapters[1].items())


def test_a_retry_of_training_replaces_its_own_model_and_no_other(up, backbone, tmp_path):
    refs = [PhotoRef(name=f"{name}.png") for name in ("here", "late", "later")]
    rows = [row.model_copy(update={"photo": ref}) for row, ref in zip(harness.pairs(3), refs, strict=True)]
    training = harness.train_work(up.settings, backbone, "again", SPACE, max_steps=2, visual={"min_confidence": 0})
    (tmp_path / "here.png").write_bytes(photo_bytes())
    job = up.jobs.submit(JobInput(training, rows, rows[:1], [str(tmp_path)], valid_photo_folders=[str(tmp_path)]))
    assert (up.wait(job).missing_photos, up.jobs.result(job).rows_with_photo) == (2, 1)
    (tmp_path / "late.png").write_bytes(photo_bytes())
    assert (up.wait(up.jobs.retry(job).id).missing_photos, up.jobs.result(job).rows_with_photo) == (1, 2)

    other = training.model_copy(update={"features": None, "replace": True})
    translator.train(up.settings, other, *[[(row, None) for row in rows]] * 2, id)
    assert "already a model" in up.wait(up.jobs.retry(job).id).error


def test_cancel_stops_training(up, backbone):
    training = harness.train_work(up.settings, backbone, "endless", epochs=2000)
    job = up.jobs.submit(JobInput(training, harness.pairs(60), harness.pairs(5)))
    until(lambda: up.jobs.status(job).training)
    trainer = up.process("trainer")
    up.jobs.cancel(job)
    until(lambda: harness.is_gone(trainer))
    assert list(up.settings.checkpoints.glob("endless-*")) and not (up.settings.models / "endless").exists()


def test_a_model_that_cannot_be_loaded_fails_the_job_with_the_reason(up, work, tmp_path):
    lost = work.model_copy(update={"model": work.model.model_copy(update={"backbone": str(tmp_path / "gone")})})
    status = up.wait(up.jobs.submit(JobInput(lost, sentences(3))))
    assert status.state == "failed" and "gone" in status.error
    assert up.run("jobs", "wait", status.id).returncode == 2


def test_a_job_outlives_its_killed_command(up, tmp_path, backbone):
    (captions := tmp_path / "captions.txt").write_text("a dog\na cat\n")
    command = ("translate", captions, "--to", "de", "--model", backbone)
    known = len(up.jobs.list())
    up.hold("translate")
    with subprocess.Popen([*VLMT, *map(str, command)], env=up.environment) as submitter:
        up.await_held()
        submitter.kill()
    captions.rename(moved := tmp_path / "moved.txt")
    up.release()
    (job,) = (status.id for status in up.jobs.list()[known:])
    assert up.run("jobs", "wait", job).returncode == 0
    moved.rename(captions)
    assert up.run("jobs", "result", job).stdout == up.run(*command).stdout != ""


def test_a_half_submitted_job_is_shown_as_failed(up):
    script = f"""
import sys
from vlmt_common.jobs.client import connect
from vlmt_common.settings import Settings
from vlmt_common.messages import IngestWork, PhotoFile
from vlmt_common.pipelines.base import JobInput

def files():
    yield from (PhotoFile(id=str(n), path="absent") for n in range(5000))
    print(flush=True)
    sys.stdin.read()

connect(Settings.load()).submit(JobInput(IngestWork.model_validate_json({INGEST.model_dump_json()!r}), files()))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=up.environment, **pipes) as submitter:
        submitter.stdout.readline()
        assert up.jobs.list()[-1].state == "submitting"
        submitter.kill()
    status = up.jobs.list()[-1]
    assert status.state == "failed" and "submit it again" in status.error
    assert "partly submitted" in up.run("jobs", "retry", status.id).stderr


@pytest.mark.parametrize("victim", ["redis", "redis and its data", "coordinator", "worker", "everything"])
def test_jobs_end_as_if_undisturbed_when_a_process_is_killed(up, work, tmp_path, victim):
    rows = sentences(300)
    up.hold("extract")
    ingest = up.ingest(photos(tmp_path, 70))
    up.await_held()
    up.hold("translate")
    translation = up.jobs.submit(JobInput(work, rows))
    until(lambda: up.calls("translate"))
    if victim == "worker":
        up.kill("extractor")
        up.kill("translator")
    elif victim == "everything":
        up.kill_all()
        assert "start 'vlmt up'" in up.jobs.status(ingest).messages[0]
        up.start()
    else:
        if victim == "redis and its data":
            up.jobs.broker.redis.flushall()
        up.kill(victim.split()[0])
    up.release()
    assert (up.wait(ingest).done, up.wait(translation).done) == (70, 300)
    assert up.jobs.result(ingest) == IngestReport(stored=70)
    up.assert_stored(tmp_path)
    assert list(up.jobs.result(translation)) == harness.translated_here(up.settings, work, rows)


def test_a_worker_whose_chunk_ends_while_redis_is_down_takes_the_next(up, work):
    up.hold("translate")
    job = up.jobs.submit(JobInput(work, sentences(300)))
    up.await_held()
    translator_before, supervisor = up.process("translator"), psutil.Process(up.child.pid)
    supervisor.suspend()  # or Redis would be back at once
    try:
        up.kill("redis")
        start = up.log.stat().st_size
        up.release()
        until(lambda: b"translator: Waiting for the broker" in up.log.read_bytes()[start:])
    finally:
        supervisor.resume()
    assert up.wait(job).done == 300
    assert up.process("translator") == translator_before
    said = up.log.read_bytes()[start:].decode()
    assert said.index("chunk 0, took") < said.index("translator: The broker is back")
    assert "Warning" not in said


def test_a_worker_that_stops_taking_tasks_is_replaced(up, work):
    before = up.process("translator")
    (up.faults / "deaf").touch()
    assert up.wait(up.jobs.submit(JobInput(work, sentences(300)))).done == 300
    assert up.calls("translate") == [256, 44]
    assert up.process("translator") != before


def test_only_the_photo_that_kills_the_worker_fails(up, tmp_path):
    (photos(tmp_path, 6) / "deadly.png").write_bytes(photo_bytes(tail=b"CRASH"))
    report = up.jobs.result(up.wait(up.ingest(tmp_path)).id)
    assert (report.stored, [failure.image for failure in report.failed]) == (6, ["deadly.png"])
    assert "died" in report.failed[0].error
    up.assert_stored(tmp_path)
    assert store_for(up.settings, SPACE).alias("deadly.png") is None


def test_finished_jobs_leave_nothing_in_redis_and_can_be_pruned(up, work):
    job = up.wait(up.jobs.submit(JobInput(work, sentences(300)))).id
    until(lambda: not up.jobs.broker.redis.keys(f"*{job}*"))
    assert up.run("jobs", "prune").stdout == ""
    assert job in up.run("jobs", "list").stdout
    assert job in up.run("jobs", "prune", "--days", "0").stdout.split()
    assert up.jobs.list() == [] and not (up.settings.jobs / job).exists()
    assert up.run("jobs", "show", job).returncode == 2
