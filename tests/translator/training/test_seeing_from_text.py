import numpy as np
import pytest

from vlmt import Caption, Client
from vlmt_common import owl, siglip
from vlmt_common.owl.labels import GROUPS
from vlmt_common.owl.records import with_colours
from vlmt_common.siglip.labels import CLASSES, COLOURS
from vlmt_common.siglip.records import PHOTO_CENTRE, label_vectors
from vlmt_common.siglip.vectors import normalised
from vlmt_translator.backbones import describe_backbone, load_backbone
from vlmt_translator.lexicon.rewriting import HintWriter
from vlmt_translator.models.folder import read_description
from vlmt_translator.training import stand_ins
from vlmt_translator.training.hinting import Hinter


@pytest.fixture
def embedded(monkeypatch):
    """The sentences that went to the text tower, which here gives noise."""
    seen = []

    def embed(texts):
        seen.extend(texts)
        return normalised(np.random.default_rng(len(seen)).normal(size=(len(texts), siglip.WIDTH)))

    monkeypatch.setattr(stand_ins, "embed_texts", embed)
    return seen


@pytest.mark.parametrize(
    ("language", "source", "target", "hints"),
    [
        ("de", "Two cranes fly.", "Zwei Kraniche fliegen.", {"die Kraniche", "Kranich"}),
        ("de", "The teacher waits.", "Die Lehrerin wartet.", {"die Lehrerin", "Lehrerin"}),
        ("fr", "A dentist waits.", "Une dentiste attend.", {"la dentiste", "dentiste"}),
        ("fr", "A dentist waits.", "Un dentiste attend.", {"le dentiste", "dentiste"}),
        ("de", "A wheelbarrow waits.", "Ein Wagen wartet.", set()),
    ],
)
def test_a_hint_is_read_off_the_target(backbone, language, source, target, hints):
    hinter = Hinter(HintWriter(load_backbone(describe_backbone(backbone, "en", language)).tokeniser, language))
    random = np.random.default_rng(0)
    versions = {hinter(source, target, random) for _ in range(80)}
    assert source in versions
    assert {each.split("=")[1].split("|")[0].strip() for each in versions - {source}} == hints


def test_a_stand_in_lies_among_the_photos_and_is_embedded_once(embedded, tmp_path):
    sources = ["A woman in a red coat.", "Terms and conditions"]
    for _ in range(2):
        records = stand_ins.stand_ins(sources * 2, 10, [], siglip.SPACE, tmp_path)
    assert sorted(embedded) == sources
    record = records[sources[0]]
    assert [CLASSES[each] for each in record.classes] == ["coat", "woman"]
    assert COLOURS[record.attributes[1]] == "red"
    assert np.linalg.norm(record.features[0] - label_vectors()[PHOTO_CENTRE]) < 0.35
    real = normalised(np.ones((60, siglip.WIDTH)))
    assert (
        np.linalg.norm(stand_ins.stand_ins(sources, 1, real, siglip.SPACE, tmp_path)[sources[0]].features[0] - real[0])
        < 0.35
    )


def test_a_stand_in_has_a_region_for_each_thing_that_its_sentence_names(embedded, tmp_path):
    [record] = stand_ins.stand_ins(
        ["A woman in a red coat feeds two guinea pigs."], 1, [], owl.SPACE, tmp_path
    ).values()
    assert [GROUPS[owl.CLASSES[each]] for each in record.classes[1:4]] == ["person", "clothing", "animal"]
    assert [owl.ATTRIBUTES[each] for each in with_colours(record).attributes[1:3]] == ["red", "red"] and len(record) > 4


@pytest.mark.parametrize(
    ("options", "sees", "hints"),
    [({}, True, False), ({"overrides": {"hints": True}}, True, True), ({"text_only": True}, False, False)],
)
def test_text_alone_trains_a_seeing_model_that_takes_hints_only_if_taught(
    embedded, settings, backbone, options, sees, hints
):
    rows = [Caption(f"the {a} sits", target=f"der {b} sitzt") for a, b in (("dog", "Hund"), ("crane", "Kran"))]
    Client().train(rows, rows, "model", backbone=backbone, to="de", **options)
    description = read_description(settings.models / "model")
    assert (siglip.is_siglip(description.features), description.recipe.hints) == (sees, hints)
    assert bool(embedded) == sees
