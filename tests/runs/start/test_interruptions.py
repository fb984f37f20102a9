"""Runs cost money and take long: none is started twice, or lost to an outage."""

import shlex

import httpx
import pytest

START = ("run", "start", "--eval", "gate")


def is_create(request):
    return request.method == "POST" and request.url.path.endswith("/runs")


def reattach(text):
    return shlex.split(text[text.rindex("azeval run show") :].splitlines()[0])[1:]


@pytest.mark.parametrize("status", [None, 500, 200])
def test_a_lost_response_starts_no_second_run(applied, service, stage, status):
    applied.run(*START, "--name", "same")
    listed_at = service.time + 20

    def lose(request, forward):
        if request.method == "GET" and request.url.path.endswith("/runs") and service.time < listed_at:
            return httpx.Response(200, json={"data": [{"id": "evalrun_1", "name": "same"}]})
        response = forward(request)
        if is_create(request) and status is None:
            raise httpx.ReadTimeout("lost")
        return httpx.Response(status, json={}) if is_create(request) else response

    service.middleware.insert(0, lose)
    assert applied.json(*START, "--name", "same")["id"] == "evalrun_2"
    assert len(stage.posts) == 2


def test_a_run_that_cannot_be_found_is_not_sent_again(applied, service, stage):
    service.middleware.insert(0, lambda sent, forward: httpx.Response(504) if is_create(sent) else forward(sent))
    error = applied.json(*START, code=1)["error"]
    assert (error["code"], sum(map(is_create, service.requests))) == ("outcome_unknown", 1)
    assert "run list" in error["suggestion"]


def test_a_throttled_start_waits_as_asked(applied, service, stage):
    opens = service.time + 40
    busy = httpx.Response(429, headers={"retry-after": "20"})
    service.middleware.insert(
        0, lambda sent, forward: busy if is_create(sent) and service.time < opens else forward(sent)
    )
    applied.run(*START)
    assert len(stage.posts) == 1


def outage(service, begins, ends):
    now = service.time

    def middleware(request, forward):
        if now + begins < service.time < now + ends:
            raise httpx.ConnectError("down")
        return forward(request)

    service.middleware.insert(0, middleware)


def test_a_long_run_outlives_an_outage(applied, service, stage):
    stage.seconds = 75 * 60
    outage(service, 600, 1800)
    shown = applied.run(*START, "--fail-on", "any-failure")
    assert shown.err.count("Still trying") == 1
    assert "gate: in progress, 1 of 3 rows" in shown.err


def test_reading_results_resumes_after_an_outage(applied, service, stage):
    stage.page_size, failures = 1, iter(range(12))

    def flaky(request, forward):
        broken = request.url.params.get("after") == "2" and next(failures, None) is not None
        return httpx.Response(503) if broken else forward(request)

    service.middleware.insert(0, flaky)
    assert applied.json(*START)["summary"]["counts"]["passed"] == 3


def interrupt(service, when):
    def middleware(request, forward):
        if when(request):
            service.middleware.remove(middleware)
            raise KeyboardInterrupt
        return forward(request)

    service.middleware.insert(0, middleware)


@pytest.mark.parametrize(("cause", "code"), [("timeout", 1), ("outage", 1), ("ctrl-c", 130)])
def test_the_printed_command_reattaches_with_the_gate(applied, service, stage, cause, code):
    stage.seconds, stage.items = 300, stage.items[:2]
    if cause == "outage":
        outage(service, 60, 2000)
    if cause == "ctrl-c":
        interrupt(service, lambda request: request.url.path.endswith("evalrun_1"))
    flags = ["--timeout", "2m"] if cause == "timeout" else []
    shown = applied.run(*START, "--fail-on", "pass-rate=0.5", *flags, "-o", "json", code=code)
    assert shown.json["id"] == "evalrun_1"
    applied.endpoint = None
    service.advance(300)
    applied.run(*reattach(shown.err), code=2)
    assert sum(not post["name"].endswith("-retry") for post in stage.posts) == 1


def test_an_interrupted_start_says_where_to_look(applied, service, stage):
    interrupt(service, is_create)
    assert "run list --eval gate" in applied.run(*START, code=130).err


def test_a_run_that_vanishes_ends_the_wait(applied, service, stage):
    service.middleware.insert(
        0, lambda sent, forward: httpx.Response(404) if "evalrun" in sent.url.path else forward(sent)
    )
    assert "is gone" in applied.run(*START, code=1).err


def test_cancel_and_delete(applied, service, stage):
    stage.seconds = 100
    applied.run(*START, "--no-wait")
    assert applied.json("run", "cancel", "--eval", "gate")["status"] == "Cancelled"
    assert applied.json("run", "cancel", "evalrun_1", code=1)["error"]["code"] == "run_finished"
    assert "--force" in applied.run("run", "delete", "evalrun_1", code=1).err
    assert not [request for request in service.requests if request.method == "DELETE"]
    deleted = applied.json("run", "delete", "--run", "evalrun_1", "--force")
    assert deleted == {"id": "evalrun_1", "eval_id": stage.runs["evalrun_1"]["eval_id"], "status": "deleted"}
    assert applied.json("run", "delete", "evalrun_9", "--force", code=1)["error"]["code"] == "not_found"


def test_a_pipeline_gates_and_cancels_only_its_own_run(applied, stage, monkeypatch):
    stage.seconds = 100
    for pipeline in ("41", "42"):
        monkeypatch.setenv("BUILD_BUILDID", pipeline)
        applied.run(*START, "--no-wait")
    monkeypatch.setenv("BUILD_BUILDID", "41")
    assert applied.json("run", "show", "--eval", "gate")["id"] == "evalrun_1"
    monkeypatch.setenv("BUILD_BUILDID", "43")
    assert applied.json("run", "show", "--eval", "gate")["id"] == "evalrun_2"
    assert "started from here" in applied.run("run", "cancel", "--eval", "gate", code=1).err
    assert "unset" in applied.run("run", "show", "", "--eval", "gate", code=1).err


def test_after_no_wait_the_last_run_is_the_new_one_though_lists_lag(applied, service, stage):
    def lagging(request, forward):
        response = forward(request)
        if request.method == "GET" and request.url.path.endswith("/runs"):
            listed = [run for run in response.json()["data"] if service.time >= run["created_at"] + 5]
            return httpx.Response(200, json={"data": listed, "has_more": False})
        return response

    service.middleware.insert(0, lagging)
    applied.run("run", "start", "--eval", "gate")
    service.advance(60)
    started = applied.json("run", "start", "--eval", "gate", "--no-wait", "--repeat", "2")["run_ids"]
    shown = applied.json("run", "show", "--eval", "gate", "--wait", "--fail-on", "any-failure")
    assert shown["repeats"]["run_ids"] == started
