"""Raw HTTP against the local project, with none of azeval's own client."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from azeval.providers.local.app import create_app

EMBEDDED = "http://project.azeval.invalid/api/projects/local"
EVALS = "/openai/v1/evals"
BLOCK_BLOB = {"x-ms-blob-type": "BlockBlob"}
RUBRIC = {"type": "rubric", "dimensions": [{"id": "polite", "description": "Stays courteous."}]}
_HEADERS = {"Authorization": "Bearer x", "Foundry-Features": "DataGenerationJobs=V1Preview,Schedules=V1Preview"}
_SERVE = """
import sys
from pathlib import Path
from azeval.providers.local.options import Options
from azeval.providers.local.server import serve
from azeval.schemas.local import LocalSettings
options = Options(settings=LocalSettings.model_validate_json(sys.argv[2]), page_size=2)
serve(Path(sys.argv[1]), 0, options, lambda endpoint: print(endpoint, flush=True))
"""


class Clock:
    def __init__(self):
        self.now = 1_790_000_000.0

    def __call__(self):
        return self.now


def criterion(evaluator, parameters=None, *, name=None, version=None, **mapping):
    return {
        "type": "azure_ai_evaluator",
        "name": name or evaluator.removeprefix("builtin."),
        "evaluator_name": evaluator,
        "evaluator_version": version,
        "initialization_parameters": parameters or {},
        "data_mapping": {field: f"{{{{{path}}}}}" for field, path in mapping.items()},
    }


F1 = criterion("builtin.f1_score", response="item.response", ground_truth="item.truth")


def eval_body(*criteria, **fields):
    config = {"type": "custom", "item_schema": {"type": "object"}, "include_sample_schema": True}
    return {"name": "gate", "data_source_config": config, "testing_criteria": list(criteria or [F1])} | fields


def rows_source(rows, target=None):
    """`rows` is a list to send inline, or a dataset's id."""
    inline = not isinstance(rows, str)
    source = (
        {"type": "file_content", "content": [{"item": row} for row in rows]}
        if inline
        else {"type": "file_id", "id": rows}
    )
    if target is None:
        return {"type": "jsonl", "source": source}
    template = {"type": "template", "template": [{"type": "message", "role": "user", "content": "{{item.query}}"}]}
    return {"type": "azure_ai_target_completions", "source": source, "target": target, "input_messages": template}


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refusal(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def fix(response):
    assert response.json()["error"]["code"] == "NotAvailableLocally", response.text
    return response.json()["error"]["fix"]


def until(probe):
    deadline = time.monotonic() + 120
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


@contextmanager
def served(folder, local=None):
    """Yields the server's process and endpoint. Its pages hold two entries."""
    command = [sys.executable, "-c", _SERVE, folder, json.dumps(local or {})]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[3]) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


class Api:
    def __init__(self, endpoint, transport=None):
        self.endpoint = endpoint
        self.http = httpx.Client(transport=transport or httpx.HTTPTransport(verify=False), timeout=60)

    @classmethod
    def embedded(cls, folder, options):
        return cls(EMBEDDED, httpx.WSGITransport(create_app(folder, options)))

    def __call__(self, method, path, body=None, headers=None, **query):
        if not path.startswith("/openai/"):
            query["api-version"] = "v1"
        headers = _HEADERS | (headers or {})
        return self.http.request(method, self.endpoint + path, json=body, headers=headers, params=query)

    def get(self, path, **query):
        return ok(self("GET", path, **query))

    def post(self, path, body=None):
        return ok(self("POST", path, body))

    def linked(self, path, **query):
        page = self.get(path, **query)
        entries = page["value"]
        while page.get("nextLink"):
            page = ok(self.http.get(page["nextLink"], headers=_HEADERS))
            entries += page["value"]
        return entries

    def paged(self, path, **query):
        page = self.get(path, **query)
        entries = page["data"]
        while page["has_more"]:
            page = self.get(path, after=page["last_id"], **query)
            entries += page["data"]
        return entries

    def container(self, name="golden", version="1.0"):
        """The container's address, and its SAS."""
        pending = self.post(f"/datasets/{name}/versions/{version}/startPendingUpload", {})
        return pending["blobReference"]["credential"]["sasUri"].split("?")

    def upload(self, content=b'{"a": 1}\n', name="golden", version="1.0", **fields):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content).encode()
        container, sas = self.container(name, version)
        assert self.http.put(f"{container}/rows.jsonl?{sas}", content=content, headers=BLOCK_BLOB).status_code == 201
        body = {"type": "uri_file", "dataUri": f"{container}/rows.jsonl"} | fields
        return ok(self("PATCH", f"/datasets/{name}/versions/{version}", body))

    def read_address(self, name="golden", version="1.0"):
        reference = self.post(f"/datasets/{name}/versions/{version}/credentials")["blobReference"]
        return f"{reference['blobUri']}?{reference['credential']['sasUri'].partition('?')[2]}"

    def publish(self, name="tone", definition=RUBRIC, **fields):
        return self.post(f"/evaluators/{name}/versions", {"definition": definition} | fields)

    def new_eval(self, *criteria, **fields):
        return f"{EVALS}/{self.post(EVALS, eval_body(*criteria, **fields))['id']}"

    def request_run(self, criteria, rows, target=None, **fields):
        return self("POST", f"{self.new_eval(*criteria)}/runs", {"data_source": rows_source(rows, target)} | fields)

    def start(self, *arguments, **fields):
        """The run's path."""
        run = ok(self.request_run(*arguments, **fields))
        return f"{EVALS}/{run['eval_id']}/runs/{run['id']}"

    def finished(self, path):
        return until(lambda: (found := self.get(path))["status"] not in ("queued", "in_progress") and found)

    def run(self, *arguments, **fields):
        """The completed run, and its items."""
        path = self.start(*arguments, **fields)
        run = self.finished(path)
        assert run["status"] == "completed", run["error"]
        return run, self.paged(f"{path}/output_items", limit=100)
