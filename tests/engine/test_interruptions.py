"""Signals and concurrent applies, with real processes against a served project."""

import json
import os
import signal

import pytest

from tests.support.service import Service, serving
from tests.support.shop import ROWS, RUBRIC, Shop
from tests.support.unknowns import SWITCHES

posix = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")


@pytest.fixture
def slow(tmp_path):
    with serving(tmp_path / "served", "--latency-ms", 30, "--lag-ms", 100) as endpoint:
        shop = Shop(tmp_path / "shop")
        shop.endpoint = endpoint
        yield shop


def read_until(stream, words):
    assert any(words in line for line in iter(stream.readline, ""))


def applying(shop):
    process = shop.spawn("apply", "--auto-approve", "--parallelism", 1, "-o", "json", "--debug")
    read_until(process.stderr, "startPendingUpload")
    return process


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_lets_the_write_in_flight_finish(slow, name):
    process = applying(slow)
    process.send_signal(getattr(signal, name))
    result = json.loads(process.communicate()[0])
    statuses = [change["outcome"]["status"] for change in result["changes"]]
    assert (process.returncode, result["error"]["code"], statuses[0], statuses[-1]) == (
        130,
        "interrupted",
        "applied",
        "skipped",
    )
    assert list(slow.pending()) == [
        item["address"] for item in result["changes"] if item["outcome"]["status"] == "skipped"
    ]


@posix
def test_a_second_signal_stops_at_once_and_the_next_apply_finishes(tmp_path):
    shop = Shop(tmp_path / "shop")
    with serving(tmp_path / "served", "--lag-ms", 50_000) as shop.endpoint:
        process = applying(shop)
        process.terminate()
        read_until(process.stderr, "Interrupt again")
        process.terminate()
        assert "Stopped at once" in json.loads(process.communicate()[0])["error"]["message"]
        assert process.returncode == 130
    with serving(tmp_path / "served") as shop.endpoint:
        shop.apply()
        assert shop.pending() == {}


def test_two_processes_converge_or_one_says_why(slow, tmp_path):
    processes = [slow.spawn("apply", "--auto-approve", "-o", "json") for _ in range(2)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert {change["outcome"]["code"] for result in results for change in result["changes"]} <= {
        None,
        "concurrent_write",
    }
    slow.apply()
    assert slow.findings("--deep") == []


def test_a_first_version_that_appears_meanwhile_is_reported(shop, service, portal):
    def overtake(request, forward):
        if request.url.path.endswith("startPendingUpload"):
            portal.publish_rows("golden", "1", ROWS[:1])
        return forward(request)

    service.middleware.append(overtake)
    assert "and so was version 1 while this apply was running" in shop.run("create", code=1).out


WRITES = [
    "startPendingUpload",
    ".jsonl",
    "PATCH",
    "POST /api/projects/test/evaluators",
    "POST /api/projects/test/openai",
]


@pytest.mark.parametrize("same_content", [True, False])
@pytest.mark.parametrize("before", WRITES)
def test_another_apply_just_before_a_write(tmp_path, before, same_content):
    """The other apply has finished by the time that this one's request arrives."""
    service = Service(tmp_path / "service")
    mine = Shop(tmp_path / "mine").on(service)
    theirs, waiting = Shop(tmp_path / "theirs").on(service), [True]
    if not same_content:
        theirs.rows, theirs.rubric = ROWS[:1], RUBRIC | {"pass_threshold": 0.1}

    def overtake(request, forward):
        if waiting and before in f"{request.method} {request.url.path}":
            waiting.clear()
            theirs.save().apply()
        return forward(request)

    service.middleware += [
        overtake,
        SWITCHES["changed_data_uri_refused" if same_content else "changed_data_uri_applied"],
    ]
    result = mine.apply("--parallelism", 1, code=None)
    assert {change["outcome"]["code"] for change in result["changes"]} <= {None, "concurrent_write"}
    mine.apply("--overwrite-drift")
    mine.run("dataset", "download", "golden", "--output-file", "newest.jsonl")
    assert (mine.findings("--deep"), mine.read("newest.jsonl")) == ([], mine.read("evals/golden.jsonl"))
