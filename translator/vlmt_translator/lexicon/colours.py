"""A ``<mask>`` in the place of a colour, filled from the record's label. Other hidden words are left to the model."""

from __future__ import annotations

import re

from vlmt_common.lexicon.entries import Lexicon
from vlmt_common.siglip.labels import CLASSES, COLOURS, PEOPLE
from vlmt_common.siglip.records import embedding_of, labelled
from vlmt_common.store.record import Record
from vlmt_common.text.marks import HIDDEN_WORD, MASK
from vlmt_translator.lexicon.mentions import mentions

_BEFORE_A_WORD = re.compile(rf"(?:\b(?P<article>[Aa])n? )?(?:{MASK}|{HIDDEN_WORD})(?= (?P<word>[\w-]+))")


def with_colours(sentence: str, record: Record, lexicon: Lexicon) -> str:
    """Before a garment it is the colour that the people wear, and before the photo's main thing, that thing's."""
    if not _BEFORE_A_WORD.search(sentence):
        return sentence
    record = labelled(embedding_of(record))
    assert record.classes is not None and record.attributes is not None
    colours = {CLASSES[label]: COLOURS[colour] for label, colour in zip(record.classes, record.attributes, strict=True)}
    worn = next((colour for label, colour in colours.items() if label in PEOPLE), None)
    nouns = [each for each in mentions(sentence, lexicon, {HIDDEN_WORD: MASK}) if each.role != "verb"]

    def filled(match: re.Match[str]) -> str:
        senses = [sense for each in nouns if each.start == match.start("word") for sense, _ in each.senses]
        colour = next((colours[each.word] for each in senses if each.word in colours.keys() - PEOPLE.keys()), None)
        if any(each.kind == "clothing" for each in senses):
            colour = worn or colour
        if colour is None:
            return match[0]
        return f"{match['article']}{'n' * (colour[0] == 'o')} {colour}" if match["article"] else colour

    return _BEFORE_A_WORD.sub(filled, sentence)
