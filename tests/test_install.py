"""Installed outside the checkout, it runs the example. Its dependencies are those of the tests' own environment."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.folder import REPOSITORY

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel(folder):
    """Built from a copy, since setuptools leaves its work in the source folder."""
    copy = shutil.copytree(REPOSITORY, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, copy)
    return next(folder.glob("*.whl"))


def git_url(folder):
    git = ["git", "--git-dir", folder / "azeval.git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    run("git", "init", "--bare", folder / "azeval.git")
    for step in (["add", "."], ["commit", "--message", "The working tree"]):
        run(*git, "--work-tree", REPOSITORY, *step, cwd=REPOSITORY)
    return f"git+{(folder / 'azeval.git').as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_the_example(example, tmp_path, source):
    if source is git_url and not shutil.which("git"):
        pytest.skip("needs git")
    target = tmp_path / "installed"
    run(*PIP, "install", *OFFLINE, "--target", target, source(tmp_path))
    assert {path.name for path in target.iterdir() if path.suffix != ".dist-info"} == {"azeval", "bin"}
    options = {
        "cwd": example.path,
        "env": {**os.environ, "PYTHONPATH": str(target), "FOUNDRY_PROJECT_ENDPOINT": "local"},
    }
    assert str(target) in run(sys.executable, "-c", "import azeval.schemas; print(azeval.schemas.__file__)", **options)

    azeval = shutil.which("azeval", path=target / "bin")
    run(azeval, "create", **options)
    assert "No changes" in run(azeval, "plan", **options)
    if source is wheel:  # what needs files besides modules
        assert (
            json.loads(run(azeval, "run", "start", "--eval", "support-offline", "-o", "json", **options))["status"]
            == "completed"
        )
        run(azeval, "run", "report", "--eval", "support-offline", "--output-file", "report.html", **options)
