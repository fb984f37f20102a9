"""The detached process that executes runs or a generation job."""

import json
import os
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

from azeval.providers.local import generation
from azeval.providers.local.background import Task, WorkerConfig
from azeval.providers.local.grading import run
from azeval.providers.local.inference import Inference
from azeval.providers.local.store import Store

_POLL_SECONDS = 0.25


def main() -> None:
    configs = [WorkerConfig(**fields) for fields in json.load(sys.stdin)]
    configs = [config for config in configs if Path(config.directory, "work", config.id).is_dir()]
    if not configs:
        return
    store = Store(Path(configs[0].directory))
    tasks = [Task(store, config.table, config.id) for config in configs]
    locks = [task.hold_lock() for task in tasks]  # All at once, so that those still waiting do not look abandoned.
    threading.Thread(target=_exit_when_unwanted, args=(tasks,), daemon=True).start()
    for task, config, lock in zip(tasks, configs, locks, strict=True):
        with closing(lock):
            _execute(task, config)
        task.clean_up()


def _execute(task: Task, config: WorkerConfig) -> None:
    inference = Inference(config)
    execute = run.execute if config.table == "runs" else generation.execute
    try:
        if task.update("in_progress"):
            execute(task, config, inference)
    except Exception as error:
        task.update("failed", error=inference.describe(error))


def _exit_when_unwanted(tasks: list[Task]) -> None:
    """Stops at once after a cancel or a delete, even in the middle of a slow call to a model."""
    while any(task.folder.exists() and task.is_active() for task in tasks):
        time.sleep(_POLL_SECONDS)
    for task in tasks:
        task.clean_up()
    os._exit(0)


if __name__ == "__main__":
    main()
