"""Writes results as CSV, JSONL or JSON, a row at a time."""

import csv
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from reconciler.kinds.evals.templates import column_for
from reconciler.rows.csv_files import is_formula
from reconciler.runs.lenient_json import as_text
from reconciler.runs.results import Results
from reconciler.views.terminal import json_text
from schemas.results import FORMAT_VERSION, EvaluatorSummary, Row, RunReport

Record = dict[str, Any]


def row_json(row: Row) -> Record:
    """The service's item, and beside its fields ours."""
    return {**row.item, **row.model_dump()}


def json_line(value: Any) -> str:
    return json_text(value, indent=None)


def write_array(file: IO[str], values: Iterable[Any]) -> int:
    written = 0
    file.write("[")
    for written, value in enumerate(values, 1):
        file.write(("\n" if written == 1 else ",\n") + json_line(value))
    file.write("\n]")
    return written


def write_document(file: IO[str], results: Results, advisory: frozenset[str]) -> int:
    """A `RunExport`. The summary comes last, since it is made from the items on their way past."""
    tally = results.tally(advisory)

    def items() -> Iterator[Record]:
        for row in results.rows():
            tally.add(row)
            yield row_json(row)

    file.write(f'{{"format_version": {FORMAT_VERSION},\n"run": {json_line(results.run_json)},\n')
    file.write(f'"pins": {json_line(results.pins.model_dump())},\n"items": ')
    written = write_array(file, items())
    file.write(f',\n"summary": {json_line(tally.summary().model_dump())}}}\n')
    return written


def write_jsonl(file: IO[str], records: Iterable[Record]) -> int:
    written = 0
    for record in records:
        file.write(json_line(record) + "\n")
        written += 1
    return written


def write_csv(file: IO[str], header: list[str], records: Iterable[Record], clean: Callable[[str], str] = str) -> int:
    """`clean` is applied to each piece of text."""

    def cell(value: Any) -> Any:
        if not isinstance(value, str | dict | list):
            return value
        text = clean(as_text(value) or "")
        return f"'{text}" if is_formula(text) or text.startswith(("\t", "\r")) else text

    writer, written = csv.writer(file), 0
    writer.writerow(map(cell, header))
    for record in records:
        writer.writerow([cell(record.get(column)) for column in header])
        written += 1
    return written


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
    return ["run_id", "item_id", "key", "outcome", "query", "answer", "error", *per_evaluator, "input"]


def row_record(run_id: str, row: Row) -> Record:
    record = {"run_id": run_id, "item_id": row.id, "key": row.key, "outcome": row.outcome, "error": row.error}
    record |= {"query": row.input.get(column_for("query", row.input)), "answer": row.answer}
    for label, verdict in row.verdicts.items():
        fields: Record = {"outcome": verdict.outcome, "score": verdict.score, "reason": verdict.error or verdict.reason}
        record |= {f"{label}.{field}": value for field, value in fields.items()}
    return {**record, "input": row.input}
