"""Parse sentences with spaCy, for ``aligned.py``. It runs in an environment of its own: see README.md.

Usage: python recipes/default/parse.py SPACY_MODEL < sentences.txt > parsed.jsonl
Each line of the output has a sentence's words: the start, the end, the class and the dictionary form of each.
"""

import json
import sys
from typing import Any

import spacy


def word_class(token: Any) -> str:
    """Empty for a word that would make no term by itself."""
    dependents = {child.dep_ for child in token.children}
    if token.pos_ == "VERB":
        is_reflexive = any("Yes" in child.morph.get("Reflex") for child in token.children)
        return "adjective" if token.dep_ == "amod" else "" if is_reflexive or "prt" in dependents else "verb"
    if token.pos_ == "NOUN":
        return "" if "compound" in (token.dep_, *dependents) else "noun"
    return "adjective" if token.pos_ == "ADJ" or token.tag_ == "ADJD" else ""


def lemma(token: Any) -> str:
    """A German verb's has its separable prefix."""
    return "".join([*(child.lower_ for child in token.children if child.dep_ == "svp"), token.lemma_])


if __name__ == "__main__":
    for sentence in spacy.load(sys.argv[1], exclude=["ner"]).pipe(map(str.strip, sys.stdin), batch_size=64):
        words = [[token.idx, token.idx + len(token), word_class(token), lemma(token)] for token in sentence]
        print(json.dumps(words, ensure_ascii=False))
