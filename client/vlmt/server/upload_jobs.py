"""The scheduler of uploaded jobs: it runs their tasks when there is no broker, and deletes their files afterwards.

It works from the job's ledger as a worker does. So a job survives a restart of the server, and passes to ``vlmt up``
and back as that starts and stops.
"""

from __future__ import annotations

import glob
import json
import secrets
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vlmt.executors.batched import BatchedExecutor
from vlmt.memory.outputs import forget_missing_outputs
from vlmt.memory.upkeep import forget_upload
from vlmt.server import limits
from vlmt.server.engine import Engine
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.files import atomic_file, file_digest
from vlmt_common.jobs.chunk_io import LocalChunkIO
from vlmt_common.jobs.client import has_broker
from vlmt_common.jobs.ledger import Ledger
from vlmt_common.jobs.messages import JobStatus, Progress, Task
from vlmt_common.jobs.scheduler import Scheduler
from vlmt_common.jobs.status import read_status
from vlmt_common.jobs.worker.stages import extract_chunk, translate_chunk
from vlmt_common.memory import Memory
from vlmt_common.messages import Stage
from vlmt_common.pipelines.localize import LocalizePipeline
from vlmt_common.store.feature_store import FeatureStore, store_names

_LOOK_SECONDS = 1.0
_REST_SECONDS = 10.0  # between looks at a job that has ended and keeps its files
_CANCEL_SECONDS = 30.0
_KEEP_SECONDS = 24 * 3600  # the files of a job that did not succeed, for 'vlmt jobs retry'
_MARK = "job-"  # a file in an upload's folder, whose name ends with the id of its job, and which holds its Keep
_ACTIVITIES = {"extract": "Looking at photos", "translate": "Translating rows"}
_STEPS, _FEWEST_ROWS = 10, 4  # a small job is translated in several batches, so that its progress moves

OUTPUT = "output"  # in the folder of a localize job
Keep = Literal["", "a-day", "always"]  # how long a job's files outlast its success


@dataclass
class _Running:
    task: Task
    executor: BatchedExecutor
    rows: tuple[float, float]  # of its chunk, how many count as done when the task begins, and when it ends
    ended: threading.Event = field(default_factory=threading.Event)


class UploadJobs(Scheduler):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.settings)
        self._engine, self.root = engine, engine.settings.home / "uploads"
        self._running: dict[str, _Running] = {}  # by job, from a chunk's first task to the end of its last
        self._folders: dict[str, Path] = {}
        self._resting: dict[str, float] = {}
        self._wake, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._work, name="jobs", daemon=True)
        self._thread.start()

    def new_folder(self, within: Path | None = None) -> Path:
        folder = (within or self.root) / secrets.token_hex(16)
        folder.mkdir(parents=True)
        return folder

    def adopt(self, folder: Path, job_id: str, keep: Keep = "") -> None:
        """In the place of any job that the folder had."""
        earlier = list(folder.glob(f"{_MARK}*"))
        (folder / f"{_MARK}{job_id}").write_text(keep)
        for mark in earlier:
            mark.unlink()
        self.notify(job_id)

    def remove(self, folder: Path) -> None:
        """With what only this upload brought to the memory and the stores."""
        with suppress(VlmtError, OSError):
            self._forget_photos(folder)
        had_output = (output := folder.resolve() / OUTPUT).is_dir()
        shutil.rmtree(folder, ignore_errors=True)
        if had_output:
            with suppress(VlmtError), Memory(self.settings) as memory:
                forget_missing_outputs(memory, output)
                forget_upload(memory, output)

    def jobs(self) -> dict[str, Path]:
        """The folder of each job that still has its files."""
        marks = map(Path, glob.glob(f"*/{_MARK}*", root_dir=self.root))  # pathlib's can fail on a vanishing folder
        return {mark.name.removeprefix(_MARK): self.root / mark.parent for mark in marks}

    def status(self, job_id: str) -> JobStatus:
        """Without calls for a worker, if this server does the job."""
        if not has_broker(self.settings) and (job_id in self._folders or job_id in self.jobs()):
            with Ledger(self.settings, job_id) as ledger:
                return read_status(ledger)
        return self._engine.jobs.status(job_id)

    def open_jobs(self) -> int:
        count = 0
        for job_id in self.jobs():
            with suppress(VlmtError), Ledger(self.settings, job_id) as ledger:
                count += not ledger.progress().finished
        return count

    def check_room(self, arriving: int = 0) -> None:
        if self.open_jobs() + arriving >= limits.MAX_OPEN_JOBS:
            raise HttpError(429, f"The server has {limits.MAX_OPEN_JOBS} jobs open: wait for one, or cancel one.")

    def activity(self, job_id: str, stage: Stage | None = None) -> str | None:
        running = self._running.get(job_id)
        if running and stage in (None, running.task.stage) and (request := running.executor.current):
            return f"{_ACTIVITIES[running.task.stage]}: {len(request.results)} of {len(request.items)}"
        return None

    def rows_in_hand(self, job_id: str) -> tuple[int, float]:
        """Of the chunk that the ledger does not count yet: its translated rows, and all the work on it, in rows."""
        if not (running := self._running.get(job_id)):
            return 0, 0
        request, (first, last) = running.executor.current, running.rows
        done, total = (len(request.results), len(request.items)) if request else (0, 1)
        return done * (running.task.stage == "translate"), first + (last - first) * done / total

    def cancel(self, job_id: str) -> None:
        """Waits for the batch in hand, which may complete its chunk, so that the job's counts are final."""
        self._engine.jobs.cancel(job_id)
        if running := self._running.get(job_id):
            running.executor.cancel()
            running.ended.wait(_CANCEL_SECONDS)

    def stop(self) -> None:
        """Call it after the batcher has stopped."""
        self._stopped = True
        self._wake.set()
        self._thread.join()

    def dispatch(self, ledger: Ledger, progress: Progress, tasks: Sequence[Task]) -> bool:
        if not tasks or not self.window(ledger, tasks):
            return False
        task, rows = tasks[0], len(ledger.chunk(tasks[0].chunk).items)
        executor = self._engine.executor(refusable=False, step=max(progress.total // _STEPS, _FEWEST_ROWS))
        # Looking at a chunk's photos counts as half of it.
        span = (rows / 2 if task.job in self._running else 0, rows) if task.stage == "translate" else (0, rows / 2)
        running = self._running[task.job] = _Running(task, executor, span)
        io, tries = LocalChunkIO(self.settings, task), _TriesFile(self._folders[task.job] / f"tries-{task.key}")
        try:
            if task.stage == "extract":
                extract_chunk(io, task, tries, executor.extract)
            else:
                translate_chunk(io, task, tries, executor.translate)
        except HttpError:  # the job was cancelled, or the server is stopping
            _keep_translated(ledger, running)
            return False
        finally:
            if task.stage == "translate":
                del self._running[task.job]
            running.ended.set()
            tries.clear()  # only a death leaves them counted
        return True

    def window(self, ledger: Ledger, tasks: Sequence[Task]) -> int:
        return 0 if self._stopped or has_broker(self.settings) else 1

    def notify(self, job: str) -> None:
        self._wake.set()

    def clean_up(self, job: str, progress: Progress | None) -> None:
        self._running.pop(job, None)
        with suppress(FileNotFoundError):  # deleted meanwhile
            keep = (self._folders[job] / f"{_MARK}{job}").read_text()
            if progress and keep:
                self._resting[job] = time.monotonic() + _REST_SECONDS
            is_wanted = progress and (keep or progress.state != "done" or progress.failed)
            is_old = progress and keep != "always" and (progress.finished_at or 0) < time.time() - _KEEP_SECONDS
            if is_old or not is_wanted:
                self.remove(self._folders[job])

    def _forget_photos(self, folder: Path) -> None:
        own = [path for path in folder.rglob("*") if path.is_file()]
        sizes, digests = {path.stat().st_size for path in own}, set(map(file_digest, own))
        for other in set(self.jobs().values()) - {folder}:
            with suppress(OSError):  # deleted meanwhile
                digests -= {
                    file_digest(each) for each in other.rglob("*") if each.is_file() and each.stat().st_size in sizes
                }
        for store in (FeatureStore(self.settings.stores / name) for name in store_names(self.settings)):
            if stored := [digest for digest in digests if store.has(digest)]:
                store.prune(stored)

    def _work(self) -> None:
        swept = 0.0
        while not self._stopped:
            self._wake.clear()
            self._folders, now = self.jobs(), time.monotonic()
            if swept < time.time() - _KEEP_SECONDS / 24:
                swept = time.time()
                self._sweep()
            if not sum(self.turn(job) for job in self._folders if self._resting.get(job, 0) < now):
                self._wake.wait(_LOOK_SECONDS)

    def _sweep(self) -> None:
        """Delete what a killed server was receiving, and files whose job was never started."""
        for folder in set(self.root.glob("*")) - set(self._folders.values()):
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - _KEEP_SECONDS:  # another server's upload keeps it fresh
                    shutil.rmtree(folder)


def _keep_translated(ledger: Ledger, running: _Running) -> None:
    """A ledger takes only whole chunks, but the memory takes the sentences that were already shown as done."""
    pipeline, request = ledger.pipeline, running.executor.current
    if isinstance(pipeline, LocalizePipeline) and running.task.stage == "translate" and request:
        made = {row: each for (row, _), each in zip(request.items, request.results, strict=False)}
        texts = ledger.chunk(running.task.chunk).items
        pipeline.remember(ledger.id, ((text, made[text.row]) for text in texts if text.row in made))


class _TriesFile:
    """A task's counts of tries, which workers keep in Redis."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def count_try(self, task: Task, what: str) -> int:
        count = self.tries(task).get(what, 0) + 1
        self.set_tries(task, what, count)
        return count

    def tries(self, task: Task) -> dict[str, int]:
        return json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def set_tries(self, task: Task, what: str, count: int) -> None:
        with atomic_file(self._path) as file:
            file.write(json.dumps(self.tries(task) | {what: count}).encode())

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
