"""Writes a file, or a set of files, completely or not at all."""

import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Self

from azeval.schemas.errors import AzevalError


class FileSet:
    """Each file is first written beside its target, and no target changes until `commit`.

    A target keeps its permissions, and a link is written through.
    """

    def __init__(self) -> None:
        self._staged: dict[Path, Path | None] = {}  # by target, in the order of the commit; None removes it
        self._names: dict[Path, Path] = {}  # each target as the caller named it
        self._temporaries: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._temporaries:
            with suppress(OSError):
                path.unlink()

    @contextmanager
    def open(self, path: Path) -> Iterator[IO[str]]:
        """UTF-8, with line ends as written."""
        with (
            _reported(path),
            self._stage(path).open("x", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            yield file

    def write(self, path: Path, text: str) -> None:
        with self.open(path) as file:
            file.write(text)

    def copy(self, source: Path, path: Path) -> None:
        with _reported(path):
            shutil.copyfile(source, self._stage(path))

    def remove(self, path: Path) -> None:
        self._staged[path], self._names[path] = None, path

    def commit(self, check: Callable[[], None] | None = None) -> None:
        """Restores every target if one cannot be replaced, or if `check`, which sees the new files, raises."""
        can_undo = check is not None or len(self._staged) > 1
        with ExitStack() as cleanup, ExitStack() as undo:
            # Backups are kept elsewhere, so that a kill leaves none among the user's files.
            backups = Path(cleanup.enter_context(TemporaryDirectory(prefix="azeval-"))) if can_undo else None
            for number, (target, staged) in enumerate(self._staged.items()):
                with _reported(self._names[target]):
                    backup = backups / str(number) if backups and target.exists() else None
                    if backup:
                        shutil.copy2(target, backup)
                    _replace(target, staged)
                    if can_undo:
                        undo.callback(self._restore, target, backup)
            if check:
                check()
            undo.pop_all()
        self._remove_leftovers()

    def _restore(self, target: Path, backup: Path | None) -> None:
        _replace(target, backup and Path(shutil.copy2(backup, self._temporary(target))))

    def _temporary(self, target: Path) -> Path:
        self._temporaries.append(target.with_name(f"{_prefix(target)}{secrets.token_hex(4)}.tmp"))
        return self._temporaries[-1]

    def _stage(self, path: Path) -> Path:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise AzevalError(f"Cannot write {_shown(path)}: it is not a file.", "Name a file.", code="cannot_write")
        target.parent.mkdir(parents=True, exist_ok=True)
        staged = self._staged[target] = self._temporary(target)
        self._names[target] = path
        return staged

    def _remove_leftovers(self) -> None:
        """What a killed command left for the same targets. One that is writing them right now fails, and says so."""
        prefixes = tuple(map(_prefix, self._staged))
        for folder in {target.parent for target in self._staged}:
            for path in folder.glob(".azeval-*.tmp"):
                if path.name.startswith(prefixes):
                    with suppress(OSError):
                        path.unlink()


@contextmanager
def atomic_writer(path: Path) -> Iterator[IO[str]]:
    with FileSet() as files:
        with files.open(path) as file:
            yield file
        files.commit()


def write_atomically(path: Path, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text)


def _replace(target: Path, staged: Path | None) -> None:
    if staged is None:
        target.unlink()
        return
    if target.exists():
        shutil.copymode(target, staged)
    staged.replace(target)


def _prefix(target: Path) -> str:
    return f".azeval-{zlib.crc32(bytes(Path(target.name))):08x}-"


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AzevalError(f"Cannot write {_shown(path)}: {error.strerror}.", code="cannot_write") from error
