"""The life of a run: what is refused, what is counted, and how it ends."""

import json
import os
import signal
import threading

import pytest

from azeval.providers.local.grading import library
from tests.providers.local.api import EVALS, F1, Api, criterion, fix, ok, refusal, rows_source, served, until
from tests.providers.local.quirks import score_and_verdict_apart

AGENT = {"type": "azure_ai_agent", "name": "bot"}
MODEL = {"type": "azure_ai_model", "model": "chat"}
ROW = {"query": "Hi", "response": "yes", "truth": "yes"}
JUDGE = {"deployment_name": "judge"}
FLUENCY = criterion("builtin.fluency", JUDGE, response="item.response")


@pytest.fixture
def release(agent):
    """Makes the agent wait, on a row that asks it to, until this event is set."""
    event = threading.Event()
    agent.script = lambda request: "yes" if request.text != "wait" or event.wait() else ""
    yield event
    event.set()


def test_a_dataset_is_graded_counted_and_paged(api):
    rows = [ROW, ROW | {"response": "no"}, {"truth": "yes"}] * 10
    dataset = api.upload(rows)
    created = ok(api.request_run([F1], dataset["id"], name="ci", metadata={"pin": "1"}))
    assert (created["status"], created["result_counts"]["total"], created["metadata"]) == ("in_progress", 0, None)
    runs = f"{EVALS}/{created['eval_id']}/runs"
    path = f"{runs}/{created['id']}"
    run = api.finished(path)
    counts = {"passed": 10, "failed": 10, "errored": 10, "skipped": 0}
    assert (run["status"], run["metadata"], run["error"]) == ("completed", {"pin": "1", "trigger_type": "oneoff"}, None)
    assert run["result_counts"] == counts | {"total": 30}
    assert run["per_testing_criteria_results"] == [counts | {"testing_criteria": "f1_score"}]
    assert (api.paged(runs), api.paged(runs, status="failed")) == ([run], [])

    items = api.paged(f"{path}/output_items", limit=7)
    assert [item["datasource_item"] for item in items] == rows
    assert [item["results"][0]["passed"] for item in items[:3]] == [True, False, None]
    assert "{{item.response}}" in items[2]["results"][0]["sample"]["error"]["message"]
    assert api.paged(f"{path}/output_items", order="desc") == items[::-1]
    assert api.paged(f"{path}/output_items", status="failed", limit=4) == items[2::3]
    assert api.get(f"{path}/output_items/{items[4]['id']}") == items[4]

    assert api.post(path)["status"] == "completed"
    assert api.post(path, {})["result_counts"] is None
    assert [api("DELETE", path).status_code for _ in range(2)] == [200, 404]


@pytest.mark.parametrize(
    ("criteria", "rows", "target", "message"),
    [
        ([FLUENCY], [ROW], None, "local: {model: {endpoint:"),
        ([F1], [ROW], MODEL, "local: {model: {endpoint:"),
        ([F1], [ROW], AGENT, "local: {agent: http"),
        ([criterion("builtin.violence", query="item.query", response="item.response")], [ROW], None, "safety service"),
        ([F1 | {"evaluator_name": "builtin.bleu_score"}], [ROW], None, "on a Foundry project"),
        ([criterion("builtin.regex_match", {"patterns": ["("]}, response="item.response")], [ROW], None, "regular exp"),
        ([F1 | {"initialization_parameters": {"threshold": "high"}}], [ROW], None, "not a number"),
        ([F1], "golden", None, "not the id of a dataset"),
        ([F1], [], None, "1 to 100,000 rows"),
    ],
)
def test_what_cannot_be_graded_is_refused(api, criteria, rows, target, message):
    response = api.request_run(criteria, rows, target)
    assert message in f"{refusal(response)} {response.json()['error'].get('fix')}"


@pytest.mark.parametrize(("size", "status"), [(2_096_232, 201), (2_096_233, 413)])
def test_a_runs_request_has_a_limit(api, size, status):
    body = {"name": "", "data_source": rows_source([ROW])}
    body["name"] = "x" * (size - len(json.dumps(body, separators=(",", ":"))))
    assert api("POST", f"{api.new_eval()}/runs", body).status_code == status


def test_a_very_long_field_comes_back_cut(api):
    (item,) = api.run([F1], [ROW | {"kept": "k" * 900_000, "cut": "c" * 1_000_000}])[1]
    assert (len(item["datasource_item"]["kept"]), item["datasource_item"]["cut"]) == (900_000, "c" * 1000)


def test_a_source_that_cannot_be_read_is_refused(api):
    runs = f"{api.new_eval()}/runs"
    assert "simulated" in refusal(api("POST", runs, {"data_source": {"type": "azure_ai_user_conversation_simulation"}}))
    assert api.paged(runs) == []


def test_a_missing_key_or_extra_is_named(open_project, monkeypatch):
    api = open_project({"model": {"endpoint": "http://localhost:1/v1", "api_key_env": "JUDGE_KEY"}})
    monkeypatch.delenv("JUDGE_KEY", raising=False)
    assert "JUDGE_KEY, is not set" in refusal(api.request_run([FLUENCY], [ROW]))
    monkeypatch.setenv("JUDGE_KEY", "key")
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    assert 'pip install ".[judges]"' in fix(api.request_run([FLUENCY], [ROW]))


def test_a_malformed_dataset_or_an_unknown_agent_fails_the_run_and_not_the_request(open_project):
    api = open_project(agents=())
    malformed = api.finished(api.start([F1], api.upload(b'{"a": 1}\n\n{"a": NaN}\n')["id"]))
    assert (malformed["status"], malformed["error"]["message"][:7]) == ("failed", "Line 3 ")
    unknown = api.finished(api.start([F1], [ROW], AGENT))
    assert (unknown["status"], unknown["error"]["message"]) == ("failed", "Agent 'bot' was not found.")


def test_a_run_reports_progress_and_stops_when_cancelled(connected, release, folder):
    path = connected.start([F1], [ROW, *[ROW | {"query": "wait"}] * 3], AGENT)
    until(lambda: (connected.get(path)["result_counts"] or {}).get("passed"))
    assert connected.get(path)["status"] == "in_progress"
    assert connected("POST", f"{path}/cancel").status_code == 404
    assert connected.post(path)["status"] == "canceled"
    until(lambda: not any((folder / "work").iterdir()))
    assert connected.get(path)["result_counts"] == {"total": 4, "passed": 1, "failed": 0, "errored": 0, "skipped": 0}
    assert len(connected.paged(f"{path}/output_items")) == 1
    assert connected("DELETE", path.partition("/runs")[0]).json()["deleted"] is False
    assert connected("GET", path).status_code == 404


def test_runs_outlive_their_starter_and_one_whose_worker_died_reads_as_failed(api, folder, agent, release, tmp_path):
    source = "import os, pathlib\ndef grade(_, item): return pathlib.Path(item['file']).write_text(str(os.getppid()))"
    api.publish("pid", {"type": "code", "code_text": source})
    rows = [ROW | {"file": str(tmp_path / "pid")}, ROW | {"query": "wait"}]
    with served(folder, {"agent": agent.url}) as (process, endpoint):
        survivor, doomed = (Api(endpoint).start([each], rows, AGENT) for each in (F1, criterion("pid")))
        process.kill()
    until(lambda: (api.get(doomed)["result_counts"] or {}).get("passed"))
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
    assert "ended before it finished" in api.finished(doomed)["error"]["message"]
    release.set()
    assert api.finished(survivor)["result_counts"]["passed"] == 2


def test_the_users_folder_cannot_shadow_the_worker(api, tmp_path, monkeypatch):
    (tmp_path / "azeval").mkdir()
    (tmp_path / "azeval/__init__.py").write_text("raise SystemExit('the wrong package')")
    monkeypatch.chdir(tmp_path)
    assert api.run([F1], [ROW])[0]["result_counts"]["passed"] == 1


def test_a_run_needs_its_pinned_evaluator_version(connected):
    connected.publish()
    runs = connected.new_eval(criterion("tone", {"model": "judge"}, version="1", response="item.response")) + "/runs"
    connected.publish()
    connected("DELETE", "/evaluators/tone/versions/1")
    assert "EvaluatorNotFound" in refusal(connected("POST", runs, {"data_source": rows_source([ROW])}))


@pytest.mark.parametrize("as_dataset", [True, False])
def test_inline_rows_read_back_either_way(open_project, as_dataset):
    api = open_project(inline_rows_as_dataset=as_dataset)
    run, _ = api.run([F1], [ROW])
    source, datasets = run["data_source"]["source"], api.linked("/datasets")
    if as_dataset:
        assert source == {"type": "file_id", "id": datasets[0]["id"]}
        assert api.run([F1], source["id"])[1][0]["datasource_item"] == ROW
    else:
        assert (source["content"], datasets) == ([{"item": ROW}], [])


def test_a_run_is_judged_the_same_when_scores_and_verdicts_come_apart(applied, service):
    run_id = applied.json("run", "start", "--eval", "words")["id"]
    whole = applied.json("run", "show", run_id)["summary"]
    service.middleware.append(score_and_verdict_apart)
    assert applied.json("run", "show", run_id)["summary"] == whole
    assert whole["counts"]["failed"] == 3
