"""The list of file formats. A new format is a module beside this one, and a line in ``FORMATS``.

A table's module has ``tables(file, wanted) -> list[Table]``. Any other has
``slots(file, options) -> Iterator[Slot]``. It may add ``declared_encoding(head) -> str | None``,
``source_language(file) -> str | None``, ``fragments(file) -> set[str]`` for its links' anchors, and,
if its files are not text, ``write_edited(file, edits, output)`` and ``skeleton(file, options) -> str``.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

from vlmt.formats.sidecars import is_photo
from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code


@dataclass(frozen=True)
class FileFormat:
    name: str
    suffixes: tuple[str, ...]
    module_name: str
    # A bilingual file keeps its sources, and gets the translations beside them.
    kind: Literal["text", "table", "document", "bilingual", "metadata"]

    @property
    def module(self) -> ModuleType:
        """Imported when first needed, since some formats' libraries are slow to load."""
        return import_module(f"vlmt.formats.{self.module_name}")


FORMATS = (
    FileFormat("text", (".txt",), "plain", "text"),  # and the names of a corpus, such as train.en
    FileFormat("csv", (".csv",), "delimited", "table"),
    FileFormat("tsv", (".tsv",), "delimited", "table"),
    FileFormat("jsonl", (".jsonl",), "jsonl", "table"),
    FileFormat("xlsx", (".xlsx",), "workbook", "table"),
    FileFormat("html", (".html", ".htm", ".xhtml"), "html", "document"),
    FileFormat("markdown", (".md", ".markdown", ".mdx"), "markdown", "document"),
    FileFormat("xliff", (".xlf", ".xliff"), "xliff", "bilingual"),
    FileFormat("po", (".po", ".pot"), "po", "bilingual"),
    FileFormat("json", (".json",), "json_messages", "document"),
    FileFormat("xmp", (".xmp",), "xmp", "metadata"),  # and photos
)
SUFFIXES = {suffix: each for each in FORMATS for suffix in each.suffixes}
# Plain text under one of these names would be a broken file.
OTHER_DOCUMENTS = frozenset({".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".parquet", ".doc", ".docx", ".odt", ".pdf"})
_PLAIN = re.compile(r"\.(?:text|src|trg|tgt|ref|hyp|tok|bpe|lc|in|out|lst|tab|\d+)")
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|[a-z]{4}|\d{3})){0,2}", re.IGNORECASE)
_REMEDIES = {
    **dict.fromkeys((".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar"), "unpack it, and give its files"),
    **dict.fromkeys((".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf", ".rw2"), "give its .xmp sidecar"),
    **dict.fromkeys(OTHER_DOCUMENTS, "save it as .xlsx, .csv or .txt"),
    ".tmx": "give it to 'vlmt memory import'",
}


def format_of(path: Path) -> FileFormat:
    return SUFFIXES.get(".xmp" if is_photo(path) else path.suffix.lower(), FORMATS[0])


def is_language(word: str) -> bool:
    """In a file's name, where only the languages with a code of two letters can be told from other abbreviations."""
    import langcodes
    from babel.localedata import exists

    found = _LANGUAGE.fullmatch(word)
    if not found or len(code := language_code(word)) != 2 or code == "ts" or not exists(code):  # .ts is Qt's, or code
        return False
    return len(found[1]) == 2 or found[1].lower() in (langcodes.get(code).to_alpha3(each) for each in "TB")


def open_input(
    path: str | Path, encoding: str | None, name: str | None = None, photos: bool = False
) -> tuple[FileFormat, InputFile]:
    """With ``photos``, a photo is read for its own captions."""
    file = InputFile.at(path, encoding, name)
    found, suffix = format_of(file.path), file.path.suffix.lower()
    if is_photo(file.path) and not photos:
        raise VlmtError(
            f"{file.name} is a photo, not a file of text: give a caption as the text and it as the image, "
            "or translate its own captions with 'vlmt localize'."
        )
    if (
        suffix
        and found.kind == "text"
        and not (suffix in SUFFIXES or _PLAIN.fullmatch(suffix) or is_language(suffix[1:]))
    ):
        remedy = _REMEDIES.get(suffix, f"save it as one of {', '.join(SUFFIXES)}; plain text must be named .txt")
        raise VlmtError(f"vlmt does not read {suffix} files such as {file.name}: {remedy}.")
    file.declared_encoding = getattr(found.module, "declared_encoding", None)
    return found, file
