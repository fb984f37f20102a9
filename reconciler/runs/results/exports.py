"""The results in an exported file."""

from collections.abc import Iterator
from pathlib import Path

from azeval.reconciler.core import limits
from azeval.reconciler.core.diagnostics import FileError
from azeval.reconciler.core.lenient_json import as_maps
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.text import read_versioned
from azeval.reconciler.runs.pins.metadata import read_pins, with_secrets_hidden
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.runs.results.tally import NO_RESULT
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Criterion, Eval, Run
from azeval.schemas.results import FORMAT_VERSION, Pins, Row, RunExport

_LARGEST_EXPORT = 1024 * limits.MIB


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

    def assume_evaluators(self, like: Pins) -> None:
        """azd's file names its evaluators and no more. The comparison warns that their versions are not known."""
        unknown = dict.fromkeys(("version", "fingerprint", "digest", "judge_model"))
        known = {pin.name: pin.model_copy(update=unknown) for pin in like.evaluators}
        evaluators = [known.get(pin.name, pin) for pin in self.pins.evaluators]
        self.complete_pins(self.pins.model_copy(update={"evaluators": evaluators}))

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
