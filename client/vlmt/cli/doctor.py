"""``vlmt doctor``."""

import json
import sys
from dataclasses import asdict
from itertools import chain
from typing import Any

import click

from vlmt.cli import options
from vlmt.cli.exit_status import ALL_DONE, PARTLY_DONE


@click.command()
@options.llm_server
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def doctor(as_json: bool, **llm: Any) -> None:
    """Report the devices, broker, workers, jobs, stores and models. Exit status 1 if any needs attention.

    With --llm, it sends that server one short request.

    \b
    Example:
      vlmt doctor
    """
    from vlmt.cluster.health import examine, examine_llm
    from vlmt.llm_options import take_llm
    from vlmt_common.settings import Settings

    findings = []
    for finding in chain(examine(Settings.load()), examine_llm(take_llm(llm))):
        findings.append(finding)
        if not as_json:
            click.echo(f"{'ok' if finding.ok else 'PROBLEM':8}{finding.topic:9}{finding.text}")
    if as_json:
        click.echo(json.dumps([asdict(finding) for finding in findings]))
    sys.exit(ALL_DONE if all(finding.ok for finding in findings) else PARTLY_DONE)
