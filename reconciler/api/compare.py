"""Compares two runs, each of which is in the project or in an exported file."""

from contextlib import suppress
from dataclasses import replace

from azeval.reconciler.api.runs import RunName, choose_eval, find_run, rules_for
from azeval.reconciler.api.session import Session
from azeval.reconciler.runs.gates.candidate import Baseline, Candidate
from azeval.reconciler.runs.gates.parse import baseline_kind
from azeval.reconciler.runs.gates.rules import GateFlags, Gating, gating_for, like_the_start
from azeval.reconciler.runs.gates.verdict import judge
from azeval.reconciler.runs.history import baselines
from azeval.reconciler.runs.history.baselines import NoSuchRun
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.evidence import candidate_of
from azeval.reconciler.runs.history.green import baseline_of, with_baseline
from azeval.reconciler.runs.pins.run import Build, Found
from azeval.reconciler.runs.results.exports import FileResults
from azeval.schemas.results import RunReport


def compare_runs(
    session: Session, baseline: str | None, candidate: str | None, eval_name: str | None, flags: GateFlags
) -> RunReport:
    """Compares two runs, and raises if there is no baseline.

    Only the gates in `flags` apply. With one, the verdict is the build's own.
    """
    if baseline and baseline_kind(baseline) == "id" and not (eval_name or candidate):
        eval_name = _eval_of(session.history, baseline)
    if candidate and baseline_kind(candidate) == "file":
        return _compare_file(session, baseline, candidate, eval_name, flags)
    found, history = _named_candidate(session, candidate, eval_name, gated=bool(flags.fail_on)), session.history
    build = history.build_of(found)
    twin = next((each for each in build.runs if each.run.id == baseline != found.run.id), None)
    for each in (twin, found) if twin else build.runs:  # a repeat that failed would otherwise just drop out
        if each is found or not each.pins.confirms:
            baselines.check_completed(each.run)
    gating = like_the_start(_gating_of_comparison(session, build, baseline, flags), history.recorded_rules(found))
    before: Baseline | None
    if twin:
        runs = Candidate([history.results(found)], can_run_again=False)
        before = baselines.read_builds(history, [[history.results(twin)]], gating, replace(build, runs=[found]))
    else:
        gating, before = _existing_baseline(history, gating, build)
        runs = candidate_of(history, found, build, gating)
    return judge(replace(runs, chosen_by=candidate or ""), gating, before).report


def _gating_of_comparison(session: Session, build: Build, baseline: str | None, flags: GateFlags) -> Gating:
    kept = rules_for(session, build.name).model_copy(update={"fail_on": []})
    return gating_for(build.pins, replace(flags, baseline=baseline or kept.baseline or "previous").over(kept))


def _existing_baseline(history: History, gating: Gating, build: Build) -> tuple[Gating, Baseline | None]:
    gating = with_baseline(history, gating, build)
    baselines.choose_baseline(history, gating.rules, build)  # raises if there is no such run
    return baseline_of(history, gating, build)


def _compare_file(
    session: Session, baseline: str | None, path: str, eval_name: str | None, flags: GateFlags
) -> RunReport:
    """Two files need no project."""
    after = baselines.read_file(path, session.settings.id_column)
    name = eval_name or after.pins.eval
    baseline = baseline or rules_for(session, name).baseline or "previous"
    is_offline = baseline_kind(baseline) == "file"
    revision = None if is_offline or eval_name else session.history.catalog.eval_with_id(after.pins.eval_id)
    if revision and not after.has_pins:
        baselines.read_evaluators(session.history, after, revision)
    build = Build(name, after.pins, revision, exported_id=after.run.id)
    gating = _gating_of_comparison(session, build, baseline, flags)
    before: Baseline | None
    if is_offline:
        before = _file_baseline(baselines.read_file(baseline, session.settings.id_column), baseline, after, gating)
    else:
        if not after.has_pins and revision is None:
            after.assume_evaluators(baselines.choose_baseline(session.history, gating.rules, build)[0][0].pins)
        gating, before = _existing_baseline(session.history, gating, replace(build, pins=after.pins))
    return judge(Candidate([after], chosen_by=path, can_run_again=False), gating, before).report


def _eval_of(history: History, run_id: str) -> str | None:
    with suppress(NoSuchRun):
        found = baselines.run_with_id(history, run_id)
        name = history.name_of(found)
        is_ours = history.catalog.history_of(found.eval) or (history.workspace.preview and name in history.declared)
        return name if is_ours else found.eval.id
    return None


def _file_baseline(before: FileResults, name: str, after: FileResults, gating: Gating) -> Baseline:
    if not before.has_pins:
        before.assume_evaluators(after.pins)
    if not after.has_pins:
        after.assume_evaluators(before.pins)
    if gating.baseline_gates and before.run.id == after.run.id:
        return baselines.itself(name)
    return Baseline([baselines.Side([before], name).read()])


def _named_candidate(session: Session, name: str | None, eval_name: str | None, *, gated: bool) -> Found:
    if name is None:
        return find_run(session, RunName(None, eval_name), gated=gated)
    if baseline_kind(name) == "id":
        return baselines.run_with_id(session.history, name)
    eval_name, history = choose_eval(session, eval_name), session.history
    earlier = history.runs(eval_name)
    runs = (found for found in earlier if baselines.matches(name, found) and not found.pins.selection)
    if name == "previous" and (latest := next(runs, None)):
        skipped = {each.run.id for each in history.catalog.with_repeats(latest)}
        runs = (found for found in runs if found.run.id not in skipped)
    if found := next(runs, None):
        return found
    raise baselines.no_match(name)
