"""A list and a counter on disk, so that a run's memory use does not grow with its files."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from typing import Any

from vlmt_common.errors import StoreWriteError


class Scratch:
    """A temporary SQLite database, which the system removes however the process ends."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE items (key TEXT, json TEXT);"
            "CREATE TABLE counts (key TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID"
        )

    def __enter__(self) -> Scratch:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.OperationalError):
            raise StoreWriteError(f"A temporary file cannot be written ({error}): free some space in TMPDIR.")

    def count(self, key: str) -> int:
        """How often this key has been counted before."""
        if self._db.execute("INSERT OR IGNORE INTO counts VALUES (?, 0)", [key]).rowcount:
            return 0
        self._db.execute("UPDATE counts SET count = count + 1 WHERE key = ?", [key])
        return self._db.execute("SELECT count FROM counts WHERE key = ?", [key]).fetchone()[0]

    def first(self, key: str, value: int) -> int:
        """The value that was first given for this key."""
        if self._db.execute("INSERT OR IGNORE INTO counts VALUES (?, ?)", [key, value]).rowcount:
            return value
        return self._db.execute("SELECT count FROM counts WHERE key = ?", [key]).fetchone()[0]

    def append(self, item: Any, key: str = "") -> None:
        self._db.execute("INSERT INTO items VALUES (?, ?)", (key, json.dumps(item)))

    def __len__(self) -> int:
        return self._db.execute("SELECT count(*) FROM items").fetchone()[0]

    def __iter__(self) -> Iterator[Any]:
        return (json.loads(item) for (item,) in self._db.execute("SELECT json FROM items ORDER BY rowid"))

    def by_key(self) -> Iterator[tuple[str, Any]]:
        rows = self._db.execute("SELECT key, json FROM items ORDER BY key, rowid")
        return ((key, json.loads(item)) for key, item in rows)
