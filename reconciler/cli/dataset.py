"""`dataset`."""

from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from reconciler.authoring.downloads import download_dataset
from reconciler.authoring.names import check_name
from reconciler.authoring.publishing import publish_rows, rows_in
from reconciler.authoring.pull_rows import is_table
from reconciler.cli.assets import (
    Assets,
    download_options,
    download_path,
    owner_of,
    read_tags,
    tag_option,
    version_option,
)
from reconciler.cli.base import Group
from reconciler.cli.catalog_options import Listed, declared_names, force_option, paging_options, show_page
from reconciler.cli.session import Session
from reconciler.core.parallel import gather
from reconciler.core.wording import count
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.datasets.stamp import trusted_fingerprint
from reconciler.kinds.evals.usage import Usage, read_usage
from reconciler.views.catalog import fact_lines, tags_text
from schemas.config import Version
from schemas.remote import DatasetVersion

_name_argument = click.argument("name", shell_complete=declared_names("datasets"))
_file_option = click.option(
    "--from-file",
    required=True,
    type=click.Path(path_type=Path),
    help="A .jsonl, .json, .csv or .tsv file, or a folder with one .jsonl file.",
)
_new_version_option = click.option("--version", metavar="VERSION", help="Default: the next whole number.")


@click.group(cls=Group, example=["azeval dataset list", "azeval dataset versions list golden"])
def dataset() -> None:
    """List, publish, download and delete datasets. For those that the config declares, use `apply` to publish."""


@dataset.command(example="azeval dataset create golden --from-file golden.jsonl")
@click.argument("name")
@_file_option
@_new_version_option
def create(session: Session, name: str, from_file: Path, version: str | None) -> None:
    """Publish a dataset under a new name."""
    _publish(session, name, from_file, version, is_new=True)


@dataset.command(example="azeval dataset update golden --from-file golden.csv")
@_name_argument
@_file_option
@_new_version_option
def update(session: Session, name: str, from_file: Path, version: str | None) -> None:
    """Publish a new version of a dataset, if its rows differ."""
    _publish(session, name, from_file, version, is_new=False)


@dataset.command("list", example=["azeval dataset list", "azeval dataset list --tag team=support"])
@tag_option
@paging_options
def list_(session: Session, tags: tuple[str, ...], **paging: Any) -> None:
    """List datasets, each at its latest version."""
    wanted = read_tags(tags)
    entries = [
        Listed(item.name, item.as_json(), [item.name, item.version, owner_of(item), tags_text(item.tags)])
        for item in sorted(session.project.datasets.latest(), key=lambda item: item.name)
        if wanted <= item.tags.items()
    ]
    empty = "No dataset has those tags." if tags else "There are no datasets."
    show_page(session, ["NAME", "VERSION", "OWNER", "TAGS"], entries, empty, **paging)


@dataset.command(example="azeval dataset show golden --version 2.0")
@_name_argument
@version_option
def show(session: Session, name: str, version: str | None) -> None:
    """Show one version of a dataset."""
    remote = _datasets(session).find(name, version)
    facts = {
        "Name": remote.name,
        "Version": remote.version,
        "ID": remote.id,
        "Description": remote.description,
        "Owner": owner_of(remote),
        "Tags": tags_text(remote.tags),
    }
    session.output.result(remote.as_json(), fact_lines(facts))


@dataset.command(example="azeval dataset download golden --output-dir data")
@_name_argument
@version_option
@download_options
def download(session: Session, name: str, version: str | None, **destination: Any) -> None:
    """Save a dataset's rows as JSONL."""
    remote = _datasets(session).find(name, version)
    path = download_path(remote, ".jsonl", **destination)
    if is_table(path):
        raise click.UsageError(f"Rows are saved as JSONL, so name the file {path.with_suffix('.jsonl').name}.")
    rows = download_dataset(session.remote_rows, remote, path)
    document = {"name": name, "version": remote.version, "path": str(path), "rows": rows}
    session.output.result(document, [f"Saved version {remote.version} of `{name}`, {count(rows, 'row')}, as {path}"])


@dataset.command(example="azeval dataset delete golden --version 1.0")
@_name_argument
@click.option("--version", required=True, metavar="VERSION", help="The version to delete.")
@force_option
def delete(session: Session, name: str, version: str, force: bool) -> None:
    """Delete one version of a dataset, after saying which runs pin it."""
    datasets = _datasets(session)
    datasets.delete(datasets.find(name, version), _history(session).runs_on_dataset(name, version), (), force)


@dataset.group(example="azeval dataset versions list golden")
def versions() -> None:
    """A dataset's versions."""


@versions.command("list", example="azeval dataset versions list golden")
@_name_argument
@paging_options
def list_versions(session: Session, name: str, **paging: Any) -> None:
    """List a dataset's versions: which matches the local file, and which runs pin each."""
    datasets = _datasets(session)
    found = {item.version: item for item in datasets.versions(name)}
    desired, history, rows = datasets.desired(name), _history(session), session.remote_rows
    local = desired.of(DesiredDataset)[name].fingerprint if desired else None

    def is_local(version: str) -> bool:
        return trusted_fingerprint(rows, found[version]) == local

    matches = gather(is_local, found) if local else None
    datasets.show_versions(
        list(found.values()), matches, lambda version: history.runs_on_dataset(name, version), **paging
    )


def _datasets(session: Session) -> Assets[DatasetVersion]:
    client = session.project.datasets
    return Assets(session, "dataset", client, lambda: [item.name for item in client.latest()])


def _history(session: Session) -> Usage:
    return read_usage(session.project, session.project.evals.all())


def _publish(session: Session, name: str, path: Path, version: str | None, *, is_new: bool) -> None:
    try:
        TypeAdapter(Version | None).validate_python(version)
    except ValidationError as error:
        message = "--version takes up to 50 letters, digits, `.`, `_` and `-`, starting with a letter or digit."
        raise click.UsageError(message) from error
    name, rows = check_name(name, "dataset"), rows_in(path)
    datasets = _datasets(session)
    after = datasets.before_publishing(name, is_new=is_new)
    datasets.report_published(publish_rows(session.project, session.remote_rows, name, rows, version, after))
