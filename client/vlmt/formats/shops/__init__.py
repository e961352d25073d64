"""Shops' exports. A new one is a module beside this one, and a line in ``EXPORTS``. See ``docs/reference/shops.md``."""

from collections.abc import Iterable

from vlmt.formats.shops import magento, shopify, shopify_translations, woocommerce
from vlmt.formats.shops.export import Export
from vlmt.formats.table import fold

EXPORTS = (shopify_translations.EXPORT, shopify.EXPORT, woocommerce.EXPORT, magento.EXPORT)


def recognise(headers: Iterable[str]) -> Export | None:
    present = set(map(fold, headers))
    return next((each for each in EXPORTS if any(sign <= present for sign in each.signs)), None)
