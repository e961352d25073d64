"""Users' text into sentences that a model can take, and back with nothing lost. ``docs/text.md`` gives the rules.

Data moves one way: ``kept`` marks what must survive, ``sentences`` cuts a row up, ``casing`` tames capitals,
``placeholders`` writes the model's input and reads its output, and ``passes`` tries again where something was lost.
"""
