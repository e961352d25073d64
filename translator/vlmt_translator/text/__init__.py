"""Users' text into sentences that a model can take, and back with nothing lost. See ``docs/how-it-works/text.md``.

Data moves one way, from the sentences of ``vlmt_common.text``. ``kept`` marks what must survive, with ``quantities``
and ``names``. ``casing`` tames capitals, and ``placeholders`` writes the model's input and reads its output. ``review``
flags a translation, and ``tags`` puts inline tags into it. ``passes`` runs all this, and tries again where something
was lost, or in a ``rewording``.
"""
