"""A row's sentences in the phrasebook, whichever model would else translate them."""

from __future__ import annotations

from vlmt_common.lexicon.phrasebook import Phrasebook, option_of
from vlmt_common.messages import Formality, Row
from vlmt_translator.lexicon.terms import obeys
from vlmt_translator.text.user_terms import UserTerms


def from_phrasebook(book: Phrasebook, sentence: str, row: Row, formality: Formality, terms: UserTerms) -> str | None:
    """The glossary wins over a phrase that lacks one of its terms."""
    found = book.translate(sentence, formality, option_of(row.kind, row.context))
    language = terms.languages.target if terms.languages else ""
    return (
        found if found and all(obeys(found, each.translation, "", language) for each in terms.find(sentence)) else None
    )
