"""Options that several commands share, and what they need before they start."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vlmt_common.errors import VlmtError
from vlmt_common.settings import DETECTORS, PRECISIONS, Settings

if TYPE_CHECKING:
    from vlmt_common.messages import ModelRef

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def _unzipped(_context: click.Context, _option: click.Parameter, given: tuple[Path, ...]) -> tuple[Path, ...]:
    if all(path.is_dir() for path in given):
        return given
    from vlmt.plans import image_folders

    return tuple(image_folders(Settings.load(), given))


def _once(remedy: str) -> Callable[[click.Context, click.Parameter, tuple[Any, ...]], Any]:
    """click would keep the last value, and drop the others silently."""

    def only(_context: click.Context, option: click.Parameter, given: tuple[Any, ...]) -> Any:
        if len(set(given)) > 1:
            raise VlmtError(f"{option.opts[0]} is given {len(given)} times, and this command takes one: {remedy}.")
        return given[0] if given else None

    return only


_one_at_a_time = _once("'vlmt localize' translates several columns into several languages")
_one_table = _once("put their rows in one table, with a column for each language")


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
detach = click.option("--detach", is_flag=True, help="Print only the job's id, and leave it running. Needs a broker.")
store = click.option("--store", metavar="NAME", help="A feature store, by its name or the start of it.")
images = click.option(
    "--images",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    callback=_unzipped,
    help="A folder or zip that image names are relative to.",
)
hardware = _together(
    click.option(
        "--device", metavar="auto|cpu|cuda[:N]", help="Where to compute, when no worker does.  [default: auto]"
    ),
    click.option("--precision", type=click.Choice(PRECISIONS), help="float32 is the exact reference.  [default: auto]"),
)
source_language = click.option(
    "--from", "source", metavar="LANG", help="The source language.  [default: the model's, else en]"
)
languages = _together(
    click.option(
        "--to", metavar="LANG", multiple=True, callback=_one_at_a_time, help="The target language, such as de."
    ),
    source_language,
)
model = click.option("--model", help="A trained model's name or folder, or a backbone.  [default: chosen for the pair]")


def terms_file(name: str, purpose: str) -> Callable[[F], F]:
    return click.option(name, type=FILE, multiple=True, callback=_one_table, help=purpose)


glossary = terms_file("--glossary", "Terms to keep as they are, or with their fixed translations.")
lexicon = terms_file("--lexicon", "A table of your own senses, beside those of the shipped lexicon.")
phrasebook = terms_file("--phrasebook", "A table of whole sentences with their translations.")
formality = click.option(
    "--formality",
    type=click.Choice(["formal", "informal"], case_sensitive=False),
    help="Sie and vous, or du and tu.  [default: formal]",
)
no_gender = click.option(
    "--no-gender", "guess_gender", flag_value=False, default=True, help="Never guess a person's gender from the photo."
)
llm_server = _together(
    click.option("--llm", metavar="URL", help="Translate with the language model of this OpenAI-compatible server."),
    click.option("--llm-model", metavar="NAME", help="Its name there. Its key is VLMT_LLM_KEY."),
)
llm = _together(
    llm_server,
    click.option("--llm-for", type=click.Choice(["all", "flagged"]), help="Which sentences it gets.  [default: all]"),
    click.option("--llm-photos", is_flag=True, help="Send it the photos too, scaled down and without metadata."),
    click.option("--llm-requests", type=int, metavar="N", help="How many at once.  [default: 4]"),
    click.option("--llm-timeout", type=float, metavar="SECONDS", help="For one request.  [default: 120]"),
)
encoding = click.option("--encoding", help="The caption file's encoding.  [default: UTF-8]")
columns = click.option(
    "--column",
    "columns",
    metavar="HEADER",
    multiple=True,
    help="A table's column. Repeatable.  [default: the text of a shop's export, else source]",
)
image_column = click.option("--image-column", metavar="HEADER", help="The column of photos.  [default: image]")
features = _together(
    store,
    click.option("--detector", metavar="|".join(DETECTORS), help="The detector that makes the features."),
    click.option("--weights", type=FILE, help="The butd detector's checkpoint."),
    click.option("--labels", type=FOLDER, help="The folder of the butd detector's label lists."),
    click.option("--size", type=int, metavar="PIXELS", help="The size that the detector scales photos to."),
)
captions = _together(
    images,
    encoding,
    click.option(
        "--source-column",
        metavar="HEADER",
        multiple=True,
        callback=_one_at_a_time,
        help="The column of sentences.  [default: source]",
    ),
    image_column,
)


def enter_runtime(model: ModelRef) -> None:
    """Run this command again in the fairseq environment, if the model needs it and ``./run`` has named one."""
    lacking = model.runtime == "fairseq" and not importlib.util.find_spec("fairseq")
    if lacking and (python := os.environ.pop("VLMT_FAIRSEQ_PYTHON", None)):
        os.execvp(python, [python, "-m", "vlmt", *sys.argv[1:]])
