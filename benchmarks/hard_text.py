"""How many hard cases a model gets right, and how many of the others are flagged, by kind.

Usage: python benchmarks/hard_text.py [CASES.jsonl ...] [--model NAME] [--to de] [--show wrong]

A case has "kind", "source" and "to", and one or more of "match" and "not_match" (patterns, in any case) and
"unchanged". Without a file, hard_text.jsonl beside this script is read; its cases are model-written. "{to}" in a
model's name stands for the target language. Without --model, each language's default is used.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vlmt_common.messages import Row, SearchOptions
from vlmt_common.settings import Settings
from vlmt_common.text.cut import Cut
from vlmt_translator import service
from vlmt_translator.inference.rows import text_translator
from vlmt_translator.inference.sense_choice import rewriters_for
from vlmt_translator.models import catalog
from vlmt_translator.text.passes import Source
from vlmt_translator.text.review import Reviewer
from vlmt_translator.text.versions import Version

OWN_CASES = Path(__file__).with_suffix(".jsonl")
THRESHOLDS = ("least_confidence", "least_word_confidence", "foreign_by")


@dataclass(frozen=True)
class Case:
    kind: str
    source: str
    to: str
    match: str = ""
    not_match: str | None = None
    unchanged: bool = False

    def is_right(self, translation: str) -> bool:
        if self.unchanged:
            return translation == self.source
        wanted, unwanted = (
            re.search(each, translation, re.I | re.S) for each in (self.match, self.not_match or "(?!)")
        )
        return wanted is not None and unwanted is None


@dataclass(frozen=True)
class Result:
    case: Case
    version: Version

    @property
    def flags(self) -> list[str]:
        """Without the flag that a row in another language should have."""
        version = self.version
        flags = [*sorted(version.flags), *["truncated"] * version.truncated, *["lost_text"] * version.lost_text]
        return [flag for flag in flags if not (flag == "wrong_language" and self.case.unchanged)]

    @property
    def verdict(self) -> str:
        return "right" if self.case.is_right(self.version.text) else "flagged" if self.flags else "missed"


def read_cases(path: Path) -> list[Case]:
    lines = (json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip())
    return [Case(**{key: value for key, value in line.items() if key in Case.__annotations__}) for line in lines]


def translated(cases: Sequence[Case], model: str | None, thresholds: dict[str, float]) -> Iterator[Result]:
    settings = Settings.load()
    for language in dict.fromkeys(case.to for case in cases):
        ref = catalog.resolve(settings, model and model.replace("{to}", language), "en", language)
        translator, options = service.loaded_translator(settings, ref), SearchOptions()
        texts = text_translator(translator, options)
        texts = replace(texts, reviewer=texts.reviewer and replace(texts.reviewer, **thresholds))
        own = [case for case in cases if case.to == language]
        sources, photos = [each.source for each in own], [None] * len(own)
        pairs = zip(
            sources, rewriters_for(translator, options, [Row(source=each) for each in sources], photos), strict=True
        )
        outcomes = texts.translate([Source(Cut(text), rewriter=rewriter) for text, rewriter in pairs])
        for case, outcome in zip(own, outcomes, strict=True):
            yield Result(case, Version("", 0.0, lost_text=True) if isinstance(outcome, str) else outcome[0])


def report(results: Sequence[Result]) -> None:
    print("| Kind | Cases | Right | Wrong and flagged | Missed | Right but flagged |\n|---|---|---|---|---|---|")
    kinds = {
        kind: [each for each in results if each.case.kind == kind] for kind in (each.case.kind for each in results)
    }
    for kind, some in (*kinds.items(), ("All", results)):
        counts = Counter(each.verdict for each in some)
        needless = sum(each.verdict == "right" and bool(each.flags) for each in some)
        print(f"| {kind} | {len(some)} | {counts['right']} | {counts['flagged']} | {counts['missed']} | {needless} |")
    print("\n| Flag | On wrong rows | On right rows |\n|---|---|---|")
    for flag in sorted({flag for each in results for flag in each.flags}):
        right = [each.verdict == "right" for each in results if flag in each.flags]
        print(f"| `{flag}` | {right.count(False)} | {right.count(True)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*", default=[OWN_CASES])
    parser.add_argument("--model")
    parser.add_argument("--to", help="only the cases of this language")
    parser.add_argument("--kind", action="append", help="only the cases of this kind")
    parser.add_argument("--show", choices=("wrong", "all"), help="print these translations too")
    for name in THRESHOLDS:
        parser.add_argument("--" + name.replace("_", "-"), type=float, default=getattr(Reviewer, name))
    arguments = parser.parse_args()
    for path in arguments.files:
        cases = [each for each in read_cases(path) if arguments.to in (None, each.to)]
        cases = [each for each in cases if each.kind in (arguments.kind or [each.kind])]
        results = list(translated(cases, arguments.model, {name: getattr(arguments, name) for name in THRESHOLDS}))
        print(f"\n{path.name}\n")
        report(results)
        for each in results:
            if arguments.show == "all" or (arguments.show and each.verdict != "right"):
                print(
                    f"{each.verdict}: {each.case.source!r} -> {each.version.text!r} {each.version.score:.2f}",
                    *each.flags,
                )


if __name__ == "__main__":
    main()
