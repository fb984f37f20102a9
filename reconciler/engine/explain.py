"""Adds what a reviewer wants to see and no decision depends on: row diffs, and the runs that stay behind."""

from dataclasses import replace
from typing import Any

from providers.foundry.project import Project
from reconciler.core.diagnostics import FileError
from reconciler.engine.decisions import Decision
from reconciler.kinds.datasets.config import DesiredDataset
from reconciler.rows.diff import diff_rows, id_column_of, published_lines
from reconciler.rows.remote import RemoteRows
from schemas.errors import AzevalError
from schemas.remote import DatasetVersion


def explain(decision: Decision, project: Project, rows: RemoteRows, id_setting: str | None) -> Decision:
    change = decision.change
    if change.action != "new_version" and change.reason not in ("conflict", "reverted"):
        return decision
    try:
        if isinstance(decision.declared, DesiredDataset) and isinstance(decision.remote, DatasetVersion):
            return _with_row_diff(decision, decision.declared, decision.remote, rows, id_setting)
        if decision.history:
            return _amended(decision, pinned_runs=len(project.runs.of(decision.history.head.remote.id)))
    except (AzevalError, FileError, ValueError, RecursionError) as error:
        what = "Earlier runs could not be counted" if decision.history else "The published rows could not be read"
        why = " ".join(filter(None, (str(error), getattr(error, "suggestion", None))))
        findings = [item.model_copy(update={"detail": f"{item.detail} {what}: {why}"}) for item in decision.findings]
        return replace(_amended(decision, notes=[*change.notes, f"{what}: {why}"]), findings=findings)
    return decision


def _with_row_diff(
    decision: Decision, declared: DesiredDataset, remote: DatasetVersion, rows: RemoteRows, id_setting: str | None
) -> Decision:
    assert declared.rows
    path, id_column = rows.path(remote), id_column_of(declared.rows, id_setting)
    sides = [lambda: published_lines(path), declared.rows.lines]
    forward = diff_rows(sides[0], sides[1], id_column) if decision.findings[0].finding == "unapplied" else None
    findings = [
        item.model_copy(update={"rows": forward or diff_rows(sides[1], sides[0], id_column)})
        for item in decision.findings
    ]
    if decision.change.action == "new_version":
        decision = _amended(decision, rows=forward or diff_rows(sides[0], sides[1], id_column))
    return replace(decision, findings=findings)


def _amended(decision: Decision, **fields: Any) -> Decision:
    return replace(decision, change=decision.change.model_copy(update=fields))
