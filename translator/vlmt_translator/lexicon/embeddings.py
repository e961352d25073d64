"""What each sense looks like, and what sentences about it are like. The shipped lexicon's are in two files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from vlmt_common.lexicon.english import plural
from vlmt_common.senses import Sense
from vlmt_common.siglip.vectors import Vectors, load_vectors, normalised
from vlmt_common.value import fingerprint
from vlmt_translator import tagger
from vlmt_translator.lexicon import text_tower

PHOTOS, TEXTS = (Path(__file__).with_name(name) for name in ("photos.npz", "texts.npz"))


def prompts(sense: Sense) -> list[str]:
    """For SigLIP. A gloss of what cannot be photographed would only blur the name."""
    descriptions = [] if sense.kind == "abstract" else sense.description.split(";")[:3]
    return [f"a photo of a {sense.name}.", *(f"{each.strip()}." for each in descriptions if each.strip())]


def sentences(sense: Sense) -> list[str]:
    """For MiniLM. Each has the word."""
    glosses = [", ".join(filter(None, (sense.name, sense.description))), " ".join(sense.cues)]
    return [*filter(None, map(str.strip, sense.examples.split(";"))), *(f"{sense.word}: {g}" for g in glosses if g)]


def embed_look(sense: Sense) -> Vectors:
    return normalised(text_tower.embed_texts(prompts(sense)).mean(0))


def embed_use(sense: Sense) -> Vectors:
    """The mean embedding of its sentences, followed by that of the word in them."""
    last, examples = tagger.words_of(sense.word)[-1], [tagger.words_of(each) for each in sentences(sense)]
    readings = tagger.read(examples)
    meanings = [
        meaning
        for words, reading in zip(examples, readings, strict=True)
        for word, meaning in zip(words, reading.meanings, strict=True)
        if word.lower() in (last, plural(last))
    ]
    return normalised(np.stack([np.mean([each.embedding for each in readings], 0), np.mean(meanings, 0)])).flatten()


SOURCES: dict[Path, tuple[Callable[[Sense], list[str]], Callable[[Sense], Vectors]]] = {
    PHOTOS: (prompts, embed_look),
    TEXTS: (sentences, embed_use),
}


def key(file: Path, sense: Sense) -> str:
    return fingerprint(SOURCES[file][0](sense))[:12]


def vectors(file: Path, senses: Sequence[Sense]) -> Vectors:
    known, keys = _known(file), [key(file, sense) for sense in senses]
    for name, sense in zip(keys, senses, strict=True):
        if name not in known:  # a user's own
            known[name] = SOURCES[file][1](sense)
    return np.stack([known[name] for name in keys])


@cache
def look_spread() -> tuple[Vectors, Vectors]:
    """The mean and the covariance of all shipped senses, against which a photo's likeness to one stands out."""
    table = np.stack(list(load_vectors(PHOTOS).values()))
    centred = table - table.mean(0)
    return table.mean(0), (centred.T @ centred / len(table)).astype(np.float32)


@cache
def _known(file: Path) -> dict[str, Vectors]:
    return load_vectors(file)
