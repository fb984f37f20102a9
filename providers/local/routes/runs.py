"""/openai/v1/evals/{id}/runs"""

import json
import sqlite3
from typing import Any, Literal

from flask import Blueprint, Response, request
from pydantic import Field

from azeval.providers.local import runs
from azeval.providers.local.background import Task, fail_orphans, launch
from azeval.providers.local.errors import ApiError, invalid, not_found
from azeval.providers.local.evaluators import ordinal
from azeval.providers.local.routes import paging
from azeval.providers.local.routes.wire import body, json_response, project
from azeval.providers.local.store import encode
from azeval.providers.local.validation import RequestModel, string_map

routes = Blueprint("runs", __name__, url_prefix="/openai/v1/evals/<eval_id>/runs")

_MOST_REQUEST_BYTES = 2_096_232
_SELECT = "SELECT id, status, error, outcome, doc FROM runs JOIN run_inputs ON run = seq WHERE eval_id = ?"
# The filter selects on execution, whatever its values suggest.
_ITEM_STATUSES = {"pass": "completed", "completed": "completed", "fail": "error", "failed": "error", "error": "error"}


class _NewRun(RequestModel):
    name: str | None = None
    data_source: dict[str, Any]
    evaluation_level: Literal["turn", "conversation"] | None = None
    metadata: dict[str, str | None] | None = None


class _Overwrite(RequestModel):
    status: str | None = Field(default=None, min_length=1)


@routes.post("")
def create_run(eval_id: str) -> Response:
    sent = body(_NewRun)
    # Whitespace does not count. How text outside ASCII does is unknown, so it counts as its escapes, which are longer.
    if len(json.dumps(sent, separators=(",", ":"))) > _MOST_REQUEST_BYTES:
        raise ApiError(413, "RequestEntityTooLarge", "The request is too large for subscription 'local'.")
    new = runs.NewRun(
        eval_id=eval_id,
        name=sent.get("name") or "",
        data_source=sent["data_source"],
        level=sent.get("evaluation_level") or "turn",
        time=project().now(),
        metadata=string_map("metadata", sent.get("metadata")) | {"trigger_type": "oneoff"},
        created_by="local",
    )
    if config := runs.queue(project(), new):
        launch(project().store, [config])
    # Foundry fills these in only after it has responded.
    unset = dict.fromkeys(("metadata", "created_by", "report_url"))
    return json_response(
        new.document() | runs.NO_COUNTS | unset | {"status": "in_progress", "error": runs.NO_ERROR}, 201
    )


@routes.get("")
def list_runs(eval_id: str) -> Response:
    project().existing_eval(eval_id)
    fail_orphans(project().store, "runs")
    clause, values = paging.cursor_clause("runs")
    sql = f"{_SELECT} AND coalesce(? = replace(status, 'queued', 'in_progress'), true) {clause}"
    rows = project().store.all(sql, eval_id, request.args.get("status"), *values)
    return paging.cursor_page([(row["id"], _render(row)) for row in rows], paging.limit())


@routes.get("/<run_id>")
def get_run(eval_id: str, run_id: str) -> Response:
    fail_orphans(project().store, "runs")
    row = project().store.one(f"{_SELECT} AND id = ?", eval_id, run_id)
    if row is None:
        raise not_found(f"Run '{run_id}'")
    return json_response(_render(row))


@routes.post("/<run_id>")
def cancel_run(eval_id: str, run_id: str) -> Response:
    """Only an empty body cancels. Any other, even `{}`, overwrites the counters, as it does on Foundry."""
    seq, store = _sequence_number(eval_id, run_id), project().store
    if request.get_data():
        sent = body(_Overwrite)
        counts = {key: sent.get(key) for key in runs.NO_COUNTS}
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
    return json_response({"object": "eval.run.deleted", "run_id": run_id, "deleted": False})  # as Foundry does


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
    return json_response(row["doc"])


def _sequence_number(eval_id: str, run_id: str) -> int:
    row = project().store.one("SELECT seq FROM runs WHERE id = ? AND eval_id = ?", run_id, eval_id)
    if row is None:
        raise not_found(f"Run '{run_id}'")
    return int(row["seq"])


def _status(stored: str) -> str:
    """Foundry reports a run as in progress from the start."""
    return "in_progress" if stored == "queued" else stored


def _render(row: sqlite3.Row) -> str:
    """Joins three JSON objects as text, since the first can hold a whole dataset."""
    error = runs.NO_ERROR | {"code": "RunFailed", "message": row["error"]} if row["error"] else runs.NO_ERROR
    state = {"status": _status(row["status"]), "error": None if row["status"] == "completed" else error}
    return f"{row['doc'][:-1]},{row['outcome'][1:-1]},{encode(state)[1:]}"
