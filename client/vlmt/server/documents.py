"""The uploaded files, each followed through its ``localize`` job, written, and in the end deleted."""

from __future__ import annotations

import logging
import re
import shutil
import threading
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from weakref import WeakValueDictionary

from vlmt.api import Job
from vlmt.localization.writing import STOOD_IN, LocalizeReport, write_files
from vlmt.memory.outputs import untranslated
from vlmt.server.schemas import DocumentResponse, Lack
from vlmt.server.upload_jobs import UploadJobs
from vlmt.server.uploaded_document import RECORD, DocumentRecord, UploadedDocument, Written
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.files import atomic_file
from vlmt_common.jobs.client import Jobs
from vlmt_common.jobs.messages import JobStatus
from vlmt_common.memory import Memory
from vlmt_common.pipelines.localize import LocalizeWork

_SHOWN = 5


class Documents:
    def __init__(self, jobs: Jobs, uploads: UploadJobs) -> None:
        self._jobs, self._uploads = jobs, uploads
        self._locks: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._guard = threading.Lock()
        self._writer, self._writing = ThreadPoolExecutor(1, "write"), set[str]()

    def get(self, id: str) -> UploadedDocument:
        if re.fullmatch("[0-9a-f]{32}", id):
            with suppress(FileNotFoundError):
                folder = self._uploads.root / id
                return UploadedDocument(folder, DocumentRecord.model_validate_json((folder / RECORD).read_bytes()))
        raise HttpError(404, "The server does not have this file any more: upload it again.")

    @contextmanager
    def locked(self, id: str, started: bool | None = None) -> Iterator[UploadedDocument]:
        """For changing it. ``started`` is what its job has to be."""
        with self._guard:
            lock = self._locks.setdefault(id, threading.RLock())
        with lock:
            document = self.get(id)
            if started is not None and started != bool(document.record.job):
                raise HttpError(
                    409, f"The job for {document.record.name} has {'not' if started else 'already'} started."
                )
            yield document

    def started(self) -> list[DocumentResponse]:
        """The newest first."""
        found = []
        for record in self._uploads.root.glob(f"*/{RECORD}"):
            with suppress(VlmtError):  # deleted meanwhile, or by 'vlmt jobs prune'
                found.append(self.describe(record.parent.name))
        return sorted((each for each in found if each.submitted_at), key=lambda each: -(each.submitted_at or 0))

    def describe(self, id: str) -> DocumentResponse:
        """A job that has ended counts as running until its files are written, which this sets off."""
        record = self.get(id).record
        described = DocumentResponse(id=id, name=record.name, languages=record.languages, total=record.texts)
        if not record.job:
            return described
        status, written = self._uploads.status(record.job), record.written
        if status.finished and written and written.reached == _reached(status):
            changes: dict[str, Any] = {
                "state": "failed" if written.error else status.state,
                "finished": True,
                "done": written.done,
                "failed": record.texts - written.done if status.state == "done" else 0,
                "flagged": written.flagged,
                "progress": 1.0,
                "error": status.error or written.error,
                "can_resume": status.state != "done"
                or written.done < record.texts - record.unreadable
                or written.has_stand_ins,
                "lacks": written.lacks,
                "failures": written.failures,
            }
            messages = [*record.warnings, *written.warnings]
        else:
            changes, messages = self._running(id, record, status), [*record.warnings, *status.messages]
        changes |= {"submitted_at": record.started_at or status.submitted_at, "messages": list(dict.fromkeys(messages))}
        return described.model_copy(update=changes)

    def work(self, document: UploadedDocument) -> LocalizeWork:
        """Of one that has started."""
        work: LocalizeWork = self._jobs.pipeline(document.record.job or "").work
        return work

    def result(self, id: str, language: str | None) -> Path:
        """With every correction so far."""
        with self.locked(id, started=True) as document:
            language = document.language(language)
            if error := self.write(id).error:
                raise VlmtError(error)
            folder = document.output / language
            if document.file.is_dir():
                with atomic_file(path := document.folder / f"{language}.zip") as file:
                    _zip(folder, file)
                return path
            return folder / self.work(document).files[0].name

    def write(self, id: str) -> Written:
        """Write the files, unless they are up to date."""
        with self.locked(id, started=True) as document:
            record = document.record
            status = (job := Job[Any](self._jobs, record.job or "")).status()
            if not status.finished:
                raise HttpError(409, f"The job for {record.name} has not ended: wait for it, or cancel it.")
            if record.written and record.written.reached == _reached(status) and not record.is_outdated:
                return record.written
            try:
                report = write_files(job.result(), surface="http")
                written = Written(
                    reached=_reached(status),
                    done=report.translated + report.reused + report.corrected,
                    flagged=report.review,
                    warnings=report.warnings[:20],
                    error=report.failed[-1].error if len(report.files) < len(record.languages) else None,
                    lacks=self._lacks(document),
                    has_stand_ins=STOOD_IN in report.warnings,
                    failures=_failures(report) if status.state == "done" else [],
                )
            except Exception as error:  # or the job would count as running for ever
                if not isinstance(error, VlmtError | OSError):
                    logging.getLogger("vlmt").exception("Job %s could not be written", job.id)
                written = Written(reached=_reached(status), error=f"The files could not be written: {error}")
            document.update(written=written, is_outdated=bool(written.error))
            return written

    def delete(self, id: str) -> None:
        """People's corrections stay in the memory."""
        with self.locked(id) as document:
            for job in filter(None, [document.record.job, *document.record.earlier_jobs]):
                with suppress(VlmtError):
                    self._uploads.cancel(job)
                shutil.rmtree(self._jobs.settings.jobs / job, ignore_errors=True)
            self._uploads.remove(document.folder)

    def _lacks(self, document: UploadedDocument) -> dict[str, Lack]:
        counts, places = Counter[str](), defaultdict[str, list[str]](list)
        prefix = "{}, " * document.file.is_dir()
        with Memory(self._jobs.settings) as memory:
            for language, name, place in untranslated(memory, document.output.resolve()):
                counts[language] += 1
                if len(places[language]) < _SHOWN and (where := prefix.format(name) + place) not in places[language]:
                    places[language].append(where)
        return {language: Lack(texts=count, places=places[language]) for language, count in counts.items()}

    def _running(self, id: str, record: DocumentRecord, status: JobStatus) -> dict[str, Any]:
        reached, (translated, worked) = status.done + status.failed, self._uploads.rows_in_hand(status.id)
        share, seconds_left = min((reached + worked) / status.total, 1) if status.total else 1.0, status.seconds_left
        if status.finished:
            self._write_soon(id)
        elif seconds_left is None and share:
            seconds_left = (time.time() - status.submitted_at) * (1 - share) / share
        return {
            "state": "running",
            "done": record.milestones.texts_after(reached + translated),
            "progress": share,
            "seconds_left": seconds_left,
            "activity": "Writing the files" if status.finished else self._uploads.activity(status.id, "extract"),
        }

    def _write_soon(self, id: str) -> None:
        if id not in self._writing:
            self._writing.add(id)
            self._writer.submit(self.write, id).add_done_callback(lambda _: self._writing.discard(id))


def _failures(report: LocalizeReport) -> list[str]:
    """An error usually names its own photo or line."""
    return [each.error if each.item in each.error else f"{each.item}: {each.error}" for each in report.failed[:_SHOWN]]


def _zip(folder: Path, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.write(path, path.relative_to(folder))


def _reached(status: JobStatus) -> tuple[int, int, float | None]:
    return status.done, status.failed, status.finished_at
