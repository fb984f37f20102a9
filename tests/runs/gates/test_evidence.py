"""Regrading, retrying, pooling and confirming: more evidence, and never a way round a breach."""

import json
import shlex

import pytest

from tests.support.bench import BAD, CRASH, gates
from tests.support.folder import Folder
from tests.support.shop import Shop
from tests.support.staged import result

REGRESSION = gates("regression")
EVERY_ROW = range(24)


def suggested(error):
    return shlex.split(error["suggestion"].split("`")[1])[1:]


def test_an_edited_evaluator_hides_no_drop(bench):
    shop, first = bench.shop, bench.start(crash=[0])["id"]
    bench.edit_evaluator()
    bench.scripts = [dict.fromkeys(EVERY_ROW, BAD)]
    shown = shop.run("run", "start", *REGRESSION, code=2)
    assert f"23 stored answers of {first} with `tone`: 23 judge calls" in shown.err
    assert len(bench.regrades()) == 1
    shop.run("run", "compare", *REGRESSION, code=2)
    assert shop.json("run", "report")["gate"] == "breached"

    bench.start(*REGRESSION, "--baseline", first)
    assert len(bench.regrades()) == 1, "the regrade is reused"
    assert not any(run["pins"]["regrade_of"] for run in shop.json("run", "list")["items"])
    assert (shop.findings(), shop.pending()) == ([], {})


def test_what_a_regrade_would_cure_does_not_pass(bench):
    shop, first = bench.shop, bench.start()["id"]
    bench.edit_evaluator()
    bench.start("--no-wait", wrong=EVERY_ROW)
    error = shop.json("run", "show", "--wait", *REGRESSION, code=1)["error"]
    assert not bench.regrades()
    (done,) = shop.json(*suggested(error))["items"]
    assert (done["run_id"], done["after"]["counts"]["passed"]) == (first, 24)
    shop.run("run", "show", *REGRESSION, code=2)
    assert "already regraded" in shop.run("run", "regrade", first).out
    assert "nothing to regrade" in shop.run("run", "regrade", shop.json("run", "show")["id"]).out


def test_a_regrade_that_failed_is_made_again_and_excuses_nothing(bench):
    first = bench.start()["id"]
    bench.edit_evaluator()
    bench.shop.run("run", "regrade", first)
    bench.stage.runs["evalrun_2"]["status"] = "failed"
    bench.start(wrong=EVERY_ROW)
    bench.shop.run("run", "show", *REGRESSION, code=1)
    bench.start(*REGRESSION, "--baseline", first, wrong=EVERY_ROW, code=2)
    assert len(bench.regrades()) == 2


def test_an_exported_baseline_is_regraded_too(bench):
    bench.start()
    bench.shop.run("run", "output", "export", "--output-file", "evals/release.json")
    bench.edit_evaluator()
    bench.start(*REGRESSION, "--baseline", "evals/release.json", wrong=EVERY_ROW, code=2)
    assert bench.shop.json("run", "report")["gate"] == "breached"


def test_a_renamed_evaluator_needs_no_regrade(bench):
    bench.start()
    bench.shop.gate["evaluators"][0]["name"] = "manner"
    bench.shop.save().apply()
    bench.start(*REGRESSION, wrong=EVERY_ROW, code=2)
    assert not bench.regrades()


def test_the_local_project_regrades_code_and_mapped_answers(tmp_path, agent):
    shop = Shop(tmp_path / "shop")
    code = 'def grade(sample, item):\n    return float(item["sample"]["output_text"] == "At nine.")\n'
    shop.rubric = {"type": "code", "code_text": code}
    shop.rows = [{"id": f"row-{n}", "query": f"Question {n}", "ground_truth": "At nine."} for n in range(8)]
    shop.gate["evaluators"] = [
        {"evaluator": "tone", "initializationParameters": {"pass_threshold": 0.5, "deployment_name": "judge"}},
        {"evaluator": "builtin.f1_score"},
    ]
    shop.config["evals"] = [shop.gate]
    shop.write("evals/azeval.yaml", {"local": {"agent": agent.url}})
    shop.save().apply()
    agent.script = "At nine."
    shop.run("run", "start")
    shop.rubric["code_text"] += "# Exact.\n"
    shop.gate["evaluators"][1]["initializationParameters"] = {"threshold": 0.6}
    shop.save().apply()
    agent.script = "Never."
    compared = shop.json("run", "start", *REGRESSION, code=2)["comparison"]["evaluators"]
    assert [(each["regraded"], each["pass_rate"]["baseline"], each["broke"]) for each in compared] == [(True, 1, 8)] * 2
    assert len(agent.requests) == 8 + 8 * 10, "the baseline's answers were not asked for again"


def test_a_retry_runs_only_what_has_no_result(bench):
    shop = bench.shop
    first = bench.start(wrong=[1], crash=[2, 3], judge_crash=[4], lost=[5], code=1)
    bench.scripts, bench.agent_calls = [{3: CRASH}, {}], 0
    once = shop.json("run", "retry")
    assert (once["id"], once["summary"]["counts"]["errored"], bench.agent_calls) == (first["id"], 1, 4)
    assert bench.stage.posts[1]["data_source"]["target"] == bench.stage.posts[0]["data_source"]["target"]
    twice = shop.json("run", "retry")
    counts = twice["summary"]["counts"]
    assert (counts["passed"], counts["failed"], counts["total"], bench.agent_calls) == (23, 1, 24, 5)
    assert "No row errored" in shop.run("run", "retry").err and bench.agent_calls == 5

    for run_id in (first["id"], *twice["summary"]["retries"]):
        assert shop.json("run", "show", run_id)["summary"] == twice["summary"]
    assert shop.json("run", "report", *gates("pass-rate=0.95"))["gate"] == "passed"
    assert shop.json("run", "output", "export")["summary"] == twice["summary"]
    assert shop.json("run", "output", "show", "row-5")["retried_in"] == "evalrun_2"
    assert len(shop.json("run", "output", "list", "--all", "--after", "3")["items"]) == 21
    assert bench.start(*REGRESSION)["comparison"]["baseline"]["run_ids"] == [first["id"]]


def test_a_row_with_a_failure_and_an_error_keeps_its_failure(bench):
    run = bench.start(judge_crash=[0])["id"]
    bench.stage.runs[run]["_items"][0]["results"][1] = result("coherence", False, 1)
    bench.scripts = [{}]
    assert "No row errored" in bench.shop.run("run", "retry").err
    bench.settings(advisory=["coherence"])
    bench.shop.run("run", "retry")
    verdicts = bench.shop.json("run", "output", "show", "row-0")["verdicts"]
    assert (verdicts["tone"]["outcome"], verdicts["coherence"]["outcome"]) == ("passed", "failed")


def test_a_retry_refuses_other_pins(bench):
    run = bench.start(crash=[0])["id"]
    bench.stage.runs[run]["metadata"]["azeval_models"] = '{"judge":"judge@2024"}'
    assert "judge judge@2024 -> judge@local" in bench.shop.run("run", "retry", code=1).err
    assert len(bench.stage.posts) == 1


@pytest.mark.parametrize(
    ("again", "code", "look", "runs"), [({}, 0, "interim", 2), (dict.fromkeys(range(5), BAD), 2, "second", 3)]
)
def test_a_suspicious_result_is_confirmed(bench, again, code, look, runs):
    shop = bench.shop
    bench.start()
    run = bench.start(*REGRESSION, wrong=range(5), then=[again], code=code)
    assert (run["comparison"]["look"], len(run["repeats"]["run_ids"])) == (look, runs)
    last = run["repeats"]["run_ids"][-1]
    for words in (["show"], ["show", last], ["compare"]):
        shop.run("run", *words, *REGRESSION, code=code)
    assert shop.json("run", "report")["gate"] == run["gate"]

    bench.stage.runs[last]["status"] = "failed"
    for each in list(bench.stage.runs.values())[1 + runs :]:
        each["status"] = "failed"
    error = shop.json("run", "show", *REGRESSION, code=1)["error"]
    assert shop.json(*suggested(error), code=code)["gate"] == run["gate"]


def test_a_breach_is_not_confirmed(bench):
    bench.start()
    bench.start(*gates("regression", "pass-rate=0.9"), wrong=range(4), code=2)
    assert bench.shop.json("run", "show")["repeats"] is None
    run = bench.start(*REGRESSION, "--baseline", "evalrun_1", wrong=range(12), code=2)
    assert run["repeats"] is None


def test_the_report_shows_the_verdict_of_the_start(bench):
    shop = bench.shop
    slow = bench.start("--label", "branch=main", wrong=range(12))["id"]
    bench.start("--label", "branch=main")
    bench.stage.runs["evalrun_2"], finished = (
        bench.stage.runs["evalrun_2"] | {"status": "queued"},
        bench.stage.runs["evalrun_2"],
    )
    passing = bench.start(*REGRESSION, "--baseline", "branch=main", wrong=range(12))
    bench.stage.runs["evalrun_2"] = finished
    assert shop.json("run", "show", *REGRESSION, "--baseline", "branch=main")["comparison"] == passing["comparison"]
    assert passing["comparison"]["baseline"]["run_ids"] == [slow]

    bench.settings(fail_on=["pass-rate=0.1"])
    run = bench.start(*REGRESSION, "--baseline", "branch=main", wrong=range(12), code=2)
    assert shop.json("run", "report", run["id"], "--baseline", "branch=main")["gate"] == "breached"
    assert "Gate breached" in shop.read("report.html")
    shown = shop.json("run", "show", run["id"])
    assert (shown["gate"], shown["started_with"]) == ("passed", run["gates"][1:])


def test_many_gates_are_recorded_or_said_not_to_be(bench):
    many = [f"pass-rate[id=row-{n}]=0.5" for n in range(24)]
    bench.start(*gates(*many), wrong=[23], code=2)
    assert len(bench.stage.posts[0]["metadata"]) <= 13
    assert bench.shop.json("run", "report")["gate"] == "breached"
    assert (
        "too long to record" in bench.shop.run("run", "start", *gates(*many, *(f"tone.{g}" for g in many)), code=2).err
    )


def test_gates_survive_a_rename_by_another_branch(bench, tmp_path, service):
    bench.settings(fail_on=["pass-rate=0.9"])
    branch = Shop(tmp_path / "branch").on(service)
    branch.rows, branch.config["evals"] = bench.shop.rows, [branch.gate | {"name": "merge"}]
    branch.save().apply()
    run = bench.start(wrong=EVERY_ROW, code=2)
    bench.shop.run("run", "show", run["id"], code=2)


def test_a_gate_takes_only_a_run_of_these_files_and_this_job(bench, monkeypatch):
    shop, gate = bench.shop, gates("any-failure")
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    for job, wrong in (("a", [0]), ("b", [])):
        monkeypatch.setenv("GITHUB_JOB", job)
        bench.start("--no-wait", wrong=wrong)
    for job, code in (("a", 2), ("b", 0), ("c", 1)):
        monkeypatch.setenv("GITHUB_JOB", job)
        shop.run("run", "show", "--wait", *gate, code=code)
    assert shop.json("run", "cancel", code=1)["error"]["code"] == "ambiguous_run"

    monkeypatch.setenv("GITHUB_JOB", "b")
    for pipeline in ("7", "8"):
        monkeypatch.setenv("GITHUB_RUN_ID", pipeline)
        for holder, key, value in ((shop.rows[0], "query", "Edited 0"), (shop.rubric, "pass_threshold", 0.9)):
            holder[key], before = value, holder[key]
            shop.save().run("run", "show")
            assert shop.json("run", "show", *gate, code=1)["error"]["code"] == "no_runs"
            assert shop.json("run", "compare", *REGRESSION, code=1)["error"]["code"] == "no_runs"
            holder[key] = before
    shop.save().run("run", "show", *gate)


def test_compare_judges_as_show_does(bench):
    shop = bench.shop
    bench.start(crash=EVERY_ROW, code=1)
    assert (
        shop.json("run", "compare", *REGRESSION, code=2)["gates"]
        == shop.json("run", "show", *REGRESSION, code=2)["gates"]
    )
    run = bench.start()["id"]
    shop.run("run", "output", "export", "--output-file", "own.json")
    for baseline, candidate in ((run, run), ("own.json", run), (run, "own.json"), ("own.json", "own.json")):
        assert "this very run" in shop.run("run", "compare", baseline, candidate, *REGRESSION, code=1).err


def test_a_page_that_repeats_rows_fills_no_gap(bench):
    items = bench.stage.runs[bench.start(wrong=range(19, 24))["id"]]["_items"]
    kept = list(items)
    items[19:] = [each | {"id": f"again-{each['id']}"} for each in items[:5]]
    assert "5 of 24 rows" in bench.shop.run("run", "show", *gates("any-failure"), code=2).err
    items[:] = [kept[0] | {"id": "other", "datasource_item_id": 23}, *kept]
    assert "two different results" in bench.shop.run("run", "show", *gates("pass-rate=0.5"), code=2).err


def test_azds_export_serves_as_a_baseline(bench, tmp_path):
    stored = bench.stage.runs[bench.start()["id"]]
    run = {key: value for key, value in stored.items() if key[0] != "_"} | {"metadata": {"azd_eval": "gate"}}
    bench.shop.write("azd.json", {"run": run, "items": stored["_items"]})
    bench.start(*REGRESSION, "--baseline", "azd.json", wrong=range(12), code=2)

    offline = Folder(tmp_path / "offline", endpoint=None)
    offline.write("azd.json", bench.shop.read("azd.json"))
    offline.write("ours.json", bench.shop.json("run", "output", "export"))
    assert offline.json("run", "compare", "azd.json", "azd.json")["rows"]["shared"] == 24
    assert offline.json("run", "compare", "azd.json", "ours.json", *REGRESSION, code=2)["unpinned"]
    assert offline.json("run", "compare", "ours.json", "azd.json", *REGRESSION)["conclusion"] == "improved"


def test_exports_keep_text_readable(bench):
    bench.scripts = [{0: "아홉 시"}]
    bench.shop.run("run", "start")
    for name in ("o.json", "o.jsonl", "o.csv"):
        bench.shop.run("run", "output", "export", "--per", "row", "--output-file", name)
        assert "아홉 시" in bench.shop.read(name) and "\ufeff" not in bench.shop.read(name)
    bench.shop.run("run", "output", "export", "--output-file", "o.csv", "--bom")
    assert bench.shop.read("o.csv").startswith("\ufeffrun_id")
    assert json.loads(bench.shop.read("o.json"))["items"][0]["answer"] == "아홉 시"


def test_once_another_gate_is_breached_only_the_failing_rows_are_tried_again(bench):
    bench.settings(fail_on=["regression"])
    bench.start("--no-gate")
    bench.agent_calls = 0
    started = bench.start(*gates("pass-rate=0.9"), wrong=range(6), code=2)
    assert len(started["comparison"]["broken"]) == 6
    assert bench.agent_calls == 24 + 6 * 9

    bench.shop.rows[0]["query"] += " or 0"
    bench.shop.save().apply()
    started = bench.start(*gates("pass-rate=0.9"), wrong=range(6), then=[{}], code=2)
    assert "another gate is breached" in started["gates"][1]["detail"]
    assert "not final" in bench.shop.run("run", "show", code=1).err
