"""The product CSV of WooCommerce's own exporter and importer (``WC_Product_CSV_Importer``).

A variation names its parent by SKU or as ``id:44``, and its values must be among the parent's.
"""

from vlmt.formats.columns import Column
from vlmt.formats.pieces import Items, spelled_line_breaks, whole
from vlmt.formats.shops.export import Export, Facts, Field

_LIST = Items(",", escaped=",")


def _ids(row: Facts) -> list[str]:
    return [] if "parent" in row else [row.get("sku", ""), f"id:{row['id']}" if "id" in row else ""]


EXPORT = Export(
    "WooCommerce's export of products",
    signs=(
        *({header} for header in ("attribute 1 value(s)", "visibility in catalog", "is featured?")),
        *({"type", "sku", "name", other} for other in ("parent", "images", "categories", "short description")),
        {"name", "regular price"},
    ),
    fields=(
        Field(r"name|download \d+ name", Column("title", whole)),
        Field("short description|description", Column("prose", spelled_line_breaks)),
        Field("purchase note", Column("prose", whole)),
        Field("button text", Column("label", whole)),
        Field("categories", Column("label", Items(",", ">", escaped=","), reserved="uncategorized")),
        Field("tags", Column("label", _LIST)),
        Field(r"attribute \d+ name", Column("label", whole, reserved=r"pa_\S+")),
        Field(r"(attribute \d+) (?:value\(s\)|default)", Column("option", _LIST), r"\1 name"),
    ),
    photos=("images",),
    title="name",
    product=lambda row: row.get("parent") or next(filter(None, _ids(row)), ""),
    describes=_ids,
)
