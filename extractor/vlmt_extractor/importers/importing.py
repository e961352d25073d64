"""Streaming published features into a store."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vlmt_common.errors import VlmtError
from vlmt_common.messages import Failure, IngestReport
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import Alias, FeatureStore, store_for
from vlmt_common.store.record import Record, encode
from vlmt_common.store.space import FeatureSpace
from vlmt_common.value import fingerprint
from vlmt_extractor.importers.entry import ImportedImage
from vlmt_extractor.importers.files import FeatureFiles
from vlmt_extractor.importers.networks import refuse_another_network
from vlmt_extractor.importers.space import describe, fitted

_BYTES_AT_ONCE, _ROWS_AT_ONCE = 16 << 20, 1000  # in one transaction, and so the most that an interruption loses


@dataclass(frozen=True)
class Imported:
    space: FeatureSpace
    report: IngestReport
    trimmed: int  # stored photos that had more regions than the store keeps


def import_features(
    settings: Settings,
    files: FeatureFiles,
    *,
    labels: Path | None = None,
    name: str | None = None,
    regions: int | None = None,
    replace: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Imported:
    """``advance`` is called once for each entry."""
    files.check()
    space = describe(files, "imported" if name is None else name, labels, regions)
    store = store_for(settings, space)
    if name is None and not _is_resumed(files, store):
        refuse_another_network(files, store)
    writer = _Writer(store, replace)
    for entry in files:
        writer.add(entry)
        advance()
    writer.commit()
    return Imported(
        space, IngestReport(stored=writer.stored, skipped=writer.skipped, failed=writer.failed), writer.trimmed
    )


def _is_resumed(files: FeatureFiles, store: FeatureStore) -> bool:
    first = next(iter(files))
    with suppress(_BadEntryError):
        known = store.alias(first.id) if first.id else None
        return known is not None and known.batch == f"{_version(first.file)}:{first.number}"
    return False


class _Writer:
    def __init__(self, store: FeatureStore, replace: bool) -> None:
        self._store, self._replace = store, replace
        self._records: dict[str, Record] = {}
        self._aliases: dict[str, Alias] = {}
        self._bytes = 0
        self.stored = self.skipped = self.trimmed = 0
        self.failed: list[Failure] = []

    def add(self, entry: ImportedImage) -> None:
        try:
            self._add(entry)
        except _BadEntryError as error:
            # The id of a damaged row can be any bytes, and is printed.
            shown = "".join(filter(str.isprintable, entry.id[:200]))
            self.failed.append(Failure(image=shown, error=f"{entry.place}: {str(error).rstrip('.')}."))
        if self._bytes >= _BYTES_AT_ONCE or len(self._aliases) >= _ROWS_AT_ONCE:
            self.commit()

    def commit(self) -> None:
        refused = self._store.write(self._records, list(self._aliases.values()), self._replace)
        self.stored += len(self._aliases) - len(refused)
        self.failed += [
            Failure(image=alias.id, error="Another import gave this id other features.") for alias in refused
        ]
        self._records, self._aliases, self._bytes = {}, {}, 0

    def _add(self, entry: ImportedImage) -> None:
        if not entry.id or "\ufffd" in entry.id:
            raise _BadEntryError("its id is empty or is not UTF-8")
        known = self._aliases.get(entry.id) or self._store.alias(entry.id)
        present = known is not None and (known.digest in self._records or self._store.has(known.digest))
        version = _version(entry.file)
        origin = f"{version}:{entry.number}"
        if known and present and known.batch == origin:  # this very row, of a file that has not changed
            self.skipped += 1
            return
        try:
            whole = entry.read()
            record = fitted(whole, self._store.space)
        except VlmtError as error:
            raise _BadEntryError(error) from error
        digest = hashlib.sha256(encode(record)).hexdigest()
        if known and known.digest == digest and present:
            self.skipped += 1
            return
        alias = Alias(id=entry.id, digest=digest, batch=origin)
        if known and alias.conflicts_with(known, replace=False):
            if (known.batch or "").startswith(f"{version}:"):
                raise _BadEntryError("another row of this file gives its id other features: remove one of the two")
            if not self._replace:
                raise _BadEntryError("its id already has other features: pass --replace, or --name for another set")
        self._records[digest] = record
        self._aliases[entry.id] = alias
        self._bytes += record.features.nbytes
        self.trimmed += len(record) < len(whole)


class _BadEntryError(Exception):
    """A fault of one entry. The store's own errors end the import."""


def _version(file: Path) -> str:
    try:
        found = file.stat()
    except OSError as error:
        raise _BadEntryError(f"it cannot be read ({error.strerror})") from error
    return fingerprint([str(file.absolute()), found.st_size, found.st_mtime_ns])[:16]
