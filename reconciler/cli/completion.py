"""`completion`."""

import click
from click.shell_completion import get_completion_class

from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.main import cli
from azeval.reconciler.cli.session import CliSession
from azeval.schemas.errors import AzevalError


@click.command(
    cls=Command,
    example=[
        "azeval completion bash > ~/.local/share/bash-completion/completions/azeval",
        "azeval completion zsh > ~/.azeval.zsh && echo 'source ~/.azeval.zsh' >> ~/.zshrc",
        "azeval completion fish > ~/.config/fish/completions/azeval.fish",
        "azeval completion powershell >> $PROFILE",
    ],
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
def completion(session: CliSession, shell: str) -> None:
    """Print a script that makes Tab complete commands, options and the names in the config."""
    if (completer := get_completion_class(shell)) is None:
        raise AzevalError(f"The installed click cannot complete in {shell}.", "Upgrade click.", code="unsupported")
    script = completer(cli, {}, "azeval", "_AZEVAL_COMPLETE").source()
    if session.output.is_json:
        session.output.result({"shell": shell, "script": script}, ())
    else:
        click.echo(script)
