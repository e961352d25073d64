"""Putting the chosen senses into a sentence: as hints for a model that takes them, else as unambiguous English."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from vlmt_common.lexicon import english
from vlmt_common.lexicon.entries import Lexicon, spelling
from vlmt_common.lexicon.matches import matches
from vlmt_common.messages import Flag
from vlmt_common.senses import Choice, Noun
from vlmt_common.text.glossary import Term
from vlmt_translator.backbones.backbone import Tokeniser
from vlmt_translator.lexicon import hints, terms
from vlmt_translator.lexicon.mentions import Mention
from vlmt_translator.lexicon.senses import Chooser, Decision

_ARTICLE = re.compile(r"\b([Aa])n? $")
_BUT = re.compile(r"\bbut\b", re.IGNORECASE)

Change = tuple[int, int, str]


@dataclass(frozen=True)
class HintWriter:
    """Writes hints for one model, the same in training and in translating."""

    tokeniser: Tokeniser
    language: str
    any_class: bool = False  # the model inflects adjectives, verbs and phrases too

    def hint(self, source: str, noun: Noun, is_plural: bool) -> str:
        return hints.hint(source, self.writable(hints.with_article(noun, is_plural, self.language)))

    def term_hint(self, lexicon: Lexicon, source: str, translation: str, is_plural: bool) -> str | None:
        """For a glossary's term, which has a gender only if the lexicon knows its translation."""
        if self.writable(translation) != translation or set(hints.RESERVED) & set(source + translation):
            return None
        own = (sense.nouns.get(self.language) for sense, _ in lexicon.look_up(spelling(source)))
        # The word's own entry tells "der Bund" from "das Bund".
        noun = next((each for each in own if each and each.singular == translation), None) or lexicon.noun(
            translation, self.language
        )
        return self.hint(source, noun, is_plural) if noun else hints.hint(source, self.writable(translation))

    def is_needed(self, mention: Mention, noun: Noun) -> bool:
        """In a sentence, a word with one sense needs none if its translation is so common as to be one token."""
        return mention.in_title or len(mention.senses) > 1 or len(self.tokeniser.encode_target(noun.singular)) > 1

    def writable(self, text: str) -> str:
        """Without the letters that the model lacks."""
        return (
            text
            if text.replace(" ", "").isalpha() and text.isascii()
            else self.tokeniser.decode(self.tokeniser.encode_target(text))
        )


@dataclass
class Rewriter:
    """Rewrites the sentences of one text, and remembers what it chose."""

    chooser: Chooser
    writer: HintWriter | None  # None for a model that takes no hints
    _earlier: Counter[str] = field(default_factory=Counter)  # each word's occurrences before the part that it rewrites
    _decisions: dict[tuple[str, int], Decision] = field(default_factory=dict)  # its parts share these two
    _respelled: dict[str, str] = field(default_factory=dict)

    def __call__(self, sentence: str, spellings: Mapping[str, str] | None = None) -> str:
        write: Callable[[str, Decision], Change | None] = self._hinted if self.writer else self._reworded
        changes = [found for each in self.decisions(sentence, spellings) if (found := write(sentence, each))]
        return hints.replaced(sentence, self._with_trade_terms(sentence, spellings, changes))

    def _with_trade_terms(
        self, sentence: str, spellings: Mapping[str, str] | None, nouns: list[Change]
    ) -> list[Change]:
        """A term takes the place of the nouns inside it, but not of one whose sense the user has chosen."""
        if not (self.writer and self.writer.any_class):
            return nouns
        language, decided = self.writer.language, [each for each in self._decisions.values() if each.by == "user"]

        def fits(text: str, term: Term) -> bool:
            found = text[term.start : term.end]
            crossed = [(start, end) for start, end, _ in nouns if start < term.end and term.start < end]
            is_longer = all(
                term.start <= start and end <= term.end and end - start < len(found) for start, end in crossed
            )
            is_whole = "-" not in text[max(term.start - 1, 0) : term.start] + text[term.end : term.end + 1]
            is_free = not any(each.mention.text in found for each in decided)
            return is_longer and is_whole and is_free and terms.fits(language, text, term, spellings)

        for start, end, translation, is_plural, *_ in list(terms.trade_terms(language).find(sentence, fits)):
            if hint := self.writer.term_hint(self.chooser.lexicon, sentence[start:end], translation, is_plural):
                nouns = [*(each for each in nouns if not start <= each[0] < end), (start, end, hint)]
        return sorted(nouns)

    def decisions(self, sentence: str, spellings: Mapping[str, str] | None = None) -> list[Decision]:
        decisions = list(self.chooser.decisions(sentence, spellings, self._earlier))
        for each in decisions:
            self._decisions.setdefault((spelling(each.mention.text), each.occurrence), each)
        return decisions

    def parts(self, sentences: Sequence[str]) -> Iterator[Rewriter]:
        """One for each of the sentences that its text consists of."""
        earlier = self._earlier
        for number, sentence in enumerate(sentences, 1):
            yield replace(self, _earlier=earlier)
            if number < len(sentences):
                earlier = earlier + Counter(spelling(each.text) for each in matches(sentence, self.chooser.lexicon))

    @property
    def choices(self) -> tuple[Choice, ...]:
        """For each occurrence of a word that has several translations."""
        return tuple(
            self.chooser.told(each)
            for each in self._decisions.values()
            if len({self.chooser.translation(sense) for sense, _ in each.mention.senses}) > 1 or each.by == "user"
        )

    @property
    def flags(self) -> set[Flag]:
        """A model that takes no hints has words of its own for a sense, and may well choose the right one."""
        found: dict[Flag, bool] = {
            "open_sense": bool(self.writer) and any(each.is_open for each in self._decisions.values()),
            "gender_guessed": any(each.is_guess for each in self._decisions.values()),
        }
        return {flag for flag, applies in found.items() if applies}

    def respelled(self, translation: str) -> str:
        """With the letters put back that the model could not copy from a hint, as in "maïs"."""
        for written, right in self._respelled.items():
            pattern = rf"\b({re.escape(written[0])}){re.escape(written[1:])}(?=[sx]?\b)"
            if written == "mais" and _BUT.search(self.chooser.text):  # which is French for that word too
                pattern = rf"(?<=\b(?:le|du|de|au|un) ){pattern}"
            translation = re.sub(pattern, lambda m, r=right: _cased(r, m[1]), translation, flags=re.IGNORECASE)  # type: ignore[misc]
        if self.chooser.language == "fr":  # a hint's article is not elided, and the model may copy it so
            for each in self._decisions.values():
                word = self.chooser.translation(each.sense) if each.sense else ""
                if re.match("[aeiouéèêâîôœ]", word) and not word.startswith(("oui", "onz")):
                    translation = re.sub(rf"\b([Ll])[ea] (?={re.escape(word)})", r"\1'", translation)
        return translation

    def _hinted(self, _sentence: str, decision: Decision) -> Change | None:
        mention, writer = decision.mention, self.writer
        noun = decision.sense and decision.sense.nouns.get(self.chooser.language)
        if not (noun and writer and writer.is_needed(mention, noun)):
            return None
        right = hints.form(noun, decision.is_plural)
        if not (written := writer.writable(right)):  # a user's word in a script that the model lacks
            return None
        if written != right:
            self._respelled[written] = right
        return mention.start, mention.end, writer.hint(mention.text, noun, decision.is_plural)

    def _reworded(self, sentence: str, decision: Decision) -> Change | None:
        """The model reads the text as well as we do, so only the photo's and the user's choices go in."""
        mention, sense = decision.mention, decision.sense
        if not sense or decision.by not in ("photo", "user") or sense.name.lower() in sentence.lower():
            return None
        if sense.kind == "man" and decision.by == "photo":  # which a model writes anyway, and else "männlicher Lehrer"
            return None
        name = english.plural(sense.name) if decision.is_plural else sense.name
        if article := _ARTICLE.search(sentence, 0, mention.start):
            return article.start(), mention.end, f"{article[1]}{'n' * (name[0].lower() in 'aeiou')} {name}"
        return mention.start, mention.end, _cased(name, mention.text)


def _cased(text: str, like: str) -> str:
    return text[0].upper() + text[1:] if like[0].isupper() else text
