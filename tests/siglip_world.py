"""Fake detectors, and tiny models in place of the shipped ones.

A "photo" is a file that starts with one of ``SHOWN``. In SigLIP's space it is the embedding of that sense of "bat".
"""

from collections import Counter

import numpy as np
import pytest

import vlmt as api
from tests.tiny import tiny_t5
from tests.toy_world import photo
from vlmt import services
from vlmt_common import owl
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.owl import records as owl_records
from vlmt_common.siglip.records import PHOTO_CENTRE, label_vectors, labelled
from vlmt_common.siglip.vectors import normalised
from vlmt_common.store.record import Record
from vlmt_common.store.space import DetectorSpec
from vlmt_translator.lexicon import embeddings
from vlmt_translator.models import catalog

DETR = services.describe_detector(DetectorSpec(name="detr"))
BAT = "A bat is here."
SHOWN = {"bird": "flying bat", "bench": "baseball bat"}  # by DETR's class, which a fake photo starts with


def embedding(word, name=None):
    """Of a photo of that sense of the word, or without a name, of that label of the siglip detector."""
    senses = [each for each in load_lexicon().words.get(word, ()) if each.name == name]
    vector = embeddings.vectors(embeddings.PHOTOS, senses)[0] if name else label_vectors()[word]
    return normalised(label_vectors()[PHOTO_CENTRE] + vector - embeddings.look_spread()[0])


def regions(whole, *boxed):
    """The default detector's record. ``boxed`` has a class, a box and a feature for each region."""
    boxed = [*boxed, *[("wall", (0, 0, 0.1, 0.1), whole)] * 3]
    logits = np.array([[50.0 * (each == label) for each in owl.CLASSES] for label, _, _ in boxed], np.float32)
    boxes = np.array([(0, 0, 1, 1), *(box for _, box, _ in boxed)], np.float32)
    return owl_records.labelled(np.stack([whole, *(feature for *_, feature in boxed)]), boxes, logits, 8, 8)


def fake_extract(asked):
    def one(space, data):
        label = data.partition(b" ")[0].decode()
        if label not in SHOWN:
            return "It is no photo."
        if space.source != "detr":
            whole = embedding("bat", SHOWN[label])
            return regions(whole) if space.source == "owl" else labelled(whole, 8, 8)
        ones, classes = np.ones(1, np.float32), np.array([DETR.classes.index(label)], np.int32)
        box = np.array([[0, 0, 1, 1]], np.float32)
        return Record(8, 8, np.ones((1, 2048), np.float16), classes, ones, np.zeros(1, np.int32), ones, box)

    def extract(_settings, space, images):
        asked.update([space.source] * len(images))
        return [one(space, data) for data in images]

    return extract


def shipped_models(folder):
    """A default model that reads SigLIP's features and takes hints, and a starter that reads DETR's."""
    captions = [api.Caption(BAT, photo(folder / f"{label}.jpg", label), "ein Vogel ist hier") for label in SHOWN]
    client, backbone = api.Client(folder, precision="float32"), tiny_t5(folder / "t5")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(services, "extract", fake_extract(Counter()))
        for name, detector in (("default", "siglip"), ("starter", "detr")):
            recipe = {"max_steps": 1, "stand_ins": 0, "hints": detector == "siglip"}
            client.train(captions, captions, name, to="de", backbone=backbone, detector=detector, overrides=recipe)
            (folder / "models" / name).rename(folder / "models" / f"{name}-en-de")
    return folder / "models"


def install(models, monkeypatch):
    """Returns how many photos each detector has been given."""
    monkeypatch.setattr(catalog, "STARTERS", models)
    monkeypatch.setattr(services, "extract", fake_extract(counts := Counter()))
    monkeypatch.setenv("VLMT_PRECISION", "float32")
    return counts
