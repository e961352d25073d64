"""Downloading a large file over a connection that may break."""

from __future__ import annotations

import sys
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from vlmt_common.errors import VlmtError

_BLOCK = 1 << 20
_SILENCE_SECONDS = 60
_PAUSES = (0, 1, 4)  # seconds before each try in a row that gets no further


def download(url: str, path: Path) -> None:
    """Go on from wherever an earlier call stopped. ``path`` appears only when whole; the caller keeps others out."""
    part, version = Path(f"{path}.part"), Path(f"{path}.version")
    part.touch()
    furthest, failures, reason = part.stat().st_size, 0, ""
    print(f"Downloading {url}", file=sys.stderr)
    while failures < len(_PAUSES):
        time.sleep(_PAUSES[failures])
        try:
            _fetch_rest(url, part, version)
        except (OSError, HTTPException) as error:
            reason, size = str(error), part.stat().st_size
            failures, furthest = 0 if size > furthest else failures + 1, max(size, furthest)
            if isinstance(error, HTTPError) and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                part.write_bytes(b"")
            elif isinstance(error, HTTPError) and error.code < HTTPStatus.INTERNAL_SERVER_ERROR:
                break
        else:
            part.replace(path)
            version.unlink()
            return
    raise VlmtError(
        f"{url} could not be downloaded ({reason}): run the command again to resume, "
        "or fetch the file yourself and give its path as the backbone."
    )


def _fetch_rest(url: str, part: Path, version: Path) -> None:
    # The last byte is fetched again, so that a part that is already whole asks for a range that exists.
    start = max(part.stat().st_size - 1, 0)
    known = version.read_text(encoding="utf-8") if version.exists() else ""
    # With If-Range, a server whose file has changed sends the whole new one, never its tail.
    headers = {"Range": f"bytes={start}-", "If-Range": known} if start and known else {}
    with urlopen(Request(url, headers={"User-Agent": "vlmt", **headers}), timeout=_SILENCE_SECONDS) as response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            start = 0
        total = None if response.length is None else start + response.length
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), DownloadColumn())
        with part.open("r+b") as file, Progress(*columns, console=console, disable=not console.is_terminal) as progress:
            file.truncate(start)
            file.seek(start)
            version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "", encoding="utf-8")
            bar = progress.add_task(part.stem, total=total, completed=start)
            while block := response.read1(_BLOCK):
                progress.advance(bar, file.write(block))
            if total is not None and file.tell() != total:
                raise ConnectionError(f"the connection closed after {file.tell()} of {total} bytes")
