"""What differs between the pins of two runs."""

from collections.abc import Iterator
from typing import Literal

from azeval.reconciler.core.previews import is_same_object
from azeval.schemas.results import EvaluatorPin, Pins, Result

Pinned = Literal["dataset", "evaluator", "judge", "agent", "model"]


class ChangedPin(Result):
    what: Pinned
    detail: str


def changes_between(before: Pins, after: Pins) -> list[ChangedPin]:
    """A pin that one of the runs lacks is unknown, and not a change."""
    found = [*_subjects(before, after)]
    earlier = {pin.name: pin for pin in before.evaluators}
    labels = {pin.name for pin in after.evaluators}
    for pin in after.evaluators:
        if pin.name in earlier:
            found += _evaluator(earlier.pop(pin.name), pin)
        elif renamed := [old for old in earlier.values() if old.name not in labels and _is_same_evaluator(old, pin)]:
            old = earlier.pop(renamed[0].name)
            found += [("evaluator", f"{old.name} renamed to {pin.name}"), *_settings(old, pin)]
        else:
            found.append(("evaluator", f"{pin.name} added"))
    found += [("evaluator", f"{name} removed") for name in earlier]
    return [ChangedPin(what=what, detail=detail) for what, detail in dict.fromkeys(found)]


def _subjects(before: Pins, after: Pins) -> Iterator[tuple[Pinned, str]]:
    if _is_previews_copy(before.dataset, after.dataset):
        if before.dataset_fingerprint != after.dataset_fingerprint:
            yield "dataset", "rows edited"
    elif moved := _moved(before.dataset, after.dataset) or _moved(before.dataset_version, after.dataset_version):
        yield "dataset", f"dataset {moved}"
    elif _moved(before.dataset_fingerprint, after.dataset_fingerprint):
        yield "dataset", "rows edited"
    if moved := _moved(before.agent, after.agent) or _moved(before.agent_version, after.agent_version):
        yield "agent", f"agent {moved}"
    models = (pins.models.get(pins.model or "") for pins in (before, after))
    if moved := _moved(before.model, after.model) or _moved(*models):
        yield "model", f"model {moved}"


def _evaluator(old: EvaluatorPin, new: EvaluatorPin) -> Iterator[tuple[Pinned, str]]:
    if _is_previews_copy(old.evaluator, new.evaluator):
        if old.digest != new.digest:
            yield "evaluator", f"{new.name} edited"
    elif moved := _moved(old.evaluator, new.evaluator) or _moved(old.version, new.version):
        yield "evaluator", f"{new.name} {moved}"
    elif _moved(old.digest, new.digest):
        yield "evaluator", f"{new.name} edited"
    yield from _settings(old, new)


def _is_same_evaluator(old: EvaluatorPin, new: EvaluatorPin) -> bool:
    if old.digest and new.digest:
        return old.digest == new.digest
    return (old.evaluator, old.version) == (new.evaluator, new.version)


def _settings(old: EvaluatorPin, new: EvaluatorPin) -> Iterator[tuple[Pinned, str]]:
    if (old.parameters, old.mapping) != (new.parameters, new.mapping) or _moved(old.hidden_digest, new.hidden_digest):
        yield "evaluator", f"{new.name} settings"
    if moved := _moved(old.judge, new.judge) or _moved(old.judge_model, new.judge_model):
        yield "judge", f"judge {moved}"


def _is_previews_copy(old: str | None, new: str | None) -> bool:
    """Its versions are numbered apart from main's, so only the content can be compared."""
    return old != new and is_same_object(old or "", new or "")


def _moved(old: str | None, new: str | None) -> str | None:
    return f"{old} -> {new}" if old and new and old != new else None
