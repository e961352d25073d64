import torch

from vlmt_translator.inference.biasing import INNER, LAST, Bias
from vlmt_translator.lexicon.hints import hinted_words


def test_a_begun_word_is_favoured_once_and_only_in_its_own_sentence():
    bias = Bias.towards([[], [[5, 6, 7], [9]]])
    history = torch.tensor([[[0, 1, 2, 5], [0, 1, 5, 6], [0, 5, 6, 5], [0, 1, 2, 9]]] * 2)
    tokens, bonuses = bias.after(history, [1, 0])
    favoured = [
        {t: b for t, b in zip(*row, strict=True) if b} for row in zip(tokens.tolist(), bonuses.tolist(), strict=True)
    ]
    assert favoured == [{6: INNER}, {7: LAST}, {}, {}, {}, {}, {}, {}]
    assert Bias.towards([[], [[9]]]) is None


def test_only_the_hints_own_words_are_favoured():
    source = "| = label | A | hem = der Saum | that | wicks = sich ableiten |"
    assert hinted_words(source) == ["Saum", "sich", "ableiten"]
