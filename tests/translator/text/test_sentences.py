import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.translator.text.fakes import Model, seen
from vlmt_common.text.cut import Cut
from vlmt_common.text.sentences import pieces, sentences
from vlmt_translator.text.passes import Source, Version


@pytest.mark.parametrize(
    "text", ["", " ", "-", "...", "12.50", "\t\n", "🐕 🎉", "東京", "https://a.example/b", "</s>", "AB-123", "n\u0303"]
)
def test_a_row_without_words_comes_back_as_it_is(text):
    model = Model()
    assert model.versions(text) == [Version(text, 0.0)]
    assert model.seen == []


@pytest.mark.parametrize(
    "parts",
    [
        ["A boy jumps.", "A girl sings!", "Does a cat sleep?", "Yes"],
        ["a dog runs.", "a cat sleeps."],
        ["Dr. Smith meets Mrs. Jones on Main St. in St. Louis."],
        ["J. A. Smith and J.P. Morgan wave."],
        ["It is 3.5 m. long, e.g. like No. 7 in Fig. 2."],
        ["He lives in the U.S.", "The dog does too."],
        ["The U.S. Navy has boats, ships, etc. in port."],
        ["He says no.", "She is 5.", "3 dogs bark."],
        ["It is 5 in. wide and weighs 2 kg.", "Dogs love it."],
        ["That is the dog's.", "Cats have none."],
        ['"Stop!" she says.', 'He says "Go."', "They wait ... and wait."],
    ],
)
def test_a_paragraph_is_split_only_where_a_sentence_ends(parts):
    assert sorted(seen(" ".join(parts))) == sorted(parts)


def test_a_missing_space_does_not_hide_a_sentence():
    assert seen("A dog runs.The cat sleeps.") == ["A dog runs.", "The cat sleeps."]


def test_line_feeds_tabs_bullets_and_spaces_between_sentences_stay():
    model = Model(str.upper)
    assert model("  a dog.  a cat\n\n- a bird\r\n• a cow\ta hen\n2. a fox ") == (
        "  A DOG.  A CAT\n\n- A BIRD\r\n• A COW\tA HEN\n2. A FOX "
    )
    assert model.seen == ["a dog.", "a cat", "a bird", "a cow", "a hen", "a fox"]


@pytest.mark.parametrize("space", ["\u2028", "\x85", "\x0c", "\r", "\xa0", "  "])
def test_other_separators_are_spaces(space):
    assert seen(f"A man sleeps{space}on a bench.") == ["A man sleeps on a bench."]


def test_a_quotation_round_several_sentences_keeps_its_marks():
    model = Model()
    assert model('"A dog runs. A cat sleeps."') == '"A dog runs. A cat sleeps."'
    assert model.seen == ["A dog runs.", "A cat sleeps."]


def test_each_sentence_gets_its_own_regions():
    model = Model()
    model.texts.translate(
        [Source(Cut("A dog runs. A cat sleeps."), ["first", None]), Source(Cut("A bird."), ["second"])]
    )
    assert model.photos == ["first", None, "second"]


def test_a_long_sentence_is_split_at_clauses_and_gains_no_full_stops():
    text = "a man in a red hat rides a bike, a woman in a blue coat walks a dog; a child waves at both of them."
    model = Model(lambda sentence: sentence.rstrip(".") + ".", tokens=40)
    assert model(text) == text
    assert model.seen == [
        "a man in a red hat rides a bike",
        "a woman in a blue coat walks a dog",
        "a child waves at both of them.",
    ]


def test_a_row_at_the_limit_without_punctuation_reaches_the_model_whole():
    parts = seen("dog " * 5_000)
    assert max(map(len, parts)) <= 200
    assert " ".join(parts).split() == ["dog"] * 5_000


def test_a_paragraphs_score_and_alternatives_come_from_all_its_sentences():
    found = {
        "One.": [Version("Eins.", -1.0), Version("Ein.", -2.0)],
        "Two more.": [Version("Noch zwei da.", -3.0, truncated=True)],
    }
    best, other = Model(found.get, versions=2).versions("One. Two more.")
    assert (best.text, other.text) == ("Eins. Noch zwei da.", "Ein. Noch zwei da.")
    assert best.score == pytest.approx((-1 * 6 - 3 * 14) / 20)
    assert best.truncated


@given(st.text('aB .,!?"()\n\t-…\U000f0000\U00100001\U00108002', max_size=60), st.integers(3, 30))
def test_stretches_add_up_to_the_text(text, limit):
    stretches = [each for whole in sentences(text) for each in pieces(whole.text, lambda part: len(part) > limit)]
    assert "".join(each.text for each in stretches) == text
    assert all(len(each.text) <= limit for each in stretches if each.wording)
