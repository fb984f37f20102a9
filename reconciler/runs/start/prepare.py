"""From the files to a run that is checked and ready to send. Nothing here writes to the project."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from azeval.providers.foundry.errors import OutcomeUnknown, ServiceError
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.applied import applied_dataset, applied_revision
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.stamp import claimed_fingerprint
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.runs.pins.metadata import NONCE_KEY, Origin, evaluator_pin, run_metadata
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.pins.scales import with_scales
from azeval.reconciler.runs.sources.selection import Selection
from azeval.reconciler.runs.start.preflight import Evaluators, Preflight, check_columns, check_evaluators, check_size
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval
from azeval.schemas.results import Pins


@dataclass(frozen=True)
class Request:
    """What the command line asks of a run."""

    name: str | None = None
    dataset: str | None = None
    max_samples: int | None = None  # 0 lifts the eval's own cap
    selection: Selection | None = None
    agent_version: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    commit: str = ""
    origin: Origin = Origin()  # noqa: RUF009


@dataclass(frozen=True)
class Prepared:
    eval: Eval
    pins: Pins
    data_source: dict[str, Any]
    request: Request
    columns: Collection[str] = ()  # of the rows, where they were read

    def __post_init__(self) -> None:
        run_metadata(self.pins, self.eval, self.request.origin, 0)  # refuses now what would not fit later

    def with_pins(self, **pins: Any) -> "Prepared":
        return replace(self, pins=self.pins.model_copy(update=pins))

    def start(self, project: Project) -> Found:
        """Each call is a new run."""
        now = project.clock.now()
        metadata = run_metadata(self.pins, self.eval, self.request.origin, now)
        body = {
            "name": self.request.name or f"{self.pins.eval}-{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S}",
            "data_source": self.data_source,
            "evaluation_level": self.pins.level,
            "metadata": metadata,
        }
        try:
            run = project.runs.start(self.eval.id, body, lambda run: run.metadata.get(NONCE_KEY) == metadata[NONCE_KEY])
        except OutcomeUnknown as error:
            look = command("run", "list", "--eval", self.pins.eval)
            message = f"The run may or may not have started, so it was not sent again. {error.message}"
            fix = f"Look for `{body['name']}` in `{look}` before you start another."
            raise AzevalError(message, fix, code=error.code) from error
        sent = {"metadata": run.metadata or metadata, "data_source": run.data_source or self.data_source}
        return Found(self.eval, run.model_copy(update=sent))


def prepare(planner: Planner, declared: DesiredEval, request: Request, preflight: Preflight) -> Prepared:
    """The revision and the dataset version are those that hold what the files declare."""
    source, settings = declared.source, planner.desired.settings.evals.get(declared.name)
    if declared.is_continuous:
        message = f"`{declared.name}` grades responses as they end, so only a monitor runs it."
        raise AzevalError(message, f"`{command('monitor', 'status')}` shows its results.", code="no_rows")
    if request.agent_version and not declared.agent:
        raise AzevalError(f"`{declared.name}` has no agent.", "Leave out --agent-version.", code="usage")
    if request.dataset and source:
        message = f"`{declared.name}` reads its own {source.type} source, so it takes no dataset."
        raise AzevalError(message, "Leave out --dataset.", code="usage")
    if request.selection and declared.source_kind in ("traces", "responses"):
        message = f"`{declared.name}` reads {declared.source_kind}, so it has no rows to choose from."
        raise AzevalError(message, "Leave out --where and --row.", code="usage")
    remote, pins, evaluators = pin_evaluators(planner, declared, request, preflight)
    # The eval's own cap would silently drop rows that were asked for by name.
    uses_own_cap = request.max_samples is None and not request.selection
    cap = (declared.max_samples if uses_own_cap else request.max_samples) or None
    columns: Collection[str] = ()
    version = (
        request.agent_version or (source and source.agent_version) or (settings and settings.agent_version) or None
    )

    if source and source.type == "traces":  # nothing is called, and the agent need not live in this project
        version = None if version == "latest" else version
        data_source = sources.traces_source(source, version, cap, planner.project.clock.now())
        pinned: dict[str, Any] = {"agent_version": version}
    elif source and source.type == "responses":
        ids = list(dict.fromkeys(source.response_ids or ()))[:cap]
        data_source = sources.responses_source(ids, source.max_turns)
        pinned = {"rows": len(ids) if declared.level == "turn" else None}
    else:
        version = preflight.agent_version(declared.agent, version) if declared.agent else None
        declared = _on_dataset(declared, request.dataset, planner) if request.dataset else declared
        rows, columns, pinned = _rows(planner, declared, remote, evaluators, cap, request.selection, preflight)
        data_source = sources.rows_source(declared, rows, columns, version)
        pinned["agent_version"] = version
    return Prepared(remote, pins.model_copy(update=pinned), data_source, request, columns)


def pin_evaluators(
    planner: Planner, declared: DesiredEval, request: Request, preflight: Preflight
) -> tuple[Eval, Pins, Evaluators]:
    """The revision that holds what the files declare, and every pin but those of the rows and the agent's version."""
    revision, _ = applied_revision(planner, declared)
    pins = Pins(
        eval=declared.name,
        eval_id=revision.remote.id,
        revision=revision.number or None,
        level=declared.level,
        source=declared.source_kind,
        agent=declared.agent,
        model=declared.target.name if declared.target and declared.target.type == "model" else None,
    )
    simulator = declared.simulation.model if declared.simulation else None
    pins, evaluators = pin_graders(pins, revision.remote, request, preflight, simulator)
    return revision.remote, pins, evaluators


def pin_graders(
    pins: Pins, remote: Eval, request: Request, preflight: Preflight, simulator: str | None
) -> tuple[Pins, Evaluators]:
    """A criterion with no version is pinned to the version that is newest now, which is the one that will grade."""
    criteria = remote.testing_criteria
    pins = pins.model_copy(update={"evaluators": [evaluator_pin(item, None, {}) for item in criteria]})
    evaluators = preflight.evaluators.of(pins, remote)
    check_evaluators(pins, evaluators)
    judges = (pin.judge for pin in with_scales(pins, evaluators).evaluators)
    models = preflight.models([pins.model, simulator, *judges])
    versions = {label: evaluator.version for label, evaluator in evaluators.items() if evaluator}
    pinned = {
        "evaluators": [evaluator_pin(item, versions.get(item.name), models) for item in criteria],
        "models": models,
        "commit": request.commit or None,
        "labels": dict(request.labels),
    }
    return with_scales(pins.model_copy(update=pinned), evaluators), evaluators


def _on_dataset(declared: DesiredEval, name: str, planner: Planner) -> DesiredEval:
    datasets = planner.desired.of(DesiredDataset)
    if name not in datasets:
        fix = did_you_mean(name, datasets, f"Use {listed(datasets, 'or')}, or add it under `datasets`.")
        raise AzevalError(f"The dataset `{name}` is not declared.", fix, code="not_found")
    return replace(declared, dataset=name, rows=datasets[name].rows)


def _rows(
    planner: Planner,
    declared: DesiredEval,
    remote: Eval,
    evaluators: Evaluators,
    cap: int | None,
    selection: Selection | None,
    preflight: Preflight,
) -> tuple[dict[str, Any], Collection[str], dict[str, Any]]:
    """The rows to send, their columns and their pins. The service cannot cap a dataset, so a sample goes inline."""
    rows, version = declared.rows, None
    pinned: dict[str, Any] = {}
    if declared.dataset:
        dataset = planner.desired.of(DesiredDataset)[declared.dataset]
        version = applied_dataset(planner.project, planner.rows, dataset, planner.desired.owner)
        pinned |= {"dataset": version.name, "dataset_version": version.version}
        if not version.id:
            version = planner.project.datasets.get(version.name, version.version) or version
        try:
            rows = rows or planner.rows.scan(version)
        except ServiceError as error:
            if cap or selection:
                raise
            preflight.tolerate(error, f"The columns of `{version.name}` could not be checked")
            pinned["dataset_fingerprint"] = claimed_fingerprint(version)
            return sources.registered(version.id or ""), (), pinned
    if rows is None:
        raise AzevalError(f"`{declared.name}` has no rows.", "Give it a `dataset` or a `source`.", code="no_rows")
    diagnostics = Diagnostics(planner.desired.workspace.root)
    check_columns(declared, remote, evaluators, rows, diagnostics)
    diagnostics.conclude()
    size = rows.summary.count
    chosen = list(selection.pick(rows.rows(), planner.desired.settings.id_column)) if selection else None
    sent = min(cap or size, size if chosen is None else len(chosen))
    check_size(rows, sent)
    results_per_row = declared.simulation.num_conversations if declared.simulation else 1
    pinned |= {
        "dataset_fingerprint": rows.summary.fingerprint,
        "rows": sent * results_per_row,
        "sampled_from": size * results_per_row if sent < size else None,
        "selection": selection.text if selection and sent < size else None,
    }
    source = (
        sources.registered(version.id or "")
        if version and sent == size
        else sources.inline(islice(chosen or rows.rows(), sent))
    )
    return source, rows.summary.columns, pinned
