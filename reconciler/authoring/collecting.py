"""Brings what a job published into the files: the download, its catalog entry, and the stamp."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.authoring import downloads
from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.detection import Agent, agent_of, chat_deployments
from reconciler.authoring.generation import stamp_of
from reconciler.authoring.names import check_name
from reconciler.authoring.publishing import evaluator_in
from reconciler.authoring.yaml_text import inline
from reconciler.core.diagnostics import Diagnostics, FileError
from reconciler.core.files import write_atomically
from reconciler.core.locations import Map
from reconciler.engine.kind import ApplyContext
from reconciler.kinds.evaluators.stored import holds
from reconciler.rows.reading import SEED_COLUMN
from reconciler.rows.summary import scan_rows
from schemas.errors import AzevalError
from schemas.jobs import Job, JobKind
from schemas.remote import DatasetVersion, EvaluatorVersion

_SUFFIXES = {"dataset": ".jsonl", "evaluator": ".json"}


@dataclass
class Collected:
    kind: JobKind
    name: str
    version: str
    path: Path
    size: int  # rows or dimensions
    scenarios: bool = False  # whether the rows are seeds for a simulation
    notes: list[str] = field(default_factory=list)


def destination(config: ConfigFile, kind: JobKind, name: str, folder: Path | None) -> Path:
    """The entry's own file where that can take the download. Entries that no download can fill are refused."""
    file_name, entry = downloads.safe_file_name(name, _SUFFIXES[kind]), config.entry(f"{kind}s", name)
    if entry is not None and (reason := _why_unfillable(entry)):
        fix = f"Choose another name with --{kind}-name, or change that entry."
        raise AzevalError(
            f"The {kind} `{name}` {reason}, so generating cannot fill it.", fix, code="entry_not_editable"
        )
    declared = config.file_of(entry) if entry else None
    if folder is None and declared and declared.suffix.lower() == _SUFFIXES[kind]:
        return declared
    return (folder or config.folder / f"{kind}s").resolve() / file_name


def in_the_way(config: ConfigFile, kind: JobKind, name: str, path: Path) -> Path | None:
    """A file that the download would overwrite, or whose place in the config it would take."""
    entry = config.entry(f"{kind}s", name)
    return next((each for each in (path, entry and config.file_of(entry)) if each and each.exists()), None)


def collect(
    config: ConfigFile,
    context: ApplyContext,
    owners: Collection[str],
    kind: JobKind,
    job: Job,
    folder: Path | None,
    force: bool,
) -> Collected:
    """Safe to repeat: a file that was collected before and edited since is kept."""
    remote = _published(context, kind, job)
    name, path = check_name(remote.name, kind), destination(config, kind, remote.name, folder)
    collected = Collected(kind, name, remote.version, path, _size(context, remote))
    if isinstance(remote, DatasetVersion):
        collected.scenarios = SEED_COLUMN in context.rows.scan(remote).summary.columns
    obstacle = None if force else in_the_way(config, kind, name, path)
    if obstacle and not _holds(obstacle, context, remote):
        shown = config.workspace.shown(obstacle)
        if not (stamp := stamp_of(remote)) or stamp.owner not in owners:
            raise AzevalError(f"{shown} already exists.", "Pass --force to replace it.", code="file_exists")
        collected.path = obstacle
        collected.notes.append(f"This was collected before. {shown} differs and was kept; --force replaces it.")
        return collected

    if (entry := config.entry(f"{kind}s", name)) is None:
        config.add(f"{kind}s", {"name": name, "file" if kind == "dataset" else "source": path})
    elif config.file_of(entry) != path:
        config.point(f"{kind}s", entry, path)
    if obstacle != path and isinstance(remote, DatasetVersion):
        downloads.download_dataset(context.rows, remote, path)
    elif obstacle != path and isinstance(remote, EvaluatorVersion):
        write_atomically(path, downloads.evaluator_text(remote))
    config.files.save()
    if isinstance(remote, DatasetVersion):
        owner = downloads.claim_dataset(context, remote, owners)
        context.project.datasets.await_listed(name, remote.version)
    else:
        owner = downloads.claim_evaluator(context, remote, owners)
        context.project.evaluators.await_listed(name, remote.version)
    if owner != context.owner:
        collected.notes.append(f"Version {remote.version} belongs to `{owner}`, so publishing an edit is a conflict.")
    return collected


def attaching_lines(config: ConfigFile, collected: Collected, agent: Agent | None) -> Iterator[str]:
    """How to use it in an eval, unless one does already."""
    name, evals = collected.name, config.entries("evals")
    if any(name in _references(config, entry, collected.kind) for entry in evals):
        return
    fitting = [entry for entry in evals if collected.kind == "evaluator" or "source" not in entry]
    fitting = [
        entry for entry in fitting if collected.kind == "evaluator" or ("simulation" in entry) == collected.scenarios
    ]
    chosen = next((entry for entry in fitting if agent in (None, agent_of(entry, config))), None)
    key = "evaluators" if collected.kind == "evaluator" else "dataset"
    at = (
        f"`{chosen['name']}` ({Diagnostics(config.workspace.root).cite(chosen.at(key))})"
        if chosen and "name" in chosen
        else "an eval"
    )
    if collected.kind == "dataset":
        yield f"To {'simulate' if collected.scenarios else 'run on'} `{name}`, put this line in {at}:"
        yield f"    dataset: {inline(name)}"
        return
    yield f"To grade with `{name}`, add this under `evaluators` in {at}:"
    yield f"    - evaluator: {inline(name)}"
    yield f"      {config.dialect.key('initialization_parameters')}:"
    yield f"        model: {inline(next(iter(chat_deployments(config, agent)), 'JUDGE_DEPLOYMENT'))}"


def _references(config: ConfigFile, entry: Map, kind: JobKind) -> list[str]:
    if kind == "dataset":
        return [config.text(entry.get("dataset"))]
    return [config.text(item.get("evaluator")) for item in entry.get("evaluators") or () if isinstance(item, Map)]


def _why_unfillable(entry: Map) -> str | None:
    if any(location.file != entry.location.file for location in entry.locations.values()):
        return "is included with `$ref`"
    if entry.get("definition") is not None:
        return "is defined inline"
    return f"is pinned to version {entry['version']}" if entry.get("version") else None


def _published(context: ApplyContext, kind: JobKind, job: Job) -> DatasetVersion | EvaluatorVersion:
    if job.output is None:
        raise AzevalError(f"The job {job.id} succeeded, but names nothing that it published.", code="bad_response")
    client = context.project.datasets if kind == "dataset" else context.project.evaluators
    for _ in context.project.clock.polls(3):  # even a point read can trail the write
        if remote := client.get(*job.output):
            return remote
    message = f"Version {job.output[1]} of `{job.output[0]}`, which this job published, is no longer in the project."
    raise AzevalError(message, "Generate it again.", code="not_found")


def _size(context: ApplyContext, remote: DatasetVersion | EvaluatorVersion) -> int:
    if isinstance(remote, DatasetVersion):
        return context.rows.scan(remote).summary.count
    return len(remote.definition.get("dimensions") or ())


def _holds(path: Path, context: ApplyContext, remote: DatasetVersion | EvaluatorVersion) -> bool:
    try:
        if isinstance(remote, DatasetVersion):
            return scan_rows(path).summary.fingerprint == context.rows.fingerprint(remote)
        return holds(remote, evaluator_in(path, remote.name))
    except (FileError, AzevalError):
        return False
