"""Telling that an output would come out as it is, without reading its input's texts."""

from __future__ import annotations

from pathlib import Path

from vlmt.formats.sidecars import with_sidecar
from vlmt.localization.photos import PhotoFinder
from vlmt.localization.texts import output_file
from vlmt_common.files import cached_file_digest, file_digest
from vlmt_common.lexicon import entries
from vlmt_common.memory import Memory
from vlmt_common.messages import SearchOptions
from vlmt_common.pipelines.localize import LocalizeWork, SourceFile
from vlmt_common.value import Value, fingerprint


class FileReport(Value):
    counts: dict[str, int]
    warnings: list[str]
    wording: dict[str, str] = {}  # see ``wording_options``


class Stamp:
    """Of all that an output is made from, but for its photos. Take it before that is read."""

    def __init__(self, memory: Memory, work: LocalizeWork, settings: str, file: SourceFile, target: int) -> None:
        """``settings`` is the work's ``settings_hash``."""
        self._memory, self._file, self._target = memory, file, target
        self._path = output_file(work, file, work.targets[target]).path
        digests = map(file_digest, with_sidecar(Path(file.path)))
        self._hash = fingerprint([settings, file.path, *digests, memory.revision])

    def keep(self, report: FileReport, has_failed: bool) -> None:
        """For an output that has just been written. One with a failure gets no stamp, and so is tried again."""
        sql = "UPDATE outputs SET stamp = ?, report = ? WHERE path = ?"
        self._memory.execute(sql, None if has_failed else self._hash, report.model_dump_json(), str(self._path))

    def last_wording(self) -> dict[str, str]:
        """The ``wording_options`` that the output was last written with, whatever has changed since."""
        kept = self._memory.one("SELECT report FROM outputs WHERE path = ? AND report IS NOT NULL", str(self._path))
        return FileReport.model_validate_json(kept[0]).wording if kept else {}

    def last_report(self, photos: PhotoFinder) -> FileReport | None:
        """None if anything has changed since it was kept."""
        sql = "SELECT version, digest, report FROM outputs JOIN versions ON number = version WHERE outputs.path = ?"
        known = self._memory.one(f"{sql} AND stamp = ?", str(self._path), self._hash)
        if not (known and self._path.is_file() and file_digest(self._path) == known[1]):
            return None
        sql = "SELECT DISTINCT photo, photo_path, digest FROM uses WHERE version = ? AND photo != ''"
        for name, path, digest in self._memory.rows(sql, known[0]):
            photo = photos.find(name, self._file.path, self._target, bool(digest))
            if photo.failed or (photo.ref and photo.ref.path) != path or (digest and photo.identity != digest):
                return None
        return FileReport.model_validate_json(known[2])


def wording_options(options: SearchOptions) -> dict[str, str]:
    """Those that a user has to give again at every run, and is apt to forget. A table's has an empty value."""
    tables = {"glossary": options.glossary, "phrasebook": options.phrases, "lexicon": options.lexicon}
    given = {name: "" for name, table in tables.items() if table}
    return given | ({"formality": "informal"} if options.formality == "informal" else {})


def settings_hash(work: LocalizeWork) -> str:
    return fingerprint(
        [work.model_dump_json(exclude={"files", "without_model", "warnings"}), cached_file_digest(entries.FILE)]
    )
