"""A model's int8 weights in a file that is mapped, so that they are quantised once and all processes share them."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import torch

from vlmt_common.compute import int8
from vlmt_common.compute.compiled import source_digests
from vlmt_common.files import atomic_file
from vlmt_common.value import fingerprint

KEPT_FILES = 8  # the most recently used

log = logging.getLogger("vlmt")


class WeightCache:
    """Without a folder it keeps nothing. ``source`` must change whenever the model's weights do."""

    def __init__(self, folder: Path | None = None, source: object = None) -> None:
        self._path = folder and folder / f"{fingerprint([source, int8.dense_kernel(), _code()])[:32]}.pt"
        self._layers = _read(self._path) if self._path else {}
        self.is_filled = bool(self._layers)

    def layer(self, name: str, quantise: Callable[[], int8.Arrays]) -> int8.Arrays:
        if not self.is_filled:
            self._layers[name] = quantise()
        return self._layers[name]

    def save(self) -> None:
        if self.is_filled or self._path is None:
            return
        tensors = {
            name: {key: torch.from_numpy(each) for key, each in arrays.items()} for name, arrays in self._layers.items()
        }
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(self._path) as file:
                torch.save(tensors, file)  # unlike safetensors, it aligns each tensor to a cache line
            for old in sorted(self._path.parent.glob("*.pt"), key=os.path.getmtime)[:-KEPT_FILES]:
                old.unlink(missing_ok=True)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as the latter
            log.warning("The int8 weights could not be cached, so the next start will be slow too: %s", error)


def _read(path: Path) -> dict[str, int8.Arrays]:
    try:
        with ZipFile(path) as archive:  # torch writes checksums, but does not check those of a file that it maps
            if archive.testzip() is not None:
                raise BadZipFile
        layers = torch.load(path, mmap=True, weights_only=True)
    except OSError:
        log.warning("Preparing the model's int8 weights. Later starts will be quicker.")
        return {}
    except Exception:  # a damaged zip or pickle raises nearly any type
        log.warning("The cached int8 weights in %s are damaged, and are prepared again.", path)
        return {}
    with suppress(OSError):
        os.utime(path)
    return {name: {key: each.numpy() for key, each in tensors.items()} for name, tensors in layers.items()}


def _code() -> list[str]:
    """Other code may read or lay out the weights differently, and the kernels check no index."""
    own = (Path(__file__).parents[1] / name for name in ("backbones", "modeling", "models", "optimized"))
    return [digest for folder in (Path(int8.__file__).parent, *own) for digest in source_digests(folder)]
