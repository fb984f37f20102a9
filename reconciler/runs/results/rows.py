"""One run's results as a stream of classified rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.results.classify import Classifier
from azeval.reconciler.runs.results.tally import Tally, expected_rows
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Run
from azeval.schemas.results import Pins, Row, RunReport, Summary


class Results(ABC):
    run: Run
    id_column: str | None
    _conflicting = 0
    _plain_report: RunReport | None = None  # with no advisory evaluator, which is what most callers ask for
    _returned: int | None = None  # once `rows` has been read to its end

    @property
    @abstractmethod
    def pins(self) -> Pins:
        """With each evaluator's scale and fingerprint."""

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """In the service's order, each once. A caller that uses them without a tally must then ask `shortfall`."""

    @property
    def expected(self) -> int:
        return expected_rows(self.run, self.pins) or 0

    @property
    def shortfall(self) -> AzevalError | None:
        """The error, if `rows` has come to its end without all the rows of a completed run."""
        if self._returned is None or self.run.state != "completed":
            return None
        return missing_results(self.run.id, self.expected - self._returned, self.expected)

    @property
    def run_json(self) -> dict[str, Any]:
        return run_json(self.run, self.run.eval_id or self.pins.eval_id)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.pins, self.id_column)

    def tally(self, advisory: Collection[str] = ()) -> Tally:
        """An empty one, for a caller that goes through `rows` itself."""
        return Tally(self.run, self.pins, self.classifier, advisory)

    def summary(self, tally: Tally) -> Summary:
        return tally.summary(conflicting=self._conflicting)

    def report(self, advisory: Collection[str] = (), on_row: Callable[[Row], object] | None = None) -> RunReport:
        """Reads every row, at most once. The report has no gates yet."""
        if advisory:
            return self.report_with(self.tally(advisory), on_row)
        if on_row or not self._plain_report:
            self._plain_report = self.report_with(self.tally(), on_row)
        return self._plain_report

    def report_with(self, tally: Tally, on_row: Callable[[Row], object] | None = None) -> RunReport:
        """For a caller that needs the tally afterwards."""
        for row in self.rows():
            tally.add(row)
            if on_row:
                on_row(row)
        return RunReport(run=self.run_json, pins=self.pins, summary=self.summary(tally), failures=tally.worst)

    def _distinct(self, rows: Iterable[Row]) -> Iterator[Row]:
        """A page can repeat rows, even under other item ids. A trace or a scenario may give several different items."""
        results: dict[int | str, int] = {}  # a hash of the row's results, under its item id and under its place
        conflicting: set[int | str] = set()
        returned = 0
        for row in rows:
            place: int | str | None = row.index
            if row.index is not None and not self.pins.has_rows:
                place = digest([row.index, row.item.get("datasource_item") or row.input])
            keys = [key for key in (row.id, place) if key is not None and key != ""]
            result = hash(frozenset((name, each.outcome, each.score) for name, each in row.verdicts.items()))
            if repeated := [key for key in keys if key in results]:
                conflicting.update(key for key in repeated[-1:] if results[key] != result)
            else:
                results |= dict.fromkeys(keys, result)
                returned += 1
                yield row
        self._conflicting, self._returned = len(conflicting), returned


def missing_results(subject: str, missing: int, total: int) -> AzevalError | None:
    """What any command ends with, gate or no gate, when it had only some of the rows."""
    if missing <= 0:
        return None
    message = f"`{subject}` is incomplete: no result came back for {missing:,} of {count(total, 'row')}."
    fix = "Try again in a minute. If they are still missing, retry the run or start a new one."
    return AzevalError(message, fix, code="incomplete_results")


def shortfall_in(report: RunReport) -> AzevalError | None:
    """Of the run together with its repeats."""
    counts = (report.gated or report.summary).counts
    return missing_results(report.run["id"], counts.missing, counts.total)


def first_shortfall(runs: Iterable[Results]) -> AzevalError | None:
    return next(filter(None, (results.shortfall for results in runs)), None)


def run_json(run: Run, eval_id: str) -> dict[str, Any]:
    """The service's run, and the keys that azd adds to it."""
    return {**run.as_json(), "eval_id": eval_id, "portal_url": run.report_url or None}
