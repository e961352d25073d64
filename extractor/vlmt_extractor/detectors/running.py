"""How the detectors on transformers' networks use a CPU or a GPU."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image

from vlmt_common.compute.devices import choose_precision, cpu_flags
from vlmt_common.compute.gpus import usable_device
from vlmt_common.compute.threads import parallel_map
from vlmt_common.image import Picture
from vlmt_common.settings import Settings
from vlmt_common.store.record import Record


def hardware(settings: Settings) -> tuple[str, str]:
    """The device and the precision."""
    device = usable_device(settings.device, torch)
    on_a_cpu = ["bfloat16", "int8"] if "amx_bf16" in cpu_flags() else ["int8", "bfloat16"]  # our int8 has no use of AMX
    return device, choose_precision(settings.precision, device, ["float16", *on_a_cpu])


def in_passes(
    detect: Callable[[Sequence[Picture]], list[Record]], pictures: Sequence[Picture], device: torch.device
) -> list[Record]:
    """A CPU gains nothing from batches, and alone on one core a photo gets the same bits every time."""
    if device.type == "cuda":
        return detect(pictures)
    return parallel_map(lambda picture: detect([picture])[0], pictures, torch, torch.get_num_threads())


def pixels_of(images: Sequence[Image.Image], device: torch.device) -> torch.Tensor:
    """Images of one size as bytes [B, H, W, 3]."""
    width, height = images[0].size
    pixels = torch.empty(len(images), height, width, 3, dtype=torch.uint8, pin_memory=device.type == "cuda")
    np.stack([np.asarray(image) for image in images], out=pixels.numpy())
    return pixels.to(device, non_blocking=True)
