"""One run's results as a stream of classified rows, from the project or from an exported file."""

import pickle
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from azeval.providers.foundry.errors import ServiceError
from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.diffs import without_secrets
from azeval.reconciler.core.fingerprints import digest, normalised
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.versioned_json import read_versioned
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.classify import ROW_COLUMN, Classifier, combined
from azeval.reconciler.runs.history import Found
from azeval.reconciler.runs.lenient_json import as_count, as_map, as_maps
from azeval.reconciler.runs.lookup import Lookup, Reporter
from azeval.reconciler.runs.outages import RetryWindow
from azeval.reconciler.runs.pins import read_pins, with_secrets_hidden, with_separate_facts
from azeval.reconciler.runs.scales import with_scales
from azeval.reconciler.runs.tally import NO_RESULT, Tally
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Criterion, Eval, Run
from azeval.schemas.results import FORMAT_VERSION, Pins, Row, RunExport, RunReport, Summary

_PROGRESS_EVERY, _LOG_EVERY = 100, 10_000
_LARGEST_EXPORT = 1024 * limits.MIB


class Results(ABC):
    run: Run
    id_column: str | None
    _conflicting = 0

    @property
    @abstractmethod
    def pins(self) -> Pins:
        """With each evaluator's scale and fingerprint."""

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """In the service's order, each once."""

    @property
    def run_json(self) -> dict[str, Any]:
        return run_json(self.run, self.pins.eval_id)

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.pins, self.id_column)

    def tally(self, advisory: Collection[str] = ()) -> Tally:
        """An empty one, for a caller that goes through `rows` itself."""
        return Tally(self.run, self.pins, self.classifier, advisory)

    def summary(self, tally: Tally) -> Summary:
        return tally.summary(conflicting=self._conflicting)

    def report(self, advisory: Collection[str] = (), on_row: Callable[[Row], object] | None = None) -> RunReport:
        """Reads every row once. The report has no gates yet."""
        return self.report_with(self.tally(advisory), on_row)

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
        for row in rows:
            place: int | str | None = row.index
            if row.index is not None and self.pins.source not in ("dataset", "local"):
                place = digest([row.index, row.item.get("datasource_item") or row.input])
            keys = [key for key in (row.id, place) if key is not None and key != ""]
            result = hash(frozenset((name, each.outcome, each.score) for name, each in row.verdicts.items()))
            if repeated := [key for key in keys if key in results]:
                conflicting.update(key for key in repeated[-1:] if results[key] != result)
            else:
                results |= dict.fromkeys(keys, result)
                yield row
        self._conflicting = len(conflicting)


class ProjectResults(Results):
    """Rows that were retried show the retry's result.

    `keep` saves the rows in a temporary file, so that a second pass sends no request. `patient` waits out outages.
    """

    def __init__(
        self, lookup: Lookup, found: Found, *, keep: bool = False, patient: bool = False, quiet: bool = False
    ) -> None:
        self.found, self.run, self.id_column = found, found.run, lookup.session.settings.id_column
        self._lookup, self._keep, self._reporter = lookup, keep, Reporter() if quiet else lookup.reporter
        self._retry_window = RetryWindow(lookup.project.clock, lookup.reporter.say) if patient else None
        self._kept: IO[bytes] | None = None
        self._retries_used: dict[str, Run] = {}

    @cached_property
    def pins(self) -> Pins:
        def read() -> Pins:
            return with_scales(self.found.pins, self._lookup.evaluators.of(self.found.pins, self.found.eval))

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
            yield from _replayed(self._kept)
        else:
            file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, file.close)
            for row in self._with_progress(self._merged(None)):
                pickle.dump(row, file)
                yield row
            self._kept = file

    def row(self, wanted: str) -> Row:
        """By item id, or else by the value in the id column."""
        item = self._lookup.project.runs.item(self.found.eval.id, self.run.id, wanted) if wanted.strip() else None
        if item:
            return self._after_retries(self.classifier.row(item))
        if row := next((row for row in self.rows() if wanted in (row.id, row.key)), None):
            return row
        fix = f"See `{command('run', 'output', 'list', self.run.id)}`."
        raise AzevalError(f"The run has no item `{wanted}`.", fix, code="not_found")

    def _merged(self, after: str | None) -> Iterator[Row]:
        seen = set()
        for row in self._distinct(map(self.classifier.row, self._items(after))):
            seen.add(row.index)
            yield self._after_retries(row)
        if not after and len(seen) < (self._expected or 0):
            for index in sorted(self._retried.keys() - seen):
                first = self._retried[index][0]
                yield self._after_retries(first.model_copy(update={"id": f"retried-{index + 1}", "index": index}))

    def _after_retries(self, row: Row) -> Row:
        """The first attempt without an error counts. A failing verdict always stays, so no retry can undo one."""
        if row.index is not None and (row.outcome == "errored" or row.retried_in):
            for attempt in self._retried.get(row.index, ()):
                if row.outcome != "errored":
                    break
                failed = {name: verdict for name, verdict in row.verdicts.items() if verdict.outcome == "failed"}
                verdicts = attempt.verdicts | failed
                outcome = "errored" if attempt.error else combined([each.outcome for each in verdicts.values()])
                row = attempt.model_copy(
                    update={"id": row.id, "index": row.index, "verdicts": verdicts, "outcome": outcome}
                )
        return row

    @cached_property
    def _retried(self) -> dict[int, list[Row]]:
        """Each row's further attempts, oldest first. Only a run with errors or gaps has them looked up."""
        attempts: dict[int, list[Row]] = {}
        for retry in self._lookup.catalog.retries_of(self.found):
            if retry.completed:
                self._retries_used[retry.run.id] = retry.run
                for row in ProjectResults(self._lookup, retry, patient=bool(self._retry_window), quiet=True).rows():
                    if (index := as_count(stands_for(row))) is not None:
                        attempts.setdefault(index, []).append(row.model_copy(update={"retried_in": retry.run.id}))
        return attempts

    @property
    def _expected(self) -> int | None:
        return self.pins.rows or as_count(self.run.result_counts.get("total"))

    def _with_progress(self, rows: Iterable[Row]) -> Iterator[Row]:
        with self._reporter.progress("Reading results") as update:
            for read, row in enumerate(rows, 1):
                if read % _PROGRESS_EVERY == 0:
                    done = f"{read:,} of {count(self._expected, 'row')}" if self._expected else count(read, "row")
                    update(f"Read {done}", read % _LOG_EVERY == 0)
                yield row

    def _items(self, after: str | None) -> Iterator[dict[str, Any]]:
        while True:
            try:
                for item in self._lookup.project.runs.items(self.found.eval.id, self.run.id, after):
                    after = item.get("id") or after
                    if self._retry_window:
                        self._retry_window.recovered()
                    yield item
                return
            except ServiceError as error:
                if not self._retry_window or error.code == "bad_response":  # a list that loops would loop again
                    raise
                self._retry_window.endure(error)


def stands_for(row: Row) -> str | None:
    """In a retry, the index of the first run's row. In a regrade, its item id."""
    value = as_map(row.item.get("datasource_item")).get(ROW_COLUMN)
    return None if value is None else str(value)


def _replayed(file: IO[bytes]) -> Iterator[Row]:
    position, end = 0, file.seek(0, 2)
    while position < end:
        file.seek(position)
        row: Row = pickle.load(file)
        position = file.tell()
        yield row


class FileResults(Results):
    """From `run output export --format json`, or azd's `{run, items}`, which has no pins."""

    def __init__(self, path: Path, id_column: str | None = None) -> None:
        self.id_column = id_column
        how = f"Write one with `{command('run', 'output', 'export', '--format', 'json')}`."
        try:
            document = read_versioned(
                path, _LARGEST_EXPORT, kind="results", newest=FORMAT_VERSION, code="invalid_export"
            )
            self.has_pins = "pins" in document or "format_version" in document
            self.run, self._items = Run.model_validate(document["run"]), as_maps(document["items"])
            self._rows: list[Row] | None = None
            if self.has_pins:
                self._read_ours(RunExport.model_validate(document))
            else:
                self._pins = self._pins_from_items()
        except FileError as error:
            raise AzevalError(f"{path}: {error.message}", how, code="invalid_export") from error
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise AzevalError(
                f"{path} is not an exported run, or it is damaged.", how, code="invalid_export"
            ) from error

    @property
    def pins(self) -> Pins:
        return self._pins

    def complete_pins(self, pins: Pins) -> None:
        """For azd's file, with what the project or the other run knows about its evaluators."""
        self._pins = pins
        vars(self).pop("classifier", None)

    def rows(self) -> Iterator[Row]:
        return self._distinct(map(self.classifier.row, self._items) if self._rows is None else self._rows)

    def _read_ours(self, export: RunExport) -> None:
        summary, evaluators = export.summary, [with_secrets_hidden(pin) for pin in export.pins.evaluators]
        # Rows that were cut out of the file are as missing as those that the service never returned.
        rows = max(summary.counts.total, export.pins.rows or 0) if summary.size_known else None
        self._pins = export.pins.model_copy(update={"evaluators": evaluators, "rows": rows})
        self.id_column = summary.id_column or self.id_column
        absent = {pin.name: NO_RESULT for pin in evaluators}
        self._rows = [
            row.model_copy(update={"item": item, "verdicts": absent | row.verdicts})
            for row, item in zip(export.items, self._items, strict=True)
        ]

    def _pins_from_items(self) -> Pins:
        labels = dict.fromkeys(str(each.get("name")) for item in self._items for each in as_maps(item.get("results")))
        criteria = [Criterion(name=label, evaluator_name=label) for label in labels]
        pins = read_pins(self.run, Eval(id=self.run.eval_id or "unknown", testing_criteria=criteria))
        return pins if self.run.data_source else pins.model_copy(update={"source": "local"})


def run_json(run: Run, eval_id: str) -> dict[str, Any]:
    """The service's run, and the keys that azd adds to it."""
    run = run.model_copy(update={"metadata": with_separate_facts(run)}) if run.metadata else run
    return {**_without_run_secrets(run.as_json()), "eval_id": eval_id, "portal_url": run.report_url or None}


def _without_run_secrets(fields: dict[str, Any]) -> dict[str, Any]:
    """Only a field that holds a secret is rewritten. Inline rows are the user's data, whatever their column names."""
    shown = {}
    for key, value in fields.items():
        shown[key] = value
        if key == "data_source" and isinstance(value, dict):
            shown[key] = _without_run_secrets(value)
        elif key != "source":
            whole = normalised({key: value})
            if (hidden := without_secrets(whole)) != whole:
                shown[key] = hidden[key]
    return shown
