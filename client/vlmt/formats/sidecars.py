"""Which photo an XMP sidecar belongs to. darktable and digiKam add to its name, and Adobe replaces its extension.

Where a.jpg and a.png lie together, theirs are a.jpg.xmp and a.png.xmp.
"""

from pathlib import Path

from vlmt_common.store.photo_files import EXTENSIONS


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS


def sidecar_of(photo: Path) -> Path | None:
    names = (stem + suffix for stem in (photo.name, photo.stem) for suffix in (".xmp", ".XMP"))
    return next((path for name in names if (path := photo.with_name(name)).is_file()), None)


def with_sidecar(path: Path) -> list[Path]:
    """The files that are read for this one."""
    return [path, sidecar] if is_photo(path) and (sidecar := sidecar_of(path)) else [path]


def photo_of(path: Path) -> Path | None:
    """A photo is its own."""
    extensions = (spelled for each in sorted(EXTENSIONS) for spelled in (each, each.upper()))
    names = (path.name, path.stem, *(path.stem + each for each in extensions))
    return next((each for each in map(path.with_name, names) if is_photo(each) and each.is_file()), None)
