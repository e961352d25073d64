"""The Python API. Like the commands, it submits a job and waits where there is a broker, and otherwise works here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from typing_extensions import TypedDict, Unpack

from vlmt import plans, services
from vlmt.executors import Executor, OnUpdate, Update, log_messages
from vlmt.executors.celery import CeleryExecutor
from vlmt.executors.inline import InlineExecutor
from vlmt.formats import open_captions
from vlmt.formats.glossary import DraftTerm
from vlmt.localization.glossary_draft import draft_glossary
from vlmt.localization.planning import fetch_photos, localize_job, localize_work, plan_job
from vlmt.localization.writing import LocalizeReport, write_files
from vlmt.memory.corrections import Correction, history, revert
from vlmt.memory.edits import take_all_edits
from vlmt.memory.review import ReviewPage, ReviewRow, correct, review_page
from vlmt.output_options import OutputOptions
from vlmt.plans import AnyPath
from vlmt.python_captions import Caption as Caption
from vlmt.python_captions import Photo, caption_rows
from vlmt.regions import find_image
from vlmt.stores import all_ids, chosen_stores
from vlmt_common.errors import VlmtError
from vlmt_common.jobs.client import Jobs, connect
from vlmt_common.jobs.ledger import active_job_ids
from vlmt_common.jobs.messages import JobStatus
from vlmt_common.languages import language_code, language_tag
from vlmt_common.memory import Memory
from vlmt_common.messages import Failure, Formality, IngestReport, Row, Scores, TrainReport, Translation
from vlmt_common.pipelines.base import JobInput
from vlmt_common.pipelines.localize import LocalizeResult
from vlmt_common.senses import Choice as Choice
from vlmt_common.settings import Settings
from vlmt_common.store.feature_store import named_store
from vlmt_common.store.photo_files import find_photos
from vlmt_common.store.record import Record
from vlmt_common.value import Value

T = TypeVar("T")


# A path is a caption file. An item is a Caption, a string, a tuple or a dict; a data frame gives its rows.
Captions = Iterable[Any] | os.PathLike[str]
Images = AnyPath | Iterable[Any]  # a folder or a zip, or a photo for each caption


class FeatureOptions(TypedDict, total=False):
    store: str
    detector: str
    weights: AnyPath
    labels: AnyPath
    size: int


class IngestOptions(FeatureOptions, total=False):
    replace: bool


class LlmOptions(TypedDict, total=False):
    llm: str
    llm_model: str
    llm_for: Literal["all", "flagged"]
    llm_photos: bool
    llm_requests: int
    llm_timeout: float


class TranslateOptions(LlmOptions, total=False):
    to: str
    source: str
    model: AnyPath
    store: str
    beam: int
    alternatives: int
    length_penalty: float
    guidance: float
    glossary: Mapping[str, str]
    lexicon: AnyPath
    phrasebook: AnyPath
    formality: Formality
    senses: Mapping[str, str]
    guess_gender: bool
    explain: bool


class LocalizeOptions(LlmOptions, total=False):
    columns: str | Sequence[str]
    image_column: str | None
    images: AnyPath | Sequence[AnyPath]  # folders or zips
    download_photos: bool
    allow_private_addresses: bool
    encoding: str | None
    source: str | None
    model: AnyPath | None
    glossary: Mapping[str, str] | AnyPath | None
    lexicon: AnyPath | None
    phrasebook: AnyPath | None
    formality: Formality
    senses: Mapping[str, str]
    guess_gender: bool
    beam: int
    length_penalty: float
    guidance: float


class TermsOptions(LlmOptions, total=False):
    top: int
    columns: str | Sequence[str]
    encoding: str | None
    model: AnyPath | None
    glossary: Mapping[str, str] | AnyPath | None  # whose terms are left out


class TrainOptions(FeatureOptions, total=False):
    to: str
    source: str
    backbone: AnyPath
    init: AnyPath
    recipe: str
    config: AnyPath
    overrides: Mapping[str, Any]
    text_only: bool
    replace: bool
    licence: str


class Job(Generic[T]):
    """Work that goes on whether or not this process does. ``Client.job(id)`` finds it again."""

    def __init__(self, jobs: Jobs, id: str) -> None:
        self._jobs, self.id = jobs, id

    def status(self) -> JobStatus:
        return self._jobs.status(self.id)

    def wait(self, timeout: float | None = None) -> T:
        """What the blocking call would have returned. Raises ``TimeoutError`` after ``timeout`` seconds."""
        result = CeleryExecutor(self._jobs).result(self.id, log_messages, timeout)
        return _finished(self._jobs.pipeline(self.id).collect(result))

    def follow(self, on_update: OnUpdate) -> JobStatus:
        return CeleryExecutor(self._jobs).follow(self.id, on_update)

    def result(self) -> Any:
        """What has been done so far, as ``Client.run`` gives it."""
        return self._jobs.result(self.id)

    def write_files(self) -> LocalizeReport:
        """Of a localize job, ended or not: write its files again, with all that is translated or corrected by now."""
        if not isinstance(result := self.result(), LocalizeResult):
            raise VlmtError(f"Job {self.id} is to {self.status().kind}, not to localize.")
        return write_files(result)

    def failures(self) -> Iterator[Failure]:
        return self._jobs.failures(self.id)

    def cancel(self) -> None:
        self._jobs.cancel(self.id)

    def retry(self) -> None:
        self._jobs.retry(self.id)


class Client:
    """One home. Each argument defaults to its ``VLMT_*`` variable. The options are those of the commands."""

    def __init__(
        self,
        home: AnyPath | None = None,
        *,
        broker_url: str | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> None:
        self.settings = Settings.load(home, broker_url, device, precision)
        self._executor: Executor | None = None

    @classmethod
    def using(cls, settings: Settings, executor: Executor | None = None) -> Client:
        """For the commands and the server, which have their settings already and may have chosen an executor."""
        client = cls.__new__(cls)
        client.settings, client._executor = settings, executor
        return client

    def executor(self) -> Executor:
        """Chosen anew for each call, since workers come and go."""
        if self._executor:
            return self._executor
        return CeleryExecutor(jobs) if (jobs := connect(self.settings)) else InlineExecutor(self.settings)

    def run(self, job: JobInput, on_update: OnUpdate | None = None) -> Any:
        """Work of any kind, to its pipeline's result. Every call below, command and route comes through here."""
        return self.executor().run(job, on_update or log_messages)

    def submit(self, job: JobInput) -> Job[Any]:
        return self.job(self.executor().submit(job))

    def ingest(self, *paths: AnyPath, **options: Unpack[IngestOptions]) -> IngestReport:
        """Extract the regions of photos, given as files or folders."""
        return self.run(self._ingestion(paths, options))

    def translate(self, text: str, image: Photo | None = None, **options: Unpack[TranslateOptions]) -> Translation:
        return self.translate_many([Caption(text, image)], **options)[0]

    def translate_many(
        self, captions: Captions, images: Images | None = None, **options: Unpack[TranslateOptions]
    ) -> list[Translation]:
        """One translation a caption, in order. One that fails has an ``error``, and the others are done."""
        return [translation for _, translation in self.run(self._translation(captions, images, options))]

    def localize(
        self, *paths: AnyPath, to: str | Sequence[str], output: AnyPath, **options: Unpack[LocalizeOptions]
    ) -> LocalizeReport:
        """Write each file, or each file of a folder, to ``output/LANG/``, and ``output/review.csv``."""
        work = localize_work(self.settings, paths, to, output, **options)
        fetch_photos(self.settings, work)
        for earlier in self.running(work):
            earlier.follow(log_messages)
        return _finished(self.run(plan_job(self.settings, work)[0]))

    def terms(self, *paths: AnyPath, to: str, **options: Unpack[TermsOptions]) -> list[DraftTerm]:
        """The files' own terms for a glossary, the most used first."""
        return draft_glossary(self.settings, self.run, paths, to, **options)

    def review(
        self, output: AnyPath, offset: int = 0, limit: int = 100, *, language: str | None = None, flagged: bool = False
    ) -> ReviewPage:
        """The sentences that were last written below ``output``, each once. ``flagged`` leaves out the others."""
        with Memory(self.settings) as memory:
            return review_page(memory, Path(output), offset, limit, language and language_tag(language), flagged)

    def correct(self, output: AnyPath, id: str, translation: str) -> ReviewRow:
        """Keep a person's translation of one row of ``review``. It is in the files once they are written again."""
        with Memory(self.settings) as memory:
            return correct(memory, Path(output), id, translation)

    def approve(self, output: AnyPath, id: str) -> ReviewRow:
        """Keep one row of ``review`` as it stands. It is not listed again, and no model changes it."""
        with Memory(self.settings) as memory:
            return correct(memory, Path(output), id, None)

    def history(self, text: str | None = None, *, language: str | None = None) -> list[Correction]:
        """Every correction and approval, oldest first. ``text`` is a part of the source or the translation."""
        with Memory(self.settings) as memory:
            take_all_edits(memory)
            return list(history(memory, language, text))

    def revert(self, edit: int) -> None:
        """Undo the corrections of ``history`` that have this ``edit``. The files follow when they are written again."""
        with Memory(self.settings) as memory:
            revert(memory, edit)

    def train(
        self,
        train: Captions,
        valid: Captions,
        name: str,
        images: Images | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainReport:
        return self.run(self._training(train, valid, name, images, dict(options)))

    def submit_ingest(self, *paths: AnyPath, **options: Unpack[IngestOptions]) -> Job[IngestReport]:
        return self.submit(self._ingestion(paths, options))

    def submit_translate(
        self, captions: Captions, images: Images | None = None, **options: Unpack[TranslateOptions]
    ) -> Job[list[Translation]]:
        return self.submit(self._translation(captions, images, options))

    def submit_localize(
        self, *paths: AnyPath, to: str | Sequence[str], output: AnyPath, **options: Unpack[LocalizeOptions]
    ) -> Job[LocalizeReport]:
        """The job fills the memory, and its ``wait`` writes the files."""
        return self.submit(localize_job(self.settings, paths, to, output, **options))

    def submit_train(
        self,
        train: Captions,
        valid: Captions,
        name: str,
        images: Images | None = None,
        **options: Unpack[TrainOptions],
    ) -> Job[TrainReport]:
        return self.submit(self._training(train, valid, name, images, dict(options)))

    def job(self, id: str) -> Job[Any]:
        return Job(Jobs(self.settings), id)

    def running(self, work: Value) -> Iterator[Job[Any]]:
        """The workers' jobs of this very work, such as one whose command was killed. Waiting saves doing it twice."""
        for id in active_job_ids(self.settings) if isinstance(self.executor(), CeleryExecutor) else ():
            with suppress(VlmtError):  # a later version's, or just pruned
                if Jobs(self.settings).pipeline(id).work == work:
                    yield self.job(id)

    def image_ids(self, store: str | None = None) -> Iterator[str]:
        """The ids of one store, or of all."""
        return all_ids(chosen_stores(self.settings, store))

    def record(self, image_id: str, store: str | None = None) -> Record:
        """A photo's regions as NumPy arrays. ``labels`` gives the words for its class and attribute ids."""
        found, alias = find_image(self.settings, image_id, store)
        return found.get(alias.digest)

    def labels(self, store: str | None = None) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """A store's class names and attribute names, by id."""
        space = named_store(self.settings, store or "").space
        return space.classes or (), space.attributes or ()

    def _ingestion(self, paths: Sequence[AnyPath], options: IngestOptions) -> JobInput:
        return JobInput(plans.ingest_work(self.settings, **options), find_photos(paths))

    def _translation(self, captions: Captions, images: Images | None, options: TranslateOptions) -> JobInput:
        work = plans.translate_work(self.settings, **options)
        inputs = tuple(plans.absolute([captions])) if isinstance(captions, os.PathLike) else ()
        note = OutputOptions(inputs=inputs).model_dump(mode="json")
        rows, folders = self._rows(captions, images)
        return JobInput(work, rows, photo_folders=folders, note=note)

    def _training(
        self, train: Captions, valid: Captions, name: str, images: Images | None, options: dict[str, Any]
    ) -> JobInput:
        base = plans.base_model(
            self.settings, *(options.pop(key, None) for key in ("to", "source", "backbone", "init"))
        )
        if not isinstance(images, str | os.PathLike | None):
            raise VlmtError("For training, 'images' is a folder or a zip: give each caption its own photo instead.")
        (rows, folders), (valid_rows, valid_folders) = (self._rows(part, images, True) for part in (train, valid))
        rows, valid_rows = list(rows), list(valid_rows)
        work = plans.train_work(self.settings, name, base, any(row.photo for row in rows), **options)
        return JobInput(work, rows, valid_rows, folders, valid_photo_folders=valid_folders)

    def _rows(
        self, captions: Captions, images: Images | None, targets: bool = False
    ) -> tuple[Iterable[Row], list[str]]:
        """With the folders where a job looks again for a missing photo."""
        folders, photos = [], None
        if isinstance(images, str | os.PathLike):
            folders = plans.image_folders(self.settings, [images]) if os.path.isfile(images) else [Path(images)]
        else:
            photos = images
        if not isinstance(captions, os.PathLike):
            folders.append(Path.cwd())
            return caption_rows(captions, photos, folders, self.settings.cache / "photos"), plans.absolute(folders)
        if photos is not None:
            raise VlmtError("A caption file names its own photos: give 'images' the folder or zip that holds them.")
        rows = open_captions(Path(captions), images=folders, need_target=targets).rows
        return rows, plans.photo_folders(captions, folders)


def score(hypotheses: Sequence[str], references: Sequence[str], language: str, *, meteor: bool = False) -> Scores:
    """BLEU, Multi30k's BLEU and chrF of untokenised text, and METEOR on request."""
    return services.score(hypotheses, references, language_code(language), meteor=meteor)


def _finished(result: Any) -> Any:
    """Files are written by whoever asked for them, as workers may not reach them."""
    if isinstance(result, LocalizeResult):
        result = write_files(result)
        log_messages(Update(0, messages=result.warnings))
    return result
