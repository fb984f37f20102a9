"""Evaluator versions: numbering, and what the service adds to a definition."""

import re
from datetime import UTC, datetime

from providers.local import catalog
from providers.local.datasets import ASSET_ROOT
from providers.local.errors import invalid
from providers.local.store import Json, Store, encode

_RUBRIC_INPUTS = ["query", "response", "messages", "tool_definitions"]


def rfc3339(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.~-]{1,256}", name):
        raise invalid("An evaluator's name is 1 to 256 letters, digits, '_', '.', '~' or '-'.")
    if name.startswith(catalog.PREFIX):
        raise invalid(f"Names that start with '{catalog.PREFIX}' are reserved.")


def ordinal(text: str) -> int:
    """The number of a version or an item. Zero, which none has, for any other text."""
    return int(text) if re.fullmatch(r"[1-9][0-9]{0,8}", text) else 0


def find(store: Store, name: str, version: str | None, horizon: float = float("inf")) -> Json | None:
    """One version, or else the latest, among those written by `horizon`."""
    floating = version in (None, "", "latest")
    number = ordinal(version or "")
    if name.startswith(catalog.PREFIX):
        return catalog.find(name) if floating else catalog.find(name, number)
    if floating:
        sql = "SELECT doc FROM evaluators WHERE name = ? AND written <= ? ORDER BY version DESC LIMIT 1"
        return store.document(sql, name, horizon)
    sql = "SELECT doc FROM evaluators WHERE name = ? AND version = ? AND written <= ?"
    return store.document(sql, name, number, horizon)


def publish(store: Store, name: str, fields: Json, now: float, horizon: float = float("inf")) -> Json:
    """Numbers the version from the lagging list, so a publish that follows another too soon replaces it."""
    with store.writing():
        listed = find(store, name, None, horizon)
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
            "created_at": rfc3339(now),
            "modified_at": rfc3339(now),
        }
        store.execute("REPLACE INTO evaluators VALUES (?, ?, ?, ?)", name, version, now, encode(evaluator))
    return evaluator


def enrich(name: str, definition: Json) -> Json:
    """The definition as the service returns it, with defaults and nulls filled in."""
    enriched = {key: value for key, value in definition.items() if value is not None}
    if definition["type"] == "rubric":
        enriched = _rubric_defaults(name, enriched) | enriched
        enriched["dimensions"] = [{"always_applicable": False} | each for each in definition["dimensions"]]
    if "metrics" in enriched:
        unset = {"min_value": None, "max_value": None, "threshold": None, "is_primary": None}
        enriched["metrics"] = {key: unset | metric for key, metric in enriched["metrics"].items()}
    return enriched


def is_boolean_rubric(definition: Json) -> bool:
    return bool((definition.get("scoring") or {}).get("mode") == "boolean")


def _rubric_defaults(name: str, definition: Json) -> Json:
    return {
        "pass_threshold": 1.0 if is_boolean_rubric(definition) else 0.5,
        "prompt_text": "",
        "init_parameters": catalog.object_schema({"model": {"type": "string"}}, [["model"]]),
        "data_schema": catalog.object_schema(catalog.input_types(_RUBRIC_INPUTS), [[]]),
        "metrics": {name: catalog.metric("continuous", 0.0, 1.0, None) | {"is_primary": True}},
    }


def missing_names(schema: Json | None, given: set[str]) -> list[str]:
    """What a contract requires beyond `given`. Of `anyOf` sets, the nearest to complete is reported."""
    schema = schema or {}
    alternatives = [missing_names(alternative, given) for alternative in schema.get("anyOf") or ()]
    required = [name for name in schema.get("required") or () if name not in given]
    return required + min(alternatives, key=len, default=[])
