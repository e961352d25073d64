import pytest

from tests.translator.text.fakes import Model, answering, seen
from vlmt_translator.text.names import find_names


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It is 9 in. long and 1 in wide.", "It is 9 inches long and 1 inch wide."),
        ('A 15" bag.', "A 15 inch bag."),
        ('He says "room 15" now.', 'He says "room 15" now.'),
        ("He is 5'11\" now.", "He is 5'11\" now."),
        ("We put 9 in the bag.", "We put 9 in the bag."),
        ("Open 11-2 p.m. on most days.", "Open 11:00-14:00 on most days."),
        ("Open 8AM-12PM or at 12:30 am.", "Open 8:00-12:00 or at 0:30."),
        ("Come at a quarter to one.", "Come at 12:45."),
        ("Come at twenty past five pm.", "Come at 17:20."),
        *((text, text) for text in ("Delivery time is five to seven days.", "It cost several hundred thousand.")),
        ("It takes from ten to twelve days.", "It takes from ten to twelve days."),
        ("Two dogs and a hundred and six cats.", "Two dogs and 106 cats."),
        ("The thirty-second day of nineteen eighty-four.", "The 32nd day of 1984."),
        ("%s likes %(n)s of 27 dogs.", "X1 likes 34 of 27 dogs."),
        ("Hi $user, see :item and %{it}.", "Hi X1, see X2 and X3."),
    ],
)
def test_a_quantity_is_shown_in_a_form_that_a_model_reads(text, shown):
    assert seen(text, to="de")[0] == shown


@pytest.mark.parametrize(
    ("text", "hypotheses", "expected"),
    [
        ("A wall 7 feet high.", ["7 Meter hoch.", "7 Fuß hoch."], "7 Fuß hoch."),
        ("A wall seven yards long.", ["Sieben Meter.", "Sieben Yards."], "Sieben Yards."),
        ("It has 5 lbs.", ["5 kg.", "5 Pfund."], "5 Pfund."),
        ("Come at 4 pm.", ["Um 4 Uhr.", "Um 16.30 Uhr.", "Um 16 Uhr."], "Um 16 Uhr."),
        ("From $3 to $9.", ["Von 3 $ bis 9.", "Von 3 $ bis 9 $."], "Von 3 $ bis 9 $."),
        ("See %d dogs.", ["Hunde.", "Sieh 27 Hunde."], "Sieh %d Hunde."),
        ("A hat for Holly.", ["Für Stechpalmen.", "Hollys Hut."], "Hollys Hut."),
    ],
)
def test_the_best_hypothesis_that_keeps_the_value_is_taken(text, hypotheses, expected):
    assert Model(lambda sentence: hypotheses, to="de")(text) == expected


@pytest.mark.parametrize(("to", "unit"), [("de", "Meilen"), ("es", "millas"), ("qqq", "miles")])
def test_a_unit_that_the_model_always_swaps_gets_its_name_in_the_target_language(to, unit):
    assert Model(lambda sentence: sentence.replace("miles", "km"), to=to)("We ran 9 miles.") == f"We ran 9 {unit}."


@pytest.mark.parametrize("text", ["Open at FİVE pm.", "Come at fıve past ſix."])
def test_a_number_word_with_a_letter_that_only_resembles_its_own_is_no_time(text):
    assert Model(to="de")(text) == text


def test_a_foot_is_not_always_a_unit():
    assert answering({"A man on two feet.": "Ein Mann auf zwei Beinen."})("A man on two feet.").endswith("Beinen.")


@pytest.mark.parametrize(
    ("sentence", "names"),
    [
        ("A boy waves at Ivy Stone.", ["Ivy Stone"]),
        ("Lily feeds the ducks.", ["Lily"]),
        ("Lily pads on a pond.", []),
        ("Mark the date.", []),
        ("Boats Near Palm Beach", ["Palm Beach"]),
        ("Photo: Blue Heron", ["Blue Heron"]),
        ("Photo by Winter Gray", ["Winter Gray"]),
        ("He wears a Wild Country harness.", ["Wild Country"]),
        ("Warm Under Armour Shirt", ["Under Armour"]),
        ("Dr. Green has an Apple laptop.", ["Green", "Apple"]),
        ("A shirt of Organic Cotton in Olive.", []),
        ("Rose Gold Watch With Box Springs", []),
        ("We see the Pacific Ocean in May.", []),
    ],
)
def test_capitals_make_a_name_only_with_a_second_sign(sentence, names):
    assert [sentence[start:end] for start, end in find_names(sentence)] == names


def test_a_name_keeps_its_capitals_in_a_title():
    assert seen("Red Dog Runs On Palm Beach", to="de") == ["Red dog runs on Palm Beach"]


def test_a_name_that_the_model_always_translates_gets_a_placeholder():
    model = Model(lambda sentence: sentence.replace("Holly", "Stechpalme"), to="de")
    assert model("A hat for Holly.") == "A hat for Holly."
    assert model.seen[-1] == "A hat for X1."


def test_a_title_with_attributes_is_translated_item_by_item():
    model = Model(lambda sentence: f"{sentence}.")
    assert model("A bag - red - small") == "A bag - red - small"
    assert model.seen == ["A bag", "red", "small"]


def test_words_on_a_sign_are_quoted_as_they_lose_their_capitals():
    assert seen("A sign says STOP HERE now.", to="de") == ['A sign says "stop here" now.']
