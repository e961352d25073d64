"""Evaluating models on a caption file: scores and probes, with the right photo, a wrong one and none."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice

from vlmt.evaluation.model_under_test import Comparison, ModelUnderTest, OnProgress, wrong_rows
from vlmt.evaluation.probes import Probe, make_probes
from vlmt.evaluation.quality import Scorer
from vlmt.evaluation.rates import Rates
from vlmt.evaluation.report import Condition, ModelReport, Quality, Report, Scope
from vlmt.evaluation.word_lists import LANGUAGES, WORDS
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Row, TranslateWork
from vlmt_common.settings import Settings

MAX_ROWS = 10_000  # sacreBLEU holds all its resamples at once, about 80 kB a row


def evaluate_captions(
    settings: Settings,
    works: Sequence[TranslateWork],
    captions: Iterable[Row],
    scorer: Scorer | None,
    with_probes: bool = True,
    seed: int = 1,
    on_progress: OnProgress = lambda *_: None,
) -> Report:
    """The models share a language pair. Without ``scorer``, only the probes are run."""
    given = list(islice(captions, MAX_ROWS + 1))
    if len(given) > MAX_ROWS:
        raise VlmtError(f"The file has over {MAX_ROWS:,} rows, which is the limit to evaluate: give a sample of it.")
    rows, errors = [row for row in given if not row.error], [row.error for row in given if row.error]
    if not rows:
        raise VlmtError(f"No row has both a source and a target. {' '.join(errors[:1])}".strip())
    model, comparison = works[0].model, Comparison.of(settings, works, rows, on_progress)
    notes = [
        f"{work.model.name} ignores photos."
        for work in (each.work for each in comparison.models)
        if not work.model.features
    ]

    probes: list[Probe] = []
    if with_probes and (model.source_language != "en" or model.target_language not in LANGUAGES):
        pair = f"{model.source_language}-{model.target_language}"
        notes.append(f"No probes: there are word lists for en-de and en-fr, not for {pair}.")
    elif with_probes:
        for kind in WORDS:
            probes += (made := make_probes(kind, rows, comparison.photos, model.target_language, seed))
            if not made:
                notes.append(f"No {kind} probes: they need two captions with photos that name different {kind}s.")
    if scorer is None and not probes:
        raise VlmtError(" ".join(notes))
    if scorer and len(set(filter(None, comparison.photos))) < 2:
        notes.append("No wrong-photo scores: they need at least two photos.")

    qualities = _qualities(comparison, rows, scorer, seed) if scorer else [{} for _ in works]
    return Report(
        language=model.target_language,
        rows=len(rows),
        rows_with_photo=sum(map(bool, comparison.photos)),
        seed=seed,
        search=works[0].options,
        models=[_report(tested, each, probes) for tested, each in zip(comparison.models, qualities, strict=True)],
        notes=notes + (scorer.notes if scorer else []),
        errors=errors + comparison.errors,
    )


def _qualities(comparison: Comparison, rows: Sequence[Row], scorer: Scorer, seed: int) -> list[dict[Scope, Quality]]:
    sources, references = [row.source for row in rows], [row.target or "" for row in rows]
    shown = [index for index, photo in enumerate(comparison.photos) if photo]
    scopes: dict[Scope, Sequence[int]] = {"all": range(len(rows)), "with_photo": shown}
    right = [index if photo else None for index, photo in enumerate(comparison.photos)]
    conditions: dict[Condition, Sequence[int | None] | None] = {
        "right": right,
        "wrong": wrong_rows(comparison.photos, seed),
        "none": [None] * len(rows) if shown else None,
    }
    outputs = [
        {name: tested.translate(sources, photo_rows) for name, photo_rows in conditions.items() if photo_rows}
        for tested in comparison.models
    ]

    def quality(model: int, scope: Sequence[int]) -> Quality:
        def part(lines: Sequence[str]) -> list[str]:
            return [lines[index] for index in scope]

        first = part(outputs[0]["right"]) if model else None
        return scorer.quality({name: part(lines) for name, lines in outputs[model].items()}, first, part(references))

    return [{name: quality(model, scope) for name, scope in scopes.items() if scope} for model in range(len(outputs))]


def _report(tested: ModelUnderTest, quality: dict[Scope, Quality], probes: Sequence[Probe]) -> ModelReport:
    model = tested.work.model
    photo_rows = [row for probe in probes for row in (probe.row, probe.wrong_row, None)]
    translations = iter(tested.translate([probe.text for probe in probes for _ in range(3)], photo_rows))
    hits = {probe: [probe.recovered(next(translations), model.target_language) for _ in range(3)] for probe in probes}

    def rates(some: Iterable[Probe]) -> Rates:
        return Rates.of(*zip(*(hits[probe] for probe in some), strict=True))

    kinds, words = dict.fromkeys(probe.kind for probe in probes), {probe.word for probe in probes}
    return ModelReport(
        name=model.name,
        reads_photos=model.features is not None,
        quality=quality,
        trials={kind: rates(probe for probe in probes if probe.kind == kind) for kind in kinds},
        by_word={
            word.name: rates(probe for probe in probes if probe.word == word)
            for kind in kinds
            for word in WORDS[kind]
            if word in words
        },
    )
