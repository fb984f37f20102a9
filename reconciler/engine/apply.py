"""Walks the graph of a plan. When an object fails, its dependants are skipped and the rest go on."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import Protocol

from reconciler.engine.decisions import Decision
from reconciler.engine.desired import Desired
from reconciler.engine.kind import ApplyContext, raced
from reconciler.engine.planner import Planned
from reconciler.kinds.datasets.apply import publish_dataset, restamp_dataset
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.kinds.evals.apply import EvalWriter
from reconciler.kinds.evals.desired import DesiredEval
from reconciler.kinds.evaluators.apply import publish_evaluator, restamp_evaluator
from reconciler.kinds.evaluators.config import DesiredEvaluator
from schemas.errors import AzevalError
from schemas.plan import Change, Outcome, Plan, PlannedCriterion, State
from schemas.remote import DatasetVersion, EvaluatorVersion

_SIGNAL_CHECK_SECONDS = 0.2  # Windows delivers Ctrl-C only between waits


class Progress(Protocol):
    def started(self, change: Change) -> None: ...
    def finished(self, change: Change) -> None: ...


class Apply:
    def __init__(self, planned: Planned, desired: Desired, context: ApplyContext, progress: Progress) -> None:
        self._plan = planned.plan
        self._decisions = {decision.change.address: decision for decision in planned.decisions}
        self._desired = desired
        self._context = context
        self._evals = EvalWriter(context, desired.owners)
        self._progress = progress
        self._results = {
            change.address: change.model_copy(update={"outcome": Outcome(status="unchanged")})
            for change in self._plan.changes
            if change.action == "none"
        }

    def run(self, workers: int, stop: threading.Event) -> Plan:
        """The plan, with each change's outcome. Once `stop` is set, writes in flight finish and no other starts."""
        needs = self._dependencies()
        graph = TopologicalSorter(needs)
        graph.prepare()
        ready: deque[str] = deque()
        running: dict[Future[State | None], str] = {}
        with ThreadPoolExecutor(workers) as pool:
            while graph.is_active():
                ready.extend(graph.get_ready())
                while ready and len(running) < workers:
                    address = ready.popleft()
                    if reason := "Interrupted before it started." if stop.is_set() else self._blocker(needs[address]):
                        self._record(address, Outcome(status="skipped", error=reason))
                        graph.done(address)
                    else:
                        self._progress.started(self._decisions[address].change)
                        running[pool.submit(self._write, self._decisions[address])] = address
                for future in wait(running, _SIGNAL_CHECK_SECONDS, FIRST_COMPLETED).done:
                    self._conclude(address := running.pop(future), future.result)
                    graph.done(address)
        for address, settled in self._evals.settle().items():
            if isinstance(settled, AzevalError):
                self._record(address, _failure(settled))
            else:
                self._results[address] = self._results[address].model_copy(update={"after": settled})
        for address, warning in self._context.warnings.items():
            if outcome := self._results[address].outcome:
                update = {"outcome": outcome.model_copy(update={"warning": warning})}
                self._results[address] = self._results[address].model_copy(update=update)
        return self._plan.model_copy(
            update={"changes": [self._results[change.address] for change in self._plan.changes]}
        )

    def _dependencies(self) -> Mapping[str, list[str]]:
        """Nothing is deleted until every write has succeeded, and no version before the evals that pin it."""
        pending = {change.address: change for change in self._plan.pending}
        writes = [address for address, change in pending.items() if change.action != "delete"]
        eval_deletes = [
            address for address, change in pending.items() if (change.kind, change.action) == ("eval", "delete")
        ]

        def needs(change: Change) -> list[str]:
            if change.action == "delete":
                return writes if change.kind == "eval" else writes + eval_deletes
            wanted = self._desired.needs(self._desired.evals[change.name]) if change.kind == "eval" else []
            return [address for address in wanted if address in pending]

        return {address: needs(change) for address, change in pending.items()}

    def _blocker(self, needs: list[str]) -> str | None:
        for address in needs:
            if (outcome := self._results[address].outcome) and outcome.status != "applied":
                return f"It needs {address}, which failed." if outcome.status == "failed" else outcome.error
        return None

    def _conclude(self, address: str, result: Callable[[], State | None]) -> None:
        try:
            self._record(address, Outcome(status="applied"), result())
        except AzevalError as error:
            self._record(address, _failure(error))

    def _record(self, address: str, outcome: Outcome, after: State | None = None) -> None:
        decision = self._decisions[address]
        criteria = self._with_settled_pins(decision.change.criteria) if after else decision.change.criteria
        self._results[address] = decision.change.model_copy(
            update={"outcome": outcome, "after": after, "criteria": criteria}
        )
        self._progress.finished(self._results[address])

    def _write(self, decision: Decision) -> State | None:
        change, declared, remote = decision.change, decision.declared, decision.remote
        if isinstance(declared, DesiredEval):
            return self._evals.write(decision, declared, self._with_settled_pins(list(decision.criteria)))
        if change.after is None or change.after.version is None:
            self._delete(change)
            return None
        version, publishing = change.after.version, change.action in ("create", "new_version")
        if isinstance(declared, DesiredDataset):
            assert remote is None or isinstance(remote, DatasetVersion)
            if publishing or remote is None:
                version = publish_dataset(self._context, declared, version, remote)
            else:
                restamp_dataset(self._context, declared, remote, highest=not declared.version)
        elif isinstance(declared, DesiredEvaluator):
            assert remote is None or isinstance(remote, EvaluatorVersion)
            if publishing:
                version = publish_evaluator(self._context, declared, remote)
            else:
                restamp_evaluator(self._context, declared, version)
        return change.after.model_copy(update={"version": version})

    def _with_settled_pins(self, criteria: list[PlannedCriterion]) -> list[PlannedCriterion]:
        """Swaps each version that the plan predicted for the one that the service assigned."""

        def settled(item: PlannedCriterion) -> PlannedCriterion:
            address = f"evaluator.{item.evaluator}"
            if address not in self._results or not (actual := self._results[address].after):
                return item
            predicted = self._decisions[address].change.after
            return (
                item.model_copy(update={"version": actual.version})
                if predicted and predicted.version == item.version
                else item
            )

        return [settled(item) for item in criteria]

    def _delete(self, change: Change) -> None:
        project = self._context.project
        for part in change.deletes:
            if change.kind != "eval":
                (project.datasets if change.kind == "dataset" else project.evaluators).delete(change.name, part)
            elif project.evals.get(part):
                if project.runs.of(part):
                    raise raced(f"{part} was kept, because a run was started on it")
                project.evals.delete(part)


def _failure(error: AzevalError) -> Outcome:
    return Outcome(status="failed", code=error.code, error=error.message, suggestion=error.suggestion)
