"""``vlmt explain``"""

from pathlib import Path

import click

from vlmt.cli import options


@click.command()
@click.option("--text", required=True, help="The caption. <mask> stands for a word that the photo is to tell.")
@click.option("--image", metavar="PHOTO", help="Its photo: a file or a stored id.")
@click.option("-o", "--output", type=options.NEW_FILE, help="Draw the picture in this .png, .svg or .pdf file.")
@options.languages
@click.option("--model", help="A trained model's name or folder, or a backbone.  [default: chosen for the pair]")
@options.images
@click.option("--beam", type=int, help="The beam's width.  [default: 4]")
@click.option("--guidance", type=float, help="Above 1 leans harder on the photo, at twice the cost.  [default: 1]")
@options.hardware
@options.as_json
def explain(
    text: str,
    image: str | None,
    output: Path | None,
    to: str | None,
    source: str | None,
    model: str | None,
    images: tuple[Path, ...],
    beam: int | None,
    guidance: float | None,
    device: str | None,
    precision: str | None,
    as_json: bool,
) -> None:
    """Show where the decoder looked: the photo's regions beside its attention over words and regions.

    The text has at most 500 characters. The model is made to write its translation again from the whole text and all
    its regions, so the picture can differ from the search's own attention. 'whole scene' is a region that sums up the
    others.

    \b
    Example:
      vlmt explain --text "A <mask> runs on the beach." --image beach.jpg --to de -o attention.png
    """
    from vlmt import explanation, plans
    from vlmt.formats.choices import describe_choice
    from vlmt.plots import attention as attention_plot
    from vlmt.plots import figures
    from vlmt_common.errors import VlmtError
    from vlmt_common.settings import Settings

    settings = Settings.load(device=device, precision=precision)
    row = plans.single_row(text, image, [Path.cwd(), *images])
    if row.error:
        raise VlmtError(row.error)
    if output:
        figures.check_picture(output, Path(row.photo.path) if row.photo and row.photo.path else None)
    work = plans.translate_work(settings, to, source, model, beam=beam, guidance=guidance)
    options.enter_runtime(work.model)
    record = explanation.photo_record(settings, work.model, row)
    photo = explanation.photo_bytes(settings, work.model, row.photo) if output and row.photo else None
    if output and photo is None and image:
        click.echo(f"'{image}' has no file here, so its boxes are not drawn: add --images, or give the file.", err=True)
    found = explanation.explain(settings, work, text, record)
    if output:
        attention_plot.plot_explanation(found, photo, output)
    click.echo(found.model_dump_json() if as_json else found.translation)
    if not as_json:
        click.echo(f"{found.region_share:.1%} of the attention went to {len(found.regions)} regions.")
        for choice in found.choices:
            click.echo(describe_choice(choice))
