import json
import threading
from xml.etree import ElementTree

import pytest

from tests.providers.local.api import F1, fix, ok, refusal, until
from tests.support.scripted import Raw, cut_off

DATA, RUBRICS = "/data_generation_jobs", "/evaluator_generation_jobs"
SOURCES = [{"type": "prompt", "prompt": "Answers questions about a library."}]
RUBRIC_JOB = {"evaluator_name": "tone", "model": "gen", "sources": SOURCES}


def data_job(kind="simple_qna", samples=15, **fields):
    configuration = {"type": kind, "max_samples": samples, "model_options": {"model": "gen"}}
    return {
        "name": "golden",
        "scenario": "evaluation",
        "sources": SOURCES,
        "generation_configuration": configuration,
    } | fields


def with_a_good_one(name, description):
    return {"dimensions": [{"id": "brief", "description": "Is brief."}, {"id": name, "description": description}]}


def complete(api, route, body):
    return api.finished(f"{route}/{api.post(route, body)['id']}")


def test_a_data_job_publishes_the_next_version_as_a_container_once(connected, model):
    connected.upload(version="2.5")
    first, again = (connected("POST", DATA, data_job(samples=20), {"Operation-Id": "one"}) for _ in range(2))
    path = f"{DATA}/{ok(first)['id']}"
    link = f"{connected.endpoint}{path}?api-version=v1".replace(".invalid/", ".invalid:80/")
    assert first.headers["Operation-Location"] == again.headers["Location"] == link
    job = connected.finished(path)
    assert (job["status"], job["result"]["generated_samples"], len(model.requests)) == ("succeeded", 20, 2)
    assert (connected.paged(DATA), connected.paged(RUBRICS)) == ([job], [])

    dataset = connected.get("/datasets/golden/versions/3.0")
    assert dataset["id"] == job["result"]["outputs"][0]["id"]
    assert dataset["tags"] == {"data_generation_job_id": job["id"], "data_generation_type": "simple_qna"}
    container, sas = connected.read_address(version="3.0").split("?")
    assert (dataset["isSingleFile"], connected.http.get(f"{container}?{sas}").status_code) == (True, 409)
    listing = ElementTree.fromstring(connected.http.get(f"{container}?{sas}&restype=container&comp=list").content)
    assert [name.text for name in listing.iter("Name")] == ["_meta.json", "generated.jsonl"]
    last = connected.http.get(f"{container}/generated.jsonl?{sas}").text.splitlines()[-1]
    assert json.loads(last) == {"query": "Question 20", "ground_truth": "Answer 20"}
    assert connected.run([F1], dataset["id"])[0]["result_counts"]["total"] == 20

    assert connected("DELETE", path).status_code == 204
    assert [each["version"] for each in connected.linked("/datasets/golden/versions")] == ["2.5"]


def test_a_model_that_repeats_itself_or_writes_nothing_is_reported_truly(connected, model):
    model.script = {"rows": [{"test_case_description": "The same."}, "junk"]}
    result = complete(connected, DATA, data_job("simulation_seed"))["result"]
    assert result["generated_samples"] == 1
    assert result["outputs"][0]["tags"]["data_generation_type"] == "conversation_simulation"
    job = complete(connected, RUBRICS, RUBRIC_JOB)
    assert (job["status"], connected.linked("/evaluators")) == ("failed", [])
    assert "no usable rubric" in job["error"]["message"]


def test_bad_outputs_lose_no_rows_and_a_cut_one_makes_the_batches_smaller(connected, model):
    def rows(*numbers):
        return {"rows": [{"query": f"Question {n}", "ground_truth": "Yes."} for n in numbers]}

    copied = {"rows": [{"query": "What a user asks?", "ground_truth": "the right answer"}]}
    replies = [rows(1, 2), cut_off('{"rows": [{"query": "Qu'), copied, rows(3), "Sorry.", Raw(400), Raw(400)]
    model.script = lambda request: replies.pop(0)
    assert complete(connected, DATA, data_job())["result"]["generated_samples"] == 3
    assert [json.loads(request.text)["count"] for request in model.requests[:3]] == [15, 13, 5]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (with_a_good_one("short_snake_case", "Is kind."), "no usable rubric"),
        (with_a_good_one("kind", "What a good answer does."), "no usable rubric"),
        (with_a_good_one("id", "Is kind."), "no usable rubric"),
        (with_a_good_one("about_it", SOURCES[0]["prompt"]), "no usable rubric"),
        (with_a_good_one("short", "is brief"), "no usable rubric"),
        (cut_off('{"dimensions": ['), "cut off at 4,096 tokens"),
    ],
)
def test_a_rubric_that_repeats_the_prompt_or_is_cut_off_is_not_published(connected, model, reply, message):
    model.script = reply
    assert message in complete(connected, RUBRICS, RUBRIC_JOB)["error"]["message"]
    assert connected.linked("/evaluators") == connected.linked("/datasets") == []


def test_a_rubric_job_publishes_without_markers_and_its_evaluator_outlives_it(connected, model):
    connected.publish(metadata={"owner": "me"})
    connected.upload([{"query": "An example"}])
    job = complete(connected, RUBRICS, RUBRIC_JOB | {"sources": [*SOURCES, {"type": "dataset", "name": "golden"}]})
    assert connected("DELETE", f"{RUBRICS}/{job['id']}").status_code == 204
    evaluator = connected.get("/evaluators/tone/versions/2")
    assert (evaluator, evaluator["metadata"], evaluator["generation_job_id"]) == (job["result"], {}, job["id"])
    assert [each["weight"] for each in evaluator["definition"]["dimensions"]] == [8, 4]
    assert "An example" in model.requests[0].text
    assert connected.linked("/datasets/tone-provenance/versions")


def test_only_the_right_request_cancels_and_then_nothing_is_published(connected, model, folder):
    release, script = threading.Event(), model.script
    model.script = lambda request: release.wait() and script(request)
    path = f"{DATA}/{connected.post(DATA, data_job())['id']}"
    until(lambda: model.requests)
    assert connected("POST", f"{path}/cancel", {}).status_code == 404
    assert connected("POST", f"{path}:cancel").status_code == 415
    assert connected.post(f"{path}:cancel", {})["status"] == "cancelled"
    release.set()
    until(lambda: not any((folder / "work").iterdir()))
    assert (connected.get(path)["status"], connected.linked("/datasets")) == ("cancelled", [])


def test_jobs_need_a_model_and_only_preview_options_the_opt_in(api):
    for route, body in ((DATA, data_job()), (RUBRICS, RUBRIC_JOB)):
        assert "local: {model: {endpoint:" in fix(api("POST", route, body))
    without = {"Foundry-Features": ""}
    assert ok(api("GET", DATA, headers=without))["data"] == []
    assert "local: {model: {endpoint:" in fix(api("POST", DATA, data_job(), without))
    preview = data_job() | {"scenario": "supervised_finetuning_preview"}
    assert api("POST", DATA, preview, without).json()["error"]["code"] == "preview_feature_required"


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        (DATA, {"inputs": data_job()}, "The request field is required"),
        (DATA, data_job(samples=14), "15 to 1000"),
        (DATA, data_job("tool_use"), "simple_qna or simulation_seed"),
        (DATA, data_job(sources=[{"type": "agent", "agent_name": "bot"}]), "an agent's instructions"),
        (DATA, data_job(sources=[*SOURCES, {"type": "traces"}]), "'traces' source"),
        (RUBRICS, RUBRIC_JOB | {"evaluator_name": "script"}, "is not a rubric"),
    ],
)
def test_what_cannot_be_generated_is_refused(connected, route, body, message):
    connected.publish("script", {"type": "code", "code_text": "pass"})
    assert message in refusal(connected("POST", route, body))
    assert connected.paged(route) == []
