"""Hashing files, and writing them so that they appear whole or not at all."""

import fcntl
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from vlmt_common.errors import VlmtError


def file_digest(path: Path) -> str:
    """SHA-256, in constant memory."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def file_version(path: Path) -> tuple[int, ...]:
    """Changes whenever the file is written or replaced, even by a copy that keeps its size and date."""
    found = path.stat()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def cached_file_digest(path: Path) -> str:
    """For large files that are asked about again and again."""
    return _digest_of_version(path, file_version(path))


@lru_cache(maxsize=256)
def _digest_of_version(path: Path, _version: tuple[int, ...]) -> str:
    return file_digest(path)


def refuse_overwriting(output: Path | None, *inputs: str | os.PathLike[str] | None) -> None:
    """Raise if ``output`` is one of the files that a command reads, under any name."""
    if output and any(each and os.path.isfile(each) and output.is_file() and output.samefile(each) for each in inputs):
        raise VlmtError(f"{output} is the file being read: give another name to write to.")


@contextmanager
def atomic_file(path: Path, replace: bool = True) -> Iterator[IO[bytes]]:
    """A file to write, which then takes the place of ``path``. Without ``replace``, the first writer wins."""
    path = path.resolve()
    with draft_beside(path) as draft:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            with suppress(FileExistsError):
                os.link(draft, path)


@contextmanager
def atomic_folder(path: Path, replace: bool = True) -> Iterator[Path]:
    """An empty folder to fill, which then takes the place of ``path``. Without ``replace``, the first writer wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_beside(path) as draft:
        draft.mkdir()
        yield draft
        for file in draft.iterdir():
            sync(file)
        if replace and path.exists():
            path.rename(draft.with_name("old"))
        try:
            draft.rename(path)
        except OSError:
            if replace or not path.exists():
                raise


@contextmanager
def locked_folder(path: Path) -> Iterator[None]:
    """Waits for any other process that holds it."""
    with _descriptor(path) as descriptor:
        with suppress(OSError):  # some file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def sync(path: Path) -> None:
    """Make a file's content, or a folder's list of names, survive a power cut."""
    with _descriptor(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """A free name in a hidden folder, which is locked while it is in use. The system releases a dead writer's lock."""
    _remove_abandoned_drafts(path.parent, int(time.monotonic()))
    while True:
        folder = path.parent / f".vlmt-{secrets.token_hex(8)}.part"
        folder.mkdir()
        with ExitStack() as stack:
            with suppress(OSError):  # where a file system has no locks, no draft is ever taken for abandoned
                fcntl.flock(stack.enter_context(_descriptor(folder)), fcntl.LOCK_EX)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            if folder.exists():  # else another writer removed it before it was locked
                yield folder / "new"
                return


@lru_cache(maxsize=64)
def _remove_abandoned_drafts(parent: Path, _second: int) -> None:
    """At most once a second, or writing many files into one folder would take quadratic time."""
    for draft in parent.glob(f".vlmt-{'[0-9a-f]' * 16}.part"):
        with suppress(OSError), _descriptor(draft) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
