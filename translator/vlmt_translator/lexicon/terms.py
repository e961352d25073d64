"""Terms of any part of speech: where one applies, and whether a translation has it in some form."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from vlmt_common.lexicon import entries
from vlmt_common.lexicon.english import verb_forms
from vlmt_common.lexicon.matches import TOKEN
from vlmt_common.text.glossary import Glossary, Term
from vlmt_translator import tagger
from vlmt_translator.lexicon.french import irregular_feminines
from vlmt_translator.lexicon.hints import ENDING, WORD, folded
from vlmt_translator.text.words import common_zipf, zipf

FILE = Path(entries.__file__).with_name("terms.tsv")
WordClass = Literal["noun", "verb", "adjective"]

_ENDS_A_CLAUSE = re.compile(r"\w+(?=\s*(?:[^\w\s]|$)| (?:und|oder|aber|als|wie|für|dank|mit|ohne)\b)")
# These change with the sentence, or vanish into a compound.
_FUNCTION_WORDS = {
    "de": frozenset("der die das dem den des ein eine einem einen einer sich zu zum zur in im an am von vom".split()),  # noqa: SIM905
    "fr": frozenset("le la les l un une des du de d à au aux en se s".split()),  # noqa: SIM905
}
_GERMAN_ADJECTIVES = ("end", "ig", "lich", "isch", "bar", "los", "iert", "frei", "fest", "dicht")
_AMBIGUOUS = 4.0  # the Zipf frequency from which an English word may be both a noun and an adjective


def word_class(translation: str, language: str) -> WordClass | None:
    """None where its dictionary form does not tell, as for a set phrase and most French words."""
    words = WORD.findall(translation)
    if language == "de" and words:
        if words[-1][0].isupper():
            return "noun" if len(words) == 1 or words[0].endswith(("e", "er", "es")) else None
        if _is_infinitive(words[-1], language):
            return "verb"
        # A noun that was typed without its capital takes no adjective's ending.
        inflects = words[0].endswith(_GERMAN_ADJECTIVES) or zipf(words[0].removesuffix("e") + "em", language)
        return "adjective" if len(words) == 1 and inflects else None
    if language == "fr" and words:
        if entries.load_lexicon().noun(translation, language):
            return "noun"
        return "verb" if _is_infinitive(words[words[0] in ("se", "s") and len(words) > 1], language) else None
    return None


def fits(language: str, text: str, term: Term, spellings: Mapping[str, str] | None = None) -> bool:
    """Whether the English text uses the words as the part of speech that the translation is. In doubt it does."""
    found = text[term.start : term.end]
    if found == term.translation:
        return True
    own = "verb" if term.is_verb else word_class(term.translation, language)
    if (term.is_conjugated and own != "verb") or (term.is_plural and own == "adjective"):
        return False
    first, token = next(each for each in enumerate(TOKEN.finditer(text)) if each[1].end() > term.start)
    if token.start() < term.start or token.end() > term.end:  # it is part of a word with hyphens
        return own != "verb"
    is_phrase, word = token.end() < term.end, token[0].lower()
    if is_phrase and not (term.is_verb or term.is_conjugated):
        return True
    tag = tagger.read([tagger.words_of(text, spellings)])[0].tags[first]
    if term.is_verb or term.is_conjugated:
        return tag == "verb"
    if own == "verb":  # a German participle may look like one
        return tag == "verb" or word.endswith("ed") or not _may_be_verb(word)
    if tag == "verb":
        return word.endswith(("ed", "ing")) or not _may_be_verb(word)
    clashes = (own, tag) in (("noun", "adjective"), ("adjective", "noun"), ("adjective", "product"))
    return not (clashes and (term.is_plural or common_zipf(word, "en") >= _AMBIGUOUS))


def widened(language: str, text: str, term: Term) -> Term:
    """The trade's longer term that ends in this one and keeps its translation, as "dark gray" does for "gray".

    Hinted alone, an adjective makes the model drop or mistake the word that shades it.
    """
    if term.is_verb or word_class(term.translation, language) == "verb" or not term.translation.islower():
        return term
    longer = (
        each for each in trade_terms(language).candidates(text) if each.start < term.start and each.end == term.end
    )
    kept = (each for each in longer if obeys(each.translation, term.translation, "", language))
    return next((each for each in kept if fits(language, text, each)), term)


def obeys(translation: str, term: str, given: str, language: str) -> bool:
    """Whether it has each word of a term, or of the form that the hint ``given`` has, by its stem or its lemma."""
    plain = folded(translation)

    def has(word: str) -> bool:
        if word[1:] != word[1:].lower():  # a brand's spelling
            return word in translation
        return bool(re.search(_regular_forms(word, language), plain)) or _has_lemma(translation, word, language)

    def content(text: str) -> list[str]:
        words = WORD.findall(text)
        return [word for word in words if word not in _FUNCTION_WORDS.get(language, ())] or words

    return any(words and all(map(has, words)) for words in map(content, (term, given.partition("=")[2])))


@cache
def trade_terms(language: str) -> Glossary:
    """The shipped ones. A verb is listed with "to", so that only a verb matches."""
    rows = entries.shipped_rows(FILE)
    return Glossary([(row["source"], row[language]) for row in rows if row.get(language)], inflected=True)


def _regular_forms(word: str, language: str) -> str:
    """A pattern for them in folded text. The lemmatiser lacks rare words, and gives only one reading of "überzeugt"."""
    whole = folded(word)
    forms = [rf"(?:{re.escape(whole)}|{re.escape(ENDING.sub('', whole))})(?:e[mnrs]?|ern|[nsx]|al|aux)?"]
    if language == "de" and word.istitle() and len(word) > 3:  # the first part of a compound
        forms.append(rf"{re.escape(whole.removesuffix('e'))}(?:e|e?[ns])?[a-z]{{4,}}")
    elif language == "de" and whole.endswith("n"):
        forms.append(rf"{re.escape(whole[:-1].removesuffix('e'))}(?:e?s?t|e?ten?|e)")
    elif language == "fr":
        forms += [
            rf"{re.escape(whole + whole[-1])}es?",
            *(f"{re.escape(folded(each))}s?" for each in irregular_feminines(whole)),
            *[rf"{re.escape(whole[:-2])}(?:e[esz]?|ees|ent|ons|ant)"] * whole.endswith("er"),
        ]
    return r"\b" * (len(word) <= 3) + rf"(?:{'|'.join(forms)})\b"


def _has_lemma(translation: str, word: str, language: str) -> bool:
    words = WORD.findall(translation)
    lemmas, wanted = {lemma(each, language) for each in words}, {word.lower(), lemma(word, language)}
    if language == "de":  # a separable verb's prefix stands by itself, and a participle's lemma may be the participle
        lemmas |= {lemma(each, language) for each in lemmas} | {each.removesuffix("d") for each in lemmas}
        prefixes = filter(word.startswith, _ENDS_A_CLAUSE.findall(translation))
        lemmas |= {prefix + lemma for prefix in prefixes for lemma in lemmas}
    return not wanted.isdisjoint(lemmas)


@lru_cache(maxsize=20_000)
def lemma(word: str, language: str) -> str:
    import simplemma
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return (simplemma.lemmatize(word, language, low_memory=True) if language in SUPPORTED_LANGUAGES else word).lower()


@lru_cache(maxsize=20_000)
def _is_infinitive(word: str, language: str) -> bool:
    """Whether it has a verb's forms, as "offen" and "tiroir" do not."""
    if language == "de":
        is_verb = word.endswith(("en", "ln", "rn", "tun", "sein")) and any(
            lemma(word + each, "de") != word + each for each in ("d", "de")
        )
        return is_verb or (
            word.endswith(("en", "ln", "rn")) and not zipf(word + "e", "de") and not zipf(word + "er", "de")
        )
    stems = (word[:-2], word[:-2] + "iss", word[:-2] + "s", word[:-3] + "gn")
    forms = (stem + ending for stem in stems for ending in ("ant", "ait", "ez", "é"))
    return word.endswith(("er", "ir", "re")) and any(lemma(form, "fr") == word for form in forms)


def _may_be_verb(word: str) -> bool:
    return any(common_zipf(form, "en") for form in verb_forms(word.removesuffix("s"))[1:])
