"""Runs reads side by side."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

DEFAULT_PARALLELISM = 32


def gather(read: Callable[[K], V], keys: Iterable[K], workers: int = DEFAULT_PARALLELISM) -> dict[K, V]:
    """`read` for each distinct key. The first failure cancels the reads that have not started."""
    distinct = list(dict.fromkeys(keys))
    pool = ThreadPoolExecutor(workers)
    try:
        return dict(zip(distinct, pool.map(read, distinct), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
