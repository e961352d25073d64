"""A job's state as people are told it, with what to start when it cannot go on."""

import time
from collections.abc import Collection

from vlmt_common.jobs.home import is_held
from vlmt_common.jobs.ledger import Ledger
from vlmt_common.jobs.messages import JobStatus, Progress
from vlmt_common.jobs.queues import queue_for, store_queue
from vlmt_common.messages import Stage


def read_status(ledger: Ledger) -> JobStatus:
    progress, spec, pipeline = ledger.progress(), ledger.spec, ledger.pipeline
    if progress.state == "submitting" and not is_held(ledger.lock):
        ledger.fail_submission()
        progress = ledger.progress()
    total, done = progress.total, progress.done
    if training := progress.training:
        total, done = training.steps, training.steps if progress.state == "done" else training.step
    rate = _rate(progress)
    messages: list[str] = []
    if progress.missing_photos and progress.done == progress.total:
        rows = "1 row names a photo" if progress.missing_photos == 1 else f"{progress.missing_photos} rows name photos"
        messages.append(f"{rows} that cannot be had, and will be used as text only.")
    return JobStatus(
        id=ledger.id,
        kind=pipeline.kind,
        state=progress.state,
        finished=progress.finished,
        unit="steps" if training else pipeline.unit,
        total=total,
        done=done,
        failed=progress.failed,
        rate=rate,
        seconds_left=(total - done - progress.failed) / rate if rate and not progress.finished else None,
        training=training,
        missing_photos=progress.missing_photos,
        error=progress.error,
        messages=messages,
        note=spec.note,
        submitted_at=spec.submitted_at,
        finished_at=progress.finished_at,
    )


def _rate(progress: Progress) -> float | None:
    if len(progress.pace) < 2:
        return None
    (start, first), (last_at, last) = progress.pace[0], progress.pace[-1]
    # A job that has stalled for longer than its usual step shows it, by a falling rate.
    usual_step = (last_at - start) / (len(progress.pace) - 1)
    end = last_at if progress.finished else max(last_at, time.time() - usual_step)
    return (last - first) / (end - start) if end > start and last > first else None


def missing_workers(ledger: Ledger, home: str, served: Collection[str]) -> list[str]:
    """What to start, for each queue that a running job needs and nobody serves."""
    stages: set[Stage] = {stage for _, stage in ledger.in_flight()}
    if ledger.pipeline.model_stage:
        stages.add(ledger.pipeline.model_stage)
    messages: list[str] = []
    for stage in sorted(stages):
        if (queue := queue_for(ledger.pipeline, stage, home)) not in served:
            worker = "extractor" if stage == "extract" else "translator"
            where = " with this VLMT_HOME" if stage == "train" else ""
            where += ", where fairseq is installed" if ".fairseq" in queue else ""
            name = queue.partition("@")[0]
            messages.append(f"No worker serves queue {name}: start 'vlmt worker {worker}' or 'vlmt up'{where}.")
    if store_queue(home) not in served:
        messages.append(
            "No worker runs with this VLMT_HOME, so nothing hands out its jobs: start 'vlmt up', "
            "or 'vlmt worker extractor' and 'vlmt worker translator', or 'vlmt worker store' if those run elsewhere."
        )
    return messages
