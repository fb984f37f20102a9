"""`evaluator`."""

from pathlib import Path
from typing import Any

import click

from reconciler.authoring.downloads import evaluator_text
from reconciler.authoring.names import check_name
from reconciler.authoring.publishing import evaluator_in, publish_definition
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
from reconciler.core.files import write_atomically
from reconciler.core.wording import listed
from reconciler.kinds.evals.usage import Usage, read_usage
from reconciler.kinds.evaluators.config import DesiredEvaluator
from reconciler.kinds.evaluators.stored import holds
from reconciler.views.catalog import evaluator_lines, levels_text
from schemas.config import BUILTIN_PREFIX
from schemas.errors import AzevalError
from schemas.remote import EvaluatorVersion, Run

_name_argument = click.argument("name", shell_complete=declared_names("evaluators"))
_file_option = click.option(
    "--from-file", required=True, type=click.Path(path_type=Path), help="Its JSON file, or a folder with one."
)


@click.group(cls=Group, example=["azeval evaluator list --builtin", "azeval evaluator versions list tone"])
def evaluator() -> None:
    """List, publish, download and delete evaluators. For those that the config declares, use `apply` to publish."""


@evaluator.command(example="azeval evaluator create tone --from-file tone.json")
@click.argument("name")
@_file_option
def create(session: Session, name: str, from_file: Path) -> None:
    """Publish an evaluator under a new name."""
    _publish(session, name, from_file, is_new=True)


@evaluator.command(example="azeval evaluator update tone --from-file tone.json")
@_name_argument
@_file_option
def update(session: Session, name: str, from_file: Path) -> None:
    """Publish a new version of an evaluator, if its definition differs."""
    _publish(session, name, from_file, is_new=False)


@evaluator.command("list", example=["azeval evaluator list", "azeval evaluator list --builtin"])
@click.option("--builtin", is_flag=True, help="Microsoft's, all of them, in place of the project's own.")
@tag_option
@paging_options
def list_(session: Session, builtin: bool, tags: tuple[str, ...], **paging: Any) -> None:
    """List evaluators, each at its latest version."""
    wanted = read_tags(tags)
    entries = [
        Listed(
            item.name,
            item.as_json(),
            [item.name, item.version, str(item.definition.get("type") or ""), levels_text(item), owner_of(item)],
        )
        for item in sorted(
            session.project.evaluators.latest("builtin" if builtin else "custom"), key=lambda item: item.name
        )
        if all(pair in {**item.metadata, **(item.as_json().get("tags") or {})}.items() for pair in wanted)
    ]
    paging["everything"] |= builtin and not paging["limit"]
    empty = "No evaluator has those tags." if tags else "There are no custom evaluators. --builtin lists Microsoft's."
    show_page(session, ["NAME", "VERSION", "TYPE", "LEVELS", "" if builtin else "OWNER"], entries, empty, **paging)


@evaluator.command(example=["azeval evaluator show builtin.coherence", "azeval evaluator show tone --version 2"])
@_name_argument
@version_option
@click.option("--output-file", type=click.Path(path_type=Path, dir_okay=False), help="Also save it as a file.")
@click.option("--force", is_flag=True, help="Replace an existing file.")
def show(session: Session, name: str, version: str | None, output_file: Path | None, force: bool) -> None:
    """Show one version of an evaluator: its inputs, settings and dimensions."""
    remote = _evaluators(session).find(name, version)
    if output_file:
        write_atomically(
            download_path(remote, ".json", output_file, None, force), evaluator_text(remote, with_catalog=True)
        )
        session.output.say(f"Saved {output_file}")
    session.output.result(remote.as_json(), evaluator_lines(remote, owner_of(remote)))


@evaluator.command(example="azeval evaluator download tone --output-file evals/evaluators/tone.json")
@_name_argument
@version_option
@download_options
def download(session: Session, name: str, version: str | None, **destination: Any) -> None:
    """Save an evaluator as a file that can be edited and published."""
    remote = _evaluators(session).find(name, version)
    write_atomically(path := download_path(remote, ".json", **destination), evaluator_text(remote, with_catalog=True))
    document = {"name": name, "version": remote.version, "path": str(path)}
    session.output.result(document, [f"Saved version {remote.version} of `{name}` as {path}"])


@evaluator.command(example="azeval evaluator delete tone --version 1")
@_name_argument
@click.option("--version", required=True, metavar="VERSION", help="The version to delete.")
@force_option
def delete(session: Session, name: str, version: str, force: bool) -> None:
    """Delete one version of an evaluator, after saying which evals and runs pin it."""
    evaluators = _evaluators(session)
    remote = evaluators.find(_custom(name), version)
    history = _history(session, name)
    users = dict.fromkeys(item.name for item in history.evals_on_evaluator(name, version))
    others = [f"Revisions of {listed(users)} use it, and may no longer run."] if users else []
    evaluators.delete(remote, _runs_on(history, name, version), others, force)


@evaluator.group(example="azeval evaluator versions list tone")
def versions() -> None:
    """An evaluator's versions."""


@versions.command("list", example="azeval evaluator versions list tone")
@_name_argument
@paging_options
def list_versions(session: Session, name: str, **paging: Any) -> None:
    """List an evaluator's versions: which matches the local file, and which runs pin each."""
    evaluators = _evaluators(session)
    found, desired, history = evaluators.versions(name), evaluators.desired(name), _history(session, name)
    local = desired.of(DesiredEvaluator)[name] if desired else None
    matches = {item.version: holds(item, local) for item in found} if local and local.definition else None
    evaluators.show_versions(found, matches, lambda version: _runs_on(history, name, version), **paging)


def _evaluators(session: Session) -> Assets[EvaluatorVersion]:
    client = session.project.evaluators
    return Assets(
        session, "evaluator", client, lambda: [item.name for item in client.latest() + client.latest("builtin")]
    )


def _history(session: Session, name: str) -> Usage:
    """Of the evals that use this evaluator."""
    evals = session.project.evals.all()
    users = [item for item in evals if any(criterion.evaluator_name == name for criterion in item.testing_criteria)]
    return read_usage(session.project, users)


def _runs_on(history: Usage, name: str, version: str) -> list[Run]:
    return [run for item in history.evals_on_evaluator(name, version) for run in history.runs[item.id]]


def _custom(name: str) -> str:
    if name.startswith(BUILTIN_PREFIX):
        raise AzevalError(f"Names that start with `{BUILTIN_PREFIX}` are Microsoft's, and read-only.", code="usage")
    return name


def _publish(session: Session, name: str, path: Path, *, is_new: bool) -> None:
    declared = evaluator_in(path, check_name(_custom(name), "evaluator"))
    evaluators = _evaluators(session)
    evaluators.before_publishing(name, is_new=is_new)
    evaluators.report_published(publish_definition(session.project, declared))
