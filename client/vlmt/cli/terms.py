"""``vlmt terms``"""

from pathlib import Path
from typing import Any

import click

from vlmt.cli import options
from vlmt_common.errors import VlmtError


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@options.languages
@click.option("-o", "--output", required=True, type=options.NEW_FILE, help="A new .csv, .tsv or .xlsx file.")
@click.option("--top", type=click.IntRange(1, 20_000), default=1000, show_default=True, help="How many terms.")
@options.columns
@options.image_column
@options.images
@options.encoding
@options.model
@options.terms_file("--glossary", "Leave out the terms that this has already.")
@options.llm
@options.hardware
def terms(paths: tuple[Path, ...], output: Path, device: str | None, precision: str | None, **choices: Any) -> None:
    """Draft a glossary of the files' own terms, the most used first.

    Each has its count, an example, and today's translation as a suggestion. Write a better one in the language's
    column, or an x under "approved" to fix the suggestion. Other rows have no effect. With --llm, the language model
    fills the column in. Then give the file to 'vlmt localize' with --glossary.

    It reads English, up to 200,000 distinct sentences, and keeps the terms that are used most and that the model is
    least sure of. A file that exists is never overwritten.

    \b
    Example:
      vlmt terms products.csv --to de -o terms-de.csv
    """
    from vlmt.cli.progress import ProgressBar
    from vlmt.cli.run import client_for
    from vlmt.formats.glossary import write_draft
    from vlmt.localization.glossary_draft import draft_glossary
    from vlmt_common.settings import Settings

    if not choices["to"]:
        raise VlmtError("No target language was given: add --to, such as --to de.")
    if output.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        raise VlmtError(f"{output} cannot hold a glossary: give -o a .csv, .tsv or .xlsx file.")
    if output.exists():
        raise VlmtError(
            f"{output} exists, and may hold somebody's work: give -o a new file, and this one as --glossary."
        )
    del (
        choices["image_column"],
        choices["images"],
    )  # taken so that localize's command line serves, though no photo is read
    settings = Settings.load(device=device, precision=precision)
    client, excluded = client_for(settings, detach=False), filter(None, [choices["glossary"]])
    output.parent.mkdir(parents=True, exist_ok=True)
    with ProgressBar("Terms") as bar:
        found = draft_glossary(settings, lambda job: client.run(job, bar.update), paths, excluded=excluded, **choices)
    write_draft(output, choices["to"], found)
    filled = sum(bool(each.translation) for each in found)
    click.echo(f"{output}: {len(found):,} terms, {filled:,} filled in")
    if choices["llm"]:
        click.echo("The filled rows take effect as they are, so read them. The others got no usable answer.", err=True)
