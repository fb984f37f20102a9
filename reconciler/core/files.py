"""Writes a file whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from schemas.errors import AzevalError


@contextmanager
def atomic_writer(path: Path) -> Iterator[IO[str]]:
    """UTF-8, with line ends as written. The file keeps its permissions, and a link is written through."""
    target = path.resolve()
    scratch = target.with_name(f".azeval-{secrets.token_hex(4)}.tmp")
    try:
        if target.exists() and not target.is_file():
            raise AzevalError(f"Cannot write {path}: it is not a file.", "Name a file.", code="cannot_write")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
                yield file
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise AzevalError(f"Cannot write {path}: {error.strerror}.", code="cannot_write") from error


def write_atomically(path: Path, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text)
