import math
import random

import pytest
import wordfreq

from vlmt_translator.text import words


@pytest.mark.parametrize(
    ("language", "size", "zipf"),
    [("en", "small", words.common_zipf), ("fr", "small", words.common_zipf), ("fr", "large", words.zipf)],
)
def test_a_words_frequency_is_wordfreqs(language, size, zipf):
    known = wordfreq.get_frequency_dict(language, size)
    for word in random.Random(0).sample(sorted(known), 2000):
        assert zipf(word, language) == pytest.approx(math.log10(known[word.casefold()]) + 9)
        assert zipf(f"{word}qxq", language) == 0


def test_a_language_without_a_list_has_no_words():
    assert not words.has_list("xx") and words.zipf("dog", "xx") == 0
