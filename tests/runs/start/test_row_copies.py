"""Rows that are too large for a request, and the datasets that hold a run's rows."""

import json

import httpx
import pytest

from tests.support.folder import Folder

CONFIG = "evals/azure.eval.yaml"
DESTROY = ("destroy", "--auto-approve", "--delete-runs")
SAMPLE = ("run", "start", "--max-samples", 7)


def declare(folder, threshold=0.5):
    criterion = {"evaluator": "builtin.f1_score", "initializationParameters": {"threshold": threshold}}
    evals = [{"name": "large", "dataset": "rows", "evaluators": [criterion]}]
    folder.write(CONFIG, {"datasets": [{"name": "rows", "file": "rows.jsonl"}], "evals": evals})
    folder.apply()


def with_notes(folder, notes):
    rows = [{"id": f"r{n}", "response": "Yes.", "ground_truth": "Yes.", "notes": text} for n, text in enumerate(notes)]
    folder.write("evals/rows.jsonl", rows)
    declare(folder)
    return rows


@pytest.fixture
def files(tmp_path, service):
    folder = Folder(tmp_path / "large").on(service)
    folder.write("azure.yaml", "name: large\n")
    return folder


@pytest.fixture
def large(files):
    """Seven of its eight rows are past the limit of a request, but only when their accents are escaped."""
    with_notes(files, [f"{n}" + "é" * 55_000 for n in range(8)])
    return files


def copies(portal):
    names = [name for name in portal.names("dataset") if name.startswith("eval-data-")]
    return [(name, item["version"]) for name in names for item in portal.versions("dataset", name)]


def erroring(run_id):
    """Middleware that takes every result out of this run's items."""

    def middleware(request, forward):
        response = forward(request)
        if not request.url.path.endswith(f"{run_id}/output_items"):
            return response
        page = response.json()
        return httpx.Response(200, json=page | {"data": [item | {"results": []} for item in page["data"]]})

    return middleware


def is_a_start(request):
    return request.method == "POST" and request.url.path.endswith("/runs")


def test_a_sample_a_retry_and_a_regrade_go_as_datasets_that_nobody_sees(large, service, portal):
    run = large.json(*SAMPLE, "--fail-on", "pass-rate=1")
    assert [run["pins"][key] for key in ("dataset", "dataset_version", "rows")] == ["rows", "1.0", 7]
    service.middleware.append(erroring(run["id"]))
    assert large.json("run", "retry", run["id"])["summary"]["counts"]["passed"] == 7
    declare(large, threshold=0.6)
    assert large.json("run", "regrade", run["id"])["items"][0]["after"]["counts"]["passed"] == 7
    service.advance(60)
    assert [name.startswith("eval-data-azeval-") for name, _ in copies(portal)] == [True] * 3

    large.write("elsewhere/azure.yaml", "name: elsewhere\n")
    for command in (("plan", "--prune"), ("drift",), ("dataset", "list"), ("import", "-C", "elsewhere")):
        assert "eval-data-azeval" not in large.run(*command).text
    large.run("destroy", "--auto-approve")
    service.advance(60)
    assert len(copies(portal)) == 2  # the regrade went with its revision, which had no runs
    assert "eval-data" not in large.run(*DESTROY).text
    service.advance(60)
    assert portal.names("dataset") == []


@pytest.mark.parametrize("size", [2, 7], ids=["the service's copy", "ours"])
@pytest.mark.parametrize("way", ["run delete", "delete", "destroy"])
def test_a_copy_goes_with_its_run(large, service, portal, size, way):
    run_id = large.json("run", "start", "--max-samples", size)["id"]
    portal.publish_rows("eval-data-of-somebody-else", "1", [{"query": "Mine?"}])
    service.advance(60)
    assert len(copies(portal)) == 2
    commands = {
        "run delete": ("run", "delete", run_id, "--force"),
        "delete": ("delete", "large", "--force"),
        "destroy": DESTROY,
    }
    large.run(*commands[way])
    service.advance(60)
    assert copies(portal) == [("eval-data-of-somebody-else", "1")]


def test_deleting_an_eval_takes_the_copies_of_its_regrades(large, service, portal):
    run_id = large.json("run", "start", "--max-samples", 2)["id"]
    declare(large, threshold=0.6)
    large.run("run", "regrade", run_id)
    large.run("delete", "large", "--all-revisions", "--force")
    service.advance(60)
    assert (copies(portal), portal.evals()) == ([], [])


def test_a_copy_stays_while_another_run_reads_it(large, service, portal):
    first = large.json("run", "start", "--max-samples", 2)
    path = f"/openai/v1/evals/{first['eval_id']}/runs"
    second = service.call("POST", path, {"name": "again", "data_source": first["data_source"]})
    for run, left in ((first, 1), (second, 0)):
        service.advance(60)
        large.run("run", "delete", run["id"], "--force")
        service.advance(60)
        assert len(copies(portal)) == left


@pytest.mark.parametrize(("status", "left"), [(400, 0), (504, 1)], ids=["refused", "perhaps started"])
def test_a_run_that_did_not_start_leaves_no_copy(large, service, portal, status, left):
    service.middleware.append(
        lambda request, forward: httpx.Response(status) if is_a_start(request) else forward(request)
    )
    large.run(*SAMPLE, code=1)
    service.advance(60)
    assert len(copies(portal)) == left
    large.write(CONFIG, {"datasets": [], "evals": []})
    large.apply("--prune")
    service.advance(60)
    assert portal.names("dataset") == []


def test_a_prune_finds_the_copies_of_an_eval_that_was_deleted_in_the_portal(large, service, portal):
    service.call("DELETE", f"/openai/v1/evals/{large.json(*SAMPLE)['eval_id']}")
    service.advance(60)
    large.apply("--prune")
    service.advance(60)
    assert portal.names("dataset") == ["rows"]


@pytest.mark.parametrize("echoes_rows", [False, True])
def test_text_that_the_service_cut_is_sent_again_whole(files, service, echoes_rows):
    service.configure(inline_rows_as_dataset=not echoes_rows)
    notes = ["a" * 999_999 + "z", "a" * 1000, "unsent"]
    with_notes(files, notes)
    run_id = files.json("run", "start", "--max-samples", 2)["id"]
    assert files.json("run", "output", "show", "r0")["input"]["notes"] == "a" * 1000
    service.middleware.append(erroring(run_id))
    files.run("run", "retry", run_id)
    declare(files, threshold=0.6)
    files.run("run", "regrade", run_id)
    sent = [json.loads(request.content)["data_source"]["source"] for request in filter(is_a_start, service.requests)]
    is_whole = [[entry["item"]["notes"] for entry in source["content"]] == notes[:2] for source in sent]
    assert is_whole == [True] * 3


def test_too_many_stored_responses_are_refused_before_they_are_sent(files, service):
    source = {"type": "responses", "responseIds": [f"resp_{n}_{'0' * 1000}" for n in range(2000)]}
    criterion = {"evaluator": "builtin.regex_match", "initializationParameters": {"patterns": ["please"]}}
    files.write(CONFIG, {"evals": [{"name": "stored", "source": source, "evaluators": [criterion]}]})
    files.apply()
    assert "Split them" in files.run("run", "start", code=1).err
    assert not any(map(is_a_start, service.requests))
