"""Shops' running text and care instructions, by a model's blind verdicts on each translation. See docs/results.md.

judged.tsv has the verdicts by a hash of source and translation, so a translation that has changed since is unjudged.
"""

from __future__ import annotations

import csv
import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from benchmarks.quality import cases
from benchmarks.quality.natural import share
from vlmt import Client, Translation, plans
from vlmt.formats import read_glossary
from vlmt.localization.glossary_draft import drafted
from vlmt_common.text.glossary import Glossary
from vlmt_common.value import fingerprint

HERE = Path(__file__).parent
_EACH, _INSTRUCTIONS, _OFTEN = 50, 100, 5


def catalogues(shared: Path) -> dict[str, list[str]]:
    """Each one's sentences, with their repeats."""
    products = cases.luma(shared / "products/luma")
    parts = (
        part
        for each in products
        for part in re.split(r"<[^>]*>|(?<=[.!?]) (?=[A-Z])", html.unescape(each["description"]))
    )
    found = {"luma": [" ".join(part.strip("•\xa0 \r\n").split()) for part in parts]}
    for name in ("electronics", "furniture"):
        found[name] = [row["en"] for row in cases.table(shared / f"text/evaluate/{name}.tsv")]
    return found


def sentences(shared: Path, validation: bool) -> list[str]:
    drawn = []
    for own in catalogues(shared).values():
        distinct = sorted({each for each in own if " " in each})
        drawn += Random(24).sample(distinct, 2 * _EACH)[validation::2]
    return drawn


def instructions(validation: bool) -> list[str]:
    lines = (HERE / "instructions.en").read_text(encoding="utf-8").splitlines()
    return lines[_INSTRUCTIONS:] if validation else lines[:_INSTRUCTIONS]


def own_terms(language: str, validation: bool) -> dict[str, str]:
    return read_glossary(HERE / f"own-terms-{'validation' if validation else 'test'}.tsv", language=language)


def key(source: str, translation: str) -> str:
    return fingerprint([source, translation])[:10]


def verdicts(sources: Sequence[str], translations: Sequence[Translation]) -> list[str | None]:
    """Each is "publishable", "editable" or "wrong"."""
    with (HERE / "judged.tsv").open(encoding="utf-8") as file:
        known = dict(csv.reader(file, delimiter="\t"))
    return [known.get(key(source, each.text)) for source, each in zip(sources, translations, strict=True)]


def rows(client: Client, shared: Path, language: str, model: str | None, validation: bool) -> Iterator[tuple[str, str]]:
    def translated(sources: list[str], **more: dict[str, str]) -> list[Translation]:
        return client.translate_many(sources, to=language, model=model, **more)

    sources, terms = sentences(shared, validation), own_terms(language, validation)
    plain = translated(sources)
    for name, found in (("with no glossary", plain), ("with their own terms", translated(sources, glossary=terms))):
        counts = Counter(filter(None, verdicts(sources, found)))
        shares = (share(counts[each], counts.total()) for each in ("publishable", "wrong"))
        yield f"Shops' sentences {name}: publishable; wrong", "; ".join(shares)
    judged = list(zip(sources, plain, verdicts(sources, plain), strict=True))
    marks = ([bool(each.flags) for _, each, its in judged if its == verdict] for verdict in ("wrong", "publishable"))
    yield (
        "Flagged with no glossary: wrong ones; publishable ones",
        "; ".join(share(sum(each), len(each)) for each in marks),
    )
    wrong = {source for source, _, verdict in judged if verdict == "wrong"}
    yield (
        "The wrong ones' frequent terms that `vlmt terms` lists",
        _recall(client, shared, language, model, wrong, terms),
    )
    found = translated(care := instructions(validation))
    missed = [
        its == "wrong" and not each.flags
        for each, its in zip(found, verdicts(care, found), strict=True)
        if its or each.flags
    ]
    yield "Care and safety sentences that are wrong and not flagged", share(sum(missed), len(missed))
    yield "Those that are flagged", share(sum(bool(each.flags) for each in found), len(found))


def _recall(
    client: Client, shared: Path, language: str, model: str | None, wrong: set[str], terms: dict[str, str]
) -> str:
    """Of the terms that their catalogue uses five times or more."""
    work, listed = plans.translate_work(client.settings, language, model=model), []
    for own in catalogues(shared).values():
        draft = {_bare(each.source) for each in drafted(Counter(own), work, client.run)}
        for term, fixed in terms.items():
            glossary = Glossary([(term, fixed)], inflected=True)
            uses = [each for each in own if any(glossary.find(each))]
            if len(uses) >= _OFTEN and wrong.intersection(uses):
                listed.append(_bare(term) in draft)
    return share(sum(listed), len(listed))


def _bare(term: str) -> str:
    return term.lower().removeprefix("to ").replace("-", " ").removesuffix("s")
