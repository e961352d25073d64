"""How often the checks of a language model's answers refuse people's translations, and catch others' sentences.

Usage: python -m benchmarks.quality.llm_checks SHARED [valid|test]
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random

from benchmarks.quality import cases
from vlmt_common.text.cut import Cut
from vlmt_common.text.glossary import Glossary
from vlmt_translator.llm.checks import judge
from vlmt_translator.llm.prompt import Prompt
from vlmt_translator.text.user_terms import UserTerms

_PAIRS = 300


def pairs(shared: Path, language: str, split: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    captions = cases.captions(shared / "multi30k", language, "val" if split == "valid" else "test_2016_flickr")
    yield "Captions", [(each.source, each.reference) for each in captions]
    yield (
        "Product terms",
        [(c.source, c.reference) for c in cases.terms(shared / "products/terms/terms.tsv", language, split)],
    )
    with (shared / "text/train/tatoeba.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[split == "test" :: 2]
    yield (
        "Tatoeba",
        [(row["en"], row[language]) for row in rows if row[language] and len(Cut(row["en"]).sentences) == 1],
    )


def main(shared: Path, split: str = "test") -> None:
    print("| Text | Right, but refused | Right, but flagged | Another sentence's, caught |\n|---|---|---|---|")
    faults: Counter[str] = Counter()
    for language in ("de", "fr"):
        for name, found in pairs(shared, language, split):
            sources, targets = zip(*Random(0).sample(found, _PAIRS), strict=True)
            right, wrong = (
                [
                    judge(Prompt(("en", language), source), text, UserTerms(Glossary([])))
                    for source, text in zip(sources, texts, strict=True)
                ]
                for texts in (targets, [*targets[1:], targets[0]])
            )
            faults.update(each.fault for each in right if each.fault)
            counts = (
                sum(bool(v.fault) for v in right),
                sum(bool(v.flags) for v in right),
                sum(bool(v.fault or v.flags) for v in wrong),
            )
            print(f"| {name}, {language} | {' | '.join(f'{count / _PAIRS:.0%}' for count in counts)} |", flush=True)
    print(faults.most_common(), file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
