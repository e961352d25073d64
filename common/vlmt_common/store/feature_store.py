"""The feature store: records by content hash, and image ids that point at them."""

from __future__ import annotations

import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TypeVar

import lmdb

from vlmt_common.errors import DamagedRecordError, VlmtError
from vlmt_common.files import atomic_folder
from vlmt_common.settings import DETECTORS, Settings
from vlmt_common.store import record as codec
from vlmt_common.store.lmdb_file import LmdbFile
from vlmt_common.store.record import Record
from vlmt_common.store.space import STORE_FORMAT_VERSION, Digest, FeatureSpace
from vlmt_common.value import Value, read_versioned

T = TypeVar("T")

IMPLICIT = "caption"  # the ``batch`` of an implicit id

_TABLES = ("header", "records", "ids")
_MAX_KEY = 511  # LMDB's limit
_PAGE = 1000  # entries read in one transaction; a long-lived reader would stop pages from being reused


class Alias(Value):
    """An image id, the record that it names, and the file that it came from."""

    id: str
    digest: Digest
    path: str | None = None
    size: int | None = None
    mtime_ns: int | None = None
    batch: str | None = None  # who wrote it, so that a repeated chunk counts its own work as stored

    @property
    def implicit(self) -> bool:
        """Given because a caption named the file. It can be listed and read, and gives way to any ingest."""
        return self.batch == IMPLICIT

    def conflicts_with(self, known: Alias, replace: bool) -> bool:
        """Whether it must leave its id to the alias that has it."""
        return not known.implicit and (self.implicit or (known.digest != self.digest and not replace))

    def describes(self, path: str, found: os.stat_result) -> bool:
        """Whether this is the file that it was made from, untouched since."""
        return (self.path, self.size, self.mtime_ns) == (path, found.st_size, found.st_mtime_ns)


class FeatureStore:
    def __init__(self, folder: Path, create: FeatureSpace | None = None) -> None:
        self.folder = folder
        self._file = LmdbFile.open(folder, _TABLES)
        self._header, self._records, self._ids = (self._file.tables[name] for name in _TABLES)
        if create:
            self._file.write(lambda txn: txn.put(b"header", create.model_dump_json().encode(), db=self._header))
        header = self._file.read(lambda txn: bytes(txn.get(b"header", b"", db=self._header)))
        self.space = read_versioned(FeatureSpace, header, STORE_FORMAT_VERSION, f"The store in {folder}")

    @property
    def name(self) -> str:
        return self.folder.name

    def __len__(self) -> int:
        """The number of image ids."""
        return self._file.read(lambda txn: int(txn.stat(self._ids)["entries"]))

    @property
    def record_count(self) -> int:
        return self._file.read(lambda txn: int(txn.stat(self._records)["entries"]))

    def has(self, digest: str) -> bool:
        # Not get, which would read every page of the record from the disk.
        return self._file.read(lambda txn: bool(txn.cursor(self._records).set_key(bytes.fromhex(digest))))

    def get(self, digest: str, min_confidence: float = 0.0) -> Record:
        def read(txn: lmdb.Transaction) -> Record:
            data = txn.get(bytes.fromhex(digest), db=self._records)
            if data is None:
                raise DamagedRecordError("it is missing")
            return codec.decode(data, min_confidence)

        try:
            return self._file.read(read)
        except DamagedRecordError as error:
            raise DamagedRecordError(
                f"Record {digest[:12]} of store {self.name} is unusable, as {error}: "
                "run 'vlmt store verify --repair' and ingest the photo again."
            ) from error

    def alias(self, image_id: str, implicit: bool = False) -> Alias | None:
        """An implicit id counts only on request."""
        found = self._file.read(lambda txn: self._alias(txn, image_id))
        return found if found and (implicit or not found.implicit) else None

    def find(self, name: str, implicit: bool = False) -> Alias | None:
        """The id that a user means. Imported ids have no folder or extension, so ``a/123.jpg`` finds ``123``."""
        path = PurePosixPath(name.replace("\\", "/"))
        shortened = () if self.space.detector else (str(path.parent / path.stem), path.name, path.stem)
        names = [name, str(path), *shortened]
        return next((alias for each in names if each and (alias := self.alias(each, implicit))), None)

    def aliases(self) -> Iterator[Alias]:
        """Every id in order, in constant memory."""
        return self._scan(self._ids, lambda _, value: Alias.model_validate_json(bytes(value)))

    def write(self, records: Mapping[str, Record], aliases: Sequence[Alias] = (), replace: bool = False) -> list[Alias]:
        """Store records by digest, and ids, in one durable transaction.

        Returns the aliases refused because their id already names another record.
        """
        encoded = {bytes.fromhex(digest): codec.encode(record) for digest, record in records.items()}

        def put(txn: lmdb.Transaction) -> list[Alias]:
            for key, data in encoded.items():
                txn.put(key, data, overwrite=False, db=self._records)
            refused = []
            for alias in aliases:
                known = self._alias(txn, alias.id)
                if known and alias.conflicts_with(known, replace):
                    refused.append(alias)
                else:
                    txn.put(_key(alias.id), alias.model_dump_json(exclude_none=True).encode(), db=self._ids)
            return refused

        return self._file.write(put) if records or aliases else []

    def remove(self, image_ids: Iterable[str]) -> None:
        """Forget ids, and the records that no other id names."""
        keys = [_key(image_id) for image_id in image_ids]

        def delete(txn: lmdb.Transaction) -> None:
            removed = [txn.pop(key, db=self._ids) for key in keys]
            orphans = {Alias.model_validate_json(value).digest for value in removed if value}
            for value in txn.cursor(self._ids).iternext(keys=False):
                orphans.discard(Alias.model_validate_json(value).digest)
            for digest in orphans:
                txn.delete(bytes.fromhex(digest), db=self._records)

        self._file.write(delete)

    def prune(self, digests: Iterable[str] | None = None) -> int:
        """Drop the records that no id names, of these or of all, and count them."""

        def delete(txn: lmdb.Transaction) -> int:
            orphans = set(
                txn.cursor(self._records).iternext(values=False) if digests is None else map(bytes.fromhex, digests)
            )
            for value in txn.cursor(self._ids).iternext(keys=False):
                orphans.discard(bytes.fromhex(Alias.model_validate_json(value).digest))
            return sum(txn.delete(key, db=self._records) for key in orphans)

        return self._file.write(delete)

    def damaged(self) -> Iterator[tuple[str, str]]:
        """The digest and the fault of every record that fails its checks."""

        def check(key: bytes, value: memoryview) -> tuple[str, str] | None:
            try:
                codec.decode(value)
            except DamagedRecordError as error:
                return key.hex(), str(error)
            return None

        return filter(None, self._scan(self._records, check))

    def discard(self, digests: Iterable[str]) -> None:
        """Drop records but keep their ids, so that the next ingest extracts them again."""
        keys = [bytes.fromhex(digest) for digest in digests]
        self._file.write(lambda txn: [txn.delete(key, db=self._records) for key in keys])

    def backup(self, empty_folder: Path) -> None:
        self._file.copy(empty_folder)

    def close(self) -> None:
        """Release the process's one handle, which every ``FeatureStore`` of this folder shares."""
        self._file.close()

    def _alias(self, txn: lmdb.Transaction, image_id: str) -> Alias | None:
        value = txn.get(_key(image_id), db=self._ids)
        return None if value is None else Alias.model_validate_json(bytes(value))

    def _scan(self, table: object, convert: Callable[[bytes, memoryview], T]) -> Iterator[T]:
        def page(txn: lmdb.Transaction) -> tuple[list[T], bytes | None]:
            cursor, items = txn.cursor(table), list[T]()
            more = cursor.set_range(start) if start else cursor.first()
            while more and len(items) < _PAGE:
                items.append(convert(bytes(cursor.key()), cursor.value()))
                more = cursor.next()
            return items, bytes(cursor.key()) if more else None

        start: bytes | None = b""
        while start is not None:
            items, start = self._file.read(page)
            yield from items


def _key(image_id: str) -> bytes:
    key = unicodedata.normalize("NFC", image_id).encode("utf-8", "surrogateescape")
    return key if len(key) <= _MAX_KEY else key[: _MAX_KEY - 32] + hashlib.sha256(key).digest()


def store_for(settings: Settings, space: FeatureSpace) -> FeatureStore:
    """The home's store of these features, made if there is none yet."""
    folder = settings.stores / space.signature
    if not folder.exists():
        with atomic_folder(folder, replace=False) as fresh:  # so that nobody ever meets a store without its header
            FeatureStore(fresh, create=space).close()
    return FeatureStore(folder)


def store_names(settings: Settings) -> list[str]:
    """In the order in which an id is looked for: by detector, the default's first, and then imported features."""
    ranks = {name: rank for rank, name in enumerate(DETECTORS)}
    names = (path.parent.name for path in settings.stores.glob("*/data.mdb"))
    return sorted(names, key=lambda name: (ranks.get(name.partition("-")[0], len(ranks)), name))


def named_store(settings: Settings, name: str = "") -> FeatureStore:
    """The store of this name, or the only one whose name starts so: ``detr`` finds ``detr-1a2b3c4d5e6f``."""
    names = store_names(settings)
    if not name and len(names) != 1:
        remedy = f"pass --store with one of {', '.join(names)}" if names else "ingest or import something first"
        raise VlmtError(f"{settings.home} has {len(names)} stores: {remedy}.")
    matches = [name] if name in names else [each for each in names if each.startswith(name)]
    if len(matches) != 1:
        problem = "Several stores match" if matches else "There is no store"
        raise VlmtError(f"{problem} '{name}': {settings.home} has {', '.join(names) or 'none yet'}.")
    return FeatureStore(settings.stores / matches[0])
