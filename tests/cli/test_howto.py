"""Microsoft's how-to with `azeval` in place of `azd ai eval`."""

import csv

from tests.support.projects import CONFIG
from tests.support.scripted import obliging


def test_the_howto(project, model, agent):
    model.script = obliging(lambda request: 1 if "Question 7" in request.text else 5)
    project.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}, "agent": agent.url}})
    project.run("init", "--source", "traces")
    project.run("init", "--source", "dataset", "--evaluator", "builtin.f1_score")
    advice = project.run("generate", "--max-samples", "15").out.partition("To grade with")[2].splitlines()[1:]
    project.edit(CONFIG, "    target:", "".join(f"  {line}\n" for line in advice) + "    target:")
    project.edit(CONFIG, "builtin.f1_score\n", "builtin.f1_score\n        initializationParameters: {threshold: 0.1}\n")
    assert [item["name"] for item in project.json("create")["evals"]] == ["clerk-trace-eval", "clerk-eval"]
    assert project.json("list")["count"] == 2

    chosen = ("--eval", "clerk-eval")
    first = project.json("run", "start", *chosen)
    assert (first["result_counts"]["total"], first["result_counts"]["passed"], len(agent.requests)) == (15, 14, 15)
    (failed,) = project.json("run", "output", "list", *chosen, "--failed-only")["items"]
    assert failed["datasource_item"]["query"] == "Question 7"
    project.run("run", "output", "export", *chosen, "--format", "csv", "--output-file", "out.csv")
    assert [row["passed"] for row in csv.DictReader(project.read("out.csv").splitlines())] == ["14"]
    project.run("run", "show", *chosen, "--wait", "--fail-on", "pass-rate=0.9")
    assert "quality gate not met" in project.run("run", "show", *chosen, "--fail-on", "any-failure", code=2).err

    project.edit("evals/datasets/clerk-dataset.jsonl", "Question 7", "Do you deliver?")
    project.edit("evals/evaluators/clerk-evaluator.json", "Has clarity.", "Is clear.")
    project.run("create")
    assert project.pending() == {}
    assert project.json("show", "clerk-eval")["revision"] == 2
    pins = project.json("run", "show", first["id"], *chosen)["pins"]
    assert pins == first["pins"]
    assert (pins["revision"], pins["dataset_version"], pins["evaluators"][1]["version"]) == (1, "1.0", "1")
    for kind in ("dataset", "evaluator"):
        versions = project.json(kind, "versions", "list", f"clerk-{kind}")["items"]
        assert [(item["matches_local"], item["runs"]) for item in versions] == [(True, []), (False, [first["id"]])]
