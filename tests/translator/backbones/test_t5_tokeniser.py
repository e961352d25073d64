"""The letters that T5's vocabulary lacks, with the published tokeniser and weights."""

import pytest

from vlmt import Client
from vlmt_translator.backbones import describe_backbone, load_backbone

pytestmark = pytest.mark.slow

T5 = "google-t5/t5-small"
WORDS = """Äbtissin Äcker Äderchen Äffchen Ägypten Ähnlich Ähre Älter Älteste Ämter Änderung Ängste Äpfel Äquator Ära
Ärger Ärmel Ärztin Äste Ästhetik Äthiopien Äußeres Äxte Öde Öfen Öffnung Öfter Öhrchen Ökologie Öl Ölteppich Ölterminal
Örtlich Öse Österreich Östlich Östrogen ÖPNV"""


@pytest.fixture(scope="module")
def german():
    return load_backbone(describe_backbone(T5, None, "de")).tokeniser


@pytest.mark.parametrize("word", WORDS.split())
def test_a_german_word_keeps_its_capital_umlaut(german, word):
    for text in (word, f"Das „{word}“ und Kinder-{word}, {word}."):
        tokens = german.encode_target(text)
        assert german.decode(tokens) == text == "".join(german.target_pieces(tokens)).strip()


def test_a_letter_that_would_not_be_read_back_is_respelled(german):
    tokens = german.encode_target("A\u0308ltere rufen ÄRGER, Özil und Noël")
    assert german.decode(tokens) == "Ältere rufen AeRGER, Oezil und Noel"


def test_an_unknown_token_that_starts_no_german_word_is_not_made_an_umlaut(german):
    assert german.decode(german.encode_source("Škoda und Noël")) == "koda und Nol"


def test_french_never_writes_the_unknown_token():
    french = load_backbone(describe_backbone(T5, None, "fr"))
    tokens = french.tokeniser.encode_target("À Noël, ma sœur reçoit Öl")
    assert french.tokeniser.decode(tokens) == "A Noel, ma soeur reçoit Oel"
    assert french.tokeniser.unknown in french.conventions.banned


@pytest.mark.parametrize("model", [T5, "starter-en-de"])
def test_translations_have_their_capital_umlauts(model):
    expected = {"A shirt with long sleeves.": "Ärmeln", "The opening hours are on the door.": "Öffnungszeiten"}
    for source, word in expected.items():
        assert word in Client().translate(source, model=model, to="de").text
