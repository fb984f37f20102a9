"""`run compare`, on exported runs made to order."""

import json

import pytest

from azeval.schemas.results import Scale
from tests.support.review import EVAL, exported, judge, rendered, scored

GATE = ("--fail-on", "regression")
GOOD = [5] * 40


@pytest.fixture
def compare(folder):
    folder.endpoint = None  # two files need no project

    def run(before, after, *flags, code=0, output="json"):
        for name, side in (("before", before), ("after", after)):
            folder.write(f"{name}.json", side if isinstance(side, dict) else exported(name, side))
        result = folder.run("run", "compare", "before.json", "after.json", *flags, "-o", output, code=code)
        return result.json if output == "json" else result.out

    return run


def test_a_drop_is_a_regression_with_its_rows(compare):
    before, after = scored([5] * 38 + [1] * 2), scored([1] * 10 + [5] * 29 + [1])
    assert compare(before, after)["gate"] == "none"
    found = compare(before, after, *GATE, code=2)
    (tone,) = found["evaluators"]
    assert (found["conclusion"], tone["broke"], tone["fixed"]) == ("regressed", 10, 1)
    assert (tone["pass_rate"]["baseline"], tone["pass_rate"]["candidate"]) == (0.95, 0.725)
    assert tone["p_value"] == pytest.approx(12 / 2048) and tone["pass_rate"]["interval"][1] < 0
    assert (tone["mean"]["baseline"], tone["mean"]["candidate"]) == pytest.approx((4.8, 3.9))
    assert [row["flips"][0]["change"] for row in found["flipped"]] == ["broke"] * 10 + ["fixed"]

    text = compare(before, after, "--limit", 2, output="text")
    for expected in ("before.json", "95.0%   72.5%  -22.5 (", "Answer worth 5", "It deserves 1.", "and 9 more"):
        assert expected in text
    page = compare(before, after, output="markdown")
    assert "Regressed: `tone`" in page.split("\n")[0]
    assert "Answer worth 1" in rendered(page.split("<details>")[1]).text
    assert compare(after, before, *GATE)["conclusion"] == "improved"


def test_noise_passes_and_says_what_it_could_have_seen(compare):
    before, after = scored([1] * 2 + [5] * 38), scored([5] * 36 + [1] * 4)
    assert 0.2 < compare(before, after, *GATE)["evaluators"][0]["detectable_drop"] < 0.4
    assert "would reliably detect" in compare(before, after, output="text")
    assert "Too few rows" in compare(scored([5] * 4), scored([1] * 4), output="text")


def test_a_file_cannot_be_tried_again_so_a_broken_row_does_not_pass_unseen(compare):
    assert compare(scored(GOOD), scored([1] + [5] * 39), *GATE, code=1)["gate"] == "unjudged"
    (amid_noise,) = compare(scored([5] * 39 + [1]), scored([1] + [5] * 39), *GATE)["gates"]
    assert amid_noise["caveats"] == ["1 row that used to pass failed, and could not be tried again"]


@pytest.mark.parametrize("ids", [True, False])
def test_rows_are_never_paired_by_position(compare, ids):
    rows = scored([1] * 20 + [5] * 20, ids=ids)
    found = compare(rows, rows[::-1])
    assert found["rows"]["id_column"] == ("id" if ids else None)
    assert (found["rows"]["shared"], found["flipped"]) == (40, [])


def test_without_ids_a_new_answer_or_column_is_the_same_row(compare):
    after = [(columns | {"topic": "new"}, scores) for columns, scores in scored([1] * 40, ids=False)]
    assert compare(scored(GOOD, ids=False), after)["evaluators"][0]["broke"] == 40


def test_conversations_are_paired_by_what_the_user_said(compare):
    def talks(run_id, score):
        turns = (
            [{"role": "user", "content": f"Hello {n}"}, {"role": "assistant", "content": run_id}] for n in range(9)
        )
        rows = [({"messages": said}, {"tone": score}) for said in turns]
        return exported(run_id, rows, [judge(mapping={"messages": "{{item.messages}}"})])

    assert compare(talks("Welcome", 5), talks("Go away", 1))["evaluators"][0]["broke"] == 9


def test_a_row_that_is_there_many_times_is_one_row(compare):
    found = compare(scored([5], ids=False) * 30, scored([1], ids=False) * 30)
    assert (found["rows"]["shared"], found["conclusion"]) == (1, "inconclusive")


def test_across_dataset_versions_only_shared_rows_count(compare):
    rows = scored([5] * 30 + [1] * 25, first=10)
    rows[0][0]["query"] = "Reworded"
    found = compare(scored(GOOD), exported("after", rows, dataset_version="2.0"), *GATE)
    assert found["rows"] == {
        "id_column": "id",
        "shared": 30,
        "only_baseline": 10,
        "only_candidate": 25,
        "edited": 1,
        "lost": 0,
        "baseline_missing": 0,
        "new_ids": 0,
        "baseline_rows": 40,
        "gone": 10,
    }
    assert found["changed"] == [{"what": "dataset", "detail": "dataset 1.0 -> 2.0"}]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"fingerprint": "f2", "version": "2"}, "content"),
        ({"fingerprint": None, "version": "2"}, "content"),
        ({"parameters": {"threshold": 4}}, "parameters"),
        ({"judge_model": "gpt@2026"}, "judge model"),
        ({"judge_model": None, "judge": "other"}, "judge model"),
        ({"mapping": {"ground_truth": "{{item.other}}"}}, "input mapping"),
        ({"version": "3"}, None),  # the same content, published again
        ({"judge": "renamed"}, None),
        ({"judge_model": None, "judge": None}, None),  # code, for which an older export names a judge
    ],
)
def test_a_changed_evaluator_is_kept_out_of_the_verdict(compare, change, reason):
    tone = {"judge_model": "gpt@2025"}
    before = exported("before", scored(GOOD, facts=GOOD), [judge(**tone), judge("facts")])
    after = exported("after", scored([1] * 40, facts=GOOD), [judge(**tone | change), judge("facts")])
    found = compare(before, after, *GATE, code=1 if reason else 2)
    assert found["evaluators"][0]["reason"] == (reason and f"its {reason} changed")
    assert found["gate"] == ("unjudged" if reason else "breached")


@pytest.mark.parametrize(
    "before",
    [
        exported("before", scored(GOOD), [judge(fingerprint="older")]),
        exported("before", scored(GOOD, first=100)),
        exported("before", scored([None] * 40)),
        exported("before", scored(GOOD), status="failed"),
    ],
)
def test_nothing_to_compare_with_is_exit_1(compare, before):
    assert compare(before, scored(GOOD), *GATE, code=1)["error"]["code"] in ("gate_unjudged", "no_baseline")


@pytest.mark.parametrize("outcome", [None, "skip"])
def test_rows_that_the_candidate_did_not_grade_count_against_it(compare, outcome):
    found = compare(scored(GOOD), scored([outcome] * 8 + [5] * 32), *GATE, code=2)["evaluators"][0]
    assert (found["broke"], found["mean"]["candidate"], found["mean"]["rows"]) == (8, 5, 32)


def test_rows_that_the_candidate_lost_count_against_it(compare):
    found = compare(scored(GOOD), exported("after", scored([5] * 32), rows=40), code=1)
    assert (found["conclusion"], found["rows"]["lost"]) == ("regressed", 8)
    assert (
        compare(scored(GOOD), exported("after", scored([5] * 39), rows=40), *GATE, code=2)["gates"][0]["gate"]
        == "complete"
    )
    assert compare(scored(GOOD), exported("after", scored([5] * 32), sampled_from=40), *GATE)["rows"]["lost"] == 0


def test_a_small_candidate_of_errors_never_passes(compare):
    found = compare(scored([5] * 3), scored([None] * 3), *GATE, code=1)
    assert found["gate"] == "unjudged"


def test_an_outage_in_the_baseline_hides_no_drop(compare):
    found = compare(scored([None] * 20 + [5] * 20), scored([5] * 32 + [1] * 8), *GATE, code=2)
    assert found["evaluators"][0]["left_out"] == 20


def test_a_steady_trickle_of_errors_is_no_drop(compare):
    assert compare(scored([None] * 8 + [5] * 192), scored([5] * 192 + [None] * 8), *GATE)["gate"] == "passed"


def test_scores_can_regress_while_every_row_passes(compare):
    found = compare(scored(GOOD), scored([3] * 15 + [5] * 25), *GATE, code=2)
    assert found["evaluators"][0]["decided_by"] == "mean"
    assert [row["flips"][0]["change"] for row in found["flipped"]] == ["scored_worse"] * 15


def test_a_lower_score_can_be_the_better_one(compare):
    harm = [judge(scale=Scale(minimum=0, maximum=7, lower_is_better=True))]
    safe, worse = exported("safe", scored([0] * 40), harm), exported("worse", scored([2] * 40), harm)
    assert (compare(safe, worse)["conclusion"], compare(worse, safe)["conclusion"]) == ("regressed", "improved")


def test_the_correction_counts_the_evaluators_that_can_fail_the_gate(compare, folder):
    before, after = scored(GOOD, a=GOOD, b=GOOD), scored([1] * 5 + [5] * 35, a=GOOD, b=GOOD)
    assert compare(before, after)["evaluators"][0]["p_value"] == pytest.approx(3 / 32)
    folder.write("evals/azeval.yaml", {"evals": {EVAL: {"advisory": ["a", "b"]}}})
    assert compare(before, after, *GATE, code=2)["evaluators"][0]["p_value"] == pytest.approx(1 / 32)

    after = scored(GOOD, a=[1] * 40, b=GOOD)
    assert compare(before, after, *GATE)["evaluators"][1]["conclusion"] == "regressed"
    compare(before, after, "--fail-on", "a.regression", code=2)
    assert compare(before, after, "--fail-on", "c.regression", code=1)["error"]["code"] == "invalid_gate"


def test_files_as_people_save_them_and_files_that_are_not_runs(folder):
    document = exported("run", scored(GOOD))
    folder.write("good.json", b"\xef\xbb\xbf" + json.dumps(document, indent=1).replace("\n", "\r\n").encode())
    assert folder.json("run", "compare", "good.json", "good.json")["rows"]["shared"] == 40
    for content in (json.dumps(document)[:900], "[]", json.dumps(document | {"format_version": 2})):
        folder.write("bad.json", content)
        failure = folder.json("run", "compare", "bad.json", "good.json", code=1)
        assert failure["error"]["code"] == "invalid_export"
    folder.run("run", "compare", "good.json", "absent.json", code=1)
