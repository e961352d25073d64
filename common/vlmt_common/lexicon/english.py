"""A little English grammar: plurals, and the closed classes of words."""

from __future__ import annotations

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_IRREGULAR = {
    "child": "children",
    "mouse": "mice",
    "louse": "lice",
    "goose": "geese",
    "foot": "feet",
    "tooth": "teeth",
    "person": "people",
    "ox": "oxen",
    "cactus": "cacti",
    "die": "dice",
}
_PLURAL_RULES = (
    (re.compile(r"(?<!hu)(?<!ro)(?<!sha)(?<!cai)(?<!otto)(?<!ger)man$"), "men"),
    (re.compile(r"(?:(?<=kni)|(?<=wi))fe$|(?:(?<=l)|(?<=lea)|(?<=loa)|(?<=scar)|(?<=hoo)|(?<=thie))f$"), "ves"),
    (re.compile(r"(?<![aeiou])y$"), "ies"),
    (re.compile(r"(?:(?<=[sxz])|(?<=[cs]h)|(?<=[mt]ato)|(?<=hero)|(?<=mango)|(?<=cano)|(?<=quito))$"), "es"),
)
_NOT_SINGULARS = _words("new good mean odd short tight brief flat sweat slack")

DETERMINERS = _words(
    "a an one this that each every another "
    "the these those my your his her its our their some any no two three four five six several many both all"
)
SUBJECTS = _words("i we you they he she it who someone somebody everyone nobody people")
OBJECTS = _words("me us him it them yourself themselves")
AUXILIARIES = _words(
    "will would can could shall should may might must do does did don't doesn't didn't can't won't cannot not never "
    "please let's to i'll we'll you'll they'll"
)
PREPOSITIONS = _words(
    "about above across after against along alongside among around as at atop before behind below beneath beside "
    "between beyond by down during for from in inside into like near next of off on onto opposite out outside over "
    "past per through to toward towards under underneath until up upon versus via with within without"
)
_CONJUNCTIONS = _words("and or but so if because while whilst when where which whose whom than then though although")
_AFTER_NOUNS = _words(
    "again ahead alone already also always apart away back close closed early enough ever far fast full here high "
    "indoors just last nearby now often once only open outdoors quite ready right still there today together "
    "tomorrow tonight too twice upside upstairs downstairs very well yesterday yet asleep available suitable ideal "
    "perfect free dry clean"
)
_NEVER_NOUNS = DETERMINERS | SUBJECTS | OBJECTS | AUXILIARIES | PREPOSITIONS | _CONJUNCTIONS | _AFTER_NOUNS

FEMININE = _words(
    "she her hers herself woman women girl girls lady ladies female mrs ms miss madam mother mom mum sister "
    "daughter wife aunt niece grandmother grandma granddaughter girlfriend bride queen princess pregnant"
)
MASCULINE = _words(
    "he him his himself man men boy boys guy guys gentleman male mr sir father dad brother son husband uncle "
    "nephew grandfather grandpa grandson boyfriend groom king prince"
)
OTHER_PEOPLE = _words("child children kid kids baby toddler person couple family they them their")


def plural(noun: str) -> str:
    """Of a noun, which may have several words."""
    head, of, rest = noun.partition(" of ")
    before, space, last = head.rpartition(" ")
    if last in _IRREGULAR:
        return before + space + _IRREGULAR[last] + of + rest
    rule, ending = next((each for each in _PLURAL_RULES if each[0].search(head)), (re.compile("$"), "s"))
    return rule.sub(ending, head, count=1) + of + rest


def verb_forms(verb: str) -> list[str]:
    """The regular ones, of a verb that may have a particle. Some are no words, since stress decides the doubling."""
    head, space, rest = verb.partition(" ")
    stem = head.removesuffix("e")
    past = stem[:-1] + "i" if re.search("[^aeiou]y$", head) else stem
    forms = [plural(head), past + "ed", (head if head.endswith("ee") else stem) + "ing"]
    forms += [head + head[-1] + ending for ending in ("ed", "ing") if re.search("[^aeiou][aeiou][bdglmnprt]$", head)]
    return [form + space + rest for form in forms]


def has_plural(term: str) -> bool:
    """False where the plural's ending would make another word of it, as of "new" or "it"."""
    return term.lower() not in _NOT_SINGULARS and not is_function_word(plural(term.lower()))


def is_function_word(word: str) -> bool:
    return word in _NEVER_NOUNS
