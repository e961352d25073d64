"""``vlmt train``"""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from vlmt.cli import options

_SHORTCUTS = ("epochs", "max_steps", "seed")


@click.command()
@click.argument("file", metavar="TRAIN")
@click.option("--valid", required=True, metavar="FILE", help="Captions that choose the best checkpoint.")
@click.option("--name", required=True, help="What to call the model.")
@options.languages
@click.option("--backbone", help="A hub name, a folder or a fairseq archive.  [default: google-t5/t5-small]")
@click.option("--init", metavar="MODEL", help="Go on from this trained model.")
@click.option(
    "--recipe", default="default", show_default=True, metavar="default|paper", help="The settings to start from."
)
@click.option("--config", type=options.FILE, help="A YAML or JSON file of settings that change the recipe.")
@click.option("--epochs", type=int, help="Passes over the rows.")
@click.option("--max-steps", type=int, help="Stop after this many batches.")
@click.option("--seed", type=int, help="The seed of the weights, the order and the masks.")
@click.option("--text-only", is_flag=True, help="Ignore the photos.")
@options.captions
@click.option("--target-column", metavar="HEADER", help="The column of translations.  [default: target]")
@options.features
@click.option("--licence", metavar="TEXT", help="Terms of use, kept with the model and told at its first use.")
@click.option("--replace", is_flag=True, help="Replace a model of this name.")
@options.hardware
@options.detach
@options.as_json
def train(
    file: str,
    valid: str,
    name: str,
    device: str | None,
    precision: str | None,
    detach: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Fine-tune a model on captions with source, target and image columns.

    After an interruption, the same command resumes from the last checkpoint.

    It then gives the same weights as an unbroken run with the same precision and threads. A row whose photo cannot be
    had trains on its text, and one without a source or a target, or of over 512 tokens, is left out. Both are reported,
    with status 1. The rows are held in memory. With --init, the model keeps that one's visual settings, adapter shape
    and licence.

    \b
    Example:
      vlmt train train.jsonl --valid val.jsonl --to de --name shop
    """
    from vlmt import plans
    from vlmt.cli.progress import ProgressBar
    from vlmt.cli.run import client_for, run
    from vlmt.formats import open_captions
    from vlmt.output_options import OutputOptions
    from vlmt_common.pipelines.base import JobInput
    from vlmt_common.settings import Settings

    settings = Settings.load(device=device, precision=precision)
    base = plans.base_model(settings, *(choices.pop(key) for key in ("to", "source", "backbone", "init")))
    under_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    client = client_for(settings, detach, base, inline=under_torchrun and not detach)
    reading = {
        key: choices.pop(key) for key in ("images", "encoding", "source_column", "image_column", "target_column")
    }
    rows, valid_rows = (list(open_captions(path, need_target=True, **reading).rows) for path in (file, valid))
    overrides = {key: value for key in _SHORTCUTS if (value := choices.pop(key)) is not None}
    work = plans.train_work(settings, name, base, any(row.photo for row in rows), overrides=overrides, **choices)
    folders, valid_folders = (plans.photo_folders(path, reading["images"]) for path in (file, valid))
    job = JobInput(work, rows, valid_rows, folders, valid_photo_folders=valid_folders)
    if under_torchrun and not detach and os.environ["RANK"] != "0":
        client.run(job)
    else:
        bar = ProgressBar("Finding photos", len(rows) + len(valid_rows))
        sys.exit(run(client, job, OutputOptions(as_json=as_json), detach, bar))
