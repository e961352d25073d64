"""``vlmt reproduce``"""

import sys
from pathlib import Path
from typing import Any

import click

from vlmt.cli import options
from vlmt.cli.exit_status import ALL_DONE, PARTLY_DONE

_ERRORS_SHOWN = 20


@click.command()
@click.argument("folder", type=options.FOLDER)
@options.languages
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="Write here.")
@click.option("--backbone", help="A hub name, a folder or a fairseq archive.  [default: google-t5/t5-small]")
@click.option("--images", type=options.FOLDER, multiple=True, help="A folder of photos.  [default: those in FOLDER]")
@options.features
@click.option(
    "--recipe", default="default", show_default=True, metavar="default|paper", help="The optimiser and the budget."
)
@click.option("--config", type=options.FILE, help="A YAML or JSON file that changes them, for all trained rows.")
@click.option("--epochs", type=int, help="Every row gets the steps that the VLTransformer takes for these passes.")
@click.option("--max-steps", type=int, help="At most this many steps for each row.")
@click.option("--seeds", type=click.IntRange(1, 100), default=1, show_default=True, help="Runs of each trained row.")
@click.option("--beam", type=click.IntRange(1, 64), default=4, show_default=True, help="The beam's width.")
@click.option("--meteor/--no-meteor", default=True, help="METEOR needs Java.  [default: where it can be had]")
@click.option("--paraphrases", type=options.FILE, help="METEOR's table, such as paraphrase-de.gz.")
@options.hardware
@options.as_json
def reproduce(
    folder: Path,
    output: Path,
    images: tuple[Path, ...],
    seeds: int,
    beam: int,
    meteor: bool,
    paraphrases: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Train and score the rows of the paper's Table 1 on a Multi30k folder, and write table.md and table.json.

    All trained rows get the same optimiser and the same number of steps. After an interruption, the same command
    goes on from where it stopped.

    A higher --seeds trains only the new ones. Each run's output is in translations/, and its model stays in the home as
    table1-*. A line without a photo is used as text alone. --config may not change visual, masking or the photo
    settings.

    \b
    Example:
      vlmt reproduce multi30k/ --to de --images flickr30k/ --seeds 3 -o table1/
    """
    from vlmt import plans
    from vlmt.cli.progress import ProgressBar
    from vlmt.evaluation.quality import Scorer
    from vlmt.evaluation.reproduction import experiment, markdown, systems
    from vlmt_common.errors import VlmtError
    from vlmt_common.messages import SearchOptions
    from vlmt_common.settings import Settings

    settings = Settings.load(device=choices.pop("device"), precision=choices.pop("precision"))
    base = plans.base_model(settings, choices.pop("to"), choices.pop("source"), choices.pop("backbone"), None)
    if base.folder:
        raise VlmtError(f"'{base.name}' is a trained model: give --backbone a text-only one, such as {base.backbone}.")
    options.enter_runtime(base)
    budget = {key: value for key in ("epochs", "max_steps") if (value := choices.pop(key)) is not None}
    shared = systems.shared_recipe(choices.pop("recipe"), choices.pop("config"), budget)
    space = plans.train_work(settings, "table1", base, True, **choices).features
    assert space is not None
    scorer = Scorer(base.target_language, meteor, paraphrases)
    output.mkdir(parents=True, exist_ok=True)
    with ProgressBar("Reproducing") as bar:

        def show(title: str, done: int, total: int) -> None:
            bar.show(done, total, title)

        data = experiment.read_data(settings, folder, images, base, space, show)
        search = SearchOptions(beam=beam)
        results = experiment.Experiment(settings, base, space, data, shared, search, scorer, output, show).run(seeds)
    page = markdown.render(results)
    (output / "table.md").write_text(page, encoding="utf-8")
    (output / "table.json").write_text(results.model_dump_json(indent=1) + "\n", encoding="utf-8")
    click.echo(results.model_dump_json() if as_json else page.rstrip())
    if results.errors:
        click.echo(f"{len(results.errors)} lines were used without their photo:", err=True)
        click.echo("\n".join(results.errors[:_ERRORS_SHOWN]), err=True)
    sys.exit(PARTLY_DONE if results.errors else ALL_DONE)
