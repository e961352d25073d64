"""One score for each sense of a word: how common it is, how well the sentence fits it, and how well the photo does."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from vlmt_common.senses import Sense
from vlmt_common.siglip.vectors import Vectors
from vlmt_translator.lexicon import embeddings
from vlmt_translator.lexicon.mentions import Mention
from vlmt_translator.lexicon.scene import Scene

_USUAL_SHARE, _SURE_SHARE = 30.0, 1000.0  # of a user's sense that states none
_OWN_PLURAL = 3.0  # "glasses" is sooner its own entry than the plural of "glass"
_LEAST_FIT = 1.05  # of the two cosines together, which captions nearly always have
_GATE_WIDTH = 0.5  # of likeness, on each side of ``SHOWN``, over which the photo comes to count

# The likeness at which a photo shows a sense. This and the weights are from benchmarks/quality/calibration.py.
SHOWN = 3.75


class Weights(NamedTuple):
    share: float
    sentence: float
    word: float
    photo: float


# Near-synonyms want a fifth of this photo's weight, and senses that look different, where one is shown, all of it.
WEIGHTS = Weights(1.2, 10.0, 11.0, 2.0)


def evidence(mention: Mention, scene: Scene | None) -> Vectors:
    """[senses, weights]: the log of the share, two cosines with the sense's sentences, and the photo's likeness."""
    senses, reading = [sense for sense, _ in mention.senses], mention.reading
    shares = [_share(sense) * (1 if is_plural else _OWN_PLURAL) for sense, is_plural in mention.senses]
    uses = embeddings.vectors(embeddings.TEXTS, senses).reshape(len(senses), 2, -1)
    fits = np.einsum("skd,kd->sk", uses, np.stack([reading.embedding, reading.meanings[mention.tokens[-1]]]))
    photo = np.zeros(len(senses))
    if scene and any(visible := [sense.kind != "abstract" for sense in senses]):
        likeness = scene.likeness(senses).clip(min=0)
        # The photo counts only as far as it shows one of the senses. A title's photo is of its product.
        shown = 1 if mention.in_title else np.clip(0.5 + (likeness[visible].max() - SHOWN) / (2 * _GATE_WIDTH), 0, 1)
        photo = shown * likeness
    return np.column_stack([np.log(shares), fits, photo]).astype(np.float32)


def fits_any(evidence: Vectors) -> bool:
    """False for an idiom or a fixed phrase, as in "on the other hand", whose word has none of the lexicon's senses."""
    _, sentence, word, photo = evidence.max(0)
    return bool(sentence + word >= _LEAST_FIT or photo)


def _share(sense: Sense) -> float:
    return sense.share or (_SURE_SHARE if sense.sure else _USUAL_SHARE)
