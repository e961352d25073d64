"""``vlmt localize``"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from vlmt.cli import options


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--to", metavar="LANG", multiple=True, required=True, help="A target language, such as de. Repeatable.")
@click.option("-o", "--output", metavar="DIR", required=True, type=Path, help="Files go to DIR/LANG/.")
@options.columns
@options.image_column
@options.images
@click.option("--download-photos", is_flag=True, help="Fetch the photos that are named by an http(s) address, once.")
@click.option("--allow-private-addresses", is_flag=True, help="Fetch them from this machine and its network too.")
@options.encoding
@options.source_language
@options.model
@options.glossary
@options.lexicon
@options.phrasebook
@options.formality
@options.no_gender
@options.llm
@click.option("--dry-run", is_flag=True, help="Only say how many sentences and characters a model would be sent.")
@options.hardware
@options.detach
@options.as_json
def localize(
    paths: tuple[Path, ...],
    device: str | None,
    precision: str | None,
    detach: bool,
    dry_run: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Write the same files with their text translated, doing only what changed since the last run.

    PATH is a table (.csv, .tsv, .xlsx, .jsonl), a document (.html, .md, .xlf, .po, .json, .txt), a photo, or a folder
    of them. A photo's own captions go into an XMP sidecar, and the photo is never changed.
    DIR/review.csv lists the sentences that are worth a look. Edit a translation there or in its file, and the next
    run uses it wherever the sentence stands. An x under "approved" keeps a right one as it is.

    In a folder, hidden files, links to folders, earlier outputs and files of other kinds are passed over. A text that
    fails keeps its source, and the next run tries it again. A killed run goes on where it stopped. A named photo that
    is missing is a failure, unless no photos were asked for and it is an address, a document's image or in a
    shop's export.

    The result counts texts, once for each language: "translated" by a model, "reused" from the memory, "corrected" by a
    person, and flagged or failed for "review". "failed" lists each "item" with its "error".

    \b
    Examples:
      vlmt localize shopify.csv --to de --to fr -o translated
      vlmt localize stock.xlsx --column Name --column Details --to de -o translated
      vlmt localize site/ --images photos.zip --to de -o translated
      vlmt localize shoot/ --to de --to fr -o translated
    """
    from vlmt.cli.progress import ProgressBar
    from vlmt.cli.run import client_for, follow, run
    from vlmt.localization.planning import count_pending, fetch_photos, localize_work, plan_job
    from vlmt.output_options import OutputOptions
    from vlmt_common.settings import Settings

    settings = Settings.load(device=device, precision=precision)
    work = localize_work(settings, paths, dry_run=dry_run, **choices)
    for export in filter(None, (file.export for file in work.files)):
        click.echo(export, err=True)
    if dry_run:
        for note in (*work.warnings, *work.without_model.values()):
            click.echo(note, err=True)
        sentences, characters = count_pending(settings, work)
        bound = "At most " if choices["llm_for"] == "flagged" else ""
        summary = f"{bound}{sentences:,} sentences of {characters:,} characters would be sent"
        click.echo(json.dumps({"sentences": sentences, "characters": characters}) if as_json else summary)
        return
    client = client_for(settings, detach, work.targets[0].work.model)
    with ProgressBar("Photos downloaded") as bar:
        fetch_photos(settings, work, bar.advance)
    for earlier in [] if detach else client.running(work):
        follow(earlier)
    job, count = plan_job(settings, work)
    sys.exit(
        run(client, job, OutputOptions(as_json=as_json, output=work.output), detach, ProgressBar("Sentences", count))
    )
