"""Blob storage: bytes in files with random names, and everything about them in the database."""

import base64
import hashlib
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from azeval.providers.local.errors import ApiError
from azeval.providers.local.store import Store

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Blob:
    file: str
    size: int
    md5: str | None
    written: float


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK_BYTES), b"")


class Blobs:
    def __init__(self, store: Store) -> None:
        self._store = store

    def container_for(self, dataset: str, version: str) -> str:
        """A dataset version's container, which stays the same until that version is deleted."""
        with self._store.writing():
            row = self._store.one("SELECT id FROM containers WHERE dataset = ? AND version = ?", dataset, version)
            if row:
                return str(row[0])
            container = f"data-{uuid.uuid4().hex}"
            self._store.execute("INSERT INTO containers VALUES (?, ?, ?)", container, dataset, version)
            return container

    def require_container(self, container: str) -> None:
        if not self._store.one("SELECT 1 FROM containers WHERE id = ?", container):
            raise ApiError(404, "ContainerNotFound", "The specified container does not exist.")

    def drop_container(self, dataset: str, version: str) -> list[str]:
        """Forgets a container. Returns the files to `discard` once the transaction has committed."""
        container = self.container_for(dataset, version)
        files = self._store.all(
            "SELECT file FROM blobs WHERE container = ? UNION ALL SELECT file FROM blocks WHERE container = ?",
            container,
            container,
        )
        self._store.execute("DELETE FROM containers WHERE id = ?", container)
        return [row[0] for row in files]

    def find(self, container: str, name: str) -> Blob | None:
        sql = "SELECT file, size, md5, written FROM blobs WHERE container = ? AND name = ?"
        row = self._store.one(sql, container, name)
        return Blob(*row) if row else None

    def listing(self, container: str, prefix: str = "", start: str = "", limit: int = -1) -> dict[str, Blob]:
        rows = self._store.all(
            "SELECT name, file, size, md5, written FROM blobs "
            "WHERE container = ? AND name >= ? AND substr(name, 1, ?) = ? ORDER BY name LIMIT ?",
            *(container, start, len(prefix), prefix, limit),
        )
        return {name: Blob(*rest) for name, *rest in rows}

    def open(self, file: str) -> IO[bytes]:
        return (self._store.blob_folder / file).open("rb")

    @contextmanager
    def receive(self, content: Iterable[bytes], now: float) -> Iterator[Blob]:
        """Writes a new file, and removes it again unless the block that records it succeeds."""
        file, digest, size = uuid.uuid4().hex, hashlib.md5(usedforsecurity=False), 0
        try:
            with (self._store.blob_folder / file).open("wb") as output:
                for chunk in content:
                    digest.update(chunk)
                    size += output.write(chunk)
            yield Blob(file, size, base64.b64encode(digest.digest()).decode(), now)
        except BaseException:
            self.discard([file])
            raise

    def commit(self, container: str, name: str, blob: Blob, *, overwrite: bool = True) -> None:
        with self._store.writing():
            self.require_container(container)
            previous = self.find(container, name)
            if previous and not overwrite:
                raise ApiError(409, "BlobAlreadyExists", "The specified blob already exists.")
            spent = [*self._blocks(container, name).values(), *([previous.file] if previous else [])]
            self._store.execute("DELETE FROM blocks WHERE container = ? AND name = ?", container, name)
            self._store.execute(
                "REPLACE INTO blobs VALUES (?, ?, ?, ?, ?, ?)",
                *(container, name, blob.file, blob.size, blob.md5, blob.written),
            )
        self.discard(spent)

    def stage_block(self, container: str, name: str, block_id: str, file: str) -> None:
        key = (container, name, block_id)
        with self._store.writing():
            self.require_container(container)
            spent = self._store.all("SELECT file FROM blocks WHERE container = ? AND name = ? AND id = ?", *key)
            self._store.execute("REPLACE INTO blocks VALUES (?, ?, ?, ?)", *key, file)
        self.discard(row[0] for row in spent)

    def read_blocks(self, container: str, name: str, block_ids: Iterable[str]) -> Iterator[bytes]:
        staged = self._blocks(container, name)
        try:
            for block_id in block_ids:
                with self.open(staged[block_id]) as block:
                    yield from chunks(block)
        except (KeyError, FileNotFoundError):
            raise ApiError(400, "InvalidBlockList", "The specified block list is invalid.") from None

    def discard(self, files: Iterable[str]) -> None:
        for file in files:
            with suppress(OSError):  # Windows keeps a file that is being read.
                (self._store.blob_folder / file).unlink()

    def _blocks(self, container: str, name: str) -> dict[str, str]:
        rows = self._store.all("SELECT id, file FROM blocks WHERE container = ? AND name = ?", container, name)
        return {row["id"]: row["file"] for row in rows}
