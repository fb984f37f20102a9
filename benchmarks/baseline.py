"""What a team would write on the official SDK: one object after another, with hashes remembered in a state file.

    python -m benchmarks.baseline ENDPOINT FOLDER

It publishes what changed, and makes one request for each unchanged object to see that it is still there. It prints
how many requests it sent.
"""

import hashlib
import json
import logging
import sys
import warnings
from pathlib import Path
from typing import Any

from azure.ai.projects import AIProjectClient
from azure.core.credentials import AccessToken
from azure.core.pipeline.policies import HeadersPolicy
from ruamel.yaml import YAML


class Placeholder:
    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        return AccessToken("placeholder", 2**33)


class RequestCounter(logging.Handler):
    """The SDK's two HTTP libraries each log one line for a request."""

    count = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.count += "HTTP/1" in record.getMessage()


def deploy(client: AIProjectClient, folder: Path) -> None:
    config = YAML(typ="safe").load(folder / "azure.eval.yaml")
    state_file = folder / "state.json"
    state = json.loads(state_file.read_text()) if state_file.exists() else {}
    evals = client.get_openai_client().evals

    def remembered(key: str, content: bytes) -> bool:
        entry, digest = state.setdefault(key, {}), hashlib.sha256(content).hexdigest()
        same, entry["hash"] = entry.get("hash") == digest, digest
        return same

    for item in config["datasets"]:
        name, path = item["name"], folder / item["file"]
        if remembered(name, path.read_bytes()):
            client.datasets.get(name, state[name]["version"])
        else:
            state[name]["version"] = str(int(state[name].get("version", 0)) + 1)
            client.datasets.upload_file(name=name, version=state[name]["version"], file_path=str(path))

    for item in config["evaluators"]:
        name, content = item["name"], (folder / item["source"]).read_bytes()
        if remembered(name, content):
            client.evaluators.get_version(name, state[name]["version"])
        else:
            body = {"evaluator_type": "custom", "categories": ["quality"], "definition": json.loads(content)}
            state[name]["version"] = client.evaluators.create_version(name, body).version

    for item in config["evals"]:
        name, criteria = item["name"], [criterion(reference, state) for reference in item["evaluators"]]
        if remembered(name, json.dumps(criteria).encode()):
            evals.retrieve(state[name]["id"])
        else:
            source = {"type": "custom", "item_schema": {"type": "object"}, "include_sample_schema": True}
            state[name]["id"] = evals.create(name=name, data_source_config=source, testing_criteria=criteria).id

    state_file.write_text(json.dumps(state))


def criterion(reference: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    name, judge = reference["evaluator"], reference["initializationParameters"]["model"]
    custom = name in state
    return {
        "type": "azure_ai_evaluator",
        "name": name.removeprefix("builtin."),
        "evaluator_name": name,
        "initialization_parameters": {"model" if custom else "deployment_name": judge},
        "data_mapping": {"query": "{{item.query}}", "response": "{{sample.output_items}}"},
    } | ({"evaluator_version": state[name]["version"]} if custom else {})


def main(endpoint: str, folder: str) -> None:
    warnings.simplefilter("ignore")
    counter = RequestCounter()
    for name, level in (("urllib3.connectionpool", logging.DEBUG), ("httpx2", logging.INFO), ("httpx", logging.INFO)):
        logging.getLogger(name).setLevel(level)
        logging.getLogger(name).addHandler(counter)
    policy = HeadersPolicy({"Authorization": "Bearer x"})
    with AIProjectClient(endpoint, Placeholder(), authentication_policy=policy) as client:
        deploy(client, Path(folder) / "evals")
    print(counter.count)


if __name__ == "__main__":
    main(*sys.argv[1:])
