"""Values that wait in a temporary file, so that a large run takes little memory."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """Put every value in before reading any. The file goes when the spool does."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0  # asking the file would flush it for each value
        weakref.finalize(self, self._file.close)

    def put(self, value: T) -> int:
        """Returns the position that `get` takes."""
        position = self._size
        self._size += self._file.write(pickle.dumps(value))
        return position

    def get(self, position: int) -> T:
        self._file.seek(position)
        value: T = pickle.load(self._file)
        return value

    def __iter__(self) -> Iterator[T]:
        position = 0
        while position < self._size:
            value = self.get(position)
            position = self._file.tell()
            yield value
