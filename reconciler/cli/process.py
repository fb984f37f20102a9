"""Makes the process safe to run in: its imports, and its standard streams."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TextIO


def prepare_process() -> None:
    _import_own_packages()
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, as with `>&-`
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def discard(stream: TextIO) -> None:
    """For a stream that cannot be written to. Python would otherwise fail again when it flushes at exit."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def _import_own_packages() -> None:
    """Under `PYTHONPATH=.`, a user's own `schemas` or `providers` would be found before ours."""
    sys.path.insert(0, str(Path(__file__).parents[2]))
    try:
        import_module("schemas")
        import_module("providers")
    finally:
        del sys.path[0]
