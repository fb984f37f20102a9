"""What the command line and the terminal say besides the command's own options."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import click

from azeval.reconciler.core.scope import Scope


@dataclass
class Options(Scope):
    """The global options, wherever on the command line they stood."""

    program: str = "azeval"  # what the user typed to start it
    output: str = "text"
    cwd: str | None = None
    no_prompt: bool = False
    debug: bool = False
    wiring: Any = None  # a `azeval.providers.connect.Wiring` from a test; naming the type would import httpx
    commands: click.Group | None = None  # the whole tree, once a command runs


def has_colour(*, stderr: bool = False) -> bool:
    stream = sys.stderr if stderr else sys.stdout
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
