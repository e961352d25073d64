"""A task from its input to its commit, with items that kill the process failed alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vlmt_common.jobs.chunk_io import ChunkIO
from vlmt_common.jobs.messages import Task
from vlmt_common.jobs.worker.isolation import Isolation, TryCounter
from vlmt_common.messages import Row, Translation
from vlmt_common.pipelines.requests import ExtractRequest, TranslateInput
from vlmt_common.store.record import Extracted


def extract_chunk(
    io: ChunkIO, task: Task, tries: TryCounter, extract: Callable[[ExtractRequest], list[Extracted]]
) -> None:
    request = io.extract_request()

    def run(digests: Sequence[str]) -> list[Extracted]:
        return extract(replace(request, digests=digests))

    def load() -> None:
        extract(replace(request, digests=["empty"], read=lambda _: {"empty": b""}))

    io.commit_records(Isolation(tries, task, run, load).results({digest: digest for digest in request.digests}))


def translate_chunk(
    io: ChunkIO, task: Task, tries: TryCounter, translate: Callable[[TranslateInput], list[Translation]]
) -> None:
    request = io.translate_request()

    def run(places: Sequence[int]) -> list[Translation]:
        rows, photos = [request.rows[n] for n in places], [request.photos[n] for n in places]
        return translate(TranslateInput(request.work, rows, photos))

    def load() -> None:
        translate(TranslateInput(request.work, [Row(source="A dog.")], [None]))

    places = {str(n): n for n in range(len(request.rows))}
    results = Isolation(tries, task, run, load).results(places)
    outcomes = (results[place] for place in places)
    io.commit_translations(
        [Translation(text="", score=None, error=each) if isinstance(each, str) else each for each in outcomes]
    )
