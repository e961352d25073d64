"""The store host's side of a job, stepped by hand: no broker, no workers, made-up records."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.tiny import TOY_SPACE, toy_record
from vlmt_common.errors import StaleTaskError, VlmtError
from vlmt_common.jobs.chunk_io import LocalChunkIO
from vlmt_common.jobs.client import Jobs
from vlmt_common.jobs.home import home_id
from vlmt_common.jobs.ledger import Ledger
from vlmt_common.jobs.messages import Task
from vlmt_common.jobs.remote.frames import pack, unpack
from vlmt_common.jobs.remote.transfer import Reply, Request, answer
from vlmt_common.jobs.scheduler import prepare_chunk
from vlmt_common.messages import IngestReport, IngestWork, ModelRef, PhotoFile, Row, TranslateWork, Translation
from vlmt_common.pipelines.base import JobInput
from vlmt_common.store.feature_store import store_for
from vlmt_common.store.space import DetectorSpec

SPACE = TOY_SPACE.model_copy(update={"detector": DetectorSpec()})
TRANSLATE = TranslateWork(model=ModelRef(name="m", backbone="m", target_language="de"))


def files(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).write_text(f"{folder}/{name}")
    return [PhotoFile(id=name, path=str(folder / name)) for name in names]


def plan(settings, job, stage):
    with Ledger(settings, job) as ledger:
        chunk, round_ = ledger.next_pending(), ledger.progress().round
        prepare_chunk(ledger, round_, chunk)
    return Task(home=home_id(settings), job=job, round=round_, chunk=chunk, stage=stage)


def finish(settings, job):
    with Ledger(settings, job) as ledger:
        ledger.finish("done")


def extracted(local):
    return {digest: toy_record("dog") for digest in local.extract_request().digests}


@pytest.fixture
def jobs(settings):
    return Jobs(settings)


@pytest.fixture
def ingest(jobs, tmp_path):
    return jobs.submit(JobInput(IngestWork(features=SPACE), files(tmp_path / "photos", "a", "b")))


def test_a_second_result_for_a_chunk_is_refused(settings, jobs, ingest):
    local = LocalChunkIO(settings, plan(settings, ingest, "extract"))
    records = extracted(local)
    local.commit_records(records)
    with pytest.raises(StaleTaskError):
        local.commit_records(records)
    assert (jobs.status(ingest).done, jobs.result(ingest)) == (2, IngestReport(stored=2))


def test_a_death_between_the_store_and_the_ledger_still_counts_as_stored(settings, jobs, ingest, monkeypatch):
    local = LocalChunkIO(settings, plan(settings, ingest, "extract"))
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(Ledger, "complete", lambda *_: 1 / 0)
        local.commit_records(extracted(local))
    assert local.extract_request().digests == []
    jobs.cancel(ingest)
    jobs.retry(ingest)
    plan(settings, ingest, "extract")
    assert jobs.result(ingest) == IngestReport(stored=2)


def test_a_task_from_before_a_retry_is_stale(settings, jobs, ingest):
    old = LocalChunkIO(settings, plan(settings, ingest, "extract"))
    records = extracted(old)
    jobs.cancel(ingest)
    jobs.retry(ingest)
    plan(settings, ingest, "extract")
    with pytest.raises(StaleTaskError):
        old.commit_records(records)
    old.fail("too late")
    assert jobs.status(ingest).state == "running"


def test_a_retry_of_an_id_given_twice_counts_each_file_once(settings, jobs, tmp_path):
    job = jobs.submit(JobInput(IngestWork(features=SPACE), files(tmp_path / "x", "a") + files(tmp_path / "y", "a")))
    local = LocalChunkIO(settings, plan(settings, job, "extract"))
    local.commit_records(extracted(local))
    first = jobs.result(job)
    finish(settings, job)
    jobs.retry(job)
    plan(settings, job, "extract")
    assert jobs.result(job) == first and (first.stored, len(first.failed)) == (1, 1)


def test_a_chunk_waits_for_an_earlier_one_with_the_same_id(settings, jobs, tmp_path):
    many = files(tmp_path / "photos", *map(str, range(128)))
    job = jobs.submit(JobInput(IngestWork(features=SPACE), many + many[:1]))
    with Ledger(settings, job) as ledger:
        assert [ledger.pipeline.must_wait(ledger.chunk(number), [ledger.chunk(0)]) for number in (1, 2)] == [
            False,
            True,
        ]


def test_a_retry_translates_only_the_failed_rows_and_keeps_their_places(settings, jobs):
    job = jobs.submit(JobInput(TRANSLATE, [Row(source=text) for text in "abc"]))
    good, bad = Translation(text="first", score=-1), Translation(text="", score=None, error="no memory")
    LocalChunkIO(settings, plan(settings, job, "translate")).commit_translations([good, bad, good])
    finish(settings, job)
    assert [failure.image for failure in jobs.failures(job)] == ["row 2"]
    jobs.retry(job)
    local = LocalChunkIO(settings, plan(settings, job, "translate"))
    assert local.translate_request().rows == [Row(source="b")]
    local.commit_translations([Translation(text="second", score=-1)])
    assert [each.text for _, each in jobs.result(job)] == ["first", "second", "first"]
    assert (jobs.status(job).done, jobs.status(job).failed) == (3, 0)


def test_rows_that_a_cancelled_job_never_reached_keep_their_places(jobs):
    rows = [Row(source="a", cells={"source": "a", "empty": None})]
    job = jobs.cancel(jobs.submit(JobInput(TRANSLATE, rows))).id
    ((row, translation),) = jobs.result(job)
    assert row == rows[0] and "cancelled" in translation.error


def test_input_that_fails_half_way_leaves_no_job(jobs):
    def rows():
        yield from [Row(source="a")] * 10_000
        raise VlmtError("bad line")

    with pytest.raises(VlmtError, match="bad line"):
        jobs.submit(JobInput(TRANSLATE, rows()))
    assert jobs.list() == []


@pytest.mark.parametrize("job", ["", "..", "../x", "active", "0" * 12])
def test_an_unknown_id_is_refused(jobs, ingest, job):
    with pytest.raises(VlmtError, match="There is no job"):
        jobs.status(job)


def test_a_damaged_or_newer_ledger_is_explained_and_hides_no_other(settings, jobs, ingest):
    damaged, newer = (jobs.submit(JobInput(TRANSLATE, [])) for _ in range(2))
    (settings.jobs / damaged / "ledger.sqlite").write_bytes(b"rubbish" * 1000)
    with closing(sqlite3.connect(settings.jobs / newer / "ledger.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    for job, cause in ((damaged, "is damaged"), (newer, "upgrade vlmt")):
        with pytest.raises(VlmtError, match=cause):
            jobs.status(job)
    assert [status.id for status in jobs.list()] == [ingest]


def test_a_ledger_of_format_1_stays_readable(settings, jobs):
    (folder := settings.jobs / "00000000f001").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("ledger-format-1.sqlite"), folder / "ledger.sqlite")
    status = jobs.status(folder.name)
    assert (status.kind, status.state, status.done, status.failed) == ("translate", "done", 1, 1)
    assert [(row.source, each.text) for row, each in jobs.result(folder.name)] == [
        ("a dog", "ein Hund"),
        ("", ""),
    ]


def ask(settings, task, call, pieces=(), **arguments):
    head, *rest = unpack(
        answer(settings, pack([Request(task=task, call=call, **arguments).model_dump_json(), *pieces]))
    )
    return Reply.model_validate_json(head), rest


def test_another_host_gets_and_stores_only_what_its_task_names(settings, jobs, ingest):
    task = plan(settings, ingest, "extract")
    digests = ask(settings, task, "extract_request")[0].digests
    assert len(ask(settings, task, "photos", digests=digests)[1]) == 2
    assert ask(settings, task, "photos", digests=["0" * 64]) == (Reply(stale=True), [])
    record = toy_record("dog")
    narrow = type(record)(1, 1, record.features[:, :3])
    for named, records in ((digests[:1], [record]), ([*digests, "0" * 64], [record] * 3), (digests, [narrow] * 2)):
        assert "do not fit" in ask(settings, task, "commit_records", records, digests=named)[0].error
    assert Reply.model_validate_json(unpack(answer(settings, b"rubbish"))[0]).error
    assert store_for(settings, SPACE).record_count == 0


def test_another_host_reads_no_file_outside_the_model(settings, jobs, tmp_path):
    files(tmp_path / "model", "weights")
    files(tmp_path, "private")
    model = TRANSLATE.model.model_copy(update={"folder": str(tmp_path / "model")})
    task = plan(settings, jobs.submit(JobInput(TranslateWork(model=model), [Row(source="a")])), "translate")
    assert ask(settings, task, "model_piece", file="weights")[1] == [(tmp_path / "model/weights").read_bytes()]
    for name in ("../private", str(tmp_path / "private")):
        reply, pieces = ask(settings, task, "model_piece", file=name)
        assert reply.error and not pieces
