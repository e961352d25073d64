"""Train one of the tagger's two heads, and write it into the package.

Usage: python recipes/tagger/train.py pictured|tags TAGGED.jsonl...
Those files are from teach.py. Some of the rows in text/ are held out, and their scores are printed.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from vlmt_common.lexicon.english import plural
from vlmt_common.lexicon.entries import load_lexicon, spelling
from vlmt_common.lexicon.matches import TOKEN
from vlmt_common.messages import chunked
from vlmt_translator.tagger import TAGS, Words, words_of
from vlmt_translator.tagger.encoder import MiniLm, loaded_encoder
from vlmt_translator.tagger.heads import Pictured, Tags, weights_file

TEXT = Path(__file__).with_name("text")
LETTERS = {"N": "noun", "M": "modifier", "V": "verb", "A": "adjective", "X": "name", "P": "product"}
PRODUCTS = ("thing", "clothing", "food", "plant", "vehicle")
MARKED = ("imperatives", "fragments", "labels", "titles", "captions")
BATCH = 48
T = TypeVar("T")
random = Random(0)


class Row(NamedTuple):
    words: Words
    labels: Sequence[str]


def taught(paths: Sequence[str]) -> Iterator[Row]:
    """spaCy cuts at hyphens, so a word gets the tag of its last part."""
    for line in (line for path in paths for line in Path(path).read_text(encoding="utf-8").splitlines()):
        found, tags = json.loads(line), []
        for token in TOKEN.finditer(found["text"]):
            parts = [tag for start, end, tag in found["tokens"] if start < token.end() and end > token.start()]
            tags.append(parts[-1] if "-" in token[0] and parts[-1] != "other" else parts[0])
        words = tuple(TOKEN.findall(found["text"]))
        for place in range(1, len(words) - 1):  # "in front of" is one preposition
            if words[place - 1].lower() in ("in", "on") and words[place + 1] == "of" and not words[place].endswith("s"):
                tags[place] = "other"
        yield Row(words, _with_products(words, tags))


def _with_products(words: Words, tags: list[str]) -> list[str]:
    """For spaCy, all of "our Night Owl Jacket" is a name. Its last word is to be translated."""
    for run in re.finditer(r"(?<=d)n{2,}", "".join(map(_letter, words, tags))):
        if any(sense.kind in PRODUCTS[:2] for sense, _ in load_lexicon().look_up(spelling(words[run.end() - 1]))):
            tags[run.end() - 1] = "noun"
    return tags


def _letter(word: str, tag: str) -> str:
    return "d" if word.lower() in ("the", "our", "this", "these", "your") else "n" if tag == "name" else "-"


def marked(name: str) -> list[Row]:
    rows = []
    for line in (TEXT / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        pairs = []
        for text, letter in re.findall(r"(\S+?)(?:/([NMVAXP])\b|(?!\S))", line):
            pairs += [
                (word, LETTERS[letter] if letter and word[0].isalnum() else "other") for word in TOKEN.findall(text)
            ]
        rows.append(Row(*zip(*pairs, strict=True)))
    return rows


def made_up_titles(titles: Sequence[Row], sentences: Sequence[Row], names: Sequence[str]) -> Iterator[Row]:
    """Each of the lexicon's products in a title, in a category's name, or in a sentence about it."""
    senses = [sense for group in load_lexicon().words.values() for sense in group if sense.kind in PRODUCTS]
    senses += [sense for sense in senses if sense.share and sense.kind == "clothing"] * 4
    about = [row for row in sentences if row.words[0] in ("The", "This", "Our") and row.labels[1:3] == ["noun", "verb"]]
    words = [word.title() for word in load_lexicon().words if word.isalpha()]
    for sense in senses:
        title, is_category = random.choice(titles), random.random() < 0.25
        head, place = (
            TOKEN.findall((plural(sense.word) if is_category else sense.word).title()),
            title.labels.index("product"),
        )
        before = [(word, tag) for word, tag in zip(title.words[:place], title.labels, strict=False) if tag != "name"]
        own = [] if is_category else [random.choice(names if random.random() < 0.6 else words)]
        pairs = [(word, "name") for word in own] + before[len(before) - random.randint(0, len(before)) :]
        pairs += [(word, "modifier") for word in head[:-1]]
        if own and random.random() < 0.15:
            sentence = random.choice(about)
            after = zip(sentence.words[2:], sentence.labels[2:], strict=True)
            pairs = [(sentence.words[0], "other"), *((word, "name") for word, _ in pairs), (head[-1], "noun"), *after]
        else:
            after = zip(title.words[place + 1 :], title.labels[place + 1 :], strict=True)
            pairs += [(head[-1], "product"), *(after if random.random() < 0.4 else ())]
        yield Row(*zip(*pairs, strict=True))


def recased(row: Row) -> Row:
    """As in headlines, on signs and in haste. MiniLM's states stay the same."""
    chance = random.random()
    if "product" in row.labels:
        case = str.upper if chance < 0.04 else str
    else:
        case = str.capitalize if chance < 0.08 and "verb" in row.labels else str.lower if chance > 0.96 else str
    return row._replace(words=tuple(map(case, row.words)))


def optimise(head: nn.Module, rows: Sequence[T], epochs: int, rate: float, loss: Callable[[list[T]], Tensor]) -> None:
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, epochs * -(-len(rows) // BATCH), pct_start=0.1)
    for _ in range(epochs):
        for batch in chunked(random.sample(rows, len(rows)), BATCH):
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
            schedule.step()
    save_file({name: weight.half() for name, weight in head.eval().state_dict().items()}, weights_file(type(head)))


def split(rows: Sequence[T], share: float) -> tuple[list[T], list[T]]:
    shuffled = random.sample(rows, len(rows))
    return shuffled[round(share * len(rows)) :], shuffled[: round(share * len(rows))]


def train_tags(paths: Sequence[str]) -> None:
    sentences = [row for row in taught(paths) if row.words]
    names = {word for row in sentences for word, tag in zip(*row, strict=True) if tag in ("person", "name")}
    own, held_out = split([row for name in MARKED for row in marked(name)], 0.1)
    titles = [row for row in own if "product" in row.labels and row.words[-1][0].isupper()]
    capitalised = [row for row in own if all(word[0].isupper() for word in row.words if len(word) > 4)]
    rows = [*sentences, *own * 2, *capitalised * 2, *made_up_titles(titles, sentences, sorted(names))]
    distinct, head = sorted({row.words for row in (*rows, *held_out)}, key=len), Tags()
    encoded = (each.words.half() for batch in chunked(distinct, 64) for each in loaded_encoder()(batch))
    states = dict(zip(distinct, encoded, strict=True))

    def logits(batch: Sequence[Row], case: Callable[[Row], Row] = recased) -> tuple[Tensor, Tensor]:
        found = head([case(row).words for row in batch], [states[row.words].float() for row in batch])
        return found, torch.tensor([TAGS.index(tag) for row in batch for tag in row.labels])

    optimise(head, rows, 5, 3e-3, lambda batch: functional.cross_entropy(*logits(batch), label_smoothing=0.02))
    found, labels = logits(held_out, lambda row: row)
    print(f"{(found.argmax(1) == labels).float().mean():.1%} of {len(labels)} held-out words are right")


def train_pictured(_paths: Sequence[str]) -> None:
    lines, held_out = split((TEXT / "people.txt").read_text(encoding="utf-8").splitlines(), 0.1)
    nouns = [word for word, group in load_lexicon().words.items() if group[0].is_person]
    head, encoder = Pictured(), MiniLm("float32")

    def logits(batch: Sequence[str], swapped: float) -> tuple[Tensor, Tensor]:
        """Some nouns are swapped, so that the sentence decides, and not who it is about."""
        parts = [re.split(r"[\[\]]", line[2:]) for line in batch]
        starts = [words_of(a + (random.choice(nouns) if random.random() < swapped else noun)) for a, noun, _ in parts]
        sentences = [start + words_of(after) for start, (*_, after) in zip(starts, parts, strict=True)]
        found = head(encoder, sentences, [len(start) - 1 for start in starts])
        return found, torch.tensor([float(line[0] == "P") for line in batch])

    def loss(batch: Sequence[str]) -> Tensor:
        found, labels = logits(batch, 0.4)
        return functional.binary_cross_entropy_with_logits(found, 0.01 + 0.98 * labels)

    optimise(head, lines, 5, 2e-3, loss)
    with torch.no_grad():
        found, labels = logits(held_out, 0)
    for least in (0.5, 0.7, 0.8, 0.9, 0.95):
        taken = (found.sigmoid() >= least).float()
        print(f"At {least}: {taken[labels == 1].mean():.1%} of the pictured, {taken[labels == 0].mean():.1%} of others")


if __name__ == "__main__":
    torch.manual_seed(0)
    {"tags": train_tags, "pictured": train_pictured}[sys.argv[1]](sys.argv[2:])
