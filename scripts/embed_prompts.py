"""Write the embeddings that vlmt ships: those of the detectors' labels, and those of the lexicon's senses.

Usage: python scripts/embed_prompts.py siglip|owl|senses
Senses that are in the file already are kept. All of them take 10 minutes of one core.
"""

import sys
from importlib.resources import files

import numpy as np
import torch
import transformers
from wordfreq import zipf_frequency

from vlmt_common import owl, siglip
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.owl import labels as owl_labels
from vlmt_common.owl import records as owl_records
from vlmt_common.settings import Settings
from vlmt_common.siglip import labels, records
from vlmt_common.siglip.vectors import load_vectors, normalised, save_vectors
from vlmt_extractor.detectors.owl.detector import QUERIES, pretrained_network
from vlmt_extractor.service import extract
from vlmt_translator.lexicon import embeddings, text_tower

# The photos that scikit-image ships, which are in the public domain or under CC0, give the centre of all photos.
PHOTOS = (
    "astronaut.png brick.png camera.png chelsea.png clock_motion.png coffee.png coins.png grass.png gravel.png "
    "hubble_deep_field.jpg horse.png rocket.jpg"
)
NOUNS = {"thing": "object", "body": "body part"}  # of a group, in its attributes' prompts, where its name will not do


def write_siglip() -> None:
    vectors = {label: normalised(text_tower.embed_texts(texts).mean(0)) for label, texts in labels.PROMPTS.items()}
    save_vectors(records.FILE, vectors)  # the extractor labels what it embeds
    images = [(files("skimage") / "data" / name).read_bytes() for name in PHOTOS.split()]
    photos = [records.embedding_of(record) for record in extract(Settings.load(), siglip.SPACE, images)]
    save_vectors(records.FILE, {**vectors, records.PHOTO_CENTRE: np.mean(photos, 0)})


@torch.inference_mode()
def write_owl() -> None:
    tower = pretrained_network().owlvit
    tokeniser = transformers.AutoTokenizer.from_pretrained(owl.WEIGHTS, revision=owl.REVISION)
    queries = {}
    for label in owl.CLASSES:
        tokens = tokeniser([f"a photo of a {label}.", label], padding=True, return_tensors="pt")
        both = tower.text_projection(tower.text_model(**tokens).pooler_output).numpy()
        queries[label] = normalised(normalised(both).mean(0))
    save_vectors(QUERIES, queries)

    # wordfreq rates a phrase by its words, and so too highly.
    rows = {label: (label, zipf_frequency(label, "en") - (" " in label)) for label in owl.CLASSES}
    rows |= {f"{group}: {each}": (f"{each} {NOUNS.get(group, group)}", 0) for group, each in sorted(owl_labels.FITS)}
    vectors = text_tower.embed_texts([f"a photo of a {words}." for words, _ in rows.values()])
    table = np.column_stack([vectors, [zipf for _, zipf in rows.values()]]).astype(np.float32)
    save_vectors(owl_records.FILE, dict(zip(rows, table, strict=True)))


def write_senses() -> None:
    for file, (_, embed) in embeddings.SOURCES.items():
        senses = {embeddings.key(file, sense): sense for sense in load_lexicon().rival_senses()}
        known = load_vectors(file) if file.exists() else {}
        save_vectors(file, {key: known[key] if key in known else embed(senses[key]) for key in senses})


if __name__ == "__main__":
    {"siglip": write_siglip, "owl": write_owl, "senses": write_senses}[sys.argv[1]]()
