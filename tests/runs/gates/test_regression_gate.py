"""Baselines, the regression gate and repeats, through `run start` and `run show`."""

import json
from xml.etree import ElementTree

GATE = ("--fail-on", "regression")
SETTINGS = "evals/azeval.yaml"


def test_no_run_is_paid_for_without_the_baseline_that_was_named(staged):
    shop, first = staged.shop, staged.start(*GATE)
    for baseline in ("branch=main", "evalrun_9", "absent.json"):
        assert shop.json("run", "start", *GATE, "--baseline", baseline, code=1)["error"]["code"] == "no_baseline"
    assert "this very run" in shop.run("run", "show", *GATE, "--baseline", first["id"], code=1).err

    shop.rubric["pass_threshold"] = 0.9
    shop.gate["evaluators"][1]["initializationParameters"]["threshold"] = 4
    shop.save().apply()
    refusal = shop.json("run", "start", *GATE, "--no-regrade", code=1)["error"]
    assert "its content changed" in refusal["message"] and "its parameters changed" in refusal["message"]
    assert len(staged.stage.posts) == 1


def test_each_way_to_name_a_baseline(staged, github):
    shop = staged.shop
    main = staged.start("--label", "branch=main")["id"]
    shop.run("run", "output", "export", "--output-file", "evals/release.json")
    noisy = staged.start("--baseline", "previous", wrong=[3])
    assert noisy["comparison"]["baseline"]["run_ids"] == [main]
    staged.start("--label", "branch=main", status="failed", code=1)

    bad = staged.start(*GATE, "--baseline", "branch=main", "--agent-version", "2", wrong=range(8), code=2)
    assert bad["comparison"]["baseline"]["run_ids"] == [main]
    assert [change["detail"] for change in bad["comparison"]["changed"]] == ["agent 1 -> 2"]
    assert github.outputs == {
        "run-id": bad["id"],
        "run-ids": json.dumps([bad["id"]]),
        "gate": "breached",
        "comparison": "regressed",
    }
    later = staged.start("--label", "branch=main", wrong=range(8))["id"]

    def baseline(*arguments):
        return shop.json("run", "compare", *arguments)["baseline"]["run_ids"]

    assert baseline() == [bad["id"]]
    assert baseline("previous", bad["id"]) == baseline("previous", "previous") == [noisy["id"]]
    assert baseline("branch=main", bad["id"]) == baseline(main) == baseline("evals/release.json") == [main]
    assert baseline("latest", "evals/release.json") == [later]
    assert f"{main} (" in shop.run("run", "show", bad["id"], *GATE, code=2).out

    shop.write(SETTINGS, {"evals": {"gate": {"fail_on": ["regression"], "baseline": "release.json"}}})
    shop.run("run", "show", code=2)
    shop.run("run", "show", "--baseline", bad["id"])
    assert shop.json("run", "show", "--no-gate")["comparison"] is None


def test_a_sample_is_not_the_baseline_of_a_whole_run(staged):
    whole, sample = staged.start()["id"], staged.start("--max-samples", "3")["id"]
    assert staged.start("--max-samples", "3", *GATE)["comparison"]["baseline"]["run_ids"] == [sample]
    assert staged.start(*GATE)["comparison"]["baseline"]["run_ids"] == [whole]


def test_a_nan_in_a_row_is_still_json(staged):
    staged.shop.rows[0]["cost"] = float("nan")
    staged.start()
    assert staged.start(*GATE, wrong=[0], code=2)["comparison"]["flipped"][0]["input"]["cost"] == "NaN"


def test_an_incomplete_candidate_is_not_excused(staged):
    staged.start(errored=range(20), _items=[], code=1)
    found = staged.shop.json("run", "show", *GATE, code=2)
    assert found["gates"][0]["gate"] == "complete"
    staged.shop.run("run", "report", "--output-file", "out/empty.html", code=1)
    assert "no result came back for 20 of 20 rows" in staged.shop.read("out/empty.html")


def test_repeats_tell_flaky_rows_from_failing_ones(staged):
    shop = staged.shop
    staged.start()
    staged.cue(wrong=[0, 1, 2, 3])
    staged.cue(wrong=[0, 1, 2], errored=[4])
    staged.start("--repeat", "3", wrong=[0, 1, 2])
    found = shop.json("run", "show", "--baseline", "previous", "--fail-on", "pass-rate=0.81", "--junit", "out.xml")
    repeats = found["repeats"]
    assert [row["row"] for row in repeats["always_failing"]] == ["row-0", "row-1", "row-2"]
    assert [(row["row"], row["passes"], row["tries"]) for row in repeats["flaky"]] == [("row-3", 2, 3)]
    assert ([row["row"] for row in repeats["errored"]], repeats["always_passing"]) == (["row-4"], 15)
    assert repeats["pass_rates"] == [0.8, 0.8, 0.85] and "49 of 60" in found["gates"][0]["detail"]
    # Nine failures in three rows are three rows: as nine, they would be a regression.
    assert (found["comparison"]["conclusion"], found["comparison"]["rows"]["shared"]) == ("inconclusive", 20)
    assert repeats["evaluators"][0]["interval"][0] < 0.65
    assert len(ElementTree.parse(shop.path / "out.xml").getroot()) == 7

    first, second, _ = repeats["run_ids"]
    again = shop.json("run", "show", second, "--baseline", "previous")
    assert (again["id"], again["repeats"], again["comparison"]) == (second, repeats, found["comparison"])
    assert "15 always passed, 1 flaky, 3 always failed" in shop.run("run", "show").out
    assert "1 flaky" in shop.run("run", "show", "-o", "markdown").out
    assert shop.json("run", "compare", first, second)["candidate"]["run_ids"] == [second]
    assert staged.start("--baseline", "previous")["comparison"]["baseline"]["run_ids"] == repeats["run_ids"]

    del staged.stage.runs[first]
    assert "only 2 of its 3" in shop.run("run", "show", second, "--fail-on", "pass-rate=0", code=1).err
    assert "only 2 of its 3" in shop.run("run", "compare", "previous", second, *GATE, code=1).err


def test_a_repeat_that_fails_fails_the_command(staged):
    staged.shop.write(SETTINGS, {"evals": {"gate": {"repeat": 2}}})
    staged.cue()
    failure = staged.start("--junit", "out.xml", status="failed", code=1)["error"]
    assert failure["code"] == "run_failed" and "evalrun_2" in failure["message"]
    assert ElementTree.parse(staged.shop.path / "out.xml").getroot().get("errors") == "1"


def test_the_way_back_to_a_run_keeps_its_baseline(staged):
    staged.start("--label", "branch=main")
    staged.stage.seconds = 600
    failure = staged.start(*GATE, "--baseline", "branch=main", "--timeout", "1s", "--junit", "t.xml", code=1)["error"]
    assert "--fail-on regression --junit t.xml --baseline branch=main" in failure["suggestion"]


def test_junit_and_markdown_of_a_run(staged):
    shop = staged.shop
    staged.start("--fail-on", "pass-rate=0.9", "--junit", "out.xml", wrong=[1, 2], errored=[3], code=2)
    root = ElementTree.parse(shop.path / "out.xml").getroot()
    totals = {suite.get("name"): [suite.get(key) for key in ("tests", "failures", "errors")] for suite in root}
    assert totals == {"gate.tone": ["20", "2", "1"], "gate.coherence": ["20", "0", "0"], "gate.gates": ["1", "1", "0"]}
    assert "Answer: No." in root.find(".//testcase[@name='row-1']/failure").text

    page = shop.run("run", "show", "--fail-on", "pass-rate=0.9", "-o", "markdown", code=2).out
    before = page.partition("<details>")[0]
    assert "`gate`: gate breached" in page.split("\n")[0] and "17 of 20" in before
    assert "Question 1" in before

    shop.write(SETTINGS, {"evals": {"gate": {"advisory": ["tone"]}}})
    shop.run("run", "show", "--junit", "out.xml")
    root = ElementTree.parse(shop.path / "out.xml").getroot()
    assert [root.get(key) for key in ("failures", "errors", "skipped")] == ["0", "0", "3"]

    staged.cue()
    assert "1 eval: 1 passed" in shop.run("run", "start", "--all", *GATE, "-o", "markdown").out.split("\n")[0]


def test_mistakes_in_the_settings(staged):
    staged.shop.write(SETTINGS, {"evals": {"gate": {"fail_on": ["regresion", "regression=0.1"], "baseline": "main"}}})
    text = staged.shop.run("validate", code=1).err
    assert "Did you mean `regression`?" in text and "takes no limit" in text and "KEY=VALUE" in text


def test_a_setting_that_the_default_replaced_says_so(staged):
    staged.shop.write(SETTINGS, {"evals": {"gate": {"baseline_runs": 5, "confirm": True}}})
    text = staged.shop.run("validate", code=1).err
    assert text.count("Delete the line") == 2 and "Did you mean" not in text


def test_a_run_on_another_dataset_is_not_the_baseline(staged):
    shop = staged.shop
    shop.write("evals/smoke.jsonl", shop.rows[:3])
    shop.config["datasets"].append({"name": "smoke", "file": "smoke.jsonl"})
    shop.save().apply()
    whole = staged.start()["id"]
    staged.start("--dataset", "smoke")
    assert staged.start(*GATE, wrong=range(3, 20), code=2)["comparison"]["baseline"]["run_ids"] == [whole]


def test_a_baseline_that_lacks_most_rows_judges_nothing(staged):
    gate = ("--fail-on", "tone.regression")
    gate += ("--baseline", staged.start(errored=range(3, 20))["id"])
    found = staged.start(*gate, code=1)
    assert found["gate"] == "unjudged" and "only 3 of the baseline's 20 rows" in found["gates"][0]["detail"]

    staged.start()
    for row in staged.shop.rows[2:]:
        row["id"] += "-renamed"
    staged.shop.save().apply()
    assert staged.start(*GATE, wrong=range(20), code=2)["gate"] == "breached"


def test_rows_cut_from_an_exported_baseline_are_noted(staged):
    staged.start()
    export = staged.shop.json("run", "output", "export")
    staged.shop.write("base.json", export | {"items": export["items"][:15]})
    staged.start()
    assert "The baseline lacks results for 5 rows" in staged.shop.run("run", "compare", "base.json").out


def test_a_version_number_that_is_used_again_is_not_the_same_evaluator(staged):
    shop, first = staged.shop, staged.start()["id"]
    shop.run("evaluator", "delete", "tone", "--version", "1", "--force")
    shop.rubric["pass_threshold"] = 0.9
    assert "because evaluator.tone changed" in shop.save().run("plan").out
    shop.apply()
    tone, _ = staged.start("--baseline", "previous")["comparison"]["evaluators"]
    assert (tone["conclusion"], tone["reason"]) == ("incomparable", "its content changed")
    assert "tone edited" in shop.run("run", "list").out
    assert "tone version 1 (since replaced)" in shop.run("run", "show", first).out
    assert "replaced" not in shop.run("run", "show").out


def test_repeats_are_marked_and_cancelled_together(staged):
    shop, staged.stage.seconds = staged.shop, 6000
    staged.cue()
    staged.cue()
    first, *rest = staged.start("--repeat", "3", "--no-wait")["run_ids"]
    assert "(2 of 3)" in shop.run("run", "list").out
    assert "repeat 3 of 3" in shop.run("run", "output", "export").err
    assert f"goes on: azeval run cancel {rest[0]}" in shop.run("run", "cancel", first).out
    assert shop.run("run", "cancel").out.split() == ["Cancelled", f"{rest[0]}.", "Cancelled", f"{rest[1]}."]
    assert shop.json("run", "cancel", code=1)["error"]["code"] == "run_finished"


def test_gates_that_do_not_apply_are_not_dropped_in_silence(staged):
    shop, run_id = staged.shop, staged.start()["id"]
    shop.gate["name"] = "merge"
    shop.save().write(SETTINGS, {"evals": {"merge": {"fail_on": ["any-failure"]}}})
    assert "no gate in azeval.yaml applies" in shop.run("run", "show", run_id).err
    assert "several gates" in shop.run("run", "show", run_id, "--fail-on", "pass-rate=0.5,error-rate=0", code=1).err
