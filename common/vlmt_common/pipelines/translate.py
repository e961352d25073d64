"""Rows into translations, each with its photo."""

from collections.abc import Iterable, Iterator, Sequence

from vlmt_common.errors import VlmtError
from vlmt_common.lexicon.matches import needs_photo
from vlmt_common.messages import CHARACTERS_PER_CHUNK, Failure, Row, Runtime, TrainReport, TranslateWork, Translation
from vlmt_common.pipelines.base import Chunk
from vlmt_common.pipelines.captions import CaptionPipeline, Photos
from vlmt_common.pipelines.requests import TranslateInput
from vlmt_common.store.lookup import fetch
from vlmt_common.store.space import FeatureSpace

Rows = Chunk[Row, list[Translation]]
Pairs = Iterator[tuple[Row, Translation]]


class TranslatePipeline(CaptionPipeline[TranslateWork, list[Translation]]):
    kind, model_stage = "translate", "translate"
    work_type, result_type = TranslateWork, list[Translation]

    @property
    def features(self) -> FeatureSpace | None:
        return self.work.model.features

    @property
    def runtime(self) -> Runtime:
        return self.work.model.runtime

    def split(self, items: Iterable[Row]) -> Iterator[list[Row]]:
        """By characters too, as other jobs and a cancel wait for the chunk in hand."""
        rows, characters = [], 0
        share = min(self.work.llm.requests / 32, 1) if self.work.llm else 1  # a language model is slow
        for row in items:
            rows.append(row)
            characters += len(row.source)
            if len(rows) >= self.chunk_size * share or characters >= CHARACTERS_PER_CHUNK * share:
                yield rows
                rows, characters = [], 0
        if rows:
            yield rows

    def open_rows(self, chunk: Rows) -> list[Row]:
        """After a retry, only those that failed."""
        if chunk.result is None:
            return chunk.items
        return [row for row, earlier in zip(chunk.items, chunk.result, strict=True) if earlier.error]

    def needs_photo(self, row: Row) -> bool:
        return needs_photo(self.work, row)

    def located(self, chunk: Rows, photos: Photos) -> Rows:
        return chunk.waiting_for("translate", photos)

    def translate_request(self, chunk: Rows) -> TranslateInput:
        rows = self.open_rows(chunk)
        if not any(chunk.plan):
            return TranslateInput(self.work, rows, [None] * len(rows))
        return TranslateInput(self.work, rows, fetch(self.stores, [row.photo for row in rows], chunk.plan))

    def commit_translations(self, chunk: Rows, done: Sequence[Translation]) -> Rows:
        if len(done) != len(self.open_rows(chunk)):
            raise VlmtError("A worker's rows do not fit its chunk: run the same vlmt version on every host.")
        if chunk.result is None:
            return chunk.completed(list(done))
        fresh = iter(done)
        return chunk.completed([next(fresh) if earlier.error else earlier for earlier in chunk.result])

    def failures(self, chunk: Rows, start: int) -> Iterator[Failure]:
        numbered = enumerate(chunk.result or (), start + 1)
        return (Failure(image=f"row {number}", error=each.error) for number, each in numbered if each.error)

    def result(self, chunks: Iterable[Rows], report: TrainReport | None, state: str) -> Pairs:
        """Every row in order. One that the job has not reached has an error that says so."""
        unreached = Translation(text="", score=None, error=f"Not translated: the job's state is '{state}'.")
        for chunk in chunks:
            yield from zip(chunk.items, chunk.result or [unreached] * len(chunk.items), strict=True)

    def collect(self, result: Pairs) -> list[Translation]:
        return [translation for _, translation in result]
