"""The lexicon's entries, and what can be told of a sentence by looking its words up in them."""
