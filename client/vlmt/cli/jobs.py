"""``vlmt jobs``."""

from __future__ import annotations

import json
import sys
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings

if TYPE_CHECKING:
    from vlmt.api import Job
    from vlmt_common.jobs.client import Jobs
    from vlmt_common.jobs.messages import JobStatus

_SHOWN_FAILURES = 20
_job_id = click.argument("job_id", metavar="ID")
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def jobs() -> None:
    """Follow, cancel and retry the jobs of this VLMT_HOME.

    A job is submitting, running, done, failed or cancelled. A done job may have failed items. A failed one met a fault
    that is no one item's, such as a full disk. Only 'retry', and 'wait' for a job that has not ended, need a broker.

    \b
    Example:
      id=$(vlmt translate captions.csv --to de --detach)
      vlmt jobs wait $id && vlmt jobs result $id -o german.csv
    """


@jobs.command("list")
@_as_json
def list_(as_json: bool) -> None:
    """One job a line, oldest first.

    Last come those that are damaged or need a later vlmt. In JSON they have only id, error and the state 'unreadable'.

    \b
    Example:
      vlmt jobs list
    """
    found, unreadable = _open().list(), _open().unreadable()
    if as_json:
        others = [{"id": id, "state": "unreadable", "error": error} for id, error in unreadable.items()]
        click.echo(json.dumps([*(status.model_dump(exclude={"note"}) for status in found), *others]))
        return
    for status in found:
        click.echo(f"{status.id}  {_clock(status.submitted_at)}  {status.kind:9}  {status.state:10}  {_counts(status)}")
    for job_id, error in unreadable.items():
        click.echo(f"{job_id}  {error}")


@jobs.command()
@_job_id
@_as_json
def show(job_id: str, as_json: bool) -> None:
    """A job's progress, rate, time left and failed items.

    \b
    Example:
      vlmt jobs show 3f9c0a17be42
    """
    home = _open()
    status, failures = home.status(job_id), home.failures(job_id)
    if as_json:
        listed = [failure.model_dump() for failure in failures]
        click.echo(json.dumps({**status.model_dump(exclude={"note"}), "failures": listed}))
        return
    facts = {
        "job": f"{status.id} ({status.kind})",
        "state": status.state,
        "submitted": _clock(status.submitted_at),
        "ended": status.finished_at and _clock(status.finished_at),
        "progress": _counts(status),
        "rate": status.rate and f"{status.rate:.2f} {status.unit} a second",
        "time left": status.seconds_left and timedelta(seconds=round(status.seconds_left)),
        "loss": status.training and f"{status.training.loss:.3f}",
        "error": status.error,
    }
    lines = [(name, value) for name, value in facts.items() if value]
    lines += [("note", message) for message in status.messages]
    label = "no photo" if status.missing_photos else "failed"
    lines += [(label, f"{failure.image}: {failure.error}") for failure in islice(failures, _SHOWN_FAILURES)]
    if (more := status.failed + status.missing_photos - _SHOWN_FAILURES) > 0:
        lines.append((label, f"and {more} more, which --json lists"))
    for name, value in lines:
        click.echo(f"{name:10} {value}")


@jobs.command()
@_job_id
def wait(job_id: str) -> None:
    """Follow a job to its end, write the file that its command named with -o, and exit as that would have.

    It leaves that file alone if it has changed since the job ended.

    \b
    Example:
      vlmt jobs wait 3f9c0a17be42
    """
    from vlmt.cli.run import finish_waiting, follow

    job = _job(job_id)
    if not (status := job.status()).finished:
        _connected()
        status = follow(job)
    click.echo(f"Job {job_id} {status.state}: {_counts(status)}. {status.error or ''}".rstrip(), err=True)
    sys.exit(finish_waiting(job, status))


@jobs.command()
@_job_id
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write translations here.")
def result(job_id: str, output: Path | None) -> None:
    """Print an ended job's result, as its command would have.

    \b
    Example:
      vlmt jobs result 3f9c0a17be42 -o german.xlsx
    """
    from vlmt.cli.run import print_result

    job = _job(job_id)
    if not (status := job.status()).finished:
        raise VlmtError(f"Job {job_id} has not ended ({_counts(status)}): run 'vlmt jobs wait {job_id}' first.")
    sys.exit(print_result(job, output))


@jobs.command()
@_job_id
def cancel(job_id: str) -> None:
    """Stop a job within a chunk, keeping what was done.

    \b
    Example:
      vlmt jobs cancel 3f9c0a17be42
    """
    status = _open().cancel(job_id)
    outcome = "is cancelled" if status.state == "cancelled" else f"had already ended as {status.state}"
    click.echo(f"Job {job_id} {outcome}: {_counts(status)}.", err=True)


@jobs.command()
@_job_id
def retry(job_id: str) -> None:
    """Do again a job's failed items, and those that it never reached. Returns at once.

    It looks again for photos that were missing. Training resumes from its checkpoint or, if it has found more photos,
    starts again and replaces its own model.

    \b
    Example:
      vlmt jobs retry 3f9c0a17be42 && vlmt jobs wait 3f9c0a17be42
    """
    status = _connected().retry(job_id)
    outcome = f"goes on: follow it with 'vlmt jobs wait {job_id}'" if not status.finished else f"is {status.state}"
    click.echo(f"Job {job_id} {outcome}.", err=True)


@jobs.command()
@click.option("--days", type=click.FloatRange(min=0), default=7, show_default=True, help="Keep jobs newer than this.")
def prune(days: float) -> None:
    """Delete ended jobs with their results, and print their ids. Stores and models stay.

    \b
    Example:
      vlmt jobs prune --days 0
    """
    for job_id in _open().prune(days * 24 * 3600):
        click.echo(job_id)
    for error in _open().unreadable().values():
        click.echo(error, err=True)


def _job(job_id: str) -> Job[Any]:
    from vlmt.api import Client

    return Client().job(job_id)


def _open() -> Jobs:
    from vlmt_common.jobs.client import Jobs

    return Jobs(Settings.load())


def _connected() -> Jobs:
    from vlmt_common.jobs.client import connect

    if (found := connect(Settings.load())) is None:
        raise VlmtError("No broker is running, so the job cannot go on: start 'vlmt up', or set VLMT_BROKER_URL.")
    return found


def _counts(status: JobStatus) -> str:
    return f"{status.done} of {status.total} {status.unit} done" + (
        f", {status.failed} failed" if status.failed else ""
    )


def _clock(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
