"""A thread that says its process is alive, and keeps its lease, however long a task computes.

It ends a process that has stopped taking tasks, which would otherwise look healthy while its jobs wait for ever.
"""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import redis

from vlmt_common.errors import StaleTaskError
from vlmt_common.jobs.broker.state import HEARTBEAT_SECONDS, BrokerState, WorkerInfo, with_retry
from vlmt_common.jobs.messages import Task

log = logging.getLogger(__name__)

STALLED_BEATS = 60  # longer than Celery takes to notice a dead connection


class Heartbeat(threading.Thread):
    def __init__(self, broker: BrokerState, worker: str, queues: tuple[str, ...]) -> None:
        super().__init__(daemon=True)
        self._broker, self._worker, self._queues = broker, worker, queues
        self._task: Task | None = None
        self._stalled_beats = 0
        self._renewing = threading.Lock()  # a renewal after the release would keep the lease for its whole term

    def run(self) -> None:
        while True:
            try:
                stalled = self._beat() is None and self._broker.backlog(self._queues) > 0
            except redis.RedisError:
                stalled = False
            self._stalled_beats = self._stalled_beats + 1 if stalled else 0
            if self._stalled_beats >= STALLED_BEATS:
                log.critical("Ending this process, since tasks are waiting and it takes none")
                os._exit(os.EX_TEMPFAIL)  # an orderly exit needs the loop that has stalled
            time.sleep(HEARTBEAT_SECONDS)

    def _beat(self) -> Task | None:
        """Returns the task in hand."""
        with self._renewing:
            if task := self._task:
                self._broker.lease(task, self._worker)
        job = task.job if task else None
        self._broker.register(WorkerInfo(name=self._worker, queues=self._queues, busy_with=job))
        return task

    @contextmanager
    def leasing(self, task: Task) -> Iterator[None]:
        self._stalled_beats = 0
        if not with_retry(lambda: self._broker.lease(task, self._worker)):
            raise StaleTaskError
        self._task = task
        try:
            yield
        finally:
            with self._renewing, suppress(redis.RedisError):
                self._task = None
                self._broker.release(task, self._worker)
