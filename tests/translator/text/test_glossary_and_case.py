import pytest

from tests.translator.text.fakes import Model, seen
from vlmt_common.text.glossary import Glossary

GLOSSARY = {"Apple": "Apple", "Red Wing": "Red Wing", "bag": "Beutel", "bag strap": "Gurt", "C++": "C++", "egg": "œuf"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("A bag and a Bag, not bags or a handbag.", "A Beutel and a Beutel, not bags or a handbag."),
        ("A bag  strap.", "A Gurt."),
        ("One egg here.", "One X1 here."),
        ("See http://example.com/bag now.", "See X1 now."),
        ("Red Wing Bag With Red Dog", "Red Wing Beutel with red dog"),
    ],
)
def test_the_longest_whole_term_is_replaced_before_the_model_sees_it(text, shown):
    assert seen(text, glossary=GLOSSARY) == [shown]


def test_a_brand_is_kept_and_the_common_word_is_translated():
    model = Model(lambda sentence: sentence.replace("Apple", "Apfel").replace("apple", "Apfel"), GLOSSARY)
    assert model("An Apple store sells an apple.") == "An Apple store sells an Apfel."


def test_a_term_that_the_model_inflects_or_recases_comes_out_exactly():
    model = Model(lambda sentence: sentence.replace("Beutel", "Beuteln").replace("C++", "c++"), GLOSSARY)
    assert model("A bag of C++ books.") == "A Beutel of C++ books."


def test_a_row_that_is_one_term_needs_no_model():
    model = Model(glossary=GLOSSARY | {"": "nothing"})
    assert [model(text) for text in ("Bag", "RED WING", "egg!", "")] == ["Beutel", "RED WING", "œuf!", ""]
    assert model.seen == []


def test_a_term_matches_however_its_accents_and_apostrophes_are_typed():
    assert Model(glossary={"cafe\u0301's": "Lokal"})("the café’s door") == "the Lokal door"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("A DOG RUNS ON THE BEACH", "A dog runs on the beach"),
        ("THE NASA DOG WITH A TV AB-12X, LONDON, USA", "The NASA dog with a TV AB-12X, London, USA"),
        ("A Dog Runs on the Beach", "A dog runs on the beach"),
        ("Red Bag With UNO", "Red bag with UNO"),
        ("A sign says STOP HERE to NASA.", "A sign says stop here to NASA."),
        ("Red Beach", "Red Beach"),
        ("A man visits Red Dog Beach.", "A man visits Red Dog Beach."),
    ],
)
def test_capitals_become_ordinary_case_but_names_and_acronyms_stay(text, shown):
    assert seen(text) == [shown]


def test_a_term_matches_its_plural_unless_that_is_another_word():
    glossary = Glossary({"bag": "Beutel", "new": "neu", "tight": "eng", "it": "IT"}.items(), inflected=True)
    found = glossary.find("Its news: new tights and bags.")
    assert [each.translation for each in found] == ["neu", "Beutel"]
