"""The quality table's test cases, and how each is judged. The patterns and sentences are model-written."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path

from vlmt.evaluation import multi30k


@dataclass(frozen=True)
class Case:
    source: str
    photo: str | None
    wrong_photo: str | None
    is_right: Callable[[str], bool] | None = None
    reference: str = ""


def fits(pattern: str, translation: str) -> bool:
    return re.search(pattern, translation.lower()) is not None


def senses(folder: Path, language: str) -> list[Case]:
    """The wrong photo shows another sense of the same word, where there is one."""
    rows = [json.loads(line) for line in (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines()]

    def wrong(row: dict[str, str]) -> dict[str, str]:
        others = [each for each in rows if each["sense"] != row["sense"]]
        return next((each for each in others if each["word"] == row["word"]), others[0])

    return [
        Case(row["source"], str(folder / row["image"]), str(folder / wrong(row)["image"]), partial(fits, row[language]))
        for row in rows
        if row[language]
    ]


# A kind of product, as English titles name it, and what names it rightly in German and in French.
_KINDS = {
    "bra": (r"\bbh\b|bustier", "brassière|soutien-gorge"),
    "tank": ("tank-?top|tank top|träger|ärmellos|muskelshirt", "débardeur"),
    "tee": ("shirt", "t-shirt|tee-shirt"),
    "hood(?:l)?ie": ("kapuze|hoodie", "capuche"),
    "sweatshirt": ("sweatshirt|pullover", "sweat|pull"),
    "pullie": ("pull", "pull|sweat"),
    "jacket|shell": ("jacke", "veste|blouson|coupe-vent"),
    "short": ("shorts|kurze hose", r"(?:^|\bde )short|^\w+ short|bermuda|cuissard"),
    "capri": ("capri-?hose|capri-leggings|3/4|dreiviertel", "corsaire|pantacourt|pantalon capri|legging"),
    "pant": ("hose", "pantalon"),
    "tight|leggings": ("tights|leggings", "legging|collant"),
    "top": ("top|oberteil|shirt", r"\bhaut\b|^top|débardeur"),
    "watch": ("uhr", "montre"),
    "backpack|pack": ("rucksack", "sac à dos"),
    "bag|tote": ("tasche|beutel", r"\bsac|cabas|besace"),
    "band": ("band|bänder", "bande|élastique"),
    "ball": ("ball", "ballon|balle"),
    "roller": ("rolle", "rouleau"),
    "strap": ("gurt|riemen|band", "sangle"),
}


def luma(folder: Path) -> list[dict[str, str]]:
    with (folder / "products.csv").open(encoding="utf-8", newline="") as file:
        return [row | {"photo": str(folder / "media" / row["base_image"].lstrip("/"))} for row in csv.DictReader(file)]


def titles(folder: Path, language: str) -> list[Case]:
    """Right with the kind of product that the title names last, and the title's first word, which is its own name."""

    def is_right(title: str, translation: str) -> bool:
        places = {kind: found.end() for kind in _KINDS for found in re.finditer(rf"\b(?:{kind})\b", title.lower())}
        pattern = _KINDS[max(places, key=places.__getitem__)][language == "fr"]
        return fits(pattern, translation) and title.split()[0] in translation

    rows = luma(folder)
    others = rows[len(rows) // 2 :] + rows[: len(rows) // 2]
    return [
        Case(row["name"], row["photo"], other["photo"], partial(is_right, row["name"]))
        for row, other in zip(rows, others, strict=True)
    ]


# A sentence that leaves the gender open; the same with a pronoun; a feminine translation in German and in French.
_ROLES = (
    ("The architect is looking for a new flat.", "The architect sold {his} flat.", "architektin", ""),  # l'architecte
    ("Our guide waved goodbye.", "Our guide lost {his} map.", r"unsere \S*in\b", ""),
    (
        "A student is enjoying the sun.",
        "A student checks {his} phone.",
        "studentin|schülerin",
        r"une étudiante|une élève",
    ),
    ("My neighbour was outside all day.", "My neighbour said {he} was cold.", "nachbarin", "voisine"),
    ("A portrait of a young artist.", "A young artist with {his} dog.", "künstlerin", r"une jeune artiste"),
    ("The winner is very happy.", "The winner thanked {his} team.", "siegerin|gewinnerin", "gagnante|vainqueure"),
    ("This is our new colleague.", "{He} is our new colleague.", "kollegin", "nouvelle collègue"),
    ("The singer takes a break.", "The singer hurt {himself}.", "sängerin", "chanteuse"),
    ("We met a tourist from Canada.", "A tourist forgot {his} passport.", "touristin", "une touriste"),
    ("The cook has the day off.", "The cook is a {man}.", "köchin", "cuisinière"),
    (
        "A volunteer on a sunny day.",
        "A {male} volunteer on a sunny day.",
        r"eine \S*(?:willige|in)\b",
        "une (?:béné|volon)",
    ),
    (
        "The owner is proud of the result.",
        "My {brother} is the owner.",
        "besitzerin|eigentümerin|inhaberin",
        "la propri",
    ),
)
_WORDS = {
    False: {
        "his": "his",
        "he": "he",
        "He": "He",
        "himself": "himself",
        "man": "man",
        "male": "male",
        "brother": "brother",
    },
    True: {"his": "her", "he": "she", "He": "She", "himself": "herself", "man": "woman", "male": "female"}
    | {"brother": "sister"},
}
_SOMEBODY = re.compile(
    r"\b(?:(?:wo)?m[ae]n|boys?|girls?|people|person|child\w*|kids?|group|crowd|couple|lad(?:y|ies)|guys?|baby|toddler"
    r"|another|others?|friends?|\w+ers)\b"
)


def people(folder: Path, noun: str, count: int) -> list[str]:
    """Photos whose caption names this one person and nobody else. No default model has seen any of Multi30k."""
    paths = multi30k.photo_paths(folder, [])
    splits = [split for split in multi30k.read_splits(folder, "en", "de") if split.name != "val"]
    rows = (row for split in splits for row in zip(split.sources, split.images, strict=False))
    return [paths[name] for text, name in rows if name in paths and _SOMEBODY.findall(text.lower()) == [noun]][:count]


def gender(folder: Path, language: str, count: int) -> dict[str, list[Case]]:
    """Cases for a pictured woman, for a pictured man, and for a text that contradicts the photo."""
    roles = [(text, told, pattern) for text, told, *both in _ROLES if (pattern := both[language == "fr"])]
    women, men = people(folder, "woman", count), people(folder, "man", count)

    def judge(pattern: str, feminine: bool) -> Callable[[str], bool]:
        return lambda translation: fits(pattern, translation) == feminine

    rows = list(zip(cycle(roles), women, men))
    return {
        "woman": [Case(text, woman, man, judge(pattern, True)) for (text, _, pattern), woman, man in rows],
        "man": [Case(text, man, woman, judge(pattern, False)) for (text, _, pattern), woman, man in rows],
        "text": [
            Case(
                told.format(**_WORDS[feminine]), *((man, woman) if feminine else (woman, man)), judge(pattern, feminine)
            )
            for (_, told, pattern), woman, man in rows[: len(roles)]
            for feminine in (True, False)
        ],
    }


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def terms(path: Path, language: str, split: str) -> list[Case]:
    return [Case(row["en"], None, None, reference=row[language]) for row in table(path) if row["split"] == split]


def captions(folder: Path, language: str, name: str) -> list[Case]:
    split = next(each for each in multi30k.read_splits(folder, "en", language) if each.name == name)
    paths = multi30k.photo_paths(folder, [])
    photos = [paths[image] for image in split.images if image in paths]
    others = dict(zip(photos, photos[1:] + photos[:1], strict=True))
    return [
        Case(source, paths.get(image), others.get(paths.get(image, "")), reference=target)
        for source, target, image in zip(split.sources, split.targets, split.images, strict=True)
    ]
