"""A long history costs no more requests than a short one, and monitors' runs stay out of the way."""

import copy
import json
import tempfile
import weakref
from collections import Counter

import httpx
import pytest

from tests.support.bench import gates


def age(bench, revisions, runs_each):
    """Gives the eval a past, in which each revision was current for a day. Returns the old runs' ids, newest first."""
    service, stage = bench.service, bench.stage
    model = stage.runs[bench.start("--label", "branch=main")["id"]]
    head = service.call("GET", f"/openai/v1/evals/{model['eval_id']}")
    old, ids = [], []
    for days in range(1, revisions):
        created = head["created_at"] - days * 86400
        metadata = head["metadata"] | {"azeval_revision": str(revisions - days), "azeval_fingerprint": f"v1:{days}"}
        old.append(head | {"id": f"eval_old{days}", "created_at": created, "metadata": metadata})
        for number in range(runs_each):
            facts = json.dumps(json.loads(model["metadata"]["azeval_run"]) | {"origin": "elsewhere"})
            fields = {"id": f"evalrun_{days}x{number}", "eval_id": old[-1]["id"], "created_at": created + 999 - number}
            stage.runs[fields["id"]] = model | fields | {"metadata": model["metadata"] | {"azeval_run": facts}}
            ids.append(fields["id"])
    current = head | {"metadata": head["metadata"] | {"azeval_revision": str(revisions)}}

    def listed(request, forward):
        if request.method == "GET" and request.url.path.endswith("/evals"):
            return httpx.Response(200, json={"data": [*old, current], "has_more": False})
        return forward(request)

    service.middleware.append(listed)
    return ids


def requests_of(bench, *words):
    bench.service.requests.clear()
    bench.shop.run("run", *words)
    return sum(not request.url.path.endswith(("/evals", "/output_items")) for request in bench.service.requests)


@pytest.mark.parametrize(("revisions", "runs_each"), [(100, 20), (5, 500)])
def test_requests_do_not_grow_with_the_history(bench, monkeypatch, revisions, runs_each):
    old = age(bench, revisions, runs_each)
    bench.settings(fail_on=["regression", "pass-rate=0.5"])
    newest = bench.start(crash=[0], then=[{}])["id"]
    assert requests_of(bench, "show", newest) <= 12
    assert requests_of(bench, "show", old[0]) <= 25, "with no green build, 300 runs are searched for one"
    assert requests_of(bench, "list", "--limit", 5) <= 12
    assert requests_of(bench, "compare") <= 20
    assert requests_of(bench, "report") <= 20
    assert sum(request.url.path.endswith("/evals") for request in bench.service.requests) == 1
    monkeypatch.setenv("BUILD_BUILDID", "elsewhere")
    assert requests_of(bench, "compare", *gates("regression")) <= 20


def test_a_short_page_of_a_long_history_is_not_counted(bench):
    age(bench, 60, 1)
    bench.service.requests.clear()
    assert bench.shop.json("run", "list", "--limit", 2)["total_count"] is None
    assert len(bench.service.requests) <= 12


def test_a_list_reads_each_build_once_and_holds_few_at_a_time(bench, monkeypatch):
    monkeypatch.setattr("azeval.reconciler.api.run_list._RUNS_HELD", 2)
    monkeypatch.setattr("azeval.reconciler.runs.history.green.POOLED_BUILDS", 1)
    for _ in range(6):
        bench.start(*gates("regression"))
    files, most_open, new_file = weakref.WeakSet(), [], tempfile.TemporaryFile

    def tracked():
        files.add(file := new_file())
        most_open.append(len(files))
        return file

    monkeypatch.setattr(tempfile, "TemporaryFile", tracked)
    bench.service.requests.clear()
    assert [run["gate"] for run in bench.shop.json("run", "list")["items"]] == ["passed"] * 6
    pages = Counter(request.url.path for request in bench.service.requests if "output_items" in request.url.path)
    assert list(pages.values()) == [1] * 6
    assert max(most_open) <= 8  # two for each of the runs held, their baseline, and the one before


def test_a_long_list_is_in_order_and_pages_to_its_end(bench):
    ids = ["evalrun_1", *age(bench, 12, 3)]
    seen, after = [], []
    while after is not None:
        page = bench.shop.json("run", "list", "--limit", 7, *after)
        assert page["total_count"] in (None, len(ids))
        seen += [run["id"] for run in page["items"]]
        after = page["continuation_token"] and ["--after", page["continuation_token"]]
    everything = bench.shop.json("run", "list", "--all")
    assert seen == ids == [run["id"] for run in everything["items"]]
    assert everything["total_count"] == len(ids)
    assert bench.shop.json("run", "show", ids[-1])["id"] == ids[-1]


def test_monitors_runs_are_no_baseline_and_do_not_flood_the_list(bench):
    shop, first = bench.shop, bench.start("--label", "branch=main")["id"]
    marks = [
        {"metadata": {"trigger_type": "continuous"}},
        {"metadata": {}, "properties": {"evaluation_rule_id": "r"}},
        {"name": "gate - Scheduled Run [nightly]"},
    ]
    for number in range(30):
        bench.service.advance(1)
        fields = {"id": f"evalrun_m{number}", "created_at": int(bench.service.time), **marks[number % 3]}
        bench.stage.runs[fields["id"]] = copy.copy(bench.stage.runs[first]) | fields
    assert shop.json("run", "show")["id"] == first
    assert bench.start(*gates("regression"))["comparison"]["baseline"]["run_ids"] == [first]
    listed = shop.run("run", "list")
    assert "evalrun_m" not in listed.out and "branch=main" in listed.out and "--monitors" in listed.err
    assert shop.json("run", "list", "--monitors", "--all")["count"] == 30


def test_a_start_lists_the_evals_once_and_walks_no_long_list(bench, service):
    def crowded(request, forward):
        if not request.url.path.endswith("/datasets"):
            return forward(request)
        page = int(request.url.params.get("page", 0))
        theirs = [{"name": f"theirs-{page}-{number}", "version": "1"} for number in range(50)]
        link = str(request.url.copy_set_param("page", page + 1)) if page < 60 else None
        return httpx.Response(200, json={"value": theirs, "nextLink": link})

    bench.start()
    service.middleware.append(crowded)
    service.requests.clear()
    bench.start(*gates("regression"))
    paths = Counter(request.url.path.rpartition("/")[2] for request in service.requests)
    assert paths["evals"] == 1 and paths["datasets"] <= 3, paths
