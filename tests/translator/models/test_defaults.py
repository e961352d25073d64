import csv
import json
import re
from importlib.resources import files

import pytest

from vlmt import Caption, Client, plans
from vlmt_common.owl import SPACE
from vlmt_translator.models import catalog
from vlmt_translator.models.folder import checked_weights, read_description

WOMAN, MAN, CAT, MOTORCYCLE = (
    files("skimage") / "data" / name for name in ("astronaut.png", "camera.png", "chelsea.png", "motorcycle_left.png")
)
# A caption, its photo, and what its German and its French must hold.
CASES = [
    ("The teacher is smiling.", WOMAN, "Die Lehrerin", "enseignante"),
    ("The cook is smiling.", MAN, "Der Koch", "Le cuisinier"),
    ("The cook lost his keys.", WOMAN, "Der Koch", "Le cuisinier"),
    ("I like this bike.", MOTORCYCLE, "Motorrad", "moto"),
    ("He pushes two wheelbarrows.", None, "zwei Schubkarren", "deux brouettes"),
    ("Silver Fox Rain Jacket", None, "Silver Fox Regenjacke", "Silver Fox"),
    ("Our Dawn Chorus Raincoat keeps you dry.", None, "Dawn Chorus Regenmantel", "imperméable"),
    ("Harbour DryWeave™ Tee", None, "DryWeave™", "DryWeave™"),
    ("A <mask> is looking at us.", CAT, "Katze", "chat"),
    ("A woman in a <mask> suit.", WOMAN, "orange", "orange"),
    ("A person in a blue jacket.", WOMAN, "blau", "bleu"),
]


def test_the_defaults_are_whole_free_of_terms_and_small(settings):
    size = 0
    for language in ("de", "fr"):
        model = plans.translate_work(settings, to=language).model
        folder = catalog.STARTERS / f"default-en-{language}"
        description = read_description(folder)
        assert (model.name, model.notice, model.features.signature) == (folder.name, None, SPACE.signature)
        assert description.recipe.hints and (folder / "README.md").is_file()
        size += sum(checked_weights(folder, description, file).stat().st_size for file in description.weights)
    assert size < 25e6


@pytest.mark.slow
@pytest.mark.parametrize("to", ["de", "fr"])
def test_the_photo_picks_the_word_and_the_text_wins(to):
    found = Client().translate_many([Caption(source, photo) for source, photo, *_ in CASES], to=to)
    for (_, _, *expected), translation in zip(CASES, found, strict=True):
        assert expected[to == "fr"] in translation.text


@pytest.mark.slow
def test_a_bare_t5_gets_the_photos_sense_by_its_english_name():
    seen, blind = Client().translate_many(
        [Caption("I like this bike.", MOTORCYCLE), "I like this bike."], model="t5-small", to="de"
    )
    assert "Motorrad" in seen.text and "Motorrad" not in blind.text


@pytest.mark.slow
def test_the_photo_decides_the_gender_of_nobody_who_is_named_or_absent(shared):
    def guessed(name):
        rows = list(csv.DictReader((shared / "inputs/people" / name).open(encoding="utf-8")))
        found = Client().translate_many(rows, shared / "multi30k/photos", to="de")
        return [row["source"] for row, each in zip(rows, found, strict=True) if "gender_guessed" in each.flags]

    assert not guessed("named.csv")
    assert (found := guessed("unnamed.csv"))
    assert not [
        each for each in found if re.search("photographer|artist|painter|owner|coach|nurse|Weber|Schmidt", each)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "photo", "right", "wrong"),
    [
        ("A seal plays with a rubber ball.", "senses/photos/n02077923.jpg", "Robbe", "Dichtung"),
        ("Birds fly over the crane.", "senses/photos/n03126707.jpg", "Kran", "Kranich"),
        ("Read my post about this crane.", "senses/photos/n02012849.jpg", "Kranich", "Pfosten"),
        ("A girl wearing an orange shirt holds onto poles", "multi30k/photos/911795495.jpg", "Mädchen", "Angel"),
        ("A bat on the grass.", None, "Gras", "Fledermäuse"),
    ],
)
def test_the_photo_has_a_say_on_what_it_shows_and_on_nothing_else(shared, source, photo, right, wrong):
    text = Client().translate(source, photo and shared / photo, to="de").text
    assert right in text and wrong not in text


@pytest.mark.slow
def test_a_glossary_term_is_inflected_and_wins_over_the_lexicon():
    found = Client().translate_many(
        ["She bought two tanks.", "I like this tank."], to="de", glossary={"tank": "Trägerhemd"}
    )
    assert "zwei Trägerhemden" in found[0].text
    assert "dieses Trägerhemd" in found[1].text


@pytest.mark.slow
def test_fit_has_the_trades_words():
    assert Client().translate("This shoe runs large.", to="de").text.endswith("fällt groß aus.")
    assert Client().translate("These boots run small.", to="fr").text.endswith("taillent petit.")


@pytest.mark.slow
def test_a_person_is_shown_without_the_colour_that_the_model_reads(vlmt):
    result = vlmt("explain", "--text", "A woman in a <mask> suit.", "--image", WOMAN, "--to", "de", "--json")
    colours = {each["label"]: each["attribute"] for each in json.loads(result.stdout)["regions"]}
    assert colours["person"] is None and colours["helmet"] == "black"
