"""Translating many texts at once, and again only those sentences that lost something or went wrong."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, zip_longest
from typing import NamedTuple

from vlmt_common.lexicon.matches import is_title
from vlmt_common.messages import chunked
from vlmt_common.store.record import Record
from vlmt_common.text.cut import Cut
from vlmt_common.text.marks import HIDDEN_WORD, MARK, MASK
from vlmt_common.text.markup import SLOT
from vlmt_common.text.sentences import Stretch, between_marks, halves, pieces, with_whole_pairs
from vlmt_common.text.wraps import rewrapped
from vlmt_translator.lexicon.french import with_real_feminines
from vlmt_translator.lexicon.hints import without_hints
from vlmt_translator.lexicon.mentions import read_ahead
from vlmt_translator.lexicon.rewriting import Rewriter
from vlmt_translator.lexicon.terms import word_class
from vlmt_translator.text.alphabet import Alphabet
from vlmt_translator.text.casing import ordinary_case, quoted_signs
from vlmt_translator.text.foreign import is_foreign
from vlmt_translator.text.kept import Kept, mark, mark_names, spellings, unmarked
from vlmt_translator.text.names import find_names
from vlmt_translator.text.placeholders import FORMS, Draft
from vlmt_translator.text.quantities import find_quantities
from vlmt_translator.text.review import Reviewer
from vlmt_translator.text.rewording import Rewording, rewordings
from vlmt_translator.text.tags import Aligner, Tags
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.versions import Outcome, Version, combined
from vlmt_translator.text.words import LanguagePair

_ATTEMPTS = 3
_TAGGED_AT_ONCE = 192
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,30}(?:(?:,? |[-'])[A-Za-z][a-z]{0,30})*[.!?]?")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")

# Sentences, their photos, and whether to give every hypothesis of the search instead of only those that the user wants.
Model = Callable[[Sequence[str], Sequence[Record | None], bool], list[Outcome]]


class Source(NamedTuple):
    cut: Cut
    photos: Sequence[Record | None] = ()  # the regions that each sentence gets
    phrases: Sequence[str | None] = ()  # each sentence's translation in a phrasebook
    rewriter: Rewriter | None = None
    prefix: str = ""  # hints for each whole sentence


@dataclass
class _Sentence:
    stretch: Stretch
    kept: Mapping[str, Kept]
    photo: Record | None
    text: str  # the stretch less what is put back afterwards: its wraps, and its tags if it has ``tags``
    tags: Tags | None = None
    rewording: Rewording | None = None  # what the model gets instead of the text
    rewriter: Rewriter | None = None  # changes the text, with its marks, just before the model sees it
    prefix: str = ""  # hints for the whole sentence
    hidden: set[str] = field(default_factory=set)  # the marks that get placeholders
    form: int = 0
    whole_beam: bool = False
    outcome: Outcome | None = None  # None until a translation keeps everything
    reworded: list[_Sentence] = field(default_factory=list)  # further tries, if the outcome is doubtful


_Layout = list[_Sentence | str]


@dataclass(frozen=True)
class TextTranslator:
    model: Model
    alphabet: Alphabet
    terms: UserTerms
    sentence_tokens: int  # a longer sentence is split
    versions: int  # the best, and its alternatives
    keep_titles: bool = False  # the model was trained on Title Case
    reviewer: Reviewer | None = None  # without one, the languages are unknown and no rule of a language applies
    aligner: Aligner | None = None  # without one, tags get placeholders

    def translate(self, sources: Sequence[Source]) -> list[Outcome]:
        foreign, layouts = [self._is_foreign(each.cut) for each in sources], []
        wanted = (each for each, is_left in zip(sources, foreign, strict=True) if not is_left)
        for group in chunked(wanted, _TAGGED_AT_ONCE):
            self.terms.read_ahead(sentence for each in group for sentence in each.cut.sentences)
            layouts += [layout for each in group for layout in self._layouts(each)]
        outcomes = iter(self._translate(layouts, may_halve=True))
        return [
            [Version(cut.text, 0.0, flags=frozenset({"wrong_language"}))]
            if is_left
            else combined(list(islice(outcomes, len(cut.sentences))), cut.joined)
            for (cut, *_), is_left in zip(sources, foreign, strict=True)
        ]

    def _layouts(self, source: Source) -> list[_Layout]:
        sentences = zip_longest(source.cut.sentences, source.photos, source.phrases)
        own: list[_Layout] = [[phrase] if phrase else self._read(each, photo) for each, photo, phrase in sentences]
        _share_out(source.rewriter, source.prefix, own)
        return own

    @property
    def _languages(self) -> LanguagePair | None:
        return self.reviewer.languages if self.reviewer else None

    @property
    def _english(self) -> bool:
        return self._languages is not None and self._languages.source == "en"

    def _is_foreign(self, cut: Cut) -> bool:
        """A glossary's terms may be in any language."""
        text = SLOT.sub(" ", " ".join(cut.sentences))
        if self._languages is None or not is_foreign(text, self._languages.source):
            return False
        edges = [0, *(place for term in self.terms.glossary.find(text) for place in term[:2]), len(text)]
        rest = " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return rest == text or is_foreign(rest, self._languages.source)

    def _read(self, original: str, photo: Record | None) -> _Layout:
        if self._is_plain(original):
            return [_Sentence(Stretch(original, True), {}, photo, original)]
        text = unicodedata.normalize("NFC", original)
        marked, kept = mark(text, self.alphabet, self.terms, self._languages)
        words = (sign for sign, each in kept.items() if each.language or (each.shown and each.text.isalpha()))
        terms = "".join(words) if any(each.language for each in kept.values()) else ""
        stretches = pieces(marked, lambda part: self._too_long(part, kept), terms)
        stretches = with_whole_pairs(stretches, {sign: each.half for sign, each in kept.items()})
        if not any(stretch.wording for stretch in stretches) and unmarked(marked, kept) == text:
            return [original]
        stretches = [self._tidied(each, kept) if each.wording else each for each in stretches]
        return _layout(stretches, kept, photo, aligned=self.aligner is not None)

    def _is_plain(self, text: str) -> bool:
        """A short cut for ordinary captions, which the long way would leave as they are."""
        return (
            _PLAIN.fullmatch(text) is not None
            and not is_title(text)
            and not self._too_long(text, {})
            and self.alphabet.reads(text)
            and not any(self.terms.glossary.find(text))
            and not (self._languages and any(find_quantities(text, self._languages)))
            and not (self._english and any(find_names(text)))
        )

    def _too_long(self, text: str, kept: Mapping[str, Kept]) -> bool:
        if kept:
            text = MARK.sub(lambda sign: kept[sign[0]].spelling if kept[sign[0]].shown else " X1 ", text)
        if not self.sentence_tokens <= len(text) <= 8 * self.sentence_tokens:  # too plain a case to tokenise
            return len(text) > self.sentence_tokens
        return self.alphabet.count_tokens(text.lower() if text.isupper() else text) > self.sentence_tokens

    def _tidied(self, stretch: Stretch, kept: dict[str, Kept]) -> Stretch:
        text = self.alphabet.simplified(stretch.text)
        title = is_title(text) and not self.keep_titles
        if self._english:
            text = mark_names(quoted_signs(text), kept, self.alphabet, self.keep_titles)
        return stretch._replace(text=ordinary_case(text, self.alphabet, title))

    def _translate(self, layouts: Sequence[_Layout], may_halve: bool) -> list[Outcome]:
        everything = [part for layout in layouts for part in layout if isinstance(part, _Sentence)]
        for _ in range(_ATTEMPTS):
            # Apart, since few sentences need the slower search for a whole beam. The first group's failures join them.
            for whole_beam in (False, True):
                tries = (each for sentence in everything for each in (sentence, *sentence.reworded))
                pending = (each for each in tries if each.outcome is None and each.form < len(FORMS))
                if group := [each for each in pending if each.whole_beam == whole_beam]:
                    self._attempt(group, whole_beam)
        for each in everything:
            if isinstance(each.outcome, list):
                each.outcome = _best_first(each.outcome, each.reworded)[: self.versions]
        cut = [(each, between_marks(each.stretch)) for each in everything if each.outcome is None]
        if may_halve:
            cut += [(each, halves(each.stretch)) for each in everything if _worth_halving(each)]
        again = cut + [(each, [each.stretch]) for each in self._finish(everything, skipped=[each for each, _ in cut])]
        if again:
            parts = [_layout(stretches, each.kept, each.photo, aligned=False) for each, stretches in again]
            for (each, _), layout in zip(again, parts, strict=True):
                _share_out(each.rewriter, each.prefix, [layout])
            for (each, stretches), outcome in zip(again, self._translate(parts, may_halve=False), strict=True):
                count = sum(one.wording for one in stretches) + sum(bool(one.language) for one in each.kept.values())
                in_pieces = each.outcome is None and count > 1
                each.outcome = _doubted(outcome) if in_pieces and self.reviewer else outcome
        return [_joined(layout) for layout in layouts]

    def _attempt(self, pending: Sequence[_Sentence], whole_beam: bool) -> None:
        texts = _rewritten(pending)
        drafts = [
            Draft(text, each.kept, each.hidden, FORMS[each.form]) if MARK.search(text) else None
            for each, text in zip(pending, texts, strict=True)
        ]
        sources = [
            draft.text if draft else text.replace(HIDDEN_WORD, MASK) for text, draft in zip(texts, drafts, strict=True)
        ]
        prefixed = [each.prefix + source for each, source in zip(pending, sources, strict=True)]
        outcomes = self.model(prefixed, [each.photo for each in pending], whole_beam)
        for each, draft, source, outcome in zip(pending, drafts, sources, outcomes, strict=True):
            if isinstance(outcome, str):
                each.outcome = outcome
                continue
            versions = [_checked(version, without_hints(source), each.stretch.unfinished) for version in outcome]
            if self._languages and self._languages.target == "fr":
                versions = [replace(one, text=with_real_feminines(one.text, source)) for one in versions]
            versions = _whole_ones(each, draft, versions) if draft else versions
            if versions:
                each.outcome = self._reviewed(each, source, versions)

    def _reviewed(self, sentence: _Sentence, source: str, versions: list[Version]) -> list[Version]:
        """With their flags. If the best is doubtful, the sentence is set up to be tried in other words."""
        if self.reviewer is None:
            return versions
        if sentence.rewording:
            texts = ((each, sentence.rewording.unframed(each.text, sentence.text)) for each in versions)
            versions = [replace(each, text=text) for each, text in texts if text]
        else:
            versions = versions[: self.versions]
        flags = partial(self.reviewer.flags, sentence.text, source, kept=sentence.kept)
        versions = [replace(each, flags=each.flags | flags(each.text, each.confidence)) for each in versions]
        if not sentence.rewording and versions[0].flags:
            sentence.reworded = [
                replace(sentence, rewording=each, hidden=set(sentence.hidden), whole_beam=True, reworded=[])
                for each in rewordings(sentence.text, versions[0].flags, self.reviewer.languages)
            ]
        return versions

    def _finish(self, sentences: Sequence[_Sentence], skipped: Sequence[_Sentence]) -> list[_Sentence]:
        """Put tags, wraps and all kept text into the outcomes. Returns the sentences whose tags found no place."""
        left_out = set(map(id, skipped))
        done = [
            (each, each.outcome)
            for each in sentences
            if each.kept and isinstance(each.outcome, list) and id(each) not in left_out
        ]
        pairs = [each.tags.words(version.text) for each, versions in done if each.tags for version in versions]
        alignments = iter(self.aligner(pairs) if self.aligner and pairs else ())
        unplaced = []
        for each, versions in done:
            texts = [each.tags.placed(one.text, next(alignments)) if each.tags else one.text for one in versions]
            if texts[0] is None:
                unplaced.append(each)
            each.outcome = [
                replace(version, text=unmarked(_with_wraps(text, each), each.kept))
                for version, text in zip(versions, texts, strict=True)
                if text is not None
            ]
        return unplaced


def _layout(stretches: Sequence[Stretch], kept: Mapping[str, Kept], photo: Record | None, aligned: bool) -> _Layout:
    layout: _Layout = []
    for stretch in stretches:
        if stretch.wording:
            own = {sign: kept[sign] for sign in MARK.findall(stretch.text)}
            tags = Tags.of(stretch.text, own) if aligned else None
            spaces = {ord(sign): " " for sign in own if own[sign].wrap}
            text = tags.text if tags else " ".join(stretch.text.translate(spaces).split())
            marks = MARK.findall(text)
            hidden = {sign for sign in marks if not own[sign].shown}
            # Most names come through, so they wait for a whole beam until one does not.
            whole_beam = bool(hidden) or not all(own[sign].name for sign in marks)
            layout.append(_Sentence(stretch, own, photo, text, tags, hidden=hidden, whole_beam=whole_beam))
        else:
            layout.append(unmarked(stretch.text, kept))
    return layout


def _share_out(rewriter: Rewriter | None, prefix: str, layouts: Sequence[_Layout]) -> None:
    own = [part for layout in layouts for part in layout if isinstance(part, _Sentence)]
    for sentence in own:
        sentence.prefix = prefix
    for sentence, part in zip(own, rewriter.parts([each.text for each in own]) if rewriter else (), strict=False):
        sentence.rewriter = part


def _rewritten(sentences: Sequence[_Sentence]) -> list[str]:
    texts = []
    for group in chunked(sentences, _TAGGED_AT_ONCE):
        given = [(each.rewriter, (each.rewording or each).text, spellings(each.kept)) for each in group]
        if asked := [each for each in given if each[0]]:
            read_ahead([each[1:] for each in asked], asked[0][0].chooser.lexicon)  # type: ignore[union-attr]
        texts += [rewriter(text, marks) if rewriter else text for rewriter, text, marks in given]
    return texts


def _checked(version: Version, source: str, unfinished: bool) -> Version:
    """Words cannot be followed one by one, but a translation of under half the length has left some out."""
    if unfinished and version.text.endswith(".") and not source.endswith("."):
        version = replace(version, text=version.text[:-1].rstrip())
    size = len(source.replace(MASK, "").encode())  # in bytes, scripts differ far less than in characters
    if not _LETTER_OR_DIGIT.search(version.text) or (size >= 50 and 2 * len(version.text.encode()) < size):
        return replace(version, lost_text=True)
    return version


def _whole_ones(sentence: _Sentence, draft: Draft, versions: Sequence[Version]) -> list[Version]:
    """The versions that kept everything. If there is none, the sentence is set up for its next attempt."""
    readings = [draft.read(version.text) for version in versions]
    whole = [replace(version, text=text) for version, (text, lost) in zip(versions, readings, strict=True) if not lost]
    terms = {sign: each for sign, each in sentence.kept.items() if each.language}
    is_pasted = any(sign in sentence.hidden or not each.hint for sign, each in terms.items())
    if not whole and sentence.whole_beam:
        # A verb or an adjective that is put in as it is written wrecks the sentence, so the model's own word stays.
        optional = {
            sign
            for sign, each in terms.items()
            if each.hint and word_class(each.text, each.language) in ("verb", "adjective")
        }
        whole = [
            replace(each, text=text) for each, (text, lost) in zip(versions, readings, strict=True) if lost <= optional
        ]
        is_pasted = True
    whole = [replace(each, flags=each.flags | {"glossary_term"}) for each in whole] if is_pasted else whole
    if not whole and sentence.whole_beam:
        lost = readings[0][1]
        sentence.form += bool(lost & sentence.hidden)
        sentence.hidden |= lost
    sentence.whole_beam = True
    return whole


def _best_first(versions: list[Version], reworded: Sequence[_Sentence]) -> list[Version]:
    """A rewording's version wins only with fewer faults, of which a changed negation is the gravest."""

    def faults(version: Version) -> tuple[bool, int]:
        return "negation_changed" in version.flags, len(version.flags) + version.lost_text + version.truncated

    others = (version for each in reworded if isinstance(each.outcome, list) for version in each.outcome)
    better = (version for version in others if faults(version) < faults(versions[0]))
    return sorted(better, key=lambda version: (faults(version), -version.confidence)) + versions


def _worth_halving(sentence: _Sentence) -> bool:
    return isinstance(sentence.outcome, list) and sentence.outcome[0].lost_text and sentence.stretch.text.count(" ") > 5


def _with_wraps(translation: str, sentence: _Sentence) -> str:
    wraps = [sign for sign, each in sentence.kept.items() if each.wrap]
    return rewrapped(translation, sentence.stretch.text, wraps) if wraps else translation


def _doubted(outcome: Outcome) -> Outcome:
    """A sentence that was translated in pieces keeps everything, but seldom reads well."""
    if isinstance(outcome, str):
        return outcome
    return [replace(version, flags=version.flags | {"low_confidence"}) for version in outcome]


def _joined(layout: _Layout) -> Outcome:
    def join(translations: Sequence[str]) -> str:
        texts: Iterator[str] = iter(translations)
        return "".join(part if isinstance(part, str) else next(texts) for part in layout)

    return combined([part.outcome or "" for part in layout if isinstance(part, _Sentence)], join)
