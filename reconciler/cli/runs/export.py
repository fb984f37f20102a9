"""`run output export`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import click

from reconciler.cli.base import Command
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.options import one_run, run_argument
from reconciler.cli.session import Session
from reconciler.core.files import atomic_writer
from reconciler.core.suggestions import command
from reconciler.core.wording import count
from reconciler.runs import export as formats
from reconciler.runs.comparison.repeats import place_of
from reconciler.runs.history import Found
from reconciler.views.terminal import render
from schemas.errors import AzevalError

STDOUT = Path("-")
_FORMATS = ("csv", "json", "jsonl")


@click.command(
    cls=Command,
    example=[
        "azeval run output export --format csv --output-file totals.csv",
        "azeval run output export RUN --per row --output-file rows.csv",
        "azeval run output export RUN --output-file baseline.json",
    ],
)
@run_argument
@click.option("--format", "kind", type=click.Choice(_FORMATS), help="Default: by the file's suffix, or else csv.")
@click.option(
    "--per",
    type=click.Choice(["run", "evaluator", "row"]),
    help="What a line is. Default: run for csv, and row for jsonl.",
)
@click.option("--all", "every_run", is_flag=True, help="Every completed run of the eval, oldest first.")
@click.option("--output-file", type=click.Path(path_type=Path), default="-", help="Default: stdout.")
@click.option("--force", is_flag=True, expose_value=False, help="Accepted for azd's sake; a file is always replaced.")
def export(
    session: Session,
    run_id: str | None,
    run_flag: str | None,
    eval_name: str | None,
    kind: str | None,
    per: str | None,
    every_run: bool,
    output_file: Path,
) -> None:
    """Export results. json is one run in full: pins, rows and summary."""
    lookup, run_id, suffix = Lookup(session), one_run(run_id, run_flag), output_file.suffix.lower()[1:]
    kind = kind or (suffix if suffix in _FORMATS else "json" if session.output.is_json else "csv")
    if kind == "json" and (every_run or per not in (None, "row")):
        raise click.UsageError("json is one whole run. For --all or --per, use --format csv or jsonl.")
    if session.output.is_json and output_file == STDOUT and kind != "json":
        raise click.UsageError(f"With -o json, {kind} cannot go to stdout. Pass --output-file.")
    if every_run and run_id:
        raise click.UsageError("--all takes no run.")
    per = per or ("run" if kind == "csv" else "row")
    if not every_run:
        say_if_unfinished(session, *(runs := [lookup.run(eval_name, run_id)]))
        if location := place_of(runs[0].pins):
            session.output.say(f"This is repeat {location}. The export holds that run alone.")
    elif not (runs := [found for found in reversed(lookup.history(eval_name)) if found.run.state == "completed"]):
        raise AzevalError("The eval has no completed run.", f"See `{command('run', 'list')}`.", code="no_runs")

    with destination(output_file) as file:
        if kind == "json":
            with lookup.results(runs[0]) as results:
                written = formats.write_document(file, results, frozenset(lookup.settings_for(runs[0].eval).advisory))
        elif kind == "jsonl":
            written = formats.write_jsonl(file, _records(lookup, runs, per, flat=False))
        else:
            written = _write_csv(file, lookup, runs, per, to_stdout=output_file == STDOUT)
    if output_file != STDOUT:
        say_written(session, output_file, kind, written, per)


def _write_csv(file: IO[str], lookup: Lookup, runs: Sequence[Found], per: str, *, to_stdout: bool) -> int:
    records = _records(lookup, runs, per, flat=True)
    if per == "row":
        header = formats.row_header(dict.fromkeys(pin.name for found in runs for pin in found.pins.evaluators))
    else:
        first = next(records, {})
        header, records = list(first), chain([first], records)
    return formats.write_csv(file, header, records, render if to_stdout else str)  # stdout may be a terminal or a log


def _records(lookup: Lookup, runs: Sequence[Found], per: str, *, flat: bool) -> Iterator[formats.Record]:
    for found in runs:
        with lookup.results(found) as results:
            if per == "row":
                yield from (
                    formats.row_record(found.run.id, row) if flat else formats.row_json(row) for row in results.rows()
                )
                continue
            report = results.report()
        if per == "run":
            yield formats.run_record(report)
        else:
            yield from (formats.evaluator_record(report, summary) for summary in report.summary.evaluators)


@contextmanager
def destination(path: Path) -> Iterator[IO[str]]:
    """Whole or not at all, on stdout too: half an export would read as a shorter run."""
    if path != STDOUT:
        with atomic_writer(path) as file:
            yield file
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="") as spool:
        yield spool
        spool.seek(0)
        if hasattr(sys.stdout, "buffer"):  # as bytes, or Windows would change the encoding and the line ends
            sys.stdout.flush()
            sys.stdout.buffer.writelines(line.encode() for line in spool)
        else:
            shutil.copyfileobj(spool, sys.stdout)


def say_if_unfinished(session: Session, found: Found) -> None:
    if found.run.state != "completed":
        state = found.run.state.replace("_", " ")
        session.output.warn(f"The run's status is {state}, so rows may be missing.")


def say_written(session: Session, path: Path, kind: str, written: int, noun: str) -> None:
    document = {"output_file": str(path), "format": kind, "count": written}
    session.output.result(document, [f"Wrote {count(written, noun)} to {path}."])
