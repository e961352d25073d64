"""How the photo reaches the words (see docs/lexicon.md).

``entries`` lists each noun's senses, ``mentions`` finds the nouns of a sentence, ``score`` rates their senses by the
text and the photo's ``scene``, ``senses`` and ``gender`` choose, and ``rewriting`` puts the choice into the source.
"""
