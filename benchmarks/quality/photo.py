"""The table of what the photo gives and what harm it does, which holds for every language."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchmarks.quality import natural, regions, words
from vlmt import Client

PARTS = ("regions", "hints", "tagger", "people")
HEADER = "| Test | Result |\n|---|---|"


def rows(part: str, client: Client, shared: Path) -> Iterator[tuple[str, str]]:
    if part == "regions":
        yield from regions.rows(client.settings, shared / "coco")
    elif part == "hints":
        yield from natural.rows(client.settings, shared / "multi30k")
    elif part == "tagger":
        yield from words.tagger_rows()
    else:
        yield from words.people_rows(client, shared / "multi30k")
