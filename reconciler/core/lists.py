"""The project's long lists, read once for a command, and no further than it needs."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")


class Lists:
    def __init__(self) -> None:
        self._read: dict[str, tuple[list[Any], Iterator[Any]]] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def get(self, key: str, read: Callable[[], Iterable[T]], limit: int | None = None) -> list[T]:
        """Its first `limit` entries, or all. A list that failed is forgotten, so it never looks complete."""
        with self._locks[key]:
            items, rest = self._read.pop(key, None) or ([], iter(read()))
            items.extend(rest if limit is None else islice(rest, max(limit - len(items), 0)))
            self._read[key] = items, rest
            return items[:limit]

    def so_far(self, key: str) -> list[Any]:
        """The entries that have been read, which takes no request."""
        return list(self._read[key][0]) if key in self._read else []

    def clear(self) -> None:
        self._read.clear()
