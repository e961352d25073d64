import pytest

from tests.translator.text.fakes import Model
from vlmt_common.text.cut import Cut
from vlmt_translator.text.address import wrong_address
from vlmt_translator.text.instructions import is_instruction
from vlmt_translator.text.passes import Source
from vlmt_translator.text.versions import Version


@pytest.mark.parametrize(
    ("language", "source", "translation", "shown"),
    [
        ("de", "It keeps you warm.", "Er hält dich warm.", "informal"),
        ("de", "It keeps you warm.", "Er hält Sie warm.", "formal"),
        ("de", "Your cart is empty.", "Ihr Korb ist leer.", "formal"),
        ("de", "They are warm.", "Sie sind warm.", None),
        ("fr", "It keeps you warm.", "Il te tient chaud.", "informal"),
        ("fr", "Try it.", "Essayez-le.", "formal"),
        ("fr", "A warm shade, tone on tone.", "Un ton chaud, ton sur ton.", None),
        ("fr", "Has he a date at home?", "A-t-il un rendez-vous chez lui ?", None),
    ],
)
def test_the_address_that_a_translation_shows(language, source, translation, shown):
    wrong = [wrong_address(source, translation, language, each) for each in ("formal", "informal")]
    assert wrong == [shown == "informal", shown == "formal"]


@pytest.mark.parametrize(
    ("answers", "text", "flags"),
    [
        (["Er hält dich warm.", "Er hält Sie warm."], "Er hält Sie warm.", set()),
        (["Er hält dich warm."], "Er hält dich warm.", {"wrong_address"}),
    ],
)
def test_a_hypothesis_with_the_right_address_wins_or_the_sentence_is_flagged(answers, text, flags):
    model = Model(lambda _: [Version(each, -0.1) for each in answers], to="de", formality="formal")
    [best] = model.texts.translate([Source(Cut("It keeps you warm."))])[0]
    assert (best.text, best.flags) == (text, flags)


def test_instructions_are_told_from_descriptions():
    assert all(map(is_instruction, ["Do not put the lid in the oven.", "This bar may contain hazelnuts."]))
    assert not any(map(is_instruction, ["Keep your keys close.", "Iron-grey legs.", "A dog runs on a dry field."]))
