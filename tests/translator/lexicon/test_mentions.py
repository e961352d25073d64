import pytest

from vlmt_common.lexicon.entries import load_lexicon
from vlmt_translator.lexicon.mentions import mentions


@pytest.mark.parametrize(
    ("sentence", "word", "role"),
    [
        ("He picked up the saw.", "saw", "noun"),
        ("They saw a dog.", "saw", "verb"),
        ("A man watches television.", "watches", "verb"),
        ("Two watches on a shelf", "watches", "noun"),
        ("The boy ducks under the rope.", "ducks", "verb"),
        ("Iron the shirt first.", "Iron", "verb"),
        ("Layer under a coat.", "Layer", "verb"),
        ("You can park here.", "park", "verb"),
        ("An iron gate in the rain", "iron", "modifier"),
        ("The iron stands on the board.", "iron", "noun"),
        ("A seal glides by.", "seal", "noun"),
        ("A dog in front of a house", "front", "modifier"),
        ("The box is very light.", "light", "modifier"),
        ("We met Mr Crane there.", "Crane", "name"),
        ("A fire truck passes.", "fire truck", "noun"),
        ("Two red T-shirts", "T-shirts", "noun"),
        ("Night Owl Fleece Vest", "Owl", "name"),
        ("Night Owl Ribbed Tank - Blue", "Tank", "noun"),
        ("Our Night Owl Tank keeps you cool.", "Tank", "noun"),
        ("Trombone Mouthpiece Pouches", "Mouthpiece", "part"),
        ("Harbour Slim Chino", "Chino", "noun"),
    ],
)
def test_a_words_role_is_told_by_the_tagger(sentence, word, role):
    assert {each.text: each.role for each in mentions(sentence, load_lexicon())}[word] == role


def test_part_of_a_hyphenated_word_is_no_mention():
    assert not list(mentions("a cast-off dog-eared", load_lexicon()))
