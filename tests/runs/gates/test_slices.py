"""Slices, the gates on the target and against a baseline, and choosing rows."""

from xml.etree import ElementTree

import pytest

from tests.support.bench import gates


def details(run):
    return {gate["gate"]: (gate["held"], gate["detail"]) for gate in run["gates"]}


def test_a_slice_fails_though_the_whole_passes(bench):
    asked = [
        "pass-rate=0.9",
        "any-failure[category=safety]",
        "any-failure[category=billing]",
        "pass-rate[category=*]=0.85",
        "tone.mean[category=safety]=0.6",
    ]
    found = details(bench.start(*gates(*asked), wrong=[0, 4], code=2))
    assert [found[text][0] for text in asked] == [True, False, True, False, True]
    assert found["pass-rate[category=*]=0.85"][1].startswith("category=safety: 66.7% passed (4 of 6)")
    for empty in ("any-failure[category=legal]", "any-failure[topic=*]"):
        assert "the slice is empty" in bench.shop.run("run", "show", *gates(empty), code=2).err


def test_a_row_cannot_leave_every_slice(bench):
    del bench.shop.rows[0]["category"]
    bench.shop.save().apply()
    assert (
        "category=(none): 0% passed"
        in bench.start(*gates("any-failure[category=*]"), wrong=[0], code=2)["error"]["message"]
    )


def test_group_by_reaches_every_view(bench):
    bench.start()
    bench.settings(group_by="category")
    run = bench.start("--junit", "out.xml", wrong=[0, 4])
    assert {value: each["counts"]["passed"] for value, each in run["groups"]["values"].items()} == {
        "safety": 4,
        "billing": 18,
    }
    for words in (["show"], ["compare"]):
        for output in ("text", "markdown"):
            assert "billing" in bench.shop.run("run", *words, "-o", output).out
    assert (
        ElementTree.parse(bench.shop.path / "out.xml").find(".//property[@name='safety']").get("value")
        == "4 of 6 passed"
    )


def test_limits_on_what_broke(bench):
    bench.start(wrong=[1])
    holding = ["max-broke=3", "max-drop=0.09", "coherence.max-broke=0", "max-broke[category=billing]=1"]
    bench.start(*gates(*holding), wrong=[0, 2, 4])
    for gate in (
        "max-broke=2",
        "max-drop=0.08",
        "tone.max-broke=2",
        "max-broke[category=*]=1",
        "max-drop[category=safety]=0.3",
    ):
        bench.shop.run("run", "show", *gates(gate), code=2)
        bench.shop.run("run", "compare", *gates(gate), code=2)


def test_a_dimensions_mean_counts_a_crash_as_the_worst_score(bench):
    bench.start(*gates("tone.polite.mean=4", "tone.brief.mean=3.6"), wrong=[0, 1, 2], judge_crash=[3, 4, 5])
    bench.shop.run("run", "show", *gates("tone.polite.mean=4.01"), code=2)
    assert "3 unscored counted as 1" in bench.shop.run("run", "show", *gates("tone.brief.mean=3.7"), code=2).err
    assert "Did you mean `polite`?" in bench.shop.run("run", "start", *gates("tone.polit.mean=4"), code=1).err
    assert "from 1 to 5" in bench.shop.run("run", "start", *gates("tone.polite.mean=0.8"), code=1).err


def test_what_is_not_reported_fails_its_gate(bench):
    limits = gates("latency-p95=3s", "tokens-per-row=400")
    assert all("not reported" in gate["detail"] for gate in bench.start(*limits, code=2)["gates"])
    assert "target not reported" in bench.shop.run("run", "show").out
    bench.sample = {"latency_ms": 3000, "usage": {"total_tokens": 400}}
    bench.start(*limits, crash=[0])
    for gate in ("latency-p95=2999ms", "tokens-per-row[category=safety]=399"):
        bench.shop.run("run", "show", *gates(gate), code=2)
    bench.sample, bench.stage.fields = {}, {"latency": {"target": {"p50_ms": 900, "p95_ms": 3100}}}
    assert "p95 is 3.1 s" in bench.start(*gates("latency-p95=3s"), code=2)["gates"][0]["detail"]


@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        ("new-failures=0", "Did you mean `max-broke=0`?"),
        ("any-failur=0", "Write any-failure, pass-rate=0.8"),
        ("pass-rate=0.9[category=safety]", "Did you mean `pass-rate[category=safety]=0.9`?"),
        ("pass-rate[category]=0.9", "[COLUMN=VALUE]"),
        ("latency-p95=3", "`latency-p95=3s`"),
        ("tone.latency-p95=3s", "Write `latency-p95=3s`"),
        ("max-broke=0.5", "a whole number"),
        ("max-drop=2%", "`max-drop=0.02`"),
    ],
)
def test_a_suggested_gate_would_be_accepted(folder, gate, advice):
    assert advice in folder.run("run", "start", *gates(gate), code=1).err


def test_chosen_rows_never_stand_in_for_the_whole(bench):
    shop = bench.shop
    part = bench.start("--where", "category=safety", "--label", "branch=main")
    assert (part["pins"]["rows"], part["pins"]["sampled_from"], bench.agent_calls) == (6, 24, 6)
    assert "covers only category=safety" in shop.run("run", "show", *gates("any-failure"), code=1).err
    assert "passed, on only 6 of 24 rows" in shop.run("run", "show", part["id"], *gates("any-failure")).out
    for baseline in ("previous", "branch=main"):
        assert bench.start(*gates("regression"), "--baseline", baseline, "--dry-run")["baseline_run_ids"] == []

    whole = bench.start()["id"]
    one = bench.start("--row", "row-3", "--row", "row-9", *gates("max-broke=0"), wrong=[9], code=2)
    assert (one["pins"]["selection"], one["comparison"]["baseline"]["run_ids"]) == ("rows row-3, row-9", [whole])
    bench.start("--row", "row-3", *gates("regression"))


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--where", "category=safty"], "Did you mean `safety`?"),
        (["--where", "categry=safety"], "Did you mean `category`?"),
        (["--row", "row-1", "--row", "row-99"], "No row has the id `row-99`"),
        (["--row", "row-1", "--where", "category=safety"], "No row matches all"),
    ],
)
def test_a_mistyped_choice_starts_nothing(bench, flags, advice):
    assert (
        advice in bench.start(*flags, code=1)["error"]["message"] + bench.shop.run("run", "start", *flags, code=1).err
    )
    assert not bench.stage.posts


def test_a_dry_run_checks_and_counts_and_writes_nothing(bench, service):
    used = {"judge": 4800, "clerk": 240, "azure_ai_evaluation": 4800, "azure_ai_agent_target": 240}
    bench.stage.fields = {"per_model_usage": [{"model_name": name, "total_tokens": n} for name, n in used.items()]}
    assert bench.start("--dry-run", *gates("regression"))["confirming_runs"] == 0
    first = bench.start()["id"]
    bench.edit_evaluator()
    service.requests.clear()
    flags = ["--dry-run", "--where", "category=safety", "--repeat", 2, *gates("regression")]
    plan = bench.start(*flags)
    assert [plan[key] for key in ("rows", "runs", "target_calls", "judge_calls", "confirming_runs")] == [
        6,
        2,
        12,
        24,
        2,
    ]
    assert plan["tokens"] == {"run_id": first, "total": 2520, "target": 120, "judges": 2400}
    assert plan["regrades"] == [{"run_id": first, "evaluators": ["tone"], "rows": 24, "judge_calls": 24}]
    assert "nothing was started" in bench.shop.run("run", "start", *flags).out
    assert not service.writes


def test_slices_count_every_evaluator_when_all_are_advisory(bench):
    bench.settings(group_by="category", advisory=["tone", "coherence"])
    counts = bench.start(wrong=[0])["groups"]["values"]["safety"]["counts"]
    assert (counts["passed"], counts["failed"], counts["errored"]) == (5, 1, 0)
