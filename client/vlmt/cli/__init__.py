"""The command line. A command's module is imported only when it runs, so that every command starts quickly."""

import atexit
import gc
import importlib
import os
import sys
from typing import Any

import click

from vlmt.cli.exit_status import INTERRUPTED, NOTHING_DONE
from vlmt_common.errors import VlmtError

# Command: the module of this package that holds a click command of the same name.
_COMMANDS = {
    "demo": "demo",
    "ingest": "ingest",
    "store": "store",
    "dataset": "dataset",
    "train": "train",
    "translate": "translate",
    "localize": "localize",
    "terms": "terms",
    "memory": "memory",
    "score": "score",
    "evaluate": "evaluate",
    "explain": "explain",
    "reproduce": "reproduce",
    "models": "models",
    "up": "workers",
    "worker": "workers",
    "jobs": "jobs",
    "doctor": "doctor",
    "serve": "serve",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _COMMANDS.get(cmd_name)
        return getattr(importlib.import_module(f"vlmt.cli.{module}"), cmd_name) if module else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except VlmtError as error:
            message = error.worded("command")
        except BrokenPipeError:
            raise  # click ends quietly when a pipe's reader has left
        except OSError as error:
            where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
            message = f"{where}{error.strerror or error}."
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        click.echo(f"Error: {message}", err=True)
        sys.exit(NOTHING_DONE)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="vlmt")
def main() -> None:
    """Machine translation that looks at the photo.

    Exit status 0: all done. 1: some items failed, and the rest were done. 2: nothing could be done.
    """
    # Imports make many objects and little garbage, and searching them again and again slows the start and the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
