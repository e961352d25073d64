"""A text as its sentences, which takes no model. See ``docs/how-it-works/text.md``.

``json_value``, ``icu`` and ``markup`` take the text out of its syntax, with slots for tags and other ``codes``.
``sentences`` finds where each ends, among the ``marks`` and ``wraps``. ``cut`` runs these, and joins translations
together again.
"""
