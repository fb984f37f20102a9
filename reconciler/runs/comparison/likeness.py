"""What a run's pins say about whether it can be compared with another, and about what else changed."""

import json
from collections.abc import Mapping
from typing import Any

from reconciler.runs.comparison.sides import Grader
from schemas.comparison import PinChange
from schemas.results import EvaluatorPin, Pins, Scale


def grader_of(pin: EvaluatorPin, pins: Pins) -> Grader:
    scale = pin.scale or Scale()
    # Where the answer comes from is the very thing under test.
    inputs = {name: template for name, template in pin.mapping.items() if name != "response"}
    facts = {
        "content": (pin.fingerprint, pin.version and f"{pin.evaluator}@{pin.version}", pin.evaluator),
        "parameters": (_canonical(pin.parameters),),
        "judge model": (pin.judge_model, pin.judge or ""),
        "input mapping": (_canonical(inputs),),
        "level": (pins.level,),
    }
    return Grader(facts, scale.lower_is_better, scale.worst)


def pin_facts(pins: Pins) -> dict[str, str | None]:
    """By what a reader would call each. Two runs that give the same were started alike."""
    facts = {
        "eval": _versioned(pins.eval, "revision", pins.revision),
        "dataset": _versioned(pins.dataset, "version", pins.dataset_version),
        "source": pins.source,
        "agent": _versioned(pins.agent, "version", pins.agent_version),
        "model": pins.models.get(pins.model or "", pins.model),
        "commit": pins.commit and pins.commit[:12],
    }
    if pins.source == "local":  # no version stands for these rows
        facts["rows"] = pins.dataset_fingerprint and pins.dataset_fingerprint[:19]
    for pin in pins.evaluators:
        facts[f"evaluator {pin.name}"] = _versioned(pin.evaluator, "version", pin.version)
        facts[f"parameters of {pin.name}"] = _canonical(pin.parameters) if pin.parameters else None
        facts[f"judge of {pin.name}"] = pin.judge_model or pin.judge
    return facts


def pin_changes(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> list[PinChange]:
    changed = [pin for pin in {**after, **before} if before.get(pin) != after.get(pin)]
    return [PinChange(pin=pin, baseline=before.get(pin), candidate=after.get(pin)) for pin in changed]


def _versioned(name: str | None, word: str, version: object) -> str | None:
    return f"{name} {word} {version}" if name and version else name


def _canonical(values: Mapping[str, Any]) -> str:
    """A service may return `3` as `3.0`."""
    whole = {key: int(value) for key, value in values.items() if isinstance(value, float) and value.is_integer()}
    return json.dumps({**values, **whole}, sort_keys=True, ensure_ascii=False)
