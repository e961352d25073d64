"""What a format gives and takes: segments of text, and the edits that put their translations in place."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from vlmt.formats.limits import MAX_LINE_CHARACTERS
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Kind, MarkupKind


@dataclass(frozen=True)
class Segment:
    """One text to translate: a cell, a paragraph, an alt text or a message, whole with its inline markup."""

    text: str  # without the white space round it, which stays in the file
    place: str  # for a person: "Sheet2!C14", "line 12"
    # For a program: made of what translating leaves alone, such as a row's SKU and the column, so it is the same in the
    # output and when rows move. Segments with equal keys are told apart by their order.
    key: str = ""
    markup: MarkupKind = "auto"
    photo: str | None = None  # as the file names it, for ``photo_ref``
    translation: str | None = None  # what the file already has, which is never overwritten
    error: str | None = None  # a sentence on why it cannot be translated; that part of the file stays as it is
    needs_review: bool = False  # a bilingual file has marked its translation so
    kind: Kind | None = None  # None where the file does not say
    product: str = ""  # for a person: the title or the id of its row
    meaning: str = ""  # what tells it from other texts with the same words, as PO's msgctxt or an option's name does
    # Set for a category, a tag or an option's value, which has one translation in its whole file. Those that share it,
    # unless it is empty, must stay distinct.
    siblings: str | None = None
    has_id: bool = False  # its key names it, and not only its column or element
    row: str = ""  # from ``read_back``: a hash of its row's other cells


class Approved(str):
    """A person's translation, which a bilingual file does not mark for review."""


class Verbatim(str):
    """A translation that is to be refused, rather than adapted to its place."""


@dataclass(frozen=True)
class ReadOptions:
    """What to take from a file. A format uses the fields that apply to it."""

    columns: tuple[str, ...] = ()  # none means those of a shop's export, and else "source"
    image_column: str | None = None  # None means the export's, or "image" if there is one; "" means none
    language: str | None = None  # the target, for a file that holds translations
    hash_rows: bool = False
    anchors: tuple[str, ...] = ()  # what follows the "#" in other files' links
    source_language: str = "en"  # for a file that holds a text in several
    is_output: bool = False  # it is being read back


class Edit(NamedTuple):
    """Puts ``text`` in place of a range of a text file's characters."""

    start: int
    end: int
    text: str


class Slot(NamedTuple):
    """Segments that are written together, as a message's plural forms are, and how.

    ``fill`` takes a translation or None for each segment, and gives edits in the file's order. It is called only if
    there is something to write. Else ``otherwise`` is applied, such as a header's new language, provided that the file
    changes at all.
    """

    segments: Sequence[Segment]
    fill: Callable[..., Iterable[Any]]
    otherwise: Sequence[Edit] = ()
    row: str = ""  # with ``hash_rows``, a table has a slot without segments for each row, with its hash
    is_beside: bool = False  # translations go beside their sources, so one that equals its source is written too


class UnfitTranslation(Exception):
    """Raised by ``Slot.fill`` for a translation that would break the file. Completes "The translation ..."."""


def check_size(characters: int, file: str, line: int) -> None:
    """A text over the usual limit fails alone, but one of this size is not read to its end."""
    if characters > MAX_LINE_CHARACTERS:
        raise VlmtError(
            f"The text at line {line} of {file} is over the limit of {MAX_LINE_CHARACTERS:,} characters: split it."
        )


def encodable(markup: str, codec: str) -> str:
    """HTML or XML, with references for the characters that the file's encoding lacks."""
    return markup.encode(codec, "xmlcharrefreplace").decode(codec)


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def padded_like(source: str, translation: str) -> str:
    """The translation, inside the white space that its source had."""
    return source[: len(source) - len(source.lstrip())] + translation.strip() + source[len(source.rstrip()) :]
