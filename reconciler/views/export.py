"""Writes results as CSV, JSONL or JSON, a row at a time."""

import csv
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Any, Literal

from azeval.reconciler.core.lenient_json import as_text
from azeval.reconciler.core.strict_json import readable_line
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.rows.tables import is_formula
from azeval.reconciler.runs.results.rows import Results
from azeval.reconciler.views.tool_calls import calls_text
from azeval.schemas.results import FORMAT_VERSION, EvaluatorSummary, Row, RunReport

Record = dict[str, Any]
Per = Literal["run", "evaluator", "row"]


def row_json(row: Row) -> Record:
    """The service's item, and beside its fields ours."""
    return {**row.item, **row.model_dump()}


def write_array(file: IO[str], values: Iterable[Any]) -> int:
    written = 0
    file.write("[")
    for written, value in enumerate(values, 1):
        file.write(("\n" if written == 1 else ",\n") + readable_line(value))
    file.write("\n]")
    return written


def write_row_list(file: IO[str], rows: Iterable[Row]) -> None:
    """A `RowList` with no further page."""
    file.write('{"items": ')
    written = write_array(file, map(row_json, rows))
    file.write(f', "count": {written}, "continuation_token": null}}\n')


def write_document(file: IO[str], results: Results, advisory: Collection[str]) -> int:
    """A `RunExport`. The summary comes last, since it is made from the items on their way past."""
    tally = results.tally(advisory)

    def items() -> Iterator[Record]:
        for row in results.rows():
            tally.add(row)
            yield row_json(row)

    file.write(f'{{"format_version": {FORMAT_VERSION},\n"run": {readable_line(results.run_json)},\n')
    file.write(f'"pins": {readable_line(results.pins.model_dump())},\n"items": ')
    written = write_array(file, items())
    file.write(f',\n"summary": {readable_line(results.summary(tally).model_dump(mode="json"))}}}\n')
    return written


def write_jsonl(file: IO[str], runs: Sequence[Results], per: Per) -> int:
    written = 0
    for record in _records(runs, per, flat=False):
        file.write(readable_line(record) + "\n")
        written += 1
    return written


def write_csv(file: IO[str], runs: Sequence[Results], per: Per, clean: Callable[[str], str] = str) -> int:
    """`clean` is applied to each piece of text."""

    def cell(value: Any) -> Any:
        if not isinstance(value, str | dict | list):
            return value
        text = clean(as_text(value) or "")
        return f"'{text}" if is_formula(text) or text.startswith(("\t", "\r")) else text

    records = _records(runs, per, flat=True)
    if per == "row":
        header = row_header(dict.fromkeys(pin.name for results in runs for pin in results.pins.evaluators))
    else:
        first = next(records, {})
        header, records = list(first), chain([first], records)
    writer, written = csv.writer(file), 0
    writer.writerow(map(cell, header))
    for record in records:
        writer.writerow([cell(record.get(column)) for column in header])
        written += 1
    return written


def _records(runs: Sequence[Results], per: Per, *, flat: bool) -> Iterator[Record]:
    for results in runs:
        if per == "row":
            yield from (row_record(results.run.id, row) if flat else row_json(row) for row in results.rows())
        elif per == "run":
            yield run_record(results.report())
        else:
            report = results.report()
            yield from (evaluator_record(report, summary) for summary in report.summary.evaluators)


def run_record(report: RunReport) -> Record:
    run, pins, summary = report.run, report.pins, report.summary
    pinned = ("eval", "eval_id", "revision", "dataset", "dataset_version", "agent", "agent_version", "commit", "labels")
    return {
        "run_id": run["id"],
        **{key: run.get(key) for key in ("name", "status", "created_at")},
        **summary.counts.model_dump(),
        "pass_rate": summary.pass_rate,
        **{key: getattr(pins, key) or None for key in pinned},
    }


def evaluator_record(report: RunReport, summary: EvaluatorSummary) -> Record:
    """Its first five columns are azd's."""
    return {
        "run_id": report.run["id"],
        "status": report.run.get("status"),
        "testing_criteria": summary.name,
        **{key: getattr(summary.counts, key) for key in ("passed", "failed", "errored", "skipped", "missing", "total")},
        "pass_rate": summary.pass_rate,
        "mean": summary.mean,
    }


def row_header(labels: Iterable[str]) -> list[str]:
    per_evaluator = [f"{label}.{field}" for label in labels for field in ("outcome", "score", "reason")]
    return ["run_id", "item_id", "key", "outcome", "query", "answer", "error", *per_evaluator, "input", "tool_calls"]


def row_record(run_id: str, row: Row) -> Record:
    record = {"run_id": run_id, "item_id": row.id, "key": row.key, "outcome": row.outcome, "error": row.error}
    record |= {"query": row.input.get(column_for("query", row.input)), "answer": row.answer}
    for label, verdict in row.verdicts.items():
        fields: Record = {"outcome": verdict.outcome, "score": verdict.score, "reason": verdict.error or verdict.reason}
        record |= {f"{label}.{field}": value for field, value in fields.items()}
    return {**record, "input": row.input, "tool_calls": calls_text(row.tool_calls)}
