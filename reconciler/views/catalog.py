"""Facts about remote objects, as table cells."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from reconciler.core.stamps import without_stamp
from reconciler.core.wording import count
from reconciler.views.terminal import Line, Part, table
from schemas.remote import EvaluatorVersion, Run

_RUNS_NAMED = 3


def moment_text(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%d %H:%M UTC") if moment else ""


def tags_text(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(without_stamp(tags).items()))


def runs_text(runs: Sequence[Run]) -> str:
    """Their number, and the ids of the newest."""
    more = ", ..." if len(runs) > _RUNS_NAMED else ""
    return f"{count(len(runs), 'run')}: {', '.join(run.id for run in runs[:_RUNS_NAMED])}{more}" if runs else ""


def fact_lines(facts: Mapping[str, Part | None]) -> list[Line]:
    """Labels and values, without those that are empty."""
    return table((), [[f"{label}:", value] for label, value in facts.items() if value])


def levels_text(remote: EvaluatorVersion) -> str:
    return ", ".join(remote.supported_evaluation_levels or ["turn"])


def evaluator_lines(remote: EvaluatorVersion, owner: str) -> list[Line]:
    definition = remote.definition
    facts = {
        "Name": remote.name,
        "Version": remote.version,
        "Display name": remote.display_name,
        "Description": remote.description,
        "Type": str(definition.get("type") or ""),
        "Levels": levels_text(remote),
        "Inputs": _properties(definition.get("data_schema")),
        "Parameters": _properties(definition.get("init_parameters")),
        "Passes at": str(definition.get("pass_threshold") or ""),
        "Created": moment_text(remote.created_at),
        "Owner": owner,
    }
    lines = fact_lines(facts)
    if dimensions := [item for item in definition.get("dimensions") or () if isinstance(item, dict)]:
        rows = [[str(item.get(key) or "") for key in ("id", "weight", "description")] for item in dimensions]
        lines += ["", *table(["DIMENSION", "WEIGHT", "DESCRIPTION"], rows)]
    if text := definition.get("code_text") or definition.get("prompt_text"):
        lines += ["", *(f"  {line}" for line in str(text).expandtabs().splitlines())]
    return lines


def _properties(schema: Any) -> str:
    schema = schema if isinstance(schema, dict) else {}
    required = schema.get("required") or ()
    return ", ".join(f"{name} (required)" if name in required else name for name in schema.get("properties") or ())
