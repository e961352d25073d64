"""A child process that cannot outlive its parent, and whose own children cannot outlive it."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

# The shell becomes the command, leaving a watcher in its process group. The watcher reads a pipe that only the parent
# can write, so it wakes when the parent ends in any way, SIGKILL included, and kills the group.
_TETHER = 'exec 3<&0 </dev/null; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-'


class Child:
    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str] | None = None, output: IO[bytes] | int = 2
    ) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "vlmt-tether", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent, which stops its children in order
        )
        self.pid = self._process.pid

    def exit_code(self) -> int | None:
        return self._process.poll()

    def stop(self, grace_seconds: float = 0) -> None:
        if grace_seconds:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace_seconds)
        if self._process.stdin and not self._process.stdin.closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.stdin.close()
        self._process.wait()
