import pytest

from tests.translator.text.fakes import Model, answering
from vlmt_translator.text.versions import Version


def flags(source, translation, to="de", **settings):
    return set(Model(lambda sentence: translation, to=to, **settings).versions(source)[0].flags)


@pytest.mark.parametrize(
    ("source", "translation", "flag"),
    [
        ("A wooden spoon.", "Ein wooden Löffel.", "untranslated"),
        ("A small spoon.", "Ein kleiner Lörfzel.", "unknown_word"),
        ("Three dogs run.", "Vier Hunde laufen.", "quantity_changed"),
        ("Some dogs run.", "Die 14 Hunde laufen.", "quantity_changed"),
        ("The dog isn't wet.", "Der Hund ist nass.", "negation_changed"),
        ("The dog is wet.", "Der Hund ist nicht nass.", "negation_changed"),
        ("The milk is unsafe.", "Die Milch ist gut.", "negation_changed"),
        ("A non-skid rug.", "Ein nicht rutschfester Teppich.", "negation_changed"),
        ("A brown shoe.", "Ein beschissener Schuh.", "offensive"),
        ("A small shoe.", Version("Ein kleiner Schuh.", -0.1, confidence=-2), "low_confidence"),
        ("A red and blue shoe.", "Ein blauer und blauer Schuh.", "low_confidence"),
    ],
)
def test_each_fault_has_its_flag(source, translation, flag):
    assert flags(source, translation) == {flag}


@pytest.mark.parametrize(
    ("source", "translation", "to"),
    [
        ("Two boys on a skateboard.", "Zwei Jungen auf einem Skateboard.", "de"),
        ("A box for garden gloves.", "Eine Gartenhandschuhkiste.", "de"),
        ("A sleeveless shirt.", "Ein Hemd, das keine Ärmel hat.", "de"),
        ("An unhappy man unloaded the truck.", "Ein unglücklicher Mann entlud den Lastwagen.", "de"),
        ("A perch and a march.", "Ein Barsch und ein Marsch.", "de"),
        ("A non-profit club.", "Ein gemeinnütziger Verein.", "de"),
        ("That is shit.", "Das ist Scheiße.", "de"),
        ("A picnic in a dead end.", "Un pique-nique dans un cul-de-sac.", "fr"),
        ("The dog is not wet.", "El perro no está mojado.", "es"),
        ("A dog runs.", "犬が走る。", "ja"),
    ],
)
def test_a_right_translation_has_no_flag(source, translation, to):
    assert flags(source, translation, to) == set()


def test_kept_text_is_beyond_suspicion():
    found = flags("A wooden AB-12 thing.", "Ein Lörfzel AB-12 Ding.", glossary={"wooden": "Lörfzel"})
    assert found == {"glossary_term"}  # for being put in as it is, and not for being no word


def test_a_row_has_the_flags_of_all_its_parts():
    model = answering({"A dog.": "Ein Lörfzel.", "Three cats.": "Vier Katzen."})
    assert model.versions('A dog. <img alt="Three cats.">')[0].flags == {"unknown_word", "quantity_changed"}


def test_a_missed_prefix_is_tried_again_as_not():
    model = answering(
        {"An unwashed shirt.": "Ein sauberes Hemd.", "A not washed shirt.": "Ein nicht gewaschenes Hemd."}
    )
    best = model.versions("An unwashed shirt.")[0]
    assert (best.text, best.flags) == ("Ein nicht gewaschenes Hemd.", set())


def test_a_doubtful_word_alone_is_tried_again_with_an_article():
    model = answering({"Ladle": Version("Laden", -1, confidence=-1), "A ladle.": "Une louche."}, to="fr")
    assert model("Ladle") == "Louche"


@pytest.mark.parametrize(
    "text",
    [
        "Die Hose ist rot.",
        "<b>Une robe</b> pour le soir",
        "Dziecko bawi się w ogrodzie.",
        "二人の子供が庭で遊んでいます。",
    ],
)
def test_a_row_in_another_language_comes_back_as_it_is(text):
    model = Model(to="de")
    assert model.versions(text) == [Version(text, 0.0, flags=frozenset({"wrong_language"}))]
    assert model.seen == []


@pytest.mark.parametrize("text", ["Gift", "Die cast car", "Olla Zephyra Tee", "A cafe au lait", "See www.das-ist.de"])
def test_a_short_row_has_the_benefit_of_the_doubt(text):
    assert "wrong_language" not in Model(to="de").versions(text)[0].flags


def test_a_glossarys_term_may_be_in_any_language():
    assert Model(to="de", glossary={"eau de vie": "Schnaps"})("eau de vie") == "Schnaps"
