import math
import random

import pytest
import wordfreq

from vlmt_translator.text import words


@pytest.mark.parametrize("language", ["en", "fr"])
def test_a_words_frequency_is_wordfreqs(language):
    known = wordfreq.get_frequency_dict(language, "small")
    for word in random.Random(0).sample(sorted(known), 2000):
        assert words.common_zipf(word, language) == pytest.approx(math.log10(known[word.casefold()]) + 9)
        assert words.common_zipf(f"{word}qxq", language) == 0


def test_a_language_without_a_list_has_no_words():
    assert not words.has_list("xx") and words.zipf("dog", "xx") == 0
