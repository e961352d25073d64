"""A sense's own embedding stands in for a photo of it, so these tests need no detector."""

from types import SimpleNamespace

import pytest

from tests.siglip_world import embedding, regions
from vlmt_common.lexicon.entries import Lexicon, load_lexicon
from vlmt_common.lexicon.matches import TOKEN
from vlmt_common.senses import parse_sense
from vlmt_common.siglip.records import labelled
from vlmt_translator.backbones import describe_backbone, load_backbone
from vlmt_translator.lexicon import gender
from vlmt_translator.lexicon.hints import without_hints
from vlmt_translator.lexicon.rewriting import HintWriter, Rewriter
from vlmt_translator.lexicon.scene import Scene
from vlmt_translator.lexicon.senses import Chooser

LEFT, RIGHT, FAR = (0, 0.1, 0.45, 1), (0.55, 0.1, 1, 1), (0.8, 0.1, 0.9, 0.3)


def photo(word, german=None):
    name = german and next(s.name for s in load_lexicon().words[word] if s.nouns["de"].singular == german)
    whole = embedding(word, name)
    people = {"woman": [LEFT], "man": [LEFT], "people": [LEFT, RIGHT]}.get(word, ())
    return Scene(regions(whole, *(("person", box, whole) for box in people)))


@pytest.fixture(scope="module")
def writer(backbone):
    return HintWriter(load_backbone(describe_backbone(backbone, "en", "de")).tokeniser, "de")


def rewritten(writer, text, scene=None, chosen=None, guess_gender=True):
    rewriter = Rewriter(
        Chooser(load_lexicon(), "de" if writer else "", text, scene, chosen or {}, guess_gender), writer
    )
    return rewriter(text), rewriter


def test_the_photo_picks_the_sense_and_the_choice_is_told(writer):
    for german, hinted in (("Kranich", "die Kraniche"), ("Kran", "die Kräne")):
        text, rewriter = rewritten(writer, "Look at the cranes.", photo("crane", german))
        assert text == f"Look at the | cranes = {hinted} |."
        assert without_hints(text) == "Look at the cranes."
        (choice,) = rewriter.choices
        assert (choice.word, choice.translation) == ("cranes", hinted.split()[1])
        assert choice.by == ("photo" if german == "Kranich" else "text")  # the usual sense is clear without it
        assert choice.confidence > 0.9 > choice.rivals[0].confidence


@pytest.mark.parametrize("scene", [None, photo("pizza")], ids=["no photo", "a photo of something else"])
def test_where_no_sense_is_clear_there_is_no_hint_and_a_flag(writer, scene):
    text, rewriter = rewritten(writer, "A tank and a wheelbarrow.", scene)
    assert text == "A tank and a | wheelbarrow = die Schubkarre |."
    assert [(choice.sense, choice.by) for choice in rewriter.choices] == [(None, "model")]
    assert rewriter.flags == {"open_sense"}


def test_a_likely_sense_of_a_homonym_is_hinted_and_still_flagged(writer):
    text, rewriter = rewritten(writer, "A bat on the grass.")
    assert "= der Schläger" in text and rewriter.flags == {"open_sense"}


def test_a_clear_photo_outweighs_one_word_of_the_text_and_the_user_wins_over_both(writer):
    text, machine = "Birds fly over the crane.", photo("crane", "Kran")
    assert "= der Kran |" in rewritten(writer, text, machine)[0]
    assert "= der Kranich |" in rewritten(writer, text, machine, {"crane": "crane bird"})[0]


def test_a_photo_that_goes_against_the_sentence_is_flagged_or_passed_over(writer):
    fan = photo("fan", "Ventilator")
    assert "Ventilator" not in rewritten(writer, "I am a big fan of this brand.", fan)[0]
    assert rewritten(writer, "Our fans love this model.", fan)[1].flags == {"open_sense"}
    assert rewritten(writer, "A fan bought a fan to cool the room.", fan)[1].flags == {"open_sense"}
    assert not rewritten(writer, "The fan cools the room.", fan)[1].flags


def test_a_small_region_that_shows_the_sense_decides_it(writer):
    scene = Scene(regions(embedding("kitchen"), ("bird", FAR, embedding("bat", "flying bat"))))
    hinted, rewriter = rewritten(writer, "A bat is here.", scene)
    assert ("= die Fledermaus" in hinted, [each.region for each in rewriter.choices]) == (True, [1])


def test_each_occurrence_of_a_word_is_decided_by_itself(writer):
    text = "The bat hangs upside down in its cave at night. He hit the ball hard with his new bat."
    rewriter = Rewriter(Chooser(load_lexicon(), "de", text, None, {}, True), writer)
    sentences = text.split(". ")
    hinted = [part(sentence) for part, sentence in zip(rewriter.parts(sentences), sentences, strict=True)]
    assert "Fledermaus" in hinted[0] and "Schläger" in hinted[1]
    assert [(each.occurrence, each.by) for each in rewriter.choices if each.word == "bat"] == [(1, "text"), (2, "text")]
    chosen = rewritten(writer, "A crane beside a crane.", photo("crane", "Kran"), {"crane#2": "crane bird"})[0]
    assert chosen == "A | crane = der Kran | beside a | crane = der Kranich |."


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("Store in a dry place.", "Geschäft"),
        ("Combine with a matching lid.", "Mähdrescher"),
        ("Ship To", "Schiff"),
        ("Accept Cookies", "Keks"),
        ("Table of Contents", "Tisch"),
        ("On the other hand, it is cheap.", "Hand"),
        ("water repellent", "Abwehrmittel"),
        ("Read my post about this crane.", "Pfosten"),
    ],
)
def test_no_hint_makes_a_right_sentence_wrong(writer, text, wrong):
    for scene in (None, photo("crane", "Kranich")):
        assert wrong not in rewritten(writer, text, scene)[0]


def test_a_model_without_hints_gets_the_unambiguous_english_name():
    assert (
        rewritten(None, "I see a tank and tanks.", photo("tank", "Aquarium"))[0] == "I see an aquarium and aquariums."
    )
    assert rewritten(None, "I see a tank.")[0] == "I see a tank."


@pytest.mark.parametrize(
    ("text", "shown", "expected"),
    [
        ("The dentist is smiling.", "woman", "Zahnärztin"),
        ("The dentist is smiling.", "man", "Zahnarzt"),
        ("A dentist in Paris", "woman", "Zahnärztin"),
        ("The dentist lost his keys.", "woman", "Zahnarzt"),
        ("The dentist lost her keys.", "man", "Zahnärztin"),
        ("My sister is a dentist.", "man", "Zahnärztin"),
        ("She works as a dentist.", "man", "Zahnärztin"),
        ("A young male dentist", "woman", "Zahnarzt"),
        ("The dentist is a woman.", "man", "Zahnärztin"),
        ("The dentist is smiling.", "people", None),
        ("The dentist is smiling.", "pizza", None),
        ("The dentists are smiling.", "woman", None),
        ("The dentist meets a plumber.", "woman", None),
        ("A woman calls the dentist.", "woman", None),
        ("She thanks the dentist.", "woman", None),
        ("We met her dentist.", "woman", None),
        ("The dentist helps him.", "man", None),
        ("Peter is a dentist.", "woman", None),
        ("Portrait by Rembrandt, a Dutch dentist.", "woman", None),
        ("The dentist is smiling. Photo: Kwame Mensah.", "woman", None),
        ("Gift of the dentist.", "woman", None),
        ("The dentist was not at home.", "woman", None),
        ("Ask your dentist before use.", "woman", None),
    ],
)
def test_gender_follows_the_text_and_else_a_photo_of_one_person(writer, text, shown, expected):
    rewriter = rewritten(writer, text, photo(shown))[1]
    choice = next(choice for choice in rewriter.choices if choice.word.startswith("dentist"))
    assert choice.translation == expected
    assert ("gender_guessed" in rewriter.flags) == (choice.by == "photo")


@pytest.mark.parametrize(
    ("box", "other", "guessed"), [(FAR, "man", True), (RIGHT, "woman", True), (RIGHT, "man", False)]
)
def test_the_regions_must_show_one_gender_apart_from_bystanders(box, other, guessed):
    woman = embedding("woman")
    assert bool(Scene(regions(woman, ("person", LEFT, woman), ("person", box, embedding(other)))).person) == guessed


def test_a_record_of_the_whole_photo_alone_still_tells_a_gender():
    assert Scene(labelled(embedding("woman"))).person[0] == "woman"


def test_the_guess_at_gender_can_be_turned_off(writer):
    assert (
        rewritten(writer, "The dentist is smiling.", photo("woman"), guess_gender=False)[0] == "The dentist is smiling."
    )


def test_without_the_guess_no_odds_are_told_for_a_gender(writer):
    [choice] = rewritten(writer, "The dentist is here.", photo("woman"), guess_gender=False)[1].choices
    assert {rival.confidence for rival in choice.rivals} == {0}


def test_a_long_text_is_read_once_and_not_for_each_person_in_it(monkeypatch):
    read = []
    spy = SimpleNamespace(findall=lambda text: read.append(len(text)) or TOKEN.findall(text))
    monkeypatch.setattr(gender, "TOKEN", spy)
    sentences = ["The doctor waits. "] * 100
    rewriter = Rewriter(Chooser(load_lexicon(), "", "".join(sentences), photo("woman"), {}, True), None)
    for sentence in sentences:
        rewriter(sentence)
    assert 0 < sum(read) <= 3 * len(rewriter.chooser.text)


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("The corn is at home.", "Le mais est à la maison.", "Le maïs est à la maison."),
        ("I like the corn but not this.", "J'aime le mais mais pas ceci.", "J'aime le maïs mais pas ceci."),
        ("Corn", "Mais", "Maïs"),
    ],
)
def test_a_letter_that_the_model_lacks_goes_back_only_into_the_hinted_word(writer, text, written, expected):
    corn = parse_sense({"word": "corn", "name": "maize", "fr": "maïs", "fr_gender": "m", "tags": "sure"})
    rewriter = Rewriter(Chooser(Lexicon([corn]), "fr", text, None, {}, False), HintWriter(writer.tokeniser, "fr"))
    rewriter(text)
    assert rewriter.respelled(written) == expected


def test_a_users_word_that_the_model_cannot_write_gives_no_hint(writer):
    tea = parse_sense({"word": "tea", "de": "抹茶", "de_gender": "m", "tags": "sure"})
    rewriter = Rewriter(Chooser(Lexicon([tea]), "de", "Tea", None, {}, False), writer)
    assert rewriter("Tea") == "Tea"
    assert rewriter.respelled("Tee") == "Tee"


def test_a_french_article_is_elided_before_a_hinted_word(writer):
    rewriter = Rewriter(
        Chooser(load_lexicon(), "fr", "The stirrup", None, {}, False), HintWriter(writer.tokeniser, "fr")
    )
    rewriter("The stirrup")
    assert rewriter.respelled("Le étrier de la selle") == "L'étrier de la selle"


def test_a_person_who_is_one_sense_of_several_has_both_genders(writer):
    assert "= die Reiseleiterin" in rewritten(writer, "She is a guide.", chosen={"guide": "female tour guide"})[0]
    names = {sense.name for sense in load_lexicon().words["coach"]}
    assert {"male sports trainer", "female sports trainer"} <= names
