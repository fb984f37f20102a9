"""`evaluator`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api.catalog.versions import EvaluatorCatalog
from azeval.reconciler.cli.base import Group, preview_option
from azeval.reconciler.cli.catalog import (
    FILE,
    declared_names,
    delete_version,
    download_options,
    force_option,
    previews_option,
    replace_option,
    show_published,
    show_versions,
    tag_option,
    version_option,
)
from azeval.reconciler.cli.flags import paging_options
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.cli.trial import try_
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.views import catalog as views

_name_argument = click.argument("name", shell_complete=declared_names("evaluators"))
_file_option = click.option(
    "--from-file",
    required=True,
    type=click.Path(path_type=Path),
    help="A .json, .yaml, .py, .md or .prompty file, or a folder with one .json file.",
)


@click.group(cls=Group, example=["azeval evaluator list --builtin", "azeval evaluator versions list tone"])
def evaluator() -> None:
    """List, try, publish, download and delete evaluators. Use `apply` to publish those that the config declares."""


evaluator.add_command(try_)


@evaluator.command(example="azeval evaluator create tone --from-file tone.json")
@click.argument("name")
@_file_option
def create(session: CliSession, name: str, from_file: Path) -> None:
    """Publish an evaluator under a new name."""
    show_published(session, EvaluatorCatalog(session).publish(name, from_file, is_new=True))


@evaluator.command(example="azeval evaluator update tone --from-file tone.json")
@_name_argument
@_file_option
def update(session: CliSession, name: str, from_file: Path) -> None:
    """Publish a new version of an evaluator, if its definition differs."""
    show_published(session, EvaluatorCatalog(session).publish(name, from_file, is_new=False))


@evaluator.command(
    "list", common=["--builtin", "--all"], example=["azeval evaluator list", "azeval evaluator list --builtin"]
)
@click.option("--builtin", is_flag=True, help="Microsoft's, all of them, in place of the project's own.")
@tag_option
@previews_option
@paging_options()
@preview_option
def list_(session: CliSession, builtin: bool, previews: bool, tags: set[tuple[str, str]], paging: Paging) -> None:
    """List evaluators, each at its latest version."""
    if builtin and not paging.limit:
        paging = replace(paging, everything=True)
    found = EvaluatorCatalog(session).latest(tags, previews=previews, builtin=builtin)
    session.output.result(*views.evaluator_list(found, paging, builtin=builtin, filtered=bool(tags)))


@evaluator.command(example=["azeval evaluator show builtin.coherence", "azeval evaluator show tone --version 2"])
@_name_argument
@version_option
@click.option("--output-file", type=FILE, help="Also save it as a file.")
@replace_option
@preview_option
def show(session: CliSession, name: str, version: str | None, output_file: Path | None, force: bool) -> None:
    """Show one version of an evaluator: its inputs, settings and dimensions."""
    catalog = EvaluatorCatalog(session)
    remote = catalog.find(name, version)
    if output_file:
        session.output.say(f"Saved {catalog.download(remote, output_file, None, force).path}")
    session.output.result(remote.as_json(), views.evaluator_lines(remote))


@evaluator.command(example="azeval evaluator download tone --output-file evals/evaluators/tone.json")
@_name_argument
@version_option
@download_options
@preview_option
def download(session: CliSession, name: str, version: str | None, **destination: Any) -> None:
    """Save an evaluator as a file that can be edited and published."""
    catalog = EvaluatorCatalog(session)
    result = catalog.download(catalog.find(name, version), **destination)
    session.output.result(result, [views.download_line(result)])


@evaluator.command(example="azeval evaluator delete tone --version 1")
@_name_argument
@click.option("--version", required=True, metavar="VERSION", help="The version to delete.")
@force_option
def delete(session: CliSession, name: str, version: str, force: bool) -> None:
    """Delete one version of an evaluator, after saying which evals and runs pin it."""
    delete_version(session, EvaluatorCatalog(session), name, version, force)


@evaluator.group(example="azeval evaluator versions list tone")
def versions() -> None:
    """An evaluator's versions."""


@versions.command("list", example="azeval evaluator versions list tone")
@_name_argument
@paging_options()
@preview_option
def list_versions(session: CliSession, name: str, paging: Paging) -> None:
    """List an evaluator's versions: which matches the local file, and which runs pin each."""
    show_versions(session, EvaluatorCatalog(session), name, paging)
