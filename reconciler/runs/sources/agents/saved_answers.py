"""Keeps each answer on disk from when it arrives until its run has started.

Nothing tells whether the code behind a URL is still the same, so saved answers are used again only on request, and
then not if a source file in the project has changed.
"""

import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from azeval.providers.agents.calls import Answer
from azeval.reconciler.core.files import cache_folder
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.runs.sources.agents.code_changes import changed_since
from azeval.schemas.errors import AzevalError

_KEPT_SECONDS = 7 * 86_400


class SavedAnswers:
    """One file of answers. Only their places in it are held in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[bytes] = path.open("r+b")
        self._places: dict[str, int] = {}
        self.answered = place = 0
        for line in self._file:
            with suppress(ValueError, LookupError, TypeError):  # a kill can cut the last line short
                key, fields = json.loads(line)
                if not Answer(**fields).error:  # a failed call is made again
                    self._places[key] = place
                    self.answered += 1
            place += len(line)
        self._file.write(b"\n")

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def __getitem__(self, key: str) -> Answer:
        self._file.seek(self._places[key])
        return Answer(**json.loads(self._file.readline())[1])

    def __setitem__(self, key: str, answer: Answer) -> None:
        self._places[key] = self._file.seek(0, os.SEEK_END)
        self._file.write(json.dumps([key, vars(answer)]).encode() + b"\n")
        self._file.flush()
        self.answered += not answer.error

    def close(self) -> None:
        self._file.close()

    def delete(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)


class AnswerStore:
    """The files of answers that one agent gave to one eval. They are in the user's cache, for that user alone."""

    def __init__(self, root: Path, identity: Any) -> None:
        self._root, self._prefix = root, digest([str(root), identity])
        self._folder = cache_folder("answers")

    def new(self) -> SavedAnswers:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(".jsonl", f"{self._prefix}-{time.time_ns()}-", self._folder)
        except OSError as error:
            message = f"The agent's answers cannot be kept in {self._folder}: {error.strerror}."
            raise AzevalError(message, "Set XDG_CACHE_HOME to a writable folder.", code="cannot_write") from error
        os.close(handle)
        for path in self._folder.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
        return SavedAnswers(Path(name))

    def resume(self) -> SavedAnswers | None:
        """The newest file whose run never started."""
        if (path := max(self._folder.glob(f"{self._prefix}-*"), default=None)) is None:
            return None
        if changed := changed_since(self._root, int(path.name.split("-")[1]) / 1e9, with_data=True):
            message = f"{changed} has changed since the saved answers were given."
            raise AzevalError(message, "Leave out --resume, to ask the agent as it is now.", code="pins_changed")
        return SavedAnswers(path)

    def clear(self) -> None:
        """Once a run has started, no earlier answers are worth resuming."""
        for path in self._folder.glob(f"{self._prefix}-*"):
            with suppress(OSError):
                path.unlink()
