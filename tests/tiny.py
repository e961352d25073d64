"""Small random models and made-up features, for tests that pretrained weights would only slow down."""

import hashlib
from pathlib import Path

import numpy as np

from vlmt_common.store.feature_store import Alias, store_for
from vlmt_common.store.record import Record
from vlmt_common.store.space import FeatureSpace

ANIMALS = {"dog": "Hund", "cat": "Katze", "horse": "Pferd", "bird": "Vogel"}
WORDS = (
    "translate English to German French a the is sits runs here red blue man woman ein eine der ist sitzt läuft hier "  # noqa: SIM905
    "rot blau Mann Frau".split()
)
TOY_SPACE = FeatureSpace(
    source="toy", identity={}, feature_width=16, max_regions=4, classes=tuple(ANIMALS), attributes=("red", "blue")
)


def toy_record(animal, seed=0, regions=3):
    """A photo whose regions all show this animal."""
    random = np.random.default_rng(seed)
    kind = list(ANIMALS).index(animal)
    features = random.normal(0, 0.3, (regions, TOY_SPACE.feature_width))
    features[:, kind] += 3
    return Record(
        width=64,
        height=48,
        features=features.astype(np.float16),
        classes=np.full(regions, kind, np.int32),
        class_confidences=np.linspace(0.95, 0.6, regions, dtype=np.float32),
        attributes=random.integers(0, 2, regions, np.int32),
        attribute_confidences=np.full(regions, 0.5, np.float32),
        boxes=np.sort(random.random((regions, 2, 2), np.float32), axis=1).reshape(regions, 4),
    )


def tiny_t5(folder, **settings):
    """A random T5 for en-de and en-fr, saved by transformers."""
    import torch
    import transformers

    folder = Path(folder)
    letters = "abcdefghijklmnopqrstuvwxyzäöüßABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,:!?-'\"()▁"
    pieces = [(f"▁{word}", -2.0) for word in (*WORDS, *ANIMALS, *ANIMALS.values())] + [(c, -5.0) for c in letters]
    vocabulary = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *pieces, ("<extra_id_0>", 0.0)]
    transformers.T5Tokenizer(vocab=vocabulary, extra_ids=1).save_pretrained(folder)
    tasks = {
        f"translation_en_to_{code}": {"prefix": f"translate English to {name}: "}
        for code, name in (("de", "German"), ("fr", "French"))
    }
    shape = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
    config = transformers.T5Config(task_specific_params=tasks, **{"vocab_size": len(vocabulary)} | shape | settings)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return folder


def french_t5(folder):
    """For fr-de, where the lexicon has nothing to say."""
    config = tiny_t5(folder) / "config.json"
    config.write_text(config.read_text().replace("en_to_de", "fr_to_de"))
    return folder


def toy_store(settings, photos=8):
    """A store with the ids ``dog-0``, ``cat-0``, ``dog-1`` and so on."""
    records = {f"{animal}-{seed}": toy_record(animal, seed) for animal in ANIMALS for seed in range(photos)}
    digests = {name: hashlib.sha256(name.encode()).hexdigest() for name in records}
    store = store_for(settings, TOY_SPACE)
    store.write({digests[name]: records[name] for name in records}, [Alias(id=n, digest=digests[n]) for n in records])
    return store


def toy_captions(photos=range(8)):
    return [
        {"source": f"the {animal} {verb}", "target": f"ein {tier} {verbs}", "image": f"{animal}-{seed}"}
        for animal, tier in ANIMALS.items()
        for verb, verbs in (("sits", "sitzt"), ("runs here", "läuft hier"))
        for seed in photos
    ]


def stacks_of(network, precision="float32"):
    """The CPU's programs, for a copy of it."""
    from copy import deepcopy

    from vlmt_translator.optimized.packing import pack
    from vlmt_translator.optimized.stacks import Stacks

    pack(copy := deepcopy(network), precision)
    return Stacks(copy)
