"""Fit the lexicon's score and the guess at gender to Multi30k's training captions, and show what thresholds give.

Usage: python -m benchmarks.quality.calibration MULTI30K_FOLDER
It extracts about 2,000 photos into VLMT_HOME. None is a photo or caption of the quality table.
"""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.quality import PEOPLE, cases, natural
from benchmarks.quality.fitting import logistic_regression, minimise, reliability
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.lexicon.matches import matches
from vlmt_common.senses import Sense
from vlmt_common.settings import Settings
from vlmt_common.siglip.vectors import normalised, softmax
from vlmt_translator.lexicon import embeddings, score, senses
from vlmt_translator.lexicon.mentions import mentions
from vlmt_translator.lexicon.scene import Scene

_CAPTIONS, _EACH_SENSE, _EACH_GENDER = 1100, 2, 150
_ALIKE = 0.3  # the cosine of two senses that look alike
_NOISE = 0.03  # the share of cases whose label is taken to be wrong


class Case(NamedTuple):
    evidence: np.ndarray  # [senses, weights]
    right: np.ndarray  # [senses]


def chosen(folder: Path) -> tuple[list[natural.Caption], list[str], list[str]]:
    """Captions with a sense that a reference bears out, photos of one woman, and photos of one man."""
    women, men = (cases.people(folder, noun, PEOPLE + _EACH_GENDER) for noun in ("woman", "man"))
    found = [
        each
        for each in natural.captions(folder, "train")
        if each.photo not in women[:PEOPLE] + men[:PEOPLE]
        and any(each.borne_out(match, to) for match in matches(each.source, load_lexicon()) for to in natural.LANGUAGES)
    ]
    return Random(0).sample(found, _CAPTIONS), women[PEOPLE:], men[PEOPLE:]


def renamed(folder: Path) -> list[tuple[str, Sense, str]]:
    """Each is a word, sense and photo. A photo captioned "motorcycle" shows that rare sense of "bike"."""
    lexicon, senses, found = load_lexicon(), defaultdict(list), defaultdict(list)
    for sense in lexicon.rival_senses():
        if sense.kind != "abstract" and not sense.is_person:
            senses[sense.nouns["de"].singular].append(sense)
    for caption in natural.captions(folder, "train"):
        for match in matches(caption.source, lexicon):
            for german in {sense.nouns["de"].singular for sense, _ in match.senses}:
                if len(german) > 3 and re.search(rf"\b{german}(?:e?n|e|s)?\b", caption.references["de"]):
                    for sense in senses[german]:
                        found[sense.word, sense.name].append((sense.word, sense, caption.photo))
    return [case for same in found.values() for case in Random(0).sample(same, min(len(same), _EACH_SENSE))]


def natural_cases(captions: Sequence[natural.Caption], scenes: Sequence[Scene]) -> Iterator[Case]:
    for caption, scene in zip(captions, scenes, strict=True):
        for mention in mentions(caption.source, load_lexicon()):
            for to in natural.LANGUAGES if mention.role == "noun" else ():
                if right := caption.borne_out(mention, to):
                    yield Case(score.evidence(mention, scene), np.array(right))


def photo_cases(found: Sequence[tuple[str, Sense, str]], scenes: Sequence[Scene]) -> Iterator[Case]:
    """The photo alone."""
    for (word, sense, _), scene in zip(found, scenes, strict=True):
        *_, mention = mentions(f"I really like the {word}.", load_lexicon())
        kept = _unlike(sense, [each for each, _ in mention.senses if each.kind != "abstract"])
        if len(kept) > 1 and sense in kept:
            evidence = score.evidence(replace(mention, senses=[(each, False) for each in kept]), scene) * [0, 0, 0, 1]
            yield Case(evidence, np.array([each == sense for each in kept]))


def text_cases() -> Iterator[Case]:
    """Each sense's first example, against the other examples of that sense and all those of the senses unlike it."""
    lexicon = load_lexicon()
    for sense in Random(0).sample([each for each in lexicon.rival_senses() if each.examples], _CAPTIONS):
        first = sense.examples.partition(";")[0]
        mention = next((each for each in mentions(first, lexicon) if (sense, False) in each.senses), None)
        if mention and len(kept := _unlike(sense, [each for each, _ in mention.senses])) > 1:
            # Each rival loses an example too, or it would be the better known.
            fewer = [each.model_copy(update={"examples": each.examples.partition(";")[2]}) for each in kept]
            evidence = score.evidence(replace(mention, senses=[(each, False) for each in fewer]), None) * [0, 1, 1, 0]
            yield Case(evidence, np.array([each == sense for each in kept]))


def _unlike(sense: Sense, senses: Sequence[Sense]) -> list[Sense]:
    """It, and those that look different. Among the others, a translator's choice is a matter of taste."""
    looks = normalised(embeddings.vectors(embeddings.PHOTOS, [sense, *senses]) - embeddings.look_spread()[0])
    return [each for each, like in zip(senses, looks[1:] @ looks[0], strict=True) if each == sense or like < _ALIKE]


def fitted(found: Sequence[Case]) -> np.ndarray:
    """The weights of greatest likelihood. A source that the cases leave out keeps the weight 0."""
    evidence, right, is_real = (
        pad_sequence([torch.tensor(array) for array in arrays], batch_first=True)
        for arrays in zip(*((each.evidence, each.right, np.ones_like(each.right)) for each in found), strict=True)
    )

    def loss(weights: torch.Tensor) -> torch.Tensor:
        odds = (evidence.double() @ weights).masked_fill(~is_real, -1e4).softmax(1)
        return -((1 - _NOISE) * (odds * right).sum(1) + _NOISE * right.sum(1) / is_real.sum(1)).log().mean()

    return minimise(loss, np.zeros(evidence.shape[2]))


def fit_senses(kinds: dict[str, list[Case]]) -> None:
    """Captions' rivals are mostly near-synonyms, which want less of text and photo than senses that differ do."""
    for kind, found in kinds.items():
        print(f"Fitted to {len(found):,} {kind}: {fitted(found).round(1)}")
    print(f"WEIGHTS = Weights{tuple(fitted([case for found in kinds.values() for case in found]).round(1).tolist())}")
    for kind, found in kinds.items():
        odds = [softmax(case.evidence @ score.WEIGHTS) for case in found]
        is_right = np.array([case.right[each.argmax()] for case, each in zip(found, odds, strict=True)])
        print(f"  {kind}, with the present weights: {reliability(np.array([*map(max, odds)]), is_right)}")


def fit_gender(women: Sequence[Scene], men: Sequence[Scene]) -> None:
    found = [(logit, each in women) for each in (*women, *men) if (logit := each.feminine_logit()) is not None]
    logits, is_woman = map(np.array, zip(*found, strict=True))
    slope, bias = logistic_regression(np.column_stack([logits, np.ones(len(logits))]), is_woman)
    print(
        f"GENDER_SLOPE, GENDER_BIAS = {slope:.2f}, {bias:.2f}; {len(found)} of {len(women) + len(men)} show one person"
    )
    feminine = 1 / (1 + np.exp(-(slope * logits + bias)))
    for least in (0.6, 0.7, 0.8, 0.9):
        given = np.maximum(feminine, 1 - feminine) >= least
        wrong = ((feminine > 0.5) != is_woman)[given].mean()
        print(f"    CLEAR = {least}: {given.sum() / (len(women) + len(men)):.0%} guessed, {wrong:.1%} wrong")


def main(folder: Path) -> None:
    settings, (captions, women, men) = Settings.load(), chosen(folder)
    fit_gender(natural.scenes(settings, women), natural.scenes(settings, men))
    shown = renamed(folder)
    scenes, others = (
        natural.scenes(settings, [*photos]) for photos in ((c.photo for c in captions), (c[2] for c in shown))
    )
    found = {
        "captions": natural_cases(captions, scenes),
        "photos": photo_cases(shown, others),
        "sentences": text_cases(),
    }
    fit_senses({kind: list(each) for kind, each in found.items()})
    for senses.CLEAR in (0.8, 0.85, 0.9, 0.95):
        print(f"CLEAR = {senses.CLEAR}: {'; '.join(map(' '.join, natural.measured(captions, scenes)))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
