"""A small project with one monitor of each sort, graded without a model."""

import copy

import httpx

from azeval.schemas.local import LocalSettings
from tests.support.folder import Folder
from tests.support.unknowns import editing

HOUR = 3600
ROWS = [
    {"id": "hours", "query": "When do you open?", "response": "At nine, please."},
    {"id": "sunday", "query": "Open on Sunday?", "response": "No, please come on Monday."},
]
GOOD = {"query": "Can I get a refund?", "response": "Yes, please send it back."}
BAD = {"query": "Where is my parcel?", "response": "No idea."}
MONITORS = {
    "nightly": {"eval": "stored", "cron": "0 2 * * *"},
    "traffic": {"eval": "live", "every": "1h"},
    "sampled": {"eval": "replies", "sample_percent": 100, "max_per_hour": 50},
}


def polite(pattern="please", name="polite"):
    return {"evaluator": "builtin.regex_match", "name": name, "initializationParameters": {"patterns": [pattern]}}


class Desk(Folder):
    def __init__(self, path, service, *names, **options):
        super().__init__(path)
        self.on(service)
        self.service, self.options, self.rows = service, options, copy.deepcopy(ROWS)
        self.evals = {
            "stored": {"dataset": "golden", "evaluators": [polite()]},
            "live": {"source": {"type": "traces", "agentName": "clerk", "maxTraces": 20}, "evaluators": [polite()]},
            "replies": {"source": {"type": "responses", "agentName": "clerk"}, "evaluators": [polite()]},
        }
        self.datasets = [{"name": "golden", "file": "golden.jsonl"}]
        self.monitors = {name: dict(MONITORS[name]) for name in names}
        self.settings = {"owner": "desk"}
        self.chats([GOOD])
        self.local()
        self.save()

    def local(self, **settings):
        conversations = str(self.path / "chats.jsonl")
        self.service.configure(settings=LocalSettings(conversations=conversations, **settings), **self.options)

    def chats(self, conversations):
        self.write("chats.jsonl", conversations)

    def save(self):
        evals = [{"name": name, **entry} for name, entry in self.evals.items()]
        self.write("evals/azure.eval.yaml", {"datasets": self.datasets, "evals": evals})
        self.write("evals/golden.jsonl", self.rows)
        self.write("evals/azeval.yaml", self.settings | {"monitors": self.monitors})
        return self

    def findings(self):
        result = self.run("drift", "-o", "json", code=None)
        return sorted((item["address"], item["finding"]) for item in result.json["drift"])

    def rules(self):
        """By display name, as someone else reads them."""
        page = self.service.call("GET", "/evaluationrules")
        found = page["value"]
        while link := page.get("nextLink"):
            page = self.service.call("GET", "/evaluationrules", **dict(httpx.URL(link).params))
            found += page["value"]
        return {rule["displayName"] or rule["id"]: rule for rule in found}

    def edit_rule(self, name, change):
        rule = self.rules()[name]
        change(rule)
        self.service.call("PUT", f"/evaluationrules/{rule['id']}", rule)

    def eval_id(self, name):
        """Of the revision that the files declare."""
        changes = self.json("plan", "--target", f"eval.{name}")["changes"]
        return next(change["after"]["id"] for change in changes if change["address"] == f"eval.{name}")

    def puts(self):
        return [item for item in self.service.requests if item.method == "PUT" and "/evaluationrules/" in item.url.path]

    def status(self, *arguments, code=0):
        return {each["name"]: each for each in self.json("monitor", "status", *arguments, code=code)["monitors"]}


def their_rule(service, rule_id, eval_id, dataset_version=None):
    """One that a script made. With a version, it runs that version of `golden`."""
    action = {"type": "traceEvaluation", "source": {"type": "azure_ai_traces", "agent_name": "clerk"}}
    if dataset_version:
        dataset = service.call("GET", f"/datasets/golden/versions/{dataset_version}")
        source = {"type": "jsonl", "source": {"type": "file_id", "id": dataset["id"]}}
        action = {"type": "datasetEvaluation", "source": source}
    schedule = {
        "type": "Recurrence",
        "interval": 6,
        "schedule": {"type": "Hourly"},
        "startTime": "2060-01-01T00:00:00Z",
    }
    body = {"enabled": True, "eventType": "timerTrigger", "schedule": schedule, "action": action | {"evalId": eval_id}}
    return service.call("PUT", f"/evaluationrules/{rule_id}", body)


def refusing(status, *routes, method="GET", body=None):
    def middleware(request, forward):
        if request.method == method and any(f"/{route}" in request.url.path for route in routes):
            return httpx.Response(status, json=body)
        return forward(request)

    return middleware


def editing_rules(edit):
    return editing("/evaluationrules", edit)


def editing_runs(edit):
    return editing("/runs$", edit)
