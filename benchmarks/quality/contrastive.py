"""The form of address and a person's gender, on sets that have a right and a contrasting reference."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.quality import BACKBONE, cases
from benchmarks.quality.natural import share
from vlmt import Caption, Client

_ROWS = 200  # of each set and language


def rows(client: Client, shared: Path, language: str, model: str | None, validation: bool) -> Iterator[tuple[str, str]]:
    def chosen(name: str) -> list[dict[str, str]]:
        found = [row for row in cases.table(shared / f"text/evaluate/{name}.tsv") if row[language]]
        return found[validation::2][:_ROWS]

    found = chosen("formality")
    for formality, right, other in (("formal", language, "informal"), ("informal", "informal", language)):
        made = client.translate_many([row["en"] for row in found], to=language, model=model, formality=formality)
        sides = [_sides(each.text, row[right], row[other]) for each, row in zip(made, found, strict=True)]
        told = [has_right for has_right, has_other in sides if has_right != has_other]
        yield f"The {formality} address, where the translation shows one", share(sum(told), len(told))
    found = chosen("gender")
    others = {"feminine": "man", "masculine": "woman"}
    photos = {gender: cycle(cases.people(shared / "multi30k", noun, 8)) for gender, noun in others.items()}
    ours = client.translate_many(
        [Caption(row["en"], next(photos[row["gender"]])) for row in found], to=language, model=model
    )
    bare = client.translate_many([row["en"] for row in found], to=language, model=BACKBONE)
    for name, made in (("with a photo of the other", ours), ("for the backbone without a photo", bare)):
        kept = [
            not _sides(each.text, row[language], row["other_gender"])[1] for each, row in zip(made, found, strict=True)
        ]
        yield f"The text's gender, {name}", share(sum(kept), len(kept))


def _sides(translation: str, right: str, other: str) -> tuple[bool, bool]:
    """Whether it has a word that only the right reference has, and one that only the other has."""
    words, ours, theirs = (set(re.findall(r"\w+", each)) for each in (translation, right, other))
    return bool(words & (ours - theirs)), bool(words & (theirs - ours))
