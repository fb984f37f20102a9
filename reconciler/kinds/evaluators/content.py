"""What counts as an evaluator's content. Changing its fingerprint republishes every evaluator of every user."""

from collections.abc import Collection, Mapping
from typing import Any

from reconciler.core.fingerprints import fingerprint, normalised
from reconciler.core.stamps import Stamp
from schemas.remote import EvaluatorVersion

_ALWAYS_CONTENT = {
    "rubric": ("pass_threshold",),
    "prompt": ("prompt_text",),
    "code": ("code_text",),
}
_CODE_OPTIONS = ("image_tag", "entry_point", "blob_uri")
_DIMENSION_DEFAULTS = {"id": None, "description": None, "weight": 1, "always_applicable": False, "allowed": None}
_METRIC_KEYS = ("type", "desirable_direction", "min_value", "max_value", "threshold", "is_primary")
# The service derives these for a rubric, whatever was sent.
DERIVED_FOR_RUBRICS = ("data_schema", "init_parameters", "metrics", "prompt_text")
_IN_DIMENSION = "dimensions."


def extra_keys(definition: Mapping[str, Any]) -> tuple[str, ...]:
    """The keys that are content only because the author wrote them.

    The service adds keys of its own to a definition. Knowing the author's is what tells the two apart.
    """
    kind = definition.get("type", "rubric")
    known = {"type", *_ALWAYS_CONTENT.get(kind, ()), *(_CODE_OPTIONS if kind == "code" else ())}
    nested: set[str] = set()
    if kind == "rubric":
        known |= {"dimensions", "scoring", *DERIVED_FOR_RUBRICS}
        in_dimensions = {key for dimension in _dimensions(definition) for key in dimension}
        nested = {_IN_DIMENSION + key for key in in_dimensions - {*_DIMENSION_DEFAULTS, "generated_weight"}}
    return tuple(sorted((definition.keys() - known) | nested))


def evaluator_content(definition: Mapping[str, Any], extras: Collection[str]) -> dict[str, Any]:
    """A definition with its defaults filled in and the service's additions left out."""
    kind = definition.get("type", "rubric")
    optional = (*extras, *(_CODE_OPTIONS if kind == "code" else ()))
    content = {"type": kind, **{key: definition.get(key) for key in _ALWAYS_CONTENT.get(kind, ())}}
    content |= {key: definition[key] for key in optional if definition.get(key) not in (None, "", {}, [])}
    if isinstance(content.get("metrics"), dict):
        content["metrics"] = {name: _metric(metric) for name, metric in content["metrics"].items()}
    if kind == "rubric":
        mode = (definition.get("scoring") or {}).get("mode") or "likert"
        if content["pass_threshold"] is None:
            content["pass_threshold"] = 1 if mode == "boolean" else 0.5
        nested = [key.removeprefix(_IN_DIMENSION) for key in extras if key.startswith(_IN_DIMENSION)]
        defaults = {**_DIMENSION_DEFAULTS, **dict.fromkeys(nested)}
        content["scoring"] = mode
        content["dimensions"] = [
            {key: default if dimension.get(key) is None else dimension[key] for key, default in defaults.items()}
            for dimension in _dimensions(definition)
        ]
    return dict(normalised(content))


def evaluator_fingerprint(definition: Mapping[str, Any], extras: Collection[str]) -> str:
    return fingerprint(evaluator_content(definition, extras))


def _dimensions(definition: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dimension for dimension in definition.get("dimensions") or [] if isinstance(dimension, dict)]


def _metric(metric: Any) -> Any:
    if not isinstance(metric, dict):
        return metric
    return {key: metric[key] for key in _METRIC_KEYS if key in metric and metric[key] is not False}


def evaluator_stamp(evaluator: EvaluatorVersion) -> Stamp | None:
    stamp = Stamp.read(evaluator.metadata)
    if not stamp.owner or stamp.version != evaluator.version:
        return None
    return stamp if stamp.fingerprint == evaluator_fingerprint(evaluator.definition, stamp.declared_keys) else None
