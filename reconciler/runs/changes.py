"""What differs between the pins of two runs."""

from collections.abc import Iterator

from schemas.results import EvaluatorPin, Pins, Result


class Change(Result):
    what: str  # dataset, evaluator, judge, agent or model
    detail: str


def changes_between(before: Pins, after: Pins) -> list[Change]:
    """A pin that one of the runs lacks is unknown, and not a change."""
    found = [*_subjects(before, after)]
    earlier = {pin.name: pin for pin in before.evaluators}
    for pin in after.evaluators:
        old = earlier.pop(pin.name, None)
        found += _evaluator(old, pin) if old else [("evaluator", f"{pin.name} added")]
    found += [("evaluator", f"{name} removed") for name in earlier]
    return [Change(what=what, detail=detail) for what, detail in dict.fromkeys(found)]


def _subjects(before: Pins, after: Pins) -> Iterator[tuple[str, str]]:
    if moved := _moved(before.dataset, after.dataset) or _moved(before.dataset_version, after.dataset_version):
        yield "dataset", f"dataset {moved}"
    elif _moved(before.dataset_fingerprint, after.dataset_fingerprint):
        yield "dataset", "rows edited"
    if moved := _moved(before.agent, after.agent) or _moved(before.agent_version, after.agent_version):
        yield "agent", f"agent {moved}"
    models = (pins.models.get(pins.model or "") for pins in (before, after))
    if moved := _moved(before.model, after.model) or _moved(*models):
        yield "model", f"model {moved}"


def _evaluator(old: EvaluatorPin, new: EvaluatorPin) -> Iterator[tuple[str, str]]:
    if moved := _moved(old.evaluator, new.evaluator) or _moved(old.version, new.version):
        yield "evaluator", f"{new.name} {moved}"
    elif _moved(old.digest, new.digest):
        yield "evaluator", f"{new.name} edited"
    if (old.parameters, old.mapping) != (new.parameters, new.mapping):
        yield "evaluator", f"{new.name} settings"
    if moved := _moved(old.judge, new.judge) or _moved(old.judge_model, new.judge_model):
        yield "judge", f"judge {moved}"


def _moved(old: str | None, new: str | None) -> str | None:
    return f"{old} -> {new}" if old and new and old != new else None
