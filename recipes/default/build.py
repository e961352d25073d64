"""Write the training and validation rows of a default model.

Usage: python recipes/default/build.py LANGUAGE TERMS_TSV PARALLEL_FOLDER SPACY_PYTHON OUTPUT_FOLDER [BACKBONE]
"""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from aligned import aligned_terms
from colours import coloured_caption
from frames import Frame, product_name
from hinted import Writer, shows_its_address

from vlmt import Client
from vlmt_common.lexicon.entries import load_lexicon
from vlmt_common.senses import Sense
from vlmt_common.siglip.labels import ANIMALS
from vlmt_translator.backbones import describe_backbone, load_backbone
from vlmt_translator.lexicon import hints
from vlmt_translator.lexicon.rewriting import HintWriter
from vlmt_translator.text.address import is_formal, is_informal

TEXT = Path(__file__).with_name("text")
BACKBONE = "google-t5/t5-base"
WRITTEN = {"titles": 2, "captions": 1, "people": 1, "other-uses": 1}  # with repeats; the trainer gives these hints
ALIGNED = ("bullets", "descriptions")  # which get hints for their aligned terms
TERMS, SENTENCES, PEOPLE, TITLES, TAGGED, COLOURED = 8000, 1600, 500, 1400, 200, 600
EVERYDAY, INFORMAL, FORMAL, LABELS = 1500, 1000, 700, 900
MORE_COLOURED, REPLAYED = 2200, 5000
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
    random, pairs = Random(0), []
    for row in (row for row in rows if re.search("[a-z]{3}", row["en"]) and row[language]):
        note, share = (row["context"], 0.7) if row["kind"] == "value" else (hints.LABEL, 0.4)
        pairs.append((hints.prefix(note) * (random.random() < share) + row["en"], row[language]))
    random.shuffle(pairs)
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


def self_translated(language: str, folder: Path, backbone: str) -> list[Pair]:
    """The backbone's own translations of everyday text, against drift."""
    sources, kept = lines("general.en"), folder / f"general.{language}"
    if not kept.exists():
        found = Client().translate_many(sources, to=language, model=backbone)
        kept.write_text("".join(f"{each.text}\n" for each in found), encoding="utf-8")
    return list(zip(sources, kept.read_text(encoding="utf-8").splitlines(), strict=True))


def parallel(path: Path, language: str) -> list[Pair]:
    """The pairs that are plain words, shuffled."""
    with path.open(encoding="utf-8", newline="") as file:
        pairs = [(row["en"], row[language]) for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)]
    pairs = [pair for pair in pairs if all(re.fullmatch(r"[\w ,.!?'’-]{4,110}", each) for each in pair)]
    Random(0).shuffle(pairs)
    return pairs


def everyday(folder: Path, language: str, writer: Writer, spacy_python: str) -> list[Pair]:
    pairs = [pair for pair in parallel(folder / "tatoeba.tsv", language) if shows_its_address(*pair, language)]
    informal = [pair for pair in pairs if is_informal(pair[1], language)][:INFORMAL]
    formal = [pair for pair in pairs if is_formal(*pair, language)][:FORMAL]
    others = [pair for pair in pairs if not (is_informal(pair[1], language) or is_formal(*pair, language))]
    pairs = [*informal, *formal, *others[: 2 * EVERYDAY]]
    found = list(zip(pairs, aligned_terms(pairs, language, spacy_python), strict=True))
    addressed = len(informal) + len(formal)
    richest = sorted(found[addressed:], key=lambda each: -len(each[1]))[:EVERYDAY]
    rows = [writer.everyday(*pair, terms) for pair, terms in (*found[:addressed], *richest)]
    labels = [pair for pair in parallel(folder / "shop-ui.tsv", language) if not is_informal(pair[1], language)]
    noted = [(hints.prefix(hints.LABEL) * (source[-1] not in ".!?") + source, target) for source, target in labels]
    return rows + noted[:LABELS]


def colour_rows(train: list[Pair], language: str) -> list[Pair]:
    """For the second run: a colour is learned from its region only where such rows are a large share."""
    random = Random(2)
    captions = dict.fromkeys(coloured_caption(language, random) for _ in range(MORE_COLOURED))
    return [*captions, *written("captions", language)[VALID:], *random.sample(train, REPLAYED)]


def main(
    language: str, terms_file: Path, texts: Path, spacy_python: str, folder: Path, backbone: str = BACKBONE
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    random, tokeniser = Random(1), load_backbone(describe_backbone(backbone, "en", language)).tokeniser
    writer = Writer(HintWriter(tokeniser, language), random)
    train, valid = terms(terms_file, "train", language)[:TERMS], terms(terms_file, "valid", language)[:100]
    for name, repeats in WRITTEN.items():
        pairs = written(name, language)
        valid += pairs[:VALID]
        train += pairs[VALID:] * repeats
    for file in sorted(TEXT.glob("terms-*.txt")):
        rows = random.sample(found := lines(file.name), len(found))
        valid += (pair for row in rows[: 2 * VALID] for pair in writer.written(row, 1))
        train += (pair for row in rows[2 * VALID :] for pair in writer.written(row, 2))
    own = self_translated(language, folder, backbone)
    pairs = [*(pair for name in ALIGNED for pair in written(name, language)), *own]
    found_terms = zip(pairs, aligned_terms(pairs, language, spacy_python), strict=True)
    train += [(writer.hinted(source, each), target) for (source, target), each in found_terms] + own
    train += everyday(texts, language, writer, spacy_python) + generated(language, random)
    train += dict.fromkeys(coloured_caption(language, random) for _ in range(COLOURED))
    for split, pairs in (("train", train), ("valid", valid), ("colours", colour_rows(train, language))):
        rows = [json.dumps({"source": source, "target": target}, ensure_ascii=False) for source, target in pairs]
        (folder / f"{split}.{language}.jsonl").write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4], Path(sys.argv[5]), *sys.argv[6:])
