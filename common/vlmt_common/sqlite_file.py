"""What the job ledgers and the translation memory share: a connection whose failures name a cause and a remedy."""

from __future__ import annotations

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from vlmt_common.errors import VlmtError

F = TypeVar("F", bound="SqliteFile")


class SqliteFile(ABC):
    """For one thread. Close it, or use it as a context manager."""

    def __init__(self, path: Path, timeout: float) -> None:
        with self._explained():
            self._db = sqlite3.connect(path, timeout=timeout, isolation_level=None)

    def __enter__(self: F) -> F:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, immediate: bool = True) -> Iterator[None]:
        """One that is not ``immediate`` locks the file only if it writes there."""
        with self._explained(), self._db:  # commits, or rolls back
            self._db.execute("BEGIN IMMEDIATE" if immediate else "BEGIN")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise self._unusable(error) from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(error) from error

    @abstractmethod
    def _unusable(self, error: Exception) -> VlmtError:
        """For a full disk, a lock that is never released, or a missing permission."""

    @abstractmethod
    def _damaged(self, error: Exception) -> VlmtError:
        """For a file that is no whole database."""
