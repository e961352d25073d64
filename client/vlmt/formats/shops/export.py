"""The facts that describe a shop's export. Headers are in lower case here, with spaces for underscores."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from vlmt.formats.columns import Column
from vlmt.formats.table import NamedRow, as_text, fold

Facts = Mapping[str, str]  # a row's cells that are not empty, by header


class Field(NamedTuple):
    """A column of text. In ``named_by`` and ``frozen_by``, ``\\1`` is the number that ``header`` has matched."""

    header: str  # a regular expression
    column: Column
    named_by: str = ""  # the column that has its option's name
    frozen_by: str = ""  # a column whose being filled says that these are references, and no text
    photos: tuple[str, ...] = ()  # the columns of its own photo, where they differ from its row's


class Product(NamedTuple):
    """As one of its rows has it."""

    id: str
    title: str
    own: Facts
    inherited: Facts

    def column(self, field: Field) -> Column:
        is_frozen = field.frozen_by in self.own or field.frozen_by in self.inherited
        reserved = ".*" if field.frozen_by and is_frozen else field.column.reserved
        return replace(field.column, option=self._option(field), reserved=reserved)

    def family(self, field: Field) -> str:
        """Tells its values of one option, or its texts of one field, from all others."""
        return f"{self.id}\t{fold(self._option(field)) or field.named_by or field.header}"

    def _option(self, field: Field) -> str:
        return field.named_by and self.own.get(field.named_by, self.inherited.get(field.named_by, ""))


@dataclass(frozen=True, eq=False)
class Export:
    name: str  # completes "The file is ..."
    signs: Sequence[set[str]]  # it has all the headers of one of these
    fields: Sequence[Field]
    photos: tuple[str, ...] = ()  # the first that is filled has the row's photo
    title: str = ""
    product: Callable[[Facts], str] = lambda row: ""  # the id of the product that a row belongs to
    describes: Callable[[Facts], Iterable[str]] = lambda row: ()  # the ids of the products that take its facts
    blanks: frozenset[str] = frozenset()  # what it writes for an empty cell
    target: str = ""  # the column for translations, if they go beside their source

    def field_of(self, header: str) -> Field | None:
        return _field_of(self, header)

    def facts(self, row: NamedRow) -> dict[str, str]:
        cells = ((fold(header), as_text(value).strip()) for header, value in row.cells.items())
        return {header: text for header, text in cells if text and text not in self.blanks}

    def products(self, rows: Iterable[NamedRow], headers: Iterable[str]) -> dict[str, dict[str, str]]:
        """What a variant's row leaves to its product's, which may come before or after it. "" has that row's number."""
        fields = list(filter(None, map(self.field_of, headers)))
        inherited = {self.title, *self.photos, *(name for each in fields for name in (each.named_by, each.frozen_by))}
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for row in rows:
            facts = {} if row.fault else self.facts(row)
            own = {"": str(row.number)} | {header: facts[header] for header in inherited & facts.keys()}
            for id in filter(None, self.describes(facts)):
                found[fold(id)] = own | found[fold(id)]
        return dict(found)

    def product_of(self, row: NamedRow, products: Mapping[str, Facts]) -> Product:
        own = self.facts(row)
        inherited = products.get(id := fold(self.product(own)), {})
        title = inherited.get(self.title) or own.get(self.title, "")
        return Product(inherited.get("") or id or str(row.number), title, own, inherited)


@lru_cache(maxsize=1024)
def _field_of(export: Export, header: str) -> Field | None:
    for each in export.fields:
        if found := re.fullmatch(each.header, fold(header)):
            return each._replace(named_by=found.expand(each.named_by), frozen_by=found.expand(each.frozen_by))
    return None
