"""What a workbook computes from the cells that were translated."""

import re
from collections.abc import Iterable, Iterator, Mapping

from openpyxl.worksheet.cell_range import CellRange

from vlmt.formats.xml_tokens import XmlToken, with_attribute

FORMULA_TAG = re.compile(rb"<(?:\w+:)?(?:f|formula[12]?)[\s>]")
_LITERAL = re.compile(r'"((?:[^"]|"")*)"')
_RANGE = re.compile(r"[A-Z]{1,3}[1-9]\d{0,5}(?::[A-Z]{1,3}[1-9]\d{0,6})?")
# What follows calcPr in a workbook's XML, by the schema.
_AFTER_SETTINGS = re.compile(
    r"<(\w+:)?(?:oleSize|customWorkbookViews|pivotCaches|smartTagPr|smartTagTypes|webPublishing|fileRecoveryPr"
    r"|webPublishObjects|extLst)\b|</(\w+:)?workbook>"
)


def recalculated_on_opening(workbook: str) -> str:
    """Of the XML of the workbook's own part."""
    if found := re.search(r"<(?:\w+:)?calcPr\b[^>]*>", workbook):
        return workbook.replace(found[0], with_attribute(found[0], "fullCalcOnLoad", "1"), 1)
    return _AFTER_SETTINGS.sub(lambda at: f'<{at[1] or at[2] or ""}calcPr fullCalcOnLoad="1"/>{at[0]}', workbook, 1)


def outdated(tokens: Iterable[XmlToken], sources: set[str], cells: Mapping[int, Iterable[int]]) -> Iterator[str]:
    """A sheet's formulas and lists that still have the ``sources`` of translated cells, which are in lower case.

    ``cells`` are the sheet's own translated columns, by row.
    """
    owner, place, formula = "", "", None
    for token in tokens:
        if token.kind == "start" and token.value in ("c", "dataValidation", "conditionalFormatting"):
            is_list = token.attributes.get("type") == "list"
            owner = "list of choices" if is_list else "formula" if token.value == "c" else "rule"
            place = token.attributes.get("r") or token.attributes.get("sqref", "a cell")
        elif token.value in ("f", "formula", "formula1", "formula2") and token.kind == "start":
            formula = ""
        elif formula is not None and token.kind == "text":
            formula += token.value
        elif formula is not None and token.kind == "end":
            literals = [each.replace('""', '"').casefold() for each in _LITERAL.findall(formula)]
            named = {part.strip(" *=<>") for each in literals for part in (each, *each.split(","))}
            if named & sources or (owner == "list of choices" and _covers(place, cells)):
                yield f"the {owner} in {place}"
            formula = None


def _covers(ranges: str, cells: Mapping[int, Iterable[int]]) -> bool:
    for left, top, right, bottom in (CellRange(each).bounds for each in _RANGE.findall(ranges)):
        if any(top <= row <= bottom and any(left <= each <= right for each in cells[row]) for row in cells):
            return True
    return False
