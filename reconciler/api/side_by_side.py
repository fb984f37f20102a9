"""Runs one eval on several agents, and pairs each with the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from azeval.reconciler.api.session import Session
from azeval.reconciler.api.start import StartedRuns, check_runs
from azeval.reconciler.runs.comparison.collect import Collector
from azeval.reconciler.runs.comparison.compare import compare
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.gates.verdict import Judgement
from azeval.reconciler.runs.pins.run import repeat_pins
from azeval.reconciler.runs.sources.base import Request
from azeval.reconciler.runs.start.check import CheckedRun
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.schemas.comparison import Comparison
from azeval.schemas.errors import AzevalError


@dataclass(frozen=True)
class AgentResult:
    agent: str
    eval_name: str
    run: TrackedRun | None  # None if it did not start
    error: AzevalError | None
    against_first: Comparison | None = None


def check_agents(
    session: Session, eval_name: str | None, requests: Sequence[Request], flags: GateFlags, repeats: int | None
) -> list[CheckedRun]:
    """Checks the run of each agent before the first one starts."""
    checked: list[CheckedRun] = []
    for request, place in zip(requests, repeat_pins(len(requests)), strict=True):
        (item,) = check_runs(session, eval_name, request, flags, repeats=repeats)
        item, eval_name = replace(item, prepared=item.prepared.with_pins(side_by_side=place)), item.eval_name
        if (agent := item.prepared.pins.answered_by) in [each.prepared.pins.answered_by for each in checked]:
            raise AzevalError(f"`{agent}` is given twice.", "To run it several times, pass --repeat.", code="usage")
        checked.append(replace(item, regrades=()) if checked else item)  # they share the baseline, and its regrades
    return checked


def side_by_side(checked: Sequence[CheckedRun], started: StartedRuns) -> list[AgentResult]:
    """In the order in which the agents were given."""
    runs = {item.pins.answered_by: item for item in started.runs}
    results: list[AgentResult] = []
    first = None
    for item in checked:
        agent = item.prepared.pins.answered_by
        run = runs.get(agent)
        error = run.error if run else started.unstarted.get(agent, AzevalError("Not started.", code="interrupted"))
        side = _side(run.judgement) if run and run.judgement else None
        first = first if results else side
        paired = compare(first, side, item.gating.advisory) if results and first and side else None
        results.append(AgentResult(agent, item.eval_name, run, error, paired))
    return results


def _side(judgement: Judgement) -> RunData:
    collector = Collector(judgement.report.pins)
    for results, _ in judgement.runs:
        for row in results.rows():
            collector.add(row)
    return collector.side([report for _, report in judgement.runs])
