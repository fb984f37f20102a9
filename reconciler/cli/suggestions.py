"""Which of this command line's options a suggested command repeats."""

from collections.abc import Sequence

import click

from reconciler.cli.base import Options
from reconciler.cli.main import cli

_NEED_NO_PROJECT = ("local", "schema", "completion")


def repeated_options(options: Options, words: Sequence[str]) -> dict[str, str]:
    """`words` follow `azeval`. Empty when they are no command, as in the sentence "azeval cannot read it"."""
    context = click.Context(cli)
    if not words or words[0] not in cli.list_commands(context) or words[0] in _NEED_NO_PROJECT or "--help" in words:
        return {}
    repeated = {
        "-C": options.cwd,
        "--path": options.path,
        "-e": options.environment,
        "--project-endpoint": None if _may_hold_secret(options.project_endpoint or "") else options.project_endpoint,
        "--preview": options.preview if options.preview and _takes_preview(context, words) else None,
    }
    return {flag: value for flag, value in repeated.items() if value}


def _may_hold_secret(endpoint: str) -> bool:
    """No valid endpoint has a password or a query, but an error about the files can come before it is checked."""
    return "://" in endpoint and ("@" in endpoint or "?" in endpoint)


def _takes_preview(context: click.Context, words: Sequence[str]) -> bool:
    command: click.Command = cli
    for word in words:
        if not isinstance(command, click.Group):
            break
        command = command.get_command(context, word) or command
    return any(param.name == "preview" for param in command.params)
