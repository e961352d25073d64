"""The default model on a shop's text: titles and HTML descriptions, with photos, the lexicon, guards and flags."""

from __future__ import annotations

import csv
import html
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.quality.cases import luma
from benchmarks.stages.race import Bench, Run, line, race
from benchmarks.stages.translation import BASE, our_side, peer_for
from vlmt import Caption, Client
from vlmt_common.messages import PhotoRef, Row
from vlmt_common.settings import Settings

MODEL, COLUMNS = "default-en-de", ("name", "description")

Products = list[dict[str, str]]


def against_bare_backbone(bench: Bench) -> Iterator[str]:
    products, peer = _products(bench, 31), peer_for(bench, BASE)
    rows = [
        Row(source=each[column], photo=PhotoRef(name=each["photo"], path=each["photo"]))
        for each in products
        for column in COLUMNS
    ]
    race(1, partial(_ingest, bench.settings, products))
    sentences = [sentence for row in rows for sentence in _sentences(row.source)]
    ours, theirs = race(bench.repeats, our_side(bench.settings, rows, MODEL), partial(peer.load, sentences))
    stage = f"`{MODEL}` on {len(rows)} cells of Luma"
    yield line(stage, f"{peer}, t5-base", len(rows), ours, theirs, "1.2×", f"{len(sentences)} sentences")


def against_translate(bench: Bench) -> Iterator[str]:
    products, settings = _products(bench, 15), replace(bench.settings, home=bench.scratch / "localize")
    race(1, partial(_ingest, settings, products))
    race(1, partial(_by_column, settings, products[:1]))  # quantises the weights
    ours, theirs = race(bench.repeats, *(partial(each, settings, products) for each in (_localize, _by_column)))
    sentences = [sentence for each in products for column in COLUMNS for sentence in _sentences(each[column])]
    repeats, cells = f"{len(set(sentences))} of {len(sentences)} sentences differ", len(COLUMNS) * len(products)
    yield line(f"`localize` {cells} cells of Luma", "`translate`, by column", cells, ours, theirs, "", repeats)


def _products(bench: Bench, count: int) -> Products:
    """Spread over the catalogue."""
    products = luma(bench.luma)
    return products[:: max(len(products) // bench.count(count), 1)][: bench.count(count)]


def _sentences(cell: str) -> list[str]:
    """What a peer's user would have to cut a description into. Putting the HTML back is not counted."""
    parts = re.split(r"\n|•|(?<=[.!?]) ", html.unescape(re.sub(r"<[^>]*>", "\n", cell)))
    return [part.strip() for part in parts if part.strip()]


def _ingest(settings: Settings, products: Products) -> Run:
    return partial(Client.using(settings).ingest, *(each["photo"] for each in products), detector="siglip")


def _by_column(settings: Settings, products: Products) -> Run:
    client = Client.using(settings)
    client.translate(products[0]["name"], products[0]["photo"], model=MODEL)
    return lambda: [
        client.translate_many([Caption(each[column], each["photo"]) for each in products], model=MODEL)
        for column in COLUMNS
    ]


def _localize(settings: Settings, products: Products) -> Run:
    client, table, output = Client.using(settings), settings.home / "products.csv", settings.home / "out"
    client.translate(products[0]["name"], products[0]["photo"], model=MODEL)
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*COLUMNS, "photo"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(products)

    def run() -> None:
        for folder in (output, settings.home / "memory"):
            shutil.rmtree(folder, ignore_errors=True)
        report = client.localize(table, to="de", output=output, columns=COLUMNS, image_column="photo")
        if report.reused or report.failed:
            raise RuntimeError(f"Not every cell was translated: {report}")

    return run
