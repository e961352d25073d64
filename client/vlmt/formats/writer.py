"""Translations and caption files out, in the format that the file's name asks for.

CSV keeps the input's semicolons. It is UTF-8, with a byte-order mark if the input had one, was a workbook or needed
--encoding.
"""

import csv
import io
import json
import logging
import math
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pydantic import JsonValue

from vlmt.formats.choices import describe_choice
from vlmt.formats.delimited import inert
from vlmt.formats.jsonl import json_text
from vlmt.formats.layout import FileLayout
from vlmt.formats.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS
from vlmt.formats.original import is_unchanged, write_beside_rows, write_document
from vlmt.formats.plain import one_line
from vlmt.formats.registry import OTHER_DOCUMENTS, SUFFIXES, format_of
from vlmt.formats.table import Cells, as_text, unused_name
from vlmt.formats.text import STANDARD_STREAM
from vlmt_common.errors import VlmtError
from vlmt_common.files import atomic_file, refuse_overwriting
from vlmt_common.messages import Row, Translation

_RESULTS = ("translation", "score", "alternatives", "flags", "error")


def check_output(layout: FileLayout, output: Path | None, source: Path | None = None) -> None:
    """Refuse an ``output`` that could not be written, or that would replace ``source``, before the work is done."""
    if output is None or output == STANDARD_STREAM:
        return
    if output.suffix.lower() in OTHER_DOCUMENTS or (layout.is_table and output.suffix.lower() == ".json"):
        raise VlmtError(
            f"vlmt does not write {output.suffix} files: end the name in .xlsx, .csv, .tsv, .jsonl or .txt."
        )
    if _output_kind(layout, output) == "document" and format_of(output).name not in (layout.format, "text"):
        raise VlmtError(f"vlmt does not convert documents: give {output.name} the extension of the file being read.")
    try:
        if output.is_dir():
            raise VlmtError(f"{output} is a folder: give the name of a file to write.")
        refuse_overwriting(output, source)
        if not _is_stream(output):
            tempfile.TemporaryFile(dir=output.resolve().parent).close()
    except FileNotFoundError as error:
        raise VlmtError(f"The folder {output.parent} does not exist: make it, or write somewhere else.") from error
    except OSError as error:
        raise VlmtError(f"{output} cannot be written ({error.strerror}): write somewhere else.") from error


def write_translations(layout: FileLayout, pairs: Iterable[tuple[Row, Translation]], output: Path | None) -> int:
    """Write each row with its translation, to standard output for None. Returns how many rows have an error."""
    check_output(layout, output)
    output = None if output == STANDARD_STREAM else output
    kind = _output_kind(layout, output)
    failed, ours = 0, _result_columns(layout)

    def results() -> Iterator[Cells]:
        nonlocal failed
        for row, translation in pairs:
            cells = _result(row, translation, ours)
            if layout.with_choices:
                cells["choices"] = [
                    each.model_dump(mode="json") if kind == "jsonl" else describe_choice(each)
                    for each in translation.choices or ()
                ]
            if kind == "xlsx":
                _note_cut_cells(cells)
            failed += "error" in cells
            yield cells

    with _opened(output) as file:
        if kind == "text":
            _write_lines(file, map(_plain_line, results()))
        elif layout.original and kind == "document":
            unwritten = write_document(layout.original, results(), file)
            return failed + unwritten
        elif layout.original and kind == layout.format and _can_extend(layout):
            renamed = {name: _moved_aside(name, layout.columns, ours) for name in layout.columns if name in ours}
            rows = ({column: _flat(cells.get(column), True) for column in ours} for cells in results())
            write_beside_rows(layout.original, rows, ours, renamed, file)
        else:
            first = [_moved_aside(column, layout.columns, ours) for column in layout.columns or ["source"]]
            _write_table(file, kind, results(), layout, first, ours)
    return failed


def has_columns(layout: FileLayout, output: Path | None) -> bool:
    """Whether more than the translations themselves is written."""
    return _output_kind(layout, output) not in ("text", "document")


def write_captions(path: str | Path, rows: Iterable[dict[str, str]]) -> None:
    """Write a table that ``open_captions`` reads."""
    path = Path(path)
    layout = FileLayout(format=format_of(path).name)
    if not layout.is_table:
        raise VlmtError(f"{path} does not name a table: end the name in .jsonl, .csv, .tsv or .xlsx.")
    check_output(layout, path)
    with _opened(path) as file:
        _write_table(file, layout.format, (dict(row) for row in rows), layout, [], ())


def _is_document(layout: FileLayout) -> bool:
    return layout.original is not None and not layout.is_table


def _output_kind(layout: FileLayout, output: Path | None) -> str:
    """A table format's name, "text" or "document"."""
    named = SUFFIXES.get(output.suffix.lower()) if output else None
    if named and named.kind in ("table", "text"):
        return named.name
    return "document" if _is_document(layout) else "jsonl" if layout.is_table and not output else "text"


def _can_extend(layout: FileLayout) -> bool:
    """Whether the results can go into a copy of the workbook, which keeps all that it has."""
    from vlmt.formats.workbook import has_named_tables

    if not layout.original or not is_unchanged(layout.original):
        cause = "has changed or gone since it was read"
    elif set(layout.columns) & set(_result_columns(layout)) and has_named_tables(Path(layout.original.path)):
        cause = "has a column named like a result, which cannot be renamed inside an Excel table"
    else:
        return True
    logging.getLogger(__name__).warning(
        "The workbook %s, so only the values of its captions' sheet are written.", cause
    )
    return False


def _result_columns(layout: FileLayout) -> tuple[str, ...]:
    return (*_RESULTS, *["choices"] * layout.with_choices, *["engine"] * layout.with_engine)


def _moved_aside(column: str, columns: Iterable[str], ours: tuple[str, ...]) -> str:
    """The result's columns keep their names, so the user's own "score" comes back as "input_score"."""
    return unused_name(f"input_{column}", set(columns)) if column in ours else column


def _result(row: Row, translation: Translation, ours: tuple[str, ...]) -> Cells:
    given: Cells = row.cells if isinstance(row.cells, dict) else {"source": row.source}
    cells = {_moved_aside(column, given, ours): value for column, value in given.items()}
    score = translation.score
    cells.update(translation=translation.text, score=score if score is not None and math.isfinite(score) else None)
    if translation.alternatives:
        cells["alternatives"] = list(translation.alternatives)
    if translation.flags:
        cells["flags"] = list(translation.flags)
    if translation.engine and "engine" in ours:
        cells["engine"] = translation.engine
    if error := row.error or translation.error:
        cells["error"] = error
    return cells


def _note_cut_cells(cells: Cells) -> None:
    from vlmt.formats.sheet_xml import cell_text

    for column, value in cells.items():
        if isinstance(value, str | list | dict) and len(cell_text(value)) > MAX_CELL_CHARACTERS:
            note = f"'{column}' was cut at the {MAX_CELL_CHARACTERS:,} characters of a sheet's cell: write .jsonl."
            cells["error"] = f"{cells.get('error', '')} {note}".strip()
            return


def _plain_line(cells: Cells) -> str:
    alternatives = cells.get("alternatives")
    texts = [
        as_text(text) for text in (cells["translation"], *(alternatives if isinstance(alternatives, list) else ()))
    ]
    line = "\t".join(text.replace("\t", " ") for text in texts) if alternatives else texts[0]
    return one_line(line)


def _write_lines(file: IO[bytes], lines: Iterable[str]) -> None:
    for line in lines:
        file.write(f"{line}\n".encode(errors="replace"))
        file.flush()  # a pipe's reader sees each result as it is made


def _write_table(
    file: IO[bytes], kind: str, rows: Iterable[Cells], layout: FileLayout, first: list[str], last: tuple[str, ...]
) -> None:
    """``first`` and ``last`` order the columns; only those that some row has are written."""
    if kind == "jsonl":
        _write_lines(file, map(json_text, rows))
        return
    # The header depends on every row, so the rows wait on disk until it is known.
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:
        seen: dict[str, None] = {}
        for row in rows:
            seen.update(dict.fromkeys(row))
            if len(seen) > MAX_COLUMNS:
                raise VlmtError(f"The rows have over {MAX_COLUMNS:,} different columns between them: write .jsonl.")
            spool.write(json.dumps(row) + "\n")
        spool.seek(0)
        order = dict.fromkeys([*first, *(column for column in seen if column not in last), *last])
        columns = [column for column in order if column in seen] or [*(first or ["source"]), *last[:2]]
        values = ([_flat(row.get(column), column in last) for column in columns] for row in map(json.loads, spool))
        if kind == "xlsx":
            from vlmt.formats.new_workbook import write_workbook

            write_workbook(file, columns, values, layout.number_formats)
        else:
            text = io.TextIOWrapper(file, "utf-8-sig" if layout.byte_order_mark else "utf-8", "replace", newline="")
            writer = csv.writer(text, delimiter="\t" if kind == "tsv" else layout.delimiter)
            writer.writerow(map(inert, columns))
            writer.writerows([inert(as_text(value)) for value in row] for row in values)
            text.detach()


def _flat(value: JsonValue, is_result: bool) -> JsonValue:
    """Flags, alternatives and choices go one to a line of their cell."""
    return "\n".join(map(as_text, value)) if is_result and isinstance(value, list) else value


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout or a named pipe, which must be written into and never replaced."""
    return (path.exists() and not path.is_file()) or path.parent == Path("/dev/fd") or path == Path("/dev/stdout")


@contextmanager
def _opened(output: Path | None) -> Iterator[IO[bytes]]:
    """A file appears under its name only once it is whole."""
    if output is None:
        sys.stdout.flush()
        yield sys.stdout.buffer
    elif _is_stream(output):
        with output.open("ab") as file:
            yield file
    else:
        with atomic_file(output) as file:
            yield file
