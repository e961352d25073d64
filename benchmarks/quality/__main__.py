"""``./run bench quality``"""

import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import click

from benchmarks.quality import HEADER, PARTS, Quality, contrastive, judged, photo
from vlmt import Client
from vlmt.cli import options

TEXT_PARTS = {"shops": judged.rows, "contrastive": contrastive.rows}


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, *photo.PARTS, *TEXT_PARTS]))
@click.option("--shared", type=Path, default="../shared", help="Holds coco, multi30k, senses, products and text.")
@click.option("--home", type=Path, help="Keep extracted features here for the next run.")
@click.option("--to", "languages", multiple=True, default=("de", "fr"))
@click.option("--model", help="In place of the default; {} stands for the language, as in starter-en-{}.")
@click.option("--outputs", type=Path, help="Add every translation to this JSONL file, to read them.")
@click.option("--validation", is_flag=True, help="Score the validation rows of the sets that have them.")
@options.llm_server
def main(
    parts: tuple[str, ...],
    shared: Path,
    home: Path | None,
    languages: tuple[str, ...],
    model: str | None,
    outputs: Path | None,
    validation: bool,
    **llm: str,
) -> None:
    """Print the quality tables, or only PARTS of them."""
    with tempfile.TemporaryDirectory() as scratch:
        client = Client(home or scratch)
        if wanted := [part for part in parts or photo.PARTS * (not llm["llm"]) if part in photo.PARTS]:
            click.echo(photo.HEADER)
            for name, result in (row for part in wanted for row in photo.rows(part, client, shared.resolve())):
                click.echo(f"| {name} | {result} |")
        if wanted := [part for part in parts or PARTS if part in PARTS]:
            click.echo(f"\n{HEADER}")
            for language in languages:
                quality = Quality(
                    client, shared.resolve(), language, model and model.format(language), outputs, validation
                )
                engines = [quality, replace(quality, llm=llm)] if llm["llm"] else [quality]
                for row in (row for part in wanted for each in engines for row in each.rows(part)):
                    click.echo(row)
        if wanted := [part for part in parts or TEXT_PARTS if part in TEXT_PARTS and not llm["llm"]]:
            click.echo("\n| Language | Test | Result |\n|---|---|---|")
            for language, part in product(languages, wanted):
                chosen = model and model.format(language)
                for name, result in TEXT_PARTS[part](client, shared.resolve(), language, chosen, validation):
                    click.echo(f"| {language} | {name} | {result} |")


if __name__ == "__main__":
    main(prog_name="./run bench quality")
