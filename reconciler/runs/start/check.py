"""Checks runs and their gates, says what they would cost, and starts them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from azeval.reconciler.core.lenient_json import as_count
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.comparison.compare import CONFIRMING_RUNS
from azeval.reconciler.runs.gates.parse import ALLOW, baseline_kind, check_label, labels_of, on_label
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for
from azeval.reconciler.runs.gates.verdict import not_comparable
from azeval.reconciler.runs.history.baselines import (
    ID_ENDING,
    Build,
    NoSuchRun,
    Subject,
    choose_baseline,
    regrade_requests,
)
from azeval.reconciler.runs.history.lookup import Lookup
from azeval.reconciler.runs.pins.metadata import can_record
from azeval.reconciler.runs.pins.run import Found, repeat_pins
from azeval.reconciler.runs.results.tally import tokens_of
from azeval.reconciler.runs.start.prepare import Prepared, Request, prepare
from azeval.reconciler.runs.start.regrade import RegradeRequest, find_regrade, is_reusable, start_regrade
from azeval.reconciler.runs.start.rerun import prepare_rerun
from azeval.reconciler.runs.start.tracking import TrackedRun, start_each, stopped, warn_if_undeclared
from azeval.schemas.errors import AzevalError
from azeval.schemas.run_documents import DryRun, RegradeCost, TokenEstimate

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
    baseline: Sequence[Build]
    regrades: Sequence[RegradeRequest]  # that do not exist yet


@dataclass(frozen=True)
class StartedRuns:
    runs: Sequence[TrackedRun]
    unstarted: dict[str, AzevalError]  # by eval
    interrupted: bool = False


def runnable_evals(lookup: Lookup) -> list[str]:
    """A preview has no copy of an eval that is bound by `id`."""
    runnable = (item for item in lookup.declared.values() if not item.is_continuous)
    names = [item.name for item in runnable if (not lookup.session.preview if item.id else item.dataset or item.source)]
    if not names:
        raise AzevalError("No eval with rows is declared.", f"Add one with `{command('init')}`.", code="no_eval")
    return names


def check_runs(
    lookup: Lookup, names: Sequence[str], request: Request, flags: GateFlags, repeats: int | None, every_eval: bool
) -> list[CheckedRun]:
    """Every eval is checked before the first one starts."""
    request = replace(request, commit=lookup.commit, origin=lookup.origin)
    with lookup.reporter.progress("Checking"):
        prepared = [_prepare(lookup, name, request, alone=not every_eval) for name in names]
    # A gate on one evaluator applies to the evals that have it, and some eval must.
    labels = [labels_of(item.pins) for _, item in prepared]
    for gate in flags.fail_on:
        if not any(on_label(gate, own) for own in labels):
            check_label(gate, {label: label for own in labels for label in own})
    return [
        _check(lookup, name, item, replace(flags, fail_on=[g for g in flags.fail_on if on_label(g, own)]), repeats)
        for (name, item), own in zip(prepared, labels, strict=True)
    ]


def start_runs(lookup: Lookup, checked: Sequence[CheckedRun]) -> StartedRuns:
    """An eval that the project refuses does not stop the others."""
    runs: list[TrackedRun] = []
    unstarted: dict[str, AzevalError] = {}
    for item in checked:
        try:
            for request in item.regrades:
                start_regrade(lookup, request)
            started = start_each(lookup, [item.prepared.with_pins(repeat=pin) for pin in repeat_pins(item.repeats)])
        except AzevalError as error:
            unstarted[item.eval_name] = error
        except KeyboardInterrupt:
            fix = f"See `{command('run', 'list', '--eval', item.eval_name)}` before you start another."
            unstarted[item.eval_name] = AzevalError("Interrupted. The run may have started.", fix, code="interrupted")
            left = stopped(lookup, runs, AzevalError("Interrupted.", code="interrupted"))
            return StartedRuns(left, unstarted, interrupted=True)
        else:
            pins = item.prepared.pins.model_copy(update={"repeat": started[0].pins.repeat})
            runs.append(TrackedRun(item.eval_name, started[0], started, pins, item.flags, item.gating, item.prepared))
    return StartedRuns(runs, unstarted)


def await_listed(lookup: Lookup, runs: Sequence[TrackedRun]) -> None:
    """The runs have started whatever happens here, so Ctrl-C still leads to their ids."""
    with suppress(KeyboardInterrupt), lookup.reporter.progress("Waiting until the run is listed"):
        for item in runs:
            if not lookup.project.runs.await_listed(item.found.eval.id, [found.run.id for found in item.runs]):
                lookup.reporter.warn(
                    f"{item.found.run.id} is not listed yet, so name it by its id in the next command."
                )


def dry_run(lookup: Lookup, item: CheckedRun) -> DryRun:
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
        tokens=_estimate_tokens(lookup, item, attempts),
        gates=[gate.text for gate in item.gating.gates],
        baseline_run_ids=[results.run.id for build in item.baseline for results in build],
        regrades=regrades,
        confirming_runs=max(CONFIRMING_RUNS, item.repeats) if may_confirm else 0,
    )


def _estimate_tokens(lookup: Lookup, item: CheckedRun, attempts: int | None) -> TokenEstimate | None:
    """From the last completed run, scaled to this one's rows."""
    history = lookup.catalog.runs(lookup.baseline_sources(item.eval_name, item.prepared.eval).revisions)
    last = next(
        (each for each in islice(history, _RUNS_SEARCHED_FOR_TOKENS) if each.completed and each.stands_alone), None
    )
    if last is None:
        return None
    last = lookup.catalog.reread(last)  # a list may leave the usage out
    rows, used = last.pins.rows or as_count(last.run.result_counts.get("total")), tokens_of([last.run])
    factor = attempts / rows if attempts and rows else item.repeats

    def scaled(tokens: int | None) -> int | None:
        return round(tokens * factor) if tokens else None

    total = sum(entry.total_tokens for entry in used.by_model)
    return TokenEstimate(
        run_id=last.run.id, total=scaled(total), target=scaled(used.target), judges=scaled(used.judges)
    )


def _prepare(lookup: Lookup, name: str, request: Request, *, alone: bool) -> tuple[str, Prepared]:
    """With the name that azeval.yaml knows the eval by."""
    declared = lookup.declared.get(name)
    if not alone and not (declared and declared.agent):
        request = replace(request, agent_version=None)
    if declared and (declared.dataset or declared.source or not declared.id):
        return name, prepare(lookup.session.planner, declared, request, lookup.preflight)
    runs = lookup.catalog.runs_of(lookup.revisions(name)[0])
    last: Found | None = next((found for found in runs if found.stands_alone and not found.pins.selection), None)
    if last is None:
        message = f"`{name}` has no rows in the config, and no earlier run whose rows could be used again."
        raise AzevalError(message, "Declare it under `evals`, with a `dataset` or a `source`.", code="no_rows")
    lookup.reporter.say(f"Using the data source of {last.run.id}, the last run of {name}.")
    prepared = prepare_rerun(lookup.catalog.reread(last), request, lookup.preflight, lookup.session.remote_rows)
    return name if declared else lookup.name_of(last), prepared


def _check(lookup: Lookup, name: str, prepared: Prepared, flags: GateFlags, repeats: int | None) -> CheckedRun:
    kept = lookup.rules_for(name)
    gating = gating_for(prepared.pins, flags.over(kept), starting=True)
    if flags.baseline and kept.baseline and flags.baseline != kept.baseline:
        lookup.reporter.say(f"--baseline takes the place of `{kept.baseline}`, which azeval.yaml names.")
    if not flags.no_gate:
        warn_if_undeclared(lookup, name)
    can_confirm = any(gate.measure == "regression" for gate in gating.baseline_gates)
    if flags.confirm and not can_confirm:
        raise AzevalError("--confirm needs a `regression` gate.", "Add --fail-on regression.", code="usage")
    _warn_about_columns(lookup, gating, prepared)

    subject = Subject(name, prepared.pins, prepared.eval)
    builds = _baseline(lookup, gating, subject)
    settled: dict[str, object] = {"confirm": gating.rules.confirm and can_confirm}
    if gating.rules.baseline and baseline_kind(gating.rules.baseline) in ("place", "label"):
        settled["baseline_ids"] = [build[0].run.id[-ID_ENDING:] for build in builds]
    gating = replace(gating, rules=gating.rules.model_copy(update=settled))
    if gating.gates or gating.rules.baseline:
        if can_record(rules := lookup.rules_to_record(gating.rules)):
            prepared = prepared.with_pins(rules=rules)
        else:
            lookup.reporter.warn("The gates are too long to record with the run. Pass the same flags to its report.")
    requests = [each for build in builds for each in regrade_requests(build, gating, subject) if gating.rules.regrade]
    regrades = [request for request in requests if not _is_settled(lookup, request)]
    return CheckedRun(name, prepared, flags, gating, repeats or lookup.settings_for(name).repeat, builds, regrades)


def _is_settled(lookup: Lookup, request: RegradeRequest) -> bool:
    found = find_regrade(lookup, request)
    return bool(found and is_reusable(found)) or not any(request.answered_rows())


def _baseline(lookup: Lookup, gating: Gating, subject: Subject) -> list[Build]:
    """Runs cost money, so a gate that could not be judged is refused first."""
    if not gating.rules.baseline:
        return []
    builds: list[Build] = []
    try:
        builds = choose_baseline(lookup, gating.rules, subject)
    except NoSuchRun as error:
        why, fix = error.why, _HOW_TO_GO_ON
    else:
        older = f", pooled with {len(builds) - 1} more" if len(builds) > 1 else ""
        newest = builds[0][0]
        of_eval = f" of `{newest.pins.eval}`" if newest.pins.eval != subject.pins.eval else ""
        lookup.reporter.say(f"Baseline: {newest.run.id}{of_eval} ({gating.rules.baseline}){older}")
        compared, can_regrade = gating.compared_labels(subject.pins), regrade_requests(builds[0], gating, subject)
        changed = {key: why for key, why in needs_regrade(newest.pins, subject.pins).items() if key in compared}
        if not changed or (can_regrade and gating.rules.regrade):
            return builds
        why, fix = not_comparable(changed), f"Leave out --no-regrade. {_HOW_TO_GO_ON}" if can_regrade else _HOW_TO_GO_ON
    if gating.baseline_gates and not gating.rules.allow_missing_baseline:
        gate = gating.baseline_gates[0].text
        message = f"No run was started, since `{gate}` could not be judged for `{subject.eval_name}`: {why}."
        raise AzevalError(message, fix, code="incomparable" if builds else "no_baseline")
    return builds


def _warn_about_columns(lookup: Lookup, gating: Gating, prepared: Prepared) -> None:
    for column in dict.fromkeys(filter(None, (gating.rules.group_by, *(gate.column for gate in gating.gates)))):
        if prepared.columns and column not in prepared.columns:
            hint = did_you_mean(column, prepared.columns, "")
            lookup.reporter.warn(f"No row has a column `{column}`, so its slices will be empty. {hint}".strip())
