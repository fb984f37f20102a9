"""Adds one eval to a config, with the catalog entries that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.detection import Agent, agent_of
from reconciler.authoring.dialects import CURRENT
from reconciler.authoring.names import LONGEST_GENERATED_DATASET, as_builtin, asset_name, check_name, known_builtins
from reconciler.authoring.subsets import covers
from reconciler.config.includes import is_file, path_from
from reconciler.core.locations import Map
from reconciler.core.wording import did_you_mean
from reconciler.rows.reading import ROW_SUFFIXES, check_row_suffix
from reconciler.rows.summary import scan_rows
from schemas.config import BUILTIN_PREFIX, Level
from schemas.errors import AzevalError
from schemas.scalars import typed

DEFAULT_MAX_TRACES = 20


@dataclass(frozen=True)
class InitRequest:
    """The eval that was asked for. None and empty mean that the user did not say."""

    agent: Agent | None  # None for stored conversations
    source: Literal["traces", "dataset"]
    level: Level
    judge: str
    judge_was_given: bool
    name: str | None = None
    dataset: str | None = None  # a path or a name
    evaluators: Sequence[str] = ()
    max_traces: int | None = None
    trace_days: int | None = None
    simulation: dict[str, Any] | None = None


@dataclass
class Scaffold:
    name: str
    outcome: Literal["added", "replaced", "unchanged"] = "added"
    dataset: str | None = None
    evaluators: list[str] = field(default_factory=list)
    to_generate: dict[str, str] = field(default_factory=dict)  # kind -> name
    notes: list[str] = field(default_factory=list)


def default_evaluator(level: Level) -> str:
    """`task_adherence` grades only single turns."""
    return "builtin.task_adherence" if level == "turn" else "builtin.task_completion"


def add_eval(config: ConfigFile, request: InitRequest, *, force: bool) -> Scaffold:
    """Edits `config` in memory. An eval that is already what was asked for is left as it is."""
    scaffold = Scaffold(request.name or _default_name(request))
    needed: list[tuple[str, dict[str, Any]]] = []
    if request.source == "dataset":
        scaffold.dataset = _dataset(config, request, scaffold, needed)
    scaffold.evaluators = [
        _evaluator(config, name, scaffold, needed) for name in _evaluators(config, request, scaffold)
    ]
    entry, existing = _entry(request, scaffold), config.entry("evals", scaffold.name)
    if existing is not None and not force:
        return _keep(config, existing, entry, request, scaffold)
    for catalog, declaration in needed:
        config.add(catalog, declaration)
    if existing is None:
        config.add("evals", entry)
    else:
        config.replace("evals", existing, entry)
        scaffold.outcome = "replaced" if config.files.changed else "unchanged"
    return scaffold


def _default_name(request: InitRequest) -> str:
    kind = (
        "trace"
        if request.source == "traces"
        else "simulation"
        if request.simulation
        else ""
        if request.agent
        else "static"
    )
    parts = (request.agent and request.agent.name, kind, request.level == "conversation" and request.level, "eval")
    return "-".join(part for part in parts if part)


def _entry(request: InitRequest, scaffold: Scaffold) -> dict[str, Any]:
    subject = request.agent.name if request.agent else "stored conversations"
    traces = {"type": "traces", "agent_name": subject, "max_traces": DEFAULT_MAX_TRACES}
    traces |= {} if request.max_traces is None else {"max_traces": request.max_traces}
    traces |= {"lookback_hours": 24 * request.trace_days} if request.trace_days else {}
    entry = {
        "name": scaffold.name,
        "description": f"Basic quality evaluation for {subject}",
        "dataset": scaffold.dataset,
        "source": traces if request.source == "traces" else None,
        "evaluation_level": request.level,
        "evaluators": [
            {"evaluator": name, "initialization_parameters": {"model": request.judge}} for name in scaffold.evaluators
        ],
        "target": {"type": "agent", "name": subject} if request.agent and request.source == "dataset" else None,
        "simulation": request.simulation,
    }
    return {key: value for key, value in entry.items() if value is not None}


def _keep(
    config: ConfigFile, existing: Map, entry: dict[str, Any], request: InitRequest, scaffold: Scaffold
) -> Scaffold:
    """What the user has changed since is no reason to fail, unless this command line contradicts it."""
    found = {"evaluationLevel": "turn", **CURRENT.entry("evals", typed(existing))}
    asked = CURRENT.entry("evals", entry)
    said = {"evaluationLevel": True, "dataset": request.dataset, "simulation": True, "evaluators": request.evaluators}
    wanted = {key: asked[key] for key, is_said in said.items() if is_said and key in asked}
    if request.source == "traces":
        limits = {"type": "traces", "maxTraces": request.max_traces, "lookbackHours": request.trace_days}
        wanted["source"] = {key: asked["source"][key] for key, value in limits.items() if value is not None}
    if request.judge_was_given:
        wanted.setdefault("evaluators", [{"initializationParameters": {"model": request.judge}}])
    elif request.evaluators:
        wanted["evaluators"] = [{"evaluator": name} for name in scaffold.evaluators]
    same_subject = agent_of(existing, config) == request.agent and (request.source == "traces" or "dataset" in found)
    if not (same_subject and covers(found, wanted)):
        message = f"`{scaffold.name}` is already declared, with other settings. Nothing was changed."
        raise AzevalError(message, "Pass --name to add another eval, or --force to replace it.", code="eval_exists")
    dataset = config.text(existing.get("dataset")) or None
    pending = {kind: name for kind, name in scaffold.to_generate.items() if kind != "dataset" or name == dataset}
    used = [config.text(item.get("evaluator")) for item in existing.get("evaluators") or () if isinstance(item, Map)]
    return Scaffold(scaffold.name, "unchanged", dataset, used, pending)


def _dataset(
    config: ConfigFile, request: InitRequest, scaffold: Scaffold, needed: list[tuple[str, dict[str, Any]]]
) -> str:
    if request.dataset and (
        any(mark in request.dataset for mark in "/\\") or request.dataset.lower().endswith(ROW_SUFFIXES)
    ):
        return _dataset_file(config, request.dataset, needed)
    if request.dataset:
        name = check_name(request.dataset, "dataset")
    else:
        assert request.agent
        name = asset_name(
            request.agent.name, "-scenarios" if request.simulation else "-dataset", LONGEST_GENERATED_DATASET
        )
    entry, usual = config.entry("datasets", name), config.folder / "datasets" / f"{name}.jsonl"
    if entry is None:
        needed.append(("datasets", {"name": name, "file": usual} if is_file(usual) else {"name": name}))
    if config.file_of(entry) if entry else is_file(usual):
        return name
    if not request.dataset:
        scaffold.to_generate["dataset"] = name
    elif entry is None:
        hint = did_you_mean(name, config.names("datasets"), "")
        scaffold.notes.append(f"The dataset `{name}` has no file, so it must already be in the project. {hint}".strip())
    return name


def _dataset_file(config: ConfigFile, written: str, needed: list[tuple[str, dict[str, Any]]]) -> str:
    path = path_from(Path.cwd(), written).resolve()
    if not is_file(path):
        fix = "Give its path from the current folder, or leave --dataset out to generate rows."
        raise AzevalError(f"There is no file `{written}`.", fix, code="no_such_file")
    check_row_suffix(path)
    scan_rows(path)
    for entry in config.entries("datasets"):
        if config.file_of(entry) == path:
            return config.text(entry.get("name"))
    if config.entry("datasets", name := asset_name(path.stem)):
        message = f"The dataset `{name}` is already declared, with other rows."
        raise AzevalError(message, f"Rename the file, or pass --dataset {name} to use those.", code="dataset_exists")
    needed.append(("datasets", {"name": name, "file": path}))
    return name


def _evaluators(config: ConfigFile, request: InitRequest, scaffold: Scaffold) -> list[str]:
    names = list(dict.fromkeys(request.evaluators)) or [default_evaluator(request.level)]
    if not request.evaluators and request.agent and request.source == "dataset":
        rubric = asset_name(request.agent.name, "-quality")
        if config.entry("evaluators", rubric) or is_file(_evaluator_file(config, rubric)):
            names.append(rubric)
        else:
            scaffold.to_generate["evaluator"] = rubric
    return names


def _evaluator(config: ConfigFile, name: str, scaffold: Scaffold, needed: list[tuple[str, dict[str, Any]]]) -> str:
    if name.startswith(BUILTIN_PREFIX):
        if name not in (known := known_builtins()):
            hint = did_you_mean(name, known, "`azeval evaluator list --builtin` shows the project's.")
            scaffold.notes.append(f"`{name}` is not a built-in that azeval knows of. {hint}")
    elif config.entry("evaluators", check_name(name, "evaluator")) is None:
        path = _evaluator_file(config, name)
        needed.append(("evaluators", {"name": name, "source": path} if is_file(path) else {"name": name}))
        if not is_file(path):
            hint = did_you_mean(name, config.names("evaluators"), "")
            hint = f"Microsoft's is `{builtin}`." if (builtin := as_builtin(name)) else hint
            scaffold.notes.append(
                f"The evaluator `{name}` has no file, so it must already be in the project. {hint}".strip()
            )
    return name


def _evaluator_file(config: ConfigFile, name: str) -> Path:
    return config.folder / "evaluators" / f"{name}.json"
