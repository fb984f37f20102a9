"""Pull requests are graded beside main, against main's runs."""

import copy
import html

import pytest

from azeval.reconciler.views.markdown.page import mark
from tests.support.bench import gates
from tests.support.scripted import ScriptedAgent
from tests.support.service import Service
from tests.support.shop import CONFIG, Portal, Shop

GATE = {"fail_on": ["regression"]}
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
    flags = ["--preview", "pr-1", *gates("regression")]
    for _ in range(2):
        assert bench.start(*flags, wrong=range(12), code=2)["comparison"]["baseline"]["run_ids"] == [first]
    assert [run["gate"] for run in shop.json("run", "list", "--preview", "pr-1")["items"]].count("breached") == 2
    shop.run("run", "compare", *flags, code=2)


def test_gates_keep_an_edited_evaluators_local_name(bench):
    first = bench.start()["id"]
    bench.shop.gate["evaluators"][0]["name"] = "manner"
    bench.shop.rubric["pass_threshold"] = 0.9
    bench.shop.save().apply("--preview", "pr-1")
    bench.start("--preview", "pr-1", *gates("tone.regression"), wrong=range(12), code=2)
    bench.shop.run("run", "compare", first, "--preview", "pr-1", *gates("regression"), code=2)


@pytest.mark.parametrize("place", [["--preview", "pr-1"], []], ids=["preview", "main"])
@pytest.mark.parametrize("also", ["an evaluator", "the evaluators", "the dataset's name"])
def test_a_rename_with_an_edit_keeps_the_baseline(bench, place, also):
    shop, main_runs = bench.shop, [bench.start("--label", "branch=main")["id"] for _ in range(2)]
    before = copy.deepcopy(shop.config)
    shop.gate["name"] = "merge"
    shop.rubric["pass_threshold"] = 0.9
    if also == "the evaluators":
        del shop.gate["evaluators"][1]
    elif also == "the dataset's name":
        shop.gate["dataset"] = shop.dataset["name"] = "silver"
    shop.save().apply(*place)
    flags = [*place, *gates("regression")]
    for _ in range(2):
        run = bench.start(*flags, "--label", "branch=main", wrong=range(12), code=2)
        compared = run["comparison"]
        assert [each["run_ids"][0] for each in (compared["baseline"], *compared["pooled"])][-2:] == main_runs[::-1]
    shop.run("run", "show", *flags, code=2)
    shop.write(CONFIG, before)
    assert shop.json("run", "report", run["id"])["gate"] == "breached"


def test_a_new_eval_does_not_inherit_from_an_unrelated_or_a_declared_one(bench):
    shop = bench.shop
    bench.start()
    shop.config["evals"] = [shop.gate, shop.gate | {"name": "twin"}]
    shop.save().apply()
    assert bench.start("--eval", "twin", *gates("regression"))["comparison"] is None
    other = {"name": "other", "target": {"type": "agent", "name": "porter"}, "evaluators": shop.gate["evaluators"][:1]}
    shop.config["evals"] = [shop.gate | other]
    shop.save().apply()
    assert bench.start(*gates("regression"))["comparison"] is None


def test_runs_of_an_eval_that_ran_beside_this_one_are_no_baseline(bench):
    shop = bench.shop
    shop.config["evals"] = [shop.gate, shop.gate | {"name": "twin"}]
    shop.save().apply()
    own = bench.start("--eval", "twin")["id"]
    bench.start("--eval", "gate", wrong=range(12))
    del shop.config["evals"][0]
    shop.save()
    compared = bench.start(*gates("regression"), wrong=range(12), code=2)["comparison"]
    assert (compared["baseline"]["run_ids"], compared["pooled"]) == ([own], [])


@pytest.mark.parametrize(
    ("edit", "caveat"),
    [
        ("delete", "12 of the baseline's 24 rows are gone"),
        ("rewrite", "12 rows were edited"),
        ("remove", "`tone` was removed"),
        ("demote", "the advisory `tone` regressed"),
    ],
)
def test_a_pass_that_an_edit_made_possible_says_so_in_its_headline(bench, edit, caveat):
    shop, flags = bench.shop, ["--preview", "pr-1", *gates("regression")]
    bench.start()
    if edit == "delete":
        del shop.rows[:12]
    elif edit == "rewrite":
        shop.rows[:12] = [row | {"query": f"Easy {100 + n}"} for n, row in enumerate(shop.rows[:12])]
    elif edit == "remove":
        del shop.gate["evaluators"][0]
    else:
        bench.settings(advisory=["tone"])
    shop.save().apply("--preview", "pr-1")
    run = bench.start(*flags, *gates("pass-rate=0.9"), wrong=range(12))
    assert run["gate"] == "passed" and caveat in run["gates"][-1]["caveats"]
    shown = ["run", "show", *flags, *gates("pass-rate=0.9")]
    assert shop.run(*shown).out.splitlines()[-1].startswith(f"The gate passed, but {caveat}")
    for words in [shown, ["run", "compare", *flags]]:
        headline = shop.run(*words, "-o", "markdown").out.splitlines()[0]
        assert caveat in html.unescape(headline) and mark("warn") in headline
