"""The project's folder: one SQLite database, shared safely between threads and processes."""

import json
import math
import os
import re
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"azev")
_DATABASE = "project.db"
_BUSY_SECONDS = 60

# `doc` columns hold wire JSON. `written` is when a row was made, which decides when lists begin to show it.
_SCHEMA = """
CREATE TABLE signing_key (value BLOB NOT NULL);
CREATE TABLE containers (id TEXT PRIMARY KEY, dataset TEXT, version TEXT, UNIQUE (dataset, version));
CREATE TABLE blobs (container TEXT REFERENCES containers ON DELETE CASCADE, name TEXT,
    file TEXT, size INTEGER, md5 TEXT, written REAL, PRIMARY KEY (container, name));
CREATE TABLE blocks (container TEXT REFERENCES containers ON DELETE CASCADE, name TEXT, id TEXT,
    file TEXT, PRIMARY KEY (container, name, id));
CREATE TABLE datasets (seq INTEGER PRIMARY KEY, name TEXT, version TEXT, written REAL, doc TEXT,
    UNIQUE (name, version));
CREATE INDEX datasets_by_age ON datasets (name, seq);
CREATE TABLE evaluators (name TEXT, version INTEGER, written REAL, doc TEXT, PRIMARY KEY (name, version));
CREATE TABLE evals (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, written REAL, updated REAL, doc TEXT);
CREATE INDEX evals_by_update ON evals (updated);
CREATE TABLE runs (seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE,
    eval_id TEXT REFERENCES evals (id) ON DELETE CASCADE, written REAL, status TEXT, error TEXT, outcome TEXT);
CREATE INDEX runs_by_eval ON runs (eval_id, seq);
CREATE INDEX runs_by_status ON runs (status);
CREATE TABLE run_inputs (run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, doc TEXT, criteria TEXT);
CREATE TABLE items (run INTEGER REFERENCES runs ON DELETE CASCADE, position INTEGER, status TEXT, doc TEXT,
    PRIMARY KEY (run, position));
CREATE INDEX items_by_status ON items (run, status, position);
CREATE TABLE jobs (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, kind TEXT, operation_id TEXT, written REAL,
    status TEXT, error TEXT, outcome TEXT, doc TEXT, UNIQUE (kind, operation_id));
"""
# A folder may be older than these. They need no new format, because an azeval that does not know them ignores them.
_RULE_TABLES = """
CREATE TABLE IF NOT EXISTS rules (id TEXT PRIMARY KEY, due REAL, listens INTEGER, doc TEXT);
CREATE TABLE IF NOT EXISTS firings (rule TEXT REFERENCES rules ON DELETE CASCADE, key TEXT, time REAL, run_id TEXT,
    PRIMARY KEY (rule, key));
CREATE INDEX IF NOT EXISTS firings_with_runs ON firings (rule, time) WHERE run_id IS NOT NULL;
"""


class StoreError(Exception):
    """The folder cannot be used as a local project."""


class _Connection(sqlite3.Connection):
    def __del__(self) -> None:
        with suppress(sqlite3.ProgrammingError):  # One that failed to open cannot be closed.
            self.close()  # A thread's connection ends with the thread.


def encode(document: object) -> str:
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def finite_number(text: str) -> float:
    """For a JSON decoder: refuses the numbers that `encode` could not write back."""
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a finite number")
    return number


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        self.blob_folder = self.directory / "blobs"
        self.work_folder = self.directory / "work"
        self._threads = threading.local()
        # SQLite waits for its write lock by sleeping; threads queue on this one instead.
        self._writer = threading.Lock()
        try:
            self._prepare()
            self.signing_key: bytes = self.execute("SELECT value FROM signing_key").fetchone()[0]
        except (OSError, sqlite3.Error) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise StoreError(
                f"Cannot open the local project in {self.directory}: {reason}. "
                f"It needs a folder that you can write to, with an undamaged {_DATABASE} or none."
            ) from error

    def endpoint_secret(self) -> str:
        """For the served endpoint. It is kept, so the endpoint stays the same, unless other accounts can read it."""
        path = self.directory / f"{_DATABASE}.secret"
        try:
            is_private = path.exists() and (os.name == "nt" or not path.stat().st_mode & 0o077)
            if is_private and re.fullmatch("[0-9a-f]{32}", kept := path.read_text("latin-1")):
                return kept
            path.unlink(missing_ok=True)
            path.touch(0o600)
            path.write_text(secret := secrets.token_hex(16))
        except OSError as error:
            raise StoreError(f"Cannot use {path}: {error.strerror}.") from error
        return secret

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(sql, values)

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def one(self, sql: str, *values: object) -> sqlite3.Row | None:
        rows = self.all(sql, *values)
        return rows[0] if rows else None

    def all(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return self.execute(sql, *values).fetchall()

    def document(self, sql: str, *values: object) -> Json | None:
        """The JSON in the first column of the first row."""
        row = self.one(sql, *values)
        return json.loads(row[0]) if row else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction that holds the write lock from its start. Nested uses join the outer one."""
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        with self._writer, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    @property
    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._threads, "connection", None)
        if connection is None:
            connection = self._threads.connection = _Connection(
                self.directory / _DATABASE, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
        return connection

    def _prepare(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        if not os.access(self.directory, os.W_OK):
            raise PermissionError(0, "the folder is read-only")
        with suppress(FileExistsError):  # It will hold the signing key, and any secret among an eval's parameters.
            (self.directory / _DATABASE).touch(0o600, exist_ok=False)
        if self._is_blank():
            self._hide_from_git()
            self._use_write_ahead_log()
            self._create_tables()
        if not self.one("SELECT 1 FROM sqlite_master WHERE name = 'firings'"):
            with self.writing():
                for statement in _RULE_TABLES.split(";"):
                    self.execute(statement)
        self.blob_folder.mkdir(exist_ok=True)
        self.work_folder.mkdir(exist_ok=True)

    def _is_blank(self) -> bool:
        """Whether the tables are still to be made. Refuses a database that is not ours to read."""
        application, version, tables = self.all(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )[0]
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{self.directory / _DATABASE} belongs to another program. Choose another folder.")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The local project in {self.directory} has format {version}, and this azeval reads format "
                f"{FORMAT_VERSION}. Upgrade azeval, or choose another folder."
            )
        return not tables

    def _hide_from_git(self) -> None:
        ours = (_DATABASE, self.blob_folder.name, self.work_folder.name)
        # In a folder that holds other files, `*` would hide those too.
        shared = any(not entry.name.startswith(ours) for entry in self.directory.iterdir())
        patterns = f"/{_DATABASE}*\n/{ours[1]}/\n/{ours[2]}/\n" if shared else "*\n"
        with suppress(FileExistsError), (self.directory / ".gitignore").open("x") as file:
            file.write(patterns)

    def _use_write_ahead_log(self) -> None:
        # This pragma ignores the busy timeout when another process is switching too.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.all("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _create_tables(self) -> None:
        with self.writing():
            if not self._is_blank():
                return
            for statement in _SCHEMA.split(";"):
                self.execute(statement)
            self.execute("INSERT INTO signing_key VALUES (?)", secrets.token_bytes(32))
            self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
