"""How well text survives translation, on Multi30k's validation captions with odd things put into them.

Usage: python benchmarks/text_survival.py MULTI30K_FOLDER [--model NAME] [--to de] [--rows 60] [--only PART]
"""

import argparse
import gzip
import re
import string
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vlmt_common.messages import Row, SearchOptions
from vlmt_common.settings import Settings
from vlmt_common.store.record import Record
from vlmt_common.text.cut import Cut
from vlmt_translator import service
from vlmt_translator.inference.rows import text_translator, translate_rows
from vlmt_translator.inference.translator import Candidate, Translator
from vlmt_translator.metrics.scoring import score
from vlmt_translator.models import catalog
from vlmt_translator.text.passes import Source
from vlmt_translator.text.versions import Outcome, Version

FORMS = ("X{}", "ZQ{}", "[{}]", "({})", "#{}", "57{}", "_{}_")
KINDS = {
    "Emoji": ("🐕", "🎉"),
    "Names outside the vocabulary": ("Łukasz", "東京"),
    "Addresses": ("https://example.com/a_b?x=1", "info@example.org"),
    "Markup and special tokens": ("</s>", "{name}"),
    "Codes": ("AB-1234X", "IMG_0042.jpg"),
    "Numbers": ("742", "0078"),
    "Glossary terms": ("Red Wing", "Apple"),
}
OPTIONS = SearchOptions(glossary={term: term for term in KINDS["Glossary terms"]})


def inserted(captions: Sequence[str], pair: Sequence[str]) -> list[tuple[str, Sequence[str]]]:
    """Captions with one or both of the pair put in, in six places by turns, and what each must keep."""
    one, two = pair
    cases = []
    for index, caption in enumerate(captions):
        first, second, *middle, last = caption.rstrip(".").split()
        words = (
            [first, second, *middle, last, "near", one],
            [first, second, one, *middle, last],
            [one, "and", first.lower(), second, *middle, last, "with", two],
            [first, second, *middle, one],
            [first, one, second, *middle, two, last],
            [first, one, *middle, last],
        )[index % 6]
        cases.append((" ".join(words) + ".", [each for each in pair if each in words]))
    return cases


def best(outcomes: Sequence[Outcome | list[Candidate]]) -> list[str]:
    return ["" if isinstance(each, str) else each[0].text for each in outcomes]


def share_kept(cases: Sequence[tuple[str, Sequence[str]]], translations: Sequence[str]) -> str:
    kept = [
        all(len(re.findall(rf"{re.escape(each)}(?!\d)", translation)) == 1 for each in wanted)
        for (_, wanted), translation in zip(cases, translations, strict=True)
    ]
    return f"{sum(kept) / len(kept):.0%}"


@dataclass(frozen=True)
class Bench:
    translator: Translator
    language: str
    sources: list[str]
    references: list[str]
    rows: int

    def bare(self, sentences: Sequence[str]) -> list[str]:
        return best(self.translator.translate(sentences, [None] * len(sentences), OPTIONS))

    def guarded(self, sentences: Sequence[str]) -> list[str]:
        rows = [Row(source=each) for each in sentences]
        return [each.text for each in translate_rows(self.translator, rows, [None] * len(rows), OPTIONS)]

    def forms(self) -> None:
        print("| Placeholder | Kept by the best hypothesis |\n|---|---|")
        for form in FORMS:
            cases = inserted(self.sources[: self.rows], (form.format(1), form.format(2)))
            print(f"| `{form.format(1)}` | {share_kept(cases, self.bare([text for text, _ in cases]))} |", flush=True)

    def kinds(self) -> None:
        print("| Put into the caption | Kept by the model alone | Kept | Sentences searched a row |\n|---|---|---|---|")
        real, searched = text_translator(self.translator, OPTIONS), list[str]()

        def counting(sentences: Sequence[str], photos: Sequence[Record | None], whole_beam: bool) -> list[Outcome]:
            searched.extend(sentences)
            return real.model(sentences, photos, whole_beam)

        for kind, pair in KINDS.items():
            cases = inserted(self.sources[: self.rows], pair)
            texts = [text for text, _ in cases]
            searched.clear()
            outcomes = replace(real, model=counting).translate([Source(Cut(each)) for each in texts])
            kept = share_kept(cases, best(outcomes))
            alone = share_kept(cases, self.bare(texts))
            print(f"| {kind} | {alone} | {kept} | {len(searched) / len(texts):.2f} |", flush=True)

    def shapes(self) -> None:
        print("| Captions | chrF, model alone | chrF |\n|---|---|---|")
        sources, references = self.sources[: self.rows], self.references[: self.rows]

        def grouped(lines: Sequence[str], size: int, join: Callable[[Sequence[str]], str]) -> list[str]:
            return [join(lines[start : start + size]) for start in range(0, len(lines), size)]

        def run_on(lines: Sequence[str]) -> str:
            return ", and ".join(line[0].lower() + line[1:].rstrip(".") for line in lines) + "."

        for name, texts, wanted in (
            ("As they are", sources, references),
            ("In capitals", [each.upper() for each in sources], references),
            ("In Title Case", [string.capwords(each) for each in sources], references),
            ("Six to a paragraph", grouped(sources, 6, " ".join), grouped(references, 6, " ".join)),
            ("Ten to a sentence", grouped(sources, 10, run_on), grouped(references, 10, " ".join)),
        ):
            found = (self.bare(texts), self.guarded(texts))
            alone, guarded = (score(each, wanted, self.language, meteor=False).chrf for each in found)
            print(f"| {name} | {alone:.1f} | {guarded:.1f} |", flush=True)

    def ordinary(self) -> None:
        """All of the validation set, whatever ``--rows`` says."""
        real, own = text_translator(self.translator, OPTIONS), dict[str, str]()

        def noting(sentences: Sequence[str], photos: Sequence[Record | None], whole_beam: bool) -> list[Outcome]:
            outcomes = real.model(sentences, photos, whole_beam)
            own.update(zip(sentences, best(outcomes), strict=True))
            return outcomes

        guarded = best(replace(real, model=noting).translate([Source(Cut(each)) for each in self.sources]))
        unseen = [each for each in self.sources if each not in own]  # the others need no second search
        own.update(zip(unseen, self.bare(unseen), strict=True))
        alone = [own[each] for each in self.sources]
        before, after = (score(each, self.references, self.language, meteor=False) for each in (alone, guarded))
        changed = [each for each in zip(self.sources, alone, guarded, strict=True) if each[1] != each[2]]
        print(f"{len(changed)} of {len(alone)} translations differ from the model's own.")
        print(f"Multi30k BLEU: {before.bleu_multi30k:.2f} by the model alone, {after.bleu_multi30k:.2f} here.")
        for lines in changed:
            print("", *lines, sep="\n  ")

    def cost(self) -> None:
        def echo(sentences: Sequence[str], photos: Sequence[Record | None], whole_beam: bool) -> list[Outcome]:
            return [[Version(each, 0.0)] for each in sentences]

        without_model = replace(text_translator(self.translator, SearchOptions()), model=echo)
        paragraph = " ".join(self.sources)
        for name, texts in (
            ("A caption", self.sources),
            ("A row of 2,000 characters", [paragraph[:2_000]] * 10),
            ("A row of 20,000 characters", [paragraph[:20_000]] * 10),
        ):
            times = []
            for _ in range(5):
                start = time.process_time()
                without_model.translate([Source(Cut(each)) for each in texts])
                times.append(time.process_time() - start)
            print(f"{name}: {min(times) / len(texts) * 1e6:,.0f} µs outside the model.")


def main() -> None:
    parts = ("forms", "kinds", "shapes", "ordinary", "cost")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--only", choices=parts, action="append")
    arguments = parser.parse_args()
    settings = Settings.load()
    translator = service.loaded_translator(settings, catalog.resolve(settings, arguments.model, "en", arguments.to))
    sources, references = (
        gzip.decompress((arguments.folder / f"data/task1/raw/val.{language}.gz").read_bytes()).decode().splitlines()
        for language in ("en", arguments.to)
    )
    bench = Bench(translator, arguments.to, sources, references, arguments.rows)
    for part in arguments.only or parts:
        getattr(bench, part)()
        print()


if __name__ == "__main__":
    main()
