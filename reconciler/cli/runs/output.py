"""`run output`: a run's rows."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import click

from azeval.reconciler.api import runs as api
from azeval.reconciler.cli.base import Group, has_colour
from azeval.reconciler.cli.flags import paging_options
from azeval.reconciler.cli.runs.options import eval_option, run_argument, statuses
from azeval.reconciler.cli.runs.printing import exit_code
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.files import atomic_writer
from azeval.reconciler.core.paging import Paging
from azeval.reconciler.core.wording import count
from azeval.reconciler.runs.pins.run import position_of
from azeval.reconciler.runs.results.rows import Results, first_shortfall
from azeval.reconciler.views import export as formats
from azeval.reconciler.views.errors import error_lines
from azeval.reconciler.views.run_rows import detail_lines, list_lines
from azeval.reconciler.views.terminal import render
from azeval.schemas.results import OUTCOMES
from azeval.schemas.run_documents import RowList, WrittenFile

_STDOUT = Path("-")
_FORMATS = ("csv", "json", "jsonl")


@click.group(cls=Group, example=["azeval run output list --failed-only", "azeval run output export --format json"])
def output() -> None:
    """List, show and export a run's rows."""


@output.command(
    "list",
    common=["--eval", "--failed-only", "--all"],
    example=["azeval run output list --failed-only", "azeval run output list RUN --output-file rows.json"],
)
@run_argument
@click.option("--failed-only", is_flag=True, help="Only rows that an evaluator failed. An error is not a failure.")
@click.option("--status", multiple=True, metavar="STATUS", help=f"Only these: {','.join(OUTCOMES)}.")
@click.option("--output-file", type=click.Path(path_type=Path), help="Write the rows as a JSON array, all by default.")
@click.option("--force", is_flag=True, hidden=True, expose_value=False)
@paging_options(10)
def list_(
    session: CliSession,
    name: api.RunName,
    failed_only: bool,
    status: Sequence[str],
    output_file: Path | None,
    paging: Paging,
) -> int:
    """List a run's rows, with their scores and what went wrong."""
    results = api.read_results(session, name)
    rows = api.list_rows(results, statuses(status, OUTCOMES), paging.after, failed=failed_only)
    if output_file:
        with closing(rows), _destination(output_file) as file:
            written = formats.write_array(file, map(formats.row_json, islice(rows, paging.limit and paging.size)))
            file.write("\n")
        return _finish(session, [results], output_file, "json", written)
    if paging.everything:  # without holding them all
        with _destination(_STDOUT) as file:
            if session.output.is_json:
                formats.write_row_list(file, rows)
            else:
                colour = has_colour()
                file.writelines(render(line, colour=colour) + "\n" for line in list_lines(rows))
        return _finish(session, [results], _STDOUT)
    with closing(rows):  # before anything is printed, so that the spinner has gone
        page = paging.take(rows, lambda row: row.id)
    items = list(map(formats.row_json, page.items))
    document = RowList(items=items, count=len(items), continuation_token=page.token)
    session.output.result(document, list_lines(page.items), results.shortfall)
    if page.token and not session.output.is_json:
        session.output.say(f"There are more. Pass --all, or --after {page.token}.")
    return exit_code(results.shortfall)


@output.command(example=["azeval run output show 7", "azeval run output show worn-tyres --run RUN"])
@click.argument("item")
@eval_option
@click.option("--run", "run_id", metavar="ID", help="Default: the last run.")
def show(session: CliSession, item: str, eval_name: str | None, run_id: str | None) -> None:
    """Show one row in full. ITEM is its item id, or the value in its id column."""
    row = api.read_results(session, api.RunName(run_id, eval_name)).row(item)
    session.output.result(formats.row_json(row), detail_lines(row))


@output.command(
    common=["--eval", "--output-file", "--per"],
    example=[
        "azeval run output export --format csv --output-file totals.csv",
        "azeval run output export RUN --per row --output-file rows.csv",
        "azeval run output export RUN --output-file baseline.json",
    ],
)
@run_argument
@click.option(
    "--format",
    "kind",
    type=click.Choice(_FORMATS),
    help="Default: by the file's suffix, or else json; with no file, csv.",
)
@click.option(
    "--per", type=click.Choice(["run", "evaluator", "row"]), help="What a line is. Default: run for csv, row for jsonl."
)
@click.option("--all", "every_run", is_flag=True, help="Every completed run of the eval, oldest first.")
@click.option("--output-file", type=click.Path(path_type=Path), help="Default: stdout, as is `-`.")
@click.option("--bom", is_flag=True, help="Start a csv with a byte-order mark, so that Excel reads it as UTF-8.")
@click.option("--force", is_flag=True, expose_value=False, help="Accepted for azd's sake; a file is always replaced.")
def export(
    session: CliSession,
    name: api.RunName,
    kind: str | None,
    per: formats.Per | None,
    every_run: bool,
    output_file: Path | None,
    bom: bool,
) -> int:
    """Export results. json is one run in full: pins, rows and summary."""
    wants_lines = bool(per or every_run or bom or output_file is None)
    usual = "csv" if wants_lines and not session.output.is_json else "json"
    output_file = output_file or _STDOUT
    suffix = output_file.suffix.lower()[1:]
    kind = kind or (suffix if suffix in _FORMATS else usual)
    if kind == "json" and (every_run or per not in (None, "row")):
        raise click.UsageError("json is one whole run. For --all or --per, use --format csv or jsonl.")
    if session.output.is_json and output_file == _STDOUT and kind != "json":
        raise click.UsageError(f"With -o json, {kind} cannot go to stdout. Pass --output-file.")
    if every_run and name.run_id:
        raise click.UsageError("--all takes no run.")
    if bom and kind != "csv":
        raise click.UsageError("--bom is for csv.")
    per = per or ("run" if kind == "csv" else "row")
    runs = api.completed_results(session, name.eval_name) if every_run else [api.read_results(session, name)]
    if not every_run and (position := position_of(runs[0].pins)):
        session.output.say(f"This is repeat {position}. The export holds that run alone.")
    with _destination(output_file) as file:
        if kind == "json":
            written = formats.write_document(
                file, runs[0], session.history.rules_for(session.history.name_of(runs[0].found)).advisory
            )
        elif kind == "jsonl":
            written = formats.write_jsonl(file, runs, per)
        else:
            file.write("\ufeff" if bom else "")
            written = formats.write_csv(file, runs, per, render if output_file == _STDOUT else str)  # it may be a log
    return _finish(session, runs, output_file, kind, written, per)


@contextmanager
def _destination(path: Path) -> Iterator[IO[str]]:
    """Whole or not at all, on stdout too: half an export would read as a shorter run."""
    if path != _STDOUT:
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


def _finish(
    session: CliSession, runs: Sequence[Results], path: Path, kind: str = "", written: int = 0, noun: str = "row"
) -> int:
    """Says what was written. The rows of an incomplete run are still worth having, but are no success."""
    error = first_shortfall(runs)
    if path != _STDOUT:
        document = WrittenFile(output_file=str(path), format=kind, count=written)
        session.output.result(document, [f"Wrote {count(written, noun)} to {path}."], error)
    elif error:
        session.output.say(*error_lines(error))
    return exit_code(error)
