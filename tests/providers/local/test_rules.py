"""Evaluation rules and schedules: their routes, and the runs that they start."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice
from pathlib import Path

import httpx
import pytest

from azeval.providers.local import timestamps, triggers
from azeval.providers.local.options import Options
from azeval.schemas.local import LocalSettings
from tests.providers.local.api import EVALS, F1, Api, criterion, eval_body, ok, refusal, rows_source, served, until
from tests.providers.local.rule_unknowns import SWITCHES
from tests.support.service import Service

RULE, SCHEDULE = "/evaluationrules/watch", "/schedules/watch"
HOURLY = {"type": "Recurrence", "interval": 1, "schedule": {"type": "Hourly"}}
TRACES = {"type": "azure_ai_traces", "agent_name": "bot"}
POLITE = criterion("builtin.regex_match", {"patterns": ["please"]}, response="item.response")
CHATS = [{"query": "Refund?", "response": "Yes, please wait."}, {"query": "Where is it?", "response": "No idea."}]


def cron(expression, **fields):
    return {"type": "Cron", "expression": expression} | fields


def timer(eval_id, source=TRACES, schedule=HOURLY, **fields):
    kind = "traceEvaluation" if "trace" in source["type"] else "datasetEvaluation"
    action = {"type": kind, "evalId": eval_id, "source": source}
    return {"enabled": True, "eventType": "timerTrigger", "schedule": schedule, "action": action} | fields


def continuous(eval_id, **action):
    action = {"type": "continuousEvaluation", "evalId": eval_id} | action
    return {"enabled": True, "eventType": "responseCompleted", "filter": {"agentName": "bot"}, "action": action}


def schedule(eval_id, source=TRACES, **fields):
    run = {"eval_id": eval_id, "name": "nightly", "metadata": {"k": "v"}, "data_source": source, "unknown": 1}
    return {
        "enabled": True,
        "trigger": HOURLY,
        "task": {"type": "Evaluation", "evalId": eval_id, "evalRun": run},
    } | fields


def new_eval(api, scenario="traces"):
    graded = POLITE if scenario == "traces" else POLITE | {"data_mapping": {}}
    return api.post(EVALS, eval_body(graded, data_source_config={"type": "azure_ai_source", "scenario": scenario}))[
        "id"
    ]


def runs_of(api, eval_id):
    return [api.finished(f"{EVALS}/{eval_id}/runs/{run['id']}") for run in api.paged(f"{EVALS}/{eval_id}/runs")]


@pytest.fixture
def write_chats(tmp_path):
    def write(chats):
        (tmp_path / "chats.jsonl").write_text("".join(json.dumps(chat) + "\n" for chat in chats))

    write(CHATS)
    return write


@pytest.fixture
def live(open_project, write_chats):
    return open_project({"conversations": "chats.jsonl"})


def test_a_timer_is_provisioned_and_cannot_be_changed_meanwhile(open_project, clock):
    api = open_project(provisioning_ms=11_000)
    body = timer(new_eval(api), schedule=HOURLY | {"timeZone": "UTC"}, enabled=False)
    created = api("PUT", RULE, body)
    assert (created.status_code, created.json()["provisioningStatus"]) == (201, "Creating")
    assert [api("PUT", RULE, body).status_code, api("DELETE", RULE).status_code] == [409, 409]
    assert api.get(SCHEDULE)["systemData"] == {"createdAt": "", "modifiedAt": ""}
    clock.now += 11
    rule = api.get(RULE)
    assert (rule["provisioningStatus"], rule["action"], rule["description"]) == ("Succeeded", body["action"], None)
    assert rule["schedule"] == HOURLY | {"timezone": "UTC", "startTime": "2026-09-21T14:13:50Z", "endTime": None}
    assert rule["systemData"] == {"createdAt": "09/21/2026 14:13:20", "modifiedAt": ""}
    updated = api("PUT", RULE, body)
    assert (updated.status_code, updated.json()["provisioningStatus"]) == (200, "Updating")
    clock.now += 11
    assert (api("DELETE", RULE).status_code, api.get(RULE)["provisioningStatus"]) == (204, "Deleting")
    clock.now += 11
    statuses = [api(*call).status_code for call in (("GET", RULE), ("DELETE", RULE), ("DELETE", SCHEDULE))]
    assert statuses == [404, 204, 404]


def test_rules_and_schedules_share_their_ids(open_project):
    api = open_project(page_size=1)
    eval_id = new_eval(api)
    assert api("PUT", SCHEDULE, schedule(eval_id), {"Foundry-Features": ""}).status_code == 403
    assert api("PUT", SCHEDULE, schedule(eval_id, tags={"a": "1"}, properties={"p": "1"})).status_code == 200
    echo = ok(api("PUT", SCHEDULE, schedule(eval_id, {"type": "azure_ai_traces_preview", "agent_name": "bot"})))
    run = echo["task"]["evalRun"]
    assert (echo["tags"], echo["properties"]["p"], run["id"], run["metadata"]) == ({}, "1", "", {"k": "v"})
    assert "unknown" not in run
    assert "must be one of" in refusal(api("PUT", RULE, api.get(RULE)))
    ok(api("PUT", "/schedules/red", schedule(eval_id, {"type": "azure_ai_red_team"})))
    ok(api("PUT", "/evaluationrules/each", continuous(eval_id) | {"enabled": False}))

    def listed(path, **query):
        return sorted(each["id"] for each in api.linked(path, **query))

    assert (listed("/evaluationrules"), listed("/schedules")) == (["each", "watch"], ["red", "watch"])
    assert listed("/evaluationrules", agentName="bot", enabled="true") == ["watch"]
    assert listed("/evaluationrules", actionType="continuousEvaluation") == ["each"]
    assert listed("/evaluationrules", agentName="other") == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda _: timer("eval_gone"), "was not found"),
        (lambda each: timer(each, schedule=None), "needs a 'schedule'"),
        (lambda each: continuous(each) | {"schedule": HOURLY}, "no other rule takes one"),
        (lambda each: continuous(each) | {"filter": {}}, "Filter.AgentName is required"),
        (lambda each: continuous(each) | {"filter": {"agentName": "boxed"}}, "not supported for evaluation rules"),
        (lambda each: continuous(each, samplingRate=0), "The request field is required"),
        (lambda each: timer(each, TRACES | {"agent_id": "bot:1"}), "exactly one"),
        (lambda each: timer(each, TRACES | {"trace_ids": ["a"]}), "trace_ids"),
        (lambda each: timer(each, {"type": "jsonl"}), "The request field is required"),
        (lambda each: timer(each, schedule=cron("0 0 2 * * *")), "five fields"),
        (lambda each: timer(each, schedule=cron("61 * * * *")), "not valid"),
        (lambda each: timer(each, schedule=cron("0 * * * *", timeZone="../Nowhere")), "time zone"),
        (lambda each: timer(each, schedule=cron("0 * * * *", startTime="9999-12-31T23:59:59Z")), "RFC 3339"),
        (lambda each: timer(each, schedule={"type": "OneTime", "triggerAt": "2027-01-01T00:00:00Z"}), "ScheduledTime"),
    ],
)
def test_bad_rules_are_refused(open_project, make, message):
    api = open_project({"agent_kinds": {"boxed": "hosted"}})
    assert message in refusal(api("PUT", RULE, make(new_eval(api))))
    assert api.linked("/evaluationrules") == []


def test_a_rule_on_messages_needs_a_level_and_an_id_has_limits(api):
    whole = criterion("builtin.coherence", {"deployment_name": "judge"}, messages="item.messages")
    body = timer(api.post(EVALS, eval_body(whole))["id"])
    assert "evaluation_level" in refusal(api("PUT", RULE, body))
    body["action"]["evaluation_level"] = "conversation"
    assert ok(api("PUT", RULE, body))["action"] == body["action"]
    assert "1 to 40" in refusal(api("PUT", f"/evaluationrules/{'a' * 41}", body))


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        (HOURLY | {"interval": 5}, "03-27T10:30 03-27T15:30 03-27T20:30"),
        (HOURLY | {"endTime": "2026-03-27T11:30:00Z"}, "03-27T10:30 03-27T11:30"),
        (cron("0 9 * * *", timeZone="Europe/Oslo"), "03-28T08:00 03-29T07:00 03-30T07:00"),
        (
            HOURLY | {"interval": 2, "schedule": {"type": "Daily", "hours": [9, 12]}},
            "03-27T12:00 03-29T09:00 03-29T12:00",
        ),
        (HOURLY | {"schedule": {"type": "Daily"}}, "03-28T10:00 03-29T10:00 03-30T10:00"),
        (
            HOURLY | {"interval": 2, "schedule": {"type": "Weekly", "daysOfWeek": ["Monday", "Sunday"]}},
            "03-29T10:30 04-06T10:30 04-12T10:30",
        ),
        (HOURLY | {"schedule": {"type": "Monthly", "daysOfMonth": [31]}}, "03-31T10:30 05-31T10:30 07-31T10:30"),
        (HOURLY | {"interval": 12, "schedule": {"type": "Monthly", "daysOfMonth": [1]}, "endTime": "2027-01-01"}, ""),
    ],
)
def test_when_a_trigger_fires(trigger, expected):
    start = "2026-03-27T10:30:00Z"  # A Friday, two days before Europe's clocks change.
    now = datetime.fromisoformat(start).timestamp()
    times = islice(triggers.times(triggers.accept(trigger | {"startTime": start}, now), now), 3)
    assert [timestamps.formatted(time, "%m-%dT%H:%M") for time in times] == expected.split()


def test_an_hourly_rule_fires_after_each_write_and_reads_its_own_hour(live, clock, write_chats):
    def at(minutes):
        return {"time": timestamps.rfc3339(clock.now + minutes * 60)}

    write_chats([CHATS[0] | at(-70), CHATS[0] | at(-30), CHATS[1] | at(30), CHATS[1] | at(-30) | {"agent_name": "x"}])
    eval_id = new_eval(live)
    ok(live("PUT", RULE, timer(eval_id, displayName="Traffic")))
    assert runs_of(live, eval_id) == []
    clock.now += 30 + 3600
    first, second = runs_of(live, eval_id)
    assert (first["name"], first["metadata"]) == ("Traffic - Scheduled Run [watch]", {"trigger_type": "scheduled"})
    assert [(run["result_counts"]["total"], run["result_counts"]["passed"]) for run in (first, second)] == [
        (1, 1),
        (1, 0),
    ]
    assert second["created_at"] - first["created_at"] == 3600
    fired = live.linked(f"{SCHEDULE}/runs")
    assert {each["properties"]["eval_run_id"] for each in fired} == {first["id"], second["id"]}
    assert live.get(f"{SCHEDULE}/runs/{fired[0]['id']}") == fired[0]

    ok(live("PUT", RULE, timer(eval_id, {"type": "azure_ai_traces", "agent_id": "bot"})))
    clock.now += 30
    assert runs_of(live, eval_id)[2]["error"]["message"].startswith("No trace data found")
    ok(live("PUT", RULE, timer(eval_id, schedule=HOURLY | {"startTime": at(10)["time"]})))
    clock.now += 599
    assert len(runs_of(live, eval_id)) == 3
    ok(live("PUT", RULE, timer(eval_id, enabled=False)))
    clock.now += 7200
    assert len(runs_of(live, eval_id)) == 3


def test_a_project_that_was_closed_makes_up_three_firings_once(open_project, clock):
    api = open_project()
    dataset, eval_id = api.upload([{"response": "yes", "truth": "yes"}]), api.post(EVALS, eval_body(F1))["id"]
    ok(api("PUT", RULE, timer(eval_id, rows_source(dataset["id"]), cron("* * * * *"))))
    clock.now += 365 * 86_400
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda opened: opened.get(RULE), [open_project() for _ in range(4)]))
    runs = runs_of(api, eval_id)
    assert [(int(clock.now - run["created_at"]), run["result_counts"]["passed"]) for run in runs] == [
        (140, 1),
        (80, 1),
        (20, 1),
    ]

    api("DELETE", "/datasets/golden/versions/1.0")
    clock.now += 60
    assert "not the id of a dataset" in runs_of(api, eval_id)[-1]["error"]["message"]
    api("DELETE", f"{EVALS}/{eval_id}")
    clock.now += 60
    assert (api.get(RULE)["enabled"], api.get(RULE)["error"]["code"]) == (False, "NotFound")


def test_a_timed_run_that_cannot_start_fails_with_the_fix(api, clock):
    eval_id = new_eval(api)
    ok(api("PUT", SCHEDULE, schedule(eval_id)))
    clock.now += 30
    (run,) = runs_of(api, eval_id)
    assert (run["status"], run["metadata"]["k"]) == ("failed", "v")
    assert "local: {conversations:" in run["error"]["message"]


def test_a_continuous_rule_grades_each_response_once(live, write_chats, tmp_path, clock):
    eval_id = new_eval(live, "responses")
    assert "provisioningStatus" not in ok(live("PUT", RULE, continuous(eval_id, maxHourlyRuns=3)))
    assert [run["result_counts"]["passed"] for run in runs_of(live, eval_id)] == [1, 0]
    old = CHATS[0] | {"time": "2020-01-01T00:00:00Z"}
    write_chats([old, CHATS[1] | {"id": 7, "response_id": "resp_new"}, *CHATS, CHATS[0] | {"id": "over-the-cap"}])
    *_, run = runs = runs_of(live, eval_id)
    assert (len(runs), run["name"]) == (3, "Continuous Eval Run - resp_new (Rule: watch)")
    assert (run["id"][:18], run["properties"]["evaluation_rule_id"]) == ("continuousevalrun_", "watch")
    clock.now += 3600
    (tmp_path / "chats.jsonl").write_text("{")
    assert "chats.jsonl:1: The line is not valid JSON" in runs_of(live, eval_id)[3]["error"]["message"]
    live("DELETE", RULE)
    assert len(runs_of(live, eval_id)) == 4


def test_the_sampling_rate_is_a_percentage(live, write_chats):
    write_chats([CHATS[0] | {"id": number} for number in range(1000)])
    eval_id = new_eval(live, "responses")
    ok(live("PUT", RULE, continuous(eval_id, samplingRate=1.0)))
    assert 3 <= len(runs_of(live, eval_id)) <= 20


def test_a_rule_that_breaks_the_scheduler_is_disabled_and_the_project_goes_on(api, clock, monkeypatch):
    eval_id = new_eval(api)
    ok(api("PUT", RULE, timer(eval_id)))
    monkeypatch.setattr(triggers, "period", lambda *_: 1 / 0)
    clock.now += 30
    assert (api.get(RULE)["enabled"], api.get(RULE)["error"]["message"]) == (False, "division by zero")
    assert (runs_of(api, eval_id), api("DELETE", RULE).status_code) == ([], 204)


def test_a_served_project_fires_with_no_request(folder, agent):
    with served(folder, {"agent": agent.url}) as (_, endpoint):
        api = Api(endpoint)
        eval_id = api.post(EVALS, eval_body(F1))["id"]
        source = rows_source([{"query": "Hi"}], {"type": "azure_ai_agent", "name": "bot"})
        start = timestamps.rfc3339(int(datetime.now().timestamp()) + 3)
        ok(api("PUT", RULE, timer(eval_id, source, HOURLY | {"startTime": start})))
        assert until(lambda: agent.requests)[0].text == "Hi"


def test_a_folder_from_before_rules_takes_them(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "formats/v1/local", tmp_path / "old")
    api = Api.embedded(folder, Options())
    ok(api("PUT", RULE, timer(api.paged(EVALS)[0]["id"], enabled=False)))
    assert api.get(RULE)["provisioningStatus"] == "Succeeded"


class TestSwitches:
    @pytest.fixture
    def switched(self, tmp_path, write_chats):
        def open_with(name):
            settings = LocalSettings(conversations="chats.jsonl")
            service = Service(tmp_path / "service", settings=settings, settings_folder=tmp_path)
            service.middleware.append(SWITCHES[name]())
            api = Api(service.endpoint, httpx.MockTransport(service.handle_request))
            body = timer(new_eval(api), description="x" * 100)
            ok(api("PUT", RULE, body))
            return api, body, service

        return open_with

    def test_put_changes_nothing(self, switched):
        api, body, _ = switched("put_changes_nothing")
        assert (ok(api("PUT", RULE, body | {"enabled": False}))["enabled"], api.get(RULE)["enabled"]) == (False, True)

    def test_deleted_id_stays_creating(self, switched):
        api, body, service = switched("deleted_id_stays_creating")
        api("DELETE", RULE)
        ok(api("PUT", RULE, body))
        service.advance(7200)
        assert (api.linked("/schedules")[0]["provisioningStatus"], api("DELETE", RULE).status_code) == ("Creating", 409)
        assert runs_of(api, body["action"]["evalId"]) == []

    def test_one_schedule_per_project(self, switched):
        api, body, _ = switched("one_schedule_per_project")
        second = api("PUT", "/evaluationrules/second", body)
        assert (second.status_code, second.content, api("PUT", RULE, body).status_code) == (400, b"", 200)

    @pytest.mark.parametrize(("name", "kept"), [("description_and_tags_lost", None), ("description_cut", "x" * 64)])
    def test_descriptions(self, switched, name, kept):
        assert switched(name)[0].linked("/evaluationrules")[0]["description"] == kept

    def test_timer_echo_rewritten(self, switched):
        rule = switched("timer_echo_rewritten")[0].get(RULE)
        assert (rule["action"]["source"]["type"], rule["filter"]) == ("azure_ai_traces_preview", {"agentName": "bot"})

    def test_trace_rules_hourly_only(self, switched):
        api, body, _ = switched("trace_rules_hourly_only")
        assert "hourly" in refusal(api("PUT", RULE, body | {"schedule": cron("0 * * * *")}))

    @pytest.mark.parametrize(
        ("name", "named"), [("timed_run_names_rule_in_properties", "watch"), ("timed_run_names_no_rule", None)]
    )
    def test_timed_runs(self, switched, name, named):
        api, body, service = switched(name)
        service.advance(30)
        (run,) = runs_of(api, body["action"]["evalId"])
        assert ("[watch]" in run["name"], run["properties"].get("evaluation_rule_id")) == (False, named)

    def test_production_items_other_keys(self, switched):
        api, body, service = switched("production_items_other_keys")
        service.advance(30)
        (run,) = runs_of(api, body["action"]["evalId"])
        row = api.paged(f"{EVALS}/{run['eval_id']}/runs/{run['id']}/output_items")[0]["datasource_item"]
        assert (list(row), row["query"][1]["content"][0]["text"]) == (["query", "response"], "Refund?")
