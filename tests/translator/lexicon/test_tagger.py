import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vlmt_translator import tagger
from vlmt_translator.tagger import encoder
from vlmt_translator.tagger.heads import read_batches

SENTENCES = ["Zip pockets keep your keys safe.", "A dog.", "Zoë's anti-theft backpack, 20 l, in navy"]


@pytest.mark.slow
def test_the_encoder_gives_the_embedding_that_transformers_gives():
    import transformers

    network = transformers.AutoModel.from_pretrained(encoder.WEIGHTS, revision=encoder.REVISION)
    tokeniser = transformers.AutoTokenizer.from_pretrained(encoder.WEIGHTS, revision=encoder.REVISION)
    for precision, least in (("float32", 0.9999), ("auto", 0.99)):
        found = encoder.MiniLm(precision)([tagger.words_of(each) for each in SENTENCES])
        for sentence, ours in zip(SENTENCES, found, strict=True):
            theirs = network(**tokeniser(sentence, return_tensors="pt")).last_hidden_state[0].mean(0)
            assert torch.cosine_similarity(ours.sentence, theirs, dim=0) > least


def test_a_reading_does_not_depend_on_its_batch():
    sentences = [tagger.words_of(each) for each in SENTENCES]
    for words, together in zip(sentences, read_batches(sentences), strict=True):
        [alone] = read_batches([words])
        assert alone.tags == together.tags and alone.embedding @ together.embedding > 0.999


@given(st.lists(st.text(max_size=12), min_size=1, max_size=8), st.sampled_from([1, 1, 1, 90]))
def test_any_words_get_a_tag_and_a_finite_meaning_each(words, repeats):
    [reading] = tagger.read([tuple(words * repeats)])
    assert len(reading.tags) == len(reading.meanings) == len(words) * repeats
    assert np.isfinite(reading.meanings).all()
