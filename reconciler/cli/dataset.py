"""`dataset`."""

from pathlib import Path
from typing import Any

import click

from azeval.reconciler.api.catalog.versions import DatasetCatalog
from azeval.reconciler.cli.base import Group, preview_option
from azeval.reconciler.cli.catalog import (
    declared_names,
    delete_version,
    download_options,
    force_option,
    pairs,
    previews_option,
    show_published,
    show_versions,
    tag_option,
    version_option,
)
from azeval.reconciler.cli.flags import Duration, paging_options, refuse_flags
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.views import catalog as views
from azeval.reconciler.views.add_rows import added_lines

_name_argument = click.argument("name", shell_complete=declared_names("datasets"))
_file_option = click.option(
    "--from-file",
    required=True,
    type=click.Path(path_type=Path),
    help="A .jsonl, .json, .yaml, .csv, .tsv or .xlsx file, or a folder with one .jsonl file.",
)
_new_version_option = click.option("--version", metavar="VERSION", help="Default: the next whole number.")


@click.group(cls=Group, example=["azeval dataset list", "azeval dataset versions list golden"])
def dataset() -> None:
    """List, extend, publish, download and delete datasets. Use `apply` to publish those that the config declares."""


@dataset.command(example="azeval dataset create golden --from-file golden.jsonl")
@click.argument("name")
@_file_option
@_new_version_option
def create(session: CliSession, name: str, from_file: Path, version: str | None) -> None:
    """Publish a dataset under a new name."""
    show_published(session, DatasetCatalog(session).publish(name, from_file, version, is_new=True))


@dataset.command(example="azeval dataset update golden --from-file golden.csv")
@_name_argument
@_file_option
@_new_version_option
def update(session: CliSession, name: str, from_file: Path, version: str | None) -> None:
    """Publish a new version of a dataset, if its rows differ."""
    show_published(session, DatasetCatalog(session).publish(name, from_file, version, is_new=False))


@dataset.command(
    common=["--from-run", "--from-monitor", "--failed-only", "--dry-run"],
    example=[
        "azeval dataset add golden --from-monitor traffic --failed-only --dry-run",
        "azeval dataset add golden --from-run evalrun_1f3c --item 7 --set 'ground_truth=Within 30 days.'",
    ],
)
@_name_argument
@click.option("--from-run", metavar="RUN", help="A run's id, or `latest`.")
@click.option("--eval", "eval_name", metavar="NAME|ID", help="The run's eval. `latest` needs it if there are several.")
@click.option("--from-monitor", metavar="NAME", help="The recent runs of this monitor.")
@click.option("--since", type=Duration(), default="24h", metavar="TIME", help="Of the monitor's runs. Default: 24h.")
@click.option("--failed-only", is_flag=True, help="Only items that an evaluator failed.")
@click.option("--item", "items", multiple=True, metavar="ID", help="Only this item or row id. Repeatable.")
@click.option("--set", "values", multiple=True, metavar="COLUMN=VALUE", callback=pairs, help="In every new row.")
@click.option("--dry-run", is_flag=True, help="Show the rows, and write nothing.")
@preview_option
def add(session: CliSession, name: str, from_run: str | None, from_monitor: str | None, **flags: Any) -> None:
    """Append the questions of a run or a monitor to a dataset's file.

    It publishes nothing, so the rows can be reviewed as a diff. Questions that the file already has are skipped.
    """
    from azeval.reconciler.api.add_rows import MonitorWindow, add_rows  # late: no other command here needs runs
    from azeval.reconciler.api.runs import RunName

    if bool(from_run) == bool(from_monitor):
        raise click.UsageError("Pass either --from-run or --from-monitor.")
    refuse_flags("is for --from-monitor", "--since") if from_run else refuse_flags(
        "is for --from-run", "--eval", "--item"
    )
    run, since = RunName(None if from_run == "latest" else from_run, flags.pop("eval_name")), flags.pop("since")
    source = MonitorWindow(from_monitor, since) if from_monitor else run
    result = add_rows(session, name, source, **flags)
    session.output.result(result, added_lines(result))


@dataset.command(
    "list", common=["--tag", "--all"], example=["azeval dataset list", "azeval dataset list --tag team=support"]
)
@tag_option
@previews_option
@click.option("--internal", is_flag=True, help="Also the eval-data-* copies of runs' rows.")
@paging_options()
@preview_option
def list_(session: CliSession, tags: set[tuple[str, str]], paging: Paging, **included: bool) -> None:
    """List datasets, each at its latest version."""
    found = DatasetCatalog(session).latest(tags, **included)
    session.output.result(*views.dataset_list(found, paging, filtered=bool(tags)))


@dataset.command(example="azeval dataset show golden --version 2.0")
@_name_argument
@version_option
@preview_option
def show(session: CliSession, name: str, version: str | None) -> None:
    """Show one version of a dataset."""
    remote = DatasetCatalog(session).find(name, version)
    session.output.result(remote.as_json(), views.dataset_lines(remote))


@dataset.command(example="azeval dataset download golden --output-dir data")
@_name_argument
@version_option
@download_options
@preview_option
def download(session: CliSession, name: str, version: str | None, **destination: Any) -> None:
    """Save a dataset's rows as JSONL."""
    catalog = DatasetCatalog(session)
    result = catalog.download(catalog.find(name, version), **destination)
    session.output.result(result, [views.download_line(result)])


@dataset.command(example="azeval dataset delete golden --version 1.0")
@_name_argument
@click.option("--version", required=True, metavar="VERSION", help="The version to delete.")
@force_option
def delete(session: CliSession, name: str, version: str, force: bool) -> None:
    """Delete one version of a dataset, after saying which runs pin it."""
    delete_version(session, DatasetCatalog(session), name, version, force)


@dataset.group(example="azeval dataset versions list golden")
def versions() -> None:
    """A dataset's versions."""


@versions.command("list", example="azeval dataset versions list golden")
@_name_argument
@paging_options()
@preview_option
def list_versions(session: CliSession, name: str, paging: Paging) -> None:
    """List a dataset's versions: which matches the local file, and which runs pin each."""
    show_versions(session, DatasetCatalog(session), name, paging)
