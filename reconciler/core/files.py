"""Writes a file, or a set of files, completely or not at all, and never over an edit that was made meanwhile.

New text, backups and locks are kept in the user's cache folder, so that a kill leaves nothing among the user's files.
"""

import errno
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Self

from azeval.schemas.errors import AzevalError

_LOCK_WAIT_SECONDS = 120
_ABANDONED_AFTER_SECONDS = 24 * 3600


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(path: Path) -> str:
    """A file that does not exist counts as empty."""
    if not path.exists():
        return checksum(b"")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class FileSet:
    """No target changes until `commit`. A target keeps its permissions, and a link is written through."""

    def __init__(self) -> None:
        self._staged: dict[Path, Path | None] = {}  # by target, in the order of the commit; None removes it
        self._names: dict[Path, Path] = {}  # each target as the caller named it
        self._expected: dict[Path, str] = {}  # the checksum of each edited target when it was read
        self._locked: set[Path] = set()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def lock(self, path: Path) -> None:
        """Makes other azeval commands wait to edit the file until this set is closed. Call it before reading."""
        from filelock import FileLock, Timeout

        if (target := path.resolve()) in self._locked:
            return
        lock_file = Path(_work_folder() or tempfile.gettempdir(), f"azeval-{checksum(bytes(target))[:32]}.lock")
        with _reported(path):
            try:
                self._cleanup.enter_context(FileLock(lock_file, timeout=_LOCK_WAIT_SECONDS))
            except Timeout as error:
                message = f"Another azeval command is still editing {_shown(path)}. Nothing was changed."
                raise AzevalError(message, "Run this one again when it has ended.", code="cannot_write") from error
        self._locked.add(target)

    @contextmanager
    def open(self, path: Path) -> Iterator[IO[str]]:
        """UTF-8, with line ends as written."""
        with (
            _reported(path),
            self._stage(path).open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            yield file

    def write(self, path: Path, text: str, *, was: str | None = None) -> None:
        """For an edit, `was` is the checksum of what was read. `commit` refuses if the file has changed since."""
        with self.open(path) as file:
            file.write(text)
        if was:
            self._expected[path.resolve()] = was

    def copy(self, source: Path, path: Path) -> None:
        with _reported(path):
            shutil.copyfile(source, self._stage(path))

    def remove(self, path: Path) -> None:
        self._staged[path], self._names[path] = None, path

    def commit(self, check: Callable[[], None] | None = None) -> None:
        """Restores every target if one cannot be replaced, or if `check`, which sees the new files, raises."""
        for target in sorted(self._expected):  # always in one order, so that two commands cannot wait for each other
            self._check_unchanged(target)
        can_undo = check is not None or len(self._staged) > 1
        with ExitStack() as undo:
            for number, (target, staged) in enumerate(self._staged.items()):
                with _reported(self._names[target]):
                    backup = self._folder / f"backup-{number}" if can_undo and target.exists() else None
                    if backup:
                        shutil.copy2(target, backup)
                    _replace(target, staged)
                    if can_undo:
                        undo.callback(_replace, target, backup)
            if check:
                check()
            undo.pop_all()

    def _check_unchanged(self, target: Path) -> None:
        self.lock(name := self._names[target])
        with _reported(name):
            if file_checksum(target) != self._expected[target]:
                message = f"{_shown(name)} was edited while this command ran. Nothing was changed."
                raise AzevalError(message, "Run it again.", code="files_changed")

    @cached_property
    def _folder(self) -> Path:
        if parent := _work_folder():
            _remove_abandoned(parent)
        folder = tempfile.TemporaryDirectory(prefix="azeval-", dir=parent, ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder))

    def _stage(self, path: Path) -> Path:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise AzevalError(f"Cannot write {_shown(path)}: it is not a file.", "Name a file.", code="cannot_write")
        target.parent.mkdir(parents=True, exist_ok=True)
        staged = self._staged[target] = self._folder / checksum(bytes(target))
        self._names[target] = path
        return staged


@contextmanager
def atomic_writer(path: Path) -> Iterator[IO[str]]:
    with FileSet() as files:
        with files.open(path) as file:
            yield file
        files.commit()


def write_atomically(path: Path, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text)


def cache_folder(name: str) -> Path:
    """A folder in the user's cache, which may not exist yet."""
    from platformdirs import user_cache_path

    return user_cache_path("azeval", appauthor=False) / name


def _work_folder() -> Path | None:
    """The cache is likelier than the temporary folder to be on the project's disk. None if it cannot be written."""
    folder = cache_folder("edits")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob("azeval-*/"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(folder)


def _replace(target: Path, staged: Path | None) -> None:
    if staged is None:
        target.unlink()
        return
    try:
        _rename(staged, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_across_disks(staged, target)


def _copy_across_disks(staged: Path, target: Path) -> None:
    """Only a rename within one disk is atomic. If a kill leaves this copy behind, the next write removes it."""
    prefix = f".azeval-{checksum(os.fsencode(target.name))[:8]}-"
    for leftover in target.parent.glob(f"{prefix}*.tmp"):
        leftover.unlink(missing_ok=True)
    beside = target.with_name(f"{prefix}{staged.parent.name}.tmp")
    try:
        _rename(Path(shutil.copy(staged, beside)), target)
    finally:
        beside.unlink(missing_ok=True)


def _rename(staged: Path, target: Path) -> None:
    if target.exists():
        with suppress(OSError, AttributeError):  # Windows has no groups, and a user can give only their own
            os.chown(staged, -1, target.stat().st_gid)
        shutil.copymode(target, staged)
    staged.replace(target)


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AzevalError(f"Cannot write {_shown(path)}: {error.strerror}.", code="cannot_write") from error
