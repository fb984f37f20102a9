"""Gates as they are written, after --fail-on and in azeval.yaml."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from reconciler.core.wording import closest, did_you_mean, listed
from schemas.errors import AzevalError

REGRESSION = "regression"
MEASURES = ("any-failure", REGRESSION, "pass-rate", "error-rate", "mean")
_FORMS = "Write any-failure, regression, pass-rate=0.8, error-rate=0.05, EVALUATOR.pass-rate=0.9 or EVALUATOR.mean=4."
_NUMBER = re.compile(r"[-+]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?")


class InvalidGate(AzevalError):
    def __init__(self, message: str, suggestion: str) -> None:
        super().__init__(message, suggestion, code="invalid_gate")


@dataclass(frozen=True)
class Gate:
    text: str
    evaluator: str | None  # None for the run as a whole
    measure: str
    limit: Fraction  # exact: 7 of 10 rows meet 0.7
    advisory: bool = False


def parse_gate(text: str) -> Gate:
    text = text.strip()
    if re.search(rf"[,;]\s*(\S+\.)?({'|'.join(MEASURES)})", text):
        raise InvalidGate(f"`{text}` is several gates.", "Give each its own --fail-on, or its own line in azeval.yaml.")
    subject, _, value = (part.strip() for part in text.rpartition("=")) if "=" in text else (text, "", "")
    evaluator, dot, measure = subject.rpartition(".")
    if measure not in MEASURES or (dot and not evaluator):
        match = closest(measure, MEASURES)
        meant = f"{evaluator}{dot}{match}" + (f"={value}" if value else "")
        raise InvalidGate(f"`{text}` is not a gate.", f"Did you mean `{meant}`?" if match and meant != text else _FORMS)
    if measure in ("any-failure", REGRESSION):
        if "=" in text:
            raise InvalidGate(f"`{text}`: {measure} takes no limit.", f"Write `{subject}`, or use pass-rate.")
        return Gate(text, evaluator or None, measure, Fraction(1))
    if measure == "mean" and not evaluator:
        raise InvalidGate(f"`{text}` names no evaluator, and each has its own scale.", f"Write `EVALUATOR.{text}`.")
    if measure == "mean" and not _NUMBER.fullmatch(value):
        raise InvalidGate(f"`{text}` needs a number as its limit.", f"Write it as in `{subject}=4`.")
    if measure != "mean" and not (_NUMBER.fullmatch(value) and 0 <= Fraction(value) <= 1):
        percent = value.removesuffix("%")
        rate = float(percent) / 100 if _NUMBER.fullmatch(percent) and 0 <= float(percent) <= 100 else 0.8
        raise InvalidGate(f"`{text}` needs a limit from 0 to 1.", f"Write it as in `{subject}={rate:g}`.")
    return Gate(text, evaluator or None, measure, Fraction(value))


def baseline_kind(name: str) -> Literal["place", "file", "label", "id"]:
    """By its spelling alone, so that a file which happens to be there never changes the meaning."""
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


def find_label(name: str, labels: Mapping[str, str]) -> str | None:
    """`labels` maps each label to its evaluator, whose name also does where it is used once."""
    users = [label for label, evaluator in labels.items() if evaluator == name]
    return name if name in labels else users[0] if len(users) == 1 else None


def label_of(name: str, labels: Mapping[str, str]) -> str:
    if label := find_label(name, labels):
        return label
    fix = did_you_mean(name, labels, f"Use {listed(labels, 'or')}.")
    raise InvalidGate(f"No evaluator here is called `{name}`.", fix)


def check_something_binds(gates: Iterable[Gate], advisory: Collection[str], labels: Collection[str]) -> None:
    whole = next((gate for gate in gates if gate.evaluator is None), None)
    if whole and labels and all(label in advisory for label in labels):
        message = f"Every evaluator is advisory, so `{whole.text}` has nothing to judge."
        raise InvalidGate(message, "Take one out of `advisory`, or remove the gate.")
