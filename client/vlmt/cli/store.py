"""``vlmt store``"""

import json
import sys
from pathlib import Path

import click

from vlmt.cli import options
from vlmt.cli.exit_status import PARTLY_DONE, exit_status
from vlmt.cli.store_import import export, import_features
from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings


@click.group(commands=[import_features, export])
def store() -> None:
    """Look into the feature stores, and keep them. No broker is needed.

    \b
    Example:
      vlmt store show beach.jpg --draw regions.png
    """


@store.command("list")
@options.store
def list_ids(store: str | None) -> None:
    """Print every image id, one a line.

    \b
    Example:
      vlmt store list | wc -l
    """
    from vlmt.stores import all_ids, chosen_stores

    sys.stdout.writelines(f"{image_id}\n" for image_id in all_ids(chosen_stores(Settings.load(), store)))


@store.command()
@click.argument("image_id", metavar="ID")
@options.store
@options.as_json
@click.option("--draw", type=options.NEW_FILE, help="Also save the photo with its confident boxes, as PNG or JPEG.")
@click.option("--image", type=options.FILE, help="The photo to draw on, if it has moved or was never ingested here.")
@click.option("--min-confidence", type=click.FloatRange(0, 1), help="Leave out less confident regions.")
def show(
    image_id: str, store: str | None, as_json: bool, draw: Path | None, image: Path | None, min_confidence: float | None
) -> None:
    """Print a photo's regions, best first.

    Without --store, the id is taken from the first store that has it: owl, siglip, detr, butd, then imports.

    \b
    Example:
      vlmt store show beach.jpg --draw regions.png
    """
    from vlmt.regions import describe_regions, draw_regions, find_image, stored_photo
    from vlmt_common.files import refuse_overwriting

    found, alias = find_image(Settings.load(), image_id, store)
    record = found.get(alias.digest).above(min_confidence or 0)
    regions = describe_regions(record, found.space)
    if draw:
        if draw.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
            raise VlmtError(f"{draw} names no picture format: end it in .png, .jpg or .webp.")
        refuse_overwriting(draw, image, alias.path)
        draw_regions(
            image.read_bytes() if image else stored_photo(alias), regions, 0.5 if min_confidence is None else 0
        ).save(draw)
    if as_json:
        facts = {"id": alias.id, "width": record.width, "height": record.height}
        click.echo(json.dumps(facts | {"regions": [region.as_json() for region in regions]}, ensure_ascii=False))
        return
    count = f"{len(regions)} region{'s' * (len(regions) != 1)}"
    click.echo(f"{alias.id}: {record.width} x {record.height}, {count}, in store {found.name}")
    for region in regions:
        confidence = "" if region.confidence is None else f"{region.confidence:.3f}"
        box = " ".join(f"{side:.3f}" for side in region.box or ())
        click.echo(f"{confidence:6} {region.label or '':18} {region.attribute or '':12} {box}".rstrip())


@store.command()
@options.store
@options.as_json
def info(store: str | None, as_json: bool) -> None:
    """Describe each store: its features, counts and size.

    \b
    Example:
      vlmt store info --json
    """
    import yaml

    from vlmt.stores import chosen_stores, store_facts

    facts = [store_facts(each) for each in chosen_stores(Settings.load(), store)]
    plain = yaml.safe_dump(facts, sort_keys=False, allow_unicode=True, width=120).rstrip() if facts else "No store yet."
    click.echo(json.dumps(facts) if as_json else plain)


@store.command()
@options.store
@click.option("--repair", is_flag=True, help="Drop damaged records, so that the next ingest extracts them again.")
def verify(store: str | None, repair: bool) -> None:
    """Check every record against its checksums, and that every id has a record.

    \b
    Example:
      vlmt store verify --repair
    """
    from vlmt.stores import chosen_stores, find_faults

    sound = True
    for each in chosen_stores(Settings.load(), store):
        faults = find_faults(each, repair)
        for fault in faults:
            click.echo(f"{fault.image}: {fault.error}")
        click.echo(f"{each.name}: {len(each)} ids, {each.record_count} records, {len(faults)} faults")
        sound = sound and not faults
    if not sound:
        click.echo(f"{'Ingest' if repair else 'Run with --repair, then ingest'} those photos again.", err=True)
        sys.exit(PARTLY_DONE)


@store.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.store
def backup(folder: Path, store: str | None) -> None:
    """Copy the stores to FOLDER/stores, even while they are being written. FOLDER then works as a VLMT_HOME.

    \b
    Example:
      vlmt store backup /mnt/backup/monday
    """
    from vlmt.stores import back_up, chosen_stores

    for copy in back_up(chosen_stores(Settings.load(), store), folder):
        click.echo(copy)


@store.command()
@click.argument("image_ids", metavar="ID...", nargs=-1, required=True)
@options.store
def remove(image_ids: tuple[str, ...], store: str | None) -> None:
    """Forget image ids, and the records that no other id names.

    \b
    Example:
      vlmt store remove beach.jpg old/1.jpg
    """
    from vlmt.stores import chosen_stores, remove_ids

    unknown = remove_ids(chosen_stores(Settings.load(), store), image_ids)
    for image_id in unknown:
        click.echo(f"There is no image '{image_id}': 'vlmt store list' shows the ids.", err=True)
    removed = len(set(image_ids)) - len(unknown)
    click.echo(f"{removed} removed")
    sys.exit(exit_status(removed, len(unknown)))


@store.command()
@options.store
def prune(store: str | None) -> None:
    """Delete the records that no id names, such as those of photos that came with a request to the server.

    \b
    Example:
      vlmt store prune
    """
    from vlmt.stores import prune_stores

    click.echo(f"{prune_stores(Settings.load(), store)} records removed")
