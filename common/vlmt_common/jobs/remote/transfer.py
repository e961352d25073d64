"""Chunk I/O through the broker, for a worker that shares no folder with the store.

A worker asks for one thing at a time, so the broker holds at most one request or reply a worker, however slow
either side is. Both expire. Every request can be repeated, which is all the recovery there is.
"""

import logging
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import redis

from vlmt_common.errors import StaleTaskError, VlmtError
from vlmt_common.jobs.broker.state import BrokerState, with_retry
from vlmt_common.jobs.chunk_io import LocalChunkIO
from vlmt_common.jobs.home import home_id
from vlmt_common.jobs.messages import Count, Task
from vlmt_common.jobs.queues import store_queue
from vlmt_common.jobs.remote.frames import Piece, pack, unpack
from vlmt_common.jobs.remote.model_copy import Manifest, local_copy, manifest_of, read_piece
from vlmt_common.messages import ModelRef, Precision, Row, TranslateWork, Translation
from vlmt_common.pipelines.requests import ExtractRequest, TranslateInput
from vlmt_common.settings import Settings
from vlmt_common.store.record import Extracted, Record
from vlmt_common.store.space import Digest, FeatureSpace
from vlmt_common.value import Value

T = TypeVar("T")
ModelPart = Literal["folder", "backbone"]

log = logging.getLogger(__name__)

_KEEP_SECONDS = 120
_ASK_AGAIN_SECONDS = 3
_HOST_AWAY_SECONDS = 30


class Request(Value):
    task: Task
    call: Literal[
        "extract_request", "photos", "commit_records", "translate_request", "model_piece", "commit_translations", "fail"
    ]
    digests: list[Digest] = []
    translations: list[Translation] = []
    error: str = ""
    part: ModelPart = "folder"
    file: str = ""
    offset: Count = 0


class Reply(Value):
    stale: bool = False
    error: str | None = None
    features: FeatureSpace | None = None
    precision: Precision = "auto"
    digests: list[Digest] = []
    work: TranslateWork | None = None
    rows: list[Row] = []
    manifests: dict[ModelPart, Manifest] = {}


class RemoteChunkIO:
    def __init__(self, settings: Settings, broker: BrokerState, task: Task) -> None:
        self._settings, self._broker, self._task = settings, broker, task

    def extract_request(self) -> ExtractRequest:
        reply, _ = self._ask(Request(task=self._task, call="extract_request"))
        features = _given(reply.features)
        return ExtractRequest(features, reply.precision, reply.digests, self._read_photos)

    def _read_photos(self, digests: Sequence[str]) -> dict[str, bytes | str]:
        _, pieces = self._ask(Request(task=self._task, call="photos", digests=list(digests)))
        photos = [_given(piece if isinstance(piece, bytes | str) else None) for piece in pieces]
        return _given(dict(zip(digests, photos, strict=False)) or None)

    def commit_records(self, extracted: Mapping[str, Extracted]) -> None:
        self._ask(Request(task=self._task, call="commit_records", digests=list(extracted)), list(extracted.values()))

    def translate_request(self) -> TranslateInput:
        reply, pieces = self._ask(Request(task=self._task, call="translate_request"))
        work = _given(reply.work)
        photos = [piece for piece in pieces if not isinstance(piece, bytes)]
        copies = {part: str(self._copy(part, manifest)) for part, manifest in reply.manifests.items()}
        model = work.model.model_copy(update={"folder": None} | {str(key): path for key, path in copies.items()})
        rows = _given(reply.rows if len(reply.rows) == len(photos) else None)
        return TranslateInput(work.model_copy(update={"model": model}), rows, photos)

    def commit_translations(self, translations: Sequence[Translation]) -> None:
        self._ask(Request(task=self._task, call="commit_translations", translations=list(translations)))

    def fail(self, error: str) -> None:
        self._ask(Request(task=self._task, call="fail", error=error))

    def _copy(self, part: ModelPart, manifest: Manifest) -> Path:
        def fetch(file: str, offset: int) -> bytes:
            _, pieces = self._ask(Request(task=self._task, call="model_piece", part=part, file=file, offset=offset))
            return b"".join(piece for piece in pieces if isinstance(piece, bytes))

        return local_copy(self._settings, manifest, fetch)

    def _ask(self, request: Request, pieces: Sequence[Piece] = ()) -> tuple[Reply, list[Piece]]:
        token, body = secrets.token_hex(12), pack([request.model_dump_json(), *pieces])
        last_seen = time.monotonic()
        while (answer := with_retry(lambda: self._post(token, body))) is None:
            if with_retry(lambda: self._broker.serves(store_queue(self._task.home))):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > _HOST_AWAY_SECONDS:
                log.warning("Job %s: its store's host is away, and will send the chunk again", self._task.job)
                raise StaleTaskError
        head, *pieces = unpack(answer)
        reply = Reply.model_validate_json(_given(head if isinstance(head, str) else None))
        if reply.stale:
            raise StaleTaskError
        if reply.error:
            raise VlmtError(reply.error)
        return reply, pieces

    def _post(self, token: str, body: bytes) -> bytes | None:
        client, inbox = self._broker.redis, _inbox(self._task.home)
        if not client.exists(f"vlmt:request:{token}", f"vlmt:reply:{token}"):
            client.set(f"vlmt:request:{token}", body, ex=_KEEP_SECONDS)
        # The token goes in again each time, since a coordinator may have died after taking it.
        with client.pipeline() as pipe:
            pipe.lrem(inbox, 0, token).rpush(inbox, token).expire(inbox, _KEEP_SECONDS).execute()
        answer = client.blpop([f"vlmt:reply:{token}"], _ASK_AGAIN_SECONDS)
        return answer[1] if answer else None


def serve_remote_workers(settings: Settings, broker: BrokerState) -> None:
    inbox = _inbox(home_id(settings))
    while True:
        try:
            if not (taken := broker.redis.blpop([inbox], 5)):
                continue
            token = taken[1].decode(errors="replace")
            if (body := broker.redis.get(f"vlmt:request:{token}")) is None:  # answered already
                continue
            reply = answer(settings, body)
            with broker.redis.pipeline() as pipe:
                pipe.delete(f"vlmt:request:{token}")
                pipe.rpush(f"vlmt:reply:{token}", reply).expire(f"vlmt:reply:{token}", _KEEP_SECONDS).execute()
        except redis.RedisError:
            time.sleep(0.5)


def answer(settings: Settings, body: bytes) -> bytes:
    pieces: list[Piece] = []
    try:
        head, *given = unpack(body)
        request = Request.model_validate_json(_given(head if isinstance(head, str) else None))
        reply, pieces = _serve(LocalChunkIO(settings, request.task), request, given)
    except StaleTaskError:
        reply = Reply(stale=True)
    except VlmtError as error:
        reply = Reply(error=str(error))
    except Exception as error:
        log.warning("A worker's request failed: %r", error)
        reply = Reply(error=f"The store's host could not serve a worker ({type(error).__name__}): see its log.")
    return pack([reply.model_dump_json(), *pieces])


def _serve(io: LocalChunkIO, request: Request, given: list[Piece]) -> tuple[Reply, list[Piece]]:
    match request.call:
        case "extract_request":
            asked = io.extract_request()
            return Reply(features=asked.features, precision=asked.precision, digests=list(asked.digests)), []
        case "photos":
            return Reply(), list(io.extract_request().read(request.digests).values())
        case "commit_records":
            outcomes = [piece for piece in given if isinstance(piece, Record | str)]
            io.commit_records(dict(zip(request.digests, outcomes, strict=True)))
        case "translate_request":
            chunk = io.translate_request()
            manifests = {part: manifest_of(path) for part, path in _local_parts(chunk.work.model).items()}
            return Reply(work=chunk.work, rows=list(chunk.rows), manifests=manifests), list(chunk.photos)
        case "model_piece":
            path = _local_parts(io.translate_request().work.model)[request.part]
            return Reply(), [read_piece(path, request.file, request.offset)]
        case "commit_translations":
            io.commit_translations(request.translations)
        case "fail":
            io.fail(request.error)
    return Reply(), []


def _local_parts(model: ModelRef) -> dict[ModelPart, Path]:
    """What only this host has. A worker downloads a hub's backbone by itself."""
    parts: dict[ModelPart, Path] = {"folder": Path(model.folder)} if model.folder else {}
    if os.path.isabs(model.backbone) and os.path.exists(model.backbone):
        parts["backbone"] = Path(model.backbone)
    return parts


def _inbox(home: str) -> str:
    return f"vlmt:requests:{home}"


def _given(value: T | None) -> T:
    if value is None:
        raise VlmtError("A message between hosts is not as expected: run the same vlmt version on every host.")
    return value
