"""From a segment's photo, as its file names it, to a file and the hash that the memory knows it by."""

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from vlmt.formats import format_of
from vlmt.formats.sidecars import is_photo
from vlmt.localization.downloads import Downloads, is_address
from vlmt_common.errors import StoreWriteError, VlmtError
from vlmt_common.files import file_digest, file_version
from vlmt_common.memory import Memory
from vlmt_common.messages import PhotoRef
from vlmt_common.pipelines.localize import LocalizeWork
from vlmt_common.settings import Settings
from vlmt_common.store.lookup import look_up, with_current_file
from vlmt_common.store.photo_files import stat_photo
from vlmt_common.store.photo_refs import photo_ref
from vlmt_common.store.stores import Stores

UNCLEAR = "It is unclear which upload this is: send the photos with their folders."


class Photo(NamedTuple):
    name: str = ""
    ref: PhotoRef | None = None
    digest: str = ""  # empty if the model gets no photo
    error: str | None = None  # why a model that sees gets none
    failed: bool = False  # whether that is a failure, and not only a flag

    @property
    def identity(self) -> str:
        """What a correction knows it by."""
        return self.digest or f"?{self.name}" * bool(self.error)


def upload_name(cell: str) -> str:
    """The key of ``uploads`` for a segment's photo. No file is looked at."""
    return photo_ref(cell, [], Path(os.devnull)).name


def remembered_digest(memory: Memory, path: Path) -> str:
    """A file is read again only when it has changed."""
    key, version = os.fsencode(path).decode(errors="replace"), str(file_version(path))
    if known := memory.one("SELECT digest FROM digests WHERE path = ? AND version = ?", key, version):
        return known[0]
    digest = file_digest(path)
    memory.insert("digests", [(key, version, digest)])
    return digest


class PhotoFinder:
    def __init__(self, settings: Settings, memory: Memory, work: LocalizeWork) -> None:
        self._settings, self._memory, self._work = settings, memory, work
        self._uploads: dict[str, str] | None = json.loads(Path(work.uploads).read_bytes()) if work.uploads else None
        self._downloads = Downloads(settings)
        # Nobody has named the photo column of these, so nobody has promised the photos.
        self._exports = {each.path for each in work.files if each.export and not work.image_column}
        self._stores: dict[int, Stores] = {}
        self.find = lru_cache(maxsize=1024)(self._find)

    def _find(self, cell: str, file: str, target: int, needed: bool) -> Photo:
        """One that is not ``needed`` is only checked to be there."""
        ref = self.ref(cell, file)
        if not needed and (ref.path or is_address(ref.name)):
            return Photo(ref.name, ref)
        if self._work.downloads and not ref.path and (error := self._downloads.error(ref.name)):
            return Photo(ref.name, ref, error=f"Photo '{ref.name}': {error}", failed=True)
        if (space := self._work.targets[target].work.model.features) is None:
            return Photo(ref.name, ref)
        stores = self._stores.setdefault(target, Stores(self._settings, space))
        ref = with_current_file(stores, ref, ())
        if ref.path and space.detector:
            try:
                stat_photo(ref.path)
                return Photo(ref.name, ref, remembered_digest(self._memory, Path(ref.path)))
            except StoreWriteError:
                raise
            except (VlmtError, OSError):
                pass  # the look-up says why
        located = look_up(stores, [ref]).photos[0]
        assert located
        # Nobody has said where a page's images or a shop's addresses are, so going without them is no failure.
        beside = format_of(Path(file)).kind == "table" and not is_address(ref.name) and file not in self._exports
        expected = beside or self._work.images or self._work.downloads or self._uploads
        if located.error and not expected:
            return Photo(ref.name, ref, error=f"Photo '{ref.name}' was not given.")
        return Photo(ref.name, ref, (located.digest or "") * needed, located.error, bool(located.error))

    def ref(self, cell: str, file: str) -> PhotoRef:
        if self._uploads is not None and is_photo(Path(file)):  # its captions are its own
            return PhotoRef(name=cell, path=file, uploaded=True, remote=True)
        if self._uploads is not None:
            name = upload_name(cell)
            path, uploaded = self._uploads.get(name), name in self._uploads
            return PhotoRef(
                name=name, path=path, uploaded=uploaded, remote=True, error=UNCLEAR if uploaded and not path else None
            )
        ref = photo_ref(cell, [Path(file).parent, *map(Path, self._work.images)])
        if not ref.path and is_address(ref.name) and (downloaded := self._downloads.file(ref.name)):
            return PhotoRef(name=ref.name, path=str(downloaded))
        return ref
