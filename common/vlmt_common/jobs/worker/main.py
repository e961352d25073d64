"""A worker process: one Celery task, run one task at a time under a lease."""

import logging
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker.consumer import Consumer
from pydantic import ValidationError

from vlmt_common.compute.device_failure import exit_if_device_failure
from vlmt_common.errors import StaleTaskError, VlmtError
from vlmt_common.jobs.broker.address import Address
from vlmt_common.jobs.broker.celery_app import celery_app, task_name
from vlmt_common.jobs.broker.state import BrokerState, with_retry
from vlmt_common.jobs.chunk_io import ChunkIO, LocalChunkIO
from vlmt_common.jobs.home import home_id
from vlmt_common.jobs.messages import Task
from vlmt_common.jobs.remote.transfer import RemoteChunkIO
from vlmt_common.jobs.worker.heartbeat import Heartbeat
from vlmt_common.jobs.worker.process import start_process
from vlmt_common.messages import Stage
from vlmt_common.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskContext:
    """A leased task, and all that a task needs to do it."""

    settings: Settings
    broker: BrokerState
    task: Task
    io: ChunkIO


Handler = Callable[[TaskContext], None]


class Worker:
    def __init__(self, settings: Settings, name: str, queues: tuple[str, ...]) -> None:
        self._settings, self._name = settings, name
        self._home = home_id(settings)
        self.broker = BrokerState(Address.of(settings))
        self.heartbeat = Heartbeat(self.broker, name, queues)

    def handle(self, stage: Stage, handler: Handler, message: object) -> None:
        try:
            task = Task.model_validate(message)
        except ValidationError:
            task = None
        if task is None or task.stage != stage:
            log.warning("Dropped a message that is not a task to %s", stage)
            return
        local = task.home == self._home
        io = LocalChunkIO(self._settings, task) if local else RemoteChunkIO(self._settings, self.broker, task)
        try:
            with self.heartbeat.leasing(task):
                self._attempt(handler, TaskContext(self._settings, self.broker, task, io))
        except StaleTaskError:
            return
        self.broker.publish(task.home, task.job)

    def _attempt(self, handler: Handler, context: TaskContext) -> None:
        task, started = context.task, time.monotonic()
        try:
            handler(context)
        except StaleTaskError:
            raise
        except VlmtError as error:
            exit_if_device_failure(error)
            log.error("Job %s failed: %s", task.job, error)
            context.io.fail(str(error))
        except Exception as error:
            exit_if_device_failure(error)
            log.exception("Job %s failed", task.job)
            context.io.fail(f"Worker {self._name} failed with {error!r}: its log has the details.")
        else:
            seconds = time.monotonic() - started
            log.info("Job %s: %s, chunk %d, took %.1f s", task.job, task.stage, task.chunk, seconds)


def run_worker(handlers: dict[Stage, Handler]) -> None:
    settings, name, queues = start_process()
    worker = Worker(settings, name, queues)
    app = celery_app(worker.broker.address)

    def register(stage: Stage, handler: Handler) -> None:
        @app.task(name=task_name(stage), shared=False)
        def handle(message: object) -> None:
            worker.handle(stage, handler, message)

    class PromptConsumer(Consumer):  # type: ignore[misc]
        """Reconnects as soon as the broker is back. Celery's own pauses grow to half a minute, each one logged."""

        def ensure_connected(self, connection: object) -> object:
            with_retry(worker.broker.redis.ping)
            return super().ensure_connected(connection)

    for stage, handler in handlers.items():
        register(stage, handler)
    signals.worker_ready.connect(lambda **_: worker.heartbeat.start(), weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # which tells Celery to leave logging alone
    warnings.filterwarnings("ignore", category=SecurityWarning)  # about root, and it advises an option we lack
    # The solo pool never forks, which LMDB, OpenMP and CUDA all suffer from. The supervisor restarts it.
    celery_worker = app.Worker(
        hostname=name,
        queues=list(queues),
        pool_cls="solo",
        consumer_cls=PromptConsumer,
        concurrency=1,
        quiet=True,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    celery_worker.start()
    raise SystemExit(celery_worker.exitcode)
