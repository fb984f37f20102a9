"""Which gates apply to a run: those of azeval.yaml and of the flags, checked against its evaluators."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.runs.gates.parse import (
    Gate,
    InvalidGate,
    baseline_kind,
    check_label,
    check_something_binds,
    find_label,
    label_of,
    labels_of,
    on_label,
    parse_gate,
)
from azeval.schemas.results import GateRules, Pins, Scale
from azeval.schemas.settings import Settings

_DEFAULT_BASELINES = (None, "previous", "latest")


@dataclass(frozen=True)
class GateFlags:
    """What one command adds to the rules of azeval.yaml, or of the run."""

    fail_on: Sequence[Gate] = ()
    no_gate: bool = False
    baseline: str | None = None
    group_by: str | None = None
    regrade: bool = True
    junit_file: Path | None = None

    def over(self, rules: GateRules) -> GateRules:
        """Gates are added, so that a flag never lowers a limit. The other flags replace their setting."""
        if self.no_gate:
            kept = rules.baseline if any(gate.needs_baseline for gate in self.fail_on) else None
            rules = rules.model_copy(update={"fail_on": [], "flags": [], "baseline": kept})
        changes: dict[str, object] = {
            "flags": list(dict.fromkeys([*rules.flags, *(gate.text for gate in self.fail_on)])),
            "baseline": self.baseline or rules.baseline,
            "group_by": self.group_by or rules.group_by,
            "regrade": self.regrade and rules.regrade,
        }
        if changes["baseline"] != rules.baseline:
            changes["green_ids"] = None
        return rules.model_copy(update=changes)

    @property
    def words(self) -> list[str]:
        """As `run show` takes them."""
        words = [word for gate in self.fail_on for word in ("--fail-on", gate.text)]
        options = {
            "--no-gate": self.no_gate,
            "--junit": self.junit_file,
            "--baseline": self.baseline,
            "--group-by": self.group_by,
        }
        for flag, value in options.items():
            if value:
                words += [flag] if value is True else [flag, str(value)]
        return words


@dataclass(frozen=True)
class Gating:
    """Rules, checked against one run's evaluators."""

    rules: GateRules
    gates: tuple[Gate, ...]  # with evaluators under their labels
    advisory: frozenset[str]

    @property
    def binds(self) -> bool:
        return any(not gate.advisory for gate in self.gates)

    @property
    def baseline_gates(self) -> list[Gate]:
        """The binding ones."""
        return [gate for gate in self.gates if gate.needs_baseline and not gate.advisory]

    @property
    def needs_baseline(self) -> bool:
        return any(gate.needs_baseline for gate in self.gates)

    @property
    def regression_gates(self) -> list[Gate]:
        """The binding ones, for which more runs are worth paying."""
        return [gate for gate in self.baseline_gates if gate.measure == "regression"]

    def with_rules(self, **rules: object) -> "Gating":
        return replace(self, rules=self.rules.model_copy(update=rules))

    def labels_of(self, gate: Gate, pins: Pins) -> list[str]:
        """The evaluators that a gate judges."""
        binding = [pin.name for pin in pins.evaluators if pin.name not in self.advisory]
        return [gate.evaluator] if gate.evaluator else binding

    def compared_labels(self, pins: Pins) -> set[str]:
        """The evaluators that binding gates need a baseline for."""
        return {label for gate in self.baseline_gates for label in self.labels_of(gate, pins)}


def gating_for(pins: Pins, rules: GateRules, *, starting: bool = False) -> Gating:
    """Refuses a gate that could never be judged.

    An earlier run may lack an evaluator that azeval.yaml has since gained. It is still shown, and breaches that gate.
    """
    labels, scales = labels_of(pins), {pin.name: pin.scale for pin in pins.evaluators}

    def resolved(text: str, *, strict: bool) -> Gate:
        gate = parse_gate(text)
        if strict:
            check_label(gate, labels)
        gate = on_label(gate, labels) or gate
        if strict and gate.measure == "mean" and (scale := scales[gate.evaluator or ""]):
            _check_mean(gate, scale)
        return gate

    advisory = frozenset(
        label_of(name, labels) if starting else find_label(name, labels) or name for name in rules.advisory
    )
    in_settings = (resolved(text, strict=starting) for text in rules.fail_on)
    gates = [replace(gate, advisory=gate.evaluator in advisory) for gate in in_settings]
    gates += [resolved(text, strict=True) for text in rules.flags]  # these bind even on an advisory evaluator
    check_something_binds(gates, advisory, labels)
    if not rules.baseline and any(gate.needs_baseline for gate in gates):
        rules = rules.model_copy(update={"baseline": "previous"})
    distinct = {replace(gate, text="", advisory=False): gate for gate in gates}
    return Gating(rules, tuple(distinct.values()), advisory)


def _check_mean(gate: Gate, scale: Scale) -> None:
    name, low, high = gate.evaluator, scale.minimum, scale.maximum
    if gate.dimension:
        if gate.dimension not in scale.dimensions or not scale.dimension_range:
            known = f"Use {listed(scale.dimensions, 'or')}." if scale.dimensions else "Only a rubric has dimensions."
            fix = did_you_mean(gate.dimension, scale.dimensions, known)
            raise InvalidGate(f"`{name}` has no dimension `{gate.dimension}`.", fix)
        name, (low, high) = f"{name}.{gate.dimension}", scale.dimension_range
    elif not scale.direction_known:
        message = f"`{gate.text}` cannot be judged: it is not certain which scores of `{name}` are good."
        raise InvalidGate(message, f"Gate on its verdicts, as in `{name}.pass-rate=0.95`.")
    if low is not None and high is not None and not low <= float(gate.limit) <= high:
        span = f"from {low:g} to {high:g}"
        raise InvalidGate(f"`{gate.text}` is off the scale: `{name}` scores {span}.", f"Give a limit {span}.")


def rules_in(settings: Settings, eval_name: str, folder: Path) -> GateRules:
    """The rules that azeval.yaml, which is in `folder`, has for this eval."""
    section = settings.of_eval(eval_name)
    return _relative_to_here(GateRules(**section.model_dump(include=set(GateRules.model_fields))), folder)


def rules_recorded(pins: Pins, folder: Path) -> GateRules | None:
    """The rules that a run was started with. Anyone can edit its metadata, so invalid ones count as not recorded."""
    if pins.rules is None:
        return None
    try:
        for gate in pins.rules.gate_texts:
            parse_gate(gate)
    except InvalidGate:
        return None
    return _relative_to_here(pins.rules, folder)


def rules_to_record(rules: GateRules, folder: Path) -> GateRules:
    if not rules.baseline or baseline_kind(rules.baseline) != "file":
        return rules
    return rules.model_copy(update={"baseline": f"./{Path(os.path.relpath(rules.baseline, folder)).as_posix()}"})


def _relative_to_here(rules: GateRules, folder: Path) -> GateRules:
    """In azeval.yaml and in a run, the path of a baseline is relative to azeval.yaml."""
    if not rules.baseline or baseline_kind(rules.baseline) != "file":
        return rules
    path = Path(os.path.normpath(folder / rules.baseline))
    path = path.relative_to(Path.cwd()) if path.suffix and path.is_relative_to(Path.cwd()) else path
    return rules.model_copy(update={"baseline": str(path)})


def like_the_start(gating: Gating, recorded: GateRules | None) -> Gating:
    """Against the baseline that a build was started with, it is judged on the same builds, whatever came since."""
    if not (recorded and gating.needs_baseline and recorded.baseline == gating.rules.baseline):
        return gating
    return gating.with_rules(green_ids=recorded.green_ids, rerun_ids=recorded.rerun_ids, regrade=recorded.regrade)


def loosened(before: GateRules, now: GateRules, pins: Pins | None = None) -> list[str]:
    """Each way in which `now` asks less than `before`. `pins` say which way each evaluator's mean is good."""

    def binding(rules: GateRules) -> list[Gate]:
        in_file = (gate for gate in map(parse_gate, rules.fail_on) if gate.evaluator not in rules.advisory)
        return [*in_file, *map(parse_gate, rules.flags)]

    found, gates = [], binding(now)
    for old in binding(before):
        alike = [new for new in gates if _covers(new, old)]
        if not alike:
            found.append(f"main's gate `{old.text}` is gone")
        elif not any(_is_as_strict(new, old, pins) for new in alike):
            found.append(f"main's gate `{old.text}` is now `{alike[0].text}`")
    if gates:
        found += [
            f"`{name}` is advisory, which it is not on main" for name in now.advisory if name not in before.advisory
        ]
    left_default = before.baseline in _DEFAULT_BASELINES and now.baseline not in _DEFAULT_BASELINES
    if left_default and any(old.needs_baseline for old in binding(before)):
        found.append(f"the baseline is `{now.baseline}`, and not main's green builds")
    return found


def _covers(new: Gate, old: Gate) -> bool:
    """Whether it measures the same, of at least the same rows and evaluators."""
    if new.measure == "any-failure" and old.measure in ("any-failure", "pass-rate", "error-rate"):
        return new.evaluator in (None, old.evaluator) and (not new.column or _same_slice(new, old))
    is_wider = new.measure in ("regression", "max-broke") and new.evaluator is None
    return new.measure == old.measure and (is_wider or new.evaluator == old.evaluator) and _same_slice(new, old)


def _same_slice(new: Gate, old: Gate) -> bool:
    return new.column == old.column and new.value in (None, old.value)


def _is_as_strict(new: Gate, old: Gate, pins: Pins | None) -> bool:
    if new.limit == old.limit or new.measure == "any-failure":
        return True
    if new.measure != "mean":
        return new.limit > old.limit if new.measure == "pass-rate" else new.limit < old.limit
    gate = on_label(new, labels_of(pins)) if pins else None
    scale = next((pin.scale for pin in pins.evaluators if pin.name == gate.evaluator), None) if pins and gate else None
    lower_is_better = bool(scale and scale.lower_is_better and not (gate and gate.dimension))
    return scale is not None and (new.limit < old.limit) == lower_is_better
