"""``vlmt demo``"""

from __future__ import annotations

import json
import shlex
from contextlib import ExitStack
from pathlib import Path

import click

from vlmt.cli import main
from vlmt_common.errors import VlmtError

_MODEL = "vlmt-demo"
# Sentences that leave something open, and the photos to try each with.
_OPEN = {"The teacher is smiling.": ("woman", "man"), "I like this bike.": ("motorcycle", None)}


@click.command()
@click.option(
    "-o",
    "--output",
    "folder",
    default="vlmt-demo",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to leave the photos, captions and pictures.",
)
def demo(folder: Path) -> None:
    """Show the photo picking the word, then train briefly and score, showing each command.

    Its photos and its model stay in the home.

    \b
    Example:
      vlmt demo
    """
    from vlmt.cli.samples import photo_id, write_samples
    from vlmt.cluster import running_cluster
    from vlmt.cluster.redis import find_redis_server
    from vlmt_common.jobs.client import connect
    from vlmt_common.settings import Settings

    settings = Settings.load()
    write_samples(folder)
    with ExitStack() as started:
        if not connect(settings):
            try:
                find_redis_server()
            except VlmtError as error:
                click.echo(f"The demo runs in-process, without a broker. {error}", err=True)
            else:
                click.echo("Starting Redis and the two workers, as 'vlmt up' does.", err=True)
                started.enter_context(running_cluster(settings))

        _run("ingest", folder / "photos")
        click.echo("\nOne sentence, and what the photo makes of it:")
        for sentence, subjects in _OPEN.items():
            for subject in subjects:
                image = ("--image", photo_id(subject), "--explain") if subject else ()
                _run("translate", "--text", sentence, *image, "--to", "de")
        _run("store", "show", photo_id("coffee"), "--draw", folder / "regions.png", "--min-confidence", "0.5")
        captions = folder / "train.jsonl", "--valid", folder / "valid.jsonl"
        _run("train", *captions, "--init", "default-en-de", "--name", _MODEL, "--epochs", "1", "--replace")
        _run("translate", folder / "test.jsonl", "--model", _MODEL, "-o", folder / "translated.jsonl")
        rows = [json.loads(line) for line in (folder / "translated.jsonl").read_bytes().splitlines()]
        for row in rows:
            click.echo(f"{row['source']}\n  -> {row['translation']}")
        (folder / "translated.de").write_text("".join(f"{row['translation']}\n" for row in rows), encoding="utf-8")
        _run("score", folder / "translated.de", folder / "test.de", "--lang", "de")
        click.echo("Six sentences that no model trained on show how to score, not how good it is: see docs/results.md.")
    click.echo(f"\nThe regions of one photo are drawn in {folder / 'regions.png'}.")


def _run(*words: str | Path) -> None:
    arguments = [str(word) for word in words]
    click.secho(f"\n$ vlmt {shlex.join(arguments)}", bold=True)
    try:
        main(arguments, prog_name="vlmt", standalone_mode=False)
    except SystemExit as ending:
        if ending.code:
            raise
