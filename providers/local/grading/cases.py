"""What every grader takes and gives."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from azeval.providers.local.errors import WorkError
from azeval.providers.local.store import Json

Method = Literal["f1", "regex", "string_check", "code", "rubric", "prompt", "library", "skip"]

PLACEHOLDER = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")


@dataclass(frozen=True)
class Criterion:
    """A testing criterion, with its evaluator's version resolved when the run was created."""

    name: str
    type: str
    evaluator: str
    method: Method
    definition: Json
    parameters: Json
    mapping: dict[str, str]
    ignores_direction: bool = False

    @property
    def metric(self) -> str:
        metrics = self.definition.get("metrics") or {self.name: {}}
        return str(max(metrics, key=lambda name: bool(metrics[name].get("is_primary"))))

    @property
    def scale(self) -> Json:
        return dict((self.definition.get("metrics") or {}).get(self.metric, {}))

    @property
    def deployment(self) -> str:
        return str(self.parameters.get("deployment_name") or self.parameters.get("model") or "")

    @property
    def needs_judge(self) -> bool:
        return self.method in ("rubric", "prompt", "library")

    @property
    def lower_is_better(self) -> bool:
        return self.scale.get("desirable_direction") == "decrease" and not self.ignores_direction

    def threshold(self, default: float) -> float:
        declared = (
            self.parameters.get("pass_threshold"),
            self.parameters.get("threshold"),
            self.definition.get("pass_threshold"),
            self.scale.get("threshold"),
        )
        return next((number for each in declared if (number := as_number(each)) is not None), default)

    def verdict(self, score: float, default_threshold: float, reason: str | None = None) -> "Verdict":
        threshold = self.threshold(default_threshold)
        return Verdict(score, score <= threshold if self.lower_is_better else score >= threshold, threshold, reason)


@dataclass(frozen=True)
class Case:
    """One row, what the target made of it, and the criterion's mapped inputs that have a value."""

    item: Json
    sample: Json
    inputs: Json = field(default_factory=dict)
    unlisted: Json = field(default_factory=dict)
    """What a mapping can read of a trace or a stored response, although the output item does not list it."""

    def lookup(self, path: str) -> Any:
        value: Any = {"item": self.unlisted | self.item, "sample": self.sample}
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def require(self, path: str) -> Any:
        value = self.inputs.get(path, self.lookup(path))
        if value is None:
            raise WorkError(f"This row has no value for {{{{{path}}}}}.")
        return value

    def render(self, template: str) -> str:
        return PLACEHOLDER.sub(lambda match: as_text(self.require(match[1])), template)


@dataclass(frozen=True)
class Verdict:
    """With no score, the criterion did not apply to the row. A grader that cannot tell raises instead."""

    score: float | None
    passed: bool | None
    threshold: float | None = None
    reason: str | None = None
    properties: Json = field(default_factory=dict)


Grader = Callable[[Case], Verdict]


def not_applicable(reason: str) -> Verdict:
    return Verdict(None, None, reason=reason)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def checked_score(value: Any, low: float | None, high: float | None) -> float:
    score = as_number(value)
    if score is None:
        raise WorkError(f"The judge gave no usable score: {as_text(value)[:100]}")
    if (low is not None and score < low) or (high is not None and score > high):
        raise WorkError(f"The judge's score, {score:g}, is outside the evaluator's scale.")
    return score
