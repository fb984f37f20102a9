"""Runs some of a run's rows again."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from azeval.reconciler.core.lenient_json import as_count, as_map
from azeval.reconciler.runs.results.classify import ROW_COLUMN
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.start.preflight import Preflight
from azeval.reconciler.runs.start.prepare import Prepared
from azeval.schemas.errors import AzevalError


def prepare_retry(
    preflight: Preflight, results: ProjectResults, same: Prepared, advisory: Collection[str]
) -> Prepared | None:
    """Only rows that errored or never came back. One that a binding evaluator failed has its answer."""
    present: set[int | None] = set()
    rows: dict[int, dict[str, Any]] = {}
    for row in results.rows():
        present.add(row.index)
        failed = any(each.outcome == "failed" and name not in advisory for name, each in row.verdicts.items())
        if row.outcome == "errored" and not failed and row.index is not None:
            rows[row.index] = row.input
    expected = results.pins.rows or as_count(results.run.result_counts.get("total")) or 0
    missing = set() if None in present else set(range(expected)) - present
    if not rows and not missing:
        return None
    if not results.pins.has_rows:
        message = f"The rows of a {results.pins.source} run cannot be sent again one by one."
        raise AzevalError(message, "Start a new run.", code="usage")
    if missing:
        sent = preflight.rows_sent(as_map(same.source.body.get("source")))
        rows |= {index: row for index, row in enumerate(sent) if index in missing}
    source = same.source.only(row | {ROW_COLUMN: str(index)} for index, row in sorted(rows.items()))
    retry = replace(same, source=source, name=f"{results.run.name or results.pins.eval}-retry")
    return retry.with_pins(
        retry_of=results.run.id, rows=len(rows), sampled_from=expected, selection="errored or missing"
    )
