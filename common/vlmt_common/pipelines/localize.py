"""Sentences that the memory lacks, into the memory. The files are read before, and written after, by whoever asked."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, tee
from typing import Any

from vlmt_common.memory import Memory, MemoryEntry
from vlmt_common.messages import Failure, Row, Runtime, TrainReport, TranslateWork, Translation, Usage
from vlmt_common.pipelines.base import Chunk, Pipeline
from vlmt_common.pipelines.requests import ExtractRequest, TranslateInput
from vlmt_common.pipelines.translate import Rows, TranslatePipeline
from vlmt_common.settings import Settings
from vlmt_common.store.record import Extracted
from vlmt_common.store.space import FeatureSpace
from vlmt_common.value import Value


class SourceFile(Value):
    path: str
    name: str  # its path below a language's folder
    export: str = ""  # for a shop's export, a sentence that says which, and what is taken from it


class Target(Value):
    folder: str  # its name below the output folder
    language: str  # a language tag
    work: TranslateWork
    signature: str  # of everything in the work that decides a translation, but for terms and senses
    uses_lexicon: bool = False
    by_sentence: bool = True  # false for a job that a ledger of format 1 holds


class LocalizeWork(Value):
    files: tuple[SourceFile, ...]
    targets: tuple[Target, ...]
    output: str
    columns: tuple[str, ...] = ()
    image_column: str | None = None
    encoding: str | None = None
    images: tuple[str, ...] = ()
    downloads: bool = False  # addresses were to be fetched
    private_addresses: bool = False  # those too
    uploads: str | None = None  # a JSON file of the photos' paths by name. With it, no other file is looked for.
    anchors: tuple[str, ...] = ()  # what follows the "#" in the files' links
    # What planning has left out, for the report:
    without_model: dict[str, str] = {}  # a language, and why
    warnings: tuple[str, ...] = ()


class PendingText(Value):
    target: int  # its index in the work
    key: str  # in the memory
    label: str  # its file and place
    row: Row
    sentence: str = ""  # as ``MemoryEntry`` has it
    segment: str = ""  # the id of the first text that has it


@dataclass(frozen=True)
class LocalizeResult:
    """All that writing the files takes, as the translations are in the memory."""

    settings: Settings
    work: LocalizeWork
    job: str  # empty if it had nothing to translate
    state: str
    usage: Usage | None = None  # of a language model


Texts = Chunk[PendingText, list[Translation]]


class LocalizePipeline(Pipeline[LocalizeWork, PendingText, list[Translation]]):
    """A chunk has one target, and takes the steps of that target's ``TranslatePipeline``."""

    kind, model_stage, unit = "localize", "translate", "rows"
    work_type, item_type, result_type = LocalizeWork, PendingText, list[Translation]
    plan_types = TranslatePipeline.plan_types

    @property
    def features(self) -> FeatureSpace | None:
        return next((each.work.model.features for each in self.work.targets if each.work.model.features), None)

    @property
    def runtime(self) -> Runtime:
        return self.work.targets[0].work.model.runtime

    def split(self, items: Iterable[PendingText]) -> Iterator[list[PendingText]]:
        for target, group in groupby(items, lambda text: text.target):
            texts, ahead = tee(group)
            for rows in self._translator(target).split(text.row for text in ahead):
                yield [next(texts) for _ in rows]

    def must_wait(self, chunk: Texts, in_flight: Iterable[Texts]) -> bool:
        """Or two workers would each extract a photo, for two languages."""
        paths = {text.row.photo.path for text in chunk.items if text.row.photo}
        return any(each.state == "extract" and not paths.isdisjoint(each.plan.wanted.values()) for each in in_flight)

    def prepare(self, chunk: Texts) -> Texts:
        translator, rows = self._as_rows(chunk)
        return _as_texts(translator.prepare(rows), chunk)

    def extract_request(self, chunk: Texts) -> ExtractRequest:
        translator, rows = self._as_rows(chunk)
        return translator.extract_request(rows)

    def check_records(self, chunk: Texts, extracted: Mapping[str, Extracted]) -> None:
        translator, rows = self._as_rows(chunk)
        translator.check_records(rows, extracted)

    def commit_records(self, chunk: Texts, extracted: Mapping[str, Extracted]) -> Texts:
        translator, rows = self._as_rows(chunk)
        return _as_texts(translator.commit_records(rows, extracted), chunk)

    def translate_request(self, chunk: Texts) -> TranslateInput:
        translator, rows = self._as_rows(chunk)
        return translator.translate_request(rows)

    def commit_translations(self, chunk: Texts, done: Sequence[Translation]) -> Texts:
        translator, rows = self._as_rows(chunk)
        chunk = _as_texts(translator.commit_translations(rows, done), chunk)
        self.remember(chunk.job, zip(chunk.items, chunk.result or (), strict=True))
        return chunk

    def remember(self, job: str, made: Iterable[tuple[PendingText, Translation]]) -> None:
        with Memory(self.settings) as memory:
            memory.remember(self._entry(job, text, each) for text, each in made)

    def failures(self, chunk: Texts, start: int) -> Iterator[Failure]:
        pairs = zip(chunk.items, chunk.result or (), strict=False)
        return (Failure(image=text.label, error=each.error) for text, each in pairs if each.error)

    def result(self, chunks: Iterable[Texts], report: TrainReport | None, state: str) -> LocalizeResult:
        job, usage = "", Usage()
        for chunk in chunks:
            job, usage = chunk.job, sum((each.usage for each in chunk.result or () if each.usage), usage)
        return LocalizeResult(self.settings, self.work, job, state, usage if self.work.targets[0].work.llm else None)

    def _translator(self, target: int) -> TranslatePipeline:
        return TranslatePipeline(self.settings, self.work.targets[target].work)

    def _as_rows(self, chunk: Chunk[Any, list[Translation]]) -> tuple[TranslatePipeline, Rows]:
        return self._translator(chunk.items[0].target), replace(chunk, items=[text.row for text in chunk.items])

    def _entry(self, job: str, text: PendingText, made: Translation) -> MemoryEntry:
        target, photo = self.work.targets[text.target], text.row.photo.name if text.row.photo else ""
        model = target.work.model
        return MemoryEntry(
            *(text.key, model.source_language, target.language, made.engine or model.name, text.row.source, photo),
            *(made.text, made.score, made.flags, made.error),
            *(text.sentence, _senses(made), f"{job} {text.segment}", self.work.uploads is not None),
        )


def _senses(made: Translation) -> str:
    chosen = {
        f"{each.word.lower()}#{each.occurrence}": each.sense
        + "!" * (each.by == "photo" or each.sense.startswith(("male ", "female ")))
        for each in made.choices or ()
        if each.sense
    }
    return json.dumps(chosen, sort_keys=True)


def _as_texts(rows: Chunk[Any, list[Translation]], texts: Texts) -> Texts:
    return replace(rows, items=texts.items)
