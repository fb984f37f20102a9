"""Plan, apply and drift for monitors."""

import json

import pytest

from tests.providers.local.rule_unknowns import SWITCHES
from tests.support.folder import change_at
from tests.support.monitors import HOUR, MONITORS, editing_rules, polite, refusing, their_rule


def outcome(result, name):
    return change_at(result, f"monitor.{name}")["outcome"]


def runs_of(service, eval_id):
    return service.call("GET", f"/openai/v1/evals/{eval_id}/runs")["data"]


def test_the_plan_says_when_each_fires_and_what_is_billed(desk):
    project = desk(*MONITORS)
    project.monitors["oslo"] = {"eval": "stored", "cron": "30 8,20 * * 1-5", "time_zone": "Europe/Oslo"}
    plan = project.save().json("plan")
    notes = {name: " ".join(change_at(plan, f"monitor.{name}")["notes"]) for name in project.monitors}
    assert "Next run: 2027-03-02 02:00 UTC. Billed: up to 2 rows a day" in notes["nightly"]
    assert "Next run: 2027-03-01 19:30 UTC. Billed: up to 4 rows a day" in notes["oslo"]
    assert "starting right after this apply. Billed: up to 480 traces a day" in notes["traffic"]
    assert "up to 1,200 responses a day" in notes["sampled"]


def test_an_unchanged_monitor_is_never_written(desk):
    project = desk(*MONITORS, provisioning_ms=11_000, lag_ms=1500)
    project.apply()
    assert {rule.get("provisioningStatus", "Succeeded") for rule in project.rules().values()} == {"Succeeded"}
    project.monitors["nightly"] |= {"cron": "0  2 * * *", "time_zone": "utc"}
    project.monitors["traffic"]["every"] = "60m"
    project.evals["live"]["description"] = "Only a label."
    project.save().apply()
    assert len(project.puts()) == 3
    assert (project.pending(), project.findings()) == ({}, [])


def test_the_eval_of_a_continuous_monitor_has_no_inferred_mapping_and_is_not_run_by_hand(desk, service):
    project = desk("sampled")
    project.apply()
    remote = service.call("GET", f"/openai/v1/evals/{project.eval_id('replies')}")
    assert remote["data_source_config"]["scenario"] == "responses"
    assert not remote["testing_criteria"][0].get("data_mapping")
    assert "only a monitor runs it" in project.run("run", "start", "--eval", "replies", code=1).text


def test_a_new_revision_and_new_rows_repoint_it_with_one_write(desk):
    project = desk("nightly")
    project.apply()
    project.rows.pop()
    project.evals["stored"]["evaluators"] = [polite("Please")]
    result = project.save().apply()
    assert change_at(result, "monitor.nightly")["caused_by"] == ["eval.stored", "dataset.golden"]
    action = project.rules()["nightly"]["action"]
    assert action["evalId"] == change_at(result, "eval.stored")["after"]["id"]
    assert action["source"]["source"]["id"].endswith("/golden/versions/2.0")
    assert (len(project.puts()), project.pending()) == (2, {})


def test_versions_that_are_equal_as_numbers_are_different_versions(desk):
    project = desk("nightly")
    for version in ("1.1", "1.10"):
        project.datasets[0]["version"] = version
        project.rows.append({"id": version, "query": "Why?", "response": "Please."})
        project.save().apply()
    assert project.rules()["nightly"]["action"]["source"]["source"]["id"].endswith("/1.10")


def test_an_update_keeps_the_rhythm_and_starts_no_run(desk, service):
    project = desk("traffic")
    project.apply()
    service.advance(HOUR / 2)
    project.evals["live"]["evaluators"] = [polite("Please")]
    assert "Next run: 2027-03-01 13:00 UTC" in project.save().run("apply", "--auto-approve").out
    service.advance(HOUR / 4)
    assert runs_of(service, project.eval_id("live")) == []
    service.advance(HOUR / 2)
    assert len(runs_of(service, project.eval_id("live"))) == 1


def test_a_variable_turns_it_on_and_off(desk, monkeypatch):
    project = desk("traffic")
    project.monitors["traffic"]["enabled"] = "${WATCH:-false}"
    project.save().apply()
    assert (project.rules(), project.findings()) == ({}, [])
    monkeypatch.setenv("WATCH", "true")
    project.apply()
    assert project.rules()["traffic"]["enabled"] is True
    monkeypatch.delenv("WATCH")
    project.apply()
    assert (project.rules()["traffic"]["enabled"], project.pending()) == (False, {})


def test_the_agent_version_of_the_eval_is_pinned_and_unpinned(desk):
    project = desk("nightly", "traffic")
    project.evals["stored"]["target"] = {"name": "clerk"}
    project.settings["evals"] = {name: {"agent_version": "3"} for name in ("stored", "live")}
    project.save().apply()
    rules = project.rules()
    assert rules["nightly"]["action"]["source"]["target"]["version"] == "3"
    assert rules["traffic"]["action"]["source"]["agent_id"] == "clerk:3"
    del project.settings["evals"]
    assert project.save().pending() == {"monitor.nightly": "update", "monitor.traffic": "update"}


def test_a_dataset_that_is_only_named_is_followed(desk, portal):
    project = desk("nightly")
    project.datasets, project.evals["stored"]["target"] = [{"name": "golden"}], {"name": "clerk"}
    portal.publish_rows("golden", "1.0", [{"Query": "Hello?"}])
    project.save().apply()
    assert "{{item.Query}}" in json.dumps(project.rules()["nightly"])
    assert project.pending() == {}
    portal.publish_rows("golden", "2.0", [{"Query": "Goodbye?"}])
    assert project.pending() == {"monitor.nightly": "update"}


@pytest.mark.parametrize("kind", ["hosted", "external"])
def test_responses_are_watched_only_for_prompt_agents(desk, kind):
    project = desk("traffic", "sampled")
    project.local(agent_kinds={"clerk": kind})
    assert f"`clerk` is {kind}" in project.run("plan", code=1).text
    del project.monitors["sampled"]
    project.save().apply()


@pytest.mark.parametrize(
    ("edit", "path"),
    [
        (lambda rule: rule.update(enabled=False), "enabled"),
        (lambda rule: rule["schedule"].update(interval=2), "every"),
        (lambda rule: rule["schedule"].update(endTime="2027-04-01T00:00:00Z"), "end_time"),
        (lambda rule: rule["action"]["source"].update(max_traces=900), "max_traces"),
    ],
)
def test_an_edit_in_the_portal_is_drift_and_apply_undoes_it(desk, edit, path):
    project = desk("traffic")
    project.apply()
    project.edit_rule("traffic", edit)
    (finding,) = project.json("drift", code=2)["drift"]
    assert (finding["finding"], [item["path"] for item in finding["diff"]]) == ("content_changed", [path])
    project.apply()
    assert project.findings() == []


def test_a_rule_that_the_service_disabled_is_reported_with_its_error(desk, service):
    project = desk("traffic")
    project.apply()
    error = {"code": "QuotaExceeded", "message": "Too many runs."}
    service.middleware.append(editing_rules(lambda rule: rule.update(enabled=False, error=error)))
    assert project.findings() == [("monitor.traffic", "rule_failed")]
    assert "QuotaExceeded: Too many runs." in outcome(project.apply(code=1), "traffic")["error"]


def test_a_saved_plan_is_refused_after_either_side_changes(desk):
    project = desk("traffic")
    project.apply()
    project.monitors["traffic"]["every"] = "2h"
    project.save().run("plan", "--out", "plan.json")
    project.evals["live"]["source"]["maxTraces"] = 900
    assert project.save().json("apply", "plan.json", code=1)["error"]["code"] == "plan_files_changed"
    project.evals["live"]["source"]["maxTraces"] = 20
    project.save().edit_rule("traffic", lambda rule: rule.update(enabled=False))
    assert project.json("apply", "plan.json", code=1)["error"]["code"] == "plan_remote_changed"
    project.run("plan", "--out", "plan.json")
    for _ in range(2):
        project.run("apply", "plan.json")
    assert (project.rules()["traffic"]["schedule"]["interval"], len(project.puts())) == (2, 2)


def test_a_scripted_rule_is_taken_over_by_its_id_at_its_first_change(desk, service):
    project = desk()
    project.apply()
    their_rule(service, "Theirs", project.eval_id("stored"), "1.0")
    project.edit_rule("Theirs", lambda rule: rule.update(description="Ask the front desk.", displayName="Theirs"))
    project.monitors["watch"] = {"eval": "stored", "every": "6h", "id": "Theirs"}
    assert [item["notice"] for item in project.save().apply()["notices"]] == ["unstamped"]
    assert project.puts() == []
    project.rows.pop()
    project.save().apply()
    assert project.rules()["Theirs"]["description"].splitlines()[1] == "Ask the front desk."
    assert project.json("plan")["notices"] == []


def test_another_owners_rule_is_written_over_only_on_request(desk):
    project = desk("traffic")
    project.apply()
    project.settings["owner"] = "other"
    project.evals = {"live": project.evals["live"]}
    project.monitors["traffic"]["id"] = project.rules()["traffic"]["id"]
    project.datasets = []
    assert project.save().apply(code=1)["error"]["code"] == "conflict"
    project.apply("--overwrite-drift")
    assert project.pending() == {}


def test_a_new_owner_keeps_the_rule(desk):
    project = desk("nightly")
    project.apply()
    before = project.rules()["nightly"]["id"]
    project.settings = {"owner": "counter", "previous_owners": ["desk"]}
    project.save().apply()
    project.settings = {"owner": "counter"}
    assert project.save().pending() == {}
    assert [rule["id"] for rule in project.rules().values()] == [before]


def test_ids_are_safe_and_distinct_whatever_the_names(desk):
    project = desk()
    project.settings["owner"] = "Østre Kontor: " + "x" * 200
    project.monitors = dict.fromkeys(("a_b", "a-b", "A-B", "_", "n" * 32), MONITORS["nightly"])
    project.save().apply()
    rules = project.rules().values()
    assert len({rule["id"] for rule in rules if rule["id"] == rule["id"].lower()}) == 5
    assert max(len(rule["description"]) for rule in rules) <= 63


def test_a_value_that_the_service_adjusts_is_a_warning_once_and_never_drift(desk, service):
    project = desk("traffic")
    service.middleware.append(editing_rules(lambda rule: rule["action"]["source"].update(max_traces=10)))
    assert "`max_traces`" in outcome(project.apply(), "traffic")["warning"]
    assert (project.pending(), project.findings()) == ({}, [])
    project.evals["live"]["evaluators"] = [polite("Please")]
    project.save().apply()
    assert (len(project.puts()), project.pending()) == (3, {})


def test_a_level_that_the_service_drops_is_an_error(desk, service):
    project = desk("traffic")
    judged = {"evaluator": "builtin.coherence", "initializationParameters": {"model": "judge"}}
    project.evals["live"] |= {"evaluationLevel": "conversation", "evaluators": [judged]}
    service.middleware.append(editing_rules(lambda rule: rule["action"].pop("evaluation_level")))
    assert "`level` is `turn`, not `conversation`" in outcome(project.save().apply(code=1), "traffic")["error"]


def test_a_write_that_changes_nothing_fails_and_names_the_field(desk, service):
    project = desk("nightly")
    project.apply()
    service.middleware.append(SWITCHES["put_changes_nothing"]())
    project.monitors["nightly"]["cron"] = "0 3 * * *"
    assert "`cron` is `0 2 * * *`, not `0 3 * * *`" in outcome(project.save().apply(code=1), "nightly")["error"]
    project.monitors["nightly"]["id"] = "nightly-2"
    project.save().apply("--prune")
    assert [(rule["id"], rule["schedule"]["expression"]) for rule in project.rules().values()] == [
        ("nightly-2", "0 3 * * *")
    ]


def test_an_id_that_never_leaves_creating_ends_with_a_way_out(desk, service):
    project = desk("nightly")
    service.middleware.append(SWITCHES["deleted_id_stays_creating"]())
    project.apply()
    project.run("destroy", "--auto-approve")
    for _ in range(2):
        failed = outcome(project.apply(code=1), "nightly")
        assert "Creating" in failed["error"]
        assert "a new `id:`" in failed["suggestion"]
    project.monitors["nightly"]["id"] = "nightly-2"
    project.save().apply()


def test_a_refused_second_timer_names_the_first(desk, service):
    project = desk("nightly")
    service.middleware.append(SWITCHES["one_schedule_per_project"]())
    project.apply()
    project.monitors = {"traffic": MONITORS["traffic"]}
    assert project.rules()["nightly"]["id"] in outcome(project.save().apply("--prune", code=1), "traffic")["suggestion"]
    project.apply("--prune", "--target", "monitor.nightly")
    project.apply()


def test_a_refused_write_points_to_the_roles_of_the_project_identity(desk, service):
    service.middleware.append(refusing(403, "evaluationrules", method="PUT"))
    assert "managed identity" in outcome(desk("sampled").apply(code=1), "sampled")["suggestion"]


def test_without_its_description_a_rule_converges_and_is_never_deleted(desk, service):
    project = desk("nightly")
    service.middleware.append(SWITCHES["description_and_tags_lost"]())
    assert "does not return the stamp" in outcome(project.apply(), "nightly")["warning"]
    project.rows.pop()
    project.save().apply()
    assert (project.pending(), len(project.puts())) == ({}, 2)
    project.monitors = {}
    assert "it has no stamp" in project.save().run("apply", "--prune", "--auto-approve").out
    assert project.rules()["nightly"]["enabled"] is False


def test_a_preview_leaves_monitors_alone(desk):
    project = desk(*MONITORS)
    project.apply()
    before = project.rules()
    project.rows.pop()
    project.save().apply("--preview", "7")
    project.run("destroy", "--preview", "7", "--auto-approve")
    assert project.rules() == before


def test_a_conflict_that_is_not_with_our_own_write_is_shown(desk, service):
    body = {"error": {"message": "The agent has a rule already."}}
    service.middleware.append(refusing(409, "evaluationrules", method="PUT", body=body))
    assert "The agent has a rule already." in outcome(desk("sampled").apply(code=1), "sampled")["error"]


def test_a_saved_plan_does_not_follow_a_named_dataset_past_the_version_that_it_saw(desk, portal):
    project = desk("nightly")
    project.datasets = [{"name": "golden"}]
    portal.publish_rows("golden", "1.0", project.rows)
    project.save().run("plan", "--out", "plan.json")
    portal.publish_rows("golden", "2.0", project.rows[:1])
    assert project.json("apply", "plan.json", code=1)["error"]["code"] == "plan_remote_changed"
