"""A text's sentences, and how far its photo can matter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.lexicon.matches import matches, photo_use
from vlmt_common.text.cut import Cut

PARTS = [
    "Soft wool",
    ". ",
    "\n",
    "• ",
    "<p>",
    "</p>",
    "<b>",
    "</b>",
    "<br>",
    "1.5",
    "Dr. ",
    "{n}",
    "**",
    "😀",
    " ",
    "!",
]


@given(st.lists(st.sampled_from(PARTS)).map("".join))
def test_a_text_is_its_sentences_and_what_stands_between_them(text):
    cut = Cut(text)
    assert cut.joined(cut.sentences) == text
    assert ("".join(cut.parts), cut.parts[1::2]) == (text, cut.as_written())


def test_a_sentence_is_the_same_wherever_it_stands_and_whatever_it_links_to():
    texts = ['See <a href="a">this</a>.', '<ul><li>New.</li><li>• See <a href="b">this</a>. </li></ul>']
    assert len({Cut(text).sentences[-1] for text in texts}) == 1


@pytest.mark.parametrize(
    ("sentence", "kind", "use"),
    [
        ("Made in Portugal.", None, None),
        ("Free Shipping Worldwide", "prose", None),
        ("A bat on the grass.", "prose", "senses"),
        ("The teacher is smiling.", "prose", "regions"),
        ("A <mask> runs.", None, "regions"),
        ("blue thing", "title", "regions"),
        ("Layla Tee", None, "regions"),
    ],
)
def test_the_photo_can_matter_only_for_some_sentences(sentence, kind, use):
    assert photo_use(sentence, kind, matches(sentence, load_lexicon())) == use


def test_a_unit_after_a_number_ends_its_sentence_unless_that_goes_on():
    assert Cut("Weighs 2 lbs. Do not bleach.").sentences == ["Weighs 2 lbs.", "Do not bleach."]
    assert len(Cut("It weighs 2 lbs. when empty.").sentences) == 1
