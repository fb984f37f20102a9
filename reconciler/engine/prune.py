"""`--prune`: deletes what is ours, no longer declared, and needed by nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from providers.foundry.project import Project
from reconciler.config.workspace import DEFAULT_OWNER
from reconciler.core.parallel import gather
from reconciler.core.stamps import Stamp, has_stamp
from reconciler.core.wording import count
from reconciler.engine.decisions import Decision, PlanInput
from reconciler.engine.desired import Desired
from reconciler.engine.plan import undeclared_histories
from reconciler.kinds.datasets.stamp import INLINE_RUN_DATASETS, dataset_stamp
from reconciler.kinds.evals.revisions import RevisionHistory
from reconciler.kinds.evals.usage import Usage, read_usage
from reconciler.kinds.evaluators.content import evaluator_stamp
from schemas.errors import AzevalError
from schemas.plan import Change, Kind, Notice
from schemas.remote import DatasetVersion, EvaluatorVersion

Stamps = Mapping[str, Stamp | None]  # by version, oldest first


@dataclass(frozen=True)
class Leftovers:
    """Undeclared objects of which some part is ours."""

    assets: Mapping[tuple[Kind, str], Stamps]
    lines: Mapping[str, RevisionHistory]
    history: Usage

    @property
    def addresses(self) -> list[str]:
        return [f"{kind}.{name}" for kind, name in self.assets] + [f"eval.{name}" for name in self.lines]


@dataclass(frozen=True)
class Pruning:
    decisions: Sequence[Decision] = ()
    notices: Sequence[Notice] = ()
    kept: frozenset[tuple[str, str]] = frozenset()  # (address, version or id)


def check_can_prune(desired: Desired) -> None:
    if desired.owner == DEFAULT_OWNER:
        message = "Pruning needs an owner: every project without one shares `default`, and its objects."
        raise AzevalError(message, "Set `owner:` in azeval.yaml, or `name:` in azure.yaml.", code="no_owner")
    if desired.blank:
        message = "The config is empty, so pruning would delete everything that it ever declared."
        raise AzevalError(message, "If that is what you want, write `evals: []` in it.", code="empty_config")


def read_leftovers(project: Project, inputs: PlanInput) -> Leftovers:
    desired, observed = inputs.desired, inputs.observed
    names: list[tuple[Kind, str]] = [
        ("dataset", name)
        for name in observed.listed_datasets
        if name not in desired.datasets and not name.startswith(INLINE_RUN_DATASETS)
    ]
    names += [("evaluator", name) for name in observed.listed_evaluators if name not in desired.evaluators]
    assets = {
        key: stamps
        for key, stamps in gather(lambda key: _read_stamps(project, *key), sorted(names)).items()
        if any(stamp and stamp.owner in desired.owners for stamp in stamps.values())
    }
    lines = undeclared_histories(inputs)
    history = read_usage(project, observed.evals if assets or lines else ())
    return Leftovers(assets, lines, history)


def _read_stamps(project: Project, kind: Kind, name: str) -> Stamps:
    def dataset(item: DatasetVersion) -> Stamp | None:
        return dataset_stamp(item if has_stamp(item.tags) else project.datasets.get(name, item.version) or item)

    def evaluator(item: EvaluatorVersion) -> Stamp | None:
        return evaluator_stamp(item if has_stamp(item.metadata) else project.evaluators.get(name, item.version) or item)

    if kind == "dataset":
        return {item.version: dataset(item) for item in project.datasets.versions(name)}
    return {item.version: evaluator(item) for item in project.evaluators.versions(name)}


def decide_pruning(leftovers: Leftovers, inputs: PlanInput) -> Pruning:
    def chosen(kind: Kind, name: str) -> bool:
        return not inputs.options.targets or f"{kind}.{name}" in inputs.options.targets

    history = leftovers.history
    # Oldest revision first, so that a line keeps its name until the last of it is gone.
    reasons: dict[tuple[Kind, str], dict[str, str | None]] = {
        ("eval", name): {member.remote.id: _has_runs(history, member.remote.id) for member in reversed(line.members)}
        for name, line in leftovers.lines.items()
        if chosen("eval", name)
    }
    doomed = {eval_id for found in reasons.values() for eval_id, reason in found.items() if reason is None}
    remaining = replace(history, evals=[remote for remote in history.evals if remote.id not in doomed])
    for (kind, name), stamps in leftovers.assets.items():
        if chosen(kind, name):
            needed = _dataset_need if kind == "dataset" else _evaluator_need
            reasons[kind, name] = {
                version: _not_ours(stamp, inputs) or needed(remaining, name, version, inputs)
                for version, stamp in stamps.items()
            }
    return Pruning(
        decisions=[decision for key, found in reasons.items() for decision in _deletion(*key, found)],
        notices=[notice for key, found in reasons.items() for notice in _keeps(*key, found)],
        kept=frozenset(
            (f"{key[0]}.{key[1]}", part) for key, found in reasons.items() for part, why in found.items() if why
        ),
    )


def _has_runs(history: Usage, eval_id: str) -> str | None:
    return f"it has {count(len(runs), 'run')}" if (runs := history.runs.get(eval_id)) else None


def _not_ours(stamp: Stamp | None, inputs: PlanInput) -> str | None:
    if stamp is None:
        return "azeval did not publish it"
    return None if stamp.owner in inputs.desired.owners else f"it belongs to `{stamp.owner}`"


def _dataset_need(history: Usage, name: str, version: str, inputs: PlanInput) -> str | None:
    if runs := history.runs_on_dataset(name, version):
        return f"it is pinned by {count(len(runs), 'run')}"
    for remote in history.evals:
        stamp = Stamp.read(remote.metadata)
        if stamp.dataset == name and stamp.owner not in inputs.desired.owners:
            return f"the eval `{remote.name}` of `{stamp.owner}` uses it"
    return None


def _evaluator_need(history: Usage, name: str, version: str, inputs: PlanInput) -> str | None:
    users = history.evals_on_evaluator(name, version)
    return f"it is pinned by the eval `{users[0].name}` ({users[0].id})" if users else None


def _deletion(kind: Kind, name: str, reasons: Mapping[str, str | None]) -> Iterator[Decision]:
    if free := [part for part, reason in reasons.items() if reason is None]:
        yield Decision(
            Change(address=f"{kind}.{name}", kind=kind, name=name, action="delete", reason="undeclared", deletes=free)
        )


def _keeps(kind: Kind, name: str, reasons: Mapping[str, str | None]) -> Iterator[Notice]:
    for part, reason in reasons.items():
        if reason:
            what = part if kind == "eval" else f"Version {part}"
            yield Notice(address=f"{kind}.{name}", notice="kept", detail=f"{what} is kept: {reason}.")
