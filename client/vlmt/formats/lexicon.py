"""Reading a user's own senses, from a table with the columns of the shipped lexicon."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from pydantic import JsonValue, ValidationError

from vlmt.formats import delimited
from vlmt.formats.glossary import language_named
from vlmt.formats.limits import MAX_LEXICON_SENSES, MAX_SENSE_CHARACTERS
from vlmt.formats.registry import open_input
from vlmt.formats.table import Cells, Table, as_text, fold
from vlmt_common.errors import VlmtError, summarise
from vlmt_common.languages import language_code
from vlmt_common.senses import Sense, parse_sense

_COLUMNS = ("word", "name", "description", "tags", "share", "covered", "examples", "cues")
_GENDERS = {
    **dict.fromkeys(("der", "le", "un", "masc", "masculine"), "m"),
    **dict.fromkeys(("die", "la", "une", "fem", "feminine"), "f"),
    **dict.fromkeys(("das", "neut", "neuter"), "n"),
    **dict.fromkeys(("pl", "plural"), "p"),
}


def read_lexicon(path: str | Path, encoding: str | None = None) -> list[Sense]:
    """In the file's order. Any row that cannot be used refuses the file, since it would change every translation."""
    found, file = open_input(path, encoding)
    if found.kind not in ("table", "text"):
        raise VlmtError(f"{file.name} cannot be a lexicon: save the senses as .tsv, .csv, .xlsx or .jsonl.")
    tables = (found.module if found.kind == "table" else delimited).tables(file, _COLUMNS)
    senses: dict[tuple[str, str], Sense] = {}
    for where, sense in _senses(tables, file.name):
        if senses.setdefault((sense.word, sense.name), sense) != sense:
            raise VlmtError(f"{where} gives '{sense.word}' a second sense of one name: give each its own 'name'.")
        if len(senses) > MAX_LEXICON_SENSES:
            raise VlmtError(f"{file.name} is over the limit of {MAX_LEXICON_SENSES:,} senses: remove some.")
    return list(senses.values())


def _senses(tables: list[Table], file: str) -> Iterator[tuple[str, Sense]]:
    """Of every sheet that has the column 'word', each with the name of its row."""
    having = [table for table in tables if table.has("word")]
    if not having and any(table.labels for table in tables):
        raise VlmtError(f"{file} has no column 'word': begin it with a header such as word, name, de, de_gender.")
    for table in having:
        if table.header_number:
            _check_header(table.labels, file)
        for row in table.rows:
            where = (
                f"Row {row.number} of sheet '{table.sheet}' of {file}"
                if table.sheet
                else f"Line {row.number} of {file}"
            )
            if as_text(next(iter(row.cells.values()), None)).startswith("# "):
                continue
            if row.fault:
                raise VlmtError(f"{where} {row.fault}.")
            if any((cells := _cleaned(row.cells)).values()):
                yield where, _sense(cells, where)


def _check_header(labels: Iterable[str], file: str) -> None:
    columns = [column for label in labels if (column := _column(label))]
    if repeated := next((column for column in columns if columns.count(column) > 1), None):
        raise VlmtError(f"{file} has more than one column '{repeated}': keep one.")


@lru_cache(maxsize=1024)
def _column(label: str) -> str | None:
    """The lexicon's name for a header: "German gender" is ``de_gender``. None for a column of the user's own."""
    if (folded := fold(label)) in _COLUMNS:
        return folded
    language, _, last = folded.replace("-", " ").rpartition(" ")
    language, suffix = (language, f"_{last}") if last in ("gender", "plural") else (folded, "")
    return language_code(tag) + suffix if language and (tag := language_named(language)) else None


def _cleaned(cells: Cells) -> dict[str, str]:
    def text(column: str, cell: JsonValue) -> str:
        written = " ".join(map(as_text, cell)) if isinstance(cell, list) else as_text(cell)
        written = re.sub("[,;]", " ", written) if column in ("tags", "covered", "cues") else written
        written = " ".join(unicodedata.normalize("NFC", written).split())
        if column.endswith("_gender"):
            return _GENDERS.get(gender := written.lower().rstrip("."), gender)
        return written

    return {column: text(column, cell) for label, cell in cells.items() if (column := _column(label))}


def _sense(cells: dict[str, str], where: str) -> Sense:
    if sum(map(len, cells.values())) > MAX_SENSE_CHARACTERS:
        raise VlmtError(f"{where} is over the limit of {MAX_SENSE_CHARACTERS:,} characters: shorten it.")
    if not cells.get("word"):
        raise VlmtError(f"{where} has no 'word': add the English noun.")
    columns = [column for column in cells if column not in _COLUMNS and "_" not in column]
    languages = [column for column in columns if cells[column]]
    if not languages and (columns or not cells.get("name")):  # a name is enough for a model that takes no hints
        raise VlmtError(f"{where} has no translation of '{cells['word'][:50]}': add one, in a column such as 'de'.")
    if code := next((code for code in languages if not cells.get(f"{code}_gender")), None):
        raise VlmtError(f"{where} has no gender for '{cells[code][:50]}': add m, f or n in the column '{code}_gender'.")
    if not (cells.get("name") or cells.get("tags")):  # it is no rival among senses, and would else never be chosen
        cells = cells | {"tags": "sure"}
    try:
        return parse_sense(cells)
    except ValidationError as error:
        findings = (
            re.sub(r"nouns\.(\w+)\.", r"\1_", summarise(error)).replace("_singular", "").replace("kind:", "tags:")
        )
        findings = re.sub(r"String should match pattern '.*?'", "| and = cannot be used", findings)
        raise VlmtError(f"{where} cannot be used ({findings}): correct it.") from error
