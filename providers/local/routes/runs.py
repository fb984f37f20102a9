"""/openai/v1/evals/{id}/runs"""

from flask import Blueprint, Response

from providers.local.routes import paging
from providers.local.routes.evals import existing_eval
from providers.local.routes.wire import project

routes = Blueprint("runs", __name__, url_prefix="/openai/v1/evals/<eval_id>/runs")


@routes.get("")
def list_runs(eval_id: str) -> Response:
    existing_eval(eval_id)
    clause, values = paging.cursor_clause("runs")
    sql = f"SELECT id, doc FROM runs JOIN run_inputs ON run = seq WHERE eval_id = ? {clause}"
    rows = project().store.all(sql, eval_id, *values)
    return paging.cursor_page([(row["id"], row["doc"]) for row in rows], paging.limit())
