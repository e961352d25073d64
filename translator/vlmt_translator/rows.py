"""From users' rows to sentences for the model, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vlmt_common.intake import Extracted
from vlmt_common.record import Record
from vlmt_common.work import Flag, Row, SearchOptions, Translation

if TYPE_CHECKING:
    from vlmt_translator.translator import Translator


def translate_rows(
    translator: Translator, rows: Sequence[Row], photos: Sequence[Extracted | None], options: SearchOptions
) -> list[Translation]:
    """One translation a row. A photo that is a string is the reason why the row is translated without it."""
    wanted = [index for index, row in enumerate(rows) if not row.error and any(map(str.isalpha, row.source))]
    records = [photo if isinstance(photo := photos[index], Record) else None for index in wanted]
    found = dict(zip(wanted, translator.translate([rows[i].source for i in wanted], records, options), strict=True))

    def result(index: int, row: Row, photo: Extracted | None) -> Translation:
        candidates = row.error or found.get(index)
        if isinstance(candidates, str):
            return Translation(text="", score=None, error=candidates)
        error = photo if isinstance(photo, str) else None
        flags: list[Flag] = ["no_photo"] if error else []
        if (row.photo or photo is not None) and translator.model.space is None:
            flags.append("photo_ignored")
        if candidates is None:
            return Translation(text=row.source, score=0.0, flags=tuple(flags), error=error)
        best, *others = candidates
        if best.truncated:
            flags.append("truncated")
        alternatives = tuple(each.text for each in others)
        return Translation(text=best.text, score=best.score, alternatives=alternatives, flags=tuple(flags), error=error)

    return [result(index, row, photo) for index, (row, photo) in enumerate(zip(rows, photos, strict=True))]
