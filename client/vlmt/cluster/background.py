"""``vlmt up`` for the length of a ``with`` block."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlmt.cluster.child import Child
from vlmt.cluster.programs import environment_for
from vlmt.cluster.redis import STOP_SECONDS, find_redis_server
from vlmt_common.errors import VlmtError
from vlmt_common.jobs.client import Jobs
from vlmt_common.settings import Settings

READY = "vlmt is ready"
_START_SECONDS = 180


@contextmanager
def running_cluster(settings: Settings, log: Path | None = None) -> Iterator[Jobs]:
    """Run the broker and the workers, with their messages in ``log``, by default the home's ``up.log``."""
    if not settings.broker_url:
        find_redis_server()
    settings.home.mkdir(parents=True, exist_ok=True)
    log = log or settings.home / "up.log"
    with log.open("wb") as output:
        child = Child([sys.executable, "-m", "vlmt", "up"], environment_for(settings), output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while READY not in log.read_text(errors="replace"):
            if child.exit_code() is not None or time.monotonic() > deadline:
                last_words = log.read_text(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
                raise VlmtError(f"The workers did not start (see {log}). {last_words}")
            time.sleep(0.1)
        yield Jobs(settings)
    finally:
        child.stop(3 * STOP_SECONDS)
