"""A project after a year of use: a long history of ours, among many objects of other teams."""

import contextlib
import io
import json
import sys
from pathlib import Path

import httpx

from azeval.reconciler.cli.main import execute
from benchmarks.processes import served
from benchmarks.projects import one_dataset

REVISIONS, RUNS_OF_EACH, OTHERS_OF_EACH_KIND = 100, 20, 1000
_CONFIG = """\
datasets:
  - {{name: rows-0, file: rows-0.jsonl}}
{old_dataset}evaluators: {evaluators}
evals:
  - name: overlap
    dataset: rows-0
    evaluators: [{{evaluator: builtin.f1_score, initializationParameters: {{threshold: {threshold}}}}}]
"""
_RUBRIC = '[{name: old, definition: {dimensions: [{id: a, description: "Is kind."}]}}]'
_CRITERION = {
    "type": "azure_ai_evaluator",
    "name": "f1",
    "evaluator_name": "builtin.f1_score",
    "data_mapping": {"response": "{{item.response}}", "ground_truth": "{{item.ground_truth}}"},
}


def aged_project(folder: Path, store: Path) -> list[str]:
    """Returns our runs' ids, oldest first. `dataset.old` and `evaluator.old` are ours, and no longer declared."""
    one_dataset(folder, 5, 200)
    with served(0, store) as endpoint, client_of(endpoint) as client:
        run_ids = []
        for revision in range(REVISIONS):
            old = {"old_dataset": "  - {name: old, file: rows-0.jsonl}\n", "evaluators": _RUBRIC}
            keys = old if revision == 0 else {"old_dataset": "", "evaluators": "[]"}
            (folder / "evals" / "azure.eval.yaml").write_text(_CONFIG.format(threshold=(revision + 1) / 200, **keys))
            run_azeval(folder, endpoint, "apply", "--auto-approve")
            run_ids += _add_runs(client, run_azeval(folder, endpoint, "run", "start", "--no-wait", "-o", "json"))
        run_azeval(folder, endpoint, "run", "show", run_ids[-1], "--wait")
        add_other_teams(client, OTHERS_OF_EACH_KIND)
    return run_ids


def client_of(endpoint: str) -> httpx.Client:
    headers = {"Authorization": "Bearer local", "Foundry-Features": "Evaluations=V1Preview"}
    return httpx.Client(base_url=endpoint, headers=headers, trust_env=False)


def run_azeval(folder: Path, endpoint: str, *arguments: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = execute(["-C", str(folder), "--project-endpoint", endpoint, *arguments])
    assert code == 0, err.getvalue()
    return out.getvalue()


def add_other_teams(client: httpx.Client, count: int) -> None:
    rubric = {"definition": {"type": "rubric", "dimensions": [{"id": "a", "description": "Is theirs."}]}}
    config = {"type": "custom", "item_schema": {"type": "object"}}
    for number in range(count):
        name, version = f"team-{number}", {"api-version": "v1"}
        dataset = {"type": "uri_file", "dataUri": "https://storage.invalid/c/rows.jsonl"}
        client.put(f"/datasets/{name}/versions/3.0", json=dataset, params=version).raise_for_status()
        client.post(f"/evaluators/{name}/versions", json=rubric, params=version).raise_for_status()
        body = {
            "name": name,
            "metadata": {"azd_eval": name},
            "data_source_config": config,
            "testing_criteria": [_CRITERION],
        }
        client.post("/openai/v1/evals", json=body).raise_for_status()


def _add_runs(client: httpx.Client, started: str) -> list[str]:
    """Copies of a run that azeval started, so that each has its pins."""
    first = json.loads(started)
    path = f"/openai/v1/evals/{first['eval_id']}/runs"
    body = {key: client.get(f"{path}/{first['id']}").json()[key] for key in ("name", "data_source", "metadata")}
    return [
        first["id"],
        *(client.post(path, json=body).raise_for_status().json()["id"] for _ in range(RUNS_OF_EACH - 1)),
    ]


if __name__ == "__main__":
    print(*aged_project(Path(sys.argv[1]), Path(sys.argv[2])))
