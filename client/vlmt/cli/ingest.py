"""``vlmt ingest``"""

import sys
from pathlib import Path
from typing import Any

import click

from vlmt.cli import options


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.features
@click.option("--replace", is_flag=True, help="Let an id that is already stored take other bytes.")
@options.hardware
@options.detach
@options.as_json
def ingest(
    paths: tuple[Path, ...], device: str | None, precision: str | None, detach: bool, as_json: bool, **choices: Any
) -> None:
    """Extract the regions of photos into the feature store.

    A photo's id is its path below the folder that you give. A second run extracts only what is new.

    A file whose path, size and time are unchanged is skipped unread. Links are followed, and hidden files and those
    without an image extension are passed over.

    \b
    Example:
      vlmt ingest photos/
    """
    from vlmt import plans
    from vlmt.cli.progress import ProgressBar
    from vlmt.cli.run import client_for, run
    from vlmt.output_options import OutputOptions
    from vlmt_common.errors import VlmtError
    from vlmt_common.pipelines.base import JobInput
    from vlmt_common.settings import Settings
    from vlmt_common.store.photo_files import find_photos

    settings = Settings.load(device=device, precision=precision)
    job = JobInput(plans.ingest_work(settings, **choices), find_photos(paths))
    if not (count := sum(1 for _ in find_photos(paths))):
        raise VlmtError(f"There is no image file in {', '.join(map(str, paths))}: check the folder.")
    client = client_for(settings, detach)
    sys.exit(run(client, job, OutputOptions(as_json=as_json), detach, ProgressBar("Photos", count)))
