"""No command succeeds on part of a run's rows."""

import httpx
import pytest

from tests.support.folder import Folder
from tests.support.monitors import HOUR

SIZE = 9
READERS = {
    "list": ("run", "output", "list"),
    "list --all": ("run", "output", "list", "--all", "-o", "json"),
    "list --after": ("run", "output", "list", "--after", "2"),
    "list to a file": ("run", "output", "list", "--output-file", "rows.json"),
    "export totals": ("run", "output", "export"),
    "export rows": ("run", "output", "export", "--per", "row", "--all"),
    "export json": ("run", "output", "export", "--output-file", "run.json"),
    "dataset add": ("dataset", "add", "failures", "--from-run", "RUN", "--failed-only"),
    "agreement": ("run", "agreement", "--labels", "label"),
    "regrade": ("run", "regrade", "RUN"),
    "report": ("run", "report"),
    "show": ("run", "show"),
    "compare": ("run", "compare"),
}


@pytest.fixture
def ran(tmp_path, service):
    folder = Folder(tmp_path / "work").on(service)
    rows = [{"query": f"Q{n}", "response": "No.", "ground_truth": "Yes.", "label": "fail"} for n in range(SIZE)]
    datasets = [{"name": name, "file": f"{name}.jsonl"} for name in ("rows", "failures")]
    evals = [{"name": "it", "dataset": "rows", "evaluators": [{"evaluator": "builtin.f1_score"}]}]
    folder.write("evals/rows.jsonl", rows)
    folder.write("evals/failures.jsonl", [rows[0] | {"query": "Old"}])
    folder.write("evals/azure.eval.yaml", {"datasets": datasets, "evals": evals})
    folder.apply()
    folder.run("run", "start")
    folder.run_id = folder.json("run", "start")["id"]
    return folder


def edit_pages(service, edit):
    def middleware(request, forward):
        response = forward(request)
        is_page = request.url.path.endswith("/output_items") and response.is_success
        return httpx.Response(200, json=edit(response.json())) if is_page else response

    service.middleware.append(middleware)


def test_every_reader_fails_on_a_third_of_the_rows(ran, service):
    edit_pages(service, lambda page: {"data": [item for item in page["data"] if int(item["id"]) <= 3]})
    before = ran.read("evals/failures.jsonl")
    for name, words in READERS.items():
        result = ran.run(*(ran.run_id if word == "RUN" else word for word in words), code=None)
        assert (name, result.code, "no result came back for 6 of 9 rows" in result.err) == (name, 1, True)
    assert ran.read("evals/failures.jsonl") == before


def test_a_list_that_ends_too_early_is_read_to_its_real_end(ran, service):
    service.configure(page_size=3)
    edit_pages(service, lambda page: page | {"has_more": False})
    assert ran.json("run", "output", "list", "--all")["count"] == SIZE


def test_pages_that_are_read_ahead_are_each_asked_for_once(ran, service):
    service.configure(page_size=2)
    service.requests.clear()
    assert [item["index"] for item in ran.json("run", "output", "list", "--all")["items"]] == list(range(SIZE))
    pages = [request.url.params.get("after", "") for request in service.requests if "output_items" in request.url.path]
    assert sorted(pages) == ["", "2", "4", "6", "8"]


def test_a_wrong_guess_at_the_next_page_changes_nothing(ran, service):
    service.configure(page_size=3)
    edit_pages(
        service,
        lambda page: (
            {"data": page["data"][: 3 if page["first_id"] == "1" else 2], "has_more": True}
            if page["has_more"]
            else page
        ),
    )
    assert [item["index"] for item in ran.json("run", "output", "list", "--all")["items"]] == list(range(SIZE))


def test_a_monitor_with_no_gate_fails_on_part_of_the_rows(desk, service):
    watching = desk("nightly")
    watching.apply()
    service.advance(15 * HOUR)
    watching.status()
    edit_pages(service, lambda page: {"data": [item for item in page["data"] if item["id"] == "1"]})
    assert "no result came back for 1 of 2 rows" in watching.run("monitor", "status", code=1).err
