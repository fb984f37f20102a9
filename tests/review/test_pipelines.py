"""The example pipelines: their azeval commands run against the local project, and the workflows lint."""

import os
import shlex
import shutil
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.review.support import write_project
from tests.support.folder import REPOSITORY

WORKFLOWS = REPOSITORY / "examples" / "workflows"
ACTION = "OWNER/azeval@main"
needs_bash = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")


def steps(node):
    """Every map in a pipeline, in the order written."""
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from steps(child)


def commands(path, folder, variables):
    """A script is run by bash, with an `azeval` that only notes its arguments."""
    for step in steps(YAML(typ="safe", pure=True).load(path)):
        if step.get("uses") == ACTION:
            yield shlex.split(step["with"]["args"])
        elif script := step.get("run") or step.get("inlineScript"):
            noting = f"azeval() {{ printf '%s\\n' \"$@\" >&2; }}\n{script}"
            options = {"cwd": folder.path, "env": os.environ | variables(), "capture_output": True, "text": True}
            yield subprocess.run(["bash", "-euc", noting], check=True, **options).stderr.splitlines()


@needs_bash
def test_the_github_workflows(folder, github):
    def play(name):
        found = commands(WORKFLOWS / name, folder, lambda: {"RUN_ID": github.outputs["run-id"]})
        return [folder.run(*arguments, code=None).code for arguments in found]

    write_project(folder, size=40)
    assert play("evals-plan.yml") == [0, 0]
    assert play("evals-drift.yml") == [2]
    assert play("evals-merge.yml") == [0, 0, 0, 0]
    assert play("evals-drift.yml") == [0]

    write_project(folder, size=40, wrong=range(8))  # 80%, which is over the floor
    assert play("evals-merge.yml") == [0, 0, 2, 0]
    assert (github.outputs["gate"], github.outputs["comparison"]) == ("breached", "regressed")
    assert "regressed" in folder.read("report.html")


@needs_bash
def test_the_azure_pipelines(folder):
    def play(name):
        path = WORKFLOWS / "azure-pipelines" / name
        for arguments in commands(path, folder, lambda: {"PIPELINE_WORKSPACE": str(folder.path)}):
            yield folder.run(*arguments)
            if "--out" in arguments:  # published, and downloaded by the next stage
                folder.write("plan/plan.json", folder.read("plan.json"))

    write_project(folder)
    assert [result.out[:3] for result in play("plan.yml")] == ["###"]
    assert len(list(play("merge.yml"))) == 3 and "<testsuites" in folder.read("results.xml")
    assert ["No drift" in result.out for result in play("drift.yml")] == [True]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflows_lint_against_the_action(tmp_path):
    """With the action in the same repository, actionlint checks its metadata, inputs and outputs too."""
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    for path in WORKFLOWS.glob("*.yml"):
        (workflows / path.name).write_text(path.read_text().replace(f"uses: {ACTION}", "uses: ./"))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(list(workflows.iterdir())) == 3
