"""The default model on a shop's text, with stored photos, against CTranslate2 on its bare backbone."""

from __future__ import annotations

import csv
import html
import random
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.quality.cases import luma
from benchmarks.stages.ctranslate2_peer import Peer
from benchmarks.stages.race import Bench, Run, for_this_processor, line, race, race_afresh, verdict
from benchmarks.stages.translation import BASE, peer_for
from vlmt import Client
from vlmt_common.settings import Settings

COLUMNS = ("name", "description")
DISTINCT = 0.45  # of a large retailer's text, in characters
_BOILERPLATE = 60  # sentences, like those on care and delivery
_WARM_UP = "The driver wears a light jacket with a zip."
_ONE_BY_ONE = 20  # sentences a run

Products = list[dict[str, str]]


def localize(bench: Bench) -> Iterator[str]:
    products, peer = _stored_products(bench), peer_for(bench, BASE)
    for name, some, target in (
        ("a repetitive catalogue", _repetitive(products), for_this_processor(3.5, 3)),
        ("Luma", products, None),
    ):
        sentences = _all_sentences(some)
        ours, theirs = race_afresh(bench.repeats, partial(_localize, bench, some), partial(peer.load, sentences))
        check = f"{len(sentences):,} sentences; the distinct ones are {_distinct_share(some):.0%} of the text"
        yield line(f"`localize` {name}", f"{peer}, t5-base", len(sentences), ours, theirs, target, check)
    mine, its = ours.peak_megabytes, theirs.peak_megabytes
    cells = (f"{mine:,} MB", f"{its:,} MB", f"**{mine / its:.2f}×**", f"No more: {verdict(mine <= its)}")
    yield f"| Memory to `localize` Luma | The same | {' | '.join(cells)} | | |"


def one_sentence(bench: Bench) -> Iterator[str]:
    """Each run has sentences of its own."""
    products, count = _stored_products(bench), bench.count(_ONE_BY_ONE)
    photos = {sentence: each["photo"] for each in products for sentence in _sentences(each["description"])}
    pairs = random.Random(0).sample(list(photos.items()), count * bench.repeats)
    alone = replace(peer_for(bench, BASE), workers=1)
    tries = [replace(alone, threads=2**power) for power in range(bench.settings.threads.bit_length())]
    tuning = [(row.source, None) for row in bench.rows("val", 10)]
    times = race(1, *(partial(_peer_one_by_one, each, tuning, len(tuning)) for each in tries))
    _, peer = min(zip(times, tries, strict=True), key=lambda each: each[0].seconds)
    ours, theirs = race(
        bench.repeats, partial(_one_by_one, bench.settings, pairs, count), partial(_peer_one_by_one, peer, pairs, count)
    )
    name = f"CTranslate2, {peer.kind}, its best of threads ({peer.threads}), t5-base"
    yield line("One sentence of Luma, warm", name, count, ours, theirs, for_this_processor(1.7, 2.5))


def _stored_products(bench: Bench) -> Products:
    """Spread over the catalogue. Their photos are ingested, and the model's weights quantised."""
    products = luma(bench.luma)
    products = products[:: max(len(products) // bench.count(len(products)), 1)]
    race(1, partial(_ingest, bench.settings, products))
    return products


def _repetitive(products: Products) -> Products:
    """Products get some of the catalogue's own sentences as boilerplate, until it repeats as much as a retailer's."""
    draw, products = random.Random(0), [dict(each) for each in products]
    own = sorted({sentence for each in products for sentence in _sentences(each["description"])})
    shared = draw.sample(own, min(_BOILERPLATE, len(own)))
    pairs = [(each, sentence) for each in products for sentence in shared]
    for product, sentence in draw.sample(pairs, len(pairs)):
        if _distinct_share(products) <= DISTINCT:
            break
        product["description"] += f"<p>{html.escape(sentence, quote=False)}</p>"
    return products


def _distinct_share(products: Products) -> float:
    sentences = _all_sentences(products)
    return sum(map(len, set(sentences))) / sum(map(len, sentences))


def _all_sentences(products: Products) -> list[str]:
    return [sentence for each in products for column in COLUMNS for sentence in _sentences(each[column])]


def _sentences(cell: str) -> list[str]:
    """What a peer's user would have to cut a description into. Putting the HTML back is not counted."""
    parts = re.split(r"\n|•|(?<=[.!?]) ", html.unescape(re.sub(r"<[^>]*>", "\n", cell)))
    return [part.strip() for part in parts if part.strip()]


def _warm_client(settings: Settings, photo: str) -> Client:
    (client := Client.using(settings)).translate(_WARM_UP, photo, to="de")
    return client


def _ingest(settings: Settings, products: Products) -> Run:
    return partial(_warm_client(settings, products[0]["photo"]).ingest, *(each["photo"] for each in products))


def _localize(bench: Bench, products: Products) -> Run:
    """In a home of its own, with an empty memory and the benchmark's stores and weights."""
    home = Path(tempfile.mkdtemp(dir=bench.scratch))
    for folder in (bench.settings.stores, bench.settings.cache):
        (home / folder.name).symlink_to(folder)
    client, table = _warm_client(replace(bench.settings, home=home), products[0]["photo"]), home / "products.csv"
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*COLUMNS, "photo"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(products)

    def run() -> None:
        report = client.localize(table, to="de", output=home / "out", columns=COLUMNS, image_column="photo")
        if report.reused or report.failed:
            raise RuntimeError(f"Not every cell was translated: {report}")

    return run


def _in_turns(translate: Callable[..., object], pairs: Sequence[tuple[str, str | None]], count: int) -> Run:
    left = iter(pairs)
    return lambda: [str(translate(*each)) for each in islice(left, count)]


def _one_by_one(settings: Settings, pairs: Sequence[tuple[str, str]], count: int) -> Run:
    return _in_turns(partial(_warm_client(settings, pairs[0][1]).translate, to="de"), pairs, count)


def _peer_one_by_one(peer: Peer, pairs: Sequence[tuple[str, str | None]], count: int) -> Run:
    translate = peer.load([_WARM_UP])
    return _in_turns(lambda sentence, _photo: translate([sentence]), pairs, count)
