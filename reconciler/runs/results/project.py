"""Reads a run's results from the project, together with its retries."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.paging import PAGE_SIZE
from azeval.providers.foundry.project import Project
from azeval.reconciler.core.lenient_json import as_count, as_map
from azeval.reconciler.core.parallel import gather
from azeval.reconciler.core.reporter import Reporter
from azeval.reconciler.core.spool import Spool
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.pins.run import Found
from azeval.reconciler.runs.results.classify import ROW_COLUMN, combined
from azeval.reconciler.runs.results.evaluators import EvaluatorReader
from azeval.reconciler.runs.results.outages import RetryWindow
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.tally import Tally
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Run
from azeval.schemas.results import Pins, Row, Summary

_ROWS_READ_AHEAD = 6400
_PROGRESS_EVERY, _LOG_EVERY = 100, 10_000


@dataclass(frozen=True)
class ResultsReader:
    """What it takes to read any run's results."""

    project: Project
    evaluators: EvaluatorReader
    retries_of: Callable[[Found], Sequence[Found]]
    id_column: str | None
    reporter: Reporter


class ProjectResults(Results):
    """Rows that were retried show the retry's result.

    `keep` saves the rows in a temporary file, so that a second pass sends no request. `patient` waits out outages.
    """

    def __init__(
        self,
        reader: ResultsReader,
        found: Found,
        *,
        keep: bool = False,
        patient: bool = False,
        quiet: bool = False,
    ) -> None:
        self.found, self.run, self.id_column = found, found.run, reader.id_column
        self._reader, self._keep, self._reporter = reader, keep, Reporter() if quiet else reader.reporter
        self._retry_window = RetryWindow(reader.project.clock, reader.reporter.say) if patient else None
        self._kept: Spool[list[Row]] | None = None
        self._retries_used: dict[str, Run] = {}
        self._batch: list[ProjectResults] = []  # shared by runs whose items are requested together
        self._preloaded: list[dict[str, Any]] | None = None

    @staticmethod
    def read_side_by_side(runs: Iterable["ProjectResults"]) -> None:
        """For many runs that will be read in this order: reading one requests the next few thousand rows too."""
        batch: list[ProjectResults] = []
        rows = 0
        for results in runs:
            size = max(results.expected, PAGE_SIZE)
            if rows + size > _ROWS_READ_AHEAD:
                batch, rows = [], 0
            if size <= _ROWS_READ_AHEAD and results.found.completed:
                batch.append(results)
                results._batch, rows = batch, rows + size

    @cached_property
    def pins(self) -> Pins:
        def read() -> Pins:
            return self._reader.evaluators.scaled(self.found.pins, self.found.eval)

        return self._retry_window.call(read) if self._retry_window else read()

    def prefetch(self) -> None:
        """Does what goes through the shared catalog, so that the rows can then be read in another thread."""
        _ = self.pins, self._retried

    def summary(self, tally: Tally) -> Summary:
        return tally.summary(list(self._retries_used.values()), self._conflicting)

    def rows(self, after: str | None = None) -> Iterator[Row]:
        if after and self._retried:  # which rows are missing only shows from the start
            rows = self.rows()
            next((row for row in rows if row.id == after), None)
            yield from rows
        elif after or not self._keep:
            yield from self._with_progress(self._merged(after))
        elif self._kept:
            yield from chain.from_iterable(self._kept)
        else:
            spool = Spool[list[Row]]()
            rows = self._with_progress(self._merged())
            while batch := list(islice(rows, PAGE_SIZE)):
                spool.put(batch)
                yield from batch
            self._kept = spool

    def row(self, wanted: str) -> Row:
        """By item id, or else by the value in the id column."""
        item = self._reader.project.runs.item(self.found.eval_id, self.run.id, wanted) if wanted.strip() else None
        if item:
            return self._after_retries(self.classifier.row(item))
        if row := next((row for row in self.rows() if wanted in (row.id, row.key)), None):
            return row
        fix = f"See `{command('run', 'output', 'list', self.run.id)}`."
        raise AzevalError(f"The run has no item `{wanted}`.", fix, code="not_found")

    def _merged(self, after: str | None = None) -> Iterator[Row]:
        seen = set()
        for row in self._distinct(map(self.classifier.row, self._items(after))):
            seen.add(row.index)
            yield self._after_retries(row)
        if after:  # whether any row is missing only shows from the start
            deque(self._merged(), maxlen=0)
        elif len(seen) < self.expected:
            only_in_retries = sorted(self._retried.keys() - seen)
            for index in only_in_retries:
                first = self._retried[index][0]
                yield self._after_retries(first.model_copy(update={"id": f"retried-{index + 1}", "index": index}))
            self._returned = (self._returned or 0) + len(only_in_retries)

    def _after_retries(self, row: Row) -> Row:
        """The first attempt without an error counts. A failing verdict always stays, so no retry can undo one."""
        if row.index is not None and (row.outcome == "errored" or row.retried_in):
            for attempt in self._retried.get(row.index, ()):
                if row.outcome != "errored":
                    break
                failed = {name: verdict for name, verdict in row.verdicts.items() if verdict.outcome == "failed"}
                graded = {name: verdict for name, verdict in row.verdicts.items() if verdict.outcome != "errored"}
                errored = {name for name, verdict in attempt.verdicts.items() if verdict.outcome == "errored"}
                verdicts = attempt.verdicts | {name: graded[name] for name in errored & graded.keys()} | failed
                outcome = "errored" if attempt.error else combined([each.outcome for each in verdicts.values()])
                row = attempt.model_copy(
                    update={"id": row.id, "index": row.index, "verdicts": verdicts, "outcome": outcome}
                )
        return row

    @cached_property
    def _retried(self) -> dict[int, list[Row]]:
        """Each row's further attempts, oldest first. Only a run with errors or gaps has them looked up."""
        attempts: dict[int, list[Row]] = {}
        for retry in self._reader.retries_of(self.found):
            if retry.completed:
                self._retries_used[retry.run.id] = retry.run
                for row in ProjectResults(self._reader, retry, patient=bool(self._retry_window), quiet=True).rows():
                    if (index := as_count(original_row(row))) is not None:
                        attempts.setdefault(index, []).append(row.model_copy(update={"retried_in": retry.run.id}))
        return attempts

    def _with_progress(self, rows: Iterable[Row]) -> Iterator[Row]:
        with self._reporter.progress("Reading results") as update:
            for read, row in enumerate(rows, 1):
                if read % _PROGRESS_EVERY == 0:
                    done = f"{read:,} of {count(self.expected, 'row')}" if self.expected else count(read, "row")
                    update(f"Read {done}", read % _LOG_EVERY == 0)
                yield row

    def _items(self, after: str | None) -> Iterable[dict[str, Any]]:
        if self._batch:
            gather(ProjectResults._preload, self._batch)
            self._batch.clear()
        preloaded, self._preloaded = self._preloaded, None
        return self._requested(after) if after or preloaded is None else preloaded

    def _preload(self) -> None:
        self._preloaded = list(self._requested(None))

    def _requested(self, after: str | None) -> Iterator[dict[str, Any]]:
        while True:
            try:
                for item in self._reader.project.runs.items(self.found.eval_id, self.run.id, after, self.expected):
                    after = item.get("id") or after
                    if self._retry_window:
                        self._retry_window.recovered()
                    yield item
                return
            except ServiceError as error:
                if not self._retry_window or error.code == "bad_response":  # a list that loops would loop again
                    raise
                self._retry_window.endure(error)


def original_row(row: Row) -> str | None:
    """In a retry, the index of the first run's row. In a regrade, its item id."""
    value = as_map(row.item.get("datasource_item")).get(ROW_COLUMN)
    return None if value is None else str(value)
