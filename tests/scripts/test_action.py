"""The action's run step, in bash as action.yml has it, against a stand-in for GitHub's comment routes."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile

import pytest
from ruamel.yaml import YAML

from scripts.action import install
from scripts.action.comments import comment_text
from tests.scripts.ci_hosts import github_api
from tests.support.folder import REPOSITORY, environment

ACTION = YAML(typ="safe", pure=True).load(REPOSITORY / "action.yml")
pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs bash")


def run_step(folder, api, **inputs):
    step = ACTION["runs"]["steps"][-1]
    given = {"project-endpoint": "local", "comment": "plan", "github-token": "can-write"} | inputs
    context = {f"inputs.{name}": value for name, value in given.items()}
    context |= {"steps.install.outputs.python": sys.executable, "github.action_path": str(REPOSITORY)}
    variables = {name: context[re.fullmatch(r"\$\{\{ (.*) }}", value)[1]] for name, value in step["env"].items()}
    variables |= {
        "GITHUB_EVENT_PATH": str(folder.write("event.json", json.dumps({"pull_request": {"number": 7}}))),
        "GITHUB_API_URL": api,
        "GITHUB_SERVER_URL": api,
        "GITHUB_REPOSITORY": "team/agent",
        "GITHUB_RUN_ID": "1",
        "RUNNER_TEMP": tempfile.mkdtemp(dir=folder.path.parent),  # each step here is a job of its own
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    command = ["bash", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=folder.path, env=environment() | variables, capture_output=True, text=True)


def test_one_comment_is_kept_up_to_date(example, github):
    example.write("azeval/__init__.py", "raise SystemExit('this is the repository, not azeval')")
    pasted = {"user": {"type": "User"}, "body": "<!-- azeval:plan -->\nPasted by a person."}
    comments = [{"id": number, **pasted} for number in range(130)]
    with github_api(comments) as api:
        done = run_step(example, api, args="plan --detailed-exitcode --out '$(touch x) plan.json'")
        assert done.returncode == 2, done.stderr
        assert github.outputs == {"has-changes": "true", "has-conflicts": "false", "exit-code": "2"}
        assert set(github.outputs) <= set(ACTION["outputs"])
        assert "Plan: 10 to create" in comments[130]["body"] and github.summary.strip() in comments[130]["body"]
        assert (example.path / "$(touch x) plan.json").exists() and not (example.path / "x").exists()

        example.edit("evals/azure.eval.yaml", "lookbackHours", "lookback")
        assert run_step(example, api, args="plan").returncode == 1
    assert len(comments) == 131 and "The eval files have 1 error" in comments[130]["body"]
    assert "to create" not in comments[130]["body"]
    assert comments[0]["body"] == pasted["body"]


def test_a_refused_comment_is_a_warning(example, github):
    with github_api([]) as api:
        done = run_step(example, api, args="plan", **{"github-token": "read-only"})
    assert done.returncode == 0 and "::warning title=azeval::Could not comment (403)" in done.stdout
    assert "read-only" not in done.stdout + done.stderr


def test_no_input_is_spliced_into_a_script():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_a_comment_that_would_be_too_long_keeps_its_verdict_and_every_heading():
    plan, applied, verdict = "### Plan\n" + "é" * 29_000, "### Applied\nAll of it.", "### Verdict\n" + "x" * 59_000
    text = comment_text("evals", [plan, applied, verdict], "footer")
    assert len(text.encode()) < 65_536
    assert text.index(verdict) < text.index(applied) < text.index("### Plan")


def test_the_cache_key_follows_what_is_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setattr(install, "SOURCE", tmp_path)
    (tmp_path / "reconciler" / "__pycache__").mkdir(parents=True)
    (tmp_path / "pyproject.toml").touch()
    keys = []
    for name in ("constraints.txt", "reconciler/a.py", "reconciler/__pycache__/a.pyc", "README.md"):
        (tmp_path / name).write_text("text")
        keys.append(install.cache_key())
    assert keys[0] != keys[1] == keys[2] == keys[3]
