"""Whether a translation is about the same thing as its source, by a multilingual sentence embedding."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any

from vlmt_translator.backbones import hub

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Those of its model card.
LANGUAGES = frozenset(
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr ms my nb nl pl pt ro "  # noqa: SIM905
    "ru sk sl sq sr sv th tr uk ur vi zh".split()
)
# Cosines below which an answer is refused, and flagged. ``benchmarks/quality/llm_checks.py`` shows what they catch.
UNRELATED, DOUBTFUL = 0.3, 0.6

_one_at_a_time = threading.Lock()


def similarity(source: str, translation: str) -> float:
    import torch

    with _one_at_a_time, torch.inference_mode():
        tokeniser, network = load()
        batch = tokeniser([source, translation], padding=True, truncation=True, max_length=128, return_tensors="pt")
        sums = (network(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        return float(torch.cosine_similarity(sums[0], sums[1], dim=0))


@cache
def load() -> tuple[Any, Any]:
    from transformers import BertModel, PreTrainedTokenizerFast
    from transformers.utils.logging import disable_progress_bar

    found = hub.find(MODEL)
    folder = found.file("model.safetensors").parent
    disable_progress_bar()
    network = BertModel.from_pretrained(folder).eval()
    return PreTrainedTokenizerFast(tokenizer_file=str(found.file("tokenizer.json")), pad_token="<pad>"), network
