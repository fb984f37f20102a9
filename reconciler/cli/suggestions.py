"""Which options a suggested command repeats, and where a JSON document holds such commands."""

from collections.abc import Mapping, Sequence
from typing import Any

import click
from pydantic import BaseModel

from azeval.providers.endpoint import without_secrets
from azeval.reconciler.cli.global_options import Options
from azeval.reconciler.core.suggestions import Command, Invocation
from azeval.reconciler.views.terminal import json_data

_COMMAND_FIELDS = {"resolve", "next", "recovery_command"}
_SENTENCE_FIELDS = {"suggestion", "fix", "detail", "notes", "retry_guidance", "warnings"}
# The objects that hold those fields. No other object is entered, so a user's row is never changed.
_PARENT_FIELDS = {
    *("error", "diagnostics", "warnings", "drift", "notices", "changes", "outcome"),
    *("checks", "gates", "started_with", "items", "dataset", "evaluator"),
}
_NEED_NO_PROJECT = ("local", "schema", "completion")


def with_commands_completed(value: Any, invocation: Invocation, field: str = "") -> Any:
    """A JSON document, or the value of one of its fields, as it is printed."""
    if isinstance(value, list | tuple) and (not field or field in _COMMAND_FIELDS | _SENTENCE_FIELDS | _PARENT_FIELDS):
        return [with_commands_completed(item, invocation, field) for item in value]
    if isinstance(value, str) and field in _COMMAND_FIELDS:
        return invocation.complete(Command(value))
    if isinstance(value, str) and field in _SENTENCE_FIELDS:
        return invocation.complete_sentence(value)
    if isinstance(value, BaseModel | Mapping) and (not field or field in _PARENT_FIELDS):
        fields = json_data(value) if isinstance(value, BaseModel) else value
        return {key: with_commands_completed(item, invocation, key) for key, item in fields.items()}
    return value


def repeated_options(options: Options, words: Sequence[str]) -> dict[str, str]:
    """`words` follow the program's name."""
    if options.commands is None or not words or "--help" in words:
        return {}
    context = click.Context(options.commands)
    if words[0] not in options.commands.list_commands(context) or words[0] in _NEED_NO_PROJECT:
        return {}
    repeated = {
        "-C": options.cwd,
        "--path": options.path,
        "-e": options.environment,
        "--project-endpoint": without_secrets(options.project_endpoint or ""),
        "--preview": options.preview if options.preview and _takes_preview(context, words) else None,
    }
    return {flag: value for flag, value in repeated.items() if value}


def _takes_preview(context: click.Context, words: Sequence[str]) -> bool:
    command = context.command
    for word in words:
        if not isinstance(command, click.Group):
            break
        command = command.get_command(context, word) or command
    return any(param.name == "preview" for param in command.params)
