"""How the photo reaches the words (see docs/how-it-works/senses.md).

``mentions`` finds the nouns of a sentence among the entries of ``vlmt_common.lexicon``, ``score`` rates their senses
by the text and the photo's ``scene``, ``senses`` and ``gender`` choose, and ``rewriting`` puts the choice in.
"""
