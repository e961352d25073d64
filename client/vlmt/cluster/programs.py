"""Which processes make up each kind of worker."""

import importlib.util
import os
import secrets
import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from vlmt_common.jobs.home import home_id
from vlmt_common.jobs.queues import extract_queue, model_queue, store_queue
from vlmt_common.settings import DETECTORS, RUNTIMES, Settings

# Every worker may use every core, so a lone one is as fast as it can be and results never depend on who else was
# busy. What makes such processes slow each other tenfold is OpenMP threads that spin while idle: these sleep soon.
_SHORT_SPIN = {"KMP_BLOCKTIME": "1", "GOMP_SPINCOUNT": "10000"}


@dataclass(frozen=True)
class Program:
    name: str
    command: tuple[str, ...]
    queues: tuple[str, ...] = ()
    on_demand: bool = False  # started when its queues have work, and allowed to end

    @property
    def role(self) -> str:
        return self.name.partition("@")[0]


def unique_name(role: str) -> str:
    return f"{role}@{socket.gethostname()}-{secrets.token_hex(3)}"


def environment_for(settings: Settings) -> dict[str, str]:
    values = {
        "VLMT_HOME": str(settings.home),
        "VLMT_BROKER_URL": settings.broker_url or "",
        "VLMT_DEVICE": settings.device,
        "VLMT_PRECISION": settings.precision,
        "VLMT_THREADS": str(settings.threads or ""),
        "PYTHONSAFEPATH": "1",  # a random.py in the user's folder must not become the worker's
    }
    # Another project's Celery settings would override ours.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    return {**_SHORT_SPIN, **inherited, **values}


def coordinator(settings: Settings) -> Program:
    return _program(
        "coordinator", sys.executable, "vlmt_common.jobs.broker.coordinator", [store_queue(home_id(settings))]
    )


def extractor(detectors: Sequence[str] = DETECTORS) -> Program:
    return _program("extractor", sys.executable, "vlmt_extractor.tasks", [extract_queue(name) for name in detectors])


def installed_detectors() -> list[str]:
    """A worker that took chunks of another would fail jobs that other hosts can do."""
    return [name for name in DETECTORS if name != "butd" or importlib.util.find_spec("detectron2")]


def translators(settings: Settings, runtimes: Sequence[str] = RUNTIMES) -> list[Program]:
    """For each runtime that this host can run, one process that translates and one that trains."""
    programs, home = [], home_id(settings)
    for runtime in runtimes:
        if python := sys.executable if runtime == "transformers" else fairseq_python():
            suffix, module = "" if runtime == "transformers" else f"-{runtime}", "vlmt_translator.tasks"
            programs += [
                _program(
                    f"translator{suffix}",
                    python,
                    module,
                    [model_queue("translate", runtime, home)],
                    runtime != "transformers",
                ),
                _program(f"trainer{suffix}", python, module, [model_queue("train", runtime, home)], True),
            ]
    return programs


def fairseq_python() -> str | None:
    return sys.executable if importlib.util.find_spec("fairseq") else os.environ.get("VLMT_FAIRSEQ_PYTHON")


def _program(role: str, python: str, module: str, queues: Sequence[str], on_demand: bool = False) -> Program:
    name = unique_name(role)
    return Program(name, (python, "-m", module, name, *queues), tuple(queues), on_demand)
