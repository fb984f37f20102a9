"""What the project held of evals, and of all that they refer to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from azeval.reconciler.core.locations import Location
from azeval.reconciler.engine.decisions import Observation
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.revisions import RevisionHistory, eval_stamp
from azeval.reconciler.rows.summary import RowSummary
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Eval, EvaluatorVersion, newest


@dataclass(frozen=True)
class Presence:
    """The agents and model deployments that evals name and the project lacks, each with its first use."""

    missing: Mapping[tuple[str, str], Location] = field(default_factory=dict)
    error: AzevalError | None = None


@dataclass(frozen=True)
class ObservedEvals(Observation):
    kind = "eval"
    evals: Sequence[Eval] = ()  # everybody's, oldest first
    histories: Mapping[str, RevisionHistory] = field(default_factory=dict)  # ours, by the name that they will have
    regrades: Sequence[Eval] = ()
    builtins: Sequence[str] = ()
    evaluators: Mapping[str, Sequence[EvaluatorVersion]] = field(default_factory=dict)  # oldest first
    columns: Mapping[str, RowSummary | AzevalError] = field(default_factory=dict)  # of datasets that are only named
    last_runs: Mapping[str, datetime] = field(default_factory=dict)  # of unstamped evals that share a name
    presence: Presence = field(default_factory=Presence)

    def newest_evaluator(self, name: str) -> EvaluatorVersion | None:
        return newest(self.evaluators.get(name, ()))

    def evaluator(self, name: str, version: str | None) -> EvaluatorVersion | None:
        return next((item for item in self.evaluators.get(name, ()) if item.version == version), None)

    @cached_property
    def eval_owners(self) -> Mapping[str, str]:
        """By name, the owner of the newest stamped eval."""
        return {remote.name: stamp.owner for remote in self.evals if (stamp := eval_stamp(remote))}

    @cached_property
    def unstamped_evals(self) -> Mapping[str, Sequence[Eval]]:
        """By name, oldest first."""
        found: dict[str, list[Eval]] = {}
        for remote in self.evals:
            if eval_stamp(remote) is None:
                found.setdefault(remote.name, []).append(remote)
        return found


def with_renames(
    histories: Mapping[str, RevisionHistory], evals: Mapping[str, DesiredEval]
) -> dict[str, RevisionHistory]:
    """A history that a declared eval unambiguously renames stands under its new name."""
    bound = {declared.id for declared in evals.values()}
    new_names, old_names = defaultdict(list), defaultdict(list)
    for declared in evals.values():
        if declared.name not in histories and not declared.id:
            new_names[declared.fingerprint, declared.remote_dataset or "", declared.subject or ""].append(declared.name)
    for name, history in histories.items():
        if name not in evals and history.head.remote.id not in bound:
            stamp = history.head.stamp
            old_names[stamp.fingerprint, stamp.dataset, stamp.target].append(name)
    renamed = {
        old_names[key][0]: names[0] for key, names in new_names.items() if len(names) == len(old_names[key]) == 1
    }
    return {renamed.get(name, name): history for name, history in histories.items()}
