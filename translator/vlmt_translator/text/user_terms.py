"""A user's glossary as one model takes it: as hints to inflect, or as text to put in as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from vlmt_common.text.glossary import Glossary, Term
from vlmt_translator import tagger
from vlmt_translator.lexicon import terms
from vlmt_translator.text.words import LanguagePair


@dataclass(frozen=True)
class UserTerms:
    glossary: Glossary
    languages: LanguagePair | None = None
    write_hint: Callable[[str, str, bool], str | None] | None = None  # from the words, their translation, and a plural

    def find(self, text: str) -> Iterator[Term]:
        """An English text's terms apply only as the part of speech that they are."""
        done = 0
        for term in self.glossary.find(text, self._fits):
            if self._fits and self.languages and self.write_hint and text[term.start : term.end] != term.translation:
                wider = terms.widened(self.languages.target, text, term)
                term = wider if wider.start >= done else term
            done = term.end
            yield term

    def read_ahead(self, texts: Iterable[str]) -> None:
        """Tag in one batch what ``find`` is about to be asked for."""
        if self._fits and (asked := [tagger.words_of(each) for each in texts if any(self.glossary.candidates(each))]):
            tagger.read(asked)

    @property
    def _fits(self) -> Callable[[str, Term], bool] | None:
        if self.languages and self.languages.source == "en" and self.glossary.inflected:
            return partial(terms.fits, self.languages.target)
        return None

    def hint(self, found: str, term: Term) -> str | None:
        """None for a term that is to come out exactly as it is written."""
        if self.write_hint is None or found == term.translation:
            return None
        return self.write_hint(found, term.translation, term.is_plural)
