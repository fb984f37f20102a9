"""Publishes one file under a name, outside any config. What it writes has no owner, so no prune ever takes it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from azeval.providers.foundry.datasets import VersionTaken
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.stamps import Stamp, key_list, new_nonce, without_stamp
from azeval.reconciler.core.wording import count
from azeval.reconciler.kinds.datasets.stamp import blob_name, trusted_fingerprint
from azeval.reconciler.kinds.evaluators.config import DesiredEvaluator, evaluator_from_file
from azeval.reconciler.kinds.evaluators.stored import catalog_after, holds
from azeval.reconciler.rows.reading import check_row_suffix
from azeval.reconciler.rows.remote import RemoteRows
from azeval.reconciler.rows.summary import RowFile, scan_rows
from azeval.schemas.authoring import PublishStatus
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion
from azeval.schemas.settings import DatasetSettings

A = TypeVar("A", DatasetVersion, EvaluatorVersion)


@dataclass(frozen=True)
class Published(Generic[A]):
    remote: A
    status: PublishStatus


def rows_in(path: Path, name: str, settings: DatasetSettings | None) -> RowFile:
    """`path` is a file of rows, or a folder with exactly one .jsonl file."""
    path, diagnostics = _the_file(path, ".jsonl"), Diagnostics(Path.cwd())
    check_row_suffix(path)
    try:
        rows = scan_rows(path, diagnostics.add, settings=settings, name=name)
    except FileError as error:
        diagnostics.add(error)
    diagnostics.conclude()
    return rows


def evaluator_in(path: Path, name: str) -> DesiredEvaluator:
    diagnostics = Diagnostics(Path.cwd())
    declared = evaluator_from_file(name, _the_file(path, ".json"), diagnostics)
    diagnostics.conclude()
    return declared


def publish_rows(
    project: Project,
    remote_rows: RemoteRows,
    name: str,
    rows: RowFile,
    version: str | None,
    after: DatasetVersion | None,
) -> Published[DatasetVersion]:
    client, fingerprint = project.datasets, rows.summary.fingerprint
    current = client.get(name, version) if version else after
    if current and trusted_fingerprint(remote_rows, current) == fingerprint:
        return Published(current, "unchanged")
    version = version or client.version_after(after)
    try:
        data_uri = client.upload(name, version, blob_name(fingerprint), rows.content())
    except VersionTaken as error:
        fix = "A published version is never replaced. Choose another with --version, or leave that out."
        raise AzevalError(error.message, fix, code=error.code) from error
    if client.register(name, version, data_uri, without_stamp(after.tags) if after else {}).data_uri != data_uri:
        message = f"Someone else published version {version} of `{name}` at the same moment."
        raise AzevalError(message, "Run the command again.", code="concurrent_write")
    return Published(client.await_listed(name, version), "published")


def publish_definition(project: Project, declared: DesiredEvaluator) -> Published[EvaluatorVersion]:
    client, name = project.evaluators, declared.name
    after = client.settled_newest(name)
    if after and holds(after, declared):
        if catalog_after(declared, after) == catalog_after(replace(declared, catalog={}), after):
            return Published(after, "unchanged")
        return Published(client.update(name, after.version, declared.catalog), "updated")
    # The keys let the next update tell one that the author removed from one that the service added.
    stamp = Stamp(nonce=new_nonce(), keys=key_list(declared.extras))
    body = {
        "name": name,
        "evaluator_type": "custom",
        "categories": ["quality"],
        **catalog_after(declared, after),
        "definition": declared.definition,
        "metadata": stamp.onto(without_stamp(after.metadata) if after else {}, f"Evaluator `{name}`"),
    }
    published = client.publish(name, body, after, lambda stored: holds(stored, declared))
    client.await_listed(name, published.version)
    return Published(published, "published")


def _the_file(path: Path, suffix: str) -> Path:
    if not path.is_dir():
        if not path.is_file():
            raise AzevalError(f"There is no file `{path}`.", "Check --from-file.", code="no_such_file")
        return path.resolve()
    found = [entry for entry in path.iterdir() if entry.suffix.lower() == suffix and entry.is_file()]
    if len(found) != 1:
        message = f"The folder `{path}` holds {count(len(found), f'{suffix} file')}, not one."
        raise AzevalError(message, "Name the file itself.", code="no_such_file")
    return found[0].resolve()
