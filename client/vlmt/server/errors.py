"""Errors in LibreTranslate's shape, ``{"error": "..."}``."""

from collections.abc import Mapping
from typing import Any

from fastapi.responses import JSONResponse

_RETRY_SECONDS = 2
_MAX_MESSAGE = 2_000  # a message may quote the request
_FAULTS = {  # by Pydantic's type: those that a person can make in a form, where a program's author can make any
    "string_too_long": "is over the limit of {max_length:,} characters: shorten it",
    "too_long": "is over the limit of {max_length:,} items: give fewer",
    "string_pattern_mismatch": "has signs that it cannot have: use letters and digits",
}


def worded_fault(field: object, fault: Mapping[str, Any]) -> str:
    """Of one of Pydantic's findings. That of a missing field is LibreTranslate's."""
    if plain := _FAULTS.get(fault["type"]):
        return f"`{field}` {plain.format(**fault['ctx'])}."
    cause = f"missing {field} parameter" if fault["type"] == "missing" else f"{field}: {fault['msg']}"
    return f"Invalid request: {cause}"


def error_response(status: int, message: str) -> JSONResponse:
    headers = {"Retry-After": str(_RETRY_SECONDS)} if status in (429, 503) else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse({"error": message[:_MAX_MESSAGE].encode(errors="replace").decode()}, status, headers)
