"""Adds this command line's options to suggested commands, so that pasting one cannot reach another project.

Only azeval's own text is searched for commands: `advice(...)` in a terminal, `prose(...)` in Markdown, and the JSON
fields that are listed here. A row that happens to hold a command is printed as it is.
"""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from azeval.reconciler.views.terminal import json_data

# In backticks, or alone, or after a colon at the end of the text.
COMMAND = re.compile(r"(?<=`)azeval [^`]+(?=`)|(?:^|(?<=: )|(?<=  ))azeval [^`]*[^`.)]$")

_JSON_FIELDS = {
    "suggestion",
    "fix",
    "resolve",
    "detail",
    "notes",
    "next",
    "recovery_command",
    "retry_guidance",
    "warnings",
}
# The objects that hold those fields. No other object is entered, so no row is.
_JSON_PARENTS = {
    *("error", "diagnostics", "warnings", "drift", "notices", "changes", "outcome"),
    *("checks", "gates", "items", "dataset", "evaluator"),
}

# From the words after `azeval` to the options that the command should repeat.
OptionsFor = Callable[[Sequence[str]], Mapping[str, str]]


class Suggestions:
    def __init__(self, options_for: OptionsFor = lambda _: {}) -> None:
        self._options_for = options_for

    def command(self, command: str) -> str:
        """An option that the command already has keeps its value."""
        words = command.split()[1:]
        missing = [(flag, value) for flag, value in self._options_for(words).items() if flag not in words]
        return " ".join([command, *map(shlex.join, missing)])

    def in_text(self, text: str) -> str:
        return COMMAND.sub(lambda match: self.command(match[0]), text)

    def in_json(self, document: Any) -> Any:
        if isinstance(document, BaseModel):
            document = json_data(document)
        if isinstance(document, list | tuple):
            return [self.in_json(item) for item in document]
        if not isinstance(document, Mapping):
            return document
        return {key: self._in_field(key, value) for key, value in document.items()}

    def _in_field(self, key: str, value: Any) -> Any:
        if key in _JSON_FIELDS and isinstance(value, str):
            return self.in_text(value)
        if key in _JSON_FIELDS and isinstance(value, list | tuple):
            return [self._in_field(key, item) for item in value]
        return self.in_json(value) if key in _JSON_PARENTS else value
