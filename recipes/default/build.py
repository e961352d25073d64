"""Write the training and validation rows of a default model.

Usage: python recipes/default/build.py LANGUAGE TERMS_TSV OUTPUT_FOLDER
"""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from frames import Frame, product_name

from vlmt import Client
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.senses import Sense
from vlmt_common.siglip.labels import ANIMALS

TEXT = Path(__file__).with_name("text")
BACKBONE = "google-t5/t5-base"
WRITTEN = {"titles": 2, "bullets": 2, "descriptions": 1, "captions": 1, "people": 1, "other-uses": 1}  # with repeats
TERMS, SENTENCES, PEOPLE, TITLES, TAGGED, GENERAL = 20_000, 3000, 600, 1800, 200, 500
VALID = 15  # of each kind of written pair

Pair = tuple[str, str]


def lines(name: str) -> list[str]:
    return (TEXT / name).read_text(encoding="utf-8").splitlines()


def written(name: str, language: str) -> list[Pair]:
    rows = (dict(zip(("en", "de", "fr"), line.split("|"), strict=True)) for line in lines(f"{name}.txt"))
    pairs = [(row["en"], row[language]) for row in rows]
    Random(0).shuffle(pairs)
    return pairs


def terms(path: Path, split: str, language: str) -> list[Pair]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if row["split"] == split]
    pairs = [(row["en"], row[language]) for row in rows if re.search("[a-z]{3}", row["en"]) and row[language]]
    Random(0).shuffle(pairs)
    return pairs


def filled(frames: list[Frame], senses: list[Sense], language: str, random: Random, names: list[str]) -> Iterator[Pair]:
    """Without end."""
    while True:
        sense = random.choice(senses)
        if fitting := [frame for frame in frames if sense.kind in frame.kinds]:
            frame = random.choice(fitting)
            if pair := frame.fill(sense, language, product_name(random, names), frame.is_title):
                yield pair


def tagged(frames: list[Frame]) -> list[Frame]:
    """With the placeholders that the text guards put for a pair of tags."""
    around = re.compile(r"\{Ns?n?\}")
    return [
        Frame({code: around.sub(r"X1 \g<0> X2", text) for code, text in frame.texts.items()}, frame.kinds)
        for frame in frames
        if not re.search(r"\b[Aa] \{N", frame.texts["en"])
    ]


def generated(language: str, random: Random) -> list[Pair]:
    words = load_lexicon().words
    senses = [sense for group in words.values() for sense in group]
    rivals = [sense for group in words.values() if len(group) > 1 for sense in group if not sense.is_person]
    things = [sense for sense in senses if not sense.is_person] + 3 * rivals
    things += 20 * [sense for sense in senses if sense.word in ANIMALS and sense.kind == "animal"]
    products = [sense for sense in things if sense.kind == "thing"] + 4 * [s for s in things if s.kind == "clothing"]
    frames, titles = ([Frame.parse(line) for line in lines(name)] for name in ("frames.txt", "title-frames.txt"))
    # A name is any word that is no kind of product, nor says anything about one.
    names = [s.word for s in senses if s.kind in ("animal", "plant", "place", "abstract") and " " not in s.word]
    names += re.findall(r"(?m)^([A-Z][a-z]+) (?=.*\|\1 .*\|.* \1\b)", "\n".join(lines("titles.txt"))) * 3
    streams = (
        (SENTENCES, filled(frames, things, language, random, names)),
        (PEOPLE, filled(frames, [sense for sense in senses if sense.is_person], language, random, names)),
        (TAGGED, filled(tagged(frames), things, language, random, names)),
        (TITLES, filled(titles, products, language, random, names)),
    )
    return [next(stream) for count, stream in streams for _ in range(count)]


def self_translated(language: str, folder: Path) -> list[Pair]:
    """The backbone's own translations of everyday text, against drift."""
    sources, kept = lines("general.en")[:GENERAL], folder / f"general.{language}"
    if not kept.exists():
        found = Client().translate_many(sources, to=language, model=BACKBONE)
        kept.write_text("".join(f"{each.text}\n" for each in found), encoding="utf-8")
    return list(zip(sources, kept.read_text(encoding="utf-8").splitlines(), strict=True))


def main(language: str, terms_file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    train, valid = terms(terms_file, "train", language)[:TERMS], terms(terms_file, "valid", language)[:200]
    for name, repeats in WRITTEN.items():
        pairs = written(name, language)
        valid += pairs[:VALID]
        train += pairs[VALID:] * repeats
    train += generated(language, Random(1)) + self_translated(language, folder)
    for split, pairs in (("train", train), ("valid", valid)):
        rows = (json.dumps({"source": source, "target": target}, ensure_ascii=False) for source, target in pairs)
        (folder / f"{split}.{language}.jsonl").write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
