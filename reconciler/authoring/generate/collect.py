"""Brings what a job published into the files: the download, its entry in the config, and the stamp."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from azeval.providers.foundry.project import Project
from azeval.reconciler.authoring import downloads
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.detection import DetectedAgent, agent_of, chat_deployments
from azeval.reconciler.authoring.downloads import RemoteVersion
from azeval.reconciler.authoring.names import check_name, generated_dataset_name
from azeval.reconciler.authoring.session import Surroundings
from azeval.reconciler.authoring.yaml_edit.text import inline
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.files import FileSet
from azeval.reconciler.core.locations import Map
from azeval.reconciler.kinds.claims import claim_dataset, claim_evaluator
from azeval.reconciler.rows.reading import SEED_COLUMN
from azeval.schemas.errors import AzevalError
from azeval.schemas.jobs import Job, JobKind
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion
from azeval.schemas.settings import DatasetSettings

_SUFFIXES = {"dataset": ".jsonl", "evaluator": ".json"}
# What a weak model copies from the example in its prompt: a description of the field, in place of a value.
_PLACEHOLDER = re.compile(
    r"(?i)\W*|<.*>|\{.*\}|\[.*\]|.*snake_case.*|what a good (answer|response) does\.?"
    r"|(string|id|description|dimension[_ ](id|name|description)|placeholder|todo|tbd)\.?"
)


@dataclass(frozen=True)
class Snippet:
    """YAML that makes an eval use what was collected."""

    eval: str | None  # None when no declared eval fits
    location: str
    lines: list[str]


@dataclass
class Collected:
    version: str
    path: Path
    size: int  # rows or dimensions
    scenarios: bool = False  # whether the rows are seeds for a simulation
    notes: list[str] = field(default_factory=list)
    snippet: Snippet | None = None  # None when an eval already uses it


def destination(config: ConfigFile, kind: JobKind, name: str, folder: Path | None) -> Path:
    """The entry's own file where that can take the download. An entry that no download can fill is refused."""
    file_name, entry = downloads.safe_file_name(name, _SUFFIXES[kind]), config.entry(f"{kind}s", name)
    reason = _why_unfillable(entry) if entry else None
    if kind == "dataset" and config.dataset_settings(name) != DatasetSettings():
        reason = "has settings in azeval.yaml for a file of its own"
    if reason:
        message = f"The {kind} `{name}` {reason}, so generating cannot fill it."
        fix = f"Choose another name with --{kind}-name, or change that entry."
        raise AzevalError(message, fix, code="entry_not_editable")
    declared = config.file_of(entry) if entry else None
    if folder is None and declared and declared.suffix.lower() == _SUFFIXES[kind]:
        return declared
    return (folder or config.folder / f"{kind}s").resolve() / file_name


def existing_file(config: ConfigFile, kind: JobKind, name: str, path: Path) -> Path | None:
    """A file that the download would overwrite, or whose place in the config it would take."""
    entry = config.entry(f"{kind}s", name)
    return next((each for each in (path, entry and config.file_of(entry)) if each and each.exists()), None)


def placeholder_in(remote: RemoteVersion | None) -> str | None:
    """What shows that a generated rubric is no rubric, if anything does."""
    if not isinstance(remote, EvaluatorVersion) or remote.definition.get("type", "rubric") != "rubric":
        return None
    dimensions = [item for item in remote.definition.get("dimensions") or () if isinstance(item, dict)]
    if not dimensions:
        return "it has no dimensions"
    for item in dimensions:
        for key, text in (("id", item.get("id") or item.get("name")), ("description", item.get("description"))):
            if _PLACEHOLDER.fullmatch(str(text or "").strip()):
                return f"a dimension's {key} is {f'`{text}`' if text else 'empty'}"
    return None


def collect(
    session: Surroundings, kind: JobKind, job: Job, agent: DetectedAgent | None, folder: Path | None, *, force: bool
) -> Collected:
    """Safe to repeat: a file that was collected before and edited since is kept."""
    config, context = ConfigFile(session.workspace), session.apply_context  # read again: it may have been edited
    remote = _published(session.project, kind, job)
    name, path = check_name(remote.name, kind), destination(config, kind, remote.name, folder)
    if reason := placeholder_in(remote):
        message = f"The model wrote a placeholder and not a rubric, so `{name}` was not collected: {reason}."
        raise AzevalError(message, "Generate it again with a more capable --generation-model.", code="placeholder")
    if isinstance(remote, DatasetVersion):
        summary = context.rows.scan(remote).summary
        collected = Collected(remote.version, path, summary.count, scenarios=SEED_COLUMN in summary.columns)
        if summary.count < job.rows_requested:
            collected.notes.append(f"The model wrote only {summary.count} of the {job.rows_requested} rows asked for.")
    else:
        collected = Collected(remote.version, path, len(remote.definition.get("dimensions") or ()))
    collected.snippet = _snippet(config, kind, name, collected.scenarios, agent)

    existing = None if force else existing_file(config, kind, name, path)
    was_collected = existing is not None and session.owners.owns(downloads.stamp_of(remote))
    if existing and not downloads.file_holds(existing, context.rows, remote):
        shown = config.workspace.shown(existing)
        if not was_collected:
            raise AzevalError(f"{shown} already exists.", "Pass --force to replace it.", code="file_exists")
        collected.path = existing
        collected.notes.append(f"This was collected before. {shown} differs and was kept; --force replaces it.")
        return collected
    if was_collected:
        collected.notes.append("This was collected before. For a new version, run `generate` with --force.")

    if (entry := config.entry(f"{kind}s", name)) is None:
        config.add(f"{kind}s", {"name": name, "file" if kind == "dataset" else "source": path})
    elif config.file_of(entry) != path:
        config.point(f"{kind}s", entry, path)
    if kind == "dataset":
        _give_rows_to_evals(config, name, collected, agent)
    with FileSet() as files:
        if existing != path:
            downloads.stage_download(files, context.rows, remote, path)
        config.files.stage(files)
        files.commit()
    if (owner := _claim(session, name, remote)) != context.owner:
        collected.notes.append(f"Version {remote.version} belongs to `{owner}`, so publishing an edit is a conflict.")
    return collected


def _claim(session: Surroundings, name: str, remote: downloads.RemoteVersion) -> str:
    """Stamps the version unless it is another owner's, waits until it is listed, and returns its owner."""
    if isinstance(remote, DatasetVersion):
        owner = claim_dataset(session.apply_context, remote, session.owners)
        session.project.datasets.await_listed(name, remote.version)
    else:
        owner = claim_evaluator(session.apply_context, remote, session.owners)
        session.project.evaluators.await_listed(name, remote.version)
    return owner


def _give_rows_to_evals(config: ConfigFile, name: str, collected: Collected, agent: DetectedAgent | None) -> None:
    """Fills in the evals that `init` left without rows. Without `agent`, only the name says whose rows these are."""
    for entry in config.entries("evals"):
        called = agent_of(entry, config)
        if not called or entry.keys() & {"dataset", "source", "id"} or ("simulation" in entry) != collected.scenarios:
            continue
        if called == agent or name == generated_dataset_name(called.name, scenarios=collected.scenarios):
            later = ("evaluationLevel", "evaluation_level", "evaluators")
            config.files[entry.location.file].set((*entry.location.keys, "dataset"), name, before=later)
            collected.notes.append(f"`{entry.get('name')}` had no rows, and now runs on these.")
            collected.snippet = None


def _snippet(
    config: ConfigFile, kind: JobKind, name: str, scenarios: bool, agent: DetectedAgent | None
) -> Snippet | None:
    evals = config.entries("evals")
    if kind == "dataset":
        if any(config.text(entry.get("dataset")) == name for entry in evals):
            return None
        evals = [entry for entry in evals if "source" not in entry and ("simulation" in entry) == scenarios]
        key, lines = "dataset", [f"dataset: {inline(name)}"]
    else:
        if any(name in config.evaluators_of(entry) for entry in evals):
            return None
        judge = next(iter(chat_deployments(config, agent)), "JUDGE_DEPLOYMENT")
        parameters = config.dialect.key("initialization_parameters")
        key, lines = "evaluators", [f"- evaluator: {inline(name)}", f"  {parameters}:", f"    model: {inline(judge)}"]
    for entry in evals:
        if "name" in entry and agent in (None, agent_of(entry, config)):
            return Snippet(str(entry["name"]), Diagnostics(config.workspace.root).cite(entry.at(key)), lines)
    return Snippet(None, "", lines)


def _why_unfillable(entry: Map) -> str | None:
    if any(location.file != entry.location.file for location in entry.locations.values()):
        return "is included with `$ref`"
    if entry.get("definition") is not None:
        return "is defined inline"
    return f"is pinned to version {entry['version']}" if entry.get("version") else None


def _published(project: Project, kind: JobKind, job: Job) -> RemoteVersion:
    if job.output is None:
        raise AzevalError(f"The job {job.id} succeeded, but names nothing that it published.", code="bad_response")
    client = project.datasets if kind == "dataset" else project.evaluators
    for _ in project.clock.polls(3):  # even a read by version can lag behind the write
        if remote := client.get(*job.output):
            return remote
    message = f"Version {job.output[1]} of `{job.output[0]}`, which this job published, is no longer in the project."
    raise AzevalError(message, "Generate it again.", code="not_found")
