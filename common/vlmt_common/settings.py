"""Where vlmt keeps things and what it computes on. Read once at the edge and passed down."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import platformdirs

from vlmt_common.errors import VlmtError

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")
DETECTORS = ("owl", "siglip", "detr", "butd")  # the default first
RUNTIMES = ("transformers", "fairseq")
_NAME = re.compile(r"\w[\w.+-]{0,99}")


@dataclass(frozen=True)
class Settings:
    home: Path
    broker_url: str | None = field(default=None, repr=False)  # may hold a password
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise VlmtError(f"Unknown precision '{self.precision}': choose one of {', '.join(PRECISIONS)}.")
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise VlmtError(f"Unknown device '{self.device}': choose auto, cpu, cuda or cuda:N.")

    @classmethod
    def load(
        cls,
        home: str | os.PathLike[str] | None = None,
        broker_url: str | None = None,
        device: str | None = None,
        precision: str | None = None,
    ) -> Settings:
        """An argument wins over its ``VLMT_*`` variable, and the variable over the default."""
        threads = os.environ.get("VLMT_THREADS")
        if threads and not (threads.isdecimal() and int(threads) > 0):
            raise VlmtError(f"VLMT_THREADS is '{threads}': set it to a whole number above 0, or unset it.")
        folder = home or os.environ.get("VLMT_HOME") or platformdirs.user_data_dir("vlmt")
        return cls(
            home=Path(folder).expanduser().resolve(),
            broker_url=broker_url or os.environ.get("VLMT_BROKER_URL") or None,
            device=device or os.environ.get("VLMT_DEVICE") or "auto",
            precision=precision or os.environ.get("VLMT_PRECISION") or "auto",
            threads=int(threads) if threads else None,
        )

    def at_precision(self, precision: str) -> Settings:
        """A job's precision wins over that of the process that runs it."""
        return self if precision == "auto" else replace(self, precision=precision)

    @property
    def stores(self) -> Path:
        return self.home / "stores"

    @property
    def models(self) -> Path:
        return self.home / "models"

    @property
    def lexicon(self) -> Path:
        """The user's own senses, if there is such a file."""
        return self.home / "lexicon.tsv"

    @property
    def phrasebook(self) -> Path:
        """The user's own phrases, which every run takes."""
        return self.home / "phrasebook.tsv"

    @property
    def checkpoints(self) -> Path:
        return self.home / "checkpoints"

    @property
    def cache(self) -> Path:
        """For what can be computed again."""
        return self.home / "cache"

    @property
    def jobs(self) -> Path:
        return self.home / "jobs"


def is_name(name: str) -> bool:
    """Whether ``name`` can be one folder inside the home, and so cannot lead out of it."""
    return _NAME.fullmatch(name) is not None


def checked_name(name: str, kind: str) -> str:
    if not is_name(name):
        raise VlmtError(f"'{name}' cannot name a {kind}: use up to 100 letters, digits and ._+- and no leading dot.")
    return name
