"""Microsoft's how-to with `azeval` in place of `azd ai eval`, and our own tutorial."""

import csv
import re
import shlex

import pytest

from tests.support.folder import REPOSITORY
from tests.support.projects import CONFIG
from tests.support.scripted import obliging

_BLOCK = re.compile(r"(?:in `([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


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


def test_the_tutorial(folder, model, agent, monkeypatch):
    """A block introduced by "in `FILE`:" is written there, other YAML is the config, and shell blocks are run."""
    page = (REPOSITORY / "docs" / "tutorial.md").read_text(encoding="utf-8").partition("## 7. Move to Foundry")[0]
    page = page.replace("http://localhost:11434/v1", model.url).replace("http://localhost:8088/responses", agent.url)
    folder.endpoint, printed = None, []
    for name, language, block in _BLOCK.findall(page):
        if name:
            folder.write(name, block)
        elif language == "yaml":
            assert folder.read(CONFIG) == block
        for line in block.replace("\\\n", "").splitlines() if language == "sh" else ():
            match shlex.split(line):
                case ["azeval", *arguments]:
                    printed.append(folder.run(*arguments).out)
                case ["export", assignment]:
                    monkeypatch.setenv(*assignment.split("="))
                case ["echo", text, ">>", path]:
                    folder.write(path, f"{folder.read(path)}{text}\n")
                case _:
                    pytest.fail(f"This test cannot run `{line}`.")
    assert "Plan: 1 to create, 0 new versions" in printed[3]
    next_steps = printed[0].partition("Next:\n")[2].split("\n  ")
    assert len(next_steps) == 4 and all(f"\n{step.strip()}\n" in page for step in next_steps)
    assert len(agent.requests) == 15 + 16
    assert re.search(r"2\.0 +matches .* 1 run: .*\n1\.0 .* 1 run: ", printed[-1])
