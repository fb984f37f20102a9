"""A stored definition as a person would write it."""

from typing import Any

from azeval.reconciler.core.fingerprints import normalised
from azeval.reconciler.kinds.evaluators.content import (
    DERIVED_FOR_RUBRICS,
    EMPTY_SCHEMA,
    as_sent,
    evaluator_stamp,
    extra_keys,
)
from azeval.schemas.remote import EvaluatorVersion

_FIRST_KEYS = ("type", "id", "description", "weight", "pass_threshold", "scoring")


def clean_definition(remote: EvaluatorVersion) -> dict[str, Any]:
    """The definition as a person would write it: the same content, without the service's additions."""
    stamp = evaluator_stamp(remote)
    sent = (as_sent(remote) if stamp else None) or remote.definition
    definition = {
        key: value
        for key, value in sent.items()
        if value not in (None, "", {}, []) and (value != EMPTY_SCHEMA or (stamp and key in stamp.declared_keys))
    }
    if definition.setdefault("type", "rubric") == "rubric":
        definition = _clean_rubric(definition)
    if "metrics" in definition:
        definition["metrics"] = normalised(definition["metrics"])
    if stamp:  # it records which other keys the author wrote
        for key in set(extra_keys(definition)) - set(stamp.declared_keys):
            definition.pop(key, None)
            for dimension in definition["dimensions"] if key.startswith("dimensions.") else ():
                dimension.pop(key.partition(".")[2], None)
    return _in_reading_order(definition)


def _clean_rubric(definition: dict[str, Any]) -> dict[str, Any]:
    rubric = {key: value for key, value in definition.items() if key not in DERIVED_FOR_RUBRICS}
    boolean = (rubric.get("scoring") or {}).get("mode") == "boolean"
    if not boolean:
        rubric.pop("scoring", None)
    written = [dimension for dimension in rubric.get("dimensions", []) if isinstance(dimension, dict)]
    weighted = any(dimension.get("weight") not in (None, 1) for dimension in written)
    rubric["dimensions"] = []
    for dimension in written:
        changes = {
            "weight": (dimension.get("weight") or 1) if weighted else None,
            "always_applicable": dimension.get("always_applicable") or None,
            "generated_weight": None,
        }
        kept = {key: value for key, value in (dimension | changes).items() if value is not None}
        rubric["dimensions"].append(_in_reading_order(kept))
    return rubric


def _in_reading_order(pairs: dict[str, Any]) -> dict[str, Any]:
    return {**{key: pairs[key] for key in _FIRST_KEYS if key in pairs}, **pairs}
