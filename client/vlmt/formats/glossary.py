"""Reading a glossary, of terms to keep as they are and terms with a fixed translation, and writing a draft of one.

A column of notes is passed over. A glossary is refused if it has only other languages, if a term has two translations,
or if its header does not show which column is which.
"""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from vlmt.formats.delimited import SEPARATORS, CsvDialect, inert, raw_rows, read_head, split_line, unguarded
from vlmt.formats.limits import HEAD_ROWS, MAX_GLOSSARY_TERMS, MAX_ROW_CHARACTERS
from vlmt.formats.registry import FileFormat, open_input
from vlmt.formats.table import NO, YES, RawRow, as_text, fold, is_blank, words_of
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.files import atomic_file
from vlmt_common.languages import language_code, language_tag

_TERM_HEADERS = frozenset({"source", "term", "source term", "terms"})
_TRANSLATION_HEADERS = frozenset({"target", "translation", "target term"})
_NOTE_WORDS = frozenset({"note", "notes", "comment", "comments", "remark", "remarks", "context", "description"})
_DRAFT_COLUMNS = ("approved", "suggestion", "count", "example")  # any two of which tell a draft


class DraftTerm(NamedTuple):
    source: str
    translation: str  # empty until somebody fills it in
    suggestion: str  # the model's own
    uses: int
    example: str


def write_draft(path: Path, language: str, terms: Iterable[DraftTerm]) -> None:
    header = ("source", language, *_DRAFT_COLUMNS)
    _write(path, header, ((each.source, each.translation, "", *each[2:]) for each in terms))


def write_glossary(path: Path, glossaries: Mapping[str, Mapping[str, str]]) -> None:
    """By language. Beside a draft's columns, a term that a language lacks has no effect there."""
    terms = dict.fromkeys(chain(*glossaries.values()))
    draft = _DRAFT_COLUMNS * (len(glossaries) > 1)
    rows = ((term, *(each.get(term, "") for each in glossaries.values()), *[""] * len(draft)) for term in terms)
    _write(path, ("source", *glossaries, *draft), rows)


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with atomic_file(path) as file:
        if path.suffix.lower() == ".xlsx":
            from vlmt.formats.new_workbook import write_workbook

            write_workbook(file, header, map(list, rows), {})
            return
        # With the mark, a spreadsheet program takes the file for UTF-8.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="")
        writer = csv.writer(text, "excel" if path.suffix.lower() == ".csv" else "excel-tab")
        writer.writerows([inert(str(cell)) for cell in row] for row in (header, *rows))
        text.detach()


def read_glossary(
    path: str | Path, encoding: str | None = None, language: str | None = None, source_language: str = "en"
) -> dict[str, str]:
    """Each term with what must stand for it in ``language``, which for a lone term is the term itself."""
    found, file = open_input(path, encoding)
    rows = _rows(found, file)
    head = list(islice(rows, HEAD_ROWS))
    header_line, columns = _header(head, file.name, language, language_code(source_language))
    if not columns:  # a table may begin in any column
        filled = (place for row in head for place, cell in enumerate(row.cells) if not is_blank(cell))
        left = min(filled, default=0)
        columns = [left, left + 1]
    labels = [fold(as_text(cell)) for row in head if row.number == header_line for cell in row.cells]
    is_draft = len(set(_DRAFT_COLUMNS) & set(labels)) > 1
    draft = [labels.index(each) if each in labels else -1 for each in _DRAFT_COLUMNS[:2]]
    glossary: dict[str, str] = {}
    for row in chain(head, rows):
        if row.number <= header_line:
            continue
        where = f"Line {row.number} of {file.name}"
        cells = [" ".join(unicodedata.normalize("NFC", unguarded(as_text(cell))).split()) for cell in row.cells]
        term, fixed = (cells[place] if 0 <= place < len(cells) else "" for place in columns)
        if row.fault:
            raise VlmtError(f"{where} {row.fault}.")
        if is_draft and not fixed:  # in a draft, an empty cell does not mean that the term is to be kept
            mark, fixed = (cells[place] if 0 <= place < len(cells) else "" for place in draft)
            if mark.casefold() not in YES | NO:
                raise VlmtError(
                    f"{where} has '{mark[:50]}' under 'approved': write x there, or a translation in its column."
                )
            if not (fixed and mark.casefold() in YES):
                continue
        if not header_line and any(cells[columns[1] + 1 :]):
            raise VlmtError(f"{where} has more than a term and its translation: add the header 'source', 'target'.")
        if fixed and not term:
            raise VlmtError(f"{where} has the translation '{fixed[:50]}' but no term: add the term.")
        if max(len(term), len(fixed)) > MAX_ROW_CHARACTERS:
            raise VlmtError(f"{where} is over the limit of {MAX_ROW_CHARACTERS:,} characters: give one term a line.")
        if term and glossary.setdefault(term, fixed or term) != (fixed or term):
            raise VlmtError(f"{where} gives '{term}' a second translation beside '{glossary[term]}': keep one.")
        if len(glossary) > MAX_GLOSSARY_TERMS:
            raise VlmtError(f"{file.name} is over the limit of {MAX_GLOSSARY_TERMS:,} terms: remove some.")
    return glossary


def _rows(found: FileFormat, file: InputFile) -> Iterator[RawRow]:
    if found.name in ("jsonl", "json", "xmp") or found.kind == "bilingual":
        raise VlmtError(f"{file.name} cannot be a glossary: save the terms as .txt, .csv, .tsv or .xlsx.")
    if found.name == "xlsx":
        book = found.module.WorkbookReader(file)
        return chain.from_iterable(map(book.rows, book.sheets[:1]))
    head, lines = read_head(file)
    separator = "\t"  # a comma in a text or TSV file's terms is no separator
    if found.name == "csv":
        splits = [split_line(line.text, SEPARATORS, sorted(_TERM_HEADERS)) for line in head]
        splits = [(each, cells) for each, cells in splits if len(cells) > 1]
        headed = (each for each, cells in splits if _TERM_HEADERS & set(map(fold, cells)))
        separator = next(headed, None) or max(SEPARATORS, key=[each for each, _ in splits].count)
    quoted = all(line.text.startswith('"') for line in head)
    spaced = separator != "\t" and any(f'{separator} "' in line.text for line in head)
    return raw_rows(file, lines, CsvDialect(separator, 2, separator == "\t" and not quoted, spaced))


def _header(head: list[RawRow], file: str, language: str | None, source: str) -> tuple[int, list[int]]:
    """The header's line and the places of term and translation (-1 for none); 0 and none without a header."""
    for row in head:
        labels = {place: fold(as_text(cell)) for place, cell in enumerate(row.cells) if not is_blank(cell)}
        terms = [place for place, label in labels.items() if label in _TERM_HEADERS]
        # Below the first row, "source" and "Quelle" or "en" and "in" are more likely entries.
        if not (terms or row is head[0] or {source, *_names_of(source)} & set(labels.values())):
            continue
        languages = {place: tag for place, label in labels.items() if (tag := language_named(label))}
        terms += [place for place, tag in languages.items() if language_code(tag) == source]
        others = {place: label for place, label in labels.items() if place not in terms}
        fixed = [place for place, label in others.items() if label in _TRANSLATION_HEADERS]
        languages = {place: tag for place, tag in languages.items() if place in others}
        if terms and (fixed or languages):
            return row.number, [terms[0], _translation_column(row, fixed, languages, file, language)]
        if row is not head[0]:
            continue
        if terms and not others and labels[terms[0]] in _TERM_HEADERS:
            return row.number, [terms[0], terms[0] + 1]
        notes = [place for place, label in others.items() if words_of(label) & _NOTE_WORDS and place > min(labels)]
        if terms and others and len(notes) == len(others):
            return row.number, [terms[0], -1]
        if (terms and others) or any(others[place] in _NOTE_WORDS for place in notes):
            raise VlmtError(
                f"Line {row.number} of {file} may be a header, but does not say which column holds what: "
                "begin the file with the header 'source', 'target', or with 'source', 'note'."
            )
    return 0, []


def _translation_column(header: RawRow, fixed: list[int], tags: dict[int, str], file: str, language: str | None) -> int:
    if language:
        exact = [place for place, tag in tags.items() if tag == language_tag(language)]
        fixed = (
            exact or [place for place, tag in tags.items() if language_code(tag) == language_code(language)] or fixed
        )
    candidates = fixed or list(tags)
    if language and not fixed:
        named = ", ".join(as_text(header.cells[place]).strip() for place in tags)
        raise VlmtError(f"{file} has translations for {named}, not for '{language}': add a column '{language}'.")
    if len(candidates) > 1:
        raise VlmtError(f"{file} has several columns of translations: keep the one for this language.")
    return candidates[0]


def language_named(label: str) -> str | None:
    """The tag of a header such as "de", "pt-BR", "German", "Deutsch" or "German (Austria)"."""
    if label == "id":  # far more often a row's than Indonesian
        return None
    names, name = _language_names(), label.partition("(")[0].strip()
    if name in names:
        return names[name]
    tag = label.replace(" ", "-")
    return language_tag(tag) if len(tag.split("-")[0]) <= 3 and language_code(tag) in names.values() else None


def _names_of(code: str) -> list[str]:
    return [name for name, each in _language_names().items() if each == code]


@cache
def _language_names() -> dict[str, str]:
    """The languages that have a two-letter code, by their names in a few languages."""
    from babel import Locale

    names = (Locale(speaker).languages for speaker in ("ro", "it", "es", "fr", "de", "en"))
    return {fold(name): code for each in names for code, name in each.items() if len(code) == 2}
