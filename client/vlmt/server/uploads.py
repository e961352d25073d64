"""An uploaded caption file with its photos, as rows. Names are compared with each other, and never opened."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from vlmt.formats import Captions, open_captions
from vlmt.formats.photo_zip import unpack_photos
from vlmt.formats.preview import preview
from vlmt.formats.table import fold
from vlmt.localization.photos import UNCLEAR
from vlmt.server import limits
from vlmt.server.body import Upload
from vlmt.server.schemas import JobRequest
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.messages import PhotoRef
from vlmt_common.store.photo_files import find_photos

T = TypeVar("T")


def upload_id(name: str) -> str:
    """A file's name, spelled as a caption's image cell is."""
    return unicodedata.normalize("NFC", posixpath.normpath(name.strip().replace("\\", "/")))


def with_extension(upload: Upload, stem: str) -> Path:
    """Rename the server's copy, since readers go by the extension."""
    extension = re.search(r"\.[A-Za-z0-9]{1,8}\Z", upload.name)
    return upload.path.rename(upload.path.with_name(stem + (extension[0].lower() if extension else "")))


def uploaded_captions(file: Upload, photos: Sequence[Upload], asked: JobRequest) -> Captions:
    path = with_extension(file, "captions")
    read = partial(
        open_captions,
        path,
        encoding=asked.encoding,
        source_column=asked.source_column,
        image_column=asked.image_column,
        confine=path.with_name("nothing"),  # no such folder, so that every photo comes back as a bare name
    )
    first = read()
    refs = photo_refs({row.photo.name for row in bounded(first.rows) if row.photo}, photos)
    if photos and not refs and first.layout.is_table and not asked.image_column:
        likely = [each.photo_column for each in preview(path, encoding=asked.encoding, rows=0) if each.photo_column]
        if likely and fold(likely[0]) != "image":
            raise VlmtError(f"No photo column was found: name it in `image_column`, perhaps '{likely[0]}'.")
    unused = ["No row names a photo, so the `photos` are not used."] if photos and not refs else []
    rows = (row.model_copy(update={"photo": refs[row.photo.name]}) if row.photo else row for row in read().rows)
    return Captions(first.layout, rows, first.warnings + unused)


def photo_refs(names: Collection[str], photos: Sequence[Upload]) -> dict[str, PhotoRef]:
    """A name that no upload could mean is a stored id. One that is in doubt must not be taken for that."""
    paths = {name: upload_id(unquote(re.split("[?#]", name)[0])) if "://" in name else name for name in names}
    found, ids = match_photos(set(paths.values()), photos), {upload_id(each.name) for each in photos}
    endings = {ending for each in ids for ending in _endings(each)}

    def ref(name: str, path: str) -> PhotoRef:
        if path in found:
            return PhotoRef(name=name, path=str(found[path].path), uploaded=True)
        return PhotoRef(
            name=name, remote=True, error=UNCLEAR if path in endings or ids.intersection(_endings(path)) else None
        )

    return {name: ref(name, path) for name, path in paths.items()}


def unzipped(upload: Upload) -> list[Upload]:
    """The photos of a zip, unpacked beside it. Any other upload is one photo."""
    if not upload.name.lower().endswith(".zip"):
        return [upload]
    try:
        top = unpack_photos(upload.path, upload.path.with_suffix(".unpacked"))[0]
    except VlmtError as error:
        raise VlmtError(str(error).replace(str(upload.path), upload.name)) from error
    upload.path.unlink()
    return [Upload(upload.field, each.id, Path(each.path)) for each in find_photos([top])]


def match_photos(names: Iterable[str], photos: Sequence[Upload]) -> dict[str, Upload]:
    """The upload that each name means, where there is no doubt.

    A browser sends a file without its folders, and a chosen folder with its own name in front. So either name may be
    the end of the other.
    """
    whole: dict[str, list[Upload]] = defaultdict(list)
    by_ending: dict[str, list[Upload]] = defaultdict(list)
    for upload in photos:
        image_id, *endings = _endings(upload_id(upload.name))
        whole[image_id].append(upload)
        for ending in endings:
            by_ending[ending].append(upload)

    found: dict[str, Upload] = {}
    claims: dict[Upload, list[str]] = defaultdict(list)
    for name in names:
        if candidates := whole.get(name) or by_ending.get(name):
            depth = min(upload_id(each.name).count("/") for each in candidates)
            nearest = [each for each in candidates if upload_id(each.name).count("/") == depth]
            # With several, "1.jpg" means "folder/1.jpg" and not "folder/old/1.jpg".
            if len(nearest) == 1:
                found[name] = nearest[0]
                claims[nearest[0]].append(name)
        elif len(shorter := next((whole[ending] for ending in _endings(name) if ending in whole), [])) == 1:
            claims[shorter[0]].append(name)
    # One "1.jpg" cannot be both "a/1.jpg" and "b/1.jpg".
    return {claimants[0]: upload for upload, claimants in claims.items() if len(claimants) == 1} | found


def _endings(name: str) -> list[str]:
    """The name, and then each shorter path that it ends with, up to a sane depth."""
    parts = name.split("/")
    return [name, *("/".join(parts[start:]) for start in range(max(len(parts) - 16, 1), len(parts)))]


def bounded(rows: Iterable[T]) -> Iterator[T]:
    for count, row in enumerate(rows, 1):
        if count > limits.MAX_JOB_ROWS:
            raise HttpError(413, f"The file is over the limit of {limits.MAX_JOB_ROWS:,} rows: split it.")
        yield row
