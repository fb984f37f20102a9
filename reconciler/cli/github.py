"""What GitHub Actions reads beside the log: the step summary, outputs and file annotations."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

from azeval.reconciler.views.terminal import render, shortened
from azeval.schemas.errors import Diagnostic

_MOST_ANNOTATIONS = 50  # GitHub keeps no more for a job
_LARGEST_SUMMARY = 1024 * 1024  # past this, GitHub drops the step's whole summary


def is_active() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown + "\n", _LARGEST_SUMMARY)


def set_outputs(outputs: Mapping[str, str | bool]) -> None:
    """A value is always one line, so that it cannot set another output."""
    values = {name: str(value).lower() if isinstance(value, bool) else value for name, value in outputs.items()}
    _append("GITHUB_OUTPUT", "".join(f"{name}={render(value)}\n" for name, value in values.items()))


def annotate(diagnostics: Iterable[Diagnostic], root: Path | None = None) -> None:
    """On stderr, which the runner reads too, so that stdout stays the result. Files are relative to `root`."""
    for item in sorted(diagnostics, key=lambda item: item.severity)[:_MOST_ANNOTATIONS]:
        properties = {"title": "azeval"}
        if item.file and root and (file := _in_repository(root / item.file)):
            properties |= {"file": file} | ({"line": str(item.line)} if item.line else {})
        where = "" if "file" in properties or not item.location else f"{item.location}: "
        listed = ",".join(f"{name}={_escaped(value, '%:,')}" for name, value in properties.items())
        lines = (_escaped(shortened(text, 2000), "%") for text in (where + item.message, item.fix) if text)
        click.echo(f"::{item.severity} {listed}::{'%0A'.join(lines)}", err=True)


def _in_repository(path: Path) -> str | None:
    repository, path = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(), path.resolve()
    return path.relative_to(repository).as_posix() if path.is_relative_to(repository) else None


def _escaped(text: str, special: str) -> str:
    return re.sub(f"[{special}]", lambda match: f"%{ord(match[0]):02X}", render(text))


def _append(variable: str, text: str, limit: float = float("inf")) -> None:
    """The runner's files are shared by a step's commands. An error here must not change the command's result."""
    if not (path := os.environ.get(variable)) or not text:
        return
    try:
        with Path(path).open("ab") as file:
            if file.tell() + len(content := text.encode()) <= limit:
                file.write(content)
            else:
                click.echo(f"Warning: {variable} is full, so this result is not in it.", err=True)
    except OSError as error:
        click.echo(render(f"Warning: cannot write to {variable}: {error.strerror}."), err=True)
