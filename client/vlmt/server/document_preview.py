"""What a user's choices give of an uploaded file: its texts, its photos, and what will not work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from vlmt import services
from vlmt.formats import Segment, open_document
from vlmt.formats.document import Document
from vlmt.formats.preview import TablePreview, preview
from vlmt.formats.registry import format_of
from vlmt.formats.sidecars import is_photo
from vlmt.localization.photos import upload_name
from vlmt.localization.sources import source_files
from vlmt.server import limits
from vlmt.server.context import RequestContext
from vlmt.server.schemas import DocumentPreview, PreviewRequest
from vlmt.server.uploaded_document import UploadedDocument
from vlmt.server.uploads import bounded, photo_refs
from vlmt_common.errors import VlmtError
from vlmt_common.messages import PhotoRef
from vlmt_common.store.stores import Stores

_ROWS_SHOWN, _CHARACTERS_SHOWN, _NAMES_SHOWN = 5, 200, 5
_SAMPLE_CHARACTERS = 2_000


@dataclass(frozen=True)
class Contents:
    preview: DocumentPreview
    photos: dict[str, PhotoRef]  # by the name that the file gives
    sample: str  # of its text, to tell the language by
    texts: int  # once for each language
    unreadable: int  # of those


@dataclass
class _Reading:
    """What there is to translate into one language."""

    texts: int = 0
    translated: int = 0  # that the file has a translation for
    photos: dict[str, None] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    sample: str = ""

    def add(self, segment: Segment) -> None:
        if segment.translation is not None:
            self.translated += 1
            return
        self.texts += 1
        self.faults += filter(None, [segment.error])
        self.photos.setdefault(segment.photo or "")
        self.sample += f"{segment.text} " * (len(self.sample) < _SAMPLE_CHARACTERS)


def read_contents(
    context: RequestContext, document: UploadedDocument, asked: PreviewRequest, targets: Sequence[str] = ()
) -> Contents:
    """A file that cannot be read is refused. A choice that does not fit it is the preview's ``problem``."""
    languages = [*dict.fromkeys(targets or asked.targets or (each.language for each in context.engine.registry.loaded))]
    if len(languages) > limits.MAX_TARGETS:
        raise VlmtError(f"`targets` is over the limit of {limits.MAX_TARGETS} languages: give fewer.")
    if document.file.is_dir() or is_photo(document.file):
        return _own_captions(document, asked.encoding, languages)
    name, is_table = document.record.name, format_of(document.file).kind == "table"
    sheets = preview(document.file, encoding=asked.encoding, name=name, rows=_ROWS_SHOWN)
    columns, image_column = _columns(sheets, asked) if is_table else ([], None)
    files = [
        _opened(document.file, name, asked.encoding, language, columns=columns, image_column=image_column)
        for language in languages
    ]
    readings, export, problem = [_Reading() for _ in files], None, None
    try:
        if is_table and not any(sheet.rows for sheet in sheets):
            raise VlmtError(f"{name} is empty{', but for its header' * bool(sheets)}: save it with its rows.")
        if is_table and not columns:
            raise VlmtError("No column is chosen to be translated: choose one in `columns`.")
        export = next((each for each in files[0].selections() if each.export and each.columns), None)
        is_beside = export and export.export and export.export.target
        if not (is_beside or files[0].format.kind in ("bilingual", "metadata")):  # it reads alike for every language
            files, readings = files[:1], readings[:1] * len(readings)
        for file, reading in zip(files, readings, strict=False):
            for segment in bounded(file.segments()):
                reading.add(segment)
        _check_texts(name, readings, languages)
    except VlmtError as error:
        problem = error.worded("http")

    uploads, warnings = document.photos(), list(dict.fromkeys(each for file in files for each in file.warnings))
    photos = photo_refs(dict.fromkeys(upload_name(name) for each in readings for name in each.photos if name), uploads)
    missing = _missing(context, photos)
    unusable = [f"Photo '{name}': {fault}" for name, ref in photos.items() if ref.path and (fault := _fault(ref.path))]
    if uploads and not photos and not problem:
        remedy = ": choose the column that names them in `image_column`" if is_table else ""
        warnings.insert(0, f"The photos are not used, as no text names one{remedy}.")
    warnings += _first_few(list(dict.fromkeys(fault for each in readings for fault in each.faults)), "texts")
    found = DocumentPreview(
        sheets=list(map(_shortened, sheets)),
        is_table=is_table,
        export=f"{name} is {export.described()}" if export else None,
        columns=columns,
        image_column=image_column or None,
        texts=max(each.texts for each in readings),
        photos_named=len(photos),
        photos_matched=len(photos) - len(missing) - len(unusable),
        photos_missing=[each[:_CHARACTERS_SHOWN] for each in missing[:_NAMES_SHOWN]],
        warnings=warnings + _first_few(unusable, "photos"),
        problem=problem,
    )
    return _contents(found, photos, readings)


def _own_captions(document: UploadedDocument, encoding: str | None, languages: Sequence[str]) -> Contents:
    """Of one photo, or of a folder of them. One that cannot be read is left out."""
    readings, rows, faults, problem = [_Reading() for _ in languages], list[list[str]](), dict[str, str](), None
    try:
        files, passed_over = source_files([document.file], set(), "en")
    except VlmtError:
        files, passed_over = (), ()
        problem = f"No description, headline, title, alt text or keywords were found in {document.record.name}."

    def segments(path: Path, language: str) -> Iterator[Segment]:
        try:
            yield from _opened(path, path.name, encoding, language).segments()
        except VlmtError as error:
            faults[str(path)] = error.worded("http")

    for path in (Path(file.path) for file in files):
        for language, reading in zip(languages, readings, strict=True):
            for segment in segments(path, language):
                reading.add(segment)
                if reading is readings[0] and len(rows) < _ROWS_SHOWN:
                    rows.append([path.name, segment.place, segment.text])
    try:
        _check_texts(document.record.name, readings, languages)
    except VlmtError as error:
        problem = problem or next(iter(faults.values()), str(error))
    photos = sum(is_photo(Path(file.path)) and file.path not in faults for file in files)
    found = DocumentPreview(
        sheets=[_shortened(TablePreview(None, ["photo", "place", "text"], rows, ["text"], "photo"))] * bool(rows),
        is_table=False,
        export=None,
        columns=[],
        image_column=None,
        texts=max(each.texts for each in readings),
        photos_named=photos,
        photos_matched=photos,
        photos_missing=[],
        warnings=[*passed_over, *_first_few([each for each in faults.values() if each != problem], "photos")],
        problem=problem,
    )
    return _contents(found, {}, readings)


def _contents(found: DocumentPreview, photos: dict[str, PhotoRef], readings: Sequence[_Reading]) -> Contents:
    texts, unreadable = sum(each.texts for each in readings), sum(len(each.faults) for each in readings)
    return Contents(found, photos, readings[0].sample, texts, unreadable)


def _opened(
    path: Path, name: str, encoding: str | None, to: str, columns: Sequence[str] = (), image_column: str | None = None
) -> Document:
    file = open_document(path, columns=columns, image_column=image_column, language=to, encoding=encoding, name=name)
    file.file.quiet = True
    return file


def _check_texts(name: str, readings: Sequence[_Reading], languages: Sequence[str]) -> None:
    if any(each.texts for each in readings):
        return
    if readings[0].translated:
        raise VlmtError(f"{name} has all its translations into {', '.join(languages)}: choose other `targets`.")
    raise VlmtError(f"{name} is empty, or has no text to translate.")


def _first_few(faults: Sequence[str], noun: str) -> list[str]:
    more = len(faults) - _NAMES_SHOWN
    return [*faults[:_NAMES_SHOWN], *[f"Of the other {noun}, {more:,} cannot be read either."] * (more > 0)]


def _shortened(sheet: TablePreview) -> TablePreview:
    sheet.rows[:] = [[cell[:_CHARACTERS_SHOWN] for cell in row] for row in sheet.rows]
    return sheet


@lru_cache(maxsize=limits.MAX_JOB_FILES)  # an upload never changes, and every choice is previewed
def _fault(path: str) -> str | None:
    try:
        services.check_image(Path(path))
    except VlmtError as error:
        return str(error)
    return None


def _missing(context: RequestContext, photos: dict[str, PhotoRef]) -> list[str]:
    if not (names := [name for name, ref in photos.items() if not ref.path]):
        return []
    stores = Stores(context.engine.settings, context.engine.registry.features())
    return [name for name in names if photos[name].error or not stores.find_anywhere(name)]


def _columns(sheets: list[TablePreview], asked: PreviewRequest) -> tuple[list[str], str | None]:
    """Unless they are given, the likely ones of the most likely sheet."""
    best = max(sheets, key=lambda sheet: (bool(sheet.text_columns), bool(sheet.photo_column)), default=None)
    if asked.columns is not None or not best:
        columns, photos = asked.columns or [], asked.image_column
    else:
        columns, photos = best.text_columns, asked.image_column or best.photo_column
    return columns, photos if asked.use_photos else ""
