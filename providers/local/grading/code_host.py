"""The script in which an evaluator's code runs. It reads a JSON line for each row and writes one back."""

import faulthandler
import io
import json
import numbers
import os
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from types import ModuleType

_FILE = "<evaluator>"
_MOST_PRINTED = 20_000


def main() -> None:
    # The evaluator's own prints and reads must not touch the two pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    source, seconds = json.loads(requests.readline())
    module = None
    for line in requests:
        # This watchdog needs no GIL, so it also ends a runaway regular expression, even if the worker has died.
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        reply: dict[str, float | str]
        with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
            try:
                module = module or _load(source)
                reply = {"score": _score(module.grade(*json.loads(line)))}
            except (Exception, SystemExit) as error:
                reply = {"error": _described(error)}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply | {"printed": printed.getvalue()[:_MOST_PRINTED]}), file=replies, flush=True)
    os._exit(0)  # Without waiting for threads that the evaluator left running.


def _load(source: str) -> ModuleType:
    module = sys.modules["evaluator"] = ModuleType("evaluator")
    exec(compile(source, _FILE, "exec"), module.__dict__)
    return module


def _described(error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE]
    described = f"{type(error).__name__}: {error}" + (f" (line {lines[-1]})" if lines else "")
    if isinstance(error, ModuleNotFoundError):
        return f"{described}. Install its package beside azeval, with pip or with `pipx inject azeval PACKAGE`."
    return described


def _score(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"grade() must return a number, not {type(value).__name__}")
    return float(value)


if __name__ == "__main__":
    main()
