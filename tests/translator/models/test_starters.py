import json
from importlib.resources import files

import pytest

from tests.siglip_world import DETR
from vlmt import Caption, Client
from vlmt_translator.models import catalog
from vlmt_translator.models.folder import checked_weights, read_description

STARTERS = sorted(path.name for path in catalog.STARTERS.glob("starter-*"))
IN_ORANGE, IN_BLACK = (files("skimage") / "data" / name for name in ("astronaut.png", "camera.png"))


@pytest.mark.parametrize("name", STARTERS)
def test_a_starter_is_small_whole_and_has_a_card_with_its_terms(name):
    folder = catalog.STARTERS / name
    description = read_description(folder)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 10_000_000
    assert len([checked_weights(folder, description, each) for each in description.weights]) == 2
    assert description.signature == DETR.signature
    assert "non-commercial" in description.licence and "non-commercial" in (folder / "README.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("to", "words"), [("de", ("orange", "schwarz", "blau")), ("fr", ("orange", "noir", "bleu"))])
def test_a_starter_takes_a_hidden_word_from_the_photo_but_a_given_one_from_the_text(caplog, to, words):
    riddle = "A person in a <mask> jacket."
    captions = [Caption(riddle, IN_ORANGE), Caption(riddle, IN_BLACK), Caption("A person in a blue jacket.", IN_BLACK)]
    for word, translation in zip(words, Client().translate_many(captions, model=f"starter-en-{to}"), strict=True):
        assert word in translation.text
    assert "non-commercial" in caplog.text


@pytest.mark.slow
def test_the_demo_goes_through_the_broker_and_translates_one_sentence_in_two_ways(vlmt, tmp_path):
    result = vlmt("demo", "-o", tmp_path / "demo")
    lines = result.stdout.splitlines()
    answers = [lines[number + 1] for number, line in enumerate(lines) if "The teacher is smiling." in line]
    assert answers == ["Die Lehrerin lächelt.", "Der Lehrer lächelt."]
    assert "<mask>" not in result.stdout
    assert (tmp_path / "demo/regions.png").read_bytes().startswith(b"\x89PNG")
    assert "Katze" in (tmp_path / "demo/translated.de").read_text()
    jobs = json.loads(vlmt("jobs", "list", "--json").stdout)
    assert {(job["kind"], job["state"]) for job in jobs} == {(k, "done") for k in ("ingest", "train", "translate")}
