"""The CSV of Shopify's Settings > Languages: a row for each field and locale, with its translation beside it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from vlmt.formats.columns import Column, column_named
from vlmt.formats.pieces import Piece, filled, json_strings, whole
from vlmt.formats.segment import Segment, Slot, trimmed
from vlmt.formats.shops import shopify
from vlmt.formats.shops.export import Export, Facts, Field
from vlmt.formats.table import NamedRow, as_text, fold
from vlmt_common.languages import language_code

_SOURCE, _TARGET = "default content", "translated content"
_BY_TYPE = {"product option": shopify.OPTION_NAME, "product option value": shopify.OPTION_VALUE}
_BY_FIELD = {"product type": Column("label"), **{f"option{number}": shopify.OPTION_VALUE for number in (1, 2, 3)}}
# Themes and metafields also list addresses, files, colours, switches and codes.
_NO_TEXT = re.compile(r"[\W\d_]*|(?:\w+://|/|mailto:|tel:|#)\S*|true|false|\w*_\w*|\S+\.\w{2,4}", re.IGNORECASE)

EXPORT = Export(
    "Shopify's export of translations",
    signs=[{"field", "locale", _SOURCE, _TARGET}],
    fields=(Field(_SOURCE, Column()),),
    target=_TARGET,
)


def locale_to_fill(rows: Iterable[NamedRow], language: str | None) -> tuple[str, bool]:
    """With whether it is ``language``. If the file has no such rows, those of its first locale are taken over."""
    locales = [*dict.fromkeys(filter(None, (EXPORT.facts(row).get("locale") for row in rows if not row.fault)))]
    if not (language and locales):
        return next(iter(locales), ""), True
    import langcodes

    def in_full(tag: str) -> object:
        return langcodes.tag_is_valid(tag) and langcodes.get(tag).maximize()

    # Rows for "de" serve de-CH too, since most of Shopify's locales have no region.
    tests = (str.lower, in_full)
    same = [each for test in tests for each in locales if test(each) == test(language)]
    same += [each for each in locales if each.lower() == language_code(language)]
    return (same[0], True) if same else (locales[0], False)


def row_slots(row: NamedRow, common: Segment, locale: str, new_locale: str | None, written: bool) -> Iterator[Slot]:
    """With ``written``, the segments' texts are what stands in the column of translations."""
    facts, headers = EXPORT.facts(row), {fold(header): header for header in row.cells}
    if facts.get("locale", "") != locale:
        return
    source, target = (as_text(row.cells.get(headers.get(each, ""))) for each in (_SOURCE, _TARGET))

    def edits(translation: str) -> list[Any]:
        new = {"locale": new_locale, "status": ""} if new_locale else {}
        cells = {name: text for name, text in (new | {_TARGET: translation}).items() if name in headers}
        found = ((row.text_cell(headers[name], source), cells[name]) for name in headers if name in cells)
        return [cell.edit(text) for cell, text in found if cell]

    pieces, target = _pieces(facts, source), "" if new_locale else target
    key = "\t".join(facts.get(each, "").lstrip("'") for each in ("type", "identification", "field", "market"))
    place = f"{common.place}, {headers.get(_TARGET, _TARGET)}"
    common = replace(common, key=key, place=place, has_id=True, product=facts.get("identification", "").lstrip("'"))
    column = _column(facts)
    if written:
        texts = [trimmed(each.text) for each in _pieces(facts, target, is_source=False)] if pieces else []
        yield Slot([replace(common, text=text) for text in texts or [""] * len(pieces)], list)
        return
    # Nothing says which product an option's value belongs to, so all of them are kept distinct.
    segments = column.segments(pieces, common, "options" * (column.kind == "option"))
    if target.strip() and pieces:
        texts = [trimmed(each.text) for each in _pieces(facts, target, is_source=False)]
        texts = texts if len(texts) == len(segments) else [trimmed(target)] * len(segments)
        segments = [replace(each, translation=text) for each, text in zip(segments, texts, strict=True)]
    elif all(each.translation is not None for each in segments):
        segments = [replace(each, translation="") for each in segments]
    otherwise = edits("") if new_locale else []
    yield Slot(segments, lambda *texts: edits(filled(source, pieces, texts)), otherwise, is_beside=True)


def _column(row: Facts) -> Column:
    field = fold(row.get("field", ""))
    # A theme's key is a path, such as section.index.hero.title, and its "title" is no product's.
    usual = Column(None if "." in field else column_named(field).kind)
    return _BY_TYPE.get(fold(row.get("type", ""))) or _BY_FIELD.get(field, usual)


def _pieces(row: Facts, cell: str, is_source: bool = True) -> list[Piece]:
    """None for a handle, a template in Liquid, or JSON other than a list of texts or rich text."""
    is_template = fold(row.get("type", "")).endswith("template") and "{%" in cell
    if is_source and (fold(row.get("field", "")) == "handle" or is_template):
        return []
    strings = json_strings(cell, ["value"] if "{" in cell[:3] else [])
    if strings is not None and "{" in cell[:3] and not re.search(r'"type"\s*:\s*"root"', cell):
        return []
    pieces = whole(cell) if strings is None else strings
    return [] if is_source and all(_NO_TEXT.fullmatch(each.text.strip()) for each in pieces) else pieces
