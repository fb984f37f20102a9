"""`run compare`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import click

from reconciler.cli.base import Command
from reconciler.cli.runs.gating import exit_code, gate_error, kept_baseline
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.options import allow_missing_option, eval_option, parsed_gates, run_name
from reconciler.cli.runs.sides import (
    NoSuchRun,
    Usage,
    check_completed,
    history_of,
    named_run,
    named_side,
    read_side,
    repeats_of,
)
from reconciler.cli.session import Session
from reconciler.core.wording import count
from reconciler.runs.comparison.baselines import Candidate, with_repeats
from reconciler.runs.comparison.compare import compare as compare_sides
from reconciler.runs.comparison.gate import judge_regression, lacking_repeats
from reconciler.runs.comparison.repeats import times_of
from reconciler.runs.comparison.sides import RunData
from reconciler.runs.gate_syntax import REGRESSION, Gate, baseline_kind
from reconciler.runs.gates import COMPLETE
from reconciler.runs.gating import gating_for
from reconciler.runs.history import Found
from reconciler.views.comparison import SHOWN_ROWS, comparison_lines
from reconciler.views.markdown.comparison import comparison_page
from reconciler.views.markdown.inline import prose
from schemas.results import GateOutcome, verdict_of
from schemas.run_settings import EvalSettings


@click.command(
    cls=Command,
    formats=["markdown"],
    example=[
        "azeval run compare --eval support-gate",
        "azeval run compare branch=main --fail-on regression -o markdown",
        "azeval run compare before.json after.json",
    ],
)
@click.argument("baseline", required=False, metavar="[BASELINE]", callback=run_name)
@click.argument("candidate", required=False, metavar="[CANDIDATE]", callback=run_name)
@eval_option
@click.option(
    "--fail-on", multiple=True, metavar="GATE", callback=parsed_gates, help="regression, or EVALUATOR.regression."
)
@allow_missing_option
@click.option("--limit", type=click.IntRange(0), default=SHOWN_ROWS, metavar="N", help="Rows to show. Default 10.")
def compare(
    session: Session,
    baseline: str | None,
    candidate: str | None,
    eval_name: str | None,
    fail_on: Sequence[Gate],
    allow_missing_baseline: bool,
    limit: int,
) -> int:
    """Tell whether one run is worse than another.

    Each side is a run id, `latest`, `previous`, a label as KEY=VALUE, or a file from `run output export`. By default
    the last run is compared with the baseline in azeval.yaml, or else with the run before it. With --fail-on, a
    regression exits 2.
    """
    if other := next((gate for gate in fail_on if gate.measure != REGRESSION), None):
        raise click.UsageError(f"`{other.text}` is a gate on one run. Give it to `run show`.")
    lookup = Lookup(session)
    try:
        before, after, settings, repeats = _sides(lookup, baseline, candidate, eval_name)
    except _NoBaseline as error:
        if not (allow_missing_baseline or error.allowed):
            raise
        document = {"format_version": 1, "conclusion": "incomparable", "baseline": None, "reason": error.why}
        said = f"There is nothing to compare with: {error.why}."
        session.output.result(document, [said], page=[prose(said)], outputs={"comparison": "incomparable"})
        return 0
    assert after.pins
    gating = gating_for(after.pins, fail_on, settings.model_copy(update={"fail_on": []}), starting=False)
    allowed = allow_missing_baseline or settings.allow_missing_baseline
    comparison = compare_sides(before, after, gating.advisory)
    gates = [judge_regression(gate, comparison, allowed=allowed) for gate in gating.gates]
    if gates and after.missing:
        gates.insert(
            0, GateOutcome(gate=COMPLETE, held=False, detail=f"the candidate lacks {count(after.missing, 'row')}")
        )
    gates = lacking_repeats(len(after.about.run_ids), repeats) + gates if gates else []
    verdict = {"gates": [gate.model_dump() for gate in gates], "gate": verdict_of(gates)}
    session.output.result(
        comparison.model_dump() | verdict,
        ["", *comparison_lines(comparison, limit)],
        failure := gate_error(gates),
        page=comparison_page(comparison, gates=gates),
        outputs={"comparison": comparison.conclusion, "gate": verdict_of(gates)},
    )
    return exit_code(failure)


class _Sides(NamedTuple):
    baseline: RunData
    candidate: RunData
    settings: EvalSettings
    repeats: int = 1  # that the candidate should have


class _NoBaseline(NoSuchRun):
    """As against no candidate, which nothing excuses."""

    def __init__(self, why: str, *, allowed: bool) -> None:
        super().__init__(why)
        self.allowed = allowed


def _sides(lookup: Lookup, baseline: str | None, candidate: str | None, eval_name: str | None) -> _Sides:
    if baseline and baseline_kind(baseline) == "id" and not (eval_name or candidate):
        with suppress(NoSuchRun):
            remote = named_run(lookup, baseline, list).eval
            eval_name = lookup.catalog.name_of(remote) or remote.id
    history, repeats = cache(lambda: lookup.history(eval_name)), 1
    if candidate and baseline_kind(candidate) == "file":
        after = named_side(lookup, candidate, history)
        eval_name = eval_name or after.about.eval
        settings = lookup.session.settings.evals.get(eval_name or "") or EvalSettings()
    else:
        found = _candidate(lookup, candidate, eval_name, history)
        runs, settings = repeats_of(lookup, found), lookup.settings_for(found.eval)
        twin = next((item for item in runs if item.run.id == baseline != found.run.id), None)
        for item in (twin, found) if twin else runs:  # a repeat that failed would otherwise just drop out
            check_completed(item.run)
        if twin:
            return _Sides(read_side(lookup, [twin], ""), read_side(lookup, [found], ""), settings)
        after, repeats = read_side(lookup, runs, candidate or ""), times_of(found.pins)
        history = cache(lambda: history_of(lookup, found.eval))
    baseline = baseline or kept_baseline(lookup, settings.baseline) or "previous"
    try:
        return _Sides(
            named_side(lookup, baseline, history, Candidate(after.about.run_ids, after.pins)), after, settings, repeats
        )
    except NoSuchRun as error:
        raise _NoBaseline(error.why, allowed=settings.allow_missing_baseline) from error


def _candidate(lookup: Lookup, name: str | None, eval_name: str | None, history: Usage) -> Found:
    if name is None:
        return lookup.run(eval_name, None)
    latest = with_repeats(named_run(lookup, "latest", history), history()) if name == "previous" else []
    return named_run(lookup, name, history, Candidate([item.run.id for item in latest]))
