"""Contrastive pairs in CoMMuTE's layout: does the photo make the right one of two translations the likelier?

A tie does not count, as in CoMMuTE's own script. The wrong photo is that of the line on which the other translation is
correct. Two such lines are not independent, so the intervals are approximate.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vlmt.evaluation.model_under_test import Comparison, ModelUnderTest, OnProgress, wrong_rows
from vlmt.evaluation.rates import Rates
from vlmt.evaluation.report import ModelReport, Report
from vlmt.formats import MAX_ROW_CHARACTERS, photo_ref, read_lines
from vlmt_common.errors import VlmtError
from vlmt_common.messages import Row, TranslateWork
from vlmt_common.settings import Settings


@dataclass(frozen=True)
class Pair:
    row: Row  # its target is the correct translation
    incorrect: str


def read_pairs(
    folder: Path, source: str, target: str, images: Sequence[Path] = (), encoding: str | None = None
) -> list[Pair]:
    """Four files, line for line. Photos are looked for in ``images``, then in and beside ``folder``."""
    names = (f"src.{source}", f"correct.{target}", f"incorrect.{target}", "img.order")
    if absent := [name for name in names if not (folder / name).is_file()]:
        raise VlmtError(
            f"{folder} has no {absent[0]}: give a caption file, or a folder of pairs with {', '.join(names)}."
        )
    columns = [_lines(folder / name, encoding) for name in names]
    if len(set(map(len, columns))) > 1 or not columns[0]:
        counts = ", ".join(f"{name} {len(lines)}" for name, lines in zip(names, columns, strict=True))
        raise VlmtError(f"The files of {folder} need one line each for every pair, but have: {counts}.")
    places = (*images, folder / "images", folder.resolve().parent / "images", folder)
    return [
        Pair(Row(source=text, target=correct, photo=photo_ref(image, places)), incorrect)
        for text, correct, incorrect, image in zip(*columns, strict=True)
    ]


def _lines(path: Path, encoding: str | None) -> list[str]:
    lines = [unicodedata.normalize("NFC", line.strip()) for line in read_lines(path, encoding)]
    while lines and not lines[-1]:
        lines.pop()
    for number, line in enumerate(lines, 1):
        if not 0 < len(line) <= MAX_ROW_CHARACTERS:
            raise VlmtError(
                f"Line {number} of {path} is blank or over {MAX_ROW_CHARACTERS:,} characters: give one item a line."
            )
    return lines


def evaluate_pairs(
    settings: Settings,
    works: Sequence[TranslateWork],
    pairs: Sequence[Pair],
    seed: int = 1,
    on_progress: OnProgress = lambda *_: None,
) -> Report:
    """A pair whose photo cannot be used is left out."""
    if works[0].options.guidance != 1:
        raise VlmtError("--guidance steers the search, and pairs are scored without one: leave it out.")
    comparison = Comparison.of(settings, works, [pair.row for pair in pairs], on_progress)
    kept = [index for index, photo in enumerate(comparison.photos) if photo]
    wrong = wrong_rows(comparison.photos, seed)
    if wrong is None:
        raise VlmtError("The pairs have only one photo between them: give each meaning its own.")
    # The most telling wrong photo is the one that makes the other translation correct.
    making_correct = {(pairs[index].row.source, pairs[index].row.target): index for index in kept}
    for index in kept:
        partner = making_correct.get((pairs[index].row.source, pairs[index].incorrect), index)
        if comparison.photos[partner] != comparison.photos[index]:
            wrong[index] = partner

    def report(tested: ModelUnderTest) -> ModelReport:
        asked = [
            (pairs[index].row.source, photo, text or "")
            for index in kept
            for photo in (index, wrong[index], None)
            for text in (pairs[index].row.target, pairs[index].incorrect)
        ]
        scores = tested.log_probabilities(*zip(*asked, strict=True))
        won = [correct > incorrect for correct, incorrect in zip(scores[::2], scores[1::2], strict=True)]
        model, rates = tested.work.model, Rates.of(won[::3], won[1::3], won[2::3])
        return ModelReport(name=model.name, reads_photos=model.features is not None, trials={"contrastive": rates})

    return Report(
        language=works[0].model.target_language,
        rows=len(pairs),
        rows_with_photo=len(kept),
        seed=seed,
        search=None,
        models=[report(tested) for tested in comparison.models],
        notes=[
            f"{work.model.name} ignores photos."
            for work in (each.work for each in comparison.models)
            if not work.model.features
        ],
        errors=comparison.errors,
    )
