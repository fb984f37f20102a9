"""A project whose eval has expectations, and an agent with a `/chat` route of its own."""

from tests.support.folder import Folder
from tests.support.scripted import _Scripted

SETTINGS = "evals/azeval.yaml"
ROWS = [
    {"id": "where", "query": "Where is A4?", "must_contain": ["A4"], "forbidden_tools": ["refund"]},
    {"id": "refund", "query": "Refund A4", "expected_tools": [{"name": "refund", "arguments": {"amount": 20}}]},
    {"id": "hello", "query": 'Say "hi" to ${HOME} and {{id}}', "must_contain": ["hi"]},
]


def shop_agent(amount=20):
    def script(request):
        question = request.body["message"]
        calls = [{"name": "refund", "arguments": {"amount": amount}}] if question.startswith("Refund") else []
        return {"reply": {"text": f"Done: {question}"}, "calls": calls, "usage": {"total_tokens": 7}}

    return script


class ChatAgent(_Scripted):
    """A script returns the whole JSON response."""

    base = "/chat"

    def __init__(self, script=None):
        super().__init__(script or shop_agent())

    def wrap(self, request, reply):
        return reply

    @property
    def settings(self):
        return {"url": self.url, "body": {"message": "{{query}}"}, "answer": "reply.text", "tool_calls": "calls"}


class Laptop(Folder):
    """Its eval, `gate`, names a target that is not deployed."""

    def declare(self, rows=ROWS, evaluators=({"evaluator": "azeval.expectations"},)):
        self.write("evals/rows.jsonl", list(rows))
        gate = {"name": "gate", "dataset": "rows", "target": {"type": "agent", "name": "support"}}
        datasets = [{"name": "rows", "file": "rows.jsonl"}]
        self.write("evals/azure.eval.yaml", {"datasets": datasets, "evals": [gate | {"evaluators": list(evaluators)}]})
        return self

    def agents(self, gate=None, **agents):
        self.write(SETTINGS, {"owner": "shop", "agents": agents, "evals": {"gate": gate or {}}})
        return self

    def start(self, *flags, code=0):
        return self.json("run", "start", *flags, code=code)

    def rows(self, run_id):
        return {row["key"]: row for row in self.json("run", "output", "list", run_id)["items"]}
