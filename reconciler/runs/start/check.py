"""Checks a run and its gates before it is paid for, and says what it would cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from azeval.reconciler.core.lenient_json import as_count
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.comparison.compare import CONFIRMING_RUNS
from azeval.reconciler.runs.gates.parse import ALLOW, baseline_kind
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, rules_to_record
from azeval.reconciler.runs.gates.verdict import not_comparable
from azeval.reconciler.runs.history.baselines import ID_ENDING, NoSuchRun, choose_baseline, regrade_requests
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.regrades import RegradeRequest, find_regrade, is_reusable
from azeval.reconciler.runs.pins.metadata import can_record, run_metadata
from azeval.reconciler.runs.pins.run import Build
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.tally import tokens_of
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.reconciler.runs.start.tracking import warn_if_undeclared
from azeval.schemas.errors import AzevalError
from azeval.schemas.run_documents import DryRun, RegradeCost, TokenEstimate
from azeval.schemas.run_settings import EvalSettings

_RUNS_SEARCHED_FOR_TOKENS = 20
_HOW_TO_GO_ON = f"Name another with --baseline, or pass {ALLOW} to let this run be the first of a new series."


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
    may_confirm = item.gating.rules.confirm and item.baseline
    return DryRun(
        pins=pins,
        runs=item.repeats,
        rows=pins.rows,
        target_calls=attempts if pins.has_target else None if pins.source == "simulation" else 0,
        judge_calls=attempts * sum(pin.calls_judge for pin in pins.evaluators) if attempts else None,
        tokens=_estimate_tokens(history, item, attempts),
        gates=[gate.text for gate in item.gating.gates],
        baseline_run_ids=[results.run.id for build in item.baseline for results in build],
        regrades=regrades,
        confirming_runs=max(CONFIRMING_RUNS, item.repeats) if may_confirm else 0,
    )


def _estimate_tokens(history: History, item: CheckedRun, attempts: int | None) -> TokenEstimate | None:
    """From the last completed run, scaled to this one's rows."""
    runs = history.catalog.runs(history.baseline_sources(item.eval_name, item.prepared.eval).revisions)
    last = next(
        (each for each in islice(runs, _RUNS_SEARCHED_FOR_TOKENS) if each.completed and each.stands_alone), None
    )
    if last is None:
        return None
    last = history.catalog.reread(last)  # a list may leave the usage out
    rows, used = last.pins.rows or as_count(last.run.result_counts.get("total")), tokens_of([last.run])
    factor = attempts / rows if attempts and rows else item.repeats

    def scaled(tokens: int | None) -> int | None:
        return round(tokens * factor) if tokens else None

    total = sum(entry.total_tokens for entry in used.by_model)
    return TokenEstimate(
        run_id=last.run.id, total=scaled(total), target=scaled(used.target), judges=scaled(used.judges)
    )


def check_run(history: History, name: str, prepared: Prepared, flags: GateFlags, repeats: int | None) -> CheckedRun:
    run_metadata(prepared.pins, prepared.eval, history.origin, 0)  # refuses now what would not fit later
    kept = history.rules_for(name)
    gating = gating_for(prepared.pins, flags.over(kept), starting=True)
    if flags.baseline and kept.baseline and flags.baseline != kept.baseline:
        history.reporter.say(f"--baseline takes the place of `{kept.baseline}`, which azeval.yaml names.")
    if not flags.no_gate:
        warn_if_undeclared(history, name)
    can_confirm = any(gate.measure == "regression" for gate in gating.baseline_gates)
    if flags.confirm and not can_confirm:
        raise AzevalError("--confirm needs a `regression` gate.", "Add --fail-on regression.", code="usage")
    _warn_about_columns(history, gating, prepared)

    candidate = Build(name, prepared.pins, prepared.eval)
    builds = _baseline(history, gating, candidate)
    settled: dict[str, object] = {"confirm": gating.rules.confirm and can_confirm}
    if gating.rules.baseline and baseline_kind(gating.rules.baseline) in ("place", "label"):
        settled["baseline_ids"] = [build[0].run.id[-ID_ENDING:] for build in builds]
    gating = replace(gating, rules=gating.rules.model_copy(update=settled))
    if gating.gates or gating.rules.baseline:
        if can_record(rules := rules_to_record(gating.rules, history.workspace.settings_path.parent)):
            prepared = prepared.with_pins(rules=rules)
        else:
            history.reporter.warn("The gates are too long to record with the run. Pass the same flags to its report.")
    requests = [each for build in builds for each in regrade_requests(build, gating, candidate) if gating.rules.regrade]
    regrades = [request for request in requests if not _is_settled(history, request)]
    return CheckedRun(
        name,
        prepared,
        flags,
        gating,
        repeats or history.settings.evals.get(name, EvalSettings()).repeat,
        builds,
        regrades,
    )


def _is_settled(history: History, request: RegradeRequest) -> bool:
    found = find_regrade(history.catalog, request)
    return bool(found and is_reusable(found)) or not any(request.answered_rows())


def _baseline(history: History, gating: Gating, candidate: Build) -> list[Sequence[Results]]:
    """Runs cost money, so a gate that could not be judged is refused first."""
    if not gating.rules.baseline:
        return []
    builds: list[Sequence[Results]] = []
    try:
        builds = choose_baseline(history, gating.rules, candidate)
    except NoSuchRun as error:
        why, fix = error.why, _HOW_TO_GO_ON
    else:
        older = f", pooled with {len(builds) - 1} more" if len(builds) > 1 else ""
        newest = builds[0][0]
        of_eval = f" of `{newest.pins.eval}`" if newest.pins.eval != candidate.pins.eval else ""
        history.reporter.say(f"Baseline: {newest.run.id}{of_eval} ({gating.rules.baseline}){older}")
        compared, can_regrade = gating.compared_labels(candidate.pins), regrade_requests(builds[0], gating, candidate)
        changed = {key: why for key, why in needs_regrade(newest.pins, candidate.pins).items() if key in compared}
        if not changed or (can_regrade and gating.rules.regrade):
            return builds
        why, fix = not_comparable(changed), f"Leave out --no-regrade. {_HOW_TO_GO_ON}" if can_regrade else _HOW_TO_GO_ON
    if gating.baseline_gates and not gating.rules.allow_missing_baseline:
        gate = gating.baseline_gates[0].text
        message = f"No run was started, since `{gate}` could not be judged for `{candidate.name}`: {why}."
        raise AzevalError(message, fix, code="incomparable" if builds else "no_baseline")
    return builds


def _warn_about_columns(history: History, gating: Gating, prepared: Prepared) -> None:
    for column in dict.fromkeys(filter(None, (gating.rules.group_by, *(gate.column for gate in gating.gates)))):
        if prepared.source.columns and column not in prepared.source.columns:
            hint = did_you_mean(column, prepared.source.columns, "")
            history.reporter.warn(f"No row has a column `{column}`, so its slices will be empty. {hint}".strip())
