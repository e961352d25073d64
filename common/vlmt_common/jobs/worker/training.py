"""A training job's last task: the run itself, on the store's host."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import redis
from celery.worker import state as celery_state
from filelock import FileLock, Timeout

from vlmt_common.errors import StaleTaskError, VlmtError
from vlmt_common.jobs.broker.state import with_retry
from vlmt_common.jobs.chunk_io import LocalChunkIO
from vlmt_common.jobs.ledger import Ledger
from vlmt_common.jobs.worker.main import TaskContext
from vlmt_common.messages import TrainProgress, TrainReport
from vlmt_common.pipelines.requests import TrainRequest

RUN_TRIES = 8  # deaths in a row without getting further than before
_NOTE_SECONDS = 1.0


class TrainingRun:
    def __init__(self, context: TaskContext, ledger: Ledger) -> None:
        self.earlier_report = ledger.train_report()  # if this is a retry of a job that had made its model
        self._broker, self._task, self._ledger = context.broker, context.task, ledger
        self._furthest = with_retry(lambda: self._broker.tries(self._task)).get("furthest", 0)
        self._noted_at = float("-inf")
        self._recording = threading.Thread()

    def request(self) -> TrainRequest:
        return self._ledger.pipeline.train_request(self._ledger.chunks())

    def on_progress(self, progress: TrainProgress) -> None:
        """Raises ``StaleTaskError`` once the job is cancelled, which stops the trainer."""
        if time.monotonic() - self._noted_at < _NOTE_SECONDS and progress.valid_loss is None:
            return
        self._noted_at = time.monotonic()
        self._ledger.note_training(self._task, progress)
        if progress.step > self._furthest and not self._recording.is_alive():
            self._furthest = progress.step
            self._recording = threading.Thread(target=self._record_furthest, daemon=True)
            self._recording.start()

    def _record_furthest(self) -> None:
        """On a thread, since training goes on at full speed while the broker is away or hangs."""
        with suppress(redis.RedisError):
            self._broker.set_tries(self._task, "furthest", self._furthest)
            self._broker.set_tries(self._task, "run", 1)

    def finish(self, report: TrainReport) -> None:
        self._ledger.complete_training(self._task, report)


@contextmanager
def training_run(context: TaskContext) -> Iterator[TrainingRun]:
    io, task = context.io, context.task
    if not isinstance(io, LocalChunkIO):
        raise StaleTaskError
    with io.ledger() as ledger:
        ledger.check(task)
        try:
            # A lease can lapse under a live run, as when the broker is away. This lock ends only with its process.
            held = FileLock(ledger.lock).acquire(timeout=1)
        except Timeout as error:
            raise StaleTaskError from error
        with held:
            if with_retry(lambda: context.broker.count_try(task, "run")) > RUN_TRIES:
                raise VlmtError(f"Training died {RUN_TRIES} times without getting further: try smaller batches.")
            # The process ends with the run, which is the one sure way to give back its memory, a GPU's included.
            celery_state.should_stop = 0
            yield TrainingRun(context, ledger)
