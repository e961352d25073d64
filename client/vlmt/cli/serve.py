"""``vlmt serve``"""

from functools import partial
from typing import Any

import click

from vlmt.cli import options


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=5000, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs an API key.")
@click.option(
    "--api-key",
    envvar="VLMT_API_KEY",
    show_envvar=True,
    metavar="KEY",
    help="Serve only those who send it. The variable, unlike this option, stays out of the process list.",
)
@click.option("--model", "models", multiple=True, help="Load this model or backbone, in place of the default ones.")
@click.option("--to", "targets", multiple=True, metavar="LANG", help="A target language to serve.  [default: de, fr]")
@options.llm
@options.hardware
def serve(
    port: int,
    host: str,
    api_key: str | None,
    models: tuple[str, ...],
    targets: tuple[str, ...],
    device: str | None,
    precision: str | None,
    **llm: Any,
) -> None:
    """Serve the HTTP API and the page until Ctrl-C.

    The API speaks LibreTranslate's protocol, with a photo added. Caption files become jobs, which the workers of
    'vlmt up' do if it is running, and otherwise this process.

    The models of --model and --to stay loaded. Any other that 'vlmt models' lists is loaded when a request names it,
    and the last three of those are kept. /openapi.json describes the routes.

    \b
    Examples:
      vlmt serve --port 5000
      VLMT_API_KEY=$(openssl rand -hex 16) vlmt serve --host 0.0.0.0 --model shop
    """
    from vlmt import plans
    from vlmt.llm_options import take_llm
    from vlmt.server import serve as server
    from vlmt.server.registry import ModelRegistry
    from vlmt_common.settings import Settings

    server.check_access(host, api_key)
    settings = Settings.load(device=device, precision=precision)
    registry = ModelRegistry.of(settings, models, targets, take_llm(llm))
    for model in registry.loaded:
        options.enter_runtime(model)
    for model in registry.loaded:
        plans.show_terms_once(settings, model)
    server.serve(registry, host, port, api_key, partial(click.echo, err=True))
