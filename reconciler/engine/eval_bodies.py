"""An eval as the service wants it."""

from collections.abc import Mapping, Sequence
from typing import Any

from reconciler.config import templates
from reconciler.config.desired import DesiredEval
from reconciler.engine.lines import AGENT_KEY, DESCRIPTION_KEY, NAME_KEY
from reconciler.stamps import Stamp
from schemas.plan import PlannedCriterion


def eval_body(declared: DesiredEval, criteria: Sequence[PlannedCriterion], stamp: Stamp) -> dict[str, Any]:
    return {
        "name": declared.name,
        "metadata": eval_metadata(declared, stamp, {}),
        "data_source_config": _data_source_config(declared, criteria),
        "testing_criteria": [
            {
                "type": "azure_ai_evaluator",
                "name": item.name,
                "evaluator_name": item.evaluator,
                "evaluator_version": item.version,
                "initialization_parameters": item.parameters,
                "data_mapping": item.mapping,
            }
            for item in criteria
        ],
    }


def eval_metadata(declared: DesiredEval, stamp: Stamp, existing: Mapping[str, str]) -> dict[str, str]:
    """azd's keys are written too, so that its commands and the portal show the same names."""
    azd = {NAME_KEY: declared.name, AGENT_KEY: declared.agent or "", DESCRIPTION_KEY: declared.description or ""}
    labels = {**existing, **{key: value for key, value in azd.items() if value or key in existing}}
    return stamp.onto(labels, f"Eval `{declared.name}`")


def _data_source_config(declared: DesiredEval, criteria: Sequence[PlannedCriterion]) -> dict[str, Any]:
    if declared.source_kind in ("traces", "responses"):
        return {"type": "azure_ai_source", "scenario": declared.source_kind}
    columns = [templates.column_of(template) for item in criteria for template in item.mapping.values()]
    if declared.has_samples:
        columns.append(templates.column_for("query", declared.rows.summary.columns if declared.rows else ()))
    # Rows change under a frozen eval, so the schema names the columns without fixing their types.
    properties = {column: {"type": "array"} if column == "messages" else {} for column in sorted(filter(None, columns))}
    return {
        "type": "custom",
        "item_schema": {"type": "object", "properties": properties},
        "include_sample_schema": declared.has_samples,
    }
