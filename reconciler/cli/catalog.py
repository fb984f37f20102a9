"""Flags and steps that the commands for evals, datasets, evaluators and jobs share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api.catalog.versions import VersionCatalog
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.config.workspace import find_workspace
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.views import catalog as views
from azeval.reconciler.views.terminal import Line
from azeval.schemas.authoring import PublishResult
from azeval.schemas.errors import AzevalError


def pairs(_context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> set[tuple[str, str]]:
    if malformed := [text for text in texts if "=" not in text[1:]]:
        raise click.UsageError(f"{parameter.opts[0]} takes {parameter.metavar}, not `{malformed[0]}`.")
    return {(key, value) for key, _, value in (text.partition("=") for text in texts)}


FILE, FOLDER = click.Path(path_type=Path, dir_okay=False), click.Path(path_type=Path, file_okay=False)
force_option = click.option("--force", is_flag=True, help="Do not ask.")
replace_option = click.option("--force", is_flag=True, help="Replace an existing file.")
previews_option = click.option("--previews", is_flag=True, help="Also those of previews.")
version_option = click.option("--version", metavar="VERSION", help="Default: the highest.")
tag_option = click.option(
    "--tag", "tags", multiple=True, metavar="KEY=VALUE", callback=pairs, help="Only with this tag. Repeatable."
)


def download_options(function: Callable[..., Any]) -> Callable[..., Any]:
    function = click.option("--output-dir", type=FOLDER, help="Default: the current folder.")(replace_option(function))
    return click.option("--output-file", type=FILE, help="Default: NAME-VERSION, with its extension.")(function)


def declared_names(catalog: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Shell completion, from the config alone: pressing Tab never calls a service."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        try:
            names = ConfigFile(find_workspace()).names(catalog)
        except AzevalError:
            return []
        return [name for name in names if name.startswith(start) and name.isprintable()]

    return complete


def confirm_deletion(session: CliSession, consequences: Iterable[Line], what: str, force: bool) -> None:
    session.output.say(*consequences)
    if not force and not session.confirm(f"Delete {what}?", "--force"):
        raise AzevalError("Nothing was deleted.", code="declined")


def delete_version(session: CliSession, catalog: VersionCatalog[Any], name: str, version: str, force: bool) -> None:
    info = catalog.plan_deletion(name, version)
    confirm_deletion(session, views.version_deletion_lines(info), views.version_text(info), force)
    session.output.result(catalog.delete(info), [f"Deleted {views.version_text(info)}."])


def show_versions(session: CliSession, catalog: VersionCatalog[Any], name: str, paging: Paging) -> None:
    versions, error = catalog.versions(name)
    if error:
        session.output.say(f"The local file was not compared, because of this error: {error.message}")
    session.output.result(*views.version_list(versions, paging))


def show_published(session: CliSession, result: PublishResult) -> None:
    for warning in result.warnings:
        session.output.warn(warning)
    session.output.result(result, [views.published_line(result)])
