"""One run's results, as a stream of classified rows."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from providers.foundry.errors import ServiceError
from providers.foundry.project import Project
from reconciler.core.diffs import without_secrets
from reconciler.core.fingerprints import normalised
from reconciler.runs.classify import Classifier
from reconciler.runs.lenient_json import as_count
from reconciler.runs.outages import RetryWindow
from reconciler.runs.pins import read_pins
from reconciler.runs.scales import read_evaluators, with_scales
from reconciler.runs.tally import Tally
from schemas.remote import Eval, Run
from schemas.results import Pins, Row, RunReport

Progress = Callable[[int, int | None], None]  # rows read, and rows expected

_PROGRESS_EVERY = 100


@dataclass(frozen=True)
class Results:
    project: Project
    eval: Eval
    run: Run
    id_column: str | None = None  # from the settings
    progress: Progress | None = None
    patience: RetryWindow | None = None

    @cached_property
    def pins(self) -> Pins:
        """With each evaluator's scale and fingerprint."""
        bare = read_pins(self.run, self.eval)

        def read() -> Pins:
            return with_scales(bare, read_evaluators(self.project, bare, self.eval))

        return self.patience.call(read) if self.patience else read()

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.pins, self.id_column)

    @property
    def run_json(self) -> dict[str, Any]:
        """The service's run, and the keys that azd adds to it."""
        return run_json(self.run, self.eval)

    def rows(self, after: str | None = None) -> Iterator[Row]:
        """In the service's order, each once. Only their ids are kept."""
        expected = self.pins.rows or as_count(self.run.result_counts.get("total"))
        seen: set[str] = set()
        for row in map(self.classifier.row, self._items(after)):
            if row.id in seen:
                continue
            seen.add(row.id or f"#{len(seen)}")
            if self.progress and len(seen) % _PROGRESS_EVERY == 0:
                self.progress(len(seen), expected)
            yield row

    def tally(self, advisory: Collection[str] = ()) -> Tally:
        """An empty one, for a caller that walks `rows` itself."""
        return Tally(self.run, self.pins, self.classifier, advisory)

    def report(self, advisory: Collection[str] = (), on_row: Callable[[Row], object] | None = None) -> RunReport:
        """Reads every row once. The report has no gates yet."""
        tally = self.tally(advisory)
        for row in self.rows():
            tally.add(row)
            if on_row:
                on_row(row)
        return RunReport(run=self.run_json, pins=self.pins, summary=tally.summary(), failures=tally.worst)

    def _items(self, after: str | None) -> Iterator[dict[str, Any]]:
        while True:
            try:
                for item in self.project.runs.items(self.eval.id, self.run.id, after):
                    after = item.get("id") or after
                    if self.patience:
                        self.patience.recovered()
                    yield item
                return
            except ServiceError as error:
                if not self.patience or error.code == "bad_response":  # a list that loops would loop again
                    raise
                self.patience.endure(error)


def run_json(run: Run, remote: Eval) -> dict[str, Any]:
    return {**_without_run_secrets(run.as_json()), "eval_id": remote.id, "portal_url": run.report_url or None}


def _without_run_secrets(fields: dict[str, Any]) -> dict[str, Any]:
    """Only a field that holds a secret is rewritten. Inline rows are the user's data, whatever their columns' names."""
    shown = {}
    for key, value in fields.items():
        if key == "data_source" and isinstance(value, dict):
            shown[key] = _without_run_secrets(value)
        elif key != "source" and (hidden := without_secrets(one := normalised({key: value}))) != one:
            shown[key] = hidden[key]
        else:
            shown[key] = value
    return shown
