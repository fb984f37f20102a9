"""`monitor status`: silence is never a pass."""

from xml.etree import ElementTree

import pytest

from tests.providers.local.rule_unknowns import SWITCHES
from tests.support.monitors import BAD, GOOD, HOUR, MONITORS, editing_rules, editing_runs, polite, their_rule
from tests.support.unknowns import editing

GATE = ("--fail-on", "any-failure")


@pytest.fixture
def watching(desk, service):
    """`traffic` has run twice."""
    project = desk("traffic")
    project.apply()
    service.advance(1.5 * HOUR)
    return project


def health(project, *arguments):
    """Of a monitor that must not pass, with or without a gate."""
    project.status(*arguments, code=1)
    document = project.json("monitor", "status", *arguments, *GATE, code=1)
    assert (document["gate"], document["error"]["code"]) == ("unjudged", "monitor_not_grading")
    return document["monitors"][0]["health"]


def test_each_sort_is_gated_over_its_runs_in_the_window(desk, service):
    project = desk(*MONITORS)
    project.settings["evals"] = {"live": {"fail_on": ["pass-rate=0.9", "regression"]}}
    project.save().apply()
    service.advance(14.5 * HOUR)
    found = project.status()
    assert {name: each["gate"] for name, each in found.items()} == {
        "nightly": "none",
        "traffic": "passed",
        "sampled": "none",
    }
    assert "not gated on `regression`" in found["traffic"]["notes"][0]
    project.chats([GOOD, BAD])
    service.advance(HOUR)
    (results,) = project.status("traffic", code=2)["traffic"]["results"]
    assert (results["figures"]["counts"]["passed"], results["figures"]["counts"]["failed"]) == (4, 1)
    (results,) = project.status("sampled", *GATE, code=2)["sampled"]["results"]
    assert (len(results["run_ids"]), results["agent_versions"]) == (2, ["1"])
    for output in ("text", "markdown"):
        assert BAD["query"] in project.run("monitor", "status", "traffic", "-o", output, code=2).out
    project.status("traffic", "--no-gate")


def test_junit_has_the_same_verdict(desk, service):
    project = desk("traffic", "nightly")

    def problems(*flags, code):
        project.run("monitor", "status", *flags, "--junit", "out.xml", code=code)
        cases = ElementTree.parse(project.path / "out.xml").iter("testcase")
        return {(case.get("classname"), case.get("name")): [child.tag for child in case] for case in cases}

    assert problems("traffic", code=1) == {("traffic.gates", "grading"): ["error"]}
    project.monitors["nightly"]["enabled"] = False
    project.save().apply()
    project.chats([GOOD, BAD])
    service.advance(1.5 * HOUR)
    assert problems(*GATE, code=2) == {
        ("traffic.gates", "grading"): [],
        ("traffic.gates", "any-failure"): ["failure"],
        ("nightly.gates", "grading"): ["skipped"],
    }
    assert problems("nightly", code=1) == {("nightly.gates", "grading"): ["error"]}


def test_failures_before_a_new_revision_still_count(watching, service):
    watching.chats([BAD])
    service.advance(HOUR)
    watching.status(*GATE, code=2)
    watching.chats([GOOD])
    watching.evals["live"]["evaluators"].append(polite("Yes", name="helpful"))
    watching.save().apply()
    service.advance(HOUR)
    results = watching.status(*GATE, "--fail-on", "helpful.pass-rate=1", code=2)["traffic"]["results"]
    assert [(each["revision"], [gate["held"] for gate in each["gates"]]) for each in results] == [
        (2, [True, True]),
        (1, [False]),
    ]
    watching.status(*GATE, "--since", "1h")


def test_a_run_that_a_person_started_is_not_the_monitors(desk):
    project = desk("nightly")
    project.apply()
    project.run("run", "start", "--eval", "stored")
    found = health(project)
    assert (found["state"], "next is due at 2027-03-02 02:00 UTC" in found["detail"]) == ("waiting", True)


def test_a_monitor_that_is_off_or_never_applied_is_no_pass(desk, service):
    project = desk("traffic", "nightly")
    assert health(project)["state"] == "not_applied"
    project.monitors["nightly"]["enabled"] = False
    project.save().apply()
    service.advance(HOUR / 2)
    assert project.status(*GATE)["nightly"]["health"]["state"] == "off"
    assert health(project, "nightly")["state"] == "off"


def test_a_job_without_the_variable_still_judges_what_is_on(watching):
    watching.monitors["traffic"]["enabled"] = False
    assert "on in the project" in watching.save().status(*GATE)["traffic"]["notes"][0]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"enabled": False}, "disabled in the project"),
        ({"enabled": False, "error": {"code": "Quota", "message": None}}, "The service disabled it: Quota"),
        ({"provisioningStatus": "Failed"}, "could not provision"),
        ({"provisioningStatus": "Creating"}, "Creating"),
    ],
)
def test_earlier_results_do_not_excuse_a_rule_that_has_stopped(watching, service, fields, said):
    service.middleware.append(editing_rules(lambda rule: rule.update(fields)))
    found = health(watching)
    assert (found["state"], said in found["detail"]) == ("stopped", True)


def test_a_timer_that_was_due_and_started_nothing(watching, service):
    earlier = service.call("GET", f"/openai/v1/evals/{watching.eval_id('live')}/runs")
    service.advance(3 * HOUR)
    known = {run["id"] for run in earlier["data"]}
    service.middleware.append(editing_runs(lambda run: run["id"] in known or run.update(name="x", metadata={})))
    assert "It was due at 2027-03-01 15:00 UTC" in health(watching)["detail"]


def test_failed_runs_point_to_the_roles_of_the_project_identity(watching, service):
    newest = max(
        run["created_at"] for run in service.call("GET", f"/openai/v1/evals/{watching.eval_id('live')}/runs")["data"]
    )
    service.middleware.append(editing_runs(lambda run: run["created_at"] < newest or run.update(status="failed")))
    found = health(watching)
    assert (found["state"], "managed identity" in found["fix"]) == ("failing", True)


def test_runs_that_never_end_are_stuck(watching, service):
    watching.status()
    service.middleware.append(editing_runs(lambda run: run.update(status="in_progress")))
    assert health(watching)["state"] == "waiting"
    service.advance(3 * HOUR)
    assert "azeval run cancel evalrun_" in health(watching)["fix"]


def test_rows_without_a_verdict_are_not_grading(watching, service):
    def spoil(item):
        item["results"] = [{"name": "polite", "score": None, "sample": {"error": {"message": "No content."}}}]

    service.middleware.append(editing("/output_items$", spoil))
    assert "has no verdict on any row: " in health(watching)["detail"]


def test_a_quiet_hour_is_no_failure_and_a_quiet_window_is_no_pass(watching, service):
    watching.status()
    watching.chats([])
    service.advance(3 * HOUR)
    assert watching.status(*GATE)["traffic"]["runs"] == {"completed": 2, "failed": 0, "no_traces": 3, "running": 0}
    found = health(watching, "--since", "2h")
    assert (found["state"], "had traffic" in found["fix"]) == ("silent", True)


def test_no_response_is_no_pass(desk):
    project = desk("sampled")
    project.chats([])
    project.apply()
    assert "agent_reference" in health(project)["fix"]


@pytest.mark.parametrize("switch", ["timed_run_names_rule_in_properties", "timed_run_names_no_rule", None])
def test_runs_are_told_from_those_of_another_rule(watching, service, switch):
    service.middleware += [SWITCHES[switch]()] if switch else []
    assert watching.status()["traffic"]["runs"]["completed"] == 2
    their_rule(service, "theirs", watching.eval_id("live"))
    watching.edit_rule("theirs", lambda rule: rule["schedule"].pop("startTime"))
    service.advance(60)
    if switch == "timed_run_names_no_rule":
        assert "its own eval" in health(watching)["fix"]
    else:
        assert watching.status()["traffic"]["runs"]["completed"] == 2


def test_items_with_other_keys_are_judged_alike(desk, service):
    project = desk("traffic", "sampled")
    project.chats([GOOD, BAD])
    project.apply()
    service.advance(HOUR / 2)
    service.middleware.append(SWITCHES["production_items_other_keys"]())
    found = project.status(*GATE, code=2)
    assert [each["results"][0]["figures"]["pass_rate"] for each in found.values()] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["trafic"], "Did you mean `traffic`?"), (["--fail-on", "regression"], "no baseline"), (["--since", "1"], "unit")],
)
def test_wrong_arguments(desk, arguments, said):
    assert said in desk("traffic").run("monitor", "status", *arguments, code=1).text


def test_no_gate_passes_over_a_run_that_failed(watching, service):
    runs = service.call("GET", f"/openai/v1/evals/{watching.eval_id('live')}/runs")["data"]
    first = min(runs, key=lambda run: run["created_at"])["id"]
    service.middleware.append(editing_runs(lambda run: run["id"] != first or run.update(status="failed")))
    assert watching.status()["traffic"]["notes"] == ["The figures are incomplete: 1 run failed."]
    assert watching.json("monitor", "status", *GATE, code=1)["error"]["code"] == "gate_unjudged"
    watching.status(*GATE, "--since", "1h")


def test_a_response_that_could_not_be_graded_is_an_errored_row(desk, service):
    project = desk("sampled")
    project.chats([GOOD | {"query": f"Question {number}?"} for number in range(4)])
    project.apply()
    lost = project.status()["sampled"]["results"][0]["run_ids"][0]
    service.middleware.append(editing_runs(lambda run: run["id"] != lost or run.update(status="failed")))
    project.status("--fail-on", "error-rate=0.25", "--fail-on", "pass-rate=0.75")
    project.status("--fail-on", "error-rate=0.2", code=2)


def test_a_gate_on_an_evaluator_that_has_not_run_yet_is_no_pass(desk, service):
    project = desk("nightly")
    project.apply()
    service.advance(15 * HOUR)
    project.evals["stored"]["evaluators"].append(polite("never", name="safe"))
    project.settings["evals"] = {"stored": {"fail_on": ["polite.pass-rate=1", "safe.pass-rate=1"]}}
    project.save().apply()
    (results,) = project.status(code=1)["nightly"]["results"]
    assert [(gate["gate"], gate["unjudged"]) for gate in results["gates"]] == [
        ("safe.pass-rate=1", True),
        ("polite.pass-rate=1", False),
    ]
    project.settings["evals"]["stored"]["advisory"] = ["safe"]
    project.save().status()
    project.status("--fail-on", "typo.pass-rate=1", code=1)


def test_a_rule_that_still_runs_another_eval_is_no_pass(watching):
    watching.evals["other"] = watching.evals["live"] | {"evaluators": [polite("Yes")]}
    watching.monitors["traffic"]["eval"] = "other"
    found = health(watching.save())
    assert (found["state"], found["detail"]) == ("not_applied", "It runs `live`, and the files name `other`.")
