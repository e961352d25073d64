"""Whether a GPU can be used, and what it is good at. The caller passes torch in, which this package never imports."""

import logging
import os
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType

from filelock import BaseFileLock, FileLock, Timeout

from vlmt_common.compute.devices import choose_device
from vlmt_common.errors import VlmtError

log = logging.getLogger("vlmt")

_held: list[BaseFileLock] = []  # for as long as the process lives


@cache  # so that the warning comes once
def usable_device(requested: str, torch: ModuleType) -> str:
    """A GPU that cannot compute is refused if it was asked for. Otherwise it gives the CPU, with a warning."""
    device = choose_device(requested, 0 if requested == "cpu" else torch.cuda.device_count())
    if device == "cpu":
        return device
    # Under torchrun each process has its own GPU, and must not take memory on the first.
    if reason := why_unusable(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device == "cuda" else device, torch):
        if requested != "auto":
            raise VlmtError(
                f"Device '{requested}' cannot be used ({reason}): use --device cpu, or see docs/reference/install.md."
            )
        log.warning("The GPU cannot be used (%s), so the CPU computes: see docs/reference/install.md.", reason)
        return "cpu"
    # On H100 and later torch prefers cuDNN's attention, which plans afresh for each shape, and ours keep changing.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return device


def why_unusable(device: str, torch: ModuleType) -> str | None:
    """``device_count`` asks NVML, which also counts a card whose driver is too old, or which this build cannot run."""
    if not torch.cuda.is_available():
        return "CUDA does not start; the driver may be too old for this torch"
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:  # a torch without CUDA asserts
        return str(error).partition("\n")[0].rstrip(".")
    return None


def half_formats(device: str, torch: ModuleType, fits_float16: bool) -> list[str]:
    """The 16-bit formats worth using, the safer first. A GPU before Ampere only emulates bfloat16, slowly."""
    emulated = device.startswith("cuda") and not torch.cuda.is_bf16_supported(including_emulation=False)
    return ["bfloat16"] * (not emulated) + ["float16"] * fits_float16


def claim_gpu(folder: Path, gpus: int) -> str:
    """A GPU that the fewest live processes have claimed in this folder. The first, where others default to, is last."""
    folder.mkdir(parents=True, exist_ok=True)
    for slot in count():
        lock = FileLock(folder / f"{slot}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        _held.append(lock)
        break
    return f"cuda:{gpus - 1 - slot % gpus}"
