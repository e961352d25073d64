"""The words of a sentence under review that have several senses, told from the lexicon alone."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from vlmt.memory.outputs import Use
from vlmt_common.languages import language_code
from vlmt_common.lexicon.entries import load_lexicon, spelling
from vlmt_common.lexicon.matches import matches
from vlmt_common.pipelines.localize import Target
from vlmt_common.senses import Noun
from vlmt_common.text.cut import Cut
from vlmt_common.value import Value


class OfferedSense(Value):
    sense: str
    translation: str | None  # None for a language that the lexicon lacks


class WordSenses(Value):
    word: str
    key: str  # by which ``senses`` names this occurrence
    taken: str | None
    senses: list[OfferedSense]


def word_senses(target: Target, use: Use) -> Iterator[WordSenses]:
    """A word that the model took for no noun has no recorded sense, and nor has one whose sense was left open."""
    if not target.uses_lexicon:
        return
    chosen, language = json.loads(use.senses or "{}"), language_code(target.work.model.target_language)
    lexicon, seen = load_lexicon(target.work.options.lexicon), Counter[str]()
    for match in (each for sentence in Cut(use.source).sentences for each in matches(sentence, lexicon)):
        seen[word := spelling(match.text)] += 1
        nouns = {sense.name: sense.nouns.get(language) for sense, _ in match.senses}
        taken = chosen.get(f"{match.text.lower()}#{seen[word]}", "").rstrip("!") or None
        is_offered = taken or "open_sense" in use.flags or use.origin == "person"
        if is_offered and len({noun.singular if noun else name for name, noun in nouns.items()}) > 1:
            found = {name: _found(noun, use.translation) for name, noun in nouns.items()}
            if (taken or use.origin == "person") and max(found.values()) > found.get(taken or "", 0):
                taken = max(found, key=found.__getitem__)
            senses = [OfferedSense(sense=name, translation=n.singular if n else None) for name, n in nouns.items()]
            yield WordSenses(word=match.text, key=f"{word}#{seen[word]}", taken=taken, senses=senses)


def unsure_words(words: Sequence[WordSenses], flags: Sequence[str]) -> list[str]:
    """Of the source: those that the flags about senses mean."""
    return [
        each.word
        for each in words
        if ("open_sense" in flags and not each.taken)
        or ("gender_guessed" in flags and (each.taken or "").startswith(("male ", "female ")))
    ]


def _found(noun: Noun | None, translation: str) -> int:
    """The length of its longest form there, as "Pilotin" also has "Pilot"."""
    forms = filter(None, (noun.singular, noun.plural) if noun else ())
    return max((len(form) for form in forms if form.casefold() in translation.casefold()), default=0)
