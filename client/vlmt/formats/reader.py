"""A file of any kind as the rows that ``translate``, ``train`` and ``evaluate`` take."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from vlmt.formats.columns import column_named
from vlmt.formats.document import Document
from vlmt.formats.layout import FileLayout, OriginalFile
from vlmt.formats.limits import MAX_ROW_CHARACTERS
from vlmt.formats.preview import preview_table
from vlmt.formats.registry import FileFormat, open_input
from vlmt.formats.segment import ReadOptions, Segment
from vlmt.formats.table import NamedRow, Table, as_text, find_column, missing_column, photo_name
from vlmt.formats.text import InputFile, TextLine, without_ending
from vlmt_common.errors import FieldError, VlmtError
from vlmt_common.files import file_digest
from vlmt_common.messages import PhotoRef, Row
from vlmt_common.store.photo_refs import photo_ref

T = TypeVar("T")

_TOO_LONG = f"is over the limit of {MAX_ROW_CHARACTERS:,} characters: split it into several rows"


@dataclass(frozen=True)
class Captions:
    layout: FileLayout
    rows: Iterator[Row]
    warnings: list[str] = field(default_factory=list)  # complete once the rows have been read; also logged


def open_captions(
    path: str | Path,
    *,
    images: Sequence[Path] = (),
    encoding: str | None = None,
    source_column: str | None = None,
    image_column: str | None = None,
    target_column: str | None = None,
    need_target: bool = False,
    confine: Path | None = None,
    into: str | None = None,
) -> Captions:
    """Read ``path``, or plain text from standard input for ``-``. A row that cannot be used has ``error`` set.

    A fault of the whole file raises here, except one far into a pipe, a workbook or a document, which raises from
    ``rows``. With ``confine``, photos are looked for only inside that folder, and messages give no folder's name. With
    ``into``, the target language, a workbook's or a document's translations will be written into a copy of it.
    """
    found, file = open_input(path, encoding, Path(path).name if confine else None)
    for folder in () if confine else images:
        if not Path(folder).is_dir():
            raise FieldError(f"{folder} is not a folder: give the folder that holds the photos to", "images")
    if found.kind != "table" and (need_target or source_column or image_column or target_column):
        raise VlmtError(
            f"{file.name} is read as {'plain text' if found.kind == 'text' else 'a document'}, which has no columns: "
            "give a .csv, .tsv, .jsonl or .xlsx file" + (" with 'source' and 'target'." if need_target else ".")
        )
    if found.kind == "text":
        return Captions(FileLayout(), map(_plain_row, _started(file.lines())), file.warnings)

    names = (source_column or "source", image_column or "image", target_column or "target")
    maker = _RowMaker(names, need_target, (file.path.parent, *images), confine, found.name == "xlsx")
    if found.kind == "table":
        table = caption_table(found, file, names[0])
        table.refuse_repeated(names, file.name)
        table.mention_title(file)
        source, image, target = (_as_rows_have(table, name) for name in names)
        maker = replace(maker, names=(source, image, target))
        required = {"image_column": image_column, "target_column": names[2] if need_target else target_column}
        for option, name in required.items():
            if name and table.columns and not table.has(name):
                raise missing_column(file.name, option, name, table.choices)
        if images and table.columns and not table.has(names[1]):
            _warn_of_no_photos(found, file, names[0])
        layout, rows = _table_layout(found, file, table), (maker.row(row) for row in table.rows)
    else:
        segments = _started(Document(found, file, ReadOptions(language=into)).segments())
        layout = FileLayout(format=found.name if into else "jsonl", columns=("place", "source"))
        rows = (maker.segment_row(segment) for segment in segments if segment.translation is None)
    if into and (found.kind != "table" or found.name == "xlsx"):
        path, digest = str(file.path.absolute()), file_digest(file.path)
        original = OriginalFile(path=path, digest=digest, language=into, encoding=encoding, source_column=names[0])
        layout = layout.model_copy(update={"original": original})
    return Captions(layout, rows, file.warnings)


def caption_table(found: FileFormat, file: InputFile, source: str) -> Table:
    """Of a workbook's sheets, the first that has the column."""
    tables = found.module.tables(file, [source])
    having = [table for table in tables if table.has(source) or (found.name == "jsonl" and not table.columns)]
    if not having:
        raise missing_column(file.name, "source_column", source, tables[0].choices if tables else [])
    if len(having) > 1:
        file.warn(
            f"{file.name} has captions on {len(having)} sheets, and only '{having[0].sheet}' is read: "
            "'vlmt localize' translates them all."
        )
    elif others := [repr(table.sheet) for table in tables if table is not having[0]]:
        file.warn(f"Only '{having[0].sheet}' of {file.name} is read, as there is no '{source}' in {', '.join(others)}.")
    return having[0]


def _as_rows_have(table: Table, name: str) -> str:
    """A column that was chosen by its position has another name there."""
    return name if find_column(name, table.columns) else next(iter(table.find(name)), name)


def _warn_of_no_photos(found: FileFormat, file: InputFile, source: str) -> None:
    likely = preview_table(caption_table(found, file, source), 0).photo_column if file.path.is_file() else None
    file.warn(
        f"No photo column was found in {file.name}, so --images is not used: name the column with --image-column"
        + (f", perhaps '{likely}'." if likely else ".")
    )


def _table_layout(found: FileFormat, file: InputFile, table: Table) -> FileLayout:
    return FileLayout(
        format=found.name,
        columns=tuple(table.columns),
        delimiter=";" if table.separator == ";" else ",",
        byte_order_mark=found.name != "jsonl" and bool(table.sheet or file.byte_order_mark or file.encoding),
        number_formats=table.number_formats(),
    )


def _started(items: Iterator[T]) -> Iterator[T]:
    """Takes the first item now, which opens and checks the file."""
    return chain(list(islice(items, 1)), items)


def _plain_row(line: TextLine) -> Row:
    text = without_ending(line.text)
    if len(text) > MAX_ROW_CHARACTERS:
        return Row(source="", error=f"Line {line.number} {_TOO_LONG}.")
    return Row(source=unicodedata.normalize("NFC", text))


@dataclass(frozen=True)
class _RowMaker:
    names: tuple[str, str, str]  # of the source, image and target columns
    need_target: bool
    folders: Sequence[Path]
    confine: Path | None
    in_sheet: bool

    def row(self, row: NamedRow) -> Row:
        keys = [find_column(name, row.cells) for name in self.names]
        source, _, target = (as_text(row.cells[found[0]]) if found else None for found in keys)
        if fault := row.fault or self._fault(row, keys, source, target):
            return Row(source="", cells=row.cells, error=f"{'Row' if self.in_sheet else 'Line'} {row.number} {fault}.")
        column = column_named("" if self.need_target else self.names[0])
        return Row(
            source=unicodedata.normalize("NFC", source or ""),
            photo=self._photo(photo_name(row.cells[keys[1][0]]) if keys[1] else None),
            target=target and unicodedata.normalize("NFC", target),
            cells=row.cells,
            kind=column.kind,
            context=column.option,
        )

    def segment_row(self, segment: Segment) -> Row:
        cells = {"place": segment.place, "source": segment.text}
        return Row(
            source=segment.text,
            photo=self._photo(segment.photo),
            cells=dict(cells),
            error=segment.error,
            markup=segment.markup,
            kind=segment.kind,
        )

    def _photo(self, name: str | None) -> PhotoRef | None:
        return photo_ref(name, self.folders, self.confine) if name else None

    def _fault(self, row: NamedRow, keys: list[Sequence[str]], source: str | None, target: str | None) -> str | None:
        for found in keys if self.need_target else keys[:2]:
            if len(found) > 1:
                return f"has both '{found[0]}' and '{found[1]}': rename one"
            if found and isinstance(row.cells[found[0]], dict if found is keys[1] else list | dict):
                return f"has a list or an object as its '{found[0]}': give one text a row"
        if source is None:
            return f"has no '{self.names[0]}': add one"
        if self.need_target and not (target and target.strip()):
            return f"has no '{self.names[2]}': add the translation, or remove the row"
        if len(source) > MAX_ROW_CHARACTERS or (self.need_target and len(target or "") > MAX_ROW_CHARACTERS):
            return _TOO_LONG
        return None
