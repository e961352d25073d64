"""What a column holds, and from that the segments of one of its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from vlmt.formats.pieces import Piece, Syntax, any_list, any_text, whole
from vlmt.formats.segment import Segment, trimmed
from vlmt.formats.table import fold, words_of
from vlmt_common.messages import Kind

_KINDS: dict[Kind, set[str]] = {
    "option": {"option", "attribute"},
    "prose": {"description", "body", "summary", "caption", "alt", "details", "features"},
    "title": {"title", "name"},
}
_OPTIONS = frozenset({"color", "colour", "size", "material", "fit", "pattern", "finish"})
_LISTS = frozenset({"tags", "keywords", "categories", "collections"})
_LABELS = frozenset({"category", "subcategory", "tag", "keyword", "collection", "department"})
_FILLERS = frozenset({"product", "item", "main", "meta", "seo", "name", "names", "value", "path"})


@dataclass(frozen=True)
class Column:
    kind: Kind | None = None
    syntax: Syntax = any_text
    reserved: str = ""  # a regular expression for the texts that stay as they are, in any letter case
    keeps_root: bool = False  # so does the first level of a path
    option: str = ""  # the name of the option whose values it has

    def segments(self, pieces: Sequence[Piece], common: Segment, family: str = "") -> list[Segment]:
        """``family`` is shared by the cells whose texts must stay distinct: one product's values of one option."""
        return [self._segment(piece, common, family, len(pieces) > 1) for piece in pieces]

    def _segment(self, piece: Piece, common: Segment, family: str, is_one_of_several: bool) -> Segment:
        text, kind = trimmed(piece.text), self.kind if piece.above is None else "label"
        is_term = kind in ("label", "option")
        if piece.above:
            family = "\t".join(piece.above)
        elif self.syntax is not any_list and piece.above == ():
            family = "\t"
        stays = (
            (self.reserved and re.fullmatch(self.reserved, text, re.IGNORECASE))
            or (self.keeps_root and piece.above == ())
            or ((is_term or is_one_of_several) and not any(map(str.isalpha, text)))
        )
        return replace(
            common,
            text=text,
            kind=kind,
            meaning=self.option,
            translation=text if stays else common.translation,
            siblings=family if is_term else None,
        )


@lru_cache(maxsize=256)
def column_named(header: str) -> Column:
    """What the header of any table tells."""
    words = words_of(header)
    if (telling := words - _FILLERS) and len(telling) == 1:
        if telling <= _OPTIONS:
            return Column("option", whole, option=fold(*telling).title())
        if telling <= _LISTS | _LABELS:
            return Column("label", any_list if telling <= _LISTS else any_text)
    return Column(next((kind for kind, names in _KINDS.items() if words & names), None))
