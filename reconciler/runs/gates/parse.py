"""Gates and baselines as they are written. `verdict.py` judges them."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Literal, cast, get_args

from azeval.reconciler.core.previews import local_name
from azeval.reconciler.core.wording import closest, did_you_mean, listed
from azeval.reconciler.runs.results.slices import NO_VALUE
from azeval.schemas.errors import AzevalError

if TYPE_CHECKING:  # every plan checks the gates in azeval.yaml, and needs none of these models
    from azeval.schemas.results import Pins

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
    """Refuses text that could name no run."""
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
    if name in labels:
        return name
    return users[0] if len(users) == 1 else None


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
