"""Grades a run's stored answers with other evaluators, with no call to its target.

An eval's criteria cannot be edited and read the answer from `{{sample.*}}`, which only a run with a target has. So the
answers go inline to a small eval of their own, whose criteria read them from columns.
"""

import re
from collections.abc import Collection
from typing import Any

from azeval.reconciler.core.lenient_json import as_map
from azeval.reconciler.core.stamps import PREFIX, new_nonce
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.kinds.evals import sources, templates
from azeval.reconciler.kinds.evals.revisions import REGRADES_KEY
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.history.regrades import RegradeRequest
from azeval.reconciler.runs.pins.metadata import NONCE_KEY
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import ROW_COLUMN
from azeval.reconciler.runs.sources.base import Source
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.reconciler.runs.start.send import send
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.remote import Criterion, Eval
from azeval.schemas.results import Pins, Row

_SAMPLE = re.compile(r"\{\{\s*sample\.")


def start_regrade(history: History, request: RegradeRequest) -> Found:
    run_id, (answers, calls) = request.answers.run.id, request.cost()
    history.reporter.say(
        f"Regrading the {count(answers, 'stored answer')} of {run_id} with {listed(request.labels)}: "
        f"{count(calls, 'judge call')}, and no call to the target."
    )
    remote = _regrading_eval(history, request)
    has_own_code = any(
        not pin.evaluator.startswith(BUILTIN_PREFIX) and not pin.calls_judge for pin in request.evaluators
    )
    fields = {templates.sample_field_of(each) for pin in request.evaluators for each in pin.mapping.values()}
    rows = (_with_answer(row, fields, nested=has_own_code) for row in request.answered_rows())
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
    source = Source({"type": "jsonl", "source": sources.inline(rows)})
    return send(history, Prepared(remote, pins, source, f"regrade-{run_id}"))


def _regrading_eval(history: History, request: RegradeRequest) -> Eval:
    """It has only the criteria that are needed, since each one is paid for."""
    versions = {pin.name: pin.version for pin in request.evaluators}
    for remote in history.catalog.regrading_evals(request.revision):
        if {criterion.name: criterion.pin for criterion in remote.testing_criteria} == versions:
            return remote
    criteria = [
        _reading_columns(each, versions[each.name])
        for each in request.revision.testing_criteria
        if each.name in versions
    ]
    columns = {
        templates.column_of(each) for criterion in criteria for each in criterion.get("data_mapping", {}).values()
    }
    properties = {column: {"type": "array"} if column == "messages" else {} for column in sorted(filter(None, columns))}
    owner, nonce = history.owner_of_regrades(request.revision), new_nonce()
    body = {
        "name": f"{request.revision.name}-regrade",
        "metadata": {f"{PREFIX}owner": owner, REGRADES_KEY: request.revision.id, NONCE_KEY: nonce},
        "data_source_config": {
            "type": "custom",
            "item_schema": {"type": "object", "properties": properties},
            "include_sample_schema": False,
        },
        "testing_criteria": criteria,
    }
    remote = history.project.evals.create(body, lambda made: made.metadata.get(NONCE_KEY) == nonce)
    history.catalog.add_eval(remote)
    return remote


def _reading_columns(criterion: Criterion, version: str | None) -> dict[str, Any]:
    def rewritten(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rewritten(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [rewritten(inner) for inner in value]
        return _SAMPLE.sub(rf"{{{{item.{PREFIX}", value) if isinstance(value, str) else value

    fields = {key: value for key, value in criterion.as_json().items() if key != "id" and value not in (None, "")}
    if version:
        fields["evaluator_version"] = version
    return {key: rewritten(value) for key, value in fields.items()}


def _with_answer(row: Row, fields: Collection[str | None], *, nested: bool) -> dict[str, Any]:
    """The row with a column for each field of its answer. Custom code reads `item["sample"]`, as in the first run."""
    stored = as_map(row.item.get("datasource_item"))
    sample: dict[str, Any] = {
        "output_text": row.answer or "",
        "output_items": [{"role": "assistant", "content": row.answer or ""}],
    }
    sample |= {key.removeprefix("sample."): value for key, value in stored.items() if key.startswith("sample.")}
    columns = {PREFIX + name: value for name, value in sample.items() if name in fields or name == "output_text"}
    return {**({"sample": sample} if nested else {}), **row.input, **columns, ROW_COLUMN: row.id}
