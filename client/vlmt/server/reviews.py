"""The uploaded files that are under review, and what a reviewer does with one."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from vlmt import services
from vlmt.formats.segment import trimmed
from vlmt.memory.corrections import How, revert, text_checksum
from vlmt.memory.outputs import Use
from vlmt.memory.review import UNFLAGGED, checked_translation, reason_for
from vlmt.review.listing import Entry, Listing, Place
from vlmt.review.marks import Marks, check_codes, without_tags
from vlmt.review.outputs import LiveOutputs
from vlmt.review.senses import unsure_words, word_senses
from vlmt.server import limits
from vlmt.server.documents import Documents
from vlmt.server.review_schemas import CorrectionRequest, ReviewedRow
from vlmt.server.uploaded_document import UploadedDocument
from vlmt_common.errors import HttpError, VlmtError
from vlmt_common.languages import language_code
from vlmt_common.memory import Memory
from vlmt_common.pipelines.base import JobInput
from vlmt_common.settings import Settings

_ROW_ID = re.compile(r"(?P<language>[\w-]+)\.(?P<file>[0-9]{1,6})\.(?P<position>[0-9]{1,9})\.(?P<checksum>\w{8})")
_CONTEXT_CHARACTERS = 120  # on each side of a sentence
_TEXT_IS_LEFT = "Another sentence of its text has no translation, so the whole text stays as it was."

Run = Callable[[JobInput], object]


class _Kept(NamedTuple):
    job: str | None
    outputs: dict[str, LiveOutputs]
    listing: Listing


class Found(NamedTuple):
    entry: Entry
    file: int
    use: Use  # the place that the id names


class Reviews:
    """The last few stay in memory, each with its file as it was read."""

    def __init__(self, settings: Settings, documents: Documents) -> None:
        self._settings, self._documents = settings, documents
        self._kept: dict[str, _Kept] = {}  # by document
        self._guard = threading.Lock()

    @contextmanager
    def opened(self, id: str, run: Run) -> Iterator[Review]:
        """For one request at a time, with every correction that reaches the file, wherever it was made."""
        with self._documents.locked(id, started=True) as document:
            if not self._documents.describe(id).finished:
                self._documents.write(id)
                document = self._documents.get(id)
            kept = self._of(id, document)
            with Memory(self._settings) as memory:
                review = Review(memory, document, kept.outputs, kept.listing, run)
                try:
                    review.catch_up()
                    yield review
                finally:
                    review.update_record()

    def catch_up(self, id: str, run: Run) -> None:
        """So that its files are written again if a correction in another reaches them."""
        with self.opened(id, run):
            pass

    def forget(self, id: str) -> _Kept | None:
        with self._guard:
            return self._kept.pop(id, None)

    def _of(self, id: str, document: UploadedDocument) -> _Kept:
        if not (kept := self.forget(id)) or kept.job != document.record.job:
            work = self._documents.work(document)
            outputs = {each.language: LiveOutputs(self._settings, work, each) for each in work.targets}
            kept = _Kept(document.record.job, outputs, Listing(outputs, document.folder / "order.json"))
        with self._guard:
            self._kept = dict([*self._kept.items(), (id, kept)][-limits.MAX_OPEN_REVIEWS :])
        return kept


@dataclass(frozen=True)
class Review:
    memory: Memory
    document: UploadedDocument
    outputs: dict[str, LiveOutputs]  # by language
    _listing: Listing
    _run: Run

    @property
    def listing(self) -> Listing:
        self._listing.update(self.memory)
        return self._listing

    def catch_up(self) -> None:
        for output in self.outputs.values():
            output.catch_up(self.memory, self._run)

    def update_record(self) -> None:
        """If review is ahead of the files. The memory says so, which outlasts a crash."""
        record, folder = self.document.record, str(self.document.output.resolve())
        has_changed = sum(each.take_change() for each in self.outputs.values())
        sql = "SELECT 1 FROM outputs JOIN versions ON number = version WHERE folder = ? AND content = '?'"
        if record.written and (has_changed or (not record.is_outdated and self.memory.one(sql, folder))):
            sql = "SELECT DISTINCT version, position FROM outputs CROSS JOIN uses USING (version) WHERE folder = ?"
            [flagged] = self.memory.one(f"SELECT count(*) FROM ({sql} AND rank < {UNFLAGGED})", folder)
            self.document.update(is_outdated=True, written=record.written.model_copy(update={"flagged": flagged}))

    def find(self, id: str) -> Found:
        """By the id of any of its places."""
        parts = _ROW_ID.fullmatch(id)
        output = self.outputs.get(parts["language"]) if parts else None
        if parts and output and (file := int(parts["file"])) < len(output.work.files):
            for use in output.uses_at(self.memory, file, int(parts["position"])):
                if text_checksum(use.source) == parts["checksum"]:
                    return Found(self.listing.entry(parts["language"], use.id), file, use)
        raise HttpError(404, f"{self.document.record.name} has no sentence '{id[:60]}': list its rows again.")

    def correct(self, id: str, asked: CorrectionRequest) -> None:
        entry, file, use = self.find(id)
        marks = Marks(entry.source, shown := next(iter(entry.translations)), use.escaped)
        if asked.translation and asked.text:
            raise VlmtError("Invalid request: give either `translation` or `text`.")
        text = checked_translation(asked.translation or marks.written(asked.text or ""))
        if asked.text is not None and trimmed(asked.text) == marks.translation:
            text = shown
        if [text] == [*entry.translations] and entry.origins == {"person"}:
            return  # it is sent again, as its answer was lost
        _check_version(entry, asked.version)
        if text != shown:
            check_codes(entry.source, text, use.escaped, str if asked.text is None else marks.mark_of)
        self.outputs[entry.language].correct(self.memory, file, use, text)

    def approve(self, id: str, version: str | None) -> None:
        entry = self.find(id).entry
        _check_version(entry, version)
        if not (shown := next(iter(entry.translations))):
            raise VlmtError("There is no translation to approve: write one.")
        self.correct(id, CorrectionRequest(translation=shown))

    def revert(self, id: str, version: str | None) -> None:
        """The latest correction or approval that any of its places has."""
        entry = self.find(id).entry
        _check_version(entry, version)
        if not (latest := self._latest_correction(entry)):
            raise VlmtError("Nobody has corrected or approved this sentence, so there is nothing to revert.")
        revert(self.memory, latest[0], source=latest[1])
        self.catch_up()

    def described(self, entry: Entry, place: Place | None = None) -> ReviewedRow:
        """With the text, product and photo of one of its places, by default the first."""
        output, place = self.outputs[entry.language], place or entry.places[0]
        uses = output.uses_at(self.memory, place.file, place.position)
        use = uses[at := [each.id for each in uses].index(entry.use_id)]
        translation, *others = entry.translations
        marks, words = Marks(entry.source, translation, use.escaped), list(word_senses(output.target, use))
        origin = next(each for each in ("none", "model", "person") if each in entry.origins)
        latest = self._latest_correction(entry) if "person" in entry.origins else None
        languages = language_code(output.target.work.model.source_language), language_code(entry.language)
        doubtful = services.doubtful_words(entry.source, translation, entry.flags, *languages) if entry.flags else []
        is_left = entry.rank >= 0 and {each.origin for each in uses} == {"model", "none"}
        return ReviewedRow(
            id=entry.id,
            version=entry.version,
            language=entry.language,
            place=f"{output.work.files[place.file].name}, " * (len(output.work.files) > 1) + use.place,
            place_id=entry.id_at(place),
            places=len(entry.places),
            product=without_tags(use.product),
            source=entry.source,
            translation=translation,
            source_text=marks.source,
            text=marks.translation,
            other_texts={marks.shown(each): entry.translations[each] for each in others},
            tags=marks.tags,
            before=_plain(uses[:at], is_before=True),
            after=_plain(uses[at + 1 :], is_before=False),
            origin=origin,
            how=latest[2] if latest else None,
            engine=use.engine,
            flags=list(entry.flags),
            reason=reason_for(entry.flags, _TEXT_IS_LEFT if is_left else entry.error),
            is_written=entry.rank >= 0 and not is_left,
            doubtful=doubtful,
            unsure=unsure_words(words, entry.flags),
            words=words,
            photo=use.photo,
            has_photo=bool(use.photo_path),
        )

    def _latest_correction(self, entry: Entry) -> tuple[int, str, How] | None:
        sql = "SELECT edit, source, how FROM corrections WHERE number ="
        sql += " (SELECT max(correction) FROM uses INDEXED BY uses_by_id CROSS JOIN outputs USING (version)"
        sql += " WHERE id = ? AND folder = ?)"
        return self.memory.one(sql, entry.use_id, self.outputs[entry.language].work.output)


def _check_version(entry: Entry, version: str | None) -> None:
    if version not in (None, entry.version):
        now = next(iter(entry.translations))[:300]
        raise HttpError(409, f'This translation has been changed meanwhile, to "{now}": choose between the two.')


def _plain(uses: Sequence[Use], is_before: bool) -> str:
    """The words nearest to the sentence."""
    if len(text := " ".join(without_tags(each.source) for each in uses)) <= _CONTEXT_CHARACTERS:
        return text
    if is_before:
        return f"… {text[-_CONTEXT_CHARACTERS:].split(maxsplit=1)[-1]}"
    return f"{text[:_CONTEXT_CHARACTERS].rsplit(maxsplit=1)[0]} …"
