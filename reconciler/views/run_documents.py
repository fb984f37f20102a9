"""Runs as the documents that `-o json` prints, and as the outputs of a workflow's step."""

import json
from collections.abc import Sequence
from typing import Any

from azeval.reconciler.api.run_list import RunListing
from azeval.reconciler.runs.comparison.compare import gravest
from azeval.reconciler.runs.results.rows import run_json
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views.errors import error_json
from azeval.schemas.comparison import PinChange
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import RunReport, worst_verdict
from azeval.schemas.run_documents import (
    ComparisonDocument,
    ListedRun,
    NoComparison,
    RunDocument,
    RunList,
    StartedRun,
    UnstartedRun,
)


def run_document(item: TrackedRun, *, with_error: bool = False) -> RunDocument:
    """azd's shape, which is the service's run, with ours beside it."""
    fields = run_json(item.found.run, item.found.eval_id)
    fields |= {name: value for name, value in item.report if name != "run"} if item.report else {"pins": item.pins}
    if with_error and item.error:
        fields |= error_json(item.error)
    return RunDocument(**fields | {"gate": item.gate})


def started_document(item: TrackedRun) -> dict[str, Any]:
    run, pins = run_json(item.found.run, item.found.eval_id), item.pins
    document = StartedRun(
        run_id=run["id"],
        run_ids=[found.run.id for found in item.runs],
        eval_name=pins.eval,
        dataset=pins.dataset,
        dataset_version=pins.dataset_version,
        pins=pins,
        **{key: run.get(key) for key in ("id", "name", "status", "created_at", "portal_url", "eval_id")},
    )
    return {key: value for key, value in document if value}


def unstarted_document(name: str, error: AzevalError) -> UnstartedRun:
    return UnstartedRun(eval_name=name, **error_json(error))


def list_document(listing: RunListing) -> RunList:
    items = []
    for found, changes, counts, verdict in listing.page.items:
        ours = {
            "pass_rate": counts.pass_rate if counts else None,
            "gate": verdict,
            "pins": found.pins,
            "changes": [PinChange(what=change.what, detail=change.detail) for change in changes],
        }
        items.append(ListedRun(**run_json(found.run, found.eval_id) | ours))
    return RunList(items=items, count=len(items), total_count=listing.page.total, continuation_token=listing.page.token)


def comparison_document(report: RunReport) -> ComparisonDocument | NoComparison:
    if report.comparison is None:
        return NoComparison(reason=report.no_baseline or "", gates=report.gates, gate=report.gate)
    return ComparisonDocument(**dict(report.comparison), gates=report.gates, gate=report.gate)


def step_outputs(runs: Sequence[TrackedRun]) -> dict[str, str]:
    if not runs:
        return {}
    outputs = {
        "run-id": runs[0].found.run.id,
        "run-ids": json.dumps([found.run.id for item in runs for found in item.runs]),
        "gate": worst_verdict([item.gate for item in runs]),
    }
    compared = [item.report.comparison for item in runs if item.report and item.gating.rules.baseline]
    conclusions = [comparison.conclusion for comparison in compared if comparison]
    return outputs | ({"comparison": gravest(conclusions)} if compared else {})
