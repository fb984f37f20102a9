"""A small project that tests edit as data, and the project's contents as someone else would read and change them."""

import copy
import json

import httpx

from tests.support.folder import Folder

CONFIG = "evals/azure.eval.yaml"
ROWS = [
    {"id": "hours", "query": "When do you open?", "ground_truth": "At nine."},
    {"id": "sunday", "query": "Open on Sunday?", "ground_truth": "No."},
    {"id": "parking", "query": "Where can I park?", "ground_truth": "Behind the shop."},
]
RUBRIC = {
    "type": "rubric",
    "pass_threshold": 0.7,
    "dimensions": [
        {"id": "polite", "description": "Stays courteous.", "weight": 5},
        {"id": "brief", "description": "Uses one sentence.", "weight": 3},
    ],
}
ADDRESSES = ["dataset.golden", "evaluator.tone", "eval.gate", "eval.live", "eval.words"]


def judged(evaluator, **keys):
    return {"evaluator": evaluator, "initializationParameters": {"model": "judge"}, **keys}


class Shop(Folder):
    """`gate` and `live` use the rubric `tone`; `gate` and `words` use the dataset `golden`."""

    def __init__(self, path, name="shop"):
        super().__init__(path)
        self.rows, self.rubric = copy.deepcopy(ROWS), copy.deepcopy(RUBRIC)
        self.dataset = {"name": "golden", "file": "golden.jsonl", "tags": {"team": "front"}}
        self.evaluator = {"name": "tone", "source": "tone.json", "displayName": "Tone"}
        self.gate = {
            "name": "gate",
            "description": "Before a merge.",
            "dataset": "golden",
            "target": {"type": "agent", "name": "clerk"},
            "evaluators": [judged("tone"), judged("builtin.coherence")],
        }
        self.live = {"name": "live", "source": {"type": "traces", "agentName": "clerk"}, "evaluators": [judged("tone")]}
        self.words = {
            "name": "words",
            "dataset": "golden",
            "evaluators": [{"evaluator": "builtin.f1_score", "dataMapping": {"response": "{{item.query}}"}}],
        }
        self.config = {
            "datasets": [self.dataset],
            "evaluators": [self.evaluator],
            "evals": [self.gate, self.live, self.words],
        }
        self.write("azure.yaml", f"name: {name}\n")
        self.save()

    def save(self):
        self.write(CONFIG, self.config)
        self.write("evals/golden.jsonl", self.rows)
        self.write("evals/tone.json", self.rubric)
        return self

    def findings(self, *arguments):
        """(address, finding) for all that `drift` finds, having checked that its exit code agrees."""
        result = self.run("drift", "-o", "json", *arguments, code=None)
        assert result.code == (2 if result.json["drift"] else 0), result.text
        return sorted({(item["address"], item["finding"]) for item in result.json["drift"]})

    def notices(self, *arguments):
        return sorted({(item["address"], item["notice"]) for item in self.json(*arguments)["notices"]})


class Portal:
    """Raw HTTP to a `Service`, sharing no code with azeval's client."""

    def __init__(self, service):
        self.service, self.call = service, service.call

    def _pages(self, path, **params):
        page = self.call("GET", path, **params)
        yield from page["value"]
        while link := page.get("nextLink"):
            page = self.call("GET", path, **dict(httpx.URL(link).params))
            yield from page["value"]

    def versions(self, kind, name):
        return sorted(self._pages(f"/{kind}s/{name}/versions"), key=lambda item: float(item["version"]))

    def names(self, kind):
        return sorted(item["name"] for item in self._pages(f"/{kind}s"))

    def evals(self, name=None):
        found, page = [], {"has_more": True}
        while page["has_more"]:
            page = self.call("GET", "/openai/v1/evals", **({"after": page["last_id"]} if found else {}))
            found += page["data"]
        return [item for item in found if name in (None, item["name"])]

    def blob(self, method, url, content=None):
        with httpx.Client(transport=self.service.app) as client:
            return client.request(
                method, url, content=content, headers={"x-ms-blob-type": "BlockBlob"}
            ).raise_for_status()

    def rows(self, name, version):
        reference = self.call("POST", f"/datasets/{name}/versions/{version}/credentials")["blobReference"]
        address = f"{reference['blobUri']}?{reference['credential']['sasUri'].partition('?')[2]}"
        return [json.loads(line) for line in self.blob("GET", address).content.splitlines()]

    def publish_rows(self, name, version, rows, tags=None, file="rows.jsonl"):
        path = f"/datasets/{name}/versions/{version}"
        container, _, sas = self.call("POST", f"{path}/startPendingUpload", {})["blobReference"]["credential"][
            "sasUri"
        ].partition("?")
        self.blob("PUT", f"{container}/{file}?{sas}", rows if isinstance(rows, bytes) else jsonl(rows))
        return self.call("PUT", path, {"type": "uri_file", "dataUri": f"{container}/{file}", "tags": tags or {}})

    def overwrite_rows(self, rows):
        """Replaces the last blob that azeval uploaded, with the write SAS that it was given."""
        upload = [item for item in self.service.requests if item.method == "PUT"][-1]
        self.blob("PUT", upload.url, jsonl(rows))

    def publish_evaluator(self, name, definition, **fields):
        return self.call("POST", f"/evaluators/{name}/versions", {"definition": definition, **fields})

    def azd_eval(self, name, *criteria, **fields):
        """As `azd ai eval create` makes it: no stamp, and criteria that float."""
        body = {
            "name": name,
            "metadata": {"azd_eval": name},
            "data_source_config": {"type": "custom", "item_schema": {"type": "object"}, "include_sample_schema": True},
            "testing_criteria": [{"type": "azure_ai_evaluator", **criterion} for criterion in criteria],
        }
        self.service.advance(1)
        return self.call("POST", "/openai/v1/evals", body | fields)


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def with_runs(service, runs):
    """Makes the service list `runs`, a map from eval id to runs: the local project cannot run traces or judges."""

    def middleware(request, forward):
        eval_id = request.url.path.removesuffix("/runs").rpartition("/")[2]
        if request.method == "GET" and request.url.path.endswith("/runs") and eval_id in runs:
            return httpx.Response(200, json={"data": runs[eval_id], "has_more": False})
        return forward(request)

    service.middleware.append(middleware)
