"""A model under test, with the photos of a set of rows. It translates no input twice."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from vlmt import services
from vlmt.executors.inline import InlineExecutor
from vlmt_common.errors import VlmtError
from vlmt_common.messages import ROWS_PER_CHUNK, Located, Row, TranslateWork, chunked
from vlmt_common.settings import Settings
from vlmt_common.siglip import is_siglip
from vlmt_common.store.lookup import fetch
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace
from vlmt_common.store.stores import Stores

OnProgress = Callable[[str, int, int], None]  # what is being done, how much of it is, and how much there is
Input = tuple[str, str]  # a sentence and its record's digest, which is empty for no photo


def locate(
    settings: Settings, space: FeatureSpace, rows: Sequence[Row], on_progress: OnProgress
) -> list[Located | None]:
    """Each record is read once here, so that a damaged one counts as an unusable photo before any long work."""
    stores, executor = Stores(settings, space), InlineExecutor(settings)
    found: list[Located | None] = []
    for chunk in chunked(rows, ROWS_PER_CHUNK):
        photos = executor.locate(space, chunk)
        records = fetch(stores, [row.photo for row in chunk], photos)
        found += [Located(error=e) if isinstance(e, str) else photo for photo, e in zip(photos, records, strict=True)]
        on_progress("Finding photos", len(found), len(rows))
    return found


def wrong_rows(photos: Sequence[str | None], seed: int) -> list[int | None] | None:
    """For each row with a photo, a row with another one. ``None`` where there are not two photos to swap."""
    row_of = {photo: index for index, photo in enumerate(photos) if photo}
    if len(row_of) < 2:
        return None
    ring = random.Random(seed).sample(list(row_of), len(row_of))
    following = dict(zip(ring, [*ring[1:], ring[0]], strict=True))
    return [row_of[following[photo]] if photo else None for photo in photos]


@dataclass
class ModelUnderTest:
    settings: Settings
    work: TranslateWork
    photos: Sequence[Located | None]  # one a row
    on_progress: OnProgress
    known: dict[Input, str] = field(default_factory=dict)
    on_chunk: Callable[[], None] = lambda: None  # called when ``known`` has grown

    def translate(self, sentences: Sequence[str], photo_rows: Sequence[int | None]) -> list[str]:
        """Each sentence's translation, with the photo of the row that is given for it."""
        inputs = [(text, self._digest(row)) for text, row in zip(sentences, photo_rows, strict=True)]
        # Like inputs go together, so that little of a batch is padding.
        pending = sorted(set(inputs) - self.known.keys(), key=lambda each: (bool(each[1]), len(each[0]), each))
        done = 0
        for chunk in chunked(pending, ROWS_PER_CHUNK):
            self.on_progress(f"Translating with {self.work.model.name}", done, len(pending))
            rows, records = [Row(source=text) for text, _ in chunk], self._records([digest for _, digest in chunk])
            for each, result in zip(chunk, services.translate(self.settings, self.work, rows, records), strict=True):
                if result.error:
                    raise VlmtError(f"'{each[0][:60]}' could not be translated, so no score is given: {result.error}")
                self.known[each] = " ".join(result.text.split())
            done += len(chunk)
            self.on_chunk()
        return [self.known[each] for each in inputs]

    def log_probabilities(
        self, sentences: Sequence[str], photo_rows: Sequence[int | None], targets: Sequence[str]
    ) -> list[float]:
        """The mean log-probability of a token of each target."""
        inputs = list(zip(sentences, map(self._digest, photo_rows), targets, strict=True))
        translator, pending = services.translator(self.settings, self.work.model), sorted(set(inputs))
        found: list[float] = []
        for chunk in chunked(pending, ROWS_PER_CHUNK):
            self.on_progress(f"Scoring with {self.work.model.name}", len(found), len(pending))
            texts, digests, wanted = zip(*chunk, strict=True)
            records = self._records(digests)
            rewriters = services.rewriters_for(
                translator, self.work.options, [Row(source=each) for each in texts], records
            )
            sources = [rewrite(text) if rewrite else text for rewrite, text in zip(rewriters, texts, strict=True)]
            found += translator.log_probabilities(sources, records, wanted)
        scores = dict(zip(pending, found, strict=True))
        return [scores[each] for each in inputs]

    def _digest(self, row: int | None) -> str:
        photo = None if row is None or self.work.model.features is None else self.photos[row]
        return (photo and photo.digest) or ""

    def _records(self, digests: Sequence[str]) -> list[Record | None]:
        if self.work.model.features is None:
            return [None] * len(digests)
        stores = Stores(self.settings, self.work.model.features)
        return [stores.get(digest) if digest else None for digest in digests]


def _without_photos(work: TranslateWork) -> TranslateWork:
    """A backbone is a baseline for a model of other features, so it gets no senses that this model lacks."""
    return work.model_copy(update={"model": work.model.model_copy(update={"features": None})})


@dataclass(frozen=True)
class Comparison:
    """Several models before the same rows."""

    models: list[ModelUnderTest]
    photos: list[str | None]  # tells each row's photo from the others; None unless every model can have it
    errors: list[str]  # one for each row whose photo cannot be used

    @classmethod
    def of(
        cls, settings: Settings, works: Sequence[TranslateWork], rows: Sequence[Row], on_progress: OnProgress
    ) -> Comparison:
        if any(work.model.folder and not is_siglip(work.model.features) for work in works):
            works = [_without_photos(work) if work.model.folder is None else work for work in works]
        spaces = {space.signature: space for work in works if (space := work.model.features)}
        located = {name: locate(settings, space, rows, on_progress) for name, space in spaces.items()}
        photos, errors = [], []
        for index, row in enumerate(rows):
            found = [photo for each in located.values() if (photo := each[index])]
            error = next((photo.error for photo in found if photo.error), None)
            errors += [error] if error else []
            photos.append(None if error or not row.photo else found[0].digest if found else row.photo.name)
        if errors and not any(photos):
            if not any(work.model.folder for work in works):  # the ids are of features that no backbone reads
                return cls.of(settings, [*map(_without_photos, works)], rows, on_progress)
            raise VlmtError(f"None of the {len(errors)} photos can be used. {errors[0]}")
        models = [
            ModelUnderTest(
                settings, work, located[space.signature] if (space := work.model.features) else [], on_progress
            )
            for work in works
        ]
        return cls(models, photos, errors)
