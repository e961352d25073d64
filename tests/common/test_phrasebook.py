import pytest

from vlmt_common.lexicon.phrasebook import NUMBER_SLOT, Phrasebook, shipped_phrases
from vlmt_common.messages import Phrase

BOOK = Phrasebook(
    [
        Phrase(wordings=("Do not tumble dry", "Don't tumble"), formal="Nicht in den Trockner"),
        Phrase(wordings=("Wash at {1}°C",), formal="Bei {1} °C waschen"),
        Phrase(wordings=("Ships in {1}-{2} days",), formal="Versand in {1}–{2} Tagen"),
        Phrase(wordings=("Only {1} left",), formal="Nur noch {1} Stück"),
        Phrase(wordings=("Only 1 left",), formal="Das letzte Stück"),
        Phrase(wordings=("Your cart is empty",), formal="Ihr Korb ist leer", informal="Dein Korb ist leer"),
        Phrase(wordings=("Charcoal",), formal="Anthrazit", option="color"),
    ],
    "de",
)


@pytest.mark.parametrize(
    ("sentence", "translation"),
    [
        ("DO NOT TUMBLE-DRY.", "Nicht in den Trockner."),
        ("don’t tumble", "Nicht in den Trockner"),
        ("Wash at 30 °C!", "Bei 30 °C waschen!"),
        ("Ships in 3 – 5 days", "Versand in 3–5 Tagen"),
        ("Only 1 left", "Das letzte Stück"),
        ("Only 12 left", "Nur noch 12 Stück"),
        ("Wash at 40°C, do not tumble dry.", "Bei 40 °C waschen. Nicht in den Trockner."),
        *(
            (each, None)
            for each in ("Wash at -30°C", "Wash at 30°F", "Only {1} left", "Do not tumble dry?", "Charcoal")
        ),
        *((each, None) for each in ("Do not tumble dry the lining.", "Wash at 40°C, or colder", "")),
    ],
)
def test_a_phrase_matches_whole_whatever_its_case_and_stop(sentence, translation):
    assert BOOK.translate(sentence) == translation


def test_the_form_of_address_and_an_options_name_choose_the_phrase():
    assert BOOK.translate("Your cart is empty", "informal") == "Dein Korb ist leer"
    assert [BOOK.translate("charcoal", option=each) for each in ("Frame Colour", "Fuel")] == ["Anthrazit", None]


@pytest.mark.parametrize("language", ["de", "fr"])
def test_every_shipped_wording_finds_its_own_phrase(language):
    phrases = shipped_phrases(language)
    book = Phrasebook(phrases, language)
    assert len(phrases) >= 2000
    for phrase in phrases:
        for wording in phrase.wordings:
            source, expected = (NUMBER_SLOT.sub(r"7\g<1>1", each) for each in (wording, phrase.formal))
            assert book.translate(source, option=phrase.option).rstrip(".:!\xa0") == expected.rstrip(".:!\xa0"), wording
