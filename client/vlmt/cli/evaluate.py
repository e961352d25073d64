"""``vlmt evaluate``"""

import sys
from pathlib import Path
from typing import Any

import click

from vlmt.cli import options
from vlmt.cli.exit_status import exit_status

_ERRORS_SHOWN = 20


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A model or a backbone. Repeat it to compare others with the first.  [default: chosen for the pair]",
)
@click.option("--against", multiple=True, metavar="MODEL", help="Another model to compare with the first.")
@options.languages
@options.captions
@click.option("--target-column", metavar="HEADER", help="The column of references.  [default: target]")
@click.option("--only", type=click.Choice(["scores", "probes"]), help="Leave out the other measure.")
@click.option("--beam", type=int, help="The beam's width.  [default: 4]")
@click.option("--guidance", type=float, help="Above 1 leans harder on the photo, at twice the cost.  [default: 1]")
@click.option("--seed", type=int, default=1, show_default=True, help="Chooses the wrong photos.")
@click.option("--meteor/--no-meteor", default=True, help="METEOR needs Java.  [default: where it can be had]")
@click.option("--paraphrases", type=options.FILE, help="METEOR's table, such as paraphrase-de.gz.")
@click.option("--plot", type=options.NEW_FILE, help="Draw the result in this .png, .svg or .pdf file.")
@options.hardware
@options.as_json
def evaluate(
    file: Path,
    models: tuple[str, ...],
    against: tuple[str, ...],
    to: str | None,
    source: str | None,
    only: str | None,
    beam: int | None,
    guidance: float | None,
    seed: int,
    meteor: bool,
    paraphrases: Path | None,
    plot: Path | None,
    device: str | None,
    precision: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Measure whether a model uses the photo: with the right one, a wrong one and none.

    FILE is a caption file with source, target and image columns. It gets BLEU, chrF and METEOR with a paired
    bootstrap, and probes that hide a noun or a colour. Or it is a folder of contrastive pairs in CoMMuTE's layout,
    whose photos are in --images, in an 'images' folder inside or beside it, or stored.

    It takes up to 10,000 rows. One that cannot be read is left out, and one whose photo cannot be used counts as having
    none. Both are reported, with status 1. SACREBLEU_SEED seeds the bootstrap's 1,000 resamples.

    \b
    Examples:
      vlmt evaluate test.jsonl --model shop --plot shop.png
      vlmt evaluate test.jsonl --model shop --against google-t5/t5-small
      vlmt evaluate CoMMuTE/en-de --to de --images CoMMuTE/images
    """
    from vlmt import plans
    from vlmt.cli.progress import ProgressBar
    from vlmt.evaluation import captions, contrastive, quality, tables
    from vlmt.formats import open_captions
    from vlmt.plots import figures
    from vlmt_common.settings import Settings

    settings = Settings.load(device=device, precision=precision)
    if plot:
        figures.check_picture(plot)
    first = plans.translate_work(settings, to, source, models[0] if models else None, beam=beam, guidance=guidance)
    source, to = first.model.source_language, first.model.target_language
    others = (*models[1:], *against)
    works = [
        first,
        *(plans.translate_work(settings, to, source, name, beam=beam, guidance=guidance) for name in others),
    ]
    for work in works:
        options.enter_runtime(work.model)
    with ProgressBar("Evaluating") as bar:

        def show(title: str, done: int, total: int) -> None:
            bar.show(done, total, title)

        if file.is_dir():
            pairs = contrastive.read_pairs(file, source, to, reading["images"], reading["encoding"])
            report = contrastive.evaluate_pairs(settings, works, pairs, seed, show)
        else:
            rows = open_captions(file, need_target=True, **reading).rows
            scorer = None if only == "probes" else quality.Scorer(to, meteor, paraphrases)
            report = captions.evaluate_captions(settings, works, rows, scorer, only != "scores", seed, show)
    click.echo(report.model_dump_json() if as_json else tables.render(report))
    for line in (*report.notes, *report.errors[:_ERRORS_SHOWN]):
        click.echo(line, err=True)
    if report.errors:
        click.echo(f"{len(report.errors)} rows were left out, or used without their photo.", err=True)
    if plot:
        figures.plot_report(report, plot)
    sys.exit(exit_status(report.rows, len(report.errors)))
