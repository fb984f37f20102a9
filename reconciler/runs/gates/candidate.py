"""What the gates are given to judge, and the one pass that counts its rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from azeval.reconciler.runs.comparison.accepted import Accepted
from azeval.reconciler.runs.comparison.collect import RunDataBuilder, asked_by
from azeval.reconciler.runs.comparison.sides import RunData, Score
from azeval.reconciler.runs.gates.rules import Gating
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.tally import RowTally, SliceTally
from azeval.schemas.results import AcceptedFailure, Figures, Pins, Row, Summary, Verdict

_PASSED = Verdict(outcome="passed")


@dataclass(frozen=True)
class Candidate:
    """The completed runs that are judged together: repeats, and any that were made to confirm them."""

    runs: Sequence[Results]
    shown: int = 0  # the one whose report this is
    expected: int = 1  # how many repeats were started
    chosen_by: str = ""
    each_complete: bool = True  # False for a monitor's many small runs, of which one may be empty or have errored
    can_run_again: bool = True  # False for a file, and for a build that is only replayed
    rechecks: Mapping[int, Sequence[Mapping[str, Score]]] = field(default_factory=dict)  # more tries, by row number
    failed_rechecks: int = 0  # runs of such tries that did not complete
    earlier: Sequence[RunData] = ()  # the red builds of which this one is a rerun
    collected: RunData | None = None  # its runs, if they have already been read for a comparison

    @property
    def pins(self) -> Pins:
        return self.runs[self.shown].pins

    @property
    def is_repeated(self) -> bool:
        return len(self.runs) > 1 and any(run.pins.repeat or run.pins.confirms for run in self.runs)


@dataclass(frozen=True)
class Baseline:
    builds: Sequence[RunData] = ()  # newest first
    missing: str = ""  # why there are none
    is_first: bool = False  # the eval has no earlier build
    regrade_fix: str | None = None  # set where a regrade would fill the gaps, which nothing then excuses
    red_since: Callable[[], Iterable[RunData]] = tuple  # the builds after the newest, newest first


class CountedRows:
    """All that the gates measure, from one pass over the candidate's rows."""

    def __init__(self, candidate: Candidate, gating: Gating, *, is_compared: bool) -> None:
        runs, pins = candidate.runs, candidate.pins
        tallies = [results.tally(gating.advisory) for results in runs]
        across_runs = RowTally(pins, gating.advisory) if len(runs) > 1 else None
        slices = _slice_tallies(gating, pins, [gating.rules.group_by, *(gate.column for gate in gating.gates)])
        needs_data = (is_compared or candidate.is_repeated) and not candidate.collected
        builder = RunDataBuilder(pins) if needs_data else None
        self.excused = ExcusedRows(gating, pins) if Accepted(gating.rules.accepted).has_rows else None
        readers = [each for each in (across_runs, *slices.values(), builder, self.excused) if each]

        def read(row: Row) -> None:
            for reader in readers:
                reader.add(row)

        self.reports = [run.report_with(tally, read) for run, tally in zip(runs, tallies, strict=True)]
        self.summaries = [report.summary for report in self.reports]
        self.whole = (across_runs or tallies[0].rows).figures(self.summaries)
        self.groups = {column: tally.groups() for column, tally in slices.items()}
        self.data = builder.side(self.reports, candidate.chosen_by) if builder else candidate.collected


class ExcusedRows:
    """Counts the rows again, with the failures that azeval.yaml accepts as passes."""

    def __init__(self, gating: Gating, pins: Pins) -> None:
        self._accepted = Accepted(gating.rules.accepted)
        self._asked = asked_by(pins)
        self._whole = RowTally(pins, gating.advisory)
        columns = [gate.column for gate in gating.gates if gate.measure == "any-failure"]
        self._slices = _slice_tallies(gating, pins, columns)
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


def _slice_tallies(gating: Gating, pins: Pins, columns: Iterable[str | None]) -> dict[str, SliceTally]:
    named = [gate.value for gate in gating.gates if gate.value is not None]
    return {column: SliceTally(column, pins, gating.advisory, named) for column in columns if column}
