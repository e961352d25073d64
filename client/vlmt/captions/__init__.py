"""Caption files in and out: plain text, JSONL, CSV, TSV and xlsx. ``docs/files.md`` gives the rules."""

from vlmt.captions.glossary import read_glossary
from vlmt.captions.layout import Layout
from vlmt.captions.limits import MAX_ROW_CHARACTERS
from vlmt.captions.photos import photo_ref
from vlmt.captions.reader import Captions, open_captions
from vlmt.captions.text import read_lines
from vlmt.captions.writer import check_output, write_captions, write_translations

__all__ = [
    "MAX_ROW_CHARACTERS",
    "Captions",
    "Layout",
    "check_output",
    "open_captions",
    "photo_ref",
    "read_glossary",
    "read_lines",
    "write_captions",
    "write_translations",
]
