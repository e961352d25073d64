"""``vlmt up`` and ``vlmt worker``."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from vlmt_common.errors import VlmtError
from vlmt_common.settings import DETECTORS, PRECISIONS, RUNTIMES, Settings

if TYPE_CHECKING:
    from vlmt.cluster.programs import Program

_device = click.option("--device", help="auto, cpu, cuda or cuda:N.  [default: VLMT_DEVICE, else auto]")
_precision = click.option("--precision", type=click.Choice(PRECISIONS), help="For jobs that do not ask for one.")


@click.command()
@_device
@_precision
def up(device: str | None, precision: str | None) -> None:
    """Run an embedded Redis and the workers until Ctrl-C.

    Other commands with the same VLMT_HOME then run as jobs. A process that dies is restarted, and unfinished jobs
    go on at the next start. With VLMT_BROKER_URL set, that Redis is used instead.

    The embedded Redis listens only on a socket that is private to you. While this is stopped, VLMT_HOME/broker can be
    deleted.

    \b
    Example:
      vlmt up &
      vlmt ingest photos/ --detach
    """
    from vlmt.cluster import programs
    from vlmt.cluster.background import READY

    settings = Settings.load(device=device, precision=precision)
    _supervise(settings, [programs.extractor(), *programs.translators(settings)], READY)


@click.command()
@click.argument("role", type=click.Choice(["extractor", "translator", "store"]))
@click.option("--detector", "detectors", multiple=True, type=click.Choice(DETECTORS), help="Serve only these.")
@click.option("--runtime", "runtimes", multiple=True, type=click.Choice(RUNTIMES), help="Serve only these.")
@_device
@_precision
def worker(
    role: str, detectors: tuple[str, ...], runtimes: tuple[str, ...], device: str | None, precision: str | None
) -> None:
    """Run one worker for the broker at VLMT_BROKER_URL until Ctrl-C.

    Every worker also hands out the jobs of its own VLMT_HOME and writes their results. A 'store' worker does only
    that, for a host that keeps the store while others compute.

    The broker's address is redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], with the password percent-encoded, or
    unix://[:PASSWORD@]/PATH[?db=N]. For TLS it is rediss://...?ssl_ca_certs=FILE, which also takes ssl_certfile,
    ssl_keyfile, ssl_cert_reqs and ssl_check_hostname.

    With --device auto, the extractors of one home spread over the GPUs. A worker on another host keeps the last 8
    models that it was sent in VLMT_HOME/copies, and downloads hub models itself. One that cannot load a model fails the
    job. An extractor without detectron2 takes no butd photos, and a translator trains only for its own home.

    \b
    Example:
      VLMT_BROKER_URL=redis://:PASSWORD@store-host:6379/0 vlmt worker extractor --device cuda:1
    """
    from dataclasses import replace

    from vlmt.cluster import programs
    from vlmt_common.jobs.client import connect

    settings = Settings.load(device=device, precision=precision)
    if (jobs := connect(settings)) is None:
        raise VlmtError("There is no broker to work for: set VLMT_BROKER_URL, or run 'vlmt up' instead.")
    if (detectors and role != "extractor") or (runtimes and role != "translator"):
        raise VlmtError("--detector is for an extractor and --runtime for a translator: leave it out.")
    if "fairseq" in runtimes and not programs.fairseq_python():
        raise VlmtError("fairseq is not installed here: set VLMT_FAIRSEQ_PYTHON to a Python that has it.")
    if set(detectors) - set(programs.installed_detectors()):
        raise VlmtError("butd needs detectron2, which is not installed here: see docs/reference/models.md.")
    chosen = []
    if role == "extractor":
        chosen = [programs.extractor(detectors or programs.installed_detectors())]
    elif role == "translator":
        chosen = programs.translators(settings, runtimes or RUNTIMES)
    _supervise(replace(settings, broker_url=jobs.broker.address.redis_url), chosen, f"vlmt worker {role} is ready")


def _supervise(settings: Settings, workers: Sequence[Program], ready: str) -> None:
    from vlmt.cluster.health import check_device
    from vlmt.cluster.programs import coordinator
    from vlmt.cluster.supervisor import Supervisor

    if workers:
        check_device(settings)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s supervisor: %(message)s", datefmt="%H:%M:%S")
    Supervisor(settings, [coordinator(settings), *workers]).run(lambda: click.echo(ready))
