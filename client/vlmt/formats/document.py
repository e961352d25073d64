"""Any file as segments to translate, and the same file with their translations.

    document = open_document("products.xlsx", columns=["Name", "Description"], image_column="Photo", language="de")
    for segment in document.segments(): ...                    # streams; may be called again
    with atomic_file(output) as file:
        failed = document.write(file, lambda segment: ...)     # a translation, or None to leave the segment
    for segment in document.read_back(output): ...             # what stands there now, in ``translation``

``read_back`` gives the keys of ``segments``, in the same order. A format may respell what it writes (white space,
escapes), so to find a person's corrections, compare with what ``read_back`` gave just after writing. Match by key, and
by order among equal keys. Where the number of segments with a key has changed, their order says nothing: a person may
have added a paragraph, and in HTML and Markdown a translation without a letter is no segment any more.

A bilingual file's segments depend on ``language``, so open a document for each target language.
"""

import codecs
import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from vlmt.formats.cells import cell_slots
from vlmt.formats.limits import MAX_ROW_CHARACTERS
from vlmt.formats.registry import FileFormat, open_input
from vlmt.formats.segment import Edit, ReadOptions, Segment, Slot, UnfitTranslation
from vlmt.formats.selection import Selection, select
from vlmt.formats.table import Table
from vlmt.formats.text import InputFile
from vlmt_common.value import fingerprint

_NOTE = re.compile(r"^# .*|<(?:\w+:)?note\b[^<>]*>[^<>]*")  # a translator's, in PO or XLIFF


def open_document(
    path: str | Path,
    *,
    columns: Sequence[str] = (),
    image_column: str | None = None,
    language: str | None = None,
    encoding: str | None = None,
    name: str | None = None,
    anchors: Sequence[str] = (),
    source_language: str = "en",
) -> "Document":
    """``columns`` and ``image_column`` apply to tables only. ``name`` is what messages call the file."""
    options = ReadOptions(
        tuple(columns), image_column, language, anchors=tuple(anchors), source_language=source_language
    )
    return Document(*open_input(path, encoding, name, photos=True), options)


@dataclass(frozen=True)
class Document:
    """A fault of the whole file raises ``VlmtError`` while it is read; a segment's own is in its ``error``."""

    format: FileFormat
    file: InputFile
    options: ReadOptions

    @property
    def warnings(self) -> list[str]:
        """What reading has passed over so far. Each is also logged, once."""
        return self.file.warnings

    def selections(self) -> list[Selection]:
        """What is taken from each sheet of a table. A file of another kind has none."""
        return select(self.file, self._tables(), self.options) if self.format.kind == "table" else []

    def _tables(self) -> list[Table]:
        return self.format.module.tables(self.file, self.options.columns or ("source",))

    def segments(self) -> Iterator[Segment]:
        for slot in self.slots():
            yield from slot.segments

    def write(self, output: IO[bytes], translate: Callable[[Segment], str | None]) -> list[Segment]:
        """Write the file with its translations, and return the segments that could not take theirs, with ``error``.

        ``translate`` is called for every segment, in order. Its answer is not used for one that has an ``error`` or
        a ``translation``. None leaves a segment as it is. If no text changes, the output is the file, byte for byte.
        """
        failed: list[Segment] = []

        def edits() -> Iterator[Any]:
            waiting: list[Any] = []
            changed = False
            for slot in self.slots():
                texts = [self._to_write(segment, translate(segment), slot.is_beside) for segment in slot.segments]
                tried = [(segment, text) for segment, text in zip(slot.segments, texts, strict=True) if text]
                try:
                    waiting += self._filled(slot, texts) if tried else slot.otherwise
                    changed = changed or any(slot.is_beside or text != segment.text for segment, text in tried)
                except UnfitTranslation as reason:
                    waiting += slot.otherwise
                    failed.extend(
                        replace(each, error=f"The translation of {each.place} {reason}.") for each, _ in tried
                    )
                if changed:
                    yield from waiting
                    waiting.clear()

        getattr(self.format.module, "write_edited", InputFile.write_edited)(self.file, edits(), output)
        return failed

    def why_unfit(self, slot: Slot, translations: Sequence[str]) -> str | None:
        """Why ``write`` would leave the slot as it is. Completes "The translation ..."."""
        texts = [self._to_write(*each, slot.is_beside) for each in zip(slot.segments, translations, strict=True)]
        try:
            if any(texts):
                self._filled(slot, texts)
        except UnfitTranslation as reason:
            return str(reason)
        return None

    def read_back(self, output: str | Path) -> "ReadBack":
        """A file that ``write`` made, and that a person may have edited since."""
        options = replace(self.options, hash_rows=True, is_output=True)
        written = Document(*open_input(output, self.file.encoding), options)
        written.file.quiet = True
        return ReadBack(written)

    def slots(self) -> Iterator[Slot]:
        module = self.format.module
        if self.format.kind == "table":
            slots = cell_slots(self.file, self._tables, self.options)
        else:
            slots = module.slots(self.file, self.options)
        return (slot._replace(segments=[_bounded(segment) for segment in slot.segments]) for slot in slots)

    def _to_write(self, segment: Segment, translation: str | None, is_beside: bool) -> str | None:
        if segment.error or segment.translation is not None or not (translation and translation.strip()):
            return None
        text = type(translation)(translation.strip())  # it may be ``Approved``
        return None if text == segment.text and self.format.kind != "bilingual" and not is_beside else text

    def _filled(self, slot: Slot, translations: list[str | None]) -> list[Any]:
        edits = list(slot.fill(*translations))
        try:
            "".join(edit.text for edit in edits if isinstance(edit, Edit)).encode(self.file.codec)
        except UnicodeEncodeError as error:
            raise UnfitTranslation(
                f"has {error.object[error.start]!r}, which the file's encoding, {self.file.codec}, cannot hold: "
                "save the file as UTF-8"
            ) from error
        return edits


class ReadBack:
    """Its segments have what stands there in ``translation``."""

    def __init__(self, document: Document) -> None:
        self._document, self._sum = document, 0

    def __iter__(self) -> Iterator[Segment]:
        is_bilingual, self._sum = self._document.format.kind == "bilingual", 0
        for slot in self._document.slots():
            self._sum += int(slot.row or "0", 16)
            for segment in slot.segments:
                self._sum += int(fingerprint([segment.key, segment.text]), 16) if is_bilingual else 0
                yield segment if is_bilingual else replace(segment, translation=segment.text or None)

    def skeleton(self) -> str:
        """Once it has been read: a hash of all but the translations, white space, and the order of a table's rows."""
        document = self._document
        if own := getattr(document.format.module, "skeleton", None):
            return str(own(document.file, document.options))
        if document.format.kind == "table":
            return fingerprint(self._sum)
        if document.format.kind == "bilingual":
            notes = (found for block in document.file.lines() for found in _NOTE.findall(block.text))
            return fingerprint([self._sum, sorted(" ".join(note.split()) for note in notes)])
        readable = (slot for slot in document.slots() if all(each.text for each in slot.segments) and slot.segments)
        edits = (edit for slot in readable for edit in slot.fill(*(each.text for each in slot.segments)))
        with tempfile.TemporaryFile() as rest:
            document.file.write_edited((edit._replace(text="?") for edit in edits), rest)
            rest.seek(0)
            digest = hashlib.sha256()
            for line in rest:
                digest.update(b"".join(line.removeprefix(codecs.BOM_UTF8).split()))
        return digest.hexdigest()


def _bounded(segment: Segment) -> Segment:
    if len(segment.text) <= MAX_ROW_CHARACTERS:
        return segment
    error = f"The text of {segment.place} is over the limit of {MAX_ROW_CHARACTERS:,} characters: split it."
    return replace(segment, text="", error=error)
