"""An uploaded file with its photos, and what the server records of it, in its folder."""

from __future__ import annotations

import json
import os
import re
import shutil
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vlmt.formats import format_of
from vlmt.server import limits
from vlmt.server.body import Upload
from vlmt.server.schemas import Lack
from vlmt.server.upload_jobs import OUTPUT
from vlmt.server.uploads import shared_folders, unzipped, upload_id
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.files import atomic_file
from vlmt_common.store.photo_refs import endings
from vlmt_common.value import Value

RECORD = "document.json"
_MAX_NAME_BYTES = 200
_MILESTONES = 500


class Written(Value):
    """What came of writing a job's files."""

    reached: tuple[int, int, float | None]  # the job's state then, since a chunk may come in after a cancel
    done: int = 0
    flagged: int = 0
    warnings: list[str] = []
    error: str | None = None
    lacks: dict[str, Lack] = {}
    failures: list[str] = []
    has_stand_ins: bool = False  # for answers that a language model did not give


class Milestones(Value):
    """A job counts sentences, and its user texts, which share some and have several."""

    ready: int = 0  # texts that the memory had whole
    step: int = 1
    sentences: list[int] = []  # how many of the job's complete each further ``step`` texts

    @classmethod
    def of(cls, texts: int, needed: Sequence[int]) -> Milestones:
        """``needed`` has, for each text that waits, how many of the job's sentences it waits for."""
        step = len(needed) // _MILESTONES + 1
        return cls(ready=max(texts - len(needed), 0), step=step, sentences=sorted(needed)[step - 1 :: step])

    def texts_after(self, sentences: int) -> int:
        return self.ready + self.step * bisect_right(self.sentences, sentences)


class DocumentRecord(Value):
    name: str
    is_public: bool = False  # whoever knows its id may download it without the key
    job: str | None = None
    earlier_jobs: list[str] = []  # that it had before it was resumed, or its glossary changed
    started_at: float | None = None
    milestones: Milestones = Milestones()
    encoding: str | None = None
    languages: list[str] = []
    texts: int = 0  # once for each language
    unreadable: int = 0  # of those
    warnings: list[str] = []
    written: Written | None = None
    is_outdated: bool = False  # the written files lack a correction, or could not be written


@dataclass
class UploadedDocument:
    folder: Path
    record: DocumentRecord

    @classmethod
    def of_file(cls, folder: Path, file: Upload, is_public: bool = False) -> UploadedDocument:
        """The file keeps its name, less any folders, since messages and the memory's corrections go by it."""
        name = _safe_name(upload_id(file.name).rpartition("/")[2])
        document = cls(folder, DocumentRecord(name=name, is_public=is_public))
        document.file.parent.mkdir()
        shutil.move(file.path, document.file)
        document.update()
        return document

    @classmethod
    def of_photos(cls, folder: Path, uploads: Sequence[Upload]) -> UploadedDocument:
        """Its file is a folder of photos and their sidecars, whose own captions are to be translated."""
        found = [each for each in _unzipped(uploads) if format_of(Path(each.name)).kind == "metadata"]
        if not found:
            raise VlmtError("No `file` and no photo was sent: send a file to translate, or `photos` with captions.")
        paths = [[*map(_safe_name, endings(upload_id(each.name))[0].split("/"))] for each in found]
        shared = shared_folders(map("/".join, paths))
        document = cls(folder, DocumentRecord(name=shared[-1] if shared else "photos"))
        for upload, path in zip(found, paths, strict=True):
            if os.path.lexists(place := document.file.joinpath(*path[len(shared) :])):
                raise VlmtError(f"Two photos are called {upload.name}: send them with their folders.")
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(upload.path, place)
        document.update()
        return document

    @property
    def file(self) -> Path:
        return self.folder / "file" / self.record.name

    @property
    def output(self) -> Path:
        return self.folder / OUTPUT

    def language(self, asked: str | None) -> str:
        """By default, its job's first."""
        languages = self.record.languages
        if (language := asked or languages[0]) not in languages:
            raise VlmtError(f"{self.record.name} was translated into {', '.join(languages)}: choose among those.")
        return language

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        with atomic_file(self.folder / RECORD) as file:
            file.write(self.record.model_dump_json().encode())

    def photos(self) -> list[Upload]:
        index = self.folder / "photos.json"
        listed = json.loads(index.read_bytes()) if index.exists() else []
        return [Upload("photos", name, self.folder / path) for name, path in listed]

    def add_photos(self, uploads: Sequence[Upload]) -> None:
        """They lie in a folder of their own. A photo that is sent again replaces the earlier one."""
        new = _unzipped(uploads)
        names = {each.name for each in new}
        _check_size(kept := [each for each in self.photos() if each.name not in names] + new)
        with atomic_file(self.folder / "photos.json") as file:
            file.write(json.dumps([(each.name, str(each.path.relative_to(self.folder))) for each in kept]).encode())


def _safe_name(name: str) -> str:
    visible = re.sub(r"[\x00-\x1f]", "", name)
    return visible.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(". ") or "file"


def _unzipped(uploads: Sequence[Upload]) -> list[Upload]:
    found: list[Upload] = []
    for upload in uploads:
        found += (photos := unzipped(upload))
        if photos != [upload]:  # before the next zip is unpacked
            _check_size(found)
    return found


def _check_size(photos: Sequence[Upload]) -> None:
    if len(photos) > limits.MAX_JOB_FILES or sum(each.path.stat().st_size for each in photos) > limits.MAX_JOB_BYTES:
        limit = f"{limits.MAX_JOB_FILES:,} files and {limits.MAX_JOB_BYTES >> 30} GiB"
        raise HttpError(413, f"The photos are over the limit of {limit}: split the job.")
