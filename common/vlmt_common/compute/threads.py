"""Several batches in parallel, each on a core of its own.

Threads that share one small batch mostly wait for each other. torch releases the GIL, so plain threads are enough.
The caller passes torch in, since this package does not import it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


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
