"""Projects that have been in use for a while.

python -m benchmarks.histories NAME FOLDER STORE
"""

import contextlib
import io
import json
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx

from azeval.providers.local.store import Store
from azeval.reconciler.cli.main import execute
from azeval.reconciler.runs.pins.metadata import NONCE_KEY
from benchmarks.processes import served
from benchmarks.projects import many_objects, one_dataset, rows_of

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


def aged(folder: Path, store: Path) -> None:
    """Prints our runs' ids, oldest first. `dataset.old` and `evaluator.old` are ours, and no longer declared."""
    one_dataset(folder, 5, 200)
    with served(0, store) as endpoint, client_of(endpoint) as client:
        run_ids = []
        for revision in range(REVISIONS):
            old = {"old_dataset": "  - {name: old, file: rows-0.jsonl}\n", "evaluators": _RUBRIC}
            keys = old if revision == 0 else {"old_dataset": "", "evaluators": "[]"}
            (folder / "evals" / "azure.eval.yaml").write_text(_CONFIG.format(threshold=(revision + 1) / 200, **keys))
            run_azeval(folder, endpoint, "apply", "--auto-approve")
            run_id = json.loads(run_azeval(folder, endpoint, "run", "start", "-o", "json"))["id"]
            run_ids += _multiply(store, run_id, RUNS_OF_EACH)
        add_other_teams(client, OTHERS_OF_EACH_KIND)
    print(*run_ids)


def crowded(folder: Path, store: Path) -> None:
    one_dataset(folder, 2, 200)
    with served(0, store) as endpoint, client_of(endpoint) as client:
        run_azeval(folder, endpoint, "apply", "--auto-approve")
        add_other_teams(client, 60)


def gated(folder: Path, store: Path) -> None:
    """Eleven green builds, since a new one first judges the last against its ten. One row in ten always fails."""
    path = rows_of(one_dataset(folder, 1000, 600))
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows[::10]:
        row["response"] = "No idea."
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    run_azeval(folder, f"local:{store}", "apply", "--auto-approve")
    for _ in range(11):
        run_azeval(folder, f"local:{store}", "run", "start", "--fail-on", "regression")


def built(folder: Path, store: Path) -> None:
    """Main has a gated build of each of 100 evals, and the files are checked out on a branch."""
    many_objects(folder, 100, runnable=True)
    gates = "".join(f"  eval-{number}: {{fail_on: [error-rate=0.5]}}\n" for number in range(100))
    (folder / "evals" / "azeval.yaml").write_text(f"evals:\n{gates}")
    run_azeval(folder, f"local:{store}", "apply", "--auto-approve")
    run_azeval(folder, f"local:{store}", "run", "start", "--all")
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "feature", folder], check=True)


def monitored(folder: Path, store: Path) -> None:
    """300 copies of a run that azeval started, under the name that a rule gives its runs."""
    one_dataset(folder, 1, 200)
    (folder / "evals" / "azeval.yaml").write_text('monitors: {nightly: {eval: overlap, cron: "0 2 * * *"}}\n')
    with served(0, store) as endpoint, client_of(endpoint) as client:
        run_azeval(folder, endpoint, "apply", "--auto-approve")
        first = json.loads(run_azeval(folder, endpoint, "run", "start", "-o", "json"))
        (rule,) = client.get("/evaluationrules", params={"api-version": "v1"}).raise_for_status().json()["value"]
        body = {"name": f"overlap - Scheduled Run [{rule['id']}]", "data_source": first["data_source"]}
        run = client.post(f"/openai/v1/evals/{first['eval_id']}/runs", json=body).raise_for_status().json()
        run_azeval(folder, endpoint, "run", "show", run["id"], "--wait")
    _multiply(store, run["id"], 300)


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


def _multiply(directory: Path, run_id: str, times: int) -> list[str]:
    """Copies a finished run in the store, since each that is really started takes a process. Oldest first."""
    store, ids = Store(directory), [run_id]
    ((original, stored, criteria),) = store.all(
        "SELECT seq, doc, criteria FROM runs JOIN run_inputs ON run = seq WHERE id = ?", run_id
    )
    for _ in range(times - 1):
        time.sleep(0.002)  # runs are told apart by the millisecond
        ids.append(f"evalrun_{uuid.uuid4().hex}")
        run, now = json.loads(stored.replace(run_id, ids[-1])), time.time()
        run["created_at"] = int(now)
        if NONCE_KEY in run["metadata"]:
            run["metadata"][NONCE_KEY] = f"{int(now * 1000)}-{ids[-1][-16:]}"
        with store.writing():
            copy = "INSERT INTO runs SELECT NULL, ?, eval_id, ?, status, error, outcome FROM runs WHERE seq = ?"
            seq = store.execute(copy, ids[-1], now, original).lastrowid
            store.execute("INSERT INTO run_inputs VALUES (?, ?, ?)", seq, json.dumps(run), criteria)
            store.execute("INSERT INTO items SELECT ?, position, status, doc FROM items WHERE run = ?", seq, original)
    return ids


if __name__ == "__main__":
    projects = {project.__name__: project for project in (aged, crowded, gated, built, monitored)}
    projects[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
