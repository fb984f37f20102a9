"""`judge`, with no project behind it: each limit at its edge, and each way that evidence can be missing."""

import itertools
import json

import pytest

from azeval.reconciler.runs.comparison.collect import RunDataBuilder
from azeval.reconciler.runs.gates import verdict
from azeval.reconciler.runs.gates.candidate import Baseline, Candidate
from azeval.reconciler.runs.gates.rules import gating_for
from azeval.reconciler.runs.results import tally
from azeval.reconciler.runs.results.exports import FileResults
from azeval.schemas.results import GateRules, Scale
from tests.support.review import exported, judge, scored

GOOD = [5] * 24


def failing(number):
    return [1] * number + GOOD[number:]


def sliced(rows, *values):
    return [(row | {"team": values[n % len(values)]}, scores) for n, (row, scores) in enumerate(rows)]


@pytest.fixture
def run(tmp_path):
    numbers = itertools.count(1)

    def make(data, evaluators=None, **pins):
        path = tmp_path / f"run_{next(numbers)}.json"
        path.write_text(json.dumps(exported(path.stem, data, evaluators, **pins)))
        return FileResults(path)

    return make


def judged(runs, *gates, before=None, each_complete=True, regrade_fix=None, **rules):
    runs = runs if isinstance(runs, list) else [runs]
    baseline = None
    if before:
        builder = RunDataBuilder(before.pins)
        baseline = Baseline([builder.side([before.report((), builder.add)])], regrade_fix=regrade_fix)
    gating = gating_for(runs[0].pins, GateRules(fail_on=list(gates), **rules))
    return verdict.judge(Candidate(runs, each_complete=each_complete), gating, baseline)


def statuses(*arguments, **options):
    return [outcome.status for outcome in judged(*arguments, **options).report.gates]


@pytest.mark.parametrize(
    ("met", "missed", "figure"),
    [
        ("pass-rate=0.5", "pass-rate=0.5001", 0.5),
        ("tone.pass-rate=0.5", "tone.pass-rate=0.5001", 0.5),
        ("error-rate=0.25", "error-rate=0.2499", 0.25),
        ("tone.mean=3", "tone.mean=3.0001", 3),
    ],
)
def test_a_limit_holds_when_it_is_met_exactly(run, met, missed, figure):
    held, breached = judged(run(scored([5, 5, 1, None])), met, missed).report.gates
    assert (held.status, held.figure, held.limit, breached.status) == ("held", figure, figure, "breached")


def test_a_near_miss_does_not_read_as_a_tie(run):
    (gate,) = judged(run(scored([5, 5, 1])), "pass-rate=0.667").report.gates
    assert gate.detail == "66.67% passed (2 of 3); the limit is at least 66.7%"


def test_a_missing_row_counts_as_an_error(run):
    assert statuses(run(scored([5, 5, 5]), rows=4), "error-rate=0.2") == ["breached", "breached"]


@pytest.mark.parametrize(
    "gate", ["latency-p95=9m", "tokens-per-row=999", "facts.pass-rate=0", "facts.mean=1", "facts.regression"]
)
def test_a_gate_on_something_that_the_run_lacks_is_breached(run, gate):
    before = run(scored(GOOD, facts=GOOD))
    assert statuses(run(scored(GOOD)), gate, before=before) == ["breached"]


def test_an_evaluator_that_graded_nothing_breaches_only_its_own_gate(run):
    results = run(scored([5, 1], facts=[None, None]))
    assert statuses(results, "facts.pass-rate=0", "tone.pass-rate=0.5") == ["breached", "held"]


def test_an_advisory_evaluator_does_not_make_a_run_complete(run):
    gates = judged(run(scored([None, None], facts=[5, 5])), "error-rate=1", advisory=["facts"]).report.gates
    assert (gates[0].gate, gates[0].status) == ("complete", "breached")


def test_a_slice_in_which_every_row_was_skipped_does_not_pass(run):
    assert statuses(run(sliced(scored([5, "skip"]), "a", "b")), "pass-rate[team=b]=0.5") == ["breached"]


@pytest.mark.parametrize(
    ("scale", "scores", "gate", "expected"),
    [
        (Scale(), [5, 5], "tone.mean=2", "held"),
        (Scale(), [5, None], "tone.mean=2", "breached"),
        (Scale(minimum=0), [5, None], "tone.mean=2.5", "held"),
        (Scale(minimum=0), [5, None], "tone.mean=2.6", "breached"),
        (Scale(direction_known=False), [5, 5], "tone.mean=2", "breached"),
    ],
)
def test_a_mean_needs_a_direction_and_a_worst_score_for_unscored_rows(run, scale, scores, gate, expected):
    assert statuses(run(scored(scores), [judge(scale=scale)]), gate) == [expected]


def test_a_mean_of_an_evaluator_that_cannot_be_read_is_breached(run):
    results = run(scored([5, 5]))
    results.complete_pins(results.pins.model_copy(update={"evaluators": [judge(scale=None)]}))
    assert statuses(results, "tone.mean=2") == ["breached"]


def test_a_mean_of_no_scores_is_breached(run):
    scale = Scale(minimum=1, maximum=5, dimensions=["polite"], dimension_range=(1, 5))
    assert statuses(run(scored([5, 5]), [judge(scale=scale)]), "tone.polite.mean=1") == ["breached"]


def test_a_column_with_too_many_values_is_judged_only_for_a_named_one(run, monkeypatch):
    monkeypatch.setattr(tally, "MOST_SLICES", 2)
    results = run(sliced(scored([5, 5, 1, 5]), *"abcd"))
    assert statuses(results, "any-failure[team=*]", "any-failure[team=d]") == ["unjudged", "held"]


def test_a_column_that_no_row_has_passes_only_when_that_is_asked_for(run):
    assert statuses(run(scored([5, 5])), "any-failure[team=*]", "any-failure[team=(none)]") == ["breached", "held"]


@pytest.mark.parametrize(("broken", "expected"), [(0, "unjudged"), (1, "breached")])
def test_the_worst_slice_speaks_for_the_gate(run, broken, expected):
    """The baseline has no verdict in the slice `b`."""
    before, after = run(sliced(scored([5, None] * 12), *"ab")), run(sliced(scored(failing(broken)), *"ab"))
    assert statuses(after, "max-broke[team=*]=0", before=before) == [expected]


def test_limits_against_a_baseline_count_only_the_evaluator_that_they_name(run):
    before, after = run(scored(GOOD, facts=GOOD)), run(scored(GOOD, facts=failing(3)))
    holding = ["max-broke=3", "max-drop=0.125", "tone.max-broke=0", "tone.max-drop=0", "tone.regression"]
    breached = ["max-broke=2", "max-drop=0.124", "facts.max-broke=2", "facts.max-drop=0.124"]
    assert statuses(after, *holding, *breached, before=before) == ["held"] * 5 + ["breached"] * 4


@pytest.mark.parametrize(("broken", "expected"), [(0, "unjudged"), (24, "breached")])
def test_an_evaluator_that_changed_hides_no_breach_by_another(run, broken, expected):
    before = run(scored(GOOD, facts=GOOD))
    after = run(scored(failing(broken), facts=GOOD), [judge(), judge("facts", fingerprint="edited")])
    assert statuses(after, "regression", before=before) == [expected]


def test_an_evaluator_that_stopped_grading_never_passes(run):
    before = run(scored(GOOD, facts=GOOD, style=GOOD))
    pins = [judge(), judge("facts"), judge("style", fingerprint="edited")]
    after = run(scored(GOOD, facts=[None] * 24, style=GOOD), pins)
    gates = judged(after, "max-broke=24", before=before).report.gates
    assert [gate.status for gate in gates] == ["unjudged"]


def test_a_gate_says_which_evaluator_of_the_baseline_it_left_out(run):
    before = run(scored(GOOD, facts=GOOD))
    whole, one = judged(run(scored(GOOD)), "regression", "tone.regression", before=before).report.gates
    assert ("leaving out `facts`" in whole.detail, "leaving out" in one.detail) == (True, False)


def test_a_suspected_regression_holds_up_only_the_gates_that_it_could_breach(run):
    before, after = run(scored(GOOD, facts=GOOD)), run(scored(failing(5), facts=GOOD))
    result = judged(after, "facts.regression", "regression", "max-broke=5", before=before)
    assert ([gate.status for gate in result.report.gates], result.ask.runs) == (["held", "unjudged", "held"], 1)
    assert judged(after, "max-broke=5", before=before).ask.runs == 0

    one_more = run(scored(failing(5), facts=GOOD), confirms=after.run.id)
    result = judged([after, one_more], "regression", before=before)
    assert (result.report.gate, result.ask.runs) == ("unjudged", 1)


def test_one_of_a_monitors_runs_may_have_errored_but_may_not_lose_rows(run):
    good, errored, cut = run(scored([5, 1])), run(scored([None])), run(scored([5]), rows=2)
    assert statuses([good, errored], "pass-rate=0", each_complete=False) == ["held"]
    assert statuses([good, errored], "pass-rate=0") == ["breached", "held"]
    assert statuses([good, cut], "pass-rate=0", each_complete=False) == ["breached", "held"]
    assert statuses([errored], "pass-rate=0", each_complete=False) == ["breached", "held"]


def test_a_run_with_no_rows_meets_no_limit(run):
    complete, gate = judged(run([], [judge()]), "error-rate=1").report.gates
    assert (complete.detail, gate.status) == ("the run has no rows", "breached")


def test_one_of_a_monitors_runs_may_not_contradict_itself(run, tmp_path):
    document = exported("twice", scored([5, 1]), rows=1)
    document["items"][1]["index"], document["summary"]["counts"]["total"] = 0, 1
    (path := tmp_path / "twice.json").write_text(json.dumps(document))
    complete, _ = judged([run(scored([5])), FileResults(path)], "pass-rate=0", each_complete=False).report.gates
    assert "two different results" in complete.detail


def test_a_row_that_failed_is_tried_once_before_it_is_tried_in_full(run):
    before, after = run(scored(GOOD, facts=GOOD)), run(scored(failing(1), facts=GOOD))
    result = judged(after, "regression", before=before)
    assert (result.report.gate, result.ask.rows) == ("unjudged", {1: 1})


def test_stored_answers_that_code_grades_need_no_second_try(run):
    code = [judge(judge=None)]
    result = judged(run(scored(failing(1)), code), "regression", before=run(scored(GOOD), code))
    assert (result.report.gate, bool(result.ask)) == ("breached", False)


def test_a_regrade_is_demanded_only_where_it_would_help(run):
    def fix(after):
        (gate,) = judged(after, "regression", before=before, regrade_fix="Regrade it.").report.gates
        return gate.status, gate.fix

    before = run(scored(GOOD, facts=[None] * 24))
    assert "run accept" in fix(run(scored(GOOD, facts=GOOD)))[1]
    edited = run(scored(GOOD, facts=GOOD), [judge(fingerprint="edited"), judge("facts")])
    assert fix(edited) == ("unjudged", "Regrade it.")


def test_a_gate_on_an_evaluator_that_cannot_be_compared_does_not_borrow_from_another(run):
    before = run(scored(GOOD, facts=GOOD))
    after = run(scored(GOOD, facts=GOOD), [judge(), judge("facts", fingerprint="edited")])
    assert statuses(after, "facts.max-broke=0", "tone.max-broke=0", before=before) == ["unjudged", "held"]


def test_an_evaluator_that_skips_every_row_gives_its_gate_nothing_to_pass_on(run):
    rows = scored(GOOD, facts=["skip"] * 24)
    gates = judged(run(rows), "facts.regression", "regression", before=run(rows)).report.gates
    assert [gate.status for gate in gates] == ["unjudged", "held"]
    assert "nothing was graded in both runs" in gates[0].detail
