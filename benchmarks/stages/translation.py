"""Translation at beam 4, from text to text: against CTranslate2 and transformers, with photos, and as a job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.stages.ctranslate2_peer import BEAM, MAX_TOKENS, PREFIX, Peer, tuned
from benchmarks.stages.race import Bench, Result, Run, for_this_processor, line, race, verdict
from vlmt import plans, services
from vlmt.cluster import running_cluster
from vlmt.executors.inline import InlineExecutor
from vlmt_common.jobs.client import Jobs
from vlmt_common.messages import Row, chunked
from vlmt_common.pipelines.base import JobInput
from vlmt_common.settings import Settings

BACKBONE, BASE, STARTER, TEST = "google-t5/t5-small", "google-t5/t5-base", "starter-en-de", "test_2016_flickr"
_TUNING_ROWS = {BACKBONE: 512, BASE: 256}
_BLEU_LOSS = 0.3  # that int8 may cost


def peer_for(bench: Bench, backbone: str) -> Peer:
    return tuned(bench, backbone, _TUNING_ROWS[backbone])


def against_ctranslate2(bench: Bench, backbone: str = BACKBONE) -> Iterator[str]:
    rows, peer = bench.rows(TEST, 1000), peer_for(bench, backbone)
    sources = [row.source for row in rows]
    ours, theirs = race(bench.repeats, our_side(bench.settings, rows, backbone), partial(peer.load, sources))
    (exact,) = race(1, our_side(replace(bench.settings, precision="float32"), rows, backbone))
    found, best = _bleu(ours, rows), _bleu(exact, rows)
    quality = (
        f"BLEU {found}; float32 {best}: {verdict(float(best) - float(found) <= _BLEU_LOSS)}; peer {_bleu(theirs, rows)}"
    )
    same = (sum(map(str.__eq__, each.output, exact.output)) / len(rows) for each in (ours, theirs))
    quality += ". The same as float32: {:.0%}; peer {:.0%}".format(*same)
    stage = f"{len(set(sources)):,} distinct sentences, {Path(backbone).name}"
    yield line(stage, str(peer), len(rows), ours, theirs, for_this_processor(2.3, 1.8), quality)


def against_generate(bench: Bench) -> Iterator[str]:
    rows = bench.rows(TEST, 64)
    ours, theirs = race(bench.repeats, our_side(bench.settings, rows), partial(_generate, bench.device, rows))
    quality = f"BLEU {_bleu(ours, rows)}; peer {_bleu(theirs, rows)}"
    peer = "`generate`, sorted batches of 32"
    yield line(f"Translate {len(rows)} rows", peer, len(rows), ours, theirs, 3, quality)


def with_photos(bench: Bench) -> Iterator[str]:
    rows = bench.rows(TEST, 256, photos=True)
    InlineExecutor(bench.settings).locate(plans.translate_work(bench.settings, model=STARTER).model.features, rows)
    bare = [row.model_copy(update={"photo": None}) for row in rows]
    seeing, blind = race(bench.repeats, *(our_side(bench.settings, each, STARTER) for each in (rows, bare)))
    quality = f"BLEU {_bleu(seeing, rows)}; without {_bleu(blind, rows)}"
    yield line(f"Translate {len(rows)} rows with photos", "Ours without", len(rows), seeing, blind, 0.85, quality)


def through_the_queue(bench: Bench) -> Iterator[str]:
    rows = bench.rows(TEST, 512)
    with running_cluster(bench.settings):
        queued, here = race(bench.repeats, partial(_job, bench.settings, rows), our_side(bench.settings, rows))
    same = sum(one == other for one, other in zip(queued.output, here.output, strict=True))
    quality = f"{same} of {len(rows)} the same; the memory is the client's"
    yield line(f"A job of {len(rows)} rows", "Ours in-process", len(rows), queued, here, 0.95, quality)


def _bleu(result: Result, rows: Sequence[Row]) -> str:
    return f"{services.score(result.output, [row.target for row in rows], 'de', meteor=False).bleu_multi30k:.2f}"


def our_side(settings: Settings, rows: list[Row], model: str = BACKBONE) -> partial[Run]:
    """A process of its own quantises the weights first, as the peer's are converted first."""
    if settings.precision != "float32":
        race(1, partial(_in_process, settings, rows[:1], model))
    return partial(_in_process, settings, rows, model)


def _in_process(settings: Settings, rows: list[Row], model: str) -> Run:
    work = plans.translate_work(settings, to="de", model=model)

    def run(some: list[Row] = rows) -> list[str]:
        return [translation.text for _, translation in InlineExecutor(settings).run(JobInput(work, some))]

    run(rows[:4])
    return run


def _job(settings: Settings, rows: list[Row]) -> Run:
    jobs, work = Jobs(settings), plans.translate_work(settings, to="de", model=BACKBONE)

    def run(some: list[Row] = rows) -> list[str]:
        jobs.wait(job := jobs.submit(JobInput(work, some)))
        return [translation.text for _, translation in jobs.result(job)]

    run(rows[:16])
    return run


def _generate(device: str, rows: list[Row]) -> Run:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(BACKBONE)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(BACKBONE).to(device)

    def run(some: list[Row] = rows) -> list[str]:
        texts = [PREFIX + row.source for row in some]
        sizes = [len(tokens) for tokens in tokenizer(texts).input_ids]
        found = {}
        for batch in chunked(sorted(range(len(texts)), key=sizes.__getitem__), 32):
            inputs = tokenizer([texts[index] for index in batch], padding=True, return_tensors="pt").to(device)
            tokens = model.generate(**inputs, num_beams=BEAM, max_new_tokens=MAX_TOKENS)
            found.update(zip(batch, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
        return [found[index] for index in range(len(texts))]

    run(rows[:4])
    return run
