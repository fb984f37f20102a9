"""Whole runs through the command, graded for real by the local project."""

import threading

import pytest

from tests.support.scripted import Raw, ScriptedAgent, ScriptedModel, obliging
from tests.support.shop import Shop, judged

OFFLINE = ("run", "start", "--eval", "support-offline")


@pytest.fixture
def shop(tmp_path):
    """On the embedded project and the real clock, with only the rubric grading."""
    shop = Shop(tmp_path / "shop")
    shop.gate["evaluators"] = [judged("tone")]
    shop.config["evals"] = [shop.gate]
    return shop.save()


def test_the_example_passes_its_gate_with_no_key_and_a_second_wrong_answer_breaches_it(example):
    example.apply()
    run = example.json(*OFFLINE)
    assert (run["gate"], [row["key"] for row in run["failures"]]) == ("passed", ["worn-tyres"])
    assert run["summary"]["counts"].items() >= run["result_counts"].items()
    example.edit("evals/datasets/recorded.jsonl", "within 30 days, as long", "within 14 days, as long")
    example.apply()
    assert "80% passed (8 of 10)" in example.run(*OFFLINE, code=2).err


def test_what_cannot_be_graded_locally_is_refused(example):
    example.apply()
    for name, needed in (("support-gate", "local: {agent:"), ("support-live", "local: {model:")):
        shown = example.run("run", "start", "--eval", name, "-o", "json", code=1)
        assert shown.json["error"]["code"] == "not_available_locally"
        assert needed in shown.err
        assert example.json("run", "list", "--eval", name)["count"] == 0


def test_an_agent_is_judged_and_its_crash_is_not_a_wrong_answer(shop):
    def answer(request):
        return (
            Raw(400, "Out of tokens")
            if "park" in request.text
            else "Go away."
            if "Sunday" in request.text
            else "At nine."
        )

    with (
        ScriptedAgent(answer) as agent,
        ScriptedModel(obliging(lambda asked: 1 if "Go away" in asked.text else 5)) as model,
    ):
        shop.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}, "agent": agent.url}})
        shop.apply()
        shown = shop.run("run", "start", "--fail-on", "error-rate=0.05", code=2).out
    assert "1 of 3 passed (33.3%, 95% interval 6-79%), 1 failed, 1 errored" in shown
    for text in ("Out of tokens", "Answer: Go away.", "polite 1, brief 1", "judge 30 (20 in, 10 out)", "not Foundry's"):
        assert text in shown
    assert [row["key"] for row in shop.json("run", "output", "list", "--failed-only")["items"]] == ["sunday"]


def test_a_model_run_is_left_cancelled_and_deleted(shop):
    shop.gate["target"] = {"type": "model", "name": "mini"}
    shop.save().apply()
    assert "local: {model:" in shop.run("run", "start", code=1).err
    release = threading.Event()
    with ScriptedModel(lambda request: release.wait(30) and "Late.") as model:
        shop.write("evals/azeval.yaml", {"local": {"model": {"endpoint": model.url}}})
        try:
            run_id = shop.json("run", "start", "--no-wait")["run_id"]
            assert shop.json("run", "show", "--wait", "--timeout", "0.1", code=1)["error"]["code"] == "timeout"
            assert shop.json("run", "cancel")["status"] == "canceled"
        finally:
            release.set()
    shop.run("run", "delete", run_id, "--force")
    assert shop.json("run", "list")["items"] == []
