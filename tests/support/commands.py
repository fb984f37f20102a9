"""The whole tree of commands."""

import click

from azeval.reconciler.cli.main import cli


def every_command(group=cli, words=()):
    """The words that name each command that does something, with that command."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from every_command(command, (*words, name))
        else:
            yield (*words, name), command
