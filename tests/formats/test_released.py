"""What a release stored opens whole. Each `v*` folder was written by that release: add one, and never rewrite one.

It holds a project's files, its local project with runs whose pins have that format, a run's export, and a saved plan
for an edited rubric. From `v2` it also holds a preview and a monitor that was turned off.
"""

import shutil
from pathlib import Path

import pytest

SAMPLES = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def released(request, folder):
    shutil.copytree(request.param, folder.path, dirs_exist_ok=True)
    shutil.copytree(request.param / "local", folder.path / ".azeval" / "local")
    return folder


def test_stamps_still_match_and_the_saved_plan_applies(released):
    assert released.pending() == {"evaluator.tone": "new_version", "eval.manner": "new_version"}
    released.run("apply", "plan.json")
    assert released.json("drift", "--deep")["drift"] == []


def test_the_run_keeps_its_pins_and_its_export_is_a_baseline(released):
    run = released.json("run", "show", "--eval", "overlap")
    assert (run["pins"]["dataset_version"], run["pins"]["labels"], run["gate"]) == ("1.0", {"branch": "main"}, "passed")
    assert (run["summary"]["counts"]["passed"], run["summary"]["id_column"]) == (1, "key")
    released.run("run", "start", "--eval", "overlap", "--baseline", "run.json", "--fail-on", "regression")


@pytest.mark.parametrize("released", SAMPLES[1:], indirect=True, ids=lambda path: path.name)
def test_a_preview_and_a_monitor_are_still_known_as_ours(released):
    assert [(item["name"], item["objects"]) for item in released.json("preview", "list")["items"]] == [("pr-1", 3)]
    released.run("destroy", "--preview", "pr-1", "--auto-approve")
    assert released.json("preview", "list")["items"] == []
    released.write("evals/azeval.yaml", {"owner": "kiosk-team"})
    assert released.pending("--prune")["monitor.yearly"] == "delete"


def test_the_example_as_that_release_applied_it_plans_nothing(folder):
    applied = Path(__file__).parent / "applied-v1"
    shutil.copytree(applied, folder.path, dirs_exist_ok=True)
    shutil.copytree(applied / "local", folder.path / ".azeval" / "local")
    assert folder.pending() == folder.pending("--prune") == {}
    assert folder.json("drift", "--deep")["drift"] == []


def test_its_runs_are_the_baseline_of_the_default_gate(released):
    runs = released.json("run", "list", "--eval", "overlap")["items"]
    compared = released.json("run", "start", "--eval", "overlap", "--fail-on", "regression")["comparison"]
    assert [each["run_ids"][0] for each in (compared["baseline"], *compared["pooled"])] == [run["id"] for run in runs]
