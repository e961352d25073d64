"""Running a batch so that a lack of memory, or one bad item, loses nothing else."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from vlmt_common.compute.device_failure import raise_if_device_failure
from vlmt_common.errors import VlmtError

T = TypeVar("T")
R = TypeVar("R")

log = logging.getLogger(__name__)


def is_out_of_memory(error: BaseException) -> bool:
    # torch reports a failed CPU allocation as a plain RuntimeError, so only its words tell.
    signs: tuple[str, ...] = ("out of memory", "can't allocate memory", "not enough memory", "std::bad_alloc")
    signs += ("_ALLOC_FAILED", "_ALLOCATION_FAILED")  # the statuses of cuBLAS and cuDNN
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def bisect_on_error(
    run: Callable[[Sequence[T]], list[R]],
    items: Sequence[T],
    errors: tuple[type[Exception], ...] = (MemoryError, RuntimeError, ValueError, VlmtError),
) -> list[R | str]:
    """``run(items)``, halving a batch that fails. An item that fails alone gives its reason in place of a result."""
    try:
        return list(run(items))
    except errors as error:
        raise_if_device_failure(error)
        reason = "There is not enough memory for it." if is_out_of_memory(error) else str(error)
    # Outside the handler, so that the traceback no longer holds the failed batch's tensors.
    if len(items) == 1:
        return [reason]
    log.info("Splitting a batch of %d: %s", len(items), reason)
    middle = len(items) // 2
    return bisect_on_error(run, items[:middle], errors) + bisect_on_error(run, items[middle:], errors)
