"""Ctrl-C and SIGTERM during writes: the first asks to stop, and the second stops at once."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.views.errors import error_json
from azeval.reconciler.views.terminal import json_text
from azeval.schemas.errors import AzevalError

_FIRST = b"\nStopping once the writes in flight have finished. Interrupt again to stop at once.\n"


@contextmanager
def graceful_stop(
    *, json_output: bool, remedy: str = "Run the command again to finish the job."
) -> Iterator[threading.Event]:
    stop, message = threading.Event(), f"Stopped at once. {remedy}"

    def handle(*_: object) -> None:  # os.write, because a handler may interrupt a print
        if stop.is_set():
            if json_output:
                os.write(1, json_text(error_json(AzevalError(message, code="interrupted"))).encode() + b"\n")
            os.write(2, f"\x1b[?25h\n{message}\n".encode() if os.isatty(2) else f"{message}\n".encode())
            os._exit(INTERRUPTED)
        stop.set()
        os.write(2, _FIRST)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if in_main_thread}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
