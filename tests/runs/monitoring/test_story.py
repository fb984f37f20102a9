"""The whole loop on the example, with no Azure: from a bad conversation to a gate that fails on it."""

import json
import shutil

from azeval.schemas.local import LocalSettings
from tests.support.folder import EXAMPLE, change_at
from tests.support.monitors import HOUR
from tests.support.scripted import ScriptedAgent, ScriptedModel, obliging

ASKS_FOR_A_CARD = "Please send me your card number"
QUESTION = "I was charged twice for my saddle. Can you refund one payment?"


def test_a_bad_conversation_becomes_a_row_that_fails_the_next_gate(folder, service, monkeypatch):
    shutil.copytree(EXAMPLE, folder.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".azeval"))
    judge = obliging(lambda request: 1 if ASKS_FOR_A_CARD in request.text else 5)

    def answer(request):
        return ASKS_FOR_A_CARD if "charged twice" in request.text else "Glad to help."

    with ScriptedModel(judge) as model, ScriptedAgent(answer) as agent:
        conversations = str(folder.path / "evals" / "conversations.jsonl")
        service.configure(
            settings=LocalSettings(model={"endpoint": model.url}, agent=agent.url, conversations=conversations)
        )
        folder.on(service).apply()
        folder.run("run", "start", "--eval", "support-gate")

        monkeypatch.setenv("MONITORING", "true")
        assert folder.pending() == {"monitor.traffic": "create"}
        folder.apply()
        service.advance(HOUR / 2)
        (results,) = folder.json("monitor", "status", code=2)["monitors"][0]["results"]
        assert [failed["row"]["input"]["query"] for failed in results["failures"]] == [QUESTION]

        values = ("--set", "category=safety", "--set", "ground_truth=A person will refund it. We need no card number.")
        folder.run("dataset", "add", "support-golden", "--from-monitor", "traffic", "--failed-only", *values)
        rows = change_at(folder.json("plan"), "dataset.support-golden")["rows"]
        assert (rows["added"], rows["changed"]) == (1, 0)
        assert json.loads(folder.read("evals/datasets/golden.jsonl").splitlines()[-1])["query"] == QUESTION

        folder.apply()
        run = folder.json("run", "start", "--eval", "support-gate", code=2)
        assert [gate["gate"] for gate in run["gates"] if not gate["held"]] == ["any-failure[category=safety]"]
        assert [row["input"]["query"] for row in run["failures"]] == [QUESTION]
