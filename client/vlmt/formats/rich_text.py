"""A workbook's cell with bold, italic or coloured words, as text with inline tags, and back.

Fonts are not kept in a cell of HTML, a category, a tag or an option.
"""

import html
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.xml.functions import tostring

from vlmt.formats.sheet_xml import Run, unescaped

_TAG = re.compile(r"(</?\w+(?: [^<>]*)?>)")
_SWITCHES = {"b": "b", "i": "i", "u": "u", "strike": "s"}


class RichText(NamedTuple):
    marked_up: str
    fonts: dict[str, str]  # the XML of each start tag's font

    def runs(self, translation: str) -> list[Run]:
        """A tag that the source did not have is text."""
        found: list[Run] = []
        closers = {_end_tag(tag) for tag in self.fonts}
        font = ""
        for part in _TAG.split(translation):
            if part in self.fonts or part in closers:
                font = self.fonts.get(part, "")
            elif part:
                found.append(Run(html.unescape(part), font))
        return found


def rich_text(value: object, cell_font: Any) -> RichText | None:
    """None for a cell all in its own font, and for one that holds HTML, whose tags could not be told from these."""
    if not isinstance(value, CellRichText) or _TAG.search(str(value)):
        return None
    runs: Sequence[tuple[str, str, str]] = [
        (name, _xml(run.font) if name and isinstance(run, TextBlock) else "", unescaped(str(run)))
        for run in value
        for name in [_tag_name(run.font, cell_font) if isinstance(run, TextBlock) else ""]
    ]
    # Numbered in no order of the text's, which a translation changes.
    tags: dict[tuple[str, str], str] = {}
    for name, alike in groupby(sorted({run[:2] for run in runs if run[0] and run[2].strip()}), lambda run: run[0]):
        tags |= {each: f'<{name} id="{n}">' if n > 1 else f"<{name}>" for n, each in enumerate(alike, 1)}
    parts = []
    for font, alike_runs in groupby(runs, lambda run: run[:2]):
        text, tag = html.escape("".join(run[2] for run in alike_runs), quote=False), tags.get(font)
        inner = text.strip()
        parts.append(text.replace(inner, f"{tag}{inner}{_end_tag(tag)}", 1) if tag and inner else text)
    return RichText("".join(parts), {tag: xml for (_, xml), tag in tags.items()}) if tags else None


def _tag_name(font: Any, usual: Any) -> str:
    """Empty for a run that only repeats the cell's font, as Excel has each one do after the first."""
    for field, name in _SWITCHES.items():
        if bool(getattr(font, field)) != bool(getattr(usual, field)):
            return name
    if font.vertAlign in ("superscript", "subscript"):
        return font.vertAlign[:3]
    pairs = (font.color, usual.color), (font.sz, usual.sz), (font.rFont, usual.name)
    return "span" * any(own is not None and own != theirs for own, theirs in pairs)


def _end_tag(start: str) -> str:
    return f"</{start[1:-1].split()[0]}>"


def _xml(font: Any) -> str:
    return tostring(font.to_tree(tagname="rPr")).decode()
