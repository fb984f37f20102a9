"""Reads a completed run with its repeats, once, and judges it: by fixed limits, and against its baseline."""

import re
from collections.abc import Callable, Sequence

from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.sides import Baseline, find_baseline
from reconciler.runs.comparison.baselines import Candidate
from reconciler.runs.comparison.collect import Collector
from reconciler.runs.comparison.comparability import grader_of, unlike
from reconciler.runs.comparison.compare import compare
from reconciler.runs.comparison.gate import (
    ALLOW,
    judge_regression,
    lacking_repeats,
    nothing_comparable,
    without_baseline,
)
from reconciler.runs.comparison.repeats import pooled, summarise, times_of
from reconciler.runs.gates import judged
from reconciler.runs.gating import Gating
from reconciler.runs.history import Found
from reconciler.views.comparison_words import runs_text
from reconciler.views.junit import JUnit
from reconciler.views.terminal import Styled
from schemas.errors import AzevalError
from schemas.remote import Eval
from schemas.results import GateOutcome, Pins, Row, RunReport

HOW_TO_GO_ON = f"Name another with --baseline, or pass {ALLOW} to let this run be the first of a new series."


def baseline_before_start(lookup: Lookup, remote: Eval, pins: Pins, gating: Gating) -> Baseline | None:
    """Runs cost money, so a gate that could not be judged is refused first."""
    if gating.baseline is None:
        return None
    baseline = find_baseline(lookup, gating.baseline, remote, Candidate((), pins))
    if baseline.side:
        lookup.session.output.say([Styled("Baseline: ", "bold"), runs_text(baseline.side.about)])
    graders = {pin.name: grader_of(pin, pins) for pin in pins.evaluators}
    for gate in gating.regression_gates:
        why = baseline.missing
        if baseline.side:
            names = [gate.evaluator] if gate.evaluator else [name for name in graders if name not in gating.advisory]
            reasons = {name: unlike(baseline.side.graders.get(name), graders[name]) for name in names}
            why = nothing_comparable(reasons.items()) if all(reasons.values()) else ""
        if why and not (gate.advisory or gating.allow_missing_baseline):
            message = f"No run was started, since `{gate.text}` could not be judged for `{pins.eval}`: {why}."
            raise AzevalError(message, HOW_TO_GO_ON, code="incomparable" if baseline.side else "no_baseline")
    return baseline


def review(
    lookup: Lookup,
    shown: Found,
    runs: Sequence[Found],
    gating: Gating,
    *,
    baseline: Baseline | None = None,
    patient: bool = False,
    junit: JUnit | None = None,
    on_row: Callable[[Row], None] | None = None,
) -> RunReport:
    """The report of `shown`, whose rows go to `on_row`. Its gates and comparison are of all `runs`."""
    collector = Collector(shown.pins) if gating.baseline or len(runs) > 1 else None
    reports = []
    for number, found in enumerate(runs, 1):
        readers: list[Callable[[Row], None]] = [sink.add for sink in (collector, junit) if sink]
        readers += [on_row] if on_row and found.run.id == shown.run.id else []
        with lookup.results(found, patient=patient) as results:
            reports.append(results.report(gating.advisory, _each(readers)))
        if junit:
            junit.finish(reports[-1], f" (run {number})" if len(runs) > 1 else "")
    gates = _fixed_gates(reports, gating, times_of(shown.pins))
    repeats = comparison = None
    if collector:
        side = collector.side(reports)
        repeats = summarise(side, reports, gating.advisory) if len(runs) > 1 else None
        if gating.baseline:
            baseline = baseline or find_baseline(
                lookup, gating.baseline, shown.eval, Candidate(side.about.run_ids, shown.pins)
            )
            comparison = compare(baseline.side, side, gating.advisory) if baseline.side else None
    allowed, missing = gating.allow_missing_baseline, baseline.missing if baseline else ""
    gates += [
        judge_regression(gate, comparison, allowed=allowed)
        if comparison
        else without_baseline(gate, missing, allowed=allowed)
        for gate in gating.regression_gates
    ]
    if missing and not gating.regression_gates:
        lookup.session.output.say(f"There is nothing to compare with: {missing}.")
    if junit:
        junit.gates(shown.pins.eval, gates)
    report = next(report for report, found in zip(reports, runs, strict=True) if found.run.id == shown.run.id)
    return report.model_copy(update={"gates": gates, "comparison": comparison, "repeats": repeats})


def _each(readers: Sequence[Callable[[Row], None]]) -> Callable[[Row], object]:
    return lambda row: [read(row) for read in readers]


def _fixed_gates(reports: Sequence[RunReport], gating: Gating, expected: int) -> list[GateOutcome]:
    gates = judged(pooled(reports), gating).gates
    if len(reports) > 1:
        details = (f"over {len(reports)} runs, " + re.sub(r"(?<=\d) rows\b", " tries", gate.detail) for gate in gates)
        gates = [gate.model_copy(update={"detail": detail}) for gate, detail in zip(gates, details, strict=True)]
    return lacking_repeats(len(reports), expected, advisory=not gating.binds) + gates if gating.gates else gates
