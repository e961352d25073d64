"""Errors in LibreTranslate's shape, ``{"error": "..."}``."""

from fastapi.responses import JSONResponse

_RETRY_SECONDS = 2
_MAX_MESSAGE = 2_000  # a message may quote the request


def error_response(status: int, message: str) -> JSONResponse:
    headers = {"Retry-After": str(_RETRY_SECONDS)} if status in (429, 503) else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse({"error": message[:_MAX_MESSAGE].encode(errors="replace").decode()}, status, headers)
