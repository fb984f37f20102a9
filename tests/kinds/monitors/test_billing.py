"""Billing stops when the files stop declaring it, whatever else is wrong."""

import pytest

from tests.support.folder import change_at
from tests.support.monitors import HOUR, MONITORS, polite, refusing


def switches(project):
    return {name: rule["enabled"] for name, rule in project.rules().items()}


def test_apply_switches_off_what_was_removed_or_renamed_and_prune_deletes_it(desk, service):
    project = desk(*MONITORS)
    project.apply()
    project.monitors = {"daily": MONITORS["nightly"]}
    assert ("monitor.traffic", "unapplied") in project.save().findings()
    project.run("plan", "--out", "plan.json")
    project.run("apply", "plan.json")
    assert switches(project) == {"daily": True, "nightly": False, "traffic": False, "sampled": False}
    assert (project.pending(), project.findings()) == ({}, [])
    runs = project.json("run", "list", "--eval", "live", "--monitors")["items"]
    service.advance(3 * HOUR)
    assert project.json("run", "list", "--eval", "live", "--monitors")["items"] == runs

    project.monitors["traffic"] = MONITORS["traffic"]
    project.save().apply("--prune")
    assert switches(project) == {"daily": True, "traffic": True}


@pytest.mark.parametrize("settings", ["", "monitors:\n"])
def test_a_file_that_was_cut_short_switches_nothing_off_and_fails(desk, settings):
    project = desk("nightly")
    project.write("azure.yaml", "name: desk\n")
    project.apply()
    project.write("evals/azeval.yaml", settings)
    assert "monitors: {}" in project.run("apply", "--auto-approve", code=1).err
    assert switches(project) == {"nightly": True}


def test_the_twin_that_a_renamed_owner_leaves_is_reported_until_it_is_taken_over(desk):
    project = desk("nightly")
    project.apply()
    old = project.rules()["nightly"]["id"]
    project.settings = {"owner": "counter"}
    project.save().apply()
    assert f"The rule `{old}` does the same for another owner" in project.run("plan").out
    project.settings["previous_owners"] = ["desk"]
    project.save().apply()
    assert project.service.call("GET", f"/evaluationrules/{old}")["enabled"] is False


def test_without_an_owner_only_a_rule_on_a_declared_eval_is_switched_off(desk):
    project = desk("nightly", "traffic")
    project.settings = {}
    project.save().apply()
    project.monitors = {}
    del project.evals["live"]
    assert "stays on and billed" in project.save().run("apply", "--auto-approve").out
    assert switches(project) == {"nightly": False, "traffic": True}
    project.apply("--target", "monitor.traffic")
    assert switches(project) == {"nightly": False, "traffic": False}


@pytest.mark.parametrize(
    ("flags", "code", "traffic"), [(["--target", "monitor.nightly"], 0, True), ([], 1, False), (["--prune"], 1, False)]
)
def test_a_conflict_does_not_keep_a_rule_on(desk, portal, flags, code, traffic):
    project = desk("nightly", "traffic")
    project.apply()
    portal.publish_rows("golden", "2.0", [{"query": "Theirs?", "response": "Yes."}])
    project.monitors = {"nightly": MONITORS["nightly"] | {"enabled": False}}
    project.evals["replies"]["evaluators"] = [polite("Please")]
    result = project.save().run("apply", "--auto-approve", *flags, code=code)
    assert switches(project) == {"nightly": False, "traffic": traffic}
    assert not code or "except to switch off" in result.err
    assert (len(portal.versions("dataset", "golden")), len(portal.evals("replies"))) == (2, 1)


def test_a_target_is_switched_off_while_the_other_lists_fail(desk, service):
    project = desk("nightly", "traffic")
    project.apply()
    project.monitors = {"nightly": MONITORS["nightly"] | {"enabled": False}}
    service.middleware.append(refusing(500, "datasets", "evaluators", "evals"))
    project.save().apply("--target", "monitor.nightly", "--target", "monitor.traffic")
    assert switches(project) == {"nightly": False, "traffic": False}


def test_a_failed_write_holds_up_a_prune_but_not_the_end_of_its_bill(desk, service):
    project = desk("traffic")
    project.apply()
    project.monitors = {}
    project.rows.pop()
    service.middleware.append(refusing(400, "datasets", method="POST"))
    assert "switched off" in change_at(project.save().apply("--prune", code=1), "monitor.traffic")["outcome"]["warning"]
    assert switches(project) == {"traffic": False}


def test_a_rule_that_stays_on_fails_the_apply(desk, service):
    project = desk("traffic")
    project.apply()
    project.monitors = {}
    service.middleware.append(refusing(200, "evaluationrules", method="PUT", body={}))
    assert "still on, and billed" in project.save().run("apply", "--auto-approve", code=1).out


def test_the_cost_line_says_that_a_continuous_monitor_grades_the_calls_of_evals(desk):
    calling = {"dataset": "golden", "target": {"type": "agent", "name": "clerk"}, "evaluators": [polite()]}
    project = desk("sampled")
    assert "calls that runs of" not in project.run("plan").out
    project.evals["gate"] = calling
    assert "an hour). That includes the calls that runs of `gate` make" in project.save().run("plan").out
    project.apply()
    project.evals["second"] = calling | {"evaluators": [polite("Please")]}
    assert "also grades the calls that runs of `second` make" in project.save().run("plan").out


@pytest.mark.parametrize(
    ("name", "text"),
    [("azure.eval.yaml", "evals: ["), ("golden.jsonl", "{"), ("azure.eval.yaml", "datasets: [{name: golden2}]")],
)
def test_errors_in_other_files_do_not_keep_a_bill_running(desk, name, text):
    project = desk("nightly", "traffic", "sampled")
    project.monitors["kept"] = {"eval": "live", "every": "2h"}
    project.save().apply()
    project.monitors["renamed"] = project.monitors.pop("kept") | {"id": project.rules()["kept"]["id"]}
    project.monitors["nightly"]["enabled"] = False
    del project.monitors["traffic"]
    project.save().write(f"evals/{name}", text)
    project.run("apply", code=1)
    project.run("apply", "--auto-approve", "--preview", "pr-1", code=1)
    assert all(switches(project).values())
    assert "monitor.traffic was switched off." in project.run("apply", "--auto-approve", code=1).err
    assert switches(project) == {"nightly": False, "traffic": False, "sampled": True, "kept": True}


def test_an_invalid_monitor_switches_nothing_off(desk):
    project = desk("nightly", "traffic")
    project.apply()
    project.monitors["nightly"]["traffic"] = project.monitors.pop("traffic")  # indented too far
    project.save().apply(code=1)
    assert all(switches(project).values())
