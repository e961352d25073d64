"""Hiding one word of a caption, to count how often the translation gets it back from the photo.

A word is not hidden in a compound or a possessive, or where the rest of the caption has it or a word that may be
translated alike. No caption of the wrong photo has either.
"""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vlmt.evaluation.word_lists import WORDS, Kind, Word
from vlmt_common.messages import Row
from vlmt_common.text.marks import MASK


@dataclass(frozen=True)
class Probe:
    kind: Kind
    word: Word
    text: str  # the caption with the word hidden
    row: int
    wrong_row: int  # its photo is the wrong one

    def recovered(self, translation: str, language: str) -> bool:
        """The word is there, and no rival that the caption does not ask for: naming several is no answer."""
        named = [word for word in WORDS[self.kind] if word.count_in(translation, language)]
        return [word for word in named if not word.implied_by(self.text)] == [self.word]


def make_probes(kind: Kind, rows: Sequence[Row], photos: Sequence[str | None], language: str, seed: int) -> list[Probe]:
    """At most one for each row with a photo, so that they are independent. ``photos`` tells photos apart."""
    chance = random.Random(f"{kind} {seed}")
    shown = [index for index, photo in enumerate(photos) if photo]
    implied: dict[str | None, set[Word]] = defaultdict(set)  # by any caption of the photo
    for index in shown:
        implied[photos[index]].update(word for word in WORDS[kind] if word.implied_by(rows[index].source))
    naming = [index for index in shown if any(word.places(rows[index].source) for word in WORDS[kind])]
    wrong = {word: [index for index in naming if word not in implied[photos[index]]] for word in WORDS[kind]}

    probes = []
    for index in naming:
        caption, reference = rows[index].source, rows[index].target or ""
        places = [(place, word) for word in WORDS[kind] for place in word.places(caption)]
        for place, word in sorted(places, key=lambda each: each[0].start()):
            text = f"{caption[: place.start()]}{MASK}{caption[place.end() :]}"
            # The rest of the caption must give the translation no other reason to hold the word.
            if wrong[word] and not word.implied_by(text) and word.count_in(reference, language) <= 1:
                probes.append(Probe(kind, word, text, index, chance.choice(wrong[word])))
                break
    return probes
