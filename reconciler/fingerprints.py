"""What counts as content. Changing anything here republishes every object of every user."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from threading import Thread
from typing import Any

from schemas.scalars import Unquoted, typed

SCHEME = "v1"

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
_BATCH_BYTES = 4 << 20
_LONG_ROW = 500

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False, check_circular=False).encode


def canonical_row(row: dict[str, Any], text: str | None) -> str:
    """Equal to `canonical(row)`. That spends its time looking for what to escape, and plain text has nothing."""
    if text and len(text) > _LONG_ROW and text.isascii() and "\\" not in text and "\x7f" not in text:
        pairs = [
            f'"{key}":"{row[key]}"' if type(row[key]) is str else f'"{key}":{canonical(row[key])}'
            for key in sorted(row)
        ]
        return f"{{{','.join(pairs)}}}"
    return canonical(row)


def fingerprint(value: Any) -> str:
    return f"{SCHEME}:{hashlib.sha256(canonical(normalised(value)).encode()).hexdigest()}"


def digest(value: Any) -> str:
    """A short token that tells whether something changed. It never decides a version."""
    return fingerprint(value)[-12:]


class RowHasher:
    """A dataset's fingerprint: its parsed rows, in order. Each batch is hashed on another core while more is parsed."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._lines: list[str] = []
        self._size = 0
        self._hashing: Thread | None = None

    def add(self, row: dict[str, Any], text: str | None) -> None:
        """`text` is the JSON that `row` was parsed from, if any."""
        self._lines.append(line := canonical_row(row, text))
        self._size += len(line)
        if self._size > _BATCH_BYTES:
            self._hashing = Thread(target=self._hash.update, args=(self._next_batch(),))
            self._hashing.start()

    def fingerprint(self) -> str:
        self._hash.update(self._next_batch())
        return f"{SCHEME}:{self._hash.hexdigest()}"

    def _next_batch(self) -> bytes:
        batch, self._lines, self._size = "\n".join([*self._lines, ""]).encode(), [], 0
        if self._hashing:
            self._hashing.join()
        return batch


def normalised(value: Any) -> Any:
    """Without nulls in maps or carriage returns in text, and with 1.0 as 1."""
    if isinstance(value, Mapping):
        return {key: normalised(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [normalised(item) for item in value]
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    return int(value) if isinstance(value, float) and value.is_integer() else value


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


def parameter_content(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A threshold is a number, in quotes or not. Any other text may mean something as text, such as `1.10`."""
    return {
        name: typed(Unquoted(value)) if name.endswith("threshold") and isinstance(value, str) else value
        for name, value in parameters.items()
    }


def eval_fingerprint(criteria: Iterable[Mapping[str, Any]], shape: str) -> str:
    """The order of criteria changes no score, so it is not content."""
    return fingerprint({"criteria": sorted(criteria, key=lambda criterion: criterion["name"]), "shape": shape})


def _dimensions(definition: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dimension for dimension in definition.get("dimensions") or [] if isinstance(dimension, dict)]


def _metric(metric: Any) -> Any:
    if not isinstance(metric, dict):
        return metric
    return {key: metric[key] for key in _METRIC_KEYS if key in metric and metric[key] is not False}
