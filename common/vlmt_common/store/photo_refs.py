"""From the name in a caption's ``image`` cell to a file or a stored id."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from vlmt_common.messages import PhotoRef
from vlmt_common.store.photo_files import EXTENSIONS

_EXTENSION = "|".join(map(re.escape, sorted(EXTENSIONS)))
_LONGEST_NAME = 4096  # of a path; a cell of several may be longer
_DEEPEST_MATCH = 16  # folders at the end of an address
_ROOTED = re.compile(r"/|[A-Za-z]:/|.*://")
# Names can hold commas and spaces, so a list is told by what follows an extension or precedes an address.
_FIRST_OF_SEVERAL = re.compile(
    rf"(.+?(?:{_EXTENSION})(?:\?[^\s,;|]{{0,200}})?)(?:\s*[,;|\n]|\s+(?=\S+(?:{_EXTENSION})))"
    rf"|(https?://\S+?)(?: (?![^:]*(?:{_EXTENSION})(?:\?\S*)?\Z)|[^\S ]|\||[,;]\s|[,;]https?://)",
    re.IGNORECASE,
)


def photo_ref(name: str, folders: Sequence[Path], confine: Path | None = None) -> PhotoRef:
    """The first file of that name in ``folders``, else a stored id. Nothing outside ``confine`` is looked at."""
    cell, first = name.strip(), first_photo(name)
    for written, candidates in ((cell, [cell]), (first, [first] if confine else _relative_names(first))):
        for candidate in candidates:
            if path := _find(candidate, folders, confine):
                return PhotoRef(name=_image_id(written), path=_utf8(path))
    return PhotoRef(name=_image_id(first))


def first_photo(cell: str) -> str:
    """The first of the names or addresses in a cell."""
    found = _FIRST_OF_SEVERAL.match(cell.strip()[:_LONGEST_NAME])
    return found[1] or found[2] if found else cell.strip()


def spellings(name: str) -> list[str]:
    """As it is written, with forward slashes, and as the path of an address."""
    plain = name.replace("\\", "/")
    return list(dict.fromkeys([name, plain, unquote(re.split("[?#]", plain)[0])]))


def is_rooted(path: str) -> bool:
    """Whether it is from another machine's root, so that its first folders need not be here."""
    return bool(_ROOTED.match(path))


def endings(path: str) -> list[str]:
    """Of ``/m/h/a.jpg``: ``m/h/a.jpg``, ``h/a.jpg`` and ``a.jpg``."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")][-_DEEPEST_MATCH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def folded(name: str) -> str:
    """Windows and macOS ignore a name's case. macOS saves accents decomposed, and people type composed ones."""
    return unicodedata.normalize("NFC", name.casefold())


def _relative_names(name: str) -> Iterator[str]:
    """A shop's ``/m/h/a.jpg`` or ``https://cdn/m/h/a.jpg?v=1`` may be ``m/h/a.jpg``, ``h/a.jpg`` or ``a.jpg`` here."""
    yield name
    for path in spellings(name.replace("\\", "/")):
        yield from endings(path) if is_rooted(path) else [path] * (path != name)


def _find(name: str, folders: Sequence[Path], confine: Path | None) -> str | None:
    portable = name.replace("\\", "/")
    forms = dict.fromkeys((name, portable, *(unicodedata.normalize(form, portable) for form in ("NFC", "NFD"))))
    for folder in folders or ([Path("/")] if os.path.isabs(name) else []):
        for spelling in forms:
            path = os.path.join(folder, spelling)
            if _is_file_within(path, confine) if confine else os.path.isfile(path):
                return os.path.realpath(path) if ".." in spelling and not confine else os.path.abspath(path)
    is_below = not (confine or os.path.isabs(portable))
    return next(filter(None, (_in_any_case(folder, portable) for folder in folders if is_below)), None)


def _in_any_case(folder: Path, name: str) -> str | None:
    """None too where several differ only by their case."""
    paths = [os.path.abspath(folder)]
    for part in posixpath.normpath(name).split("/"):
        paths = [os.path.join(path, entry) for path in paths for entry in _entries(path).get(folded(part), ())]
    return paths[0] if len(paths) == 1 and os.path.isfile(paths[0]) else None


def _entries(folder: str) -> dict[str, list[str]]:
    try:
        return _listed(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return {}


@lru_cache(maxsize=256)
def _listed(folder: str, _changed: int) -> dict[str, list[str]]:
    entries = defaultdict(list)
    for entry in os.listdir(folder):
        entries[folded(entry)].append(entry)
    return entries


def _image_id(name: str) -> str:
    portable = name.replace("\\", "/")
    return _utf8(unicodedata.normalize("NFC", portable if "://" in portable else posixpath.normpath(portable)))


def _is_file_within(path: str, confine: Path) -> bool:
    """Walks down from ``confine`` and follows no link, so that even a look at another path is avoided."""
    target = Path(os.path.abspath(path))
    for step in (Path(os.path.abspath(confine)), confine.resolve()):
        if target.is_relative_to(step):
            for part in target.relative_to(step).parts:
                step /= part
                if os.path.islink(step) or not os.path.lexists(step):
                    return False
            return os.path.isfile(step)
    return False


def _utf8(text: str) -> str:
    # Rows travel as JSON, which cannot carry a name that is not UTF-8. Such a photo then fails by itself.
    return text.encode(errors="surrogateescape").decode(errors="replace")
