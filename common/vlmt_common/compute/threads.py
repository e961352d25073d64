"""Several batches in parallel, each on a core of its own.

Threads that share one small batch mostly wait for each other. torch releases the GIL, so plain threads are enough.
The caller passes torch in, since this package does not import it.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_LEAST_COST = 8_000_000  # of a part, in multiplications: several times what handing it over takes
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def parallel_map(work: Callable[[T], R], items: Sequence[T], torch: ModuleType, workers: int) -> list[R]:
    """``work`` of each item, in order, with torch's threads shared out among ``workers`` items at a time."""
    threads = torch.get_num_threads()
    if workers <= 1:
        return [work(item) for item in items]

    def limit_threads() -> None:
        torch.get_num_threads()  # a thread's first use would otherwise undo the next line
        torch.set_num_threads(max(threads // workers, 1))

    pool = ThreadPoolExecutor(workers, "batch", limit_threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # it is also the default of every new thread


def split_rows(work: Callable[[int, int], None], rows: int, cost: int, torch: ModuleType) -> None:
    """Call ``work(start, stop)`` for parts of a range at once. ``cost`` is that of all rows, in multiplications.

    It borrows torch's OpenMP threads. They spin between its operations, and would take the cores from any others.
    """
    threads = torch.get_num_threads()
    parts = min(threads, cost // _LEAST_COST, rows)
    if parts <= 1 or (parallel := _openmp(torch)) is None:
        work(0, rows)
        return
    spans, errors = iter([(rows * n // parts, rows * (n + 1) // parts) for n in range(parts)]), []

    def take(_data: object) -> None:
        try:
            for span in spans:
                work(*span)
        except BaseException as error:  # ctypes would only print it
            errors.append(error)

    parallel(_Callback(take), None, threads, 0)
    if errors:
        raise errors[0]


@cache
def _openmp(torch: ModuleType) -> Callable[..., object] | None:
    """GNU's entry point, which LLVM's and Intel's runtimes have too."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
