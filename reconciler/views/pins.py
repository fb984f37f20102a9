"""What a run graded, and with what."""

from collections.abc import Iterator

from azeval.reconciler.core.wording import count
from azeval.schemas.results import (
    EvaluatorPin,
    Pins,
)


def part_text(pins: Pins) -> str:
    """Which rows a partial run has. Empty for a whole run."""
    if not (pins.sampled_from and pins.rows):
        return ""
    share = f"{pins.rows:,} of {count(pins.sampled_from, 'row')}"
    return f"{share} ({pins.selection})" if pins.selection else f"the first {share}"


def pin_facts(pins: Pins) -> Iterator[tuple[str, str]]:
    yield "Eval", f"{pins.eval}{f', revision {pins.revision}' if pins.revision else ''} ({pins.eval_id})"
    rows = part_text(pins) or (count(pins.rows, "row") if pins.rows else "")
    fingerprint = f" ({pins.dataset_fingerprint[:15]})" if pins.dataset_fingerprint else ""
    described = ", ".join(filter(None, (_versioned(pins.dataset or pins.source, pins.dataset_version), rows)))
    yield "Dataset" if pins.dataset else "Source", described + fingerprint
    if pins.agent:
        address = f" ({pins.agent_address})" if pins.agent_address else ""
        yield "Agent", _versioned(pins.agent, pins.agent_version) + address
    if pins.model:
        yield "Model", _deployment(pins.model, pins.models.get(pins.model))
    for index, pin in enumerate(pins.evaluators):
        yield "" if index else "Graded by", _grader(pin)
    if pins.commit:
        on_branch = f" on {pins.branch}" if pins.branch else ""
        yield "Commit", pins.commit + on_branch + (", with edits that are not committed" if pins.edits else "")
    if pins.labels:
        yield "Labels", ", ".join(f"{key}={value}" for key, value in pins.labels.items())


def _versioned(name: str, version: str | None) -> str:
    return f"{name} version {version}" if version else name


def _deployment(name: str, model: str | None) -> str:
    return f"{name} ({model})" if model else name


def _grader(pin: EvaluatorPin) -> str:
    label = "" if pin.evaluator in (pin.name, f"builtin.{pin.name}") else f"{pin.name}: "
    judge = f", judge {_deployment(pin.judge, pin.judge_model)}" if pin.judge else ""
    replaced = " (since replaced)" if pin.replaced else ""
    return label + _versioned(pin.evaluator, pin.version) + replaced + judge
