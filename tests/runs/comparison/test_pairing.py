"""What a comparison pairs with what, and what it says that it cannot judge."""

import pytest

from azeval.reconciler.runs.comparison.collect import Regrade, RunDataBuilder
from azeval.reconciler.runs.comparison.comparability import needs_regrade
from azeval.reconciler.runs.comparison.compare import Comparer, Terms, compare
from azeval.reconciler.views.blocks import terminal_lines
from azeval.reconciler.views.comparison import comparison_blocks, conclusion_line
from azeval.reconciler.views.comparison_words import headline
from azeval.reconciler.views.markdown.page import page_text
from azeval.reconciler.views.terminal import render
from azeval.schemas.results import RunExport, RunReport, Scale
from tests.support.review import HOSTILE, exported, judge, rendered, scored

GOOD, BAD = [5] * 40, [1] * 40


def build(*runs, regrade=None):
    """Each run is rows or an export. `regrade` is the export of the same rows, graded by today's evaluators."""
    exports = [RunExport.model_validate(run if isinstance(run, dict) else exported("run", run)) for run in runs]
    again = regrade and RunExport.model_validate(regrade)
    builder = RunDataBuilder(exports[0].pins)
    for export in exports:
        for index, row in enumerate(export.items):
            builder.add(row, again and again.items[index].verdicts)
    reports = [RunReport(run=export.run, pins=export.pins, summary=export.summary) for export in exports]
    labels = again and needs_regrade(exports[0].pins, again.pins)
    return builder.side(reports, regrade=again and Regrade([again.run["id"]], again.pins, labels))


def with_columns(rows, **makers):
    return [
        (columns | {name: make(n) for name, make in makers.items()}, scores) for n, (columns, scores) in enumerate(rows)
    ]


def graded(**evaluators):
    """A run whose evaluators are given as `label=(content, scores)`."""
    pins = [judge(label, fingerprint=content) for label, (content, _) in evaluators.items()]
    rows = [
        (columns, {label: scores[n] for label, (_, scores) in evaluators.items()})
        for n, (columns, _) in enumerate(scored(GOOD))
    ]
    return exported("run", rows, pins)


def text(comparison):
    return "\n".join(map(render, [*terminal_lines(comparison_blocks(comparison)), conclusion_line(comparison)]))


def test_an_evaluator_under_a_new_label_is_the_same_evaluator():
    found = compare(build(graded(tone=("a", GOOD))), build(graded(style=("a", BAD))))
    (style,) = found.evaluators
    assert (style.conclusion, style.baseline_name, style.broke) == ("regressed", "tone", 40)
    assert found.flipped[0].flips[0].baseline.reason == "It deserves 5."

    swapped = compare(build(graded(x=("a", GOOD), y=("b", BAD))), build(graded(x=("b", BAD), y=("a", BAD))))
    assert [item.conclusion for item in swapped.evaluators] == ["inconclusive", "regressed"]


def test_a_changed_or_new_evaluator_needs_a_regrade_and_is_then_compared():
    before = graded(tone=("a", GOOD), facts=("b", GOOD), old=("c", GOOD))
    after = build(graded(tone=("a2", BAD), facts=("b", GOOD), new=("d", GOOD)))
    found = compare(build(before), after)
    assert found.needs_regrade == ["tone", "new"] and [item.name for item in found.evaluators if item.removed] == [
        "old"
    ]
    assert headline(found) == "Cannot tell whether `tone` and `new` regressed."
    assert needs_regrade(build(before).pins, after.pins, ["new"]) == {"tone": "its content changed"}

    found = compare(build(before, regrade=graded(tone=("a2", [4] * 40), new=("d", GOOD))), after)
    tone = found.evaluators[0]
    assert (found.needs_regrade, tone.conclusion, tone.regraded, tone.mean.baseline) == ([], "regressed", True, 4)
    assert [item.name for item in found.evaluators] == ["tone", "facts", "new", "old"]

    failed = compare(build(before, regrade=graded(tone=("a2", [None] * 37 + [5] * 3), new=("d", GOOD))), after)
    assert failed.evaluators[0].gap.kind == "too_few_rows"


@pytest.mark.parametrize("new_id", [lambda n: f"new-{n}", lambda n: f"row-{(n + 7) % 40}", lambda n: "same"])
def test_rows_under_new_ids_are_the_same_rows(new_id):
    before, after = scored([5] * 30 + [1] * 10), scored([1] * 12 + [5] * 18 + [1] * 10)
    found = compare(build(before), build(with_columns(after, id=new_id)))
    assert (found.conclusion, found.broke, found.fixed, found.rows.gone, found.rows.edited) == (
        "regressed",
        12,
        0,
        0,
        0,
    )


def test_rows_that_share_an_id_stay_apart():
    def twins(scores):
        return build(with_columns(scored(scores), id=lambda n: "twin" if n < 2 else f"row-{n}"))

    (row,) = compare(twins([5, 5, 5]), twins([5, 1, 5])).flipped
    assert (row.row, row.numbers, row.input["query"]) == ("twin (row 2)", [2], "Question 1")
    assert compare(twins([5, 1, 5]), twins([5, 1, 5])).flipped == []


def test_copies_of_a_row_cannot_hide_behind_new_ids():
    copies = scored([5]) * 2
    after = with_columns([copies[0], *scored([1])], id=lambda n: "row-0" if n == 0 else "other")
    assert compare(build(copies), build(after)).broke == 1


def test_too_little_of_the_baseline_is_a_gap():
    found = compare(build(scored([5] * 100)), build(scored([1] * 4)))
    assert found.evaluators[0].gap.detail == "only 4 of the baseline's 100 rows can be compared"
    assert "96 of the baseline's 100 rows are gone" in text(found) and "No regression" not in text(found)
    assert compare(build(scored(BAD)), build(scored([5] * 15))).conclusion == "inconclusive"
    assert compare(build(scored(GOOD)), build(scored([5] * 20))).evaluators[0].gap is None

    sample = compare(build(scored(GOOD)), build(exported("sample", scored([5] * 4), sampled_from=39)))
    assert (sample.evaluators[0].gap, sample.rows.gone, sample.rows.only_baseline) == (None, 1, 36)


def test_a_direction_survives_a_deleted_evaluator_version():
    def harm(score, *, readable, threshold=None):
        pin = judge(scale=Scale(minimum=0, maximum=7, lower_is_better=True))
        export = exported("run", scored([score] * 40), [pin])
        for item in export["items"]:
            item["verdicts"]["tone"]["threshold"] = threshold
        if not readable:
            export["pins"]["evaluators"][0] |= {"scale": None, "fingerprint": None}
        return build(export)

    assert compare(harm(0, readable=True), harm(2, readable=False)).conclusion == "regressed"
    assert compare(harm(0, readable=False, threshold=3), harm(2, readable=False)).conclusion == "regressed"
    for before, after in ((0, 2), (2, 0), (7, 0)):
        (tone,) = compare(harm(before, readable=False), harm(after, readable=False)).evaluators
        assert (tone.conclusion, tone.gap.kind, tone.gap.waivable) == ("inconclusive", "unknown_direction", False)


def test_errors_in_place_of_lower_scores_still_regress():
    assert compare(build(scored([2] * 20 + [5] * 20)), build(scored([None] * 20 + [5] * 20))).conclusion == "regressed"


def test_each_pooled_run_is_matched_on_its_own():
    newest = build(graded(tone=("a", [1] * 8 + [5] * 32)))
    renamed, other = build(graded(style=("a", GOOD))), build(graded(tone=("older", BAD)))
    reordered = build(exported("run", with_columns(scored(GOOD), id=str)[::-1], [judge(fingerprint="a")]))
    outage = build(graded(tone=("a", [None] * 40)))
    found = compare(newest, newest, older=[renamed, other, reordered, outage])
    (tone,) = found.evaluators
    assert (tone.conclusion, tone.broke, tone.pooled_runs, tone.pass_rate.test) == ("regressed", 8, 3, "permutation")
    assert tone.pass_rate.baseline == pytest.approx(1 - 8 / 120)
    assert "leaves out 1 pooled run" in text(found)


def categorised(scores, safety=range(8)):
    return build(with_columns(scored(scores), category=lambda n: "safety" if n in safety else "other"))


def compare_slices(before, after, advisory, column, value):
    slices = Comparer.of([before], after, advisory, Terms()).slices(column, value)
    return {value: each.comparison() for value, each in slices.items()}


def test_a_slice_holds_the_rows_that_either_side_puts_in_it():
    before, after = categorised(GOOD), categorised([1] * 5 + [5] * 35, safety=range(5, 8))
    (safety,) = compare_slices(before, after, (), "category", "safety").values()
    assert (safety.rows.shared, safety.broke, safety.pass_rate.difference) == (8, 5, -0.625)
    assert safety.conclusion == "regressed"
    assert compare_slices(before, after, (), "category", None)["safety"].level == 0.025
    assert compare_slices(before, after, (), "category", "absent") == {}

    without = build(with_columns(scored([5] * 32, first=8), category=lambda _: "other"))
    (safety,) = compare_slices(before, without, (), "category", "safety").values()
    assert (safety.rows.gone, safety.evaluators[0].gap.kind) == (8, "too_few_rows")


def test_the_overall_figures_count_a_row_once_and_leave_out_advisory_evaluators():
    def run(a, b, c):
        return build(
            graded(**{name: (name, [1] * n + [5] * (40 - n)) for name, n in zip("abc", (a, b, c), strict=True)})
        )

    found = compare(run(0, 1, 0), run(2, 4, 30), ["c"])
    assert (found.broke, found.pass_rate.baseline, found.pass_rate.candidate) == (4, 0.975, 0.9)


def test_the_table_of_groups_and_of_usage():
    def run(scores, **summary):
        export = exported("run", with_columns(scored(scores), kind=lambda n: HOSTILE[0] if n < 8 else None))
        export["summary"] |= summary
        return build(export)

    before = run(GOOD, target_tokens=4000, judge_tokens=8000, latency_p95_ms=2000)
    found = compare(before, run([1] * 2 + [5] * 38, judge_tokens=10_000, latency_p95_ms=3000), group_by="kind")
    assert [(group.value, group.shared, group.broke) for group in found.groups] == [("", 32, 0), (HOSTILE[0], 8, 2)]
    assert (found.candidate.usage.target_tokens, found.candidate.usage.judge_tokens) == (None, 250)
    page = rendered(page_text(comparison_blocks(found)))
    assert "script" not in page.tags and "img" not in page.tags
    for view in (text(found), page.text.replace("\u2192", "->")):
        cells = " ".join(view.split())
        assert "8 0 100% -> 75% 2 0" in cells and "(none) 32" in cells
        assert "p95 2.00 s 3.00 s +50%" in cells and "Target tokens 100 not reported Judge tokens 200 250" in cells


def test_the_headline_says_what_happened():
    def last_line(after):
        return headline(compare(build(scored([5] * 39 + [1])), build(scored(after))))

    assert last_line([1] * 3 + [5] * 36 + [1]) == "3 of 40 shared rows broke, too few to be sure of a regression."
    assert last_line([1] * 2 + [5] * 38).startswith("2 of 40 shared rows broke and 1 was fixed")
    assert last_line([5] * 39 + [1]) == "No verdict or score changed in 40 shared rows."
    assert last_line([4] + [5] * 38 + [1]) == "No regression found in 40 shared rows."
    same = compare(build(scored(GOOD)), build(scored(GOOD)))
    assert same.conclusion == "inconclusive" and "unchanged" in text(same) and "inconclusive" not in text(same)


def test_a_flip_shows_the_failing_attempt():
    repeats = build(*(exported(f"try-{n}", scored([score])) for n, score in enumerate((5, None, 2, 1))))
    seen = compare(build(scored([5])), repeats).flipped[0].flips[0].candidate
    assert (seen.passes, seen.tries, seen.answer, seen.run_id) == (1, 4, "Answer worth 1", "try-3")


def test_every_row_that_scored_worse_is_listed():
    found = compare(build(scored(GOOD)), build(scored([4] * 36 + [5] * 4)))
    assert [row.flips[0].change for row in found.flipped] == ["scored_worse"] * 36


def test_the_latency_of_repeats_is_taken_over_all_their_rows():
    def timed(*latencies):
        run = exported("run", scored([5] * len(latencies)))
        return run | {"items": [row | {"latency_ms": ms} for row, ms in zip(run["items"], latencies, strict=True)]}

    usage = build(timed(10, 20, 30), timed(40, 900, 1000)).about.usage
    assert (usage.latency_p50_ms, usage.latency_p95_ms) == (30, 1000)
