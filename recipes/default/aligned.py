"""Terms for any parallel text: words of one class that are each other's nearest under a multilingual encoder."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import simplemma
import torch

from vlmt_common.compute.devices import cpu_flags
from vlmt_common.messages import chunked
from vlmt_translator.llm import meaning
from vlmt_translator.text.words import zipf

_MODELS = {"en": "en_core_web_sm", "de": "de_core_news_md", "fr": "fr_core_news_md"}
_LAYER, _LEAST_COSINE = 9, 0.5
_TOO_COMMON = 5.4  # nobody puts "make" or "good" into a glossary


class Word(NamedTuple):
    start: int
    end: int
    word_class: str
    lemma: str


class Term(NamedTuple):
    start: int
    end: int
    translation: str


def aligned_terms(pairs: Sequence[tuple[str, str]], language: str, spacy_python: str) -> Iterator[list[Term]]:
    sources, targets = zip(*pairs, strict=True)
    parsed = zip(
        sources, _parsed(sources, "en", spacy_python), targets, _parsed(targets, language, spacy_python), strict=True
    )
    for some in chunked(parsed, 64):
        ours, theirs = (_vectors([each[side : side + 2] for each in some]) for side in (0, 2))
        for (source, words, target, others), left, right in zip(some, ours, theirs, strict=True):
            cosines, found = left @ right.T, []
            for index, word in enumerate(words):
                other = others[nearest := int(cosines[index].argmax())]
                is_mutual = cosines[:, nearest].argmax() == index and cosines[index, nearest] >= _LEAST_COSINE
                is_whole = all(
                    "-" not in text[max(w.start - 1, 0) : w.end + 1] for text, w in ((source, word), (target, other))
                )
                if (
                    is_mutual
                    and is_whole
                    and word.word_class == other.word_class != ""
                    and _is_sound(word, other, target, language)
                ):
                    found.append(Term(word.start, word.end, other.lemma))
            yield found


def _is_sound(word: Word, other: Word, target: str, language: str) -> bool:
    """Two lemmatisers must agree."""
    second = simplemma.lemmatize(target[other.start : other.end], language)
    return (
        zipf(word.lemma, "en") < _TOO_COMMON
        and len(other.lemma) > 2
        and other.lemma.endswith(second)
        and bool(zipf(other.lemma, language))
    )


def _parsed(texts: Sequence[str], language: str, python: str) -> list[list[Word]]:
    command = [python, str(Path(__file__).with_name("parse.py")), _MODELS[language]]
    output = subprocess.run(command, input="\n".join(texts), capture_output=True, text=True, check=True).stdout
    return [[Word(*each) for each in json.loads(line)] for line in output.removesuffix("\n").split("\n")]


@torch.inference_mode()
def _vectors(sentences: Sequence[tuple[str, list[Word]]]) -> Iterator[torch.Tensor]:
    """For each sentence, a unit vector a word."""
    tokeniser, network = meaning.load()
    words = [[text[each.start : each.end] for each in own] for text, own in sentences]
    batch = tokeniser(words, is_split_into_words=True, padding=True, return_tensors="pt")
    with torch.autocast("cpu", enabled="avx512_bf16" in cpu_flags()):
        layer = network(**batch, output_hidden_states=True).hidden_states[_LAYER].float()
    for row, states in enumerate(layer):
        owners = torch.tensor([len(words[row]) if each is None else each for each in batch.word_ids(row)])
        sums = torch.zeros(len(words[row]) + 1, states.shape[1]).index_add(0, owners, states)
        yield torch.nn.functional.normalize(sums[:-1], dim=1)
