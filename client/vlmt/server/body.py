"""A request's fields and files, from JSON, a form or multipart, in bounded memory.

Starlette's form reader keeps every file either in memory or open, which a folder of photos would exhaust.
"""

from __future__ import annotations

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from python_multipart import MultipartParser
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request

from vlmt.server import limits
from vlmt.server.access import check_key, offered_key
from vlmt.server.errors import worded_fault
from vlmt_common.errors import HttpError, VlmtError

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Upload:
    field: str
    name: str  # the client's, which is never used as a path
    path: Path


@dataclass
class Body:
    fields: dict[str, Any] = field(default_factory=dict)
    uploads: list[Upload] = field(default_factory=list)

    def files(self, name: str) -> list[Upload]:
        return [upload for upload in self.uploads if upload.field == name]

    def file(self, name: str) -> Upload | None:
        if len(found := self.files(name)) > 1:
            raise VlmtError(f"Invalid request: {name} is given {len(found)} times, so send only one.")
        return found[0] if found else None

    def required_file(self, name: str) -> Upload:
        if (found := self.file(name)) is None:
            raise VlmtError(f"Invalid request: missing {name} parameter")
        return found

    def parsed(self, kind: type[M], *file_fields: str) -> M:
        """An empty or null field counts as absent. A file in the wrong field is refused, lest it go unused."""
        if stray := [upload.field for upload in self.uploads if upload.field not in file_fields]:
            raise VlmtError(f"Invalid request: '{stray[0]}' takes no file, so send it as {' or '.join(file_fields)}.")
        given = {name: value for name, value in self.fields.items() if value not in ("", None)}
        if text := [name for name in file_fields if name in given]:
            raise VlmtError(f"Invalid request: {text[0]} must be a file, so send it as multipart/form-data.")
        try:
            return kind.model_validate(given)
        except ValidationError as error:
            # Of a union's findings, the one for the alternative that the value came closest to.
            found = error.errors(include_input=False)
            fault = next((each for each in found if not each["type"].endswith("_type")), found[0])
            raise VlmtError(worded_fault(fault["loc"][0], fault)) from error


@asynccontextmanager
async def received(request: Request, max_files: int) -> AsyncIterator[Body]:
    """A body whose files are not needed once it is answered. As in LibreTranslate, a field may give the key."""
    key, early = request.app.state.api_key, offered_key(request)
    if early:
        check_key(key, early)
    folder = Path(tempfile.mkdtemp(prefix="vlmt-request-")) if _kind(request)[0] == b"multipart/form-data" else None
    try:
        body = await read_body(request, folder, limits.MAX_PHOTO_REQUEST_BYTES, max_files, None if early else key)
        check_key(key, early or body.fields.get("api_key"))
        yield body
    finally:
        if folder:
            shutil.rmtree(folder)


async def read_body(
    request: Request, folder: Path | None, max_bytes: int, max_files: int, key: str | None = None
) -> Body:
    """Files go into ``folder`` under numbers. The query may give fields too. ``key`` must come early, as a field."""
    kind, options = _kind(request)
    try:
        query = _form_fields(request.scope["query_string"])
        if folder and kind == b"multipart/form-data":
            parts = _Parts(folder, max_files)
            remedy = "send fewer or smaller files" if max_files > 1 else "send a smaller file"
            await parts.read(_chunks(request, max_bytes, remedy), options.get(b"boundary", b""), key)
            return Body(query | _grouped(parts.fields), parts.uploads)
        data = b"".join([chunk async for chunk in _chunks(request, limits.MAX_FIELD_BYTES)])
        if kind == b"application/json" or kind.endswith(b"+json"):
            if not isinstance(fields := from_json(data, allow_inf_nan=False), dict):
                raise ValueError("it is not an object")
            return Body(query | fields)
        if kind == b"application/x-www-form-urlencoded" or not data:
            return Body(query | _form_fields(data))
    except UnicodeError as error:
        raise VlmtError("Invalid request: its text is not UTF-8, so encode it as that.") from error
    except ValueError as error:
        raise VlmtError(f"Invalid request: the body cannot be read as {kind.decode('latin-1')} ({error}).") from error
    raise HttpError(415, "Invalid request: set Content-Type to that of JSON, a form or multipart/form-data.")


def _kind(request: Request) -> tuple[bytes, dict[bytes, bytes]]:
    return parse_options_header(request.headers.get("Content-Type"))


async def _chunks(request: Request, max_bytes: int, remedy: str = "send it in parts") -> AsyncIterator[bytes]:
    too_large = HttpError(413, f"The request is over the limit of {max_bytes >> 20:,} MiB: {remedy}.")
    if int(request.headers.get("Content-Length", 0)) > max_bytes:
        raise too_large
    stream, size = request.stream(), 0
    try:
        while chunk := await asyncio.wait_for(anext(stream), limits.SILENT_SECONDS):
            if (size := size + len(chunk)) > max_bytes:
                raise too_large
            yield chunk
    except (asyncio.TimeoutError, ClientDisconnect) as error:
        raise HttpError(408, "The request's body stopped arriving: send it again.") from error


def _form_fields(data: bytes) -> dict[str, Any]:
    pairs = parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=limits.MAX_FIELDS)
    return _grouped(pairs)


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A repeated field is a list. Browsers send each line break of a form as CRLF."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value.replace("\r\n", "\n"))
    return {name: each if len(each) > 1 else each[0] for name, each in values.items()}


class _Parts:
    def __init__(self, folder: Path, max_files: int) -> None:
        self._folder, self._max_files = folder, max_files
        self.fields: list[tuple[str, str]] = []
        self.uploads: list[Upload] = []
        self._header, self._text = bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._file: IO[bytes] | None = None
        self._text_bytes = 0
        self._whole = False

    async def read(self, chunks: AsyncIterator[bytes], boundary: bytes, key: str | None) -> None:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._text.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin,
                "on_part_data": self._data,
                "on_part_end": self._end,
                "on_end": lambda: setattr(self, "_whole", True),
            },
        )
        size = 0
        try:
            async for chunk in chunks:
                allowed = limits.MAX_BYTES_BEFORE_KEY - size
                size += len(chunk)
                if key and len(chunk) > allowed:
                    await run_in_threadpool(parser.write, chunk[:allowed])
                    check_key(key, dict(self.fields).get("api_key"))
                    key, chunk = None, chunk[allowed:]
                await run_in_threadpool(parser.write, chunk)
        finally:
            if self._file:
                self._file.close()
        if not self._whole:
            raise ValueError("it ends before its last boundary")

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = parse_options_header(bytes(self._text))[1]
        self._header.clear()
        self._text.clear()

    def _begin(self) -> None:
        # A browser sends an empty file name for a file input that was left empty.
        if name := self._disposition.get(b"filename"):
            if len(self.uploads) >= self._max_files:
                raise HttpError(413, f"The request is over the limit of {self._max_files:,} files: send fewer.")
            shown = name.decode(errors="replace")[-limits.MAX_ID_CHARACTERS :].replace("%22", '"')
            self.uploads.append(Upload(self._name(), shown, self._folder / str(len(self.uploads))))
            self._file = self.uploads[-1].path.open("xb")

    def _data(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(data[start:end])
        else:
            self._count(end - start)
            self._text += data[start:end]

    def _end(self) -> None:
        if self._file:
            self._file.close()
        elif self._text or b"filename" not in self._disposition:
            self.fields.append((self._name(), self._text.decode()))
            self._count(0)
        self._file, self._disposition = None, {}
        self._text.clear()

    def _count(self, size: int) -> None:
        self._text_bytes += size
        if self._text_bytes > limits.MAX_FIELD_BYTES or len(self.fields) > limits.MAX_FIELDS:
            limit = f"{limits.MAX_FIELDS:,} fields and {limits.MAX_FIELD_BYTES >> 20} MiB"
            raise HttpError(413, f"The request is over the limit of {limit} apart from files: give each file a name.")

    def _name(self) -> str:
        return self._disposition.get(b"name", b"")[:100].decode(errors="replace")
