"""What a run's pins say about whether it can be compared with another, and about what else changed."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from azeval.reconciler.runs.comparison.sides import Grader
from azeval.reconciler.runs.pins.changes import changes_between
from azeval.schemas.comparison import PinChange
from azeval.schemas.results import EvaluatorPin, Pins, Scale

# OpenAI's own graders, whose whole definition is in their parameters.
_UNVERSIONED = ("string_check", "text_similarity", "label_model", "score_model", "python")


def grader_of(pin: EvaluatorPin, pins: Pins) -> Grader:
    scale = pin.scale or Scale()
    # Where the answer comes from is the very thing under test.
    inputs = {name: template for name, template in pin.mapping.items() if name != "response"}
    facts = {
        "content": (pin.fingerprint, pin.digest, pin.version and f"{pin.evaluator}@{pin.version}", pin.evaluator),
        "parameters": (_canonical(pin.parameters),),
        "hidden parameters": (pin.hidden_digest,),
        "judge model": (pin.judge_model, pin.judge),  # older pins name one for code, which calls none
        "input mapping": (_canonical(inputs),),
        "level": (pins.level,),
    }
    unpinned = pin.version is None and pin.evaluator not in _UNVERSIONED
    return Grader(
        facts,
        lower_is_better=scale.lower_is_better if pin.scale else None,
        worst_score=scale.worst,
        span=None if scale.minimum is None or scale.maximum is None else scale.maximum - scale.minimum,
        unpinned=unpinned,
        verdicts_only=not scale.direction_known,
    )


def match_evaluators(before: Mapping[str, Grader], after: Mapping[str, Grader]) -> dict[str, str]:
    """For each label in `after`, the label in `before` with the same content, if there is one."""
    matches = {name: name for name, grader in after.items() if not unlike(before.get(name), grader)}
    unclaimed = {label: grader for label, grader in before.items() if label not in matches}
    for name in after.keys() - matches.keys():
        same = [label for label, old in unclaimed.items() if not unlike(old, after[name])]
        if same:
            matches[name] = min(same, key=lambda label: unclaimed[label].regrade_of != name)
    return {name: matches[name] for name in after if name in matches}


def needs_regrade(baseline: Pins, candidate: Pins, advisory: Collection[str] = ()) -> dict[str, str]:
    """The candidate's binding evaluators, changed or new, that the baseline has no results for, each with why."""
    before = {pin.name: grader_of(pin, baseline) for pin in baseline.evaluators}
    after = {pin.name: grader_of(pin, candidate) for pin in candidate.evaluators}
    settled = {*match_evaluators(before, after), *advisory}
    return {name: unlike(before.get(name), after[name]) or "" for name in after if name not in settled}


def unlike(before: Grader | None, after: Grader | None) -> str | None:
    """Why an evaluator's scores cannot be compared, if they cannot."""
    if before is None or after is None:
        return f"it is not in the {'candidate' if before else 'baseline'}"
    changed = [fact for fact, identifiers in after.facts.items() if _differs(before.facts[fact], identifiers)]
    return f"its {' and '.join(changed)} changed" if changed else None


def _differs(before: tuple[str | None, ...], after: tuple[str | None, ...]) -> bool:
    return next((old != new for old, new in zip(before, after, strict=True) if None not in (old, new)), False)


def pin_changes(before: Pins, after: Pins) -> list[PinChange]:
    """As `run list` marks them, with the eval and the commit."""
    changes = [PinChange(what=item.what, detail=item.detail) for item in changes_between(before, after)]
    if before.eval != after.eval:
        changes.insert(0, PinChange(what="eval", detail=f"eval {before.eval} -> {after.eval}"))
    if before.commit and after.commit and before.commit != after.commit:
        changes.append(PinChange(what="commit", detail=f"commit {before.commit[:12]} -> {after.commit[:12]}"))
    if before.edits != after.edits:
        changes.append(PinChange(what="commit", detail="edits that are not committed"))
    return changes


def _canonical(values: Mapping[str, Any]) -> str:
    """A service may return `3` as `3.0`."""
    whole = {key: int(value) for key, value in values.items() if isinstance(value, float) and value.is_integer()}
    return json.dumps({**values, **whole}, sort_keys=True, ensure_ascii=False)
