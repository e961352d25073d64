"""The list of file formats. A new format is a module beside this one, and a line in ``FORMATS``.

A table's module has ``tables(file, wanted) -> list[Table]``. Any other has
``slots(file, options) -> Iterator[Slot]``. It may add ``declared_encoding(head) -> str | None``,
``source_language(file) -> str | None``, ``fragments(file) -> set[str]`` for its links' anchors, and,
if its files are not text, ``write_edited(file, edits, output)``.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

from vlmt.formats.text import InputFile
from vlmt_common.errors import VlmtError
from vlmt_common.store.photo_files import EXTENSIONS as PHOTO_SUFFIXES


@dataclass(frozen=True)
class FileFormat:
    name: str
    suffixes: tuple[str, ...]
    module_name: str
    # A bilingual file keeps its sources, and gets the translations beside them.
    kind: Literal["text", "table", "document", "bilingual"]

    @property
    def module(self) -> ModuleType:
        """Imported when first needed, since some formats' libraries are slow to load."""
        return import_module(f"vlmt.formats.{self.module_name}")


FORMATS = (
    FileFormat("text", (".txt",), "plain", "text"),  # and any name that no format has
    FileFormat("csv", (".csv",), "delimited", "table"),
    FileFormat("tsv", (".tsv",), "delimited", "table"),
    FileFormat("jsonl", (".jsonl",), "jsonl", "table"),
    FileFormat("xlsx", (".xlsx",), "workbook", "table"),
    FileFormat("html", (".html", ".htm", ".xhtml"), "html", "document"),
    FileFormat("markdown", (".md", ".markdown", ".mdx"), "markdown", "document"),
    FileFormat("xliff", (".xlf", ".xliff"), "xliff", "bilingual"),
    FileFormat("po", (".po", ".pot"), "po", "bilingual"),
)
SUFFIXES = {suffix: each for each in FORMATS for suffix in each.suffixes}
# Plain text under one of these names would be a broken file.
OTHER_DOCUMENTS = frozenset({".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".parquet", ".doc", ".docx", ".odt", ".pdf"})


def format_of(path: Path) -> FileFormat:
    return SUFFIXES.get(path.suffix.lower(), FORMATS[0])


def open_input(path: str | Path, encoding: str | None, name: str | None = None) -> tuple[FileFormat, InputFile]:
    file = InputFile.at(path, encoding, name)
    if file.path.suffix.lower() in OTHER_DOCUMENTS:
        raise VlmtError(f"{file.name} is in a format that vlmt does not read: save it as .xlsx, .csv or .txt.")
    if file.path.suffix.lower() in PHOTO_SUFFIXES:
        raise VlmtError(
            f"{file.name} is a photo, not a file of text: give its caption as the text, and it as the image."
        )
    found = format_of(file.path)
    file.declared_encoding = getattr(found.module, "declared_encoding", None)
    return found, file
