"""``vlmt store import`` and ``vlmt store export``."""

import sys
from pathlib import Path
from typing import Literal

import click

from vlmt.cli import options
from vlmt.cli.exit_status import exit_status
from vlmt.cli.progress import ProgressBar
from vlmt_common.settings import Settings

_PATH = click.Path(path_type=Path)


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=_PATH)
@click.option("--labels", type=_PATH, metavar="DIR", help="Folder with objects_vocab.txt and attributes_vocab.txt.")
@click.option(
    "--ids", multiple=True, type=options.FILE, metavar="FILE", help="Names a .npy file's rows, one id a line."
)
@click.option("--channels", type=click.Choice(["first", "last"]), help="The axis of a .npy grid that is the feature.")
@click.option("--name", help="Keeps this set in a store of its own.  [default: imported]")
@click.option("--regions", type=click.IntRange(1, 4096), help="Most regions to keep a photo.  [default: 36, or a grid]")
@click.option("--replace", is_flag=True, help="Give an id that is already stored its new features.")
@options.as_json
def import_features(
    files: tuple[Path, ...],
    labels: Path | None,
    ids: tuple[Path, ...],
    channels: Literal["first", "last"] | None,
    name: str | None,
    regions: int | None,
    replace: bool,
    as_json: bool,
) -> None:
    """Store published features.

    FILES are LXMERT or Anderson TSV, MILVLG .npz files or folders of them, or .npy arrays with --ids.
    After an interruption, run the same command again.

    Unpack archives first. An array is [photos, width], [photos, cells, width] or a square grid, and each cell becomes a
    region. Features of any width are stored as float16. Classes or attributes that are all zero count as absent.

    Files do not say which network made them, so give each published set its own --name. Those with the same name,
    width, fields, labels and region limit share a store.

    Ids lose an image extension: a caption's val/123.jpg finds val/123, or else 123. Anderson's MS COCO files have the
    bare number as the id. An npz file in a subfolder has that folder in its id.

    --regions keeps the most confident, or the first where there are no confidences. In a label list, line 1 is id 0,
    there is no background line, and a label ends at the first comma. --json gives stored, skipped and failed.

    A row is reported and left out if it is cut short, is over 64 MiB, differs in width or fields from the first rows,
    or has a label, box or value that is out of range.

    \b
    Example:
      vlmt store import train2014_obj36.tsv --labels 1600-400-20/
    """
    from vlmt import services
    from vlmt.cli.output import print_ingest
    from vlmt.output_options import OutputOptions

    with ProgressBar("Photos") as bar:
        found = services.FeatureFiles(files, ids, channels)
        done = services.import_features(
            Settings.load(), found, labels=labels, name=name, regions=regions, replace=replace, advance=bar.advance
        )
    space = done.space
    click.echo(
        f"Store {space.signature}: features {space.feature_width} wide, up to {space.max_regions} a photo.", err=True
    )
    if done.trimmed:
        click.echo(f"{done.trimmed} photos had over {space.max_regions} regions: --regions keeps more.", err=True)
    sys.exit(print_ingest(done.report, OutputOptions(as_json=as_json)))


@click.command()
@click.argument("file", type=_PATH)
@options.store
@click.option("--labels", type=_PATH, metavar="DIR", help="Also write the label lists, which an import needs.")
@click.option("--replace", is_flag=True, help="Write over FILE if it exists.")
def export(file: Path, store: str | None, labels: Path | None, replace: bool) -> None:
    """Write a store to FILE as LXMERT TSV.

    A field that the store lacks is written as zeros. Importing the file gives the same records, but a detector's store
    comes back as an imported one, which its models refuse. To move such a store, use 'vlmt store backup'.

    \b
    Example:
      vlmt store export features.tsv --labels lists/
    """
    from vlmt import services
    from vlmt_common.store.feature_store import named_store

    found = named_store(Settings.load(), store or "")
    with ProgressBar("Photos", len(found)) as bar:
        report = services.export_features(found, file, labels=labels, replace=replace, advance=bar.advance)
    for failure in report.failed:
        click.echo(f"{failure.image}: {failure.error}", err=True)
    click.echo(f"{report.stored} photos of store {found.name} written to {file}.")
    sys.exit(exit_status(report.stored, len(report.failed)))
