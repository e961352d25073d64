"""The translation memory's SQLite file, and the models' translations in it. See ``docs/reference/storage.md``.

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

FORMAT_VERSION = 2
_SCHEMA = """
CREATE TABLE translations (
    key TEXT PRIMARY KEY, source_language TEXT NOT NULL, target_language TEXT NOT NULL, model TEXT NOT NULL,
    source TEXT NOT NULL, photo TEXT NOT NULL, text TEXT NOT NULL, score REAL, flags TEXT NOT NULL, error TEXT,
    sentence TEXT NOT NULL, senses TEXT NOT NULL, asked TEXT NOT NULL, uploaded INTEGER NOT NULL, time REAL NOT NULL);
CREATE INDEX translations_by_sentence ON translations (sentence, replace(senses, '!', '')) WHERE sentence != '';
CREATE TABLE claims (folder TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (key, folder)) WITHOUT ROWID;
CREATE TABLE corrections (
    source_language, target_language, source, text, segment, file, key, place, folder, context, senses, escaped,
    digest, photo, photo_path, whole, how, state, listed, edit, replaced_by, unlinked, time,
    number INTEGER PRIMARY KEY);
CREATE INDEX corrections_by_links ON corrections (unlinked) WHERE unlinked != '';
CREATE INDEX corrections_of_runs ON corrections (key, file) WHERE whole;
CREATE INDEX corrections_by_context ON corrections (source, target_language, context);
CREATE INDEX corrections_by_segment ON corrections (segment, source);
CREATE INDEX corrections_by_key ON corrections (key, source);
CREATE INDEX corrections_by_digest ON corrections (digest, source);
CREATE INDEX corrections_uncut ON corrections (state) WHERE state = 'uncut';
CREATE TABLE outputs (path TEXT PRIMARY KEY, folder, name, source_language, language, reading, version, stamp, report);
CREATE TABLE versions (number INTEGER PRIMARY KEY AUTOINCREMENT, path, digest, skeleton, content);
CREATE INDEX versions_by_path ON versions (path);
CREATE INDEX versions_by_digest ON versions (digest);
CREATE TABLE texts (version, position, id, key, row, place, source, origin, shown, PRIMARY KEY (version, position));
CREATE TABLE uses (
    version, position, id, segment, key, place, product, source, translation, origin, flags, error, rank,
    context, senses, escaped, digest, photo, photo_path, correction, engine, corrected);
CREATE INDEX uses_by_position ON uses (version, position);
CREATE INDEX uses_by_id ON uses (id);
CREATE TABLE superseded (path, key, shown, id, UNIQUE (path, key, shown, id));
CREATE TABLE revision AS SELECT 0 AS number;
CREATE TABLE IF NOT EXISTS digests (path TEXT PRIMARY KEY, version TEXT NOT NULL, digest TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS reviews (folder TEXT PRIMARY KEY, digest TEXT NOT NULL);
"""
_FLAGS_OF_SENSES = ("open_sense", "gender_guessed")
_TABLES_OF_FORMAT_1 = ("translations", "corrections", "outputs", "texts", "superseded")
# Each text becomes one sentence. ``vlmt.memory.format_1`` then cuts the corrections that are 'uncut'.
_FROM_FORMAT_1 = """
INSERT INTO translations SELECT key, source_language, target_language, model, source, photo, text, score, flags, error,
    '', '', '', 0, time FROM translations_1;
INSERT INTO corrections SELECT old.source_language, target_language, old.source, text, old.id, coalesce(name, ''),
    coalesce(key, ''), coalesce(place, ''), coalesce(folder, ''), '', '', 0,
    CASE old.photo WHEN '' THEN '' ELSE coalesce((SELECT digest FROM digests WHERE path = old.photo_path),
    '?' || old.photo) END,
    old.photo, old.photo_path, 1, 'edited', 'uncut', 0, old.rowid, NULL, '', time, old.rowid
    FROM corrections_1 AS old LEFT JOIN texts_1 USING (id) LEFT JOIN outputs_1 ON output = number GROUP BY old.rowid;
INSERT INTO outputs SELECT path, folder, name, source_language, language, reading, number, NULL, NULL FROM outputs_1;
INSERT INTO versions SELECT number, path, digest, NULL, CASE WHEN replaces IS NULL THEN '?' ELSE '' END FROM outputs_1;
INSERT INTO versions SELECT NULL, path, replaces, '', '' FROM outputs_1 WHERE replaces IS NOT NULL;
INSERT INTO texts SELECT output, position, id, key, '', place, source, origin, shown FROM texts_1;
INSERT INTO uses SELECT output, position, id, id, key, place, '', source, translation, origin, flags, error, rank,
    '', '', 0, '', photo, photo_path, NULL, '', NULL FROM texts_1 WHERE origin != 'file';
INSERT INTO superseded SELECT path, key, shown, id FROM superseded_1 JOIN outputs_1 ON output = number;
"""


class MemoryEntry(NamedTuple):
    """What a model made of a sentence."""

    key: str  # a hash of ``sentence``, with the photo and the text round it where those can matter
    source_language: str
    target_language: str
    model: str
    source: str  # with slots for its inline codes, as ``text`` has
    photo: str  # its name, or empty
    text: str
    score: float | None
    flags: tuple[Flag, ...]
    error: str | None
    sentence: str = ""  # a hash of all else that decides the translation; empty where every photo has its own
    senses: str = ""  # JSON: each word's sense, with "!" after one that the photo chose, or that is a gender
    asked: str = ""  # the job and the text that it was made for
    uploaded: bool = False  # only a server's uploads have had it, and it goes with the last of them

    @property
    def is_provisional(self) -> bool:
        """Whether the next run tries again."""
        return bool(self.error) or "llm_failed" in self.flags


class Memory(SqliteFile):
    def __init__(self, settings: Settings) -> None:
        self.path = settings.home / "memory" / "memory.sqlite"
        self._marks: dict[str, str] = {}
        with self._explained():
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_file(self.path, replace=False) as draft, closing(sqlite3.connect(draft.name)) as new:
                    new.executescript(f"{_SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; PRAGMA journal_mode = WAL")
        super().__init__(self.path, timeout=120)
        try:
            if (version := self.one("PRAGMA user_version")[0]) > FORMAT_VERSION:
                raise VlmtError(f"{self.path} has format {version}, above this vlmt's {FORMAT_VERSION}: upgrade vlmt.")
            if version == 1:
                self._upgrade()
        except VlmtError:
            self.close()
            raise

    def find(self, key: str) -> MemoryEntry | None:
        row = self.one("SELECT * FROM translations WHERE key = ?", key)
        return row and entry_of(row)

    def remember(self, entries: Iterable[MemoryEntry]) -> None:
        """A sentence reads the same for all the photos that choose alike: as it did for the first."""
        alike = "sentence != '' AND sentence = ? AND replace(senses, '!', '') = ? AND error IS NULL"
        alike += " AND NOT instr(flags, 'llm_failed')"
        with self.transaction():
            for each in entries:
                row = self.one(f"SELECT * FROM translations WHERE {alike}", each.sentence, each.senses.replace("!", ""))
                if row and not each.is_provisional and (first := entry_of(row)).text != each.text:
                    own = [flag for flag in each.flags if flag in _FLAGS_OF_SENSES]
                    flags = (*(flag for flag in first.flags if flag not in _FLAGS_OF_SENSES), *own)
                    each = each._replace(text=first.text, score=first.score, flags=flags, model=first.model)
                self.insert("translations", [(*each[:8], " ".join(each.flags), *each[9:], time.time())])

    @property
    def revision(self) -> int:
        return self.one("SELECT number FROM revision")[0]

    def revise(self) -> None:
        """With any change that can alter a file which had all its translations."""
        self.execute("UPDATE revision SET number = number + 1")

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """A row replaces the one with its key."""
        if not (marks := self._marks.get(table)):
            marks = self._marks[table] = ", ".join("?" for _ in self.rows(f"PRAGMA table_info({table})"))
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

    def _upgrade(self) -> None:
        """In one transaction, so that it is done wholly and once."""
        renamed = "".join(f"ALTER TABLE {table} RENAME TO {table}_1;" for table in _TABLES_OF_FORMAT_1)
        dropped = "".join(f"DROP TABLE {table}_1;" for table in _TABLES_OF_FORMAT_1)
        with self.transaction():
            if self.one("PRAGMA user_version")[0] == 1:
                for statement in f"{renamed}{_SCHEMA}{_FROM_FORMAT_1}{dropped}PRAGMA user_version = 2".split(";"):
                    self.execute(statement)

    def _unusable(self, error: Exception) -> VlmtError:
        remedy = "check that its disk has room and that it may be written"
        return StoreWriteError(f"The translation memory {self.path} cannot be used ({error}): {remedy}.")

    def _damaged(self, error: Exception) -> VlmtError:
        remedy = "restore it from a copy, or move it away to begin a new one"
        return StoreWriteError(f"The translation memory {self.path} is damaged ({error}): {remedy}.")


def entry_of(row: Sequence[Any]) -> MemoryEntry:
    """Of a row of the table ``translations``."""
    return MemoryEntry._make([*row[:8], tuple(row[8].split()), *row[9:-1]])
