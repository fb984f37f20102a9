"""Checks a run and its gates before it is paid for, and says what it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.rows.columns import may_have
from azeval.reconciler.runs.comparison.accepted import ids_to_record
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.comparison.looks import confirming_runs
from azeval.reconciler.runs.comparison.row_check import TRIES, most_rows_proved
from azeval.reconciler.runs.gates.parse import NO_VALUE_NAME, InvalidGate, baseline_kind
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, loosened, rules_to_record
from azeval.reconciler.runs.gates.verdict import not_comparable
from azeval.reconciler.runs.history.baselines import (
    ID_ENDING,
    MOST_REGRADED,
    NoSuchRun,
    choose_baseline,
    regrade_requests,
)
from azeval.reconciler.runs.history.branches import mains_rules
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.green import with_baseline
from azeval.reconciler.runs.history.regrades import RegradeRequest, find_regrade, is_reusable
from azeval.reconciler.runs.pins.metadata import can_record, run_metadata
from azeval.reconciler.runs.pins.run import Build
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.slices import values_of
from azeval.reconciler.runs.start.follow_up import MOST_ROUNDS
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.reconciler.runs.start.retry import MOST_RETRIES
from azeval.reconciler.runs.start.tracking import warn_if_undeclared
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import GateRules
from azeval.schemas.run_documents import DryRun, RegradeCost, TokenEstimate

_RUNS_SEARCHED_FOR_TOKENS = 20


@dataclass(frozen=True)
class CheckedRun:
    """Ready to start. Nothing has been written or paid for."""

    eval_name: str
    prepared: Prepared
    flags: GateFlags
    gating: Gating
    repeats: int
    baseline: Sequence[Sequence[Results]]
    regrades: Sequence[RegradeRequest]  # that do not exist yet


def dry_run(history: History, item: CheckedRun) -> DryRun:
    pins = item.prepared.pins
    attempts = pins.rows * item.repeats if pins.rows else None
    regrades = []
    for request in item.regrades:
        answers, calls = request.cost()
        labels = list(request.labels)
        regrades.append(RegradeCost(run_id=request.answers.run.id, evaluators=labels, rows=answers, judge_calls=calls))
    confirming = confirming_runs(item.repeats) if item.gating.regression_gates and item.baseline else 0
    target_calls = attempts if pins.has_target else 0
    return DryRun(
        pins=pins,
        runs=item.repeats,
        rows=pins.rows,
        target_calls=None if pins.is_simulated else target_calls,  # a simulation takes as many turns as it needs
        judge_calls=attempts * sum(pin.calls_judge for pin in pins.evaluators) if attempts else None,
        tokens=_estimate_tokens(history, item, attempts),
        gates=[gate.text for gate in item.gating.gates],
        baseline_run_ids=[results.run.id for build in item.baseline for results in build],
        regrades=regrades,
        confirming_runs=confirming,
        most_rows=_most_rows(item, confirming),
    )


def _most_rows(item: CheckedRun, confirming: int) -> int | None:
    """Every run retried in full each time, and then every failing row tried once and some of them to the end."""
    pins = item.prepared.pins
    if not pins.rows:
        return None
    retries = MOST_RETRIES if item.gating.binds and pins.has_rows else 0
    most = pins.rows * (item.repeats + confirming) * (1 + retries)
    if confirming and pins.has_rows:
        proved = min(pins.rows, most_rows_proved(pins.rows) * len(pins.evaluators))
        most += pins.rows + (MOST_ROUNDS - 1) * proved * (TRIES - 2)
    return most


def _estimate_tokens(history: History, item: CheckedRun, attempts: int | None) -> TokenEstimate | None:
    """From the last completed run that had the same agent, scaled to this one's rows."""
    runs = history.catalog.runs(history.baseline_sources(item.eval_name, item.prepared.eval).revisions)
    recent = (each for each in islice(runs, _RUNS_SEARCHED_FOR_TOKENS) if each.completed and each.stands_alone)
    last = next((each for each in recent if each.pins.answered_by == item.prepared.pins.answered_by), None)
    if last is None:
        return None
    used = history.results(history.catalog.reread(last), quiet=True).report().summary  # a list may leave usage out
    factor = attempts / used.counts.total if attempts and used.counts.total else item.repeats

    def scaled(tokens: int | None) -> int | None:
        return round(tokens * factor) if tokens else None

    total = max(sum(entry.total_tokens for entry in used.usage), (used.target_tokens or 0) + (used.judge_tokens or 0))
    return TokenEstimate(
        run_id=last.run.id, total=scaled(total), target=scaled(used.target_tokens), judges=scaled(used.judge_tokens)
    )


def check_run(history: History, name: str, prepared: Prepared, flags: GateFlags, repeats: int | None) -> CheckedRun:
    """Settles the gates and the baseline, and refuses a gate that could not be judged."""
    run_metadata(prepared.pins, prepared.eval, history.origin, 0)  # refuses now what would not fit later
    kept = history.rules_for(name)
    gating = gating_for(prepared.pins, flags.over(kept), starting=True)
    if flags.baseline and kept.baseline and flags.baseline != kept.baseline:
        history.reporter.say(f"--baseline takes the place of `{kept.baseline}`, which azeval.yaml names.")
    _check_slices(history, gating, prepared)
    candidate = Build(name, prepared.pins, prepared.eval)
    if not flags.no_gate:
        warn_if_undeclared(history, name)
        gating = gating.with_rules(loosened=_loosened(history, gating, candidate))
    gating, builds = _with_baseline(history, gating, candidate)
    gating = gating.with_rules(accepted_ids=ids_to_record(gating.rules.accepted))
    if gating.gates or gating.rules.baseline or gating.rules.loosened:
        prepared = _recording(history, prepared, gating.rules)
    requests = (each for build in builds[:MOST_REGRADED] for each in regrade_requests(build, gating, candidate))
    regrades = [request for request in requests if gating.rules.regrade and not _is_settled(history, request)]
    repeats = repeats or history.settings.of_eval(name).repeat
    return CheckedRun(name, prepared, flags, gating, repeats, builds, regrades)


def _recording(history: History, prepared: Prepared, rules: GateRules) -> Prepared:
    """A build whose gates were not recorded could never join a baseline, so they are refused if they do not fit."""
    rules = rules_to_record(rules, history.workspace.settings_path.parent)
    for each in (rules, rules.model_copy(update={"loosened": rules.loosened[:1], "red_ids": []})):
        if can_record(each):
            return prepared.with_pins(rules=each)
    if rules.green_ids is not None:
        fix = "Use fewer gates: `[COLUMN=*]` stands for each value of a column."
        raise AzevalError("The gates are too long to record with the run.", fix, code="pins_too_large")
    history.reporter.warn("The gates are too long to record with the run. Pass the same flags to its report.")
    return prepared


def _loosened(history: History, gating: Gating, candidate: Build) -> list[str]:
    """A run with no gate is an experiment, and only lacks the gates that main has in its file."""
    if candidate.pins.selection or not (before := mains_rules(history, candidate.name, candidate.revision)):
        return []
    before = before if gating.gates else before.model_copy(update={"flags": []})
    return loosened(before, gating.rules, candidate.pins)


def _is_settled(history: History, request: RegradeRequest) -> bool:
    found = find_regrade(history.catalog, request)
    return bool(found and is_reusable(found)) or not any(request.answered_rows())


def _with_baseline(history: History, gating: Gating, candidate: Build) -> tuple[Gating, list[Sequence[Results]]]:
    """Runs cost money, so a baseline that is missing, or that could have been regraded, is refused first."""
    if not (name := gating.rules.baseline):
        return gating, []
    try:
        gating = with_baseline(history, gating, candidate)
        builds = choose_baseline(history, gating.rules, candidate)
    except NoSuchRun as error:
        if not gating.baseline_gates:
            return gating, []
        raise _refusal(gating, candidate, error.why, "Name one with --baseline.", "no_baseline") from error
    if not builds:
        return gating, []
    newest = builds[0][0]
    history.reporter.say(f"Baseline: {_described(builds, gating, candidate)}.")
    changed = needs_regrade(newest.pins, candidate.pins)
    changed = {label: why for label, why in changed.items() if label in gating.compared_labels(candidate.pins)}
    can_regrade = regrade_requests(builds[0], gating, candidate)
    if changed and can_regrade and not gating.rules.regrade:
        raise _refusal(gating, candidate, not_comparable(changed), "Leave out --no-regrade.", "incomparable")
    if changed and not can_regrade and baseline_kind(name) in ("id", "file"):
        raise _refusal(gating, candidate, not_comparable(changed), "Name another baseline.", "incomparable")
    return gating, builds


def _described(builds: Sequence[Sequence[Results]], gating: Gating, candidate: Build) -> str:
    newest, name = builds[0][0], gating.rules.baseline
    text = newest.run.id + (f" of `{newest.pins.eval}`" if newest.pins.eval != candidate.pins.eval else "")
    if gating.rules.green_ids is None:
        return text if name == newest.run.id else f"{text} ({name})"
    older = f" and {len(builds) - 1} before it" if len(builds) > 1 else ""
    was_gated = newest.pins.rules and newest.pins.rules.has_gates
    if was_gated and newest.run.id[-ID_ENDING:] not in gating.rules.red_ids:
        return f"the green build {text}{older}"
    return f"{text}{older}, since there is no green build yet"


def _refusal(gating: Gating, candidate: Build, why: str, fix: str, code: str) -> AzevalError:
    gate = gating.baseline_gates[0].text
    return AzevalError(
        f"No run was started, since `{gate}` could not be judged for `{candidate.name}`: {why}.", fix, code=code
    )


def _check_slices(history: History, gating: Gating, prepared: Prepared) -> None:
    """A slice that no row is in would breach its gate, but only after the whole run was paid for."""
    source = prepared.source
    if not source.columns or not prepared.pins.has_rows:
        return
    if (column := gating.rules.group_by) and not may_have(source.columns, column):
        hint = did_you_mean(column, source.columns, "")
        history.reporter.warn(f"No row has a column `{column}`, so its slices will be empty. {hint}".strip())
    for gate in gating.gates:
        if not gate.column or gate.advisory:
            continue
        if not may_have(source.columns, gate.column):
            fix = did_you_mean(
                gate.column, source.columns, f"Use {listed(source.columns, 'or')}, as in [COLUMN=VALUE]."
            )
            raise InvalidGate(f"`{gate.text}` cannot be judged: no row has a column `{gate.column}`.", fix)
        if gate.value is None:
            continue
        values = {value for row in source.rows() for value in values_of(row, gate.column)}
        if values and gate.value not in values:
            value = gate.value or NO_VALUE_NAME
            fix = did_you_mean(value, values, f"Use {listed(sorted(filter(None, values)), 'or')}.")
            raise InvalidGate(
                f"`{gate.text}` cannot be judged: no row of this run has `{value}` in `{gate.column}`.", fix
            )
