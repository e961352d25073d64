"""An uploaded caption file with its photos, as rows. Names are compared with each other, and never opened."""

from __future__ import annotations

import math
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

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
from vlmt_common.store.photo_refs import endings, folded, is_rooted, spellings

T = TypeVar("T")


def upload_id(name: str) -> str:
    """A file's name, spelled as a caption's image cell is."""
    return unicodedata.normalize("NFC", posixpath.normpath(name.strip().replace("\\", "/")))


def shared_folders(ids: Iterable[str]) -> list[str]:
    """Those that all lie in, the outermost first."""
    levels = zip(*(id.split("/")[:-1] for id in ids), strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]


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
    found = match_photos(names, photos)

    def ref(name: str) -> PhotoRef:
        if upload := found.get(name):
            return PhotoRef(name=name, path=str(upload.path), uploaded=True)
        return PhotoRef(name=name, remote=True, error=UNCLEAR if name in found else None)

    return {name: ref(name) for name in names}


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


def match_photos(names: Iterable[str], photos: Sequence[Upload]) -> dict[str, Upload | None]:
    """The upload that each name means, or None where there is doubt. A name that can mean none is left out.

    It finds what ``photo_ref`` would find, were the uploads a folder. As a browser sends a file without its folders,
    and a chosen folder with its own name in front, either name may also be the end of the other.
    """
    ids = {upload: upload_id(upload.name) for upload in photos}
    by_ending: dict[str, list[tuple[int, Upload]]] = defaultdict(list)  # with how many folders come before it
    for upload, id in ids.items():
        for depth, ending in enumerate(endings(id)):
            by_ending[folded(ending)].append((depth, upload))
    # The folders that could be given as --images: one that was chosen, and those that hold all the photos.
    top = max(len(shared_folders(ids.values())), 1)

    def nearest(ending: str, deepest: float) -> list[Upload]:
        """With several, "1.jpg" means "folder/1.jpg", and not "folder/old/1.jpg" or "folder/1.JPG"."""
        near = (each for each in by_ending.get(folded(ending), ()) if each[0] <= deepest)
        ranks = {upload: (depth, not ids[upload].endswith(ending)) for depth, upload in near}
        best = min(ranks.values(), default=None)
        return [upload for upload, rank in ranks.items() if rank == best]

    def look_up(name: str) -> tuple[list[Upload], bool]:
        """And whether they have the whole of the name."""
        paths = [endings(upload_id(path)) for path in spellings(name)]
        whole = (nearest(ending, math.inf) for own in paths for ending in own[:1])
        if found := next(filter(None, whole), None):
            return found, True
        shorter = (nearest(ending, top * is_rooted(name.replace("\\", "/"))) for own in paths for ending in own[1:])
        return next(filter(None, shorter), []), False

    looked_up = {name: look_up(name) for name in names}
    claims: dict[Upload, set[str]] = defaultdict(set)
    for name, (found, _) in looked_up.items():
        if len(found) == 1:
            claims[found[0]].add(folded(spellings(name)[-1]))
    # One "1.jpg" cannot be both "a/1.jpg" and "b/1.jpg".
    return {
        name: found[0] if len(found) == 1 and (is_whole or len(claims[found[0]]) == 1) else None
        for name, (found, is_whole) in looked_up.items()
        if found
    }


def bounded(rows: Iterable[T]) -> Iterator[T]:
    for count, row in enumerate(rows, 1):
        if count > limits.MAX_JOB_ROWS:
            raise HttpError(413, f"The file is over the limit of {limits.MAX_JOB_ROWS:,} rows: split it.")
        yield row
