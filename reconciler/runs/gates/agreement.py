"""Compares evaluators' verdicts with the labels that rows carry, and gates on the result."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.runs.gates.parse import InvalidGate, label_of, labels_of
from azeval.reconciler.runs.gates.verdict import COMPLETE, gap_in
from azeval.schemas.agreement import Agreement, Confusion, Dispute, EvaluatorAgreement, FittedThreshold
from azeval.schemas.errors import AzevalError
from azeval.schemas.results import GateOutcome, Pins, Row, RunReport, Scale

FEWEST_ROWS = 10  # two rows can give a kappa of 1

_PASS = ("pass", "passed", "yes", "y", "true", "1", "1.0", "ok", "good", "correct", "\u2713", "\u2714", "\u2705")
_FAIL = ("fail", "failed", "no", "n", "false", "0", "0.0", "bad", "incorrect", "wrong", "\u2717", "\u2718", "\u274c")
_BLANK = ("", "-", "?", "n/a", "na", "nan", "null")
_MEANINGS = dict.fromkeys(_PASS, True) | dict.fromkeys(_FAIL, False) | dict.fromkeys(_BLANK)
_GATE = re.compile(r"(?s)(?:(?P<evaluator>.+)\.)?kappa\s*=\s*(?P<limit>[0-9]{1,9}(?:\.[0-9]{1,30})?|\.[0-9]{1,30})")
_DRAWS = 4000


class KappaGate(NamedTuple):
    text: str
    evaluator: str | None  # None for each evaluator that has labels
    limit: Fraction


def parse_kappa_gate(text: str) -> KappaGate:
    match = _GATE.fullmatch(text.strip())
    if not match or not 0 < Fraction(match["limit"]) <= 1:
        fix = "Write kappa=0.7 or EVALUATOR.kappa=0.7, with a limit above 0 and at most 1."
        raise InvalidGate(f"`{text}` is not a gate on agreement.", fix)
    return KappaGate(match[0], match["evaluator"], Fraction(match["limit"]))


def label_columns(choices: Sequence[str], pins: Pins) -> dict[str, str]:
    """Each evaluator's column, from `COLUMN` for all of them and `EVALUATOR=COLUMN` for one."""
    labels = labels_of(pins)
    chosen: dict[str | None, str] = {}
    for choice in choices:
        name, is_for_one, column = (part.strip() for part in choice.rpartition("="))
        if not column:
            raise _invalid_labels(f"--labels `{choice}` names no column.", "Write COLUMN or EVALUATOR=COLUMN.")
        evaluator = label_of(name, labels) if is_for_one else None
        if chosen.setdefault(evaluator, column) != column:
            whose = f"`{evaluator}`" if evaluator else "every evaluator"
            raise _invalid_labels(f"--labels gives two columns for {whose}.", "Write EVALUATOR=COLUMN, once for each.")
    columns = {name: chosen.get(name, chosen.get(None)) for name in labels}
    return {name: column for name, column in columns.items() if column}


class AgreementTally:
    """Give `add` each row of a run, then `agreement` its report."""

    def __init__(self, pins: Pins, label_choices: Sequence[str], gates: Sequence[KappaGate]) -> None:
        scales = {pin.name: pin.scale for pin in pins.evaluators}
        columns = label_columns(label_choices, pins)
        self._evaluators = [_EvaluatorTally(name, column, scales[name]) for name, column in columns.items()]
        self._gates = [
            gate._replace(evaluator=gate.evaluator and label_of(gate.evaluator, labels_of(pins))) for gate in gates
        ]
        self._columns: dict[str, None] = {}
        for gate in self._gates:
            if gate.evaluator and gate.evaluator not in columns:
                raise InvalidGate(f"`{gate.text}` has no labels to judge by.", f"Add --labels {gate.evaluator}=COLUMN.")

    def add(self, row: Row) -> None:
        self._columns |= dict.fromkeys(row.input)
        for tally in self._evaluators:
            tally.add(row)

    def agreement(self, report: RunReport) -> Agreement:
        for tally in self._evaluators:
            if self._columns and column_for(tally.column, self._columns) not in self._columns:
                known = f"They have {listed(self._columns, most=20)}. After adding labels, apply and start a new run."
                fix = did_you_mean(tally.column, self._columns, known)
                raise _invalid_labels(f"The rows of this run have no column `{tally.column}`.", fix)
        found = Agreement(
            run_id=str(report.run.get("id")),
            eval=report.pins.eval,
            rows=report.summary.counts.total,
            missing=report.summary.counts.missing,
            sampled_from=report.pins.sampled_from,
            new_answers=report.pins.has_target,
            evaluators=[tally.result() for tally in self._evaluators],
        )
        gates = [
            _judge(gate, item, found)
            for gate in self._gates
            for item in found.evaluators
            if gate.evaluator in (None, item.name)
        ]
        if gates and (gap := gap_in(report.summary)):
            gates.insert(0, GateOutcome(gate=COMPLETE, held=False, detail=gap))
        return found.model_copy(update={"gates": gates})


class _EvaluatorTally:
    def __init__(self, name: str, column: str, scale: Scale | None) -> None:
        self.column = column
        self._name, self._scale = name, scale
        self._graded: Counter[tuple[bool, bool]] = Counter()  # by label and verdict
        self._ungraded: Counter[bool] = Counter()
        self._unlabelled = 0
        self._scores: list[tuple[float, bool]] = []  # with the label
        self._thresholds: set[float | None] = set()
        self._disputes: list[Dispute] = []

    def add(self, row: Row) -> None:
        row_name = row.key or (row.id if row.index is None else str(row.index + 1))
        label = _read_label(row.input.get(column_for(self.column, row.input)), self.column, row_name)
        verdict = row.verdicts[self._name]
        if label is None:
            self._unlabelled += 1
            return
        if verdict.outcome not in ("passed", "failed"):
            self._ungraded[label] += 1
            return
        passed = verdict.outcome == "passed"
        self._graded[label, passed] += 1
        self._thresholds.add(verdict.threshold)
        if verdict.score is not None and not verdict.off_scale:
            self._scores.append((verdict.score, label))
        if passed != label:
            dispute = Dispute(
                row=row_name,
                input=row.input,
                answer=row.answer,
                label="pass" if label else "fail",
                verdict="passed" if passed else "failed",
                score=verdict.score,
                reason=verdict.reason,
            )
            self._disputes.append(dispute)

    def result(self) -> EvaluatorAgreement:
        graded, scale = self._graded, self._scale
        confusion = Confusion(
            both_pass=graded[True, True],
            both_fail=graded[False, False],
            too_lenient=graded[False, True],
            too_strict=graded[True, False],
        )
        value = kappa(confusion)
        threshold = next(iter(self._thresholds)) if len(self._thresholds) == 1 else None
        best = None
        if value is not None and scale and scale.direction_known and len(self._scores) == confusion.total:
            best = best_threshold(self._scores, threshold, lower_is_better=scale.lower_is_better)
        return EvaluatorAgreement(
            name=self._name,
            column=self.column,
            confusion=confusion,
            unlabelled=self._unlabelled,
            ungraded_pass=self._ungraded[True],
            ungraded_fail=self._ungraded[False],
            kappa=None if value is None else float(value),
            interval=kappa_interval(confusion),
            threshold=threshold,
            best_threshold=best,
            disputes=sorted(self._disputes, key=lambda dispute: dispute.verdict != "passed"),
        )


def _read_label(cell: Any, column: str, row: str) -> bool | None:
    """Whether the row should pass, or None if it has no label. Guessing at other text would invent evidence."""
    text = "" if cell is None else str(cell).strip().removesuffix("\ufe0f").casefold()
    if text not in _MEANINGS:
        fix = "Write pass or fail (also yes or no, true or false, 1 or 0), or leave it blank."
        raise _invalid_labels(f"Row {row} has `{str(cell)[:60]}` in `{column}`, which is not a label.", fix)
    return _MEANINGS[text]


def _invalid_labels(message: str, fix: str) -> AzevalError:
    return AzevalError(message, fix, code="invalid_labels")


def kappa(table: Confusion) -> Fraction | None:
    """Exact, so that a kappa which equals its limit meets it. Labels of one kind say nothing about a judge."""
    if not (table.both_pass + table.too_strict and table.both_fail + table.too_lenient):
        return None
    return Fraction(*map(int, _kappa_terms(table.both_pass, table.both_fail, table.too_lenient, table.too_strict)))


def _kappa_terms(both_pass: float, both_fail: float, lenient: float, strict: float) -> tuple[float, float]:
    expected = (both_pass + lenient) * (lenient + both_fail) + (both_pass + strict) * (strict + both_fail)
    return 2 * (both_pass * both_fail - lenient * strict), expected


def kappa_interval(table: Confusion) -> tuple[float, float] | None:
    """95%, from the table's Dirichlet posterior with Jeffreys' prior. A bootstrap would call 10 of 10 certain."""
    value = kappa(table)
    if value is None:
        return None
    dice = random.Random(0)
    cells = (table.both_pass, table.both_fail, table.too_lenient, table.too_strict)
    terms = (_kappa_terms(*(dice.gammavariate(cell + 0.5, 1) for cell in cells)) for _ in range(_DRAWS))
    draws = sorted(above / below for above, below in terms)
    tail = _DRAWS // 40
    return min(draws[tail], float(value)), max(draws[-tail - 1], float(value))


def best_threshold(
    scores: Iterable[tuple[float, bool]], current: float | None, *, lower_is_better: bool
) -> FittedThreshold | None:
    """Tries each cut between two scores. Of those that agree equally, it takes the nearest to the current one."""
    sign = -1 if lower_is_better else 1
    rows = Counter((sign * score, label) for score, label in scores)
    steps = sorted({score for score, _ in rows})
    labelled = Counter(label for _, label in rows.elements())
    failed: Counter[bool] = Counter()
    options = []
    for below, above in pairwise(steps):
        failed.update({label: rows[below, label] for label in (True, False)})
        table = Confusion(
            both_pass=labelled[True] - failed[True],
            both_fail=failed[False],
            too_lenient=labelled[False] - failed[False],
            too_strict=failed[True],
        )
        is_current = current is not None and below < sign * current <= above
        threshold = current if current is not None and is_current else sign * _shortest_above(below, above) + 0.0
        options.append(FittedThreshold(threshold=threshold, kappa=float(kappa(table) or 0), confusion=table))
    return max(options, key=lambda option: (option.kappa, -abs(option.threshold - (current or 0))), default=None)


def _shortest_above(below: float, above: float) -> float:
    """The number with the fewest digits that fails `below` and passes `above`."""
    rounded = (math.floor(above * 10**digits) / 10**digits for digits in range(10))
    return next((number for number in rounded if below < number <= above), above)


def _judge(gate: KappaGate, item: EvaluatorAgreement, agreement: Agreement) -> GateOutcome:
    """A labelled row with no verdict counts as a dispute, so that a judge gains nothing by failing on hard rows."""
    table = item.confusion.model_copy(
        update={
            "too_strict": item.confusion.too_strict + item.ungraded_pass,
            "too_lenient": item.confusion.too_lenient + item.ungraded_fail,
        }
    )
    value, limit = kappa(table), float(gate.limit)

    def unjudged(why: str) -> GateOutcome:
        fix = "Label more rows, apply, and start a new run."
        return GateOutcome(gate=gate.text, held=False, unjudged=True, limit=limit, detail=why, fix=fix)

    if table.total < FEWEST_ROWS:
        return unjudged(f"`{item.name}` has {count(table.total, 'labelled row')}, and needs at least {FEWEST_ROWS}")
    if value is None:
        return unjudged(f"`{item.name}` needs both pass and fail labels in `{item.column}`")
    held = value >= gate.limit
    shown = math.floor(value * 1000) / 1000  # rounded down, so that a breach never reads as the limit
    detail = f"`{item.name}` has a kappa of {shown:g} on {count(table.total, 'labelled row')}"
    if item.ungraded:
        detail += f", counting {item.ungraded:,} with no verdict as disputed"
    if agreement.sampled_from:
        detail += f", in a run of {agreement.rows:,} of the dataset's {agreement.sampled_from:,}"
    detail += f"; the limit is at least {limit:g}"
    return GateOutcome(gate=gate.text, held=held, figure=float(value), limit=limit, detail=detail)
