"""``vlmt translate``"""

import sys
from pathlib import Path
from typing import Any

import click

from vlmt.cli import options


def _senses(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    if not all(word.strip() and equals for word, equals, _ in pairs):
        raise click.BadParameter('write it as WORD=NAME, such as --sense "bat=baseball bat".')
    return {word.strip(): name for word, _, name in pairs}


@click.command()
@click.argument("file", required=False)
@click.option("--text", help="One caption to translate, in place of a file.")
@click.option("--image", metavar="PHOTO", help="The photo of --text: a file or a stored id.")
@options.languages
@options.model
@click.option("-o", "--output", type=options.NEW_FILE, help="Write here, in the format that the extension names.")
@options.captions
@options.glossary
@options.lexicon
@click.option(
    "--sense",
    "senses",
    multiple=True,
    metavar="WORD=NAME",
    callback=_senses,
    help="Give a word this sense, whatever the photo. WORD#2 is its second occurrence alone. Repeatable.",
)
@options.phrasebook
@options.formality
@options.no_gender
@click.option("--explain", is_flag=True, help="Tell each word's sense, its rivals, how sure it is, and what decided.")
@click.option("--beam", type=int, help="The beam's width.  [default: 4]")
@click.option("--alternatives", type=int, help="How many other translations to give as well.")
@click.option("--length-penalty", type=float, help="Above 1 favours longer translations.  [default: 1]")
@click.option("--guidance", type=float, help="Above 1 leans harder on the photo, at twice the cost.  [default: 1]")
@options.store
@click.option("--detector", help="Extract new photos with this detector, which must suit the model.")
@options.llm
@options.hardware
@options.detach
@click.option("--json", "as_json", is_flag=True, help="Print plain text's translations as JSONL, with their scores.")
def translate(
    file: str | None,
    text: str | None,
    image: str | None,
    output: Path | None,
    device: str | None,
    precision: str | None,
    detach: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Translate a caption file (- is standard input), or one caption.

    FILE is a table (.jsonl, .csv, .tsv, .xlsx) with a source column and perhaps an image column, a document (.html,
    .md, .xlf, .po, .json), or plain text (.txt) with a sentence a line. <mask> in a caption stands for a word that the
    photo is to tell.

    With --guidance G, the search follows without + G * (with - without), in log-probabilities with and without the
    photo. A model that picks no senses, such as a starter, refuses --sense and --lexicon.

    \b
    Examples:
      vlmt translate --text "A <mask> runs on the beach." --image beach.jpg --to de
      vlmt translate --text "A bat on the grass." --image bat.jpg --to de --explain
      vlmt translate captions.xlsx --images photos/ --to fr -o translated.xlsx
    """
    from vlmt import plans
    from vlmt.cli.progress import ProgressBar
    from vlmt.cli.run import client_for, run
    from vlmt.formats import FileLayout, check_output, open_captions, open_document
    from vlmt.formats.survey import check_source_language, named_source_language
    from vlmt.output_options import OutputOptions
    from vlmt_common.errors import VlmtError
    from vlmt_common.files import refuse_overwriting
    from vlmt_common.pipelines.base import JobInput
    from vlmt_common.settings import Settings

    if (file is None) == (text is None):
        raise VlmtError("Give either a caption file or --text.")
    if image and file:
        raise VlmtError("--image goes with --text: a caption file names its photos in an image column.")
    settings = Settings.load(device=device, precision=precision)
    reading = {key: choices.pop(key) for key in ("images", "encoding", "source_column", "image_column")}
    if file and not (choices["source"] or choices["model"]):
        choices["source"] = named_source_language([file], reading["encoding"])
    work = plans.translate_work(settings, encoding=reading["encoding"], **choices)
    client = client_for(settings, detach, work.model)
    if file:
        check_source_language(open_document(file, encoding=reading["encoding"]), work.model.source_language)
        captions = open_captions(file, into=work.model.language, **reading)
        layout, rows, read = captions.layout, captions.rows, None if file == "-" else file
    else:
        row = plans.single_row(text or "", image, [Path.cwd(), *reading["images"]])
        layout, rows, read = FileLayout(), iter([row]), row.photo.path if row.photo else None
    if not (layout.is_table or (layout.original and output)) and (as_json or work.options.alternatives):
        layout = FileLayout(format="jsonl", columns=("source",))
        rows = (row.model_copy(update={"cells": {"source": row.source}}) for row in rows)
    layout = layout.model_copy(update={"with_choices": work.options.explain, "with_engine": bool(work.llm)})
    check_output(layout, output)
    files_read = [
        each
        for each in (
            read,
            choices["glossary"],
            choices["lexicon"],
            choices["phrasebook"],
            settings.lexicon,
            settings.phrasebook,
        )
        if each
    ]
    refuse_overwriting(output, *files_read)
    inputs = tuple(plans.absolute(files_read))
    target = str(output.absolute()) if output and output != Path("-") else None
    job = JobInput(work, rows, photo_folders=plans.photo_folders(file or ".", reading["images"]))
    # A bar would be drawn across results that go to the same terminal.
    bar = ProgressBar("Rows", hidden=not output and sys.stdout.isatty())
    sys.exit(run(client, job, OutputOptions(layout=layout, output=target, inputs=inputs), detach, bar))
