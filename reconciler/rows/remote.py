"""The rows of registered datasets, downloaded at most once per command."""

import tempfile
import threading
from collections import defaultdict
from pathlib import Path

from azeval.providers.foundry.project import Project
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.stamps import new_nonce
from azeval.reconciler.rows.reading import PUBLISHED_SUFFIXES
from azeval.reconciler.rows.summary import RowFile, scan_rows
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import DatasetVersion

MALFORMED = "malformed"  # the fingerprint of a blob that holds no valid rows, and so equals no file


class MalformedRows(AzevalError):
    """The service registers any bytes at all."""


class RemoteRows:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = tempfile.TemporaryDirectory(prefix="azeval-", ignore_cleanup_errors=True)
        self._locks: dict[str, threading.RLock] = defaultdict(threading.RLock)
        self._paths: dict[str, Path] = {}
        self._scans: dict[str, RowFile] = {}

    def close(self) -> None:
        self._folder.cleanup()

    def path(self, dataset: DatasetVersion) -> Path:
        with self._locks[key := _key(dataset)]:
            if key not in self._paths:
                path = Path(self._folder.name) / new_nonce()
                with path.open("wb") as sink:
                    suffix = Path(self._project.datasets.download(dataset, sink)).suffix.lower()
                self._paths[key] = path.rename(path.with_suffix(suffix if suffix in PUBLISHED_SUFFIXES else ".jsonl"))
            return self._paths[key]

    def scan(self, dataset: DatasetVersion) -> RowFile:
        with self._locks[key := _key(dataset)]:
            if key not in self._scans:
                try:
                    self._scans[key] = scan_rows(self.path(dataset), cached=False)
                except FileError as error:
                    where = f"Line {error.location.line or 1} of version {dataset.version} of `{dataset.name}`"
                    message = f"{where} cannot be read. {error.message}"
                    raise MalformedRows(message, "Publish a corrected version.", code="malformed_rows") from error
            return self._scans[key]

    def fingerprint(self, dataset: DatasetVersion) -> str:
        """Of the bytes themselves."""
        try:
            return self.scan(dataset).summary.fingerprint
        except MalformedRows:
            return MALFORMED


def _key(dataset: DatasetVersion) -> str:
    return f"{dataset.name}/{dataset.version}/{dataset.data_uri}"
