"""Which gates apply to a run: those in azeval.yaml, and those on the command line as well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reconciler.runs.gate_syntax import (
    REGRESSION,
    Gate,
    InvalidGate,
    check_something_binds,
    find_label,
    label_of,
    parse_gate,
)
from schemas.results import Pins, Scale
from schemas.run_settings import EvalSettings


@dataclass(frozen=True)
class Gating:
    gates: tuple[Gate, ...] = ()  # with evaluators under their labels
    advisory: frozenset[str] = frozenset()
    baseline: str | None = None  # None where nothing is to be compared
    allow_missing_baseline: bool = False

    @property
    def regression_gates(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.measure == REGRESSION]

    @property
    def binds(self) -> bool:
        return any(not gate.advisory for gate in self.gates)


def labels_of(pins: Pins) -> dict[str, str]:
    return {pin.name: pin.evaluator for pin in pins.evaluators}


def gating_for(pins: Pins, flags: Sequence[Gate], settings: EvalSettings, *, starting: bool) -> Gating:
    """Refuses a gate that could never be judged.

    An earlier run may lack an evaluator that the settings have since gained. It is still shown, and breaches that gate.
    """
    labels = labels_of(pins)
    scales = {pin.name: pin.scale for pin in pins.evaluators}

    def resolved(name: str, strict: bool) -> str:
        return label_of(name, labels) if strict else find_label(name, labels) or name

    def bound(gate: Gate, strict: bool) -> Gate:
        if gate.evaluator is None:
            return gate
        label = resolved(gate.evaluator, strict)
        if strict and gate.measure == "mean":
            _check_on_scale(gate, scales[label])
        return replace(gate, evaluator=label)

    advisory = frozenset(resolved(name, starting) for name in settings.advisory)
    kept = [bound(parse_gate(text), starting) for text in settings.fail_on]
    gates = [replace(gate, advisory=gate.evaluator in advisory) for gate in kept]
    gates += [bound(gate, True) for gate in flags]  # asked for by name, so binding even on an advisory evaluator
    check_something_binds(gates, advisory, labels)
    return Gating(tuple({(gate.evaluator, gate.measure, gate.limit): gate for gate in gates}.values()), advisory)


def _check_on_scale(gate: Gate, scale: Scale | None) -> None:
    if scale and not scale.direction_known:
        message = f"`{gate.text}` cannot be judged: it is not certain which scores of `{gate.evaluator}` are good."
        raise InvalidGate(message, f"Gate on its verdicts, as in `{gate.evaluator}.pass-rate=0.95`.")
    if scale and scale.minimum is not None and scale.maximum is not None:
        span = f"from {scale.minimum:g} to {scale.maximum:g}"
        if not scale.minimum <= float(gate.limit) <= scale.maximum:
            raise InvalidGate(
                f"`{gate.text}` is off the scale: `{gate.evaluator}` scores {span}.", f"Give a limit {span}."
            )
