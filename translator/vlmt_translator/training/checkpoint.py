"""Where an unfinished run stands, on disk."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from torch import Tensor

from vlmt_common.errors import VlmtError


@dataclass
class Checkpoint:
    step: int = 0
    seconds: float = 0.0
    trainer: dict[str, Any] = field(default_factory=dict)
    best_step: int = 0
    best_loss: float = float("inf")
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)  # a JSON line a step

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        if not path.exists():
            return cls()
        try:
            return cls(**torch.load(path, map_location="cpu", weights_only=True))
        except (RuntimeError, EOFError, OSError, UnpicklingError) as error:
            raise VlmtError(f"The checkpoint {path} is damaged: delete it to train from the start.") from error

    def save(self, path: Path) -> None:
        aside = path.with_suffix(".new")
        try:
            with aside.open("wb") as file:
                torch.save(vars(self), file)
                file.flush()
                os.fsync(file.fileno())
            aside.replace(path)
        except (OSError, RuntimeError) as error:
            aside.unlink(missing_ok=True)
            raise VlmtError(f"The checkpoint {path} could not be written: free some disk space and retry.") from error
