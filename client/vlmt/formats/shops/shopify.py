"""Shopify's product CSV, with its older headers (Handle, Body (HTML)) or its newer (URL handle, Description).

A product's rows share its handle, and only the first has its title and its options' names.
"""

from vlmt.formats.columns import Column
from vlmt.formats.pieces import Items, whole
from vlmt.formats.shops.export import Export, Facts, Field

_VARIANT_PHOTOS = ("variant image", "variant image url")
_TELLING = ("title", "body (html)", "option1 value", "image src", "product image url", "variant sku", "seo title")

# A product without options has the option "Title" with the value "Default Title", which themes then hide.
OPTION_NAME = Column("label", whole, reserved="title")
OPTION_VALUE = Column("option", whole, reserved="default title")


def _handle(row: Facts) -> str:
    return row.get("handle") or row.get("url handle", "")


EXPORT = Export(
    "Shopify's export of products",
    signs=[{handle, other} for handle in ("handle", "url handle") for other in _TELLING],
    fields=(
        Field("title|seo title", Column("title", whole)),
        Field(r"body \(html\)|description|seo description|image alt text", Column("prose", whole)),
        Field("type|custom product type", Column("label", whole)),
        Field("tags", Column("label", Items(), reserved=r"\S*[:_].*")),  # such as "color:red", which apps look for
        Field(r"option ?\d name", OPTION_NAME),
        # The values of an option that is linked to a metafield are the handles of metaobjects.
        Field(r"(option ?\d) value", OPTION_VALUE, r"\1 name", r"\1 linked to", _VARIANT_PHOTOS),
    ),
    photos=("image src", "product image url", *_VARIANT_PHOTOS),
    title="title",
    product=_handle,
    describes=lambda row: [_handle(row)],
)
