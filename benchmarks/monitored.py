"""A project whose monitor has made many runs."""

import json
from pathlib import Path

from benchmarks.aged import client_of, run_azeval
from benchmarks.projects import one_dataset


def monitored_project(folder: Path, endpoint: str, runs: int, rows: int) -> None:
    """The runs are copies of one that azeval started, under the name that a rule gives its runs."""
    one_dataset(folder, rows, 200)
    (folder / "evals" / "azeval.yaml").write_text('monitors: {nightly: {eval: overlap, cron: "0 2 * * *"}}\n')
    run_azeval(folder, endpoint, "apply", "--auto-approve")
    first = json.loads(run_azeval(folder, endpoint, "run", "start", "-o", "json"))
    with client_of(endpoint) as client:
        (rule,) = client.get("/evaluationrules", params={"api-version": "v1"}).raise_for_status().json()["value"]
        body = {"name": f"overlap - Scheduled Run [{rule['id']}]", "data_source": first["data_source"]}
        for _ in range(runs):
            run = client.post(f"/openai/v1/evals/{first['eval_id']}/runs", json=body).raise_for_status().json()
    run_azeval(folder, endpoint, "run", "show", run["id"], "--wait")
