"""Grades a run's stored answers with other evaluators, with no call to its target."""

from typing import Any

from azeval.reconciler.core.lenient_json import as_map
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.kinds.evals.answer_columns import HISTORY_COLUMN, AnswerColumns
from azeval.reconciler.kinds.evaluators.shipped.answers import tool_calls
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.regrades import RegradeRequest
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import ROW_COLUMN
from azeval.reconciler.runs.sources.base import AnswerSource
from azeval.reconciler.runs.start.companions import companion_eval
from azeval.reconciler.runs.start.preflight import preflight_of
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.reconciler.runs.start.send import send
from azeval.schemas.results import Pins, Row


def start_regrade(history: History, request: RegradeRequest) -> Found:
    """It has only the criteria that are needed, since each one is paid for."""
    run_id, (answers, calls) = request.answers.run.id, request.cost()
    history.reporter.say(
        f"Regrading the {count(answers, 'stored answer')} of {run_id} with {listed(request.labels)}: "
        f"{count(calls, 'judge call')}, and no call to the target."
    )
    versions = {pin.name: pin.version for pin in request.evaluators}
    reading = AnswerColumns.read_by(
        [criterion for criterion in request.revision.testing_criteria if criterion.name in versions],
        history.evaluators.of(request.pins, request.revision),
        with_history=HISTORY_COLUMN in _stored(next(request.answered_rows())),
    )
    for criterion in reading.criteria:
        if version := versions[criterion["name"]]:
            criterion["evaluator_version"] = version
    remote = companion_eval(history, request.revision, reading.criteria, for_regrades=True)
    pins = Pins(
        eval=request.pins.eval,
        eval_id=remote.id,
        level=request.pins.level,
        source="local",
        rows=answers,
        models=request.pins.models,
        regrade_of=run_id,
        evaluators=request.evaluators,
    )
    whole = preflight_of(history).whole_rows(request.answers)
    rows = (_with_answer(whole(row), reading) for row in request.answered_rows())
    source = AnswerSource({"type": "jsonl", "source": sources.inline(rows)})
    return send(history, Prepared(remote, pins, source, f"regrade-{run_id}"))


def _with_answer(row: Row, reading: AnswerColumns) -> dict[str, Any]:
    stored = _stored(row)
    sample = {key.removeprefix("sample."): value for key, value in stored.items() if key.startswith("sample.")}
    if not sample:
        sample["output_items"] = [{"role": "assistant", "content": row.answer or ""}]
        sample["tool_calls"] = tool_calls({}, stored)
    sample.setdefault("output_text", row.answer or "")
    return reading.row(row.input, sample, stored.get(HISTORY_COLUMN)) | {ROW_COLUMN: row.id}


def _stored(row: Row) -> dict[str, Any]:
    return as_map(row.item.get("datasource_item"))
