"""A job's ledger: its input, what is pending, and its results, in one SQLite file on the store's host.

A chunk's result and the job's counts change in one transaction, and only if the chunk is still pending. That is what
makes every item count once, however often its task is delivered and whatever the broker forgets.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from vlmt_common.errors import StaleTaskError, StoreWriteError, VlmtError
from vlmt_common.files import sync
from vlmt_common.jobs import format_1
from vlmt_common.jobs.messages import ID_PATTERN, JobSpec, Progress, State, Task
from vlmt_common.messages import Failure, TrainProgress, TrainReport, chunked
from vlmt_common.pipelines import parse_work, pipeline_for
from vlmt_common.pipelines.base import Chunk, JobInput, Part, Pipeline
from vlmt_common.settings import Settings
from vlmt_common.sqlite_file import SqliteFile

FORMAT_VERSION = 2

_PACE_READINGS = 20
_MAX_ERROR = 600  # so that the progress fits its page, and recording a failure needs no free space
_PENDING = "'owed'"  # as that state is spelled in the column 'standing'
_STATE = f"replace(standing, {_PENDING}, 'pending')"
_SCHEMA = (
    "CREATE TABLE progress (json TEXT NOT NULL)",
    "CREATE TABLE job (spec TEXT NOT NULL, report TEXT)",
    "CREATE TABLE input (chunk INTEGER PRIMARY KEY, part TEXT NOT NULL, items BLOB NOT NULL)",
    "CREATE TABLE chunks (chunk INTEGER PRIMARY KEY, standing TEXT NOT NULL, size INTEGER NOT NULL,"
    " done INTEGER NOT NULL DEFAULT 0, failed INTEGER NOT NULL DEFAULT 0, plan BLOB, result BLOB)",
    "CREATE INDEX by_standing ON chunks (standing, chunk)",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class UnknownJobError(VlmtError):
    """The home has no job of this id."""


def job_ids(settings: Settings) -> list[str]:
    return [path.parent.name for path in settings.jobs.glob("*/ledger.sqlite")]


def active_job_ids(settings: Settings) -> list[str]:
    """The jobs that may need a coordinator, found without opening every finished one."""
    return [path.name for path in (settings.jobs / "active").glob("*")]


def deactivate(settings: Settings, job_id: str) -> None:
    if re.fullmatch(ID_PATTERN, job_id):  # it may have come through the broker
        (settings.jobs / "active" / job_id).unlink(missing_ok=True)


class Ledger(SqliteFile):
    def __init__(self, settings: Settings, job_id: str, create: bool = False) -> None:
        self.id, self._settings = job_id, settings
        self.folder = settings.jobs / job_id
        self.lock = self.folder / "lock"  # held by whoever is submitting the job, or training it
        self._marker = settings.jobs / "active" / job_id
        file = self.folder / "ledger.sqlite"
        unknown = UnknownJobError(f"There is no job '{job_id}' in {settings.home}: see 'vlmt jobs list'.")
        if not re.fullmatch(ID_PATTERN, job_id) or not (create or file.exists()):
            raise unknown
        super().__init__(file, timeout=60)
        try:
            # A journal that keeps its blocks lets the job be marked as failed on a full disk.
            self._query("PRAGMA journal_mode = PERSIST")
            self._version = version = self._query("PRAGMA user_version")[0][0]
            if version > FORMAT_VERSION:
                raise VlmtError(f"Job {job_id} has format {version}, above this vlmt's {FORMAT_VERSION}: upgrade vlmt.")
            if not version and not create:
                raise unknown
        except VlmtError:
            self.close()
            raise

    @cached_property
    def spec(self) -> JobSpec:
        return self._decode(JobSpec, self._query("SELECT spec FROM job")[0][0])

    @cached_property
    def pipeline(self) -> Pipeline[Any, Any, Any]:
        fields = format_1.upgraded_work(self.spec.work) if self._version == 1 else self.spec.work
        if (work := parse_work(fields)) is None:
            raise self._too_new()
        return pipeline_for(self._settings, work, self.spec.photo_folders)

    def progress(self) -> Progress:
        return self._decode(Progress, self._upgraded(self._query("SELECT json FROM progress")[0][0]))

    def chunk(self, number: int) -> Chunk[Any, Any]:
        columns = f"part, {_STATE}, items, plan, result"
        rows = self._query(f"SELECT {columns} FROM chunks JOIN input USING (chunk) WHERE chunk = ?", number)
        if not rows:
            raise StaleTaskError
        (part, state, items, plan, result), pipeline = rows[0], self.pipeline
        plan, result = (each and self._upgraded(each) for each in (plan, result))
        return Chunk(
            *(self.id, number, part, self._decode(_list_of(pipeline.item_type), items), state),
            plan=plan and self._decode(pipeline.plan_types[state], plan),
            result=result and self._decode(pipeline.result_type, result),
        )

    def chunks(self) -> Iterator[Chunk[Any, Any]]:
        return map(self.chunk, range(self.progress().chunks))

    def failures(self) -> Iterator[Failure]:
        start, missing_photos = 0, self.progress().missing_photos
        for number, size, failed in self._query("SELECT chunk, size, failed FROM chunks ORDER BY chunk"):
            if failed or missing_photos:
                yield from self.pipeline.failures(self.chunk(number), start)
            start += size

    def next_pending(self) -> int | None:
        return self._query(f"SELECT min(chunk) FROM chunks WHERE standing = {_PENDING}")[0][0]

    def in_flight(self) -> list[tuple[int, Literal["extract", "translate"]]]:
        return sorted(self._query("SELECT chunk, standing FROM chunks WHERE standing IN ('extract', 'translate')"))

    def train_report(self) -> TrainReport | None:
        report = self._query("SELECT report FROM job")[0][0]
        return self._decode(TrainReport, report) if report else None

    def check(self, task: Task) -> None:
        """Raise ``StaleTaskError`` unless the task's work is wanted now."""
        progress = self.progress()
        if progress.state != "running" or progress.round != task.round:
            raise StaleTaskError
        if task.stage == "train":
            wanted = self.pipeline.model_stage == "train" and self.next_pending() is None and not self.in_flight()
        else:
            wanted = (task.chunk, task.stage) in self.in_flight()
        if not wanted:
            raise StaleTaskError

    def fill(self, job: JobInput) -> None:
        """Copy the input, and open the job for work."""
        folders: dict[Part, Sequence[str]] = {"main": job.photo_folders, "valid": job.valid_photo_folders}
        work = job.work.model_dump(mode="json")
        spec = JobSpec(id=self.id, work=work, photo_folders=folders, note=job.note, submitted_at=time.time())
        pipeline = pipeline_for(self._settings, job.work)
        dump = partial(_adapter(_list_of(pipeline.item_type)).dump_json, exclude_defaults=True)
        chunks = ((chunk.part, len(chunk.items), dump(chunk.items)) for chunk in pipeline.chunks(self.id, job))
        with self.transaction():
            for statement in _SCHEMA:
                self._query(statement)
            self._query("INSERT INTO job (spec) VALUES (?)", spec.model_dump_json())
            self._query("INSERT INTO progress VALUES (?)", Progress().model_dump_json())
        count = total = 0
        for group in chunked(chunks, 32):
            with self.transaction():
                for part, size, items in group:
                    self._query("INSERT INTO input VALUES (?, ?, ?)", count, part, items)
                    self._query(f"INSERT INTO chunks (chunk, standing, size) VALUES (?, {_PENDING}, ?)", count, size)
                    count, total = count + 1, total + size
                self._update(chunks=count, total=total)
        with self.transaction():
            self._activate()
            self._update(state="running", pace=((time.time(), 0),))

    def advance(self, round_: int, chunk: Chunk[Any, Any], to: Chunk[Any, Any]) -> None:
        """Record what a step has made of a chunk, unless another has moved it on meanwhile."""
        if to.state == "done":
            self.complete(round_, chunk, to)
            return
        plan = _adapter(self.pipeline.plan_types[to.state]).dump_json(to.plan)
        with self.transaction():
            self._expect(round_, chunk)
            self._query("UPDATE chunks SET standing = ?, plan = ? WHERE chunk = ?", to.state, plan, chunk.number)

    def complete(self, round_: int, chunk: Chunk[Any, Any], done: Chunk[Any, Any]) -> None:
        """A result is kept even if the job was cancelled meanwhile."""
        result = _adapter(self.pipeline.result_type).dump_json(done.result)
        failures = sum(1 for _ in self.pipeline.failures(done, 0))
        failed, missing_photos = (0, failures) if self.pipeline.photos_are_optional else (failures, 0)
        with self.transaction():
            progress = self._expect(round_, chunk)
            size, before = self._query("SELECT size, done FROM chunks WHERE chunk = ?", chunk.number)[0]
            self._query(
                "UPDATE chunks SET standing = 'done', plan = NULL, result = ?, done = ?, failed = ? WHERE chunk = ?",
                *(result, size - failed, failed, chunk.number),
            )
            done, failed = progress.done + size - failed - before, progress.failed + failed
            missing_photos += progress.missing_photos
            self._update(done=done, failed=failed, missing_photos=missing_photos, pace=_paced(progress, done + failed))

    def note_training(self, task: Task, training: TrainProgress) -> None:
        with self.transaction():
            self.check(task)
            progress = self.progress()
            resumed = progress.training is None or training.step < progress.training.step
            pace = ((time.time(), training.step),) if resumed else _paced(progress, training.step)
            self._update(training=training, pace=pace)

    def complete_training(self, task: Task, report: TrainReport) -> None:
        with self.transaction():
            self.check(task)
            self._query("UPDATE job SET report = ?", report.model_dump_json())
            self._update(state="done", finished_at=time.time())

    def finish(self, state: State, error: str | None = None, round_: int | None = None) -> bool:
        """End the job, unless it has ended or gone into another round. Says whether it did."""
        with self.transaction():
            progress = self.progress()
            if progress.finished or round_ not in (None, progress.round):
                return False
            self._update(state=state, error=error and error[:_MAX_ERROR], finished_at=time.time())
            return True

    def fail_submission(self) -> None:
        """For a job whose submitter has died. Its round is -1, which nothing can reopen."""
        with self.transaction():
            if self.progress().state == "submitting":
                error = "The command that was submitting this job ended before it had given all of it: submit it again."
                self._update(state="failed", round=-1, error=error, finished_at=time.time())

    def reopen(self) -> None:
        """Make pending again what failed, went without its photo, or was never done."""
        with self.transaction():
            progress = self.progress()
            if not progress.finished:
                raise VlmtError(f"Job {self.id} has not ended: wait for it, or cancel it first.")
            if progress.round < 0:
                raise VlmtError(f"Job {self.id} was only partly submitted: submit it again.")
            if progress.state == "done" and not progress.failed and not progress.missing_photos:
                return
            again = "TRUE" if progress.missing_photos else "failed > 0 OR standing IN ('extract', 'translate')"
            self._query(f"UPDATE chunks SET standing = {_PENDING}, plan = NULL, failed = 0 WHERE {again}")
            self._activate()
            pace = () if progress.training else ((time.time(), progress.done),)
            self._update(state="running", round=progress.round + 1, error=None, finished_at=None, pace=pace)
            self._update(failed=0, missing_photos=0)

    def deactivate(self) -> None:
        # Inside a transaction, so that it cannot undo a retry's activation.
        with self.transaction():
            if self.progress().finished:
                self._marker.unlink(missing_ok=True)

    def _activate(self) -> None:
        self._marker.parent.mkdir(exist_ok=True)
        self._marker.touch()
        for folder in (self._marker.parent, self.folder.parent):
            sync(folder)

    def _expect(self, round_: int, chunk: Chunk[Any, Any]) -> Progress:
        progress = self.progress()
        state = self._query(f"SELECT {_STATE} FROM chunks WHERE chunk = ?", chunk.number)[0][0]
        if progress.round != round_ or state != chunk.state or state == "done":
            raise StaleTaskError
        return progress

    def _upgraded(self, stored: str | bytes) -> str | bytes:
        return json.dumps(format_1.upgraded(json.loads(stored))) if self._version == 1 else stored

    def _decode(self, kind: Any, stored: str | bytes) -> Any:
        try:
            return _adapter(kind).validate_json(stored)
        except ValidationError as error:  # SQLite would have noticed damage
            raise self._too_new() from error

    def _too_new(self) -> VlmtError:
        return VlmtError(f"Job {self.id} has settings that only a later version knows: upgrade vlmt.")

    def _update(self, **changes: Any) -> None:
        self._query("UPDATE progress SET json = ?", self.progress().model_copy(update=changes).model_dump_json())

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, values).fetchall()

    def _unusable(self, error: Exception) -> VlmtError:
        remedy = "if its disk is full, free some space"
        return StoreWriteError(f"The job's ledger in {self.folder} cannot be used ({error}): {remedy}.")

    def _damaged(self, error: Exception) -> VlmtError:
        remedy = "delete that folder and submit the job again"
        return VlmtError(f"The job's ledger in {self.folder} is damaged ({error}): {remedy}.")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _list_of(kind: Any) -> Any:
    return list[kind]


def _paced(progress: Progress, reached: int) -> tuple[tuple[float, int], ...]:
    return (*progress.pace, (time.time(), reached))[-_PACE_READINGS:]
