"""Runs one eval on several agents, and pairs each with the first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from azeval.reconciler.api.session import Session
from azeval.reconciler.api.start import StartedRuns, check_runs
from azeval.reconciler.core.lenient_json import as_count
from azeval.reconciler.runs.comparison.collect import RunDataBuilder
from azeval.reconciler.runs.comparison.compare import compare
from azeval.reconciler.runs.comparison.sides import RunData
from azeval.reconciler.runs.gates.rules import GateFlags
from azeval.reconciler.runs.gates.verdict import Judgement
from azeval.reconciler.runs.pins.run import Found, repeat_pins
from azeval.reconciler.runs.sources.base import Request
from azeval.reconciler.runs.start.check import CheckedRun
from azeval.reconciler.runs.start.follow_up import conclude
from azeval.reconciler.runs.start.tracking import TrackedRun, track
from azeval.schemas.comparison import Comparison
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import Pins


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
    results = []
    for item in checked:
        agent = item.prepared.pins.answered_by
        run = runs.get(agent)
        error = run.error if run else started.unstarted.get(agent, AzevalError("Not started.", code="interrupted"))
        results.append(AgentResult(agent, item.eval_name, run, error))
    return _paired(results)


def started_beside(session: Session, pins: Pins) -> list[AgentResult]:
    """The agents that were started together with this run, which is among them. Empty for any other run."""
    if not pins.side_by_side:
        return []
    history, (group, _, place) = session.history, pins.side_by_side.partition(":")
    runs: dict[int, Found] = {}
    for found in history.runs(pins.eval):
        other_group, _, other_place = (found.pins.side_by_side or "").partition(":")
        if other_group == group:
            runs.setdefault(as_count(other_place.partition("/")[0]) or 0, history.whole_run(found))
        if place.endswith(f"/{len(runs)}"):
            break
    if len(runs) < 2:  # the others did not start, or are deleted
        return []
    tracked = [track(history, runs[key], GateFlags(no_gate=True)) for key in sorted(runs)]
    judged = conclude(history, tracked, None)
    return _paired([AgentResult(item.pins.answered_by, item.eval_name, item, item.error) for item in judged])


def _paired(results: Sequence[AgentResult]) -> list[AgentResult]:
    first, *others = results
    if not (first.run and first.run.judgement):
        return list(results)
    baseline, paired = _side(first.run.judgement), [first]
    for each in others:
        judgement = each.run and each.run.judgement
        comparison = compare(baseline, _side(judgement), first.run.gating.advisory) if judgement else None
        paired.append(replace(each, against_first=comparison))
    return paired


def _side(judgement: Judgement) -> RunData:
    builder = RunDataBuilder(judgement.report.pins)
    for results, _ in judgement.runs:
        for row in results.rows():
            builder.add(row)
    return builder.side([report for _, report in judgement.runs])
