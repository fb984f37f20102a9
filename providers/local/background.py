"""Runs and jobs are executed by detached processes. This starts them, and notices when one has died.

A worker holds a file lock for as long as it lives, and the operating system releases it however the worker ends.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import azeval
from azeval.providers.local.store import Json, Store, encode

Table = Literal["runs", "jobs"]

ACTIVE = "('queued', 'in_progress')"
_START_SECONDS = 60
_DIED = "The process that was doing this work ended before it finished. Start it again."


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker is told when it starts. It is not stored, and it holds no key."""

    directory: str
    table: Table
    id: str
    clock_offset: float
    code_timeout_seconds: float
    deployments: tuple[str, ...] | None
    model_endpoint: str | None = None
    model_name: str | None = None
    api_key_env: str | None = None
    max_tokens: int | None = None
    response_format: Literal["json_schema", "json_object"] = "json_schema"
    agent_address: str | None = None
    agent_version: str | None = None
    agent_is_hosted: bool = False
    answer_for_code: Literal["item", "flat", "argument"] = "item"

    def now(self) -> float:
        return time.time() + self.clock_offset


class Task:
    """One run or job, as its starter, its worker and its readers all see it."""

    def __init__(self, store: Store, table: Table, task_id: str) -> None:
        self.store = store
        self.table = table
        self.id = task_id
        self.folder = store.work_folder / task_id
        self._lock_file = self.folder / "worker.lock"

    def is_active(self) -> bool:
        return bool(self.store.one(f"SELECT 1 FROM {self.table} WHERE id = ? AND status IN {ACTIVE}", self.id))

    def update(self, status: str, outcome: Json | None = None, error: str | None = None) -> bool:
        """Changes nothing, and says so, once the task has finished or been cancelled or deleted."""
        with self.store.writing():
            changed = self.store.execute(
                f"UPDATE {self.table} SET status = ?, outcome = coalesce(?, outcome), error = ? "
                f"WHERE id = ? AND status IN {ACTIVE}",
                *(status, outcome and encode(outcome), error, self.id),
            )
        return changed.rowcount > 0

    def hold_lock(self) -> sqlite3.Connection:
        # SQLite's is the one file lock in the standard library that works the same everywhere.
        lock = sqlite3.connect(self._lock_file, isolation_level=None)
        lock.execute("BEGIN EXCLUSIVE")
        return lock

    def has_worker(self) -> bool:
        try:
            with closing(sqlite3.connect(self._lock_file, timeout=0)) as lock:
                lock.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname == "SQLITE_BUSY"
        return False

    def may_still_start(self) -> bool:
        try:
            return time.time() - self.folder.stat().st_mtime < _START_SECONDS
        except FileNotFoundError:
            return False

    def abandon(self, reason: str = _DIED) -> None:
        self.update("failed", error=reason)
        self.clean_up()

    def clean_up(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def launch(store: Store, configs: list[WorkerConfig]) -> "subprocess.Popen[bytes] | None":
    """Starts one worker for these tasks. The caller has made each one's folder, and recorded it as queued."""
    tasks = [Task(store, config.table, config.id) for config in configs]
    try:
        process = _spawn(store.work_folder)
    except OSError as error:
        for task in tasks:
            task.abandon(f"Cannot start a worker process: {error}")
        return None
    threading.Thread(target=_reap, args=(process, tasks), daemon=True).start()
    assert process.stdin
    with suppress(OSError), process.stdin:  # A worker that died at once is reported by _reap.
        process.stdin.write(encode([asdict(config) for config in configs]).encode())
    return process


def _reap(process: "subprocess.Popen[bytes]", tasks: list[Task]) -> None:
    process.wait()
    with suppress(sqlite3.Error):  # The project's folder may be gone by now.
        for task in tasks:
            task.abandon()


def fail_orphans(store: Store, table: Table) -> None:
    for task_id, status in store.all(f"SELECT id, status FROM {table} WHERE status IN {ACTIVE}"):
        task = Task(store, table, task_id)
        if not (status == "queued" and task.may_still_start()) and not task.has_worker():
            task.abandon()


def _spawn(folder: Path) -> "subprocess.Popen[bytes]":
    # With -P and this path, the worker imports this very package, whatever the user's folder holds.
    search_path = [str(Path(azeval.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    unproxied = [os.environ.get("no_proxy") or os.environ.get("NO_PROXY", ""), "localhost", "127.0.0.1"]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        "no_proxy": ",".join(filter(None, unproxied)),
        "PF_DISABLE_TRACING": "true",
        "OTEL_SDK_DISABLED": "true",
    }
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "azeval.providers.local.worker"],
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
