"""Evaluator versions: numbering, and what the service adds to a definition."""

import re
from typing import TYPE_CHECKING

from azeval.providers.local import catalog, timestamps
from azeval.providers.local.datasets import ASSET_ROOT
from azeval.providers.local.errors import invalid, invalid_eval
from azeval.providers.local.store import Json, Store, encode

if TYPE_CHECKING:  # A worker imports this module, and starts sooner without the settings' models.
    from azeval.providers.local.project import Project

_RUBRIC_INPUTS = "+ query:chat response:chat messages tool_definitions:tools_or_text"


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.~-]{1,256}", name):
        raise invalid("An evaluator's name is 1 to 256 letters, digits, '_', '.', '~' or '-'.")
    if name.startswith(catalog.PREFIX):
        raise invalid(f"Names that start with '{catalog.PREFIX}' are reserved.")


def ordinal(text: str) -> int:
    """The number of a version or an item. Zero, which none has, for any other text."""
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,8}", text) else 0


def find(store: Store, name: str, version: str | None, listed_until: float = float("inf")) -> Json | None:
    """One version, or else the latest, among those written by `listed_until`."""
    unpinned = version in (None, "", "latest")
    number = ordinal(version or "")
    if name.startswith(catalog.PREFIX):
        return catalog.find(name) if unpinned else catalog.find(name, number)
    if unpinned:
        sql = "SELECT doc FROM evaluators WHERE name = ? AND written <= ? ORDER BY version DESC LIMIT 1"
        return store.document(sql, name, listed_until)
    sql = "SELECT doc FROM evaluators WHERE name = ? AND version = ? AND written <= ?"
    return store.document(sql, name, number, listed_until)


def of_criterion(project: "Project", criterion: Json) -> Json:
    """Looks in the lagging list, so a version that was just published is not found."""
    name, version = criterion["evaluator_name"], criterion.get("evaluator_version")
    evaluator = find(project.store, name, version, project.listed_until())
    if evaluator is None:
        raise invalid_eval("EvaluatorNotFound", f"Evaluator '{name}', version '{version or 'latest'}', was not found.")
    return evaluator


def publish(store: Store, name: str, fields: Json, now: float, listed_until: float = float("inf")) -> Json:
    """Numbers the version from the lagging list, so a publish that follows another too soon replaces it."""
    with store.writing():
        listed = find(store, name, None, listed_until)
        version = int(listed["version"]) + 1 if listed else 1
        evaluator = {
            "display_name": None,
            "description": None,
            "categories": [],
            "supported_evaluation_levels": ["turn"],
            "metadata": {},
            "tags": {},
            **fields,
            "id": f"{ASSET_ROOT}/evaluators/{name}/versions/{version}",
            "name": name,
            "version": str(version),
            "evaluator_type": "custom",
            "definition": enrich(name, fields["definition"]),
            "created_by": "local",
            "created_at": timestamps.dotnet(now),
            "modified_at": timestamps.dotnet(now),
        }
        store.execute("REPLACE INTO evaluators VALUES (?, ?, ?, ?)", name, version, now, encode(evaluator))
    return evaluator


def enrich(name: str, definition: Json) -> Json:
    """The definition as the service returns it, with defaults and nulls filled in."""
    enriched = {key: value for key, value in definition.items() if value is not None}
    if definition["type"] == "rubric":
        enriched = _rubric_defaults(name, enriched) | enriched
        enriched["dimensions"] = [{"always_applicable": False} | each for each in definition["dimensions"]]
    if definition["type"] in ("code", "prompt"):
        enriched.setdefault("metrics", {})
        for key in ("init_parameters", "data_schema"):
            declared = {name: value for name, value in enriched.get(key, {}).items() if value is not None}
            enriched[key] = catalog.fields_schema("") | declared
    if "metrics" in enriched:
        enriched["metrics"] = {key: _with_bounds(metric) for key, metric in enriched["metrics"].items()}
    return enriched


def _with_bounds(metric: Json) -> Json:
    return metric | {key: None if metric.get(key) is None else float(metric[key]) for key in ("min_value", "max_value")}


def is_boolean_rubric(definition: Json) -> bool:
    return bool((definition.get("scoring") or {}).get("mode") == "boolean")


def _rubric_defaults(name: str, definition: Json) -> Json:
    return {
        "pass_threshold": 1.0 if is_boolean_rubric(definition) else 0.5,
        "prompt_text": "",
        "init_parameters": catalog.fields_schema("model"),
        "data_schema": catalog.fields_schema(_RUBRIC_INPUTS),
        "metrics": {name: catalog.metric("continuous", 0.0, 1.0) | {"threshold": None, "is_primary": True}},
    }


def missing_names(schema: Json | None, given: set[str]) -> list[str]:
    """What a contract requires beyond `given`. Of `anyOf` sets, the nearest to complete is reported."""
    schema = schema or {}
    alternatives = [missing_names(alternative, given) for alternative in schema.get("anyOf") or ()]
    required = [name for name in schema.get("required") or () if name not in given]
    return required + min(alternatives, key=len, default=[])
