"""What training hides from the model, so that it has to look. Nothing outside training calls this."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from numpy.random import Generator

from vlmt_common.text.marks import MASK
from vlmt_translator.backbones.backbone import Conventions
from vlmt_translator.modeling.batch import Example
from vlmt_translator.training.recipe import Masking

WORD = re.compile(r"(?<![<\w'’-])[^\W\d_]{3,}(?![\w'’-])")


def mask_one_modality(
    example: Example, regions: int, masking: Masking, conventions: Conventions, random: Generator
) -> Example:
    """Section 3.3: a Bernoulli draw picks text or regions; masked tokens become ``<unk>``, masked regions noise."""

    def some(count: int, share: float) -> list[int]:
        # Rounded at random, so that the set rate holds for short sentences too.
        return random.permutation(count)[: int(count * share + random.random())].tolist()

    if random.random() >= masking.text_probability:
        return replace(example, noised=tuple(some(regions, masking.region_share)))
    source, first = list(example.source), len(conventions.prefix)
    for index in some(len(source) - first - 1, masking.token_share):
        source[first + index] = conventions.unknown
    return replace(example, source=source)


def hide_words(text: str, visible: Collection[str], masking: Masking, random: Generator) -> str:
    """Replace whole words with ``<mask>``, mostly those that a photo can tell."""
    if random.random() >= masking.hide_sentences:
        return text

    def hidden(word: re.Match[str]) -> str:
        share = masking.hide_visible if word[0].lower() in visible else masking.hide_other
        return MASK if random.random() < share else word[0]

    return WORD.sub(hidden, text)
