"""Keeps a large file's summary under its checksum, settings and reader, so the cache never changes a result."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

from azeval import __version__
from azeval.reconciler.core.files import cache_folder
from azeval.reconciler.core.fingerprints import canonical
from azeval.reconciler.core.limits import MIB
from azeval.reconciler.rows.reading import is_slow_to_parse

_LARGE_BYTES = MIB
_LARGE_AND_SLOW_BYTES = MIB // 16
_PIECE_BYTES = 8 * MIB  # a thread waits its turn to run Python between pieces, so they are few


def folder_for(path: Path, size: int, settings: object) -> Path | None:
    """Holds a file for each checksum. While it does not exist, there is no need to wait for the checksum."""
    if size < (_LARGE_AND_SLOW_BYTES if is_slow_to_parse(path) else _LARGE_BYTES):
        return None
    key = hashlib.sha256(canonical(settings).encode() + _reader_source()).hexdigest()[:32]
    return cache_folder(f"rows-{__version__}") / f"{size}-{key}{path.suffix.lower()}"


def _reader_source() -> bytes:
    """Two commits with one version number can read a file differently."""
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def checksum_of(path: Path) -> str:
    checksum = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        piece = memoryview(bytearray(min(_PIECE_BYTES, path.stat().st_size + 1)))
        while length := file.readinto(piece):
            checksum.update(piece[:length])
    return checksum.hexdigest()


def start_checksum(path: Path, size: int) -> Callable[[], str]:
    """A large file is hashed on another core. The thread is a daemon: refusing the file need not wait for it."""
    result: Future[str] = Future()

    def compute() -> None:
        try:
            result.set_result(checksum_of(path))
        except OSError as error:
            result.set_exception(error)

    if size < _LARGE_BYTES:
        compute()
    else:
        Thread(target=compute, daemon=True).start()
    return result.result
