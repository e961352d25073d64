"""The tagger on shop text, and whose gender a photo is allowed to tell. Both files of cases are model-labelled."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.quality import cases
from benchmarks.quality.natural import share
from vlmt import Caption, Client
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_translator.lexicon.mentions import mentions


def _labelled(name: str) -> list[list[str]]:
    return [line.split("\t") for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()[1:]]


def tagger_rows() -> Iterator[tuple[str, str]]:
    taken: dict[bool, list[bool]] = {True: [], False: []}
    for tag, marked in _labelled("tags.tsv"):
        start, found = marked.index("["), mentions(re.sub(r"[][]", "", marked), load_lexicon())
        if word := next((each for each in found if each.start == start and len(each.tokens) == 1), None):
            taken[tag == "noun"].append(word.role == "noun")
    yield "Nouns of shop text that are taken for nouns", share(sum(taken[True]), len(taken[True]))
    yield "Its verbs, modifiers and names that are", share(sum(taken[False]), len(taken[False]))


def people_rows(client: Client, multi30k: Path) -> Iterator[tuple[str, str]]:
    """Every sentence gets a photo from which a gender is guessed for a plain caption."""
    photos = cases.people(multi30k, "woman", 8) + cases.people(multi30k, "man", 8)
    tried = client.translate_many([Caption("A teacher is smiling.", photo) for photo in photos], to="de")
    clear = [photo for photo, each in zip(photos, tried, strict=True) if "gender_guessed" in each.flags]
    kinds, sources = zip(*_labelled("people.tsv"), strict=True)
    found = client.translate_many(list(map(Caption, sources, cycle(clear))), to="de")
    for is_pictured, who in ((False, "a named, absent or generic person"), (True, "the person in the picture")):
        own = (each for kind, each in zip(kinds, found, strict=True) if (kind == "pictured") == is_pictured)
        guessed = ["gender_guessed" in each.flags for each in own]
        yield f"Gender taken from the photo for {who}", share(sum(guessed), len(guessed))
