"""Several batches side by side, each on a core of its own.

Threads that share one small batch mostly wait for each other. torch releases the GIL, so plain threads are enough.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Threaded(Protocol):
    """The ``torch`` module, which this package does not import."""

    def get_num_threads(self) -> int: ...

    def set_num_threads(self, count: int, /) -> None: ...


def side_by_side(work: Callable[[T], R], items: Sequence[T], library: Threaded, lanes: int) -> list[R]:
    """``work`` of each item, in order, with the library's threads shared out among ``lanes`` items at a time."""
    threads = library.get_num_threads()
    if lanes <= 1:
        return [work(item) for item in items]

    def narrow() -> None:
        library.get_num_threads()  # a thread's first use would otherwise undo the next line
        library.set_num_threads(max(threads // lanes, 1))

    pool = ThreadPoolExecutor(lanes, "lane", narrow)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        library.set_num_threads(threads)  # it is also the default of every new thread
