"""Writing the files and ``review.csv`` from the memory."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from vlmt.formats import Segment
from vlmt.localization.joining import joined, unfit_uses
from vlmt.localization.photos import PhotoFinder
from vlmt.localization.replacing import check_replaceable, draft_of, put_in_place
from vlmt.localization.texts import FileTexts, Keys, Text, output_file, output_files
from vlmt.localization.unchanged import FileReport, Stamp, settings_hash, wording_options
from vlmt.memory.edits import take_edits
from vlmt.memory.output_edits import Inspected
from vlmt.memory.outputs import Origin, Use, WrittenText, forget_missing_outputs, mark_written, record_output
from vlmt.memory.review import UNFLAGGED, list_unapplied
from vlmt.memory.review_file import REVIEW_FILE, write_review
from vlmt.memory.scratch import Scratch
from vlmt_common.errors import StoreWriteError, Surface, VlmtError, spelled_field
from vlmt_common.files import file_digest, locked_folder
from vlmt_common.memory import Memory
from vlmt_common.messages import FLAG_REASONS, Usage
from vlmt_common.pipelines.localize import LocalizeResult, SourceFile
from vlmt_common.value import Value

_NO_PHOTOS = "Some texts were translated without the photos that they name, and are flagged no_photo: {}."
_GIVE_PHOTOS: dict[Surface, str] = {
    "command": "give the photos with --images, or fetch addresses with --download-photos",
    "python": "give the photos as 'images', or fetch addresses with download_photos=True",
    "http": "upload the file again with its `photos`",
}
_LEFT_OUT = "The last run for {} had {}, and this one has not. If that was not meant, run again as before."
STOOD_IN = "Some sentences are the built-in model's, and are flagged llm_failed. The next run asks for them again."


class FailedItem(Value):
    item: str  # a file, a place in one, or a photo
    error: str


class LocalizeReport(Value):
    """The counts are of texts, once for each language."""

    translated: int  # a sentence of it was sent to a model
    reused: int  # taken from the memory, where a repeat within the run comes from too
    corrected: int  # a sentence of it is a person's
    review: int  # a sentence of it is flagged. An edit that was not applied counts too.
    failed: list[FailedItem]
    files: list[str]  # those written
    warnings: list[str]
    exports: list[str] = []  # for each shop's export that was recognised, a sentence on what was taken from it
    approved: float  # the share of the source's characters whose translation people wrote or approved
    usage: Usage | None = None  # of a language model


def write_files(result: LocalizeResult, output: str | None = None, surface: Surface = "python") -> LocalizeReport:
    """``output`` is another folder than the job's own."""
    folder = Path(output or result.work.output).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with locked_folder(folder), Memory(result.settings) as memory:
        writer = _Writer(memory, replace(result, work=result.work.model_copy(update={"output": str(folder)})), surface)
        writer.write_all(folder)
    counts = writer.counts
    counts["translated"] += counts["translated and corrected"]
    return LocalizeReport(
        **{name: counts[name] for name in ("translated", "reused", "corrected", "review")},
        failed=[FailedItem(item=item, error=error) for item, error in writer.failed],
        files=writer.files,
        warnings=list(writer.warnings),
        exports=[file.export for file in result.work.files if file.export],
        approved=counts["people's characters"] / (counts["characters"] or 1),
        usage=result.usage,
    )


class _Writer:
    def __init__(self, memory: Memory, result: LocalizeResult, surface: Surface) -> None:
        self._surface: Surface = surface
        self._memory, self._work, self._job = memory, result.work, result.job
        self._photos = PhotoFinder(result.settings, memory, result.work)
        self._absent = (
            "The text or its photo has changed since the run began: run it again."
            if result.state == "done"
            else f"Not translated: the job's state is '{result.state}'."
        )
        self.counts: Counter[str] = Counter()
        self.files: list[str] = []
        self._has_failed = False  # anything of the file in hand
        # Dicts keep each once, in order: a fault is usually the same in every language.
        self.failed: dict[tuple[str, str], None] = dict.fromkeys(result.work.without_model.items())
        self.warnings: dict[str, None] = dict.fromkeys(result.work.warnings)

    def write_all(self, folder: Path) -> None:
        memory, work, review = self._memory, self._work, folder / REVIEW_FILE
        inspected = take_edits(memory, folder, output_files(work))  # there may be new ones since the job was planned
        hashed = settings_hash(work)
        for target, keys in enumerate(map(Keys, work.targets)):
            for file in work.files:
                with self._failing_as(file.name):
                    self._write_if_changed(Stamp(memory, work, hashed, file, target), file, keys, inspected)
        forget_missing_outputs(memory, folder)
        if unapplied := list_unapplied(memory, folder):
            self.counts["review"] += unapplied
            self.warnings[f"Edits that were not applied: {unapplied:,}. {review} lists them first."] = None
        with self._failing_as(REVIEW_FILE), draft_of(review) as draft:
            with draft.open("wb") as content:
                write_review(memory, folder, content)
            check_replaceable(memory, review, inspected.get(review), digest := file_digest(draft))
            put_in_place(draft, review)
            memory.insert("reviews", [(str(folder), digest)])

    def _write_if_changed(self, stamp: Stamp, file: SourceFile, keys: Keys, inspected: dict[Path, Inspected]) -> None:
        path = output_file(self._work, file, keys.target).path
        if report := stamp.last_report(self._photos):
            self.counts.update(report.counts)
            self.warnings |= dict.fromkeys(report.warnings)
        else:
            counts, warnings, self._has_failed = self.counts.copy(), self.warnings, False
            self.warnings = {}
            earlier = stamp.last_wording()  # writing the file clears it
            try:
                with Scratch() as scratch, draft_of(path) as draft:
                    texts = FileTexts(self._memory, self._photos, scratch, self._work, file, keys)
                    self._write(texts, scratch, draft, inspected.get(path))
            finally:
                own, self.warnings = [*self.warnings], warnings | self.warnings
            counts, wording = self.counts - counts, wording_options(keys.target.work.options)
            counts["corrected"] += counts.pop("translated and corrected", 0)
            counts["reused"] += counts.pop("translated", 0)
            stamp.keep(FileReport(counts=counts, warnings=own, wording=wording), self._has_failed)
            self._warn_of_left_out(keys.target.folder, earlier, wording)
        self.files.append(str(path))

    def _warn_of_left_out(self, language: str, earlier: dict[str, str], now: dict[str, str]) -> None:
        left_out = [spelled_field(name, value, self._surface) for name, value in earlier.items() if name not in now]
        if left_out and not self._work.uploads:  # an upload's options stay with its job
            self.warnings[_LEFT_OUT.format(language, " and ".join(left_out))] = None

    def _fail(self, item: str, error: str | None) -> None:
        self.failed[item, error or ""], self._has_failed = None, True

    @contextmanager
    def _failing_as(self, item: str) -> Iterator[None]:
        try:
            yield
        except StoreWriteError:
            raise
        except (VlmtError, OSError) as error:
            self._fail(item, error.worded(self._surface) if isinstance(error, VlmtError) else str(error))

    def _write(self, texts: FileTexts, scratch: Scratch, draft: Path, seen: Inspected | None) -> None:
        memory, document, output, positions = self._memory, texts.document, texts.output, count()

        def translate(segment: Segment) -> str:
            text, position = texts.look_up(segment), next(positions)
            translation, origin, uses = joined(text, position, output.language, self._absent)
            written = WrittenText(position, text.id, segment.key, "", segment.place, segment.text, origin, translation)
            scratch.append([written, uses, self._counted_as(text, origin)])
            return translation

        with draft.open("wb") as file:
            unfit = {(each.key, each.place, each.text): each.error for each in document.write(file, translate)}

        def final() -> Iterator[tuple[WrittenText, list[Use], str]]:
            for row, own, counted in scratch:
                text, uses = WrittenText._make(row), list(map(Use._make, own))
                if error := unfit.get((text.key, text.place, text.source)):
                    text, counted = text._replace(origin="none", shown=""), ""
                    uses = unfit_uses(uses, error)
                yield text, uses, counted

        digest, name = file_digest(draft), output.path.relative_to(output.folder).as_posix()
        content = hashlib.sha256(digest.encode())
        for text, uses, counted in final():
            content.update(repr((text, uses)).encode())
            self._count(f"{name}, {text.place}", uses, counted)
        self.warnings |= dict.fromkeys(document.warnings)
        sql = "SELECT skeleton FROM outputs JOIN versions ON number = version WHERE outputs.path = ? AND content = ?"
        if unchanged := memory.one(sql, str(output.path), content.hexdigest()):
            check_replaceable(memory, output.path, seen, digest, skeleton := unchanged[0])
        else:
            with Scratch() as shown:  # a format may respell what it writes
                for segment in (segments := document.read_back(draft)):
                    shown.append((segment.row, segment.translation or ""))
                check_replaceable(memory, output.path, seen, digest, skeleton := segments.skeleton())
                # In a document, a translation can be no segment any more, or two. Order then says nothing.
                read = iter(shown) if len(shown) == len(scratch) else None
                rows = (_as_read(text, next(read) if read else None) for text, _, _ in final())
                all_uses = (use for _, uses, _ in final() for use in uses)
                record_output(memory, output, digest, skeleton, rows, all_uses)
        if not output.path.is_file() or (present := file_digest(output.path)) != digest:
            if seen and output.path.is_file() and present != seen.digest:  # recording took a while
                check_replaceable(memory, output.path, seen, digest, skeleton)
            put_in_place(draft, output.path)
        mark_written(memory, output.path, content.hexdigest())

    def _counted_as(self, text: Text, origin: Origin) -> str:
        """Its photo's troubles are noted on the way."""
        photo, entries = text.photo, [each.entry for each in text.sentences if each.entry and not each.correction]
        if entries and (error := next((e.error for e in entries if e.score is not None and e.error), None)):
            self._fail(photo.name, error)
        elif entries and photo.failed:
            self._fail(photo.name, photo.error)
        elif entries and photo.name and not photo.digest and any(each.needs_photo for each in text.sentences):
            without = _NO_PHOTOS.format(_GIVE_PHOTOS[self._surface])
            self.warnings[without if photo.error else FLAG_REASONS["photo_ignored"]] = None
        if any("llm_failed" in each.flags for each in entries):
            self.warnings[STOOD_IN], self._has_failed = None, True
        if origin in ("file", "none"):
            return ""
        is_corrected = any(each.correction for each in text.sentences)
        if self._job and any(each.asked in (f"{self._job} {text.id}", f"{self._job} ") for each in entries):
            return "translated and corrected" if is_corrected else "translated"
        return "corrected" if is_corrected else "reused"

    def _count(self, item: str, uses: list[Use], counted: str) -> None:
        self.counts[counted] += 1
        self.counts["review"] += any(each.rank < UNFLAGGED for each in uses)
        for use in uses:
            self.counts["characters"] += len(use.source)
            self.counts["people's characters"] += len(use.source) * (use.origin == "person")
            if use.rank < 0:
                self._fail(item, use.error)


def _as_read(text: WrittenText, read: tuple[str, str] | None) -> WrittenText:
    row, shown = read or ("", text.shown or text.source)
    return text._replace(row=row, shown=shown)
