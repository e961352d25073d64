"""The last versions of each output file, by which the next run tells what a person has changed, even in an old copy."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vlmt.memory.corrections import Correction
from vlmt_common.memory import Memory

VERSIONS_KEPT = 10
_OF_A_PLACE = ("source", "key", "place", "context", "senses", "digest", "photo", "photo_path")

# Who made a translation. "file" is one that the input had, and "none" means that there is none.
Origin = Literal["model", "person", "file", "none"]


class OutputFile(NamedTuple):
    path: Path
    folder: Path  # which holds review.csv
    name: str
    source_language: str
    language: str
    reading: dict[str, Any]  # the arguments of ``open_document``


class WrittenText(NamedTuple):
    """A row of the table ``texts``, after its version."""

    position: int
    id: str
    key: str
    row: str
    place: str
    source: str
    origin: Origin  # "person" if every sentence is a person's
    shown: str  # what reading the output gives here


class Use(NamedTuple):
    """A sentence in one place of an output: a row of the table ``uses``, after its version."""

    position: int  # of its text
    id: str  # of its row under review, which it shares with its other places
    segment: str
    key: str
    place: str
    product: str
    source: str
    translation: str
    origin: Origin
    flags: str
    error: str | None
    rank: float
    context: str
    senses: str
    escaped: bool
    digest: str
    photo: str
    photo_path: str | None
    correction: int | None
    engine: str  # the name of the model that wrote it
    corrected: str | None = None  # since the file was written

    def correction_of(self, made: Correction) -> Correction:
        """With all that says where it serves."""
        made = made._replace(**{name: getattr(self, name) for name in _OF_A_PLACE})
        if self.id == self.segment and self.source:  # a whole text, which format 1 wrote
            return made._replace(state="uncut", whole=True, digest=f"?{self.photo}" * bool(self.photo))
        return made


def find_output(memory: Memory, path: Path) -> tuple[OutputFile, int] | None:
    """With the number of the version that was last written."""
    if not (row := memory.one("SELECT * FROM outputs WHERE path = ?", str(path))):
        return None
    return OutputFile(path, Path(row[1]), row[2], row[3], row[4], json.loads(row[5])), row[6]


def outputs_in(memory: Memory, folder: Path) -> list[Path]:
    return [Path(path) for (path,) in memory.rows("SELECT path FROM outputs WHERE folder = ?", str(folder))]


def untranslated(memory: Memory, folder: Path) -> Iterator[tuple[str, str, str]]:
    """The language, file and place of each text that the folder's outputs leave as it was."""
    sql = "SELECT language, name, place FROM outputs JOIN texts USING (version) WHERE folder = ? AND origin = 'none'"
    return memory.rows(f"{sql} ORDER BY path, position", str(folder))


def add_version(memory: Memory, path: Path, digest: str | None, skeleton: str | None) -> int:
    memory.insert("versions", [(None, str(path), digest, skeleton, "")])
    return memory.one("SELECT last_insert_rowid()")[0]


def record_output(
    memory: Memory, output: OutputFile, digest: str, skeleton: str, texts: Iterable[WrittenText], uses: Iterable[Use]
) -> None:
    """Before the file is replaced, so that after a death it is a known version either way."""
    path = str(output.path)
    with memory.transaction():
        earlier = memory.one("SELECT coalesce(max(version), 0) FROM outputs WHERE path = ?", path)[0]
        number = add_version(memory, output.path, digest, skeleton)
        described = str(output.folder), output.name, output.source_language, output.language, json.dumps(output.reading)
        memory.insert("outputs", [(path, *described, number, None, None)])
        memory.insert("texts", ((number, *text) for text in texts))
        memory.execute("DELETE FROM uses WHERE version = ?", earlier)
        memory.insert("uses", ((number, *use) for use in uses))
        memory.execute(
            "INSERT OR IGNORE INTO superseded SELECT ?1, key, shown, id FROM (SELECT key, shown, id FROM texts WHERE"
            " version IN (SELECT number FROM versions WHERE path = ?1 AND number >= ?2 AND number < ?3)"
            " EXCEPT SELECT key, shown, id FROM texts WHERE version = ?3)",
            *(path, earlier, number),
        )
        newest = "SELECT number, digest FROM versions WHERE path = ? AND number != ? ORDER BY number DESC"
        older = list(memory.rows(newest, path, number))
        kept = [each for each, known in older if known != digest][: VERSIONS_KEPT - 1]
        _drop_versions(memory, [each for each, _ in older if each not in kept])


def mark_written(memory: Memory, path: Path, content: str) -> None:
    """Once the file is in place. ``content`` is a hash of all that was recorded."""
    sql = "UPDATE versions SET content = ? WHERE number = (SELECT version FROM outputs WHERE path = ?)"
    memory.execute(sql, content, str(path))


def is_as_written(memory: Memory, digest: str) -> bool:
    """Whether vlmt wrote a file with this very content, so that it holds nobody's work."""
    return bool(memory.one("SELECT 1 FROM versions WHERE digest = ? AND content != ''", digest))


def forget_missing_outputs(memory: Memory, folder: Path) -> None:
    for path in filterfalse(Path.is_file, outputs_in(memory, folder)):
        with memory.transaction():
            _drop_versions(memory, [n for (n,) in memory.rows("SELECT number FROM versions WHERE path = ?", str(path))])
            for table in ("superseded", "outputs"):
                memory.execute(f"DELETE FROM {table} WHERE path = ?", str(path))


def move_output(memory: Memory, old: OutputFile, new: OutputFile) -> None:
    with memory.transaction():
        for table in ("outputs", "versions", "superseded"):
            memory.execute(f"UPDATE {table} SET path = ? WHERE path = ?", str(new.path), str(old.path))
        memory.execute("UPDATE outputs SET folder = ? WHERE path = ?", str(new.folder), str(new.path))
        sql = "UPDATE corrections SET folder = ? WHERE folder = ? AND file = ?"
        memory.execute(sql, str(new.folder), str(old.folder), old.name)


def _drop_versions(memory: Memory, numbers: list[int]) -> None:
    for number in numbers:
        for table, column in (("texts", "version"), ("uses", "version"), ("versions", "number")):
            memory.execute(f"DELETE FROM {table} WHERE {column} = ?", number)
