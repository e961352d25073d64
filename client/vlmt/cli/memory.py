"""``vlmt memory``."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

import click

from vlmt.cli import options
from vlmt_common.errors import VlmtError
from vlmt_common.settings import Settings

if TYPE_CHECKING:
    from vlmt_common.memory import Memory

_HISTORY = ("edit", "source_language", "target_language", "source", "text", "how", "state", "file", "place")
_language = click.option("--to", "language", metavar="LANG", help="Only this target language.")


@click.group()
def memory() -> None:
    """Keep the translation memory that 'vlmt localize' fills.

    Each of these commands first takes in the edits that no run has seen.

    \b
    Example:
      vlmt memory export shop.tmx
    """


@memory.command()
@options.as_json
def info(as_json: bool) -> None:
    """How many sentences it has, by language pair and model.

    \b
    Example:
      vlmt memory info
    """
    from vlmt.memory.upkeep import count_entries

    with _opened() as opened:
        counts = count_entries(opened)
    if as_json:
        click.echo(json.dumps([each.model_dump() for each in counts]))
        return
    for each in counts:
        click.echo(f"{each.source_language}-{each.target_language}  {each.texts:9,}  {each.model or '(corrections)'}")
    if not counts:
        click.echo("The memory is empty: 'vlmt localize' fills it.", err=True)


@memory.command()
@_language
@click.option("--text", help="Only those whose source or translation contains this, in this case.")
@options.as_json
def history(language: str | None, text: str | None, as_json: bool) -> None:
    """Every correction and approval, oldest first, each with the number that reverts it.

    One is 'replaced' when a correction under review has taken its place, and 'held' while it waits there for approval.

    \b
    Example:
      vlmt memory history --text "Machine wash"
    """
    from vlmt.memory import corrections

    with _opened() as opened:
        found = corrections.history(opened, language, text)
        for row in {(each.edit, each.source): each for each in found}.values():
            when = datetime.fromtimestamp(row.time).astimezone().isoformat(timespec="seconds")
            fields = {name: getattr(row, name) for name in _HISTORY} | {"time": when}
            state = f", {row.state}" * (row.state != "active")
            line = f"{row.edit}  {when[:16]}  {row.target_language}  {row.how}{state}  {row.file} {row.place}"
            line += f"\n  {shorten(row.source, 200)}\n  {shorten(row.text, 200)}"
            click.echo(json.dumps(fields, ensure_ascii=False) if as_json else line)


@memory.command()
@click.argument("number", type=int)
def revert(number: int) -> None:
    """Undo a correction or approval of 'vlmt memory history'. The next run writes what was there before it.

    \b
    Example:
      vlmt memory revert 12
    """
    from vlmt.memory import corrections

    with _opened() as opened:
        for source in dict.fromkeys(each.source for each in corrections.revert(opened, number)):
            click.echo(f"Reverted: {source}")


@memory.command()
@click.argument("file", type=options.NEW_FILE)
@_language
@click.option("--corrections", is_flag=True, help="Only what people wrote.")
def export(file: Path, language: str | None, corrections: bool) -> None:
    """Write the memory as TMX, for another home or a translator's tool.

    It is TMX 1.4, in which a model's units have creationid="MT!".

    \b
    Example:
      vlmt memory export shop.tmx --to de --corrections
    """
    from vlmt.memory.tmx import export_tmx
    from vlmt_common.files import atomic_file

    if file.suffix.lower() not in (".tmx", ".xml"):
        raise VlmtError(f"{file} would hold TMX: end its name in .tmx, or use 'vlmt memory captions' for a table.")
    if not file.absolute().parent.is_dir():
        raise VlmtError(f"The folder {file.parent} does not exist: make it, or write somewhere else.")
    with _opened() as opened, atomic_file(file) as output:
        count = export_tmx(opened, output, language, corrections)
    click.echo(f"{count} exported")


@memory.command("import")
@click.argument("file", type=options.FILE)
@click.option("--from", "source", metavar="LANG", help="The source language.  [default: the file's, else en]")
@options.as_json
def import_(file: Path, source: str | None, as_json: bool) -> None:
    """Add a TMX file's translations, which then win over any model.

    A unit is cut into sentences where both sides are cut alike. Of two, the one with the later date wins. Another
    tool's machine translations are skipped, and those of vlmt's own export stay a model's unless they were edited.

    \b
    Example:
      vlmt memory import agency.tmx
    """
    from vlmt.memory.tmx import import_tmx

    with _opened() as opened:
        report = import_tmx(opened, file, source)
    summary = f"{report.corrections} corrections, {report.translations} models' translations, {report.skipped} skipped"
    click.echo(report.model_dump_json() if as_json else summary)


@memory.command()
@_language
@click.option("--model", metavar="NAME", help="Only this model's, as 'vlmt memory info' names it.")
@click.option("--text", help="Only those whose source or translation contains this, in this case.")
@click.option("--corrections", is_flag=True, help="Forget people's corrections, in place of models' translations.")
@click.option("--all", "everything", is_flag=True, help="Needed where there is no --to, --model or --text.")
def forget(language: str | None, model: str | None, text: str | None, corrections: bool, everything: bool) -> None:
    """Delete entries, so that the next run translates their texts again.

    \b
    Examples:
      vlmt memory forget --to fr
      vlmt memory forget --corrections --text "Hoodie"
    """
    from vlmt.memory.upkeep import forget_entries

    if not (language or model or (text and text.strip()) or everything):
        raise VlmtError("Nothing was chosen to forget: give --to, --model or --text, or else --all.")
    if model and corrections:
        raise VlmtError("A correction belongs to no model: give --model or --corrections.")
    with _opened() as opened:
        click.echo(f"{forget_entries(opened, corrections, language, model, text)} forgotten")


@memory.command()
@click.argument("file", type=options.NEW_FILE)
@click.option("--to", "language", metavar="LANG", required=True, help="The target language.")
@click.option("--from", "source", metavar="LANG", default="en", show_default=True, help="The source language.")
def captions(file: Path, language: str, source: str) -> None:
    """Write the corrections with their photos as a caption file, to train on.

    \b
    Example:
      vlmt memory captions fixes.jsonl --to de
      vlmt train fixes.jsonl --valid val.jsonl --init shop --name shop-2
    """
    from vlmt.formats import write_captions
    from vlmt.memory.upkeep import correction_captions
    from vlmt_common.languages import language_code

    with _opened() as opened:
        if not (rows := list(correction_captions(opened, language_code(source), language))):
            raise VlmtError(f"The memory has no correction from '{source}' into '{language}': see 'vlmt memory info'.")
        write_captions(file, rows)
    click.echo(f"{len(rows)} written to {file}", err=True)


@contextmanager
def _opened() -> Iterator[Memory]:
    """With the edits that no run has seen yet."""
    from vlmt.memory.edits import take_all_edits
    from vlmt_common.memory import Memory

    with Memory(Settings.load()) as opened:
        take_all_edits(opened)
        yield opened
