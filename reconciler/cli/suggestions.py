"""Which of this command line's options a suggested command repeats."""

from collections.abc import Sequence

import click

from azeval.reconciler.cli.global_options import Options

_NEED_NO_PROJECT = ("local", "schema", "completion")


def repeated_options(options: Options, words: Sequence[str]) -> dict[str, str]:
    """`words` follow `azeval`. Empty when they are no command, as in the sentence "azeval cannot read it"."""
    if options.commands is None or not words or "--help" in words:
        return {}
    context = click.Context(options.commands)
    if words[0] not in options.commands.list_commands(context) or words[0] in _NEED_NO_PROJECT:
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
    command = context.command
    for word in words:
        if not isinstance(command, click.Group):
            break
        command = command.get_command(context, word) or command
    return any(param.name == "preview" for param in command.params)
