"""Counts a run's rows again, with the failures that azeval.yaml accepts as passes."""

from collections.abc import Sequence

from azeval.reconciler.runs.comparison.accepted import Accepted
from azeval.reconciler.runs.comparison.collect import asked_by
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.results.tally import RowTally, SliceTally
from azeval.schemas.results import AcceptedFailure, Figures, Pins, Row, Summary, Verdict

_PASSED = Verdict(outcome="passed")


class ExcusedRows:
    def __init__(self, gating: Gating, pins: Pins) -> None:
        self._accepted = Accepted(gating.rules.accepted)
        self._asked = asked_by(pins)
        self._whole = RowTally(pins, gating.advisory)
        named = [gate.value for gate in gating.gates if gate.value is not None]
        columns = {gate.column for gate in gating.gates if gate.column and gate.measure == "any-failure"}
        self._slices = {column: SliceTally(column, pins, gating.advisory, named) for column in columns}
        self._found: dict[str, AcceptedFailure] = {}

    def add(self, row: Row) -> None:
        reasons = self._accepted.reasons(row.key, lambda: self._asked(row))
        if labels := [label for label in reasons if label in row.verdicts]:
            name = row.key or str((row.index or 0) + 1)
            passes = all(row.verdicts[label].outcome == "passed" for label in labels)
            passes &= name not in self._found or self._found[name].passes_again
            reason = reasons[labels[0]]
            self._found[name] = AcceptedFailure(row=name, evaluators=labels, reason=reason, passes_again=passes)
            row = row.model_copy(update={"verdicts": row.verdicts | dict.fromkeys(labels, _PASSED)})
        self._whole.add(row)
        for tally in self._slices.values():
            tally.add(row)

    def figures(self, column: str | None, value: str, runs: Sequence[Summary]) -> Figures:
        return self._slices[column].groups().values[value] if column else self._whole.figures(runs)

    def found(self) -> list[AcceptedFailure]:
        return list(self._found.values())
