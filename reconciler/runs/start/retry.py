"""Runs some of a run's rows again: those with no result, and those that the regression gate wants more tries of."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from azeval.reconciler.core.lenient_json import Json, as_map
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import ROW_COLUMN
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.start.preflight import Preflight
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import Row

MOST_RETRIES = 3
_FEW_ROWS = 3

RowsToRetry = dict[int, Row | None]  # by their place in the run; None for one that never came back


def rows_without_result(results: ProjectResults, gating: Gating, *, of_target_too: bool = True) -> RowsToRetry:
    """A row that a binding evaluator failed has its answer, unless a gate compares each evaluator on its own."""
    present: set[int | None] = set()
    rows: RowsToRetry = {}
    for row in results.rows():
        present.add(row.index)
        failed = any(each.outcome == "failed" and name not in gating.advisory for name, each in row.verdicts.items())
        is_wanted = (gating.baseline_gates or not failed) and (of_target_too or not row.error)
        if row.outcome == "errored" and is_wanted and row.index is not None:
            rows[row.index] = row
    if None not in present:
        rows |= dict.fromkeys(set(range(results.expected)) - present)
    return rows


def is_worth_retrying(rows: RowsToRetry, retries: Sequence[Found]) -> bool:
    """While retries fix some rows. A few rows get a second chance, since they can all error again by chance."""
    if not retries:
        return bool(rows)
    has_fewer = len(rows) < (retries[-1].pins.rows or 0)
    return bool(rows) and len(retries) < MOST_RETRIES and (has_fewer or (len(retries) == 1 and len(rows) <= _FEW_ROWS))


def prepare_retry(preflight: Preflight, results: ProjectResults, same: Prepared, rows: RowsToRetry) -> Prepared:
    if not results.pins.has_rows:
        message = f"The rows of a {results.pins.source} run cannot be sent again one by one."
        raise AzevalError(message, "Start a new run.", code="usage")
    whole = preflight.whole_rows(results)
    chosen = {index: whole(row).input for index, row in rows.items() if row}
    if len(chosen) < len(rows):
        sent = preflight.rows_sent(as_map(same.source.body.get("source")))
        chosen |= {index: row for index, row in enumerate(sent) if index in rows and index not in chosen}
    return _only(results, same, sorted(chosen.items()), "retry").with_pins(selection="errored or missing")


def prepare_recheck(
    preflight: Preflight, results: ProjectResults, same: Prepared, tries: Mapping[int, int]
) -> Prepared:
    """One run that holds each row as many times as it is to be tried. `tries` is by the row's number."""
    whole = preflight.whole_rows(results)
    rows = ((row.index, whole(row).input) for row in results.rows() if row.index is not None and row.index + 1 in tries)
    chosen = [(index, row) for index, row in rows for _ in range(tries[index + 1])]
    if not chosen:
        raise AzevalError("The service does not say which rows failed, so they cannot be tried again.", code="usage")
    return _only(results, same, chosen, "recheck").with_pins(selection="failing rows, tried again", recheck=True)


def _only(results: ProjectResults, same: Prepared, rows: Sequence[tuple[int, Json]], purpose: str) -> Prepared:
    # An item can hold a NaN, which no request can.
    sendable = ((index, json.loads(json.dumps(row), parse_constant=lambda _: None)) for index, row in rows)
    source = same.source.only((row | {ROW_COLUMN: str(index)} for index, row in sendable), results.run.id)
    prepared = replace(same, source=source, name=f"{results.run.name or results.pins.eval}-{purpose}")
    return prepared.with_pins(
        retry_of=results.run.id, rows=len(rows), sampled_from=results.expected, repeat=None, rules=None
    )
