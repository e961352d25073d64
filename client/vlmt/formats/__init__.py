"""Users' files in and out. ``docs/reference/files.md`` gives the main rules.

``open_document`` gives any file as segments and writes it back with their translations: see ``document``. The formats
behind it are listed in ``registry``. ``open_captions`` and ``write_translations`` deal in rows and their results.
"""

from vlmt.formats.document import Document, open_document
from vlmt.formats.glossary import read_glossary
from vlmt.formats.layout import FileLayout
from vlmt.formats.limits import MAX_ROW_CHARACTERS
from vlmt.formats.plain import read_lines
from vlmt.formats.preview import TablePreview, preview
from vlmt.formats.reader import Captions, open_captions
from vlmt.formats.registry import SUFFIXES, format_of
from vlmt.formats.segment import Segment
from vlmt.formats.writer import check_output, write_captions, write_translations
from vlmt_common.store.photo_refs import photo_ref

__all__ = [
    "MAX_ROW_CHARACTERS",
    "SUFFIXES",
    "Captions",
    "Document",
    "FileLayout",
    "Segment",
    "TablePreview",
    "check_output",
    "format_of",
    "open_captions",
    "open_document",
    "photo_ref",
    "preview",
    "read_glossary",
    "read_lines",
    "write_captions",
    "write_translations",
]
