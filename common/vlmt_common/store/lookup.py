"""From the photos that captions name to their records."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from vlmt_common.errors import DamagedRecordError, StoreWriteError, VlmtError
from vlmt_common.messages import Located, PhotoRef
from vlmt_common.store.feature_store import IMPLICIT, Alias, FeatureStore
from vlmt_common.store.photo_files import read_photo, stat_photo
from vlmt_common.store.photo_refs import photo_ref
from vlmt_common.store.record import Extracted, only_records
from vlmt_common.store.space import Digest
from vlmt_common.store.stores import Stores
from vlmt_common.value import Value

_UPLOAD = "upload it with the `photos`"


class Lookup(Value):
    """What a chunk of captions needs."""

    photos: list[Located | None]  # None for a caption that names no photo
    wanted: dict[Digest, str]  # the files to extract
    ids: list[Alias] = []  # implicit ones, for files that no ingest has named


def with_current_file(stores: Stores, ref: PhotoRef, folders: Sequence[str]) -> PhotoRef:
    """A name that had no file gets the one that has appeared in ``folders``, or has replaced its id's, since."""
    if ref.path or ref.error or not stores.features.detector:
        return ref
    if folders and (found := photo_ref(ref.name, [Path(folder) for folder in folders])).path:
        return found
    if (alias := stores.find_anywhere(ref.name)) and alias.path:
        with suppress(VlmtError):  # an id outlives its file
            if not alias.describes(alias.path, stat_photo(alias.path)):
                return PhotoRef(name=ref.name, path=alias.path)
    return ref


def look_up(stores: Stores, refs: Sequence[PhotoRef | None], needed: Container[PhotoRef] | None = None) -> Lookup:
    """Resolve files by their hash, so that they never get stale features, and other names as stored ids.

    A photo that is not ``needed`` is only checked to be there.
    """
    wanted: dict[str, str] = {}
    ids: list[Alias] = []

    def in_file(ref: PhotoRef, path: str, digest: str) -> Located:
        if needed is not None and ref not in needed:
            return Located()
        if stores.holder(digest) is None:
            wanted.setdefault(digest, path)
        is_own = digest in wanted or getattr(stores.holder(digest), "name", None) == stores.features.signature
        if is_own and not ref.uploaded and (image_id := _implicit_id(stores.own, ref.name, path, digest, ids)):
            ids.append(Alias(id=image_id, digest=digest, path=path, batch=IMPLICIT))
        return Located(digest=digest)

    def by_id(ref: PhotoRef, alias: Alias) -> Located:
        if stores.holder(alias.digest) is not None or stores.find(ref.name):
            return Located(digest=alias.digest)
        with suppress(VlmtError):
            if alias.path and read_photo(alias.path)[0] == alias.digest:
                return in_file(ref, alias.path, alias.digest)
        detector = stores.features.source
        remedy = _UPLOAD if ref.remote else f"ingest it again with --detector {detector}, or pass --images"
        return _unusable(ref, f"Its file has gone, and it is stored only for another detector: {remedy}.")

    def locate(ref: PhotoRef) -> Located:
        if ref.error:
            return _unusable(ref, ref.error)
        if ref.path and stores.features.detector:
            try:
                digest = read_photo(ref.path)[0]
            except VlmtError as error:
                return _unusable(ref, str(error))
            return in_file(ref, ref.path, digest)
        if alias := stores.find_anywhere(ref.name):
            return by_id(ref, alias)
        if not stores.features.detector:
            store = "the store" if ref.remote else f"store {stores.features.signature}"
            return _unusable(ref, f"No such id in {store}: import its features.")
        remedy = _UPLOAD if ref.remote else "pass --images, or ingest it"
        advice = f"{remedy}. If you did, check the name and the folder."
        if stores.find(ref.name, implicit=True):  # it may well have been another catalogue's 1.jpg
            return _unusable(ref, f"No such file, and its id is only from an earlier caption: {advice}")
        return _unusable(ref, f"No such file, and no such id in the store: {advice}")

    located = {ref: locate(ref) for ref in dict.fromkeys(refs) if ref}
    return Lookup(photos=[located[ref] if ref else None for ref in refs], wanted=wanted, ids=ids)


def _implicit_id(store: FeatureStore, name: str, path: str, digest: str, given: Sequence[Alias]) -> str | None:
    """The caption's name for a file, or its path if the name is another photo's. None if the file has an id."""
    for image_id in (name, *_endings(path)):
        if (known := store.alias(image_id, implicit=True)) and known.digest == digest:
            return None
    for image_id in (name, path):
        known = next((each for each in given if each.id == image_id), None) or store.alias(image_id, implicit=True)
        if known is None or (known.implicit and known.path == path):
            return image_id
    return None


def _endings(path: str) -> Iterator[str]:
    """Every id that an ingest could have given the file."""
    parts = path.split(os.sep)
    return ("/".join(parts[start:]) for start in reversed(range(len(parts))))


def commit_extracted(
    stores: Stores, refs: Sequence[PhotoRef | None], lookup: Lookup, extracted: Mapping[str, Extracted]
) -> list[Located | None]:
    """Store what was extracted for captions, and say where each one's photo is now."""
    records = only_records(extracted)
    ids = [alias for alias in lookup.ids if not isinstance(extracted.get(alias.digest), str)]
    try:
        if records or ids:
            stores.own.write(records, ids)
    except StoreWriteError:
        if records:  # ids alone are no reason for a read-only store not to serve
            raise
    photos = []
    for ref, photo in zip(refs, lookup.photos, strict=True):
        outcome = extracted.get(photo.digest) if photo and photo.digest else None
        photos.append(_unusable(ref, outcome) if ref and isinstance(outcome, str) else photo)
    return photos


def fetch(stores: Stores, refs: Sequence[PhotoRef | None], photos: Sequence[Located | None]) -> list[Extracted | None]:
    """Each caption's record, or the error that names its photo. Captions of one photo share its record."""

    @cache
    def read(ref: PhotoRef, photo: Located) -> Extracted | None:
        try:
            return stores.get(photo.digest) if photo.digest else photo.error
        except DamagedRecordError as error:
            return _unusable(ref, str(error)).error

    return [read(ref, photo) if ref and photo else None for ref, photo in zip(refs, photos, strict=True)]


def _unusable(ref: PhotoRef, reason: str) -> Located:
    return Located(error=f"Photo '{ref.name}': {reason}")
