"""A tokeniser that reads ASCII as T5 does, and models whose faults are known."""

import re
import unicodedata

import numpy as np

from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_translator.text.alphabet import Alphabet
from vlmt_translator.text.passes import Source, TextTranslator, Version
from vlmt_translator.text.review import Reviewer
from vlmt_translator.text.user_terms import UserTerms
from vlmt_translator.text.words import LanguagePair

UNKNOWN = 0
WHOLE_WORDS = {"dog", "runs", "on", "the", "beach", "red", "bag", "with", "stop", "here", "London", "USA", "NASA"}


class Tokeniser:
    """A token a character, but for a few whole words."""

    def encode_source(self, text):
        if text in WHOLE_WORDS:
            return [1]
        text = text.replace("qz", "~")  # a piece that the dictionary lacks
        known = [each.isascii() or each in "éäöüß’“”€°не" for each in unicodedata.normalize("NFKC", text)]
        pairs = zip(unicodedata.normalize("NFKC", text), known, strict=True)
        return [ord(each) if ok and each not in "{}<~^\\`" else UNKNOWN for each, ok in pairs]

    def source_pieces(self, tokens):
        return [chr(token) for token in tokens]


class Model:
    """Translates by ``rewrite``, which gives a text or several, best first, and remembers what it was asked."""

    def __init__(
        self, rewrite=lambda sentence: sentence, glossary=(), lowercase=False, tokens=200, versions=1, to=None, **more
    ):
        """With ``to``, it translates from English, and the rules of the two languages apply."""
        self.rewrite, self.seen, self.photos = rewrite, [], []
        self.markup = "html" if more.pop("html", False) else "auto"
        hinted, formality = more.pop("hinted", False), more.pop("formality", None)
        alphabet = Alphabet(Tokeniser(), UNKNOWN, lowercase)
        self.texts = TextTranslator(
            self._search,
            alphabet,
            UserTerms(
                Glossary(dict(glossary).items(), inflected=hinted),
                to and LanguagePair("en", to),
                (lambda found, fixed, _: f"| {found} = {fixed} |") if hinted else None,
            ),
            tokens,
            versions,
            reviewer=to and Reviewer(LanguagePair("en", to), formality=formality),
            **more,
        )

    def _search(self, sentences, photos, whole_beam):
        self.seen += sentences
        self.photos += photos
        found = [self.rewrite(sentence) for sentence in sentences]
        found = [each if isinstance(each, list) else [each] for each in found]
        return [
            [each if isinstance(each, Version) else Version(each, -1.0 - rank) for rank, each in enumerate(texts)]
            for texts in found
        ]

    def versions(self, text, photo=None):
        cut = Cut(text, self.markup, self.texts.terms.glossary)
        return self.texts.translate([Source(cut, [photo] * len(cut.sentences))])[0]

    def __call__(self, text):
        return self.versions(text)[0].text


def by_dictionary(words):
    """An aligner that links a source word to the one that ``words`` gives for it, or else to itself."""

    def align(pairs):
        return [
            np.array([[theirs == words.get(ours, ours) for ours in source] for theirs in target], "f")
            for source, target in pairs
        ]

    return align


def answering(answers, to="de", **settings):
    """A model that knows these sentences, and copies any other."""
    return Model(lambda sentence: answers.get(sentence, sentence), to=to, **settings)


def seen(text, **settings):
    model = Model(**settings)
    model(text)
    return model.seen


def words_only(sentence):
    """The worst of models: it drops every placeholder, number and symbol."""
    return " ".join(re.findall(r"\b[A-Za-z]+\b", sentence)) or "nichts"
