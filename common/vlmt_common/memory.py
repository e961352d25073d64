"""The translation memory's SQLite file, and the models' translations in it. ``docs/formats.md`` has the tables.

It is here so that whoever commits a chunk can write to it. What people do with it is in ``vlmt.memory``.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from vlmt_common.errors import StoreWriteError, VlmtError
from vlmt_common.files import atomic_file
from vlmt_common.messages import Flag
from vlmt_common.settings import Settings
from vlmt_common.sqlite_file import SqliteFile

FORMAT_VERSION = 1

_SCHEMA = f"""
CREATE TABLE translations (
    key TEXT PRIMARY KEY, source_language TEXT NOT NULL, target_language TEXT NOT NULL, model TEXT NOT NULL,
    source TEXT NOT NULL, photo TEXT NOT NULL, text TEXT NOT NULL, score REAL, flags TEXT NOT NULL, error TEXT,
    time REAL NOT NULL);
CREATE TABLE corrections (
    id TEXT NOT NULL UNIQUE, source_language TEXT NOT NULL, target_language TEXT NOT NULL,
    source TEXT NOT NULL, photo TEXT NOT NULL, photo_path TEXT, text TEXT NOT NULL, time REAL NOT NULL);
CREATE INDEX corrections_by_source ON corrections (source, source_language, target_language, photo);
CREATE TABLE outputs (
    path TEXT PRIMARY KEY, number INTEGER NOT NULL UNIQUE, folder TEXT NOT NULL, name TEXT NOT NULL,
    source_language TEXT NOT NULL, language TEXT NOT NULL, reading TEXT NOT NULL, digest TEXT NOT NULL, replaces TEXT);
CREATE TABLE texts (
    output INTEGER NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL, key TEXT NOT NULL, place TEXT NOT NULL,
    source TEXT NOT NULL, photo TEXT NOT NULL, photo_path TEXT, translation TEXT NOT NULL, origin TEXT NOT NULL,
    flags TEXT NOT NULL, error TEXT, rank REAL NOT NULL, shown TEXT NOT NULL, PRIMARY KEY (output, position));
CREATE INDEX texts_by_id ON texts (id);
CREATE TABLE superseded (
    output INTEGER NOT NULL, key TEXT NOT NULL, shown TEXT NOT NULL, id TEXT NOT NULL, UNIQUE (output, key, shown, id));
CREATE TABLE digests (path TEXT PRIMARY KEY, version TEXT NOT NULL, digest TEXT NOT NULL);
CREATE TABLE reviews (folder TEXT PRIMARY KEY, digest TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
PRAGMA journal_mode = WAL;
"""


class MemoryEntry(NamedTuple):
    """What a model made of a text. One with an ``error`` is tried again by the next run."""

    key: str  # a hash of the text, the photo, the model and the settings
    source_language: str
    target_language: str
    model: str
    source: str
    photo: str  # its name, or empty
    text: str
    score: float | None
    flags: tuple[Flag, ...]
    error: str | None


class Memory(SqliteFile):
    def __init__(self, settings: Settings) -> None:
        self.path = settings.home / "memory" / "memory.sqlite"
        with self._explained():
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_file(self.path, replace=False) as draft, closing(sqlite3.connect(draft.name)) as new:
                    new.executescript(_SCHEMA)
        super().__init__(self.path, timeout=120)
        try:
            if (version := self.one("PRAGMA user_version")[0]) > FORMAT_VERSION:
                raise VlmtError(f"{self.path} has format {version}, above this vlmt's {FORMAT_VERSION}: upgrade vlmt.")
        except VlmtError:
            self.close()
            raise

    def find(self, key: str) -> MemoryEntry | None:
        row = self.one("SELECT * FROM translations WHERE key = ?", key)
        return row and entry_of(row)

    def remember(self, entries: Iterable[MemoryEntry]) -> None:
        rows = ((*each[:8], " ".join(each.flags), each.error, time.time()) for each in entries)
        with self.transaction():
            self.insert("translations", rows)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """A row replaces the one with its key."""
        marks = ", ".join("?" for _ in self.rows(f"PRAGMA table_info({table})"))
        with self._explained():
            self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)

    def execute(self, sql: str, *values: object) -> int:
        """Returns how many rows it changed."""
        with self._explained():
            return self._db.execute(sql, values).rowcount

    def one(self, sql: str, *values: object) -> Any:
        """The first row, or None."""
        with self._explained():
            return self._db.execute(sql, values).fetchone()

    def rows(self, sql: str, *values: object) -> Iterator[Any]:
        with self._explained():
            yield from self._db.execute(sql, values)

    def _unusable(self, error: Exception) -> VlmtError:
        remedy = "check that its disk has room and that it may be written"
        return StoreWriteError(f"The translation memory {self.path} cannot be used ({error}): {remedy}.")

    def _damaged(self, error: Exception) -> VlmtError:
        remedy = "restore it from a copy, or move it away to begin a new one"
        return StoreWriteError(f"The translation memory {self.path} is damaged ({error}): {remedy}.")


def entry_of(row: Sequence[Any]) -> MemoryEntry:
    """Of a row of the table ``translations``."""
    return MemoryEntry._make([*row[:8], tuple(row[8].split()), row[9]])
