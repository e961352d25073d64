"""Requests to an OpenAI-compatible server, and what each of its failures means.

The client library tries again after a time-out, 408, 409, 429 and 5xx, and waits as long as ``Retry-After`` says.
"""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx
import openai

from vlmt_common.errors import VlmtError
from vlmt_common.llm_key import key_for
from vlmt_common.messages import LlmRef, Usage
from vlmt_translator.llm.prompt import Message

RETRIES = 3
FAILURES_IN_A_ROW = 3  # after which the server is taken to be down
REST_SECONDS = 60.0  # before one that is down is tried again; it doubles each time, up to an hour
_HEADERS = frozenset({"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"})
_TOO_LONG = re.compile(r"context[ _](?:size|length|window)|too long|content.?(?:filter|management|policy)", re.I)
_NO_VISION = re.compile(
    r"image.{0,40}(?:not supported|only supported)|not a multimodal|not support (?:image|multimodal)", re.I
)


class Reply(NamedTuple):
    text: str
    is_cut_off: bool = False
    failure: str | None = None  # why there is none, if asking again would not help
    usage: Usage = Usage()


class LlmServer:
    """For many threads. A failure that every sentence would meet raises ``VlmtError``."""

    def __init__(self, ref: LlmRef, key: str | None) -> None:
        self._ref, self._key, self._local = ref, key, threading.local()
        self._has_answered, self._failures, self._down_until, self._rest = False, 0, 0.0, REST_SECONDS
        self._limit_name, self._settings = "max_tokens", {"temperature": 0}
        http = httpx.Client(
            follow_redirects=False,  # which could lead the key, or the text, to another address
            trust_env=urlsplit(ref.url).hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"request": [self._before_sending]},
        )
        timeout = httpx.Timeout(ref.timeout, connect=min(ref.timeout, 10))
        self._client = openai.OpenAI(
            base_url=ref.url, api_key="none", max_retries=RETRIES, timeout=timeout, http_client=http
        )

    def reply(self, messages: Sequence[Message], most_tokens: int) -> Reply:
        if time.monotonic() < self._down_until:
            return Reply("", failure="its server is down")
        self._local.requests = 0
        try:
            found = self._completed(messages, most_tokens)
        except openai.APIError as error:
            return Reply("", failure=self._failure(error), usage=Usage(requests=self._local.requests))
        except ValueError:  # a body that is no JSON
            found = None
        choices, counts = getattr(found, "choices", None), getattr(found, "usage", None)
        tokens = {name: _count(getattr(counts, name, 0)) for name in ("prompt_tokens", "completion_tokens")}
        usage = Usage(requests=self._local.requests, **tokens)
        if not (isinstance(choices, list) or self._has_answered):
            raise VlmtError(f"{self._ref.url} does not answer as an OpenAI-compatible server: check the address.")
        self._has_answered, self._failures, self._rest = True, 0, REST_SECONDS
        first = choices[0] if isinstance(choices, list) and choices else None
        text, reason = getattr(getattr(first, "message", None), "content", None), getattr(first, "finish_reason", None)
        if reason == "content_filter":
            return Reply("", failure="its server filtered the answer", usage=usage)
        text = text.encode(errors="replace").decode() if isinstance(text, str) else ""
        return Reply(self._without_key(text), reason == "length", usage=usage)

    def _completed(self, messages: Any, most_tokens: int) -> Any:
        """OpenAI's reasoning models refuse ``max_tokens`` and a temperature, and Ollama knows no other limit."""
        while True:
            settings: dict[str, Any] = {**self._settings, self._limit_name: most_tokens}
            try:
                return self._client.chat.completions.create(model=self._ref.model, messages=messages, **settings)
            except openai.BadRequestError as error:
                if (
                    "max_completion_tokens" in error.message
                    and "max_tokens" in settings
                    and not _TOO_LONG.search(error.message)
                ):
                    self._limit_name = "max_completion_tokens"
                elif "temperature" in error.message and "temperature" in settings:
                    self._settings = {}
                else:
                    raise

    def _before_sending(self, request: httpx.Request) -> None:
        """The library would add OpenAI's own key, organisation and headers from the environment."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        self._local.requests += 1

    def _failure(self, error: openai.APIError) -> str:
        url, status = self._ref.url, getattr(error, "status_code", 0)
        body = error.body.get("message", error.message) if isinstance(error.body, dict) else error.body or error.message
        said = " ".join(self._without_key(str(body)).split())[:200].rstrip(".")
        if status in (401, 403):
            unsent = "VLMT_LLM_KEY was set for another address: set VLMT_LLM_URL to this one"
            remedy = (
                "check VLMT_LLM_KEY" if self._key else unsent if os.environ.get("VLMT_LLM_KEY") else "set VLMT_LLM_KEY"
            )
            raise VlmtError(f"{url} refused the key ({status}): {remedy}, in the process that translates.")
        if status in (404, 405) or 300 <= status < 400:
            raise VlmtError(
                f"{url} answered {status} for the model '{self._ref.model}' ({said}): check the model's name, and "
                "the address, which usually ends in /v1."
            )
        if status == 402 or error.code == "insufficient_quota":
            raise VlmtError(f"The account at {url} has no credit left ({said}): add some, and run the command again.")
        if self._ref.photos and _NO_VISION.search(said):
            raise VlmtError(f"'{self._ref.model}' takes no photos ({said}): leave out --llm-photos.")
        if status in (400, 413, 422) and (self._has_answered or _TOO_LONG.search(f"{said} {error.code} {error.type}")):
            return f"its server refused the sentence ({said})"
        if status in (400, 422):
            raise VlmtError(f"{url} refused the request for '{self._ref.model}' ({said}): check the model's name.")
        if not (status or self._has_answered) and isinstance(
            error.__cause__, httpx.ConnectError | httpx.ConnectTimeout
        ):
            raise VlmtError(
                f"{url} cannot be reached ({error.__cause__}): check the address, and that its server runs."
            )
        self._failures += 1
        if self._failures >= FAILURES_IN_A_ROW and time.monotonic() >= self._down_until:
            self._down_until, self._rest = time.monotonic() + self._rest, min(2 * self._rest, 3600)
        return f"its server answered {status}" if status else "its server did not answer"

    def _without_key(self, text: str) -> str:
        """A short one, such as "none", is no secret, and may well be a word."""
        return text.replace(self._key, "…") if self._key and len(self._key) > 6 else text


def server_for(ref: LlmRef) -> LlmServer:
    """The same one for every chunk, so that it is known to be down."""
    return _server(ref, key_for(ref.url, ref.key_proof))


_server = lru_cache(maxsize=8)(LlmServer)


def _count(value: object) -> int:
    return value if isinstance(value, int) else 0
