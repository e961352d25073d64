"""How good the default models' translations are, with the right photo, a wrong one and none. See docs/results.md."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.quality import cases
from benchmarks.quality.cases import Case
from vlmt import Caption, Client, score

PARTS = ("senses", "titles", "gender", "terms", "captions")
HEADER = "| Language | Test | Right photo | Wrong photo | No photo |\n|---|---|---|---|---|"
BACKBONE = "google-t5/t5-base"
PEOPLE = 36

Measure = Callable[[Sequence[Case], Sequence[str]], str]


@dataclass(frozen=True)
class Quality:
    client: Client
    shared: Path  # holds multi30k, senses and products
    language: str
    model: str | None
    outputs: Path | None  # a JSONL file that every translation is added to
    validation: bool  # the terms' and Multi30k's validation rows, for choosing settings
    llm: Mapping[str, str] | None = None  # the options of a language model, which then translates

    def rows(self, part: str) -> Iterator[str]:
        shared, language = self.shared, self.language
        if part == "senses":
            yield self._row("Right word for an ambiguous noun", cases.senses(shared / "senses", language), _share)
        elif part == "titles":
            yield self._row(
                "Luma titles: right kind, own name kept", cases.titles(shared / "products/luma", language), _share
            )
        elif part == "gender":
            names = {"woman": "Feminine for a woman", "man": "Masculine for a man", "text": "The text's gender wins"}
            for key, found in cases.gender(shared / "multi30k", language, PEOPLE).items():
                yield self._row(names[key], found, _share)
        elif part == "terms":
            found = cases.terms(shared / "products/terms/terms.tsv", language, "valid" if self.validation else "test")
            yield self._row(f"chrF on {len(found)} product terms", found, self._scorer("chrf"))
        else:
            found = cases.captions(shared / "multi30k", language, "val" if self.validation else "test_2016_flickr")
            bleu = self._scorer("bleu_multi30k")
            yield self._row(f"Multi30k BLEU, {len(found):,} rows", found, bleu)
            if self.llm:
                return
            bare = self.client.translate_many([case.source for case in found], to=language, model=BACKBONE)
            yield f"| {language} | The same for the backbone | | | {bleu(found, [each.text for each in bare])} |"

    def _row(self, name: str, found: Sequence[Case], measure: Measure) -> str:
        """A row without a photo is translated once, for all three columns."""
        wanted = [[(case.source, photo) for photo in (case.photo, case.wrong_photo, None)] for case in found]
        distinct = list(dict.fromkeys(pair for pairs in wanted for pair in pairs))
        options = {"model": self.model} if self.model else {"to": self.language}
        results = self.client.translate_many(
            [Caption(*pair) for pair in distinct], explain=True, **options, **self.llm or {}
        )
        if not self.llm and (failed := next((each.error for each in results if each.error), None)):
            raise RuntimeError(failed)
        done = dict(zip(distinct, results, strict=True))
        columns = [[done[pairs[column]].text for pairs in wanted] for column in range(3)]
        if self.outputs:
            with self.outputs.open("a", encoding="utf-8") as file:
                for case, *texts in zip(found, *columns, strict=True):
                    line = {"language": self.language, "test": name, "source": case.source, "photo": case.photo}
                    line |= {"texts": texts, "right": case.is_right and case.is_right(texts[0])}
                    line |= done[case.source, case.photo].model_dump(mode="json", include={"flags", "choices"})
                    print(json.dumps(line, ensure_ascii=False), file=file)
        if self.llm:
            stood_in = sum("llm_failed" in each.flags for each in results) / len(results)
            name += f", by {self.llm['llm_model']} (the built-in model stood in for {stood_in:.0%})"
        has_photos = any(case.photo for case in found)
        cells = [measure(found, texts) if has_photos or texts is columns[2] else "" for texts in columns]
        return f"| {self.language} | {name} | {' | '.join(cells)} |"

    def _scorer(self, name: str) -> Measure:
        return lambda found, texts: f"{getattr(score(texts, [c.reference for c in found], self.language), name):.1f}"


def _share(found: Sequence[Case], texts: Sequence[str]) -> str:
    right = sum(bool(case.is_right and case.is_right(text)) for case, text in zip(found, texts, strict=True))
    return f"{right / len(found):.0%} ({right} of {len(found)})"
