"""A zip of photos, as folders to look in."""

import logging
import os
import shutil
import zipfile
import zlib
from pathlib import Path

from vlmt.formats.limits import MAX_PHOTO_ZIP_BYTES, MAX_PHOTO_ZIP_FILES, MAX_PHOTO_ZIP_RATIO
from vlmt_common.errors import VlmtError
from vlmt_common.files import atomic_folder
from vlmt_common.store.photo_files import EXTENSIONS, MAX_FILE_BYTES
from vlmt_common.value import fingerprint

_SMALL = 64 << 20  # harmless however well it packs
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # flag bits
_UNIX = 3


def unpack_photos(path: Path, cache: Path) -> list[Path]:
    """Its top and, if that holds just one folder, that too. The same content is unpacked into ``cache`` once."""
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError, OSError) as error:
        raise VlmtError(f"{path} is not a folder or a whole zip: give one that holds the photos.") from error
    with archive:
        photos = _photos(archive, path)
        folder = cache / fingerprint([(name, each.CRC, each.file_size) for name, each in photos.items()])[:24]
        if not folder.exists():
            with atomic_folder(folder, replace=False) as draft:
                (draft / "photos").mkdir()
                for name, member in photos.items():
                    _unpack(archive, member, draft / "photos" / name)
    folders = [folder / "photos"]
    while len(inside := list(folders[-1].iterdir())) == 1 and inside[0].is_dir():
        folders += inside
    return folders


def _photos(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    if len(archive.infolist()) > MAX_PHOTO_ZIP_FILES:
        raise VlmtError(f"{path} is over the limit of {MAX_PHOTO_ZIP_FILES:,} files: unpack it, and give the folder.")
    photos = {name: member for member in archive.infolist() if (name := _photo_name(member))}
    if not photos:
        raise VlmtError(f"{path} holds no photo: give a zip or a folder of .jpg, .png or the like.")
    size = sum(member.file_size for member in photos.values())
    if size > min(MAX_PHOTO_ZIP_BYTES, max(_SMALL, MAX_PHOTO_ZIP_RATIO * path.stat().st_size)):
        raise VlmtError(
            f"{path} would unpack to over {MAX_PHOTO_ZIP_BYTES >> 30} GiB or {MAX_PHOTO_ZIP_RATIO} times its size, "
            "which is the limit: unpack it, and give the folder."
        )
    # The reader of other methods has no bound on what one block unpacks to.
    usual = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if any(member.flag_bits & _ENCRYPTED or member.compress_type not in usual for member in photos.values()):
        raise VlmtError(f"{path} has a password or an unusual compression: unpack it, and give the folder.")
    return photos


def _photo_name(member: zipfile.ZipInfo) -> str | None:
    """A path that stays inside the folder. None for what is hidden or no photo."""
    name = member.filename
    if member.create_system == _UNIX and not member.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 without saying so
        name = member.orig_filename.partition("\0")[0].encode("cp437").decode(errors="replace")
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    hidden = any(part.startswith(".") or part == "__MACOSX" for part in parts)  # which covers ".."
    return None if hidden or member.is_dir() or Path(name).suffix.lower() not in EXTENSIONS else "/".join(parts)


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    """One that fails is left out, and so is a missing photo to the rows that name it."""
    try:
        if member.file_size > MAX_FILE_BYTES:
            raise zipfile.BadZipFile(f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB a photo")
        if len(path.parts) > 100 or max(len(part.encode()) for part in path.parts) > 255:
            raise zipfile.BadZipFile("its name is too long")
        path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as packed, path.open("wb") as file:
            shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        if os.path.isfile(path):
            path.unlink()
        logging.getLogger(__name__).warning(
            "%r in %s cannot be unpacked: %s.", member.filename, archive.filename, error
        )
