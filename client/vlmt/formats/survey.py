"""What files say before they are translated: the language of their sources, and the headings that they link to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from vlmt.formats.document import Document
from vlmt.formats.registry import format_of, open_input
from vlmt_common.errors import VlmtError
from vlmt_common.languages import language_code


def named_source_language(paths: Iterable[str], encoding: str | None) -> str | None:
    """The one that all the files name."""
    files = list(paths)
    named = [language_code(each) for each in _answers("source_language", files, encoding) if each]
    return named[0] if len(named) == len(files) and len({*named}) == 1 else None


def check_source_language(document: Document, language: str) -> None:
    read = getattr(document.format.module, "source_language", None)
    if (named := read and read(document.file)) and language_code(named) != language_code(language):
        raise VlmtError(
            f"{document.file.name} says that its sources are in '{named}', and the model reads '{language}': "
            f"translate it by itself, from '{named}', or correct the language that it names."
        )


def linked_anchors(paths: Iterable[str], encoding: str | None) -> tuple[str, ...]:
    return tuple(sorted(set().union(*_answers("fragments", paths, encoding))))


def _answers(question: str, paths: Iterable[str], encoding: str | None) -> Iterator[Any]:
    """Of the files whose format has that function."""
    for path in paths:
        found = format_of(Path(path))
        if found.kind in ("document", "bilingual") and (ask := getattr(found.module, question, None)):
            with suppress(VlmtError):  # reading it meets that again
                yield ask(open_input(path, encoding)[1])
