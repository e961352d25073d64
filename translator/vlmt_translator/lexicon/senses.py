"""Choosing the sense of each noun of one text: the user's, or else the one whose score is clearly the best."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np

from vlmt_common.lexicon import english
from vlmt_common.lexicon.entries import Lexicon, is_one_person, spelling
from vlmt_common.lexicon.matches import matches
from vlmt_common.senses import Choice, Rival, Sense
from vlmt_common.siglip.vectors import Vectors, softmax
from vlmt_translator.lexicon import gender, score
from vlmt_translator.lexicon.hints import form
from vlmt_translator.lexicon.mentions import Mention, mentions
from vlmt_translator.lexicon.scene import Scene

CLEAR = 0.85  # the probability that a sense must have. benchmarks/quality/calibration.py shows what others would give.
_CLEAR_IN_TITLE = 0.5  # a model has no sentence to go by there, and does worse than our best guess
_LIKELY = 0.7  # a word's usual sense that is this likely needs no flag, as it is what the model will write
_RIVAL = 0.1  # the probability from which senses of another kind, as an animal is to a thing, are serious rivals
# How far the sentence's part of a score is behind the best. A right sense's is seldom behind by 1.
_DISPUTED, _RULED_OUT = 1.0, 4.0
_ABSTRACT_IN_TITLE = -4.0

By = Literal["photo", "text", "lexicon", "user", "model"]


@dataclass(frozen=True)
class Decision:
    mention: Mention
    occurrence: int
    sense: Sense | None = None
    by: By = "model"
    confidence: float | None = None
    odds: Sequence[float] = ()  # each sense's probability
    is_open: bool = False  # no sense was clear
    is_guess: bool = False  # the gender is from the photo

    @property
    def is_plural(self) -> bool:
        return any(many for each, many in self.mention.senses if each is self.sense)


@dataclass
class Chooser:
    """For one text and its photo. In a language that the lexicon lacks, senses are told apart by their names."""

    lexicon: Lexicon
    language: str
    text: str
    scene: Scene | None
    chosen: Mapping[str, str]  # a sense's name by word, or by "word#2" for its second occurrence, from the user
    guess_gender: bool

    def decisions(
        self, sentence: str, spellings: Mapping[str, str] | None = None, earlier: Mapping[str, int] | None = None
    ) -> Iterator[Decision]:
        """``earlier`` counts each word's occurrences in the text before this sentence."""
        counts = Counter(earlier)
        for mention in mentions(sentence, self.lexicon, spellings):
            counts[word := spelling(mention.text)] += 1
            undecided = Decision(mention, counts[word])
            if named := self._named(undecided):
                yield replace(undecided, sense=named, by="user", confidence=1.0)
            elif mention.role == "noun" or (mention.role == "part" and len(mention.senses) == 1):
                found = self._scored(undecided)
                yield self._gendered(found, found.sense, sentence) if found.sense and found.sense.is_person else found

    def translation(self, sense: Sense, is_plural: bool = False) -> str:
        noun = sense.nouns.get(self.language)
        return form(noun, is_plural) if noun else english.plural(sense.name) if is_plural else sense.name

    def told(self, decision: Decision) -> Choice:
        sense, senses = decision.sense, decision.mention.senses
        rivals = [
            Rival(sense=each.name, translation=self.translation(each, is_plural), confidence=round(probability, 3))
            for (each, is_plural), probability in zip(senses, decision.odds or [0.0] * len(senses), strict=True)
            if each is not sense
        ]
        return Choice(
            word=decision.mention.text,
            occurrence=decision.occurrence,
            sense=sense.name if sense else None,
            translation=self.translation(sense, decision.is_plural) if sense else None,
            by=decision.by,
            confidence=decision.confidence and round(decision.confidence, 3),
            rivals=tuple(sorted(rivals, key=lambda rival: -rival.confidence)),
            region=self._region(decision),
        )

    def _region(self, decision: Decision) -> int | None:
        """A gender is told from the whole photo."""
        if decision.by != "photo" or not self.scene:
            return None
        return 0 if decision.is_guess else self.scene.region_of([sense for sense, _ in decision.mention.senses])

    def _named(self, decision: Decision) -> Sense | None:
        """A choice for one occurrence holds even where the tagger sees no noun."""
        mention, senses = decision.mention, [sense for sense, _ in decision.mention.senses]
        word = spelling(mention.text)
        keys = [f"{word}#{decision.occurrence}", *((word, spelling(senses[0].word)) if mention.role == "noun" else ())]
        wanted = next(filter(None, map(self.chosen.get, keys)), None)
        return next((sense for sense in senses if sense.name.lower() == wanted), None)

    def _scored(self, undecided: Decision) -> Decision:
        mention, senses = undecided.mention, [sense for sense, _ in undecided.mention.senses]
        if is_one_person(senses) or len(set(map(self._meaning, senses))) == 1:
            is_sure = len(senses) > 1 or senses[0].sure or mention.in_title
            return replace(undecided, sense=senses[0], by="lexicon") if is_sure else undecided
        evidence = score.evidence(mention, self.scene)
        if not score.fits_any(evidence):
            return undecided
        share, sentence, word, photo = (evidence * score.WEIGHTS).T
        behind = (sentence + word).max() - (sentence + word)
        if mention.in_title:
            share = share + _ABSTRACT_IN_TITLE * np.array([sense.kind == "abstract" for sense in senses])
        else:  # the photo may well show a thing that the sentence does not speak of
            photo = np.where(behind < _RULED_OUT, photo, photo.min())
        odds = softmax(np.stack([*accumulate([share, sentence + word, photo])]))
        totals, least = self._totals(odds, senses), _CLEAR_IN_TITLE if mention.in_title else CLEAR
        best = max(range(len(senses)), key=lambda n: (totals[-1, n], odds[-1, n]))
        is_clear, undecided = totals[:, best] >= least, replace(undecided, odds=odds[-1].tolist())
        # A soap bubble is a bubble too, so the model may say either. Only a title has to name its product exactly.
        usual = {each.word: each for each in sorted(senses, key=lambda sense: sense.share or 0)}
        general = [
            usual[each.word] if self.language in each.covered and not mention.in_title else each for each in senses
        ]
        unlike = odds[-1] @ [sense.kind != senses[best].kind for sense in senses]
        if not is_clear[-1] and unlike >= _RIVAL:  # homonyms, between which the model guesses no better than we do
            guess = replace(undecided, sense=senses[best], by="text", confidence=float(totals[-1, best]))
            return replace(guess if totals[-1, best] >= _LIKELY else undecided, is_open=True)
        if not is_clear[-1] or general[best] is not senses[best]:
            totals = self._totals(odds[-1], general)
            is_usual = general[totals.argmax()] in usual.values()
            return replace(undecided, is_open=bool(totals.max() < (min(least, _LIKELY) if is_usual else least)))
        # It is by the first source from which on it was clear.
        by: By = "lexicon" if is_clear.all() else "text" if is_clear[1] else "photo"
        is_disputed = by == "photo" and behind[best] >= _DISPUTED and senses[behind.argmin()].kind != senses[best].kind
        # Two occurrences in one sentence share its embedding and its photo, so a homonym's may be told wrongly.
        is_repeated = mention.reading.words.count(mention.text) > 1 and len({sense.kind for sense in senses}) > 1
        is_open = bool((is_disputed or unlike >= _RIVAL) and not mention.in_title) or is_repeated
        return replace(undecided, sense=senses[best], by=by, confidence=float(totals[-1, best]), is_open=is_open)

    def _totals(self, odds: Vectors, senses: Sequence[Sense]) -> Vectors:
        """For each sense, the probability of its meaning."""
        meanings = np.array([self._meaning(sense) for sense in senses])
        return odds @ (meanings[:, None] == meanings)

    def _meaning(self, sense: Sense) -> str:
        """Senses with one translation are no rivals, and a person's gender is a question of its own."""
        return sense.name.removeprefix("fe") if sense.is_person else self.translation(sense)

    def _gendered(self, decision: Decision, sense: Sense, sentence: str) -> Decision:
        mention = decision.mention
        forms = {each.kind: each for each, _ in mention.senses if self._meaning(each) == self._meaning(sense)}
        if forms.keys() != {"man", "woman"}:
            return decision
        if stated := gender.in_text(sentence, mention, self._people, self.text):
            return replace(decision, sense=forms[stated], by="text", confidence=1.0)
        may_guess = self.guess_gender and not decision.is_plural and self.scene and self.scene.person
        if may_guess and gender.is_pictured(mention, self._people, self.text):
            (seen, confidence), odds = may_guess, decision.odds
            if len(mention.senses) == 2:
                odds = [confidence if each.kind == seen else 1 - confidence for each, _ in mention.senses]
            return replace(decision, sense=forms[seen], by="photo", confidence=confidence, odds=odds, is_guess=True)
        return Decision(mention, decision.occurrence)

    @cached_property
    def _people(self) -> int:
        """How many different nouns of the text can only mean people."""
        found = (each for each in matches(self.text, self.lexicon) if all(s.is_person for s, _ in each.senses))
        return max(len({spelling(each.text) for each in found}), 1)
