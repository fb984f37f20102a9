import json
import threading

import httpx
import pytest

from tests.support.projects import CONFIG, MANIFEST, ROWS, parsed, snapshot
from tests.support.scripted import Raw

ROWS_FILE, RUBRIC_FILE = "evals/datasets/clerk-dataset.jsonl", "evals/evaluators/clerk-evaluator.json"
FLAGS = ("--generation-model", "writer")


def submissions(service):
    return [item for item in service.writes if item.url.path.endswith("_generation_jobs")]


def test_what_is_generated_plans_nothing_and_an_edit_is_no_conflict(generating, service):
    generating.run("init")
    evals = parsed(generating)["evals"]
    result = generating.run("generate", *FLAGS, "--max-samples", "16")
    assert "billed" in result.err
    assert "    - evaluator: clerk-evaluator\n      initializationParameters:\n        model: chat" in result.out
    assert parsed(generating) == {
        "datasets": [{"name": "clerk-dataset", "file": "./datasets/clerk-dataset.jsonl"}],
        "evaluators": [{"name": "clerk-evaluator", "source": "./evaluators/clerk-evaluator.json"}],
        "evals": [evals[0] | {"dataset": "clerk-dataset"}],
    }
    assert len(generating.read(ROWS_FILE).splitlines()) == 16
    assert generating.pending() == {"eval.clerk-eval": "create"}

    generating.edit(ROWS_FILE, "Question 1", "Open today?")
    generating.edit(RUBRIC_FILE, "Has clarity.", "Is clear.")
    pending = generating.pending()
    assert pending["dataset.clerk-dataset"] == pending["evaluator.clerk-evaluator"] == "new_version"

    (job,) = generating.json("job", "list", "--dataset")["items"]
    assert "differs and was kept" in generating.run("job", "show", job["id"], "--dataset").out
    assert generating.json("generate", *FLAGS, code=1)["error"]["code"] == "file_exists"
    assert ("Open today?" in generating.read(ROWS_FILE), len(submissions(service))) == (True, 2)

    assert generating.json("generate", *FLAGS, "--dataset", "--force")["dataset"]["version"] == "2.0"
    assert generating.json("job", "delete", job["id"], "--dataset")["output_deleted"]
    assert "Open today?" not in generating.read(ROWS_FILE)


def test_one_failure_does_not_cost_the_other_result(generating, model):
    answer = model.script
    model.script = lambda request: Raw(400) if "rubric" in request.instructions else answer(request)
    result = generating.json("generate", *FLAGS, "--evaluation-level", "conversation", "--output-dir", "out", code=1)
    assert (result["dataset"]["status"], result["evaluator"]["status"]) == ("succeeded", "failed")
    assert "add --evaluator" in result["error"]["suggestion"]
    assert parsed(generating) == {"datasets": [{"name": "clerk-scenarios", "file": "../out/clerk-scenarios.jsonl"}]}
    assert "test_case_description" in generating.read("out/clerk-scenarios.jsonl")


def test_a_lost_response_an_interruption_and_a_rerun_pay_once(generating, service):
    failures = {"POST": httpx.ReadTimeout("lost"), "GET": KeyboardInterrupt()}

    def failing(request, forward):
        response = forward(request)
        if request.method in failures and (request.method == "POST" or "datagen-" in request.url.path):
            raise failures.pop(request.method)
        return response

    service.middleware.append(failing)
    stopped = generating.json("generate", *FLAGS, "--dataset", code=130)["dataset"]
    assert stopped["recovery_command"].startswith(f"azeval job show {stopped['job_id']} --dataset --wait")
    first, second = submissions(service)
    assert first.headers["Operation-Id"] == second.headers["Operation-Id"]

    again = generating.run("generate", *FLAGS, "--dataset")
    assert ("no new cost" in again.err, "billed" in again.err) == (True, False)
    assert "    dataset: clerk-dataset" in again.out
    assert generating.json("job", "list", "--dataset")["count"] == 1


def test_no_wait_then_show_collects_through_an_outage(generating, service):
    job_id = generating.json("generate", *FLAGS, "--evaluator", "--no-wait")["evaluator"]["job_id"]
    assert not (generating.path / CONFIG).exists()
    responses = iter([None, *[httpx.Response(503)] * 9])
    service.middleware.append(lambda request, forward: next(responses, None) or forward(request))
    generating.write(RUBRIC_FILE, "mine")
    blocked = generating.json("job", "show", job_id, "--evaluator", "--wait", code=1)
    assert (blocked["evaluator"]["status"], generating.read(RUBRIC_FILE)) == ("catalog_failed", "mine")

    shown = generating.json("job", "show", job_id, "--evaluator", "--force")
    assert (shown["status"], shown["job"]["id"], shown["evaluator"]["version"]) == ("succeeded", job_id, "1")
    assert generating.pending() == {}
    assert generating.json("job", "cancel", job_id, "--evaluator", code=1)["error"]["code"] == "job_finished"
    assert "pass --evaluator" in generating.run("job", "show", job_id, "--dataset", code=1).err
    assert generating.json("job", "delete", job_id, "--evaluator")["status"] == "deleted"
    assert generating.pending() == {}


def test_a_job_that_is_not_yet_listed_is_not_started_again_and_can_be_cancelled(generating, service, model):
    release = threading.Event()
    model.script = lambda request: release.wait()
    empty = httpx.Response(200, json={"data": []})
    service.middleware.append(
        lambda request, forward: (
            empty if request.method == "GET" and request.url.path.endswith("_jobs") else forward(request)
        )
    )
    try:
        (job_id,) = {generating.json("generate", *FLAGS, "--dataset", "--no-wait")["dataset"]["job_id"] for _ in "12"}
        assert generating.json("job", "cancel", job_id, "--dataset")["status"] == "cancelled"
    finally:
        release.set()
    assert generating.json("job", "show", job_id, "--dataset", "--wait", code=1)["error"]["code"] == "job_cancelled"


def test_requests_take_the_model_instructions_and_traces_from_where_they_are(project, service):
    service.middleware.append(
        lambda request, forward: (
            httpx.Response(201, json={"id": "job"}) if request.method == "POST" else forward(request)
        )
    )
    project.on(service).write("src/front/.agent_configs/baseline/metadata.yaml", "model: own\ninstruction_file: a.md\n")
    project.write("src/front/.agent_configs/baseline/a.md", "\ufeffBe brief.\r\nBe kind.\r\n")
    project.run("generate", "--no-wait", "--trace-days", "2")
    rows, rubric = (json.loads(item.content) for item in submissions(service))
    assert rows["sources"] == rubric["sources"][:1] == [{"type": "prompt", "prompt": "Be brief.\nBe kind."}]
    assert rows["generation_configuration"] == {
        "type": "simple_qna",
        "max_samples": 15,
        "model_options": {"model": "own"},
    }
    assert 48 <= (service.time - rubric["sources"][1]["start_time"]) / 3600 < 49

    project.run("generate", "--no-wait", "--target", "other", "--evaluator")
    assert json.loads(submissions(service)[-1].content) == {
        "evaluator_name": "other-evaluator",
        "model": "chat",
        "sources": [{"type": "agent", "agent_name": "other"}],
    }


@pytest.mark.parametrize(
    ("config", "flags", "said"),
    [
        ("", ["--max-samples", "14"], "15<=x<=1000"),
        ("", ["--evaluator", "--max-samples", "20"], "is for the dataset"),
        ("", ["--no-wait", "--wait"], "cannot be used with --no-wait"),
        ("", ["--agent-instruction", "a", "--agent-instruction-file", "b"], "excludes"),
        ("", ["--agent-instruction-file", "gone.md"], "gone.md"),
        ("", ["--dataset-name", "x" * 51], "up to 50"),
        ("", ["--dataset-name", "theirs"], "was not published from these files"),
        ("datasets: [{name: clerk-dataset, version: '1'}]", [], "is pinned"),
        ("evaluators: [{name: clerk-evaluator, definition: {}}]", [], "is defined inline"),
    ],
)
def test_a_refusal_comes_before_any_job(project, service, portal, config, flags, said):
    portal.publish_rows("theirs", "1.0", ROWS)
    project.on(service).write(CONFIG, config)
    files = snapshot(project)
    assert said in project.run("generate", *FLAGS, *flags, code=1).err
    assert (service.writes, snapshot(project)) == ([], files)


def test_the_local_project_says_that_it_needs_a_model(project):
    assert "needs a model" in project.run("generate", code=1).err
    assert project.read("azure.yaml") == MANIFEST


@pytest.mark.parametrize("flags", [[], ["--dataset", "--evaluator"]])
def test_job_commands_take_exactly_one_kind(project, flags):
    for words in (["list"], ["show", "x"], ["cancel", "x"], ["delete", "x"]):
        assert "exactly one" in project.run("job", *words, *flags, code=1).err


@pytest.mark.parametrize("listed", ["older form", "id only"])
def test_a_running_job_is_resumed_from_a_partial_echo(project, service, listed):
    """Foundry echoes the older key names, adds defailures, and leaves out the output options."""
    options = {"type": "simple_qna", "question_types": [], "max_samples": 15, "model_options": {"model": "writer"}}
    sources = [{"type": "prompt", "prompt": "You answer questions about a shop."}]
    inputs = {"name": "clerk-dataset", "scenario": "evaluation", "options": options, "sources": sources}
    job = {"id": "datagen-1", "status": "queued", "inputs": inputs, "result": {}}

    def echo(request, forward):
        if "_generation_jobs" not in request.url.path:
            return forward(request)
        if request.method == "POST":
            return httpx.Response(201, json={"id": "datagen-2"})
        page = {"data": [job if listed == "older form" else {"id": "datagen-1"}]}
        return httpx.Response(200, json=job if "datagen-1" in request.url.path else page)

    service.middleware.append(echo)
    words = ("generate", *FLAGS, "--dataset", "--no-wait")
    assert (project.on(service).json(*words)["dataset"]["job_id"], service.writes) == ("datagen-1", [])
    assert project.json(*words, "--max-samples", "20")["dataset"]["job_id"] == "datagen-2"


def finished_job(service, job):
    """Every generation job is this one, and it is listed once it has been submitted."""

    def respond(request, forward):
        if "_generation_jobs" not in request.url.path:
            return forward(request)
        if request.method == "GET" and request.url.path.endswith("_jobs"):
            return httpx.Response(200, json={"data": [job] if submissions(service) else []})
        return httpx.Response(200, json=job)

    service.middleware.append(respond)


@pytest.mark.parametrize(
    "dimension",
    [
        {"id": "short_snake_case", "description": "what a good answer does"},
        {"id": "tone", "description": "<description>"},
        {"id": "string", "description": "Is polite."},
    ],
)
def test_a_placeholder_is_never_collected_as_a_rubric(project, service, portal, dimension):
    portal.publish_evaluator("clerk-evaluator", {"type": "rubric", "dimensions": [dimension]})
    finished_job(service, {"id": "job", "status": "succeeded", "result": {"name": "clerk-evaluator", "version": "1"}})
    files = snapshot(project.on(service))
    result = project.json("generate", *FLAGS, "--evaluator", "--force", code=1)
    assert (result["evaluator"]["status"], result["error"]["code"]) == ("failed", "placeholder")
    project.run("generate", *FLAGS, "--evaluator", "--no-wait")
    assert (snapshot(project), len(submissions(service))) == (files, 2)


def test_it_says_when_fewer_rows_came_than_were_asked_for(project, service, portal):
    portal.publish_rows("few", "1.0", ROWS)
    result = {"outputs": [{"name": "few", "version": "1.0"}]}
    finished_job(service, {"id": "job", "status": "succeeded", "options": {"max_samples": 15}, "result": result})
    assert "only 1 of the 15 rows" in project.on(service).run("job", "show", "job", "--dataset").out


def test_the_eval_that_init_left_without_rows_gets_them_and_no_other_does(generating):
    generating.run("init")
    generating.run("init", "--target", "other")
    generating.apply()
    generating.run("generate", "--target", "clerk", "--dataset", "--dataset-name", "questions")
    assert [entry.get("dataset") for entry in parsed(generating)["evals"]] == ["questions", None]
    generating.apply()
    assert generating.json("init")["status"] == "unchanged"
