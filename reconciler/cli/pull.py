"""`pull` and `import`: the commands that bring a project's content into the files."""

import click

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.dialects import DIALECTS
from azeval.reconciler.authoring.importing.importer import Importer
from azeval.reconciler.authoring.pull import Pull
from azeval.reconciler.cli.base import Command
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.views.pull import import_lines, pull_lines
from azeval.schemas.authoring import ImportResult, PullResult


@click.command(cls=Command, example=["azeval pull", "azeval pull evaluator.support-quality --force"])
@click.argument("addresses", nargs=-1, metavar="[ADDRESS]...")
@click.option("--force", is_flag=True, help="Overwrite edits that were never applied.")
def pull(session: CliSession, addresses: tuple[str, ...], force: bool) -> None:
    """Bring rows and definitions that were published elsewhere into the files.

    With no ADDRESS it takes every conflict. It stamps the versions that it took, so editing them next is no conflict.
    """
    puller = Pull(session.planner, session.apply_context)
    with session.output.status("Pulling"):
        pulled = puller.run(addresses, force=force)
    session.output.result(PullResult(pulled=pulled), pull_lines(pulled, named=bool(addresses)))


@click.command("import", cls=Command, example=["azeval import", "azeval import eval.support-gate dataset.faq"])
@click.argument("names", nargs=-1, metavar="[NAME or ADDRESS]...")
@click.option(
    "--dialect", type=click.Choice(list(DIALECTS)), default="current", show_default=True, help="For a new config."
)
@click.option("--force", is_flag=True, help="Overwrite row and evaluator files that exist.")
def import_(session: CliSession, names: tuple[str, ...], dialect: str, force: bool) -> None:
    """Write a config, rows and evaluators from what the project holds. The next plan publishes nothing.

    With no name it takes everything but previews' objects. A monitor brings its eval, and an eval its dataset and
    evaluators. What the files already declare is left as it is, and nothing is written to the project.
    """
    config = ConfigFile(session.workspace, DIALECTS[dialect])
    importer = Importer(session.project, session.remote_rows, config, session.settings)
    with session.output.status("Importing"):
        imported = importer.run(names, force=force)
    shown = session.workspace.shown(session.workspace.config_path)
    session.output.result(ImportResult(config=shown, imported=imported), import_lines(imported, shown))
