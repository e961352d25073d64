"""``vlmt store import`` and ``vlmt store export``."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings

if TYPE_CHECKING:
    from vlmt_common.work import Failure

_PATH = click.Path(path_type=Path)
_FAILURES_SHOWN = 20


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=_PATH)
@click.option("--labels", type=_PATH, metavar="DIR", help="Folder with objects_vocab.txt and attributes_vocab.txt.")
@click.option("--ids", multiple=True, type=_PATH, metavar="FILE", help="Names a .npy file's rows, one id a line.")
@click.option("--channels", type=click.Choice(["first", "last"]), help="The axis of a .npy grid that is the feature.")
@click.option("--name", default="imported", show_default=True, help="Keeps this set in a store of its own.")
@click.option("--regions", type=click.IntRange(1, 4096), help="Most regions to keep a photo.  [default: 36, or a grid]")
@click.option("--replace", is_flag=True, help="Give an id that is already stored its new features.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts and every failure as JSON.")
def import_features(
    files: tuple[Path, ...],
    labels: Path | None,
    ids: tuple[Path, ...],
    channels: Literal["first", "last"] | None,
    name: str,
    regions: int | None,
    replace: bool,
    as_json: bool,
) -> None:
    """Store published features.

    FILES are LXMERT or Anderson TSV, MILVLG .npz files or folders of them, or .npy arrays with --ids.
    After an interruption, run the same command again.
    """
    from vlmt import services

    with _counting("Importing", None) as advance:
        found = services.feature_files(files, ids, channels)
        done = services.import_features(Settings.load(), found, labels, name, regions, replace, advance)
    report, space = done.report, done.space
    counts = f"{report.stored} stored, {report.skipped} skipped, {len(report.failed)} failed"
    where = f"store {space.signature} (regions a photo: up to {space.max_regions}, {space.feature_width} wide)"
    click.echo(report.model_dump_json() if as_json else f"{counts} in {where}.")
    if done.trimmed:
        click.echo(f"{done.trimmed} photos had over {space.max_regions} regions: --regions keeps more.", err=True)
    _finish(report.failed, report.stored + report.skipped)


@click.command()
@click.argument("file", type=_PATH)
@click.option("--store", "store_name", metavar="NAME", help="The store, where there are several.")
@click.option("--labels", type=_PATH, metavar="DIR", help="Also write the label lists, which an import needs.")
@click.option("--replace", is_flag=True, help="Write over FILE if it exists.")
def export(file: Path, store_name: str | None, labels: Path | None, replace: bool) -> None:
    """Write a store to FILE as LXMERT TSV."""
    from vlmt import services
    from vlmt_common.store import named_store, store_names

    settings = Settings.load()
    names = store_names(settings)
    if not store_name and len(names) != 1:
        remedy = f"pass --store with one of {', '.join(names)}" if names else "ingest or import something first"
        raise VlmtError(f"{settings.home} has {len(names)} stores: {remedy}.")
    store = named_store(settings, store_name or names[0])
    with _counting("Exporting", len(store)) as advance:
        report = services.export_features(store, file, labels, replace, advance)
    click.echo(f"{report.stored} photos of store {store.name} written to {file}.")
    _finish(report.failed, report.stored)


@contextmanager
def _counting(doing: str, total: int | None) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (doing, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        yield partial(progress.advance, progress.add_task(doing, total=total))


def _finish(failed: Sequence["Failure"], done: int) -> None:
    for failure in failed[:_FAILURES_SHOWN]:
        click.echo(f"{failure.image[:80]!r}: {failure.error}", err=True)
    if len(failed) > _FAILURES_SHOWN:
        click.echo(f"{len(failed) - _FAILURES_SHOWN} more failed.", err=True)
    if failed:
        sys.exit(1 if done else 2)
