"""Pull requests are graded beside main, against main's runs."""

from tests.runs.bench import gates
from tests.support.scripted import ScriptedAgent
from tests.support.service import Service
from tests.support.shop import Portal, Shop

GATE = {"fail_on": ["regression"], "baseline": "branch=main", "allow_missing_baseline": True}
GRADER = 'def grade(sample, item):\n    return float(item["sample"]["output_text"] == item["ground_truth"])\n'


def contents(portal):
    versions = {
        (kind, name): [item["version"] for item in portal.versions(kind, name)]
        for kind in ("dataset", "evaluator")
        for name in portal.names(kind)
        if not name.startswith("eval-data-")  # the service's own copies of inline rows
    }
    return versions, sorted(item["name"] for item in portal.evals())


def test_two_pull_requests_at_once(tmp_path):
    def checkout(name):
        shop = Shop(tmp_path / name)
        shop.endpoint = f"local:{tmp_path / 'project'}"
        shop.rows = [{"id": f"row-{n}", "query": f"Question {n}", "ground_truth": "At nine."} for n in range(8)]
        shop.rubric = {"type": "code", "code_text": GRADER}
        shop.gate["evaluators"] = [{"evaluator": "tone", "initializationParameters": {"pass_threshold": 0.5}}]
        shop.config["evals"] = [shop.gate]
        agents = {"clerk:1": good.url, "clerk:2": broken.url}
        shop.write("evals/azeval.yaml", {"evals": {"gate": GATE | {"agent_version": "1"}}, "local": {"agents": agents}})
        return shop.save()

    def main_notices_nothing():
        assert (main.findings(), main.pending("--prune")) == ([], {})
        assert [run["id"] for run in main.json("run", "list")["items"]] == main_runs

    with ScriptedAgent("At nine.") as good, ScriptedAgent("Never.") as broken:
        main, rows, rubric = checkout("main"), checkout("rows"), checkout("rubric")
        portal = Portal(Service(tmp_path / "project"))
        main.apply()
        main_runs = [main.json("run", "start", "--label", "branch=main")["id"]]

        rows.rows.append({"id": "new", "query": "Question 8", "ground_truth": "At nine."})
        rubric.rubric["code_text"] += "# Exact.\n"
        rows.save().apply("--preview", "pr-1")
        rubric.save().apply("--preview", "pr-2")
        main_notices_nothing()

        passed = rows.json("run", "start", "--preview", "pr-1", "--label", "branch=main")
        breached = rubric.json("run", "start", "--preview", "pr-2", "--agent-version", 2, code=2)
        assert (passed["gate"], breached["gate"]) == ("passed", "breached")
        assert [run["comparison"]["baseline"]["run_ids"] for run in (passed, breached)] == [main_runs] * 2
        assert [change["detail"] for change in passed["comparison"]["changed"]] == ["rows edited"]
        assert breached["comparison"]["evaluators"][0]["regraded"] and len(good.requests) == 8 + 9
        rubric.run("run", "show", "--preview", "pr-2", code=2)
        assert main.json("run", "report", breached["id"])["gate"] == "breached"
        main_notices_nothing()

        main.rows = rows.rows
        main.save().apply()
        merged = main.json("run", "start", "--label", "branch=main")
        assert (merged["gate"], merged["comparison"]["baseline"]["run_ids"]) == ("passed", main_runs)
        main_runs.insert(0, merged["id"])

    for name in ("pr-1", "pr-2"):
        main.run("destroy", "--preview", name, "--auto-approve")
        main_notices_nothing()
    assert contents(portal) == ({("dataset", "golden"): ["1.0", "2.0"], ("evaluator", "tone"): ["1"]}, ["gate"])


def test_a_preview_is_never_its_own_baseline_and_keeps_it_through_a_rename(bench):
    shop, first = bench.shop, bench.start()["id"]
    shop.gate["name"] = "merge"
    shop.save().apply("--preview", "pr-1")
    flags = ["--preview", "pr-1", *gates("regression"), "--allow-missing-baseline"]
    for _ in range(2):
        assert bench.start(*flags, wrong=range(12), code=2)["comparison"]["baseline"]["run_ids"] == [first]
    assert shop.json("run", "list", "--preview", "pr-1")["count"] == 2
    shop.run("run", "compare", *flags, code=2)


def test_gates_keep_an_edited_evaluators_local_name(bench):
    first = bench.start()["id"]
    bench.shop.gate["evaluators"][0]["name"] = "manner"
    bench.shop.rubric["pass_threshold"] = 0.9
    bench.shop.save().apply("--preview", "pr-1")
    bench.start("--preview", "pr-1", *gates("tone.regression"), wrong=range(12), code=2)
    bench.shop.run("run", "compare", first, "--preview", "pr-1", *gates("regression"), code=2)
