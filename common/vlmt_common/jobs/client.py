"""Submitting jobs and following them. It runs on the store's host, and imports neither Celery nor torch."""

from __future__ import annotations

import builtins
import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from vlmt_common.errors import VlmtError
from vlmt_common.jobs.broker.address import Address
from vlmt_common.jobs.home import home_id, is_held, up_lock
from vlmt_common.jobs.ledger import Ledger, UnknownJobError, job_ids
from vlmt_common.jobs.messages import JobStatus
from vlmt_common.jobs.status import missing_workers, read_status
from vlmt_common.messages import Failure
from vlmt_common.pipelines.base import JobInput, Pipeline
from vlmt_common.settings import Settings

if TYPE_CHECKING:
    from vlmt_common.jobs.broker.state import BrokerState

T = TypeVar("T")

_ANSWER_SECONDS = 3.0  # long enough for a supervisor to restart its Redis
_LOOK_SECONDS = 0.5


def has_broker(settings: Settings) -> bool:
    """Whether one is meant to be there, answering or not."""
    return bool(settings.broker_url) or is_held(up_lock(settings))


def connect(settings: Settings) -> Jobs | None:
    """The home's jobs if it has a broker, and ``None`` if commands are to work in their own process."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    while has_broker(settings):
        jobs = Jobs(settings)
        if (fault := jobs.broker_fault()) is None:
            return jobs
        if time.monotonic() > deadline:
            raise VlmtError(fault)
        time.sleep(0.2)
    return None


class Jobs:
    """Only submitting needs ``connect``: everything else reads and writes the home, with or without a broker."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def broker(self) -> BrokerState:
        from vlmt_common.jobs.broker.state import BrokerState  # importing redis takes a tenth of a second

        return BrokerState(Address.of(self.settings), timeout=_ANSWER_SECONDS)

    def broker_fault(self) -> str | None:
        """Why the broker cannot be used, and what to do about it."""
        import redis

        try:
            self.broker.redis.exists("vlmt:workers")  # a read, which a broker on a full disk still answers
        except redis.RedisError as error:
            return self._explain(error, "start Redis there, or unset VLMT_BROKER_URL to use 'vlmt up' or no broker")
        return None

    def submit(self, job: JobInput) -> str:
        from filelock import FileLock

        job_id = secrets.token_hex(6)
        folder = self.settings.jobs / job_id
        folder.mkdir(parents=True)
        try:
            with Ledger(self.settings, job_id, create=True) as ledger, FileLock(ledger.lock):
                ledger.fill(job)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self.broker.publish(home_id(self.settings), job_id)
        return job_id

    def status(self, job_id: str) -> JobStatus:
        with Ledger(self.settings, job_id) as ledger:
            status = read_status(ledger)
            if status.state != "running":
                return status
            return status.model_copy(update={"messages": status.messages + self._obstacles(ledger)})

    def wait(
        self, job_id: str, on_status: Callable[[JobStatus], None] | None = None, timeout: float | None = None
    ) -> JobStatus:
        """Follow a job to its end, through any restart of the broker. Raises ``TimeoutError`` after ``timeout``."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        with self.broker.subscribe(home_id(self.settings)) as changes:
            while True:
                status = self.status(job_id)
                if on_status:
                    on_status(status)
                if status.finished:
                    return status
                if time.monotonic() >= deadline:
                    raise TimeoutError(" ".join([f"Job {job_id} has not ended after {timeout} s.", *status.messages]))
                look_at = min(time.monotonic() + _LOOK_SECONDS, deadline)
                while (left := look_at - time.monotonic()) > 0 and job_id not in changes.wait(left):
                    pass

    def list(self) -> builtins.list[JobStatus]:
        """Every readable job of the home, oldest first."""
        found = (each for _, each in self._read_all() if isinstance(each, JobStatus))
        return sorted(found, key=lambda status: status.submitted_at)

    def unreadable(self) -> dict[str, str]:
        """Why each of the others cannot be read, by its id."""
        return {job_id: each for job_id, each in self._read_all() if isinstance(each, str)}

    def cancel(self, job_id: str) -> JobStatus:
        """Hand out no more. What is done is kept, and so is the chunk that a worker is on."""
        with Ledger(self.settings, job_id) as ledger:
            if read_status(ledger).state == "submitting":
                raise VlmtError(f"Job {job_id} is still being submitted: interrupt that command instead.")
            ledger.finish("cancelled")
        return self._changed(job_id)

    def retry(self, job_id: str) -> JobStatus:
        """Do again the items that failed, and those that a failed or cancelled job never reached."""
        with Ledger(self.settings, job_id) as ledger:
            read_status(ledger)
            ledger.reopen()
        return self._changed(job_id)

    def prune(self, older_than_seconds: float = 0) -> builtins.list[str]:
        """Delete the input and results of jobs that ended so long ago. Stores and models stay."""
        limit = time.time() - older_than_seconds
        ended = [status.id for status in self.list() if status.finished_at and status.finished_at <= limit]
        for job_id in ended:
            shutil.rmtree(self.settings.jobs / job_id)
        return ended

    def pipeline(self, job_id: str) -> Pipeline[Any, Any, Any]:
        with Ledger(self.settings, job_id) as ledger:
            return ledger.pipeline

    def result(self, job_id: str) -> Any:
        """What has been done so far, as its pipeline gives it."""
        with Ledger(self.settings, job_id) as ledger:
            pipeline, report, progress = ledger.pipeline, ledger.train_report(), ledger.progress()
        if progress.error and pipeline.model_stage == "train":  # which has no partial result
            raise VlmtError(progress.error)
        return pipeline.result(self._streamed(job_id, Ledger.chunks), report, progress.state)

    def failures(self, job_id: str) -> Iterator[Failure]:
        """Each failed item, named by its image id or row number; for training, each row without its photo."""
        return self._streamed(job_id, Ledger.failures)

    def _streamed(self, job_id: str, read: Callable[[Ledger], Iterator[T]]) -> Iterator[T]:
        with Ledger(self.settings, job_id) as ledger:
            yield from read(ledger)

    def _read_all(self) -> Iterator[tuple[str, JobStatus | str]]:
        for job_id in sorted(job_ids(self.settings)):
            try:
                with Ledger(self.settings, job_id) as ledger:
                    yield job_id, read_status(ledger)
            except UnknownJobError:  # being made or pruned this moment
                pass
            except VlmtError as error:
                yield job_id, str(error)

    def _changed(self, job_id: str) -> JobStatus:
        self.broker.publish(home_id(self.settings), job_id)
        return self.status(job_id)

    def _obstacles(self, ledger: Ledger) -> builtins.list[str]:
        import redis

        try:
            served = {queue for worker in self.broker.workers() for queue in worker.queues}
        except redis.RedisError as error:
            return [self._explain(error, "the job is safe, and goes on when it is back")]
        return missing_workers(ledger, home_id(self.settings), served)

    def _explain(self, error: Exception, advice: str) -> str:
        import redis

        if not self.settings.broker_url:
            return f"No broker answers for {self.settings.home}: start 'vlmt up'."
        if isinstance(error, redis.AuthenticationError):
            return f"The broker at {self.broker.address} refuses the login: check the password in VLMT_BROKER_URL."
        return f"The broker at {self.broker.address} does not answer ({str(error).rstrip('.')}): {advice}."
