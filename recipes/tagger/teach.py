"""Tag sentences with spaCy, for ``train.py`` to learn from. It runs in an environment of its own: see README.md.

Usage: python recipes/tagger/teach.py SPACY_MODEL < sentences.txt > tagged.jsonl
Each line of the output has a sentence and, for each of spaCy's tokens, its start, its end and our tag.
"""

import json
import sys
from typing import Any

import spacy


def tag(token: Any) -> str:
    if token.ent_type_ == "PERSON" and token.pos_ == "PROPN":
        return "person"
    if token.pos_ == "NOUN":
        modifies = token.dep_ in ("compound", "nmod", "amod") or (token.dep_ == "npadvmod" and token.head.pos_ == "ADJ")
        return "modifier" if modifies and token.head.i > token.i else "noun"
    if token.pos_ == "VERB":
        return "adjective" if token.dep_ == "amod" else "verb"
    return {"PROPN": "name", "ADJ": "adjective"}.get(token.pos_, "other")


if __name__ == "__main__":
    for sentence in spacy.load(sys.argv[1], exclude=["lemmatizer"]).pipe(map(str.strip, sys.stdin), batch_size=32):
        tokens = [[token.idx, token.idx + len(token), tag(token)] for token in sentence]
        print(json.dumps({"text": sentence.text, "tokens": tokens}, ensure_ascii=False))
