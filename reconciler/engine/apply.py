"""Walks the graph of a plan. When an object fails, its dependants are skipped and the rest go on."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Protocol

from azeval.providers.events import log
from azeval.providers.foundry.idempotent_post import VISIBLE_WITHIN_SECONDS
from azeval.reconciler.core.wording import listed
from azeval.reconciler.engine.kind import ApplyContext, Depth, raced
from azeval.reconciler.engine.observe import observe
from azeval.reconciler.engine.plan import Planned, conflict_error
from azeval.reconciler.engine.prune import PartKey, reasons_to_keep
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import Change, Outcome, Plan

_SIGNAL_CHECK_SECONDS = 0.2  # Windows delivers Ctrl-C only between waits
_INTERRUPTED = "Interrupted before it started."


class Progress(Protocol):
    def started(self, change: Change) -> None: ...
    def finished(self, change: Change) -> None: ...


class Apply:
    def __init__(self, planned: Planned, context: ApplyContext, progress: Progress | None = None) -> None:
        self._plan, self._desired = planned.plan, planned.graph
        if error := conflict_error(self._plan):
            raise error
        self._decisions = {decision.change.address: decision for decision in planned.decisions}
        self._context = replace(
            context, owners=self._desired.owners, options=self._plan.options, warnings={}, _shared={}
        )
        self._switch_offs, self._progress = planned.switch_offs, progress
        self._results = {
            change.address: change.model_copy(update={"outcome": Outcome(status="unchanged")})
            for change in self._plan.changes
            if change.action == "none"
        }
        self._planned_parts = set(planned.inputs.observed.deletable)
        self._reasons_to_keep: dict[PartKey, str | None] = {}

    def run(self, workers: int, stop: threading.Event) -> Plan:
        """The plan, with each change's outcome. Once `stop` is set, writes in flight finish and no other starts."""
        writes = [change for change in self._plan.pending if change.action != "delete"]
        self._walk(self._write_graph(writes), self._write, workers, stop)
        self._delete_all([change.address for change in writes], workers, stop)
        if not stop.is_set():
            self._switch_off_undeleted()
        return self._plan.model_copy(update={"changes": [self._result(change) for change in self._plan.changes]})

    def _write_graph(self, writes: Sequence[Change]) -> dict[str, list[str]]:
        """Each address with what it waits for. A kind that settles is a node too, under its name."""
        pending = {change.address: change for change in writes}
        settling = {change.kind for change in writes if self._desired.kind(change.kind).settles}
        graph = {kind: [change.address for change in writes if change.kind == kind] for kind in settling}
        for address in pending:
            declared = self._decisions[address].declared
            needed = [pending[other] for other in (declared.needs if declared else ()) if other in pending]
            graph[address] = [change.address for change in needed]
            graph[address] += settling.intersection(change.kind for change in needed)
        return graph

    def _delete_all(self, done: list[str], workers: int, stop: threading.Event) -> None:
        """Deletes once every write has succeeded, and each object after those that may depend on it."""
        deletes = [change for change in self._plan.pending if change.action == "delete"]
        if deletes and not self._blocker(done):
            try:
                self._read_usage_again(deletes, workers, stop)
            except AzevalError as error:
                for change in deletes:
                    self._record(change, _failure(error))
                return
        for kind in reversed(self._desired.kinds):
            addresses = [change.address for change in deletes if change.kind == kind.name]
            self._walk(dict.fromkeys(addresses, done), self._delete, workers, stop)
            done = done + addresses

    def _switch_off_undeleted(self) -> None:
        """A failure elsewhere holds up a deletion, but must not keep its bill running."""
        for decision in self._switch_offs:
            result = self._results[decision.change.address]
            if result.action == "delete" and result.outcome and result.outcome.status != "applied":
                try:
                    self._desired.kind(result.kind).switch_off(decision, self._context)
                    self._context.warnings[result.address] = "It was not deleted, and was switched off instead."
                except AzevalError as error:
                    self._context.warnings[result.address] = f"It is still on, and billed. {error.message}"

    def _read_usage_again(self, deletes: Sequence[Change], workers: int, stop: threading.Event) -> None:
        """Someone may have started a run since the plan, and it takes a while to be listed."""
        project = self._context.project
        for _ in project.clock.polls(0 if project.endpoint.kind == "embedded" else VISIBLE_WITHIN_SECONDS):
            if stop.is_set():
                return
        options = self._plan.options.model_copy(update={"targets": [change.address for change in deletes]})
        observed = observe(project, self._context.rows, self._desired, options, Depth(workers=workers))
        planned = {(change.address, part) for change in deletes for part in change.deletes}
        reasons = reasons_to_keep(self._desired, observed, planned)
        for part, reason in reasons.items():
            if not reason and part.loses and part not in self._planned_parts:
                reason = f"{part.label} would now go with {part.loses}"
            self._reasons_to_keep[part.address, part.id] = reason

    def _walk(
        self, graph: Mapping[str, Collection[str]], act: Callable[[str], Change], workers: int, stop: threading.Event
    ) -> None:
        order = TopologicalSorter({node: [other for other in needs if other in graph] for node, needs in graph.items()})
        order.prepare()
        ready: deque[str] = deque()
        running: dict[Future[Change], str] = {}
        with ThreadPoolExecutor(workers) as pool:
            while order.is_active():
                ready.extend(order.get_ready())
                while ready and len(running) < workers:
                    node = ready.popleft()
                    if node not in self._decisions:
                        self._settle(node)
                        order.done(node)
                    elif reason := _INTERRUPTED if stop.is_set() else self._blocker(graph[node]):
                        self._record(self._decisions[node].change, Outcome(status="skipped", error=reason))
                        order.done(node)
                    else:
                        if self._progress:
                            self._progress.started(self._decisions[node].change)
                        running[pool.submit(act, node)] = node
                for future in wait(running, _SIGNAL_CHECK_SECONDS, FIRST_COMPLETED).done:
                    self._conclude(running[future], future)
                    order.done(running.pop(future))

    def _blocker(self, needs: Collection[str]) -> str | None:
        for address in needs:
            outcome = self._results[address].outcome if address in self._results else None
            if outcome and outcome.status != "applied":
                return f"It needs {address}, which failed." if outcome.status == "failed" else outcome.error
        return None

    def _write(self, address: str) -> Change:
        decision = self._decisions[address]
        if decision.stops_billing:
            self._desired.kind(decision.change.kind).switch_off(decision, self._context)
            return decision.change
        assert decision.declared
        needed = {other: state for other in decision.declared.needs if (state := self._results[other].after)}
        return self._desired.kind(decision.change.kind).apply(decision.declared, decision, needed, self._context)

    def _settle(self, kind: str) -> None:
        for address, settled in self._desired.kind(kind).settle(self._context).items():
            if isinstance(settled, AzevalError):
                self._record(self._decisions[address].change, _failure(settled))
            else:
                self._results[address] = self._results[address].model_copy(update={"after": settled})

    def _delete(self, address: str) -> Change:
        change = self._decisions[address].change
        for part in change.deletes:
            if reason := self._reasons_to_keep.get((address, part), "it is gone, or no longer ours"):
                raise raced(f"{address} was kept ({reason}): that changed")
        for part in change.deletes:
            self._desired.kind(change.kind).delete(change.name, part, self._context)
        return change

    def _conclude(self, address: str, future: Future[Change]) -> None:
        try:
            self._record(future.result(), Outcome(status="applied"))
        except AzevalError as error:
            self._record(self._decisions[address].change, _failure(error))

    def _record(self, change: Change, outcome: Outcome) -> None:
        after = change.after if outcome.status == "applied" else None
        self._results[change.address] = change.model_copy(update={"outcome": outcome, "after": after})
        result = {"status": outcome.status, "code": outcome.code, "version": after.version if after else None}
        log("change", address=change.address, action=change.action, reason=change.reason, **result)
        if self._progress:
            self._progress.finished(self._results[change.address])

    def _result(self, planned: Change) -> Change:
        result = self._results[planned.address]
        if result.outcome and (warning := self._context.warnings.get(planned.address)):
            return result.model_copy(update={"outcome": result.outcome.model_copy(update={"warning": warning})})
        return result


def apply_error(result: Plan) -> AzevalError | None:
    if failed := [change.address for change in result.changes if change.outcome and change.outcome.status == "failed"]:
        fix = "What was applied stays. Fix the cause and run the command again; it picks up where this stopped."
        return AzevalError(f"Could not apply {listed(failed)}.", fix, code="apply_failed")
    return None


def _failure(error: AzevalError) -> Outcome:
    return Outcome(status="failed", code=error.code, error=error.message, suggestion=error.suggestion)
