"""/openai/v1/evals/{id}/runs"""

import json
import sqlite3
import uuid
from dataclasses import asdict
from typing import Any, Literal

from flask import Blueprint, Response, request
from pydantic import Field

from providers.local import readiness
from providers.local.background import Task, fail_orphans
from providers.local.errors import invalid, not_found
from providers.local.evaluators import ordinal
from providers.local.grading.cases import Criterion
from providers.local.routes import paging
from providers.local.routes.data_sources import check_data_source
from providers.local.routes.evals import evaluator_of, existing_eval
from providers.local.routes.wire import Shape, body, project, reply, string_map
from providers.local.store import Json, encode

routes = Blueprint("runs", __name__, url_prefix="/openai/v1/evals/<eval_id>/runs")

_NOTICE = "Graded by azeval's local project. These are not Foundry's scores."
_NO_COUNTS = encode({"result_counts": None, "per_testing_criteria_results": None, "per_model_usage": None})
_SELECT = "SELECT id, status, error, outcome, doc FROM runs JOIN run_inputs ON run = seq WHERE eval_id = ?"
# The filter selects on execution, whatever its values suggest.
_ITEM_STATUSES = {"pass": "completed", "completed": "completed", "fail": "error", "failed": "error", "error": "error"}


class _NewRun(Shape):
    name: str | None = None
    data_source: dict[str, Any]
    evaluation_level: Literal["turn", "conversation"] | None = None
    metadata: dict[str, str | None] | None = None


class _Overwrite(Shape):
    status: str | None = Field(default=None, min_length=1)


@routes.post("")
def create_run(eval_id: str) -> Response:
    sent = body(_NewRun)
    level = sent.get("evaluation_level") or "turn"
    declared = existing_eval(eval_id)["testing_criteria"]
    agent = check_data_source(sent["data_source"])
    agent_exists = agent is None or project().has_agent(agent)
    address = readiness.agent_address(project(), agent) if agent and agent_exists else None
    criteria = [_resolve(criterion, level) for criterion in declared]
    run = {
        "object": "eval.run",
        "id": f"evalrun_{uuid.uuid4().hex}",
        "eval_id": eval_id,
        "name": sent.get("name") or "",
        "created_at": int(project().now()),
        "evaluation_level": level,
        "data_source": sent["data_source"],
        "metadata": string_map("metadata", sent.get("metadata")),
        "properties": {"notice": _NOTICE},
        "report_url": "",
    }
    task = _queue(run, criteria)
    if agent_exists:
        task.launch(readiness.order_for(project(), "runs", task.id, address))
    else:
        task.abandon(f"Agent '{agent}' was not found.")
    del run["metadata"]  # Foundry can leave it out of this one answer.
    return reply(run | json.loads(_NO_COUNTS) | {"status": "queued", "error": None}, 201)


@routes.get("")
def list_runs(eval_id: str) -> Response:
    existing_eval(eval_id)
    fail_orphans(project().store, "runs")
    clause, values = paging.cursor_clause("runs")
    sql = f"{_SELECT} AND status = coalesce(?, status) {clause}"
    rows = project().store.all(sql, eval_id, request.args.get("status"), *values)
    return paging.cursor_page([(row["id"], _render(row)) for row in rows], paging.limit())


@routes.get("/<run_id>")
def get_run(eval_id: str, run_id: str) -> Response:
    fail_orphans(project().store, "runs")
    row = project().store.one(f"{_SELECT} AND id = ?", eval_id, run_id)
    if row is None:
        raise not_found(f"Run '{run_id}'")
    return reply(_render(row))


@routes.post("/<run_id>")
def cancel_run(eval_id: str, run_id: str) -> Response:
    """Only an empty body cancels. Any other, even `{}`, overwrites the counters, as it does on Foundry."""
    seq, store = _sequence_number(eval_id, run_id), project().store
    if request.get_data():
        sent = body(_Overwrite)
        counts = {key: sent.get(key) for key in json.loads(_NO_COUNTS)}
        with store.writing():
            sql = "UPDATE runs SET status = coalesce(?, status), outcome = ? WHERE seq = ?"
            store.execute(sql, sent.get("status"), encode(counts), seq)
    else:
        Task(store, "runs", run_id).update("canceled")  # A finished run stays as it is, and this still succeeds.
    return get_run(eval_id, run_id)


@routes.delete("/<run_id>")
def delete_run(eval_id: str, run_id: str) -> Response:
    store = project().store
    with store.writing():
        store.execute("DELETE FROM runs WHERE seq = ?", _sequence_number(eval_id, run_id))
    return reply({"object": "eval.run.deleted", "run_id": run_id, "deleted": True})


@routes.get("/<run_id>/output_items")
def list_items(eval_id: str, run_id: str) -> Response:
    where, size = "run = ?", paging.limit()
    values: list[object] = [_sequence_number(eval_id, run_id)]
    descending = paging.choice("order", "asc", "desc") == "desc"
    if "status" in request.args:
        where += " AND status = ?"
        values.append(_ITEM_STATUSES[paging.choice("status", *_ITEM_STATUSES)])
    if after := request.args.get("after"):
        if not ordinal(after):
            raise invalid(f"'after' names '{after}', which does not exist.")
        where += f" AND position {'<' if descending else '>'} ?"
        values.append(int(after) - 1)
    sql = f"SELECT position, doc FROM items WHERE {where} ORDER BY position {'DESC' if descending else 'ASC'} LIMIT ?"
    rows = project().store.all(sql, *values, size + 1)
    return paging.cursor_page([(str(row["position"] + 1), row["doc"]) for row in rows], size)


@routes.get("/<run_id>/output_items/<item_id>")
def get_item(eval_id: str, run_id: str, item_id: str) -> Response:
    sql = "SELECT doc FROM items WHERE run = ? AND position = ?"
    row = project().store.one(sql, _sequence_number(eval_id, run_id), ordinal(item_id) - 1)
    if row is None:
        raise not_found(f"Output item '{item_id}'")
    return reply(row["doc"])


def _resolve(declared: Json, level: str) -> Criterion:
    evaluator = evaluator_of(declared) if declared["type"] == "azure_ai_evaluator" else None
    return readiness.resolve(project(), declared, evaluator, level)


def _queue(run: Json, criteria: list[Criterion]) -> Task:
    store = project().store
    task = Task(store, "runs", run["id"])
    with store.writing():
        existing_eval(run["eval_id"])
        sql = "INSERT INTO runs (id, eval_id, written, status, outcome) VALUES (?, ?, ?, 'queued', ?)"
        seq = store.execute(sql, run["id"], run["eval_id"], project().now(), _NO_COUNTS).lastrowid
        store.execute("INSERT INTO run_inputs VALUES (?, ?, ?)", seq, encode(run), encode([*map(asdict, criteria)]))
        task.folder.mkdir()
    return task


def _sequence_number(eval_id: str, run_id: str) -> int:
    row = project().store.one("SELECT seq FROM runs WHERE id = ? AND eval_id = ?", run_id, eval_id)
    if row is None:
        raise not_found(f"Run '{run_id}'")
    return int(row["seq"])


def _render(row: sqlite3.Row) -> str:
    """Joins three JSON objects as text, since the first can hold a whole dataset."""
    state = {"status": row["status"], "error": {"code": row["error"] and "RunFailed", "message": row["error"]}}
    return f"{row['doc'][:-1]},{row['outcome'][1:-1]},{encode(state)[1:]}"
