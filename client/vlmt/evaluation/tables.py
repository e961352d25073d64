"""A report as plain tables, which read the same on a terminal and in Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vlmt.evaluation.rates import Estimate
from vlmt.evaluation.report import Condition, Difference, Differences, Report, Scope, Trial

CONDITIONS: dict[Condition, str] = {"right": "right photo", "wrong": "wrong photo", "none": "no photo"}
TRIALS: dict[Trial, str] = {
    "noun": "Hidden noun recovered",
    "colour": "Hidden colour recovered",
    "contrastive": "Correct translation preferred",
}
_SCORES = {"bleu": "BLEU", "bleu_multi30k": "BLEU (Multi30k)", "chrf": "chrF", "meteor": "METEOR"}


def table(lines: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """The first line is the header. Columns after the first ``text_columns`` are set to the right."""
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (width - 1) + "-:"[index >= text_columns] for index, width in enumerate(widths)])
    sides = ["<" if index < text_columns else ">" for index in range(len(widths))]
    padded = (
        [f"{cell:{side}{width}}" for cell, side, width in zip(line, sides, widths, strict=True)] for line in cells
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def difference(found: Difference) -> str:
    return f"{found.points:+.2f} (p={found.p_value:.3f})"


def scopes(report: Report) -> dict[Scope, str]:
    """The sets of rows that differ, each with its title."""
    titles: dict[Scope, str] = {"all": f"All {report.rows:,} rows"}
    if 0 < report.rows_with_photo < report.rows:
        titles["with_photo"] = f"The {report.rows_with_photo:,} rows with a photo"
    return titles if report.models[0].quality else {}


def render(report: Report) -> str:
    parts = [f"{title}\n\n{table(list(_scores(report, scope)), 2)}" for scope, title in scopes(report).items()]
    for trial, rates in report.models[0].trials.items():
        parts.append(f"{TRIALS[trial]} in {rates.trials:,} trials: % (95% interval)\n\n{_rates(report, trial)}")
    return "\n\n".join(parts)


def _scores(report: Report, scope: Scope) -> Iterator[list[str]]:
    first = report.models[0]
    names = [name for name in _SCORES if getattr(first.quality[scope].scores["right"], name) is not None]

    def differences(found: Differences) -> list[str]:
        return [difference(found[name]) if name in found else "" for name in names]

    yield ["Model", "With", *(_SCORES[name] for name in names)]
    for model in report.models:
        quality, varies = model.quality[scope], model.reads_photos and report.rows_with_photo
        for condition, scores in list(quality.scores.items())[: None if varies else 1]:
            figures = ["" if (value := getattr(scores, name)) is None else f"{value:.2f}" for name in names]
            yield [model.name * (condition == "right"), CONDITIONS[condition if varies else "none"], *figures]
        for condition, found in quality.right_minus.items() if varies else ():
            yield ["", f"right - {condition}", *differences(found)]
        if quality.minus_first_model:
            yield ["", "this - first model", *differences(quality.minus_first_model)]


def _rates(report: Report, trial: Trial) -> str:
    def interval(found: Estimate, sign: str = "") -> str:
        return f"{found.value:{sign}.1f} ({found.low:.1f} to {found.high:.1f})"

    found = [model.trials[trial] for model in report.models]
    return table(
        [
            ["With", *(model.name for model in report.models)],
            *([title, *(interval(getattr(each, name)) for each in found)] for name, title in CONDITIONS.items()),
            ["right - wrong", *(interval(each.lead_over_wrong, "+") for each in found)],
            ["right - none", *(interval(each.lead_over_none, "+") for each in found)],
        ]
    )
