"""Printing what each kind of work did, the same for work done here and for a job."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from vlmt.cli.exit_status import exit_status
from vlmt.formats import FileLayout, write_translations
from vlmt.formats.choices import describe_choice
from vlmt.formats.writer import has_columns
from vlmt.localization.writing import LocalizeReport, write_files
from vlmt.memory.review_file import REVIEW_FILE
from vlmt.output_options import OutputOptions
from vlmt_common.files import refuse_overwriting
from vlmt_common.messages import FLAG_REASONS, IngestReport, TrainReport, Usage
from vlmt_common.pipelines.localize import LocalizeResult
from vlmt_common.pipelines.translate import Pairs

_MANY_FLAGGED = 20
_ERRORS_SHOWN = 20


def print_ingest(report: IngestReport, shown: OutputOptions) -> int:
    for failure in report.failed[: 0 if shown.as_json else None]:
        click.echo(f"{failure.image}: {failure.error}", err=True)
    summary = f"{report.stored} stored, {report.skipped} skipped, {len(report.failed)} failed"
    click.echo(report.model_dump_json() if shown.as_json else summary)
    return _ingest_status(report)


def print_training(report: TrainReport, shown: OutputOptions) -> int:
    if report.missing_photos:
        click.echo(f"{len(report.missing_photos)} rows were used without the photo that they name:", err=True)
    for line in [*(failure.error for failure in report.missing_photos[:_ERRORS_SHOWN]), *report.warnings]:
        click.echo(line, err=True)
    summary = (
        f"Model '{report.name}' is in {report.folder}. It learned from {report.rows} rows, "
        f"{report.rows_with_photo} with a photo; the validation loss is {report.valid_loss:.3f}, "
        f"at step {report.best_step} of {report.steps}."
    )
    click.echo(report.model_dump_json() if shown.as_json else summary)
    return _training_status(report)


def print_translations(pairs: Pairs, shown: OutputOptions) -> int:
    output = Path(shown.output) if shown.output else None
    refuse_overwriting(output, *shown.inputs)
    counts: Counter[str] = Counter()
    first: dict[str, int] = {}
    layout = shown.layout or FileLayout()
    tell_choices = layout.with_choices and not has_columns(layout, output)

    usage = Usage()

    def watched() -> Pairs:
        nonlocal usage
        for number, (row, translation) in enumerate(pairs, 1):
            usage = usage + translation.usage if translation.usage else usage
            counts.update([*translation.flags, *["done"] * (translation.score is not None)])
            for flag in translation.flags:
                first.setdefault(flag, number)
            if translation.error:
                counts["errors"] += 1
                if counts["errors"] <= _ERRORS_SHOWN:
                    click.echo(f"Row {number}: {translation.error}", err=True)
            yield row, translation
            for choice in (translation.choices or ()) if tell_choices else ():
                counts["choices"] += 1
                click.echo(f"Row {number}: {describe_choice(choice)}", err=True)

    failed = write_translations(layout, watched(), output)
    if tell_choices and not counts["choices"]:
        click.echo("No sense had to be chosen.", err=True)
    if counts["errors"] > _ERRORS_SHOWN:
        click.echo(f"{counts['errors']} rows have an error.", err=True)
    for flag, reason in FLAG_REASONS.items():
        if counts[flag] and flag != "no_photo":  # such a row has had its error
            others = f" and {counts[flag] - 1} more" if counts[flag] > 1 else ""
            click.echo(f"{reason.removesuffix('.')} (row {first[flag]}{others}).", err=True)
    if layout.with_engine or usage.requests:
        click.echo(f"The language model took {usage}.", err=True)
    return exit_status(counts["done"], failed)


def print_localization(result: LocalizeResult, shown: OutputOptions) -> int:
    report = write_files(result, shown.output, "command")
    for warning in report.warnings:
        click.echo(warning, err=True)
    for failure in report.failed[: 0 if shown.as_json else _ERRORS_SHOWN]:
        click.echo(f"{failure.item}: {failure.error}", err=True)
    if len(report.failed) > _ERRORS_SHOWN and not shown.as_json:
        click.echo(f"And {len(report.failed) - _ERRORS_SHOWN:,} more, which --json lists.", err=True)
    summary = (
        f"{report.translated} translated, {report.reused} reused, {report.corrected} corrected, "
        f"{report.review} to review, {len(report.failed)} failed"
    )
    if report.translated + report.reused + report.corrected:
        folder, share = Path(shown.output or result.work.output), math.floor(100 * report.approved)
        click.echo(f"The translations are in {folder}, and the sentences to check in its {REVIEW_FILE}.", err=True)
        click.echo(f"People have corrected or approved {share}% of the text so far.", err=True)
    if report.review >= max(_MANY_FLAGGED, (report.translated + report.reused) / 5) and report.translated:
        click.echo("Many flags come from a few words: 'vlmt terms' drafts a glossary of these files' own.", err=True)
    if report.usage:
        click.echo(f"The language model took {report.usage}.", err=True)
    as_json = report.model_dump_json(exclude={"warnings", "exports", "files", "approved"}, exclude_none=True)
    click.echo(as_json if shown.as_json else summary)
    return _localization_status(report)


def _localization_status(report: LocalizeReport) -> int:
    return exit_status(report.translated + report.reused + report.corrected, len(report.failed))


def _ingest_status(report: IngestReport) -> int:
    return exit_status(report.stored + report.skipped, len(report.failed))


def _training_status(report: TrainReport) -> int:
    return exit_status(1, len(report.missing_photos) + len(report.warnings))


def _translation_status(pairs: Pairs) -> int:
    """A row that went without its photo has both a translation and an error."""
    outcomes = {(each.score is not None, bool(each.error)) for _, each in pairs}
    return exit_status(any(done for done, _ in outcomes), any(failed for _, failed in outcomes))


class Printer(NamedTuple):
    write: Callable[[Any, OutputOptions], int]  # prints a pipeline's result, and returns the exit status
    exit_status: Callable[[Any], int]  # prints nothing


PRINTERS = {
    "ingest": Printer(print_ingest, _ingest_status),
    "translate": Printer(print_translations, _translation_status),
    "train": Printer(print_training, _training_status),
    "localize": Printer(print_localization, lambda result: _localization_status(write_files(result))),
}
