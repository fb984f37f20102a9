"""What counts as an evaluator's content. Changing its fingerprint republishes every evaluator of every user."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, product
from typing import Any

from azeval.reconciler.core.fingerprints import digest, fingerprint, normalised
from azeval.reconciler.core.stamps import CLOCK_SKEW_SECONDS, Stamp
from azeval.reconciler.core.stored import comparable
from azeval.schemas.remote import EvaluatorVersion

_ALWAYS_CONTENT = {
    "rubric": ("pass_threshold",),
    "prompt": ("prompt_text",),
    "code": ("code_text",),
}
_CODE_OPTIONS = ("image_tag", "entry_point", "blob_uri")
_DIMENSION_DEFAULTS = {"id": None, "description": None, "weight": 1, "always_applicable": False, "allowed": None}
_METRIC_KEYS = ("type", "desirable_direction", "min_value", "max_value", "threshold", "is_primary")
SCHEMA_KEYS = ("data_schema", "init_parameters")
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


UNCONFIRMED = "unconfirmed"  # the `stored` mark of a version that was published and not yet read back
EMPTY_SCHEMA: Mapping[str, Any] = {"type": "object", "properties": {}, "required": []}
_SCHEMA_KEYWORDS = ("type", "required", "enum", "default", "minimum", "maximum")


def evaluator_stamp(evaluator: EvaluatorVersion) -> Stamp | None:
    """The stamp, if it names an owner and was written for this version and this content."""
    stamp = verified_stamp(evaluator)
    return stamp if stamp and stamp.owner else None


def was_overwritten(remote: EvaluatorVersion) -> bool:
    return Stamp.read(remote.metadata).version == remote.version and verified_stamp(remote) is None


def stored_mark(remote: EvaluatorVersion, keys: Collection[str], now: float) -> str:
    """What the stamp remembers of the definition, as the service stored it."""
    return f"{_known_digest(remote, keys)}-{_whole_digest(remote)}-{int(now)}"


def known_content(definition: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """The values that are known to affect a score, and those under `keys`, which the author wrote."""
    contract = () if definition.get("type", "rubric") == "rubric" else (*SCHEMA_KEYS, "metrics")
    content = evaluator_content(definition, {*keys, *contract})
    for key in content.keys() & SCHEMA_KEYS:
        content[key] = {name: item for name, item in _outline(content[key]).items() if name != "type"}
    if isinstance(content.get("metrics"), dict):
        content["metrics"] = {name: item for name, item in content["metrics"].items() if isinstance(item, dict)}
    return content


def as_sent(remote: EvaluatorVersion) -> Mapping[str, Any] | None:
    """The definition that has the stamp's fingerprint, if the service did no more than complete its schemas."""
    stamp, definition = Stamp.read(remote.metadata), remote.definition
    keys = [key for key in SCHEMA_KEYS if key in stamp.declared_keys and isinstance(definition.get(key), dict)]
    for schemas in product(*(_before_completion(definition[key]) for key in keys)):
        candidate = definition | dict(zip(keys, schemas, strict=True))
        if evaluator_fingerprint(candidate, stamp.declared_keys) == stamp.fingerprint:
            return candidate
    return None


def verified_stamp(remote: EvaluatorVersion) -> Stamp | None:
    stamp = Stamp.read(remote.metadata)
    if stamp.version != remote.version:
        return None
    if not (mark := stamp.mark("stored")):  # from a release that remembered only what it sent
        return stamp if as_sent(remote) is not None else None
    modified = remote.modified_at.timestamp() if remote.modified_at else 0
    if mark == UNCONFIRMED:  # whatever it holds is the result of our write, unless it was modified since
        created = remote.created_at.timestamp() if remote.created_at else 0
        return stamp if modified <= created + 1 else None
    known, _, rest = mark.partition("-")
    whole, _, written = rest.partition("-")
    if known != _known_digest(remote, stamp.declared_keys):
        return None
    # An unknown key may be a new default of the service, so it is an edit only if someone has modified the version.
    edited = written.isdecimal() and modified > int(written) + CLOCK_SKEW_SECONDS and whole != _whole_digest(remote)
    return None if edited else stamp


def _known_digest(remote: EvaluatorVersion, keys: Collection[str]) -> str:
    return digest(comparable(known_content(remote.definition, keys)))


def _whole_digest(remote: EvaluatorVersion) -> str:
    return digest(comparable(evaluator_content(remote.definition, extra_keys(remote.definition))))


def _outline(schema: Any) -> dict[str, Any]:
    """The keywords of a JSON Schema that decide what it accepts."""
    if not isinstance(schema, dict):
        return {}
    outline = {key: schema[key] for key in _SCHEMA_KEYWORDS if key in schema}
    if isinstance(schema.get("properties"), dict):
        outline["properties"] = {name: _outline(item) for name, item in schema["properties"].items()}
    for key in ("anyOf", "oneOf"):
        if isinstance(schema.get(key), list):
            outline[key] = [_outline(item) for item in schema[key]]
    return outline | ({"items": _outline(schema["items"])} if "items" in schema else {})


def _before_completion(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    defaults = [key for key, value in EMPTY_SCHEMA.items() if schema.get(key) == value]
    for size in range(len(defaults) + 1):
        for added in combinations(defaults, size):
            yield {key: value for key, value in schema.items() if key not in added}
