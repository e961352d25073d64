"""A text as its sentences, which takes no model. ``docs/text.md`` gives the rules.

``icu`` and ``markup`` take the text out of its syntax, with inline codes for tags. ``sentences`` finds where each ends,
among the ``marks`` and ``wraps``. ``cut`` runs these, and joins translations together again.
"""
