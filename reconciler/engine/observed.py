"""What a project held when it was read. Planning needs nothing else from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from reconciler.kinds.evals.revisions import RevisionHistory, eval_stamp
from reconciler.rows.summary import RowSummary
from schemas.errors import AzevalError
from schemas.remote import DatasetVersion, Eval, EvaluatorVersion, newest


@dataclass(frozen=True)
class DatasetState:
    versions: Sequence[DatasetVersion] = ()  # oldest first; the newest alone where that settles the matter
    current: DatasetVersion | None = None  # the declared version, or else the newest
    fingerprint: str | None = None  # of `current`
    summary: RowSummary | None = None  # of a dataset that is only named, when its columns are needed
    unreadable: AzevalError | None = None  # why a download that was needed failed


@dataclass(frozen=True)
class Presence:
    """Agents and model deployments that evals name and the project lacks."""

    missing: frozenset[tuple[str, str]] = frozenset()
    failure: AzevalError | None = None


@dataclass(frozen=True)
class Observed:
    listed_datasets: Mapping[str, DatasetVersion]
    listed_evaluators: Mapping[str, EvaluatorVersion]
    builtins: Sequence[str]
    datasets: Mapping[str, DatasetState]
    evaluators: Mapping[str, Sequence[EvaluatorVersion]]  # the versions that were read, oldest first
    evals: Sequence[Eval]
    histories: Mapping[str, RevisionHistory]
    last_runs: Mapping[str, datetime] = field(default_factory=dict)  # of unstamped evals that share a name
    presence: Presence = Presence()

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
