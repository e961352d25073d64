"""The product CSV of Magento 2 and Adobe Commerce.

``additional_attributes`` and ``configurable_variations`` are no text: the importer looks their values up among the
labels that the shop's attributes already have.
"""

import re

from vlmt.formats.columns import Column
from vlmt.formats.pieces import Items, whole
from vlmt.formats.shops.export import Export, Facts, Field

_TELLING = ("base image", "attribute set code", "store view code", "product websites", "configurable variations")


def _with_children(row: Facts) -> list[str]:
    return [row.get("sku", ""), *re.findall(r"(?:^|[|,])sku=([^,|]+)", row.get("configurable variations", ""))]


EXPORT = Export(
    "Magento's export of products",
    signs=[{"sku", other} for other in _TELLING],
    fields=(
        Field("name|meta title", Column("title", whole)),
        Field("(short |meta )?description|(base|small|thumbnail|swatch) image label", Column("prose", whole)),
        Field("meta keywords?", Column("label", Items())),
        Field("additional image labels", Column("prose", Items())),
        # A path begins with the store's root category, and the importer would make a second root of any other name.
        Field("categories", Column("label", Items(",", "/", escaped="/"), keeps_root=True)),
    ),
    photos=("base image", "small image", "thumbnail image"),
    title="name",
    product=lambda row: row.get("sku", ""),
    describes=_with_children,
    blanks=frozenset({"no_selection"}),
)
