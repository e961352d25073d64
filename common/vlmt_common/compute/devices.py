"""Which device and number format to compute in."""

import logging
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from vlmt_common.errors import VlmtError

log = logging.getLogger("vlmt")

# The instructions that multiply each low-precision format directly.
_CPU_FLAGS = {
    "int8": {"avx512_vnni", "avx_vnni", "amx_int8"},
    "bfloat16": {"avx512_bf16", "amx_bf16"},
}
# Those of them that oneDNN still uses at each value of ONEDNN_MAX_CPU_ISA. Higher values leave it all.
_WITHIN_ISA: dict[str, set[str]] = {
    **{name: set() for name in ("SSE41", "AVX", "AVX2", "AVX512_CORE")},
    **{name: {"avx_vnni"} for name in ("AVX2_VNNI", "AVX2_VNNI_2")},
    "AVX512_CORE_VNNI": {"avx512_vnni"},
    "AVX512_CORE_BF16": {"avx512_vnni", "avx512_bf16"},
    **{name: {"avx_vnni", "avx512_vnni", "avx512_bf16"} for name in ("AVX512_CORE_FP16", "AVX10_1_512")},
}


@cache
def cpu_flags() -> frozenset[str]:
    info = Path("/proc/cpuinfo")
    return within_max_isa(frozenset(info.read_text().split("\n\n")[0].split()) if info.exists() else frozenset())


def within_max_isa(flags: frozenset[str]) -> frozenset[str]:
    """Less what oneDNN was told not to use. Kept from VNNI, it would overflow on weights that were made for it."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    optional = _CPU_FLAGS["int8"] | _CPU_FLAGS["bfloat16"]
    return flags - (optional - _WITHIN_ISA.get(limit.upper(), optional))


def choose_device(requested: str, gpus: int) -> str:
    if requested == "auto":
        return "cuda" if gpus else "cpu"
    if requested != "cpu" and int(requested.partition(":")[2] or 0) >= gpus:
        raise VlmtError(f"Device '{requested}' was asked for, but torch sees {gpus} GPUs: use --device cpu or auto.")
    return requested


def choose_precision(requested: str, device: str, offered: Collection[str]) -> str:
    """As ``usable_precision``, with a warning if that is not the one asked for."""
    if requested not in ("auto", chosen := usable_precision(requested, device, offered)):
        log.warning("This model cannot compute in %s on %s, so it uses %s.", requested, device, chosen)
    return chosen


def usable_precision(requested: str, device: str, offered: Collection[str]) -> str:
    """The requested format if this stage offers it on this device, else the fastest one that it does.

    ``offered`` lists the stage's formats narrower than float32, fastest first.
    """
    usable = [name for name in offered if name != ("float16" if device == "cpu" else "int8")]
    if not {"avx2", *_CPU_FLAGS["int8"]} & cpu_flags():  # oneDNN would have no quick kernel
        usable = [name for name in usable if name != "int8"]
    if requested == "float32" or requested in usable:
        return requested
    # A CPU that has to emulate a floating-point format is slower in it than in float32.
    return next((name for name in usable if device != "cpu" or name == "int8" or is_native(name)), "float32")


def is_native(precision: str) -> bool:
    return bool(_CPU_FLAGS.get(precision, set()) & cpu_flags())
