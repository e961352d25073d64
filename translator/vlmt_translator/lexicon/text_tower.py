"""SigLIP's text tower, which puts a sentence where its photo would be. Training and a user's own senses need it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from vlmt_common import siglip
from vlmt_common.compute import int8
from vlmt_common.compute.devices import choose_precision
from vlmt_common.messages import chunked
from vlmt_common.model_hub import downloading
from vlmt_common.siglip.vectors import Vectors, normalised

_TOKENS = 64  # SigLIP was trained with this padding, which it attends to
_BATCH = 8


def embed_texts(texts: Sequence[str]) -> Vectors:
    """A unit vector for each text."""
    import torch

    tokeniser, tower = _load()
    vectors = [np.zeros((0, siglip.WIDTH), np.float32)]
    for batch in chunked(texts, _BATCH):
        lowered = [text.lower() for text in batch]
        tokens = tokeniser(lowered, padding="max_length", max_length=_TOKENS, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            vectors.append(tower(input_ids=tokens.input_ids).pooler_output.numpy())
    return normalised(np.concatenate(vectors))


@cache
def _load() -> tuple[Any, Any]:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()  # the checkpoint's vision tower would be reported as unused
    transformers.logging.disable_progress_bar()
    with downloading(siglip.WEIGHTS):
        tokeniser = transformers.AutoTokenizer.from_pretrained(siglip.WEIGHTS, revision=siglip.REVISION)
        tower = transformers.SiglipTextModel.from_pretrained(siglip.WEIGHTS, revision=siglip.REVISION)
    if choose_precision("auto", "cpu", ["int8"]) == "int8":
        for name, module in tower.named_modules():
            if isinstance(module, torch.nn.Linear) and ".layers." in f".{name}":
                int8.convert(module, torch)
    return tokeniser, tower
