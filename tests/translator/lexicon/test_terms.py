from functools import partial

import pytest

from tests.translator.text.fakes import Model
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_translator.lexicon.extraction import terms_in
from vlmt_translator.lexicon.french import with_real_feminines
from vlmt_translator.lexicon.terms import fits, obeys, trade_terms, word_class
from vlmt_translator.text.passes import Source
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.words import LanguagePair


@pytest.mark.parametrize(
    ("language", "translation", "term", "obeyed"),
    [
        ("de", "mit zwei Trägerhemden", "Trägerhemd", True),
        ("de", "ein Baumwollträgerhemd", "Trägerhemd", True),
        ("de", "der Schubladengriff", "Schublade", True),
        ("de", "mit kostenlosem Versand", "kostenloser Versand", True),
        ("de", "Sie leitet Schweiß ab.", "ableiten", True),
        ("de", "um Bücher aufzubewahren", "aufbewahren", True),
        ("de", "Es nimmt Wasser auf.", "aufnehmen", True),
        ("de", "Es nimmt Wasser.", "aufnehmen", False),
        ("de", "Er passt sich an.", "sich anpassen", True),
        ("de", "Nach der Wäsche imprägniert man nach Bedarf.", "nachimprägnieren", False),
        ("de", "Es überzeugt.", "überzeugen", True),
        ("de", "des kabellosen Druckers", "kabellos", True),
        ("de", "an Essensanlässen", "Essensanlass", True),
        ("fr", "Il complète une image nette.", "compléter net", True),
        ("de", "ein Jackett", "Jacke", False),
        ("de", "die Iphone-Hülle", "iPhone-Hülle", False),
        ("fr", "une laine douce", "doux", True),
        ("fr", "une chemise blanche", "blanc", True),
        ("fr", "des peaux sèches", "sec", True),
        ("fr", "une laine thermorégulatrice", "thermorégulateur", True),
        ("fr", "une maille thermoactive", "thermoactif", True),
        ("fr", "une semelle réhausseuse", "réhausseur", True),
        ("fr", "une fausse fourrure", "faux", True),
        ("fr", "de nouvelles couleurs", "nouveau", True),
        ("fr", "une pâte molle", "mou", True),
        ("fr", "une faute", "faux", False),
        ("fr", "Il évacue la sueur.", "évacuer", True),
        ("fr", "des poches latérales", "poche latérale", True),
        ("fr", "des poches", "poche latérale", False),
        ("pl", "z dwiema kieszeniami", "kieszeń", True),
    ],
)
def test_a_term_is_known_in_any_of_its_forms(language, translation, term, obeyed):
    assert obeys(translation, term, f"| x = {term} |", language) == obeyed


@pytest.mark.parametrize(
    ("language", "entries", "text", "found"),
    [
        ("de", {"store": "Geschäft"}, "Store it in our store.", [("store", "Geschäft")]),
        ("de", {"store": "aufbewahren"}, "Our store stores books.", [("stores", "aufbewahren")]),
        (
            "de",
            {"to zip": "zuziehen", "zip": "Zipper"},
            "She zips up the zip.",
            [("zips", "zuziehen"), ("zip", "Zipper")],
        ),
        ("de", {"to wick away": "ableiten"}, "It is wicking away sweat.", [("wicking away", "ableiten")]),
        ("de", {"light": "leicht"}, "A light jacket hangs under the light.", [("light", "leicht")]),
        ("de", {"bag": "tasche"}, "I like this bag.", [("bag", "tasche")]),
        ("de", {"quick-drying": "schnelltrocknend"}, "A quick drying top.", [("quick drying", "schnelltrocknend")]),
        ("de", {"prewashed": "vorgewaschen"}, "Made of prewashed linen.", [("prewashed", "vorgewaschen")]),
        ("de", {"long-sleeve": "langärmelig"}, "A shirt with long sleeves.", []),
        ("fr", {"cover": "couverture"}, "A cover is covering it.", [("cover", "couverture")]),
        ("fr", {"Store": "Store"}, "Store it.", [("Store", "Store")]),
    ],
)
def test_a_term_applies_only_as_its_own_part_of_speech(language, entries, text, found):
    terms = Glossary(entries.items(), inflected=True).find(text, partial(fits, language))
    assert [(text[each.start : each.end], each.translation) for each in terms] == found


@pytest.mark.parametrize(
    ("word", "kind"), [("grün", "adjective"), ("braun", "adjective"), ("offen", "adjective"), ("sammeln", "verb")]
)
def test_a_german_word_is_no_verb_for_its_last_letter(word, kind):
    assert word_class(word, "de") == kind


def test_a_german_adjective_is_no_compound_of_a_noun():
    assert load_lexicon().noun("antistatisch", "de") is None
    assert load_lexicon().noun("Falttisch", "de").gender == "m"


@pytest.mark.parametrize(
    ("term", "source", "answers", "text", "is_flagged"),
    [
        ({"soft": "weich"}, "A soft towel.", ["Ein sanftes Tuch.", "Ein weiches Tuch."], "Ein weiches Tuch.", False),
        ({"towel": "Laken"}, "A soft towel.", ["Ein sanftes Tuch."], "Ein sanftes Laken.", True),
        ({"to store": "aufbewahren"}, "It stores books.", ["Es lagert Bücher."], "Es lagert Bücher.", True),
    ],
)
def test_a_term_that_the_model_will_not_inflect_is_flagged(term, source, answers, text, is_flagged):
    model = Model(lambda shown: "Ein sanftes X1." if "X1" in shown else answers, term, to="de", hinted=True)
    [best] = model.texts.translate([Source(Cut(source))])[0]
    assert (best.text, "glossary_term" in best.flags) == (text, is_flagged)


@pytest.mark.parametrize(
    ("term", "written", "text"),
    [
        ("doux", "La laine est douxe.", "La laine est douce."),
        ("doux", "Douxes laines.", "Douces laines."),
        ("neuf", "Une laine neufe.", "Une laine neuve."),
        ("sec", "Des laines seces.", "Des laines sèches."),
        ("supérieur", "Une laine supérieure.", "Une laine supérieure."),
        ("doux", "Une laine douce de luxe.", "Une laine douce de luxe."),
    ],
)
def test_a_french_term_gets_its_real_feminine(term, written, text):
    model = Model(lambda shown: written, {"soft": term}, to="fr", hinted=True)
    assert model.texts.translate([Source(Cut("The wool is soft."))])[0][0].text == text


def test_a_name_from_the_source_is_no_feminine():
    assert with_real_feminines("La laine douxe de Neufe.", "Neufe's soft wool.") == "La laine douce de Neufe."


@pytest.mark.parametrize("source", ["Soft towel", "Soft, warm towel.", "Soft towel - XL", "Soft Hoodie"])
def test_a_text_of_terms_alone_is_still_inflected(source):
    terms = {"soft": "weich", "warm": "warm haltend", "towel": "Tuch", "Hoodie": "Hoodie"}
    model = Model(
        lambda shown: "Weiches, warm haltendes Tuch" + " Hoodie" * ("Hoodie" in shown), terms, to="de", hinted=True
    )
    assert model.texts.translate([Source(Cut(source))])[0][0].text.startswith("Weiches")


def test_terms_that_are_put_in_one_by_one_are_flagged():
    model = Model(lambda shown: "Nichts", {"soft": "weich", "towel": "Tuch"}, to="de", hinted=True)
    [best] = model.texts.translate([Source(Cut("Soft towel"))])[0]
    assert best.text == "weich Tuch" and best.flags


@pytest.mark.parametrize(
    ("language", "entries", "found"),
    [
        ("de", {"green": "grün"}, [("dark green", "dunkelgrün")]),
        ("de", {"rug": "Teppich"}, [("rug", "Teppich")]),
        ("de", {"green": "oliv"}, [("green", "oliv")]),
        ("de", {"dark": "düster", "green": "grün"}, [("dark", "düster"), ("green", "grün")]),
    ],
)
def test_a_users_adjective_keeps_the_word_that_shades_it(language, entries, found):
    text = "A dark green rug."
    terms = UserTerms(Glossary(entries.items(), inflected=True), LanguagePair("en", language), lambda *_: "a hint")
    assert [(text[each.start : each.end], each.translation) for each in terms.find(text)] == found


@pytest.mark.parametrize("language", ["de", "fr"])
def test_the_shipped_terms_hold_the_trades_adjectives_verbs_and_phrases(language):
    text = "A sleeveless top with a flap pocket, to customise."
    found = [text[each.start : each.end] for each in trade_terms(language).find(text)]
    assert found[0].startswith("sleeveless") and found[1:] == ["flap pocket", "to customise"]


def test_a_sentences_terms_come_in_their_dictionary_form():
    found, nothing = terms_in(["The DryFlex™ shorts have two zippered side pockets, and they wick away sweat.", " "])
    assert not nothing
    assert {"shorts", "pocket", "side pocket", "zippered side pocket", "zippered", "to wick away"} <= found
    assert not {"two", "to have", "dryflex", "short"} & found
