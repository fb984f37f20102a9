"""`azd install`."""

from contextlib import suppress

import click

from azeval import __version__
from azeval.reconciler.api import extension
from azeval.reconciler.cli.base import Group
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.config.deploy_hooks import required_extension_warnings
from azeval.reconciler.views.errors import diagnostic_lines
from azeval.schemas.authoring import InstalledExtension
from azeval.schemas.errors import AzevalError, Diagnostic


@click.group(cls=Group, example="azeval azd install")
def azd() -> None:
    """azeval as an extension of azd."""


@azd.command(example="azeval azd install")
def install(session: CliSession) -> None:
    """Have azd deploy `azure.ai.eval` services with azeval, and make `azd ai eval` run it.

    It changes no project. Run it again if azeval is reinstalled somewhere else.
    """
    extension.install()
    warnings: list[Diagnostic] = []
    with suppress(AzevalError):  # it may be run in any folder
        warnings = required_extension_warnings(session.workspace)
    said = "Installed the extension. `azd up` now deploys evals with azeval, and `azd ai eval` runs it."
    session.output.result(
        InstalledExtension(version=__version__, warnings=warnings), [said, *diagnostic_lines(warnings)]
    )
