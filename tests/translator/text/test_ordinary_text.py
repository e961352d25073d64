"""The rules that reword a sentence leave ordinary ones alone."""

import re

import pytest

from vlmt_translator.text.negation import spelled_out
from vlmt_translator.text.quantities import find_quantities
from vlmt_translator.text.words import LanguagePair


@pytest.fixture(scope="module")
def sentences(shared):
    return [line.partition("\t")[0] for line in (shared / "text/train/tatoeba.tsv").read_text("utf-8").splitlines()]


def test_only_what_says_that_it_is_a_time_becomes_one(sentences):
    found = ((text, each) for text in sentences for each in find_quantities(text, LanguagePair("en", "de")))
    times = [text[each.start : each.end] for text, each in found if ":" in each.text]
    assert times and [each for each in times if not re.search(r"(?i)[ap]\.?m|clock|past|quarter", each)] == []


@pytest.mark.parametrize("text", ["A non-Russian speaker", "Nonstandard sizes", "It is for non-members."])
def test_only_a_substance_is_said_to_be_free(text):
    assert "-free" not in spelled_out(text)
