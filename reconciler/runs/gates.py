"""Gates as they are written, and which of them apply to a run. `verdict.py` judges them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast, get_args

from azeval.reconciler.core.previews import local_name
from azeval.reconciler.core.wording import closest, did_you_mean, listed
from azeval.reconciler.runs.slices import NO_VALUE
from azeval.schemas.errors import AzevalError

if TYPE_CHECKING:  # every plan checks the gates in azeval.yaml, and needs none of these models
    from azeval.schemas.results import GateRules, Pins, Scale

Measure = Literal[
    "any-failure",
    "pass-rate",
    "error-rate",
    "mean",
    "latency-p95",
    "tokens-per-row",
    "regression",
    "max-broke",
    "max-drop",
]
ALLOW = "--allow-missing-baseline"
NO_VALUE_NAME = "(none)"

_MEASURES: tuple[Measure, ...] = get_args(Measure)
_OF_THE_TARGET: tuple[Measure, ...] = ("latency-p95", "tokens-per-row")
_ANY_MEASURE = "|".join(_MEASURES)
_GATE = re.compile(
    rf"(?s)(?P<subject>(?:(?P<evaluator>.+?)\.)??(?P<measure>{_ANY_MEASURE})\s*(?:\[(?P<slice>.*)\])?)"
    r"\s*(?:=\s*(?P<limit>[^=\]]*))?"
)
_MISTYPED = re.compile(r"(?s)(?P<before>[^\[=]*\.)?(?P<measure>[^.\[=]*)(?P<after>[\[=].*)?")
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?")
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m)")
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000}
_SYNONYMS = {"new-failures": "max-broke", "latency": "latency-p95", "tokens": "tokens-per-row"}
_FORMS = (
    "Write any-failure, pass-rate=0.8, error-rate=0.05, EVALUATOR.mean=4, latency-p95=3s, tokens-per-row=400, "
    "regression, max-broke=0 or max-drop=0.02. A slice goes before the limit: pass-rate[category=safety]=0.9."
)


class InvalidGate(AzevalError):
    def __init__(self, message: str, suggestion: str) -> None:
        super().__init__(message, suggestion, code="invalid_gate")


@dataclass(frozen=True)
class Gate:
    text: str
    evaluator: str | None  # None for the run as a whole
    measure: Measure
    limit: Fraction  # exact, so that 7 of 10 rows meet 0.7; in milliseconds for a latency
    column: str | None = None  # of a slice
    value: str | None = None  # of a slice; None for each value of the column
    dimension: str | None = None
    advisory: bool = False

    @property
    def needs_baseline(self) -> bool:
        return self.measure in ("regression", "max-broke", "max-drop")


def parse_gate(text: str) -> Gate:
    text = text.strip()
    if re.search(rf"[,;]\s*(\S+\.)?({_ANY_MEASURE})", re.sub(r"\[[^\]]*\]", "", text)):
        raise InvalidGate(f"`{text}` is several gates.", "Give each its own --fail-on, or its own line in azeval.yaml.")
    if not (match := _GATE.fullmatch(text)):
        meant = _corrected(text)
        raise InvalidGate(f"`{text}` is not a gate.", f"Did you mean `{meant}`?" if meant else _FORMS)
    evaluator, measure = match["evaluator"], cast(Measure, match["measure"])
    if measure == "mean" and not evaluator:
        raise InvalidGate(f"`{text}` names no evaluator, and each has its own scale.", f"Write `EVALUATOR.{text}`.")
    if measure in _OF_THE_TARGET and evaluator:
        raise InvalidGate(f"`{text}`: {measure} is of the target alone.", f"Write `{text[len(evaluator) + 1 :]}`.")
    gate = Gate(text, evaluator, measure, _limit(text, match["subject"].strip(), measure, match["limit"]))
    if match["slice"] is None:
        return gate
    column, _, value = (part.strip() for part in match["slice"].partition("="))
    if not column or not value:
        raise InvalidGate(f"`{text}` has no valid slice.", "Write [COLUMN=VALUE], or [COLUMN=*] for each value.")
    return replace(gate, column=column, value={"*": None, NO_VALUE_NAME: NO_VALUE}.get(value, value))


def _limit(text: str, subject: str, measure: Measure, written: str | None) -> Fraction:
    def refusal(needed: str, example: object) -> InvalidGate:
        return InvalidGate(f"`{text}` needs {needed}.", f"Write it as in `{subject}={example}`.")

    value = written or ""
    number = Fraction(value) if _NUMBER.fullmatch(value) else None
    match measure:
        case "any-failure" | "regression":
            if written is not None:
                other = "pass-rate" if measure == "any-failure" else "max-drop"
                raise InvalidGate(f"`{text}`: {measure} takes no limit.", f"Write `{subject}`, or use {other}.")
            return Fraction(1)
        case "latency-p95":
            if not (duration := _DURATION.fullmatch(value)):
                raise refusal("a time in ms, s or m as its limit", "3s")
            return Fraction(duration[1]) * _MILLISECONDS[duration[2]]
        case "mean":
            if number is None:
                raise refusal("a number as its limit", 4)
        case "max-broke" | "tokens-per-row":
            if number is None or number < 0 or number.denominator != 1:
                raise refusal("a whole number as its limit", 0 if measure == "max-broke" else 400)
        case "pass-rate" | "error-rate" | "max-drop":
            if number is None or not 0 <= number <= 1:
                percent = value.removesuffix("%")
                usual = 0.8 if measure == "pass-rate" else 0.05
                rate = float(percent) / 100 if _NUMBER.fullmatch(percent) and 0 <= float(percent) <= 100 else usual
                raise refusal("a limit from 0 to 1", f"{rate:g}")
    return number


def _corrected(text: str) -> str | None:
    """A similar gate that would be accepted."""
    if misplaced := re.fullmatch(r"([^\[]*)(=[^\[=]*)(\[.*\])", text):
        meant = misplaced[1] + misplaced[3] + misplaced[2]
    elif (parts := _MISTYPED.fullmatch(text)) and (word := closest(parts["measure"], [*_MEASURES, *_SYNONYMS])):
        meant = (parts["before"] or "") + _SYNONYMS.get(word, word) + (parts["after"] or "")
    else:
        return None
    try:
        return parse_gate(meant).text if _GATE.fullmatch(meant) else None
    except InvalidGate:
        return None


BaselineKind = Literal["place", "file", "label", "id"]


def baseline_kind(name: str) -> BaselineKind:
    """From the text alone, so that a file which happens to exist never changes the meaning."""
    if name in ("latest", "previous"):
        return "place"
    if name.lower().endswith(".json"):
        return "file"
    if "=" in name:
        return "label"
    return "file" if set("./\\") & set(name) else "id"


def check_baseline(name: str) -> None:
    """A typing mistake must not pass for a missing baseline, which can be allowed."""
    key, _, value = name.partition("=")
    kind = baseline_kind(name)
    if (kind == "label" and not (key.strip() and value.strip())) or (kind == "id" and not re.search("[0-9]", name)):
        forms = "Write previous, latest, a run id, a label as KEY=VALUE, or a .json file."
        raise AzevalError(f"`{name}` does not name a run.", forms, code="invalid_baseline")


Labels = Mapping[str, str]  # each label's evaluator


def labels_of(pins: "Pins") -> dict[str, str]:
    return {pin.name: local_name(pin.evaluator) for pin in pins.evaluators}


def find_label(name: str, labels: Labels) -> str | None:
    """An evaluator's name also does, where only one label uses it."""
    users = [label for label, evaluator in labels.items() if evaluator == name]
    return name if name in labels else users[0] if len(users) == 1 else None


def label_of(name: str, labels: Labels) -> str:
    if label := find_label(name, labels):
        return label
    fix = did_you_mean(name, labels, f"Use {listed(labels, 'or')}.")
    raise InvalidGate(f"No evaluator here is called `{name}`.", fix)


def on_label(gate: Gate, labels: Labels) -> Gate | None:
    """The gate with its evaluator's label, or None if there is no such evaluator. A mean may name a dimension."""
    if gate.evaluator is None:
        return gate
    if label := find_label(gate.evaluator, labels):
        return replace(gate, evaluator=label)
    for dot in re.finditer(r"\.", gate.evaluator if gate.measure == "mean" else ""):
        if label := find_label(gate.evaluator[: dot.start()], labels):
            return replace(gate, evaluator=label, dimension=gate.evaluator[dot.end() :])
    return None


def check_label(gate: Gate, labels: Labels) -> None:
    if gate.evaluator and not on_label(gate, labels):
        label_of(gate.evaluator, labels)


def check_something_binds(gates: Iterable[Gate], advisory: Collection[str], labels: Collection[str]) -> None:
    whole = next((gate for gate in gates if gate.evaluator is None and gate.measure not in _OF_THE_TARGET), None)
    if whole and labels and all(label in advisory for label in labels):
        message = f"Every evaluator is advisory, so `{whole.text}` has nothing to judge."
        raise InvalidGate(message, "Take one out of `advisory`, or remove the gate.")


@dataclass(frozen=True)
class GateFlags:
    """What one command adds to the rules of azeval.yaml, or of the run."""

    fail_on: Sequence[Gate] = ()
    no_gate: bool = False
    baseline: str | None = None
    baseline_runs: int | None = None
    allow_missing_baseline: bool = False
    group_by: str | None = None
    confirm: bool | None = None
    regrade: bool = True
    junit_file: Path | None = None

    def over(self, rules: "GateRules") -> "GateRules":
        """Gates are added, so that a flag never lowers a limit. The other flags replace their setting."""
        if self.no_gate:
            kept = rules.baseline if any(gate.needs_baseline for gate in self.fail_on) else None
            rules = rules.model_copy(update={"fail_on": [], "flags": [], "baseline": kept})
        changes = {
            "flags": list(dict.fromkeys([*rules.flags, *(gate.text for gate in self.fail_on)])),
            "baseline": self.baseline or rules.baseline,
            "baseline_runs": self.baseline_runs or rules.baseline_runs,
            "allow_missing_baseline": self.allow_missing_baseline or rules.allow_missing_baseline,
            "group_by": self.group_by or rules.group_by,
            "confirm": rules.confirm if self.confirm is None else self.confirm,
            "regrade": self.regrade and rules.regrade,
        }
        if (changes["baseline"], changes["baseline_runs"]) != (rules.baseline, rules.baseline_runs):
            changes["baseline_ids"] = None
        return rules.model_copy(update=changes)

    @property
    def words(self) -> list[str]:
        """As `run show` takes them."""
        words = [word for gate in self.fail_on for word in ("--fail-on", gate.text)]
        options = {
            "--no-gate": self.no_gate,
            "--junit": self.junit_file,
            "--baseline": self.baseline,
            "--baseline-runs": self.baseline_runs,
            ALLOW: self.allow_missing_baseline,
            "--group-by": self.group_by,
        }
        for flag, value in options.items():
            if value:
                words += [flag] if value is True else [flag, str(value)]
        return words


@dataclass(frozen=True)
class Gating:
    """Rules, checked against one run's evaluators."""

    rules: "GateRules"
    gates: tuple[Gate, ...]  # with evaluators under their labels
    advisory: frozenset[str]
    at_start: "Gating | None" = None  # what decided whether confirming runs were made, if that was another command

    @property
    def binds(self) -> bool:
        return any(not gate.advisory for gate in self.gates)

    @property
    def baseline_gates(self) -> list[Gate]:
        """The binding ones."""
        return [gate for gate in self.gates if gate.needs_baseline and not gate.advisory]

    def compared_labels(self, pins: "Pins") -> set[str]:
        """The evaluators that those gates need a baseline for."""
        binding = [pin.name for pin in pins.evaluators if pin.name not in self.advisory]
        return {label for gate in self.baseline_gates for label in ([gate.evaluator] if gate.evaluator else binding)}


def gating_for(pins: "Pins", rules: "GateRules", *, starting: bool = False) -> Gating:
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


def _check_mean(gate: Gate, scale: "Scale") -> None:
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
