"""The detached process that carries out one run or one generation job."""

import json
import os
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

from providers.local import generation
from providers.local.background import Order, Task
from providers.local.grading import run
from providers.local.remote import Remote
from providers.local.store import Store

_POLL_SECONDS = 0.25


def main() -> None:
    order = Order(**json.load(sys.stdin))
    if not Path(order.directory, "work", order.id).is_dir():
        return
    task, remote = Task(Store(Path(order.directory)), order.table, order.id), Remote(order)
    with closing(task.hold_lock()):
        try:
            if task.update("in_progress"):
                threading.Thread(target=_exit_when_unwanted, args=(task,), daemon=True).start()
                carry_out = run.carry_out if order.table == "runs" else generation.carry_out
                carry_out(task, order, remote)
        except Exception as error:
            task.update("failed", error=remote.describe(error))
    task.clean_up()


def _exit_when_unwanted(task: Task) -> None:
    """Stops at once after a cancel or a delete, even in the middle of a slow call to a model."""
    while task.folder.exists() and task.is_active():
        time.sleep(_POLL_SECONDS)
    task.clean_up()
    os._exit(0)


if __name__ == "__main__":
    main()
