"""What review takes on a large catalogue, through the server's routes. The model is a stand-in that costs nothing.

python -m benchmarks.review [ROWS]
"""

import csv
import io
import resource
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import uvicorn

from vlmt import services
from vlmt.server.app import create_app
from vlmt.server.engine import Engine
from vlmt.server.registry import ModelRegistry
from vlmt_common.messages import Row, Translation
from vlmt_common.settings import Settings

CARE = "Machine wash cold."


def catalogue(count: int) -> bytes:
    """A row has three sentences: its own, one that 50 rows share, and one that all have."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["sku", "description"])
    for n in range(count):
        writer.writerow([f"A-{n}", f"<p>Model {n} is <b>soft</b> and warm. Made in mill {n // 50}.</p><p>{CARE}</p>"])
    return text.getvalue().encode()


def translate(_settings: Any, _work: Any, rows: Sequence[Row], _photos: Any) -> list[Translation]:
    return [
        Translation(text=f"Grün {row.source}", score=-0.1, flags=("low_confidence",) * ("7 " in row.source))
        for row in rows
    ]


@contextmanager
def serving(home: Path) -> Iterator[httpx.Client]:
    services.translate = translate  # type: ignore[assignment]
    services.translator = services.extract = lambda *_: None  # type: ignore[assignment]
    settings, listener = Settings.load(home=home), socket.create_server(("127.0.0.1", 0))
    app = create_app(Engine(settings, ModelRegistry.of(settings, [], ["de"])), None)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    (thread := threading.Thread(target=server.run, args=([listener],))).start()
    try:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=3600, trust_env=False) as http:
            yield http
    finally:
        server.should_exit = True
        thread.join()


def measure(title: str, step: Callable[[int], object], times: int = 1) -> None:
    seconds, processor = [], time.process_time()
    for turn in range(times):
        start = time.perf_counter()
        step(turn)
        seconds.append(time.perf_counter() - start)
    processor = (time.process_time() - processor) / times
    print(
        f"| {title} | {times} | {statistics.median(seconds):.2f} | {max(seconds):.2f} | {processor:.2f} |", flush=True
    )


def main(count: int = 50_000) -> None:
    def rows(**query: Any) -> list[dict[str, Any]]:
        return list(http.get(f"{path}/rows", params={"limit": 25} | query).raise_for_status().json()["rows"])

    def save(row: dict[str, Any], action: str = "") -> dict[str, Any]:
        asked = {"text": f"Neu {row['text']}", "version": row["version"]}
        return dict(http.post(f"{path}/rows/{row['id']}{action}", json=asked).raise_for_status().json())

    def download(_: int) -> None:
        assert http.get(f"{path}/result").raise_for_status().text.count("Neu ") == 20 + 5 * 50 + count

    with tempfile.TemporaryDirectory() as home, serving(Path(home)) as http:
        path = f"/documents/{http.post('/documents', files={'file': ('a.csv', catalogue(count))}).json()['id']}"
        http.post(f"{path}/start", json={"targets": ["de"], "columns": ["description"]}).raise_for_status()
        while not http.get(path).json()["finished"]:
            time.sleep(0.5)
        print("| Step | Times | Median seconds | Slowest | CPU seconds |\n" + "|---" * 5 + "|")
        first: list[dict[str, Any]] = []
        measure("Open, the first time", lambda _: first.extend(rows()))
        measure("Save at once, while the file is being read", lambda _: save(first[0], "/approve"))
        measure("Open again, or turn a page", lambda turn: rows(after=first[turn]["id"]), 20)
        measure("Search, the first time", lambda _: rows(q="GRUN model 12"))
        measure("Search for words", lambda turn: rows(q=f"grun MODEL {turn + 20}"), 20)
        measure("Search for a SKU", lambda turn: rows(q=f"a-{count - 1 - turn}"), 20)
        measure("Filter by a flag", lambda _: rows(flag="low_confidence"), 20)
        measure("Save a sentence that has 1 place", lambda turn: save(first[turn + 1]), 20)
        shared, [care] = rows(q="mill"), rows(q=CARE)
        measure("Save one that has 50", lambda turn: save(shared[turn]), 5)
        measure(f"Save one that has {count:,}", lambda _: care.update(save(care)))
        measure("Revert that", lambda _: care.update(save(care, "/revert")))
        save(care)
        measure("Download, which writes the file again", download)
        print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
