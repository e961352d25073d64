"""A language model of the user's own in the built-in model's place (see docs/guides/language-model.md).

``rows`` cuts the texts and joins them again. Each sentence becomes a ``prompt``, which ``server`` sends. ``asking`` has
``checks`` judge the answer, and asks once more if need be.
"""
