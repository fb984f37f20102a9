"""What later commands make of an agent's earlier answers, or of their lack."""

import os
import time

import pytest

from tests.support.laptop import Laptop, shop_agent
from tests.support.scripted import Raw


@pytest.fixture
def laptop(tmp_path, chat):
    folder = Laptop(tmp_path / "laptop").declare().agents(laptop=chat.settings)
    folder.apply()
    return folder


def test_the_regression_gate_asks_a_called_agent_again_for_the_rows_that_broke(laptop, chat):
    flags = ("--agent", "laptop", "--fail-on", "regression")
    laptop.start(*flags)
    chat.script, chat.requests = shop_agent(amount=2000), []

    laptop.start(*flags, code=2)

    assert {request.body["message"] for request in chat.requests[3:]} == {"Refund A4"}


def test_a_retry_takes_a_longer_timeout_but_never_changed_code(laptop, chat):
    code = laptop.write("server.js", "// the agent")
    chat.script = lambda request: Raw(500) if "Refund" in request.body["message"] else shop_agent()(request)
    run_id = laptop.start("--agent", "laptop")["id"]
    laptop.agents(laptop=chat.settings | {"timeout_seconds": 300})

    assert laptop.json("run", "retry", run_id)["summary"]["counts"]["errored"] == 1
    assert len(chat.requests) == 4

    os.utime(code, (time.time() + 60,) * 2)
    assert "server.js has changed" in laptop.json("run", "retry", run_id, code=1)["error"]["message"]


def test_a_dry_run_goes_by_the_tokens_that_the_last_run_printed(laptop):
    printed = laptop.start("--agent", "laptop")["summary"]["target_tokens"]

    assert laptop.start("--agent", "laptop", "--dry-run")["tokens"]["target"] == printed == 21


def test_a_local_agent_that_speaks_another_protocol_fails_the_command(laptop, chat):
    laptop.write("evals/azeval.yaml", {"owner": "shop", "local": {"agent": chat.url}})
    chat.script = Raw(422, {"detail": "message is required"})

    message = laptop.start(code=1)["error"]["message"]

    assert "answered none of the 3 rows" in message and "under `agents`" in message
    assert '{"input": ' in message and "returned 422" in message and "message is required" in message
