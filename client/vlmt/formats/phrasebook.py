"""Reading a user's own phrases, from a table with the columns of the shipped phrasebook."""

import unicodedata
from pathlib import Path

from vlmt.formats import delimited
from vlmt.formats.glossary import language_named
from vlmt.formats.limits import MAX_GLOSSARY_TERMS, MAX_ROW_CHARACTERS
from vlmt.formats.registry import open_input
from vlmt.formats.table import as_text, fold
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code
from vlmt_common.lexicon.phrasebook import NUMBER_SLOT, parse_phrase
from vlmt_common.messages import Phrase


def read_phrasebook(path: str | Path, encoding: str | None, language: str) -> list[Phrase]:
    """Those with a translation into the language. A row that cannot be used refuses the file."""
    found, file = open_input(path, encoding)
    if found.kind not in ("table", "text"):
        raise VlmtError(f"{file.name} cannot be a phrasebook: save the phrases as .tsv, .csv, .xlsx or .jsonl.")
    tables = (found.module if found.kind == "table" else delimited).tables(file, ("source", "option"))
    if not any(table.has("source") for table in tables) and any(table.labels for table in tables):
        raise VlmtError(f"{file.name} has no column 'source': begin it with a header such as source, de, fr.")
    phrases = []
    for row in (row for table in tables if table.has("source") for row in table.rows):
        where = f"Row {row.number} of {file.name}"
        cells = {
            _column(label): " ".join(unicodedata.normalize("NFC", as_text(cell)).split())
            for label, cell in row.cells.items()
        }
        if cells.get("source", "").startswith("# "):
            continue
        if row.fault:
            raise VlmtError(f"{where} {row.fault}.")
        if phrase := parse_phrase({"source": ""} | cells, language_code(language)):
            phrases.append(_checked(phrase, where))
        if len(phrases) > MAX_GLOSSARY_TERMS:
            raise VlmtError(f"{file.name} is over the limit of {MAX_GLOSSARY_TERMS:,} phrases: remove some.")
    return phrases


def _column(label: str) -> str:
    """The phrasebook's name for a header: "German informal" is ``de_informal``."""
    folded = fold(label)
    language = folded.removesuffix("informal").strip(" -")
    tag = language_named(language) if language else None
    return language_code(tag) + "_informal" * (language != folded) if tag else folded


def _checked(phrase: Phrase, where: str) -> Phrase:
    texts = (*phrase.wordings, phrase.formal, *filter(None, [phrase.informal]))
    if not phrase.wordings:
        raise VlmtError(f"{where} has a translation but no 'source': add its wording.")
    if sum(map(len, texts)) > MAX_ROW_CHARACTERS:
        raise VlmtError(f"{where} is over the limit of {MAX_ROW_CHARACTERS:,} characters: shorten it.")
    slots = {tuple(sorted(NUMBER_SLOT.findall(each))) for each in texts}
    if len(slots) > 1 or any(len(set(each)) < len(each) for each in slots):
        raise VlmtError(
            f"{where} does not have each slot, such as {{1}}, once in every wording and translation: mend it."
        )
    return phrase
