"""`run output`: a run's rows."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

import click

from reconciler.cli.base import Group, has_colour
from reconciler.cli.runs.export import STDOUT, destination, export, say_if_unfinished, say_written
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.options import (
    eval_option,
    first_page,
    one_run,
    paging_options,
    run_argument,
    statuses,
    text_option,
)
from reconciler.cli.session import Session
from reconciler.core.suggestions import command
from reconciler.runs.export import row_json, write_array
from reconciler.views.run_rows import detail_lines, list_lines
from reconciler.views.terminal import render
from schemas.errors import AzevalError
from schemas.results import OUTCOMES, Row

_LISTED = 10


@click.group(cls=Group, example=["azeval run output list --failed-only", "azeval run output export --format json"])
def output() -> None:
    """List, show and export a run's rows."""


output.add_command(export)


@output.command(
    "list", example=["azeval run output list --failed-only", "azeval run output list RUN --output-file rows.json"]
)
@run_argument
@click.option(
    "--failed-only", is_flag=True, help="Only rows that an evaluator failed. An error alone is not a failure."
)
@click.option("--status", multiple=True, metavar="STATUS", help=f"Only these: {','.join(OUTCOMES)}.")
@paging_options(_LISTED)
@click.option("--output-file", type=click.Path(path_type=Path), help="Write the rows as a JSON array, all by default.")
@click.option("--force", is_flag=True, hidden=True, expose_value=False)
def list_(
    session: Session,
    run_id: str | None,
    run_flag: str | None,
    eval_name: str | None,
    failed_only: bool,
    status: Sequence[str],
    limit: int | None,
    everything: bool,
    after: str | None,
    output_file: Path | None,
) -> None:
    """List a run's rows, with their scores and what went wrong."""
    lookup, outcomes = Lookup(session), statuses(status, OUTCOMES)

    def wanted(row: Row) -> bool:
        failed = failed_only and any(verdict.outcome == "failed" for verdict in row.verdicts.values())
        return failed or row.outcome in outcomes or not (failed_only or outcomes)

    found = lookup.run(eval_name, one_run(run_id, run_flag))
    say_if_unfinished(session, found)

    def rows() -> Generator[Row, None, None]:
        with lookup.results(found) as results:
            yield from filter(wanted, results.rows(after))

    if everything and not output_file:
        _print_every_row(session, rows())
        return
    with closing(rows()) as stream:  # closed before anything is printed, so that the spinner has gone
        if output_file:
            written = _write_rows(islice(stream, None if everything else limit), output_file)
        else:
            page, more = first_page(stream, limit or _LISTED)
    if not output_file:
        _print_page(session, page, more)
    elif output_file != STDOUT:
        say_written(session, output_file, "json", written, "row")


def _write_rows(rows: Iterable[Row], path: Path) -> int:
    with destination(path) as file:
        written = write_array(file, map(row_json, rows))
        file.write("\n")
    return written


def _print_every_row(session: Session, rows: Iterable[Row]) -> None:
    """As `_print_page` would, without holding them all."""
    colour = has_colour()
    with destination(STDOUT) as file:
        if session.output.is_json:
            file.write('{"items": ')
            written = write_array(file, map(row_json, rows))
            file.write(f', "count": {written}, "continuation_token": null}}\n')
        else:
            file.writelines(render(line, colour=colour) + "\n" for line in list_lines(rows))


def _print_page(session: Session, page: Sequence[Row], more: bool) -> None:
    token = page[-1].id if more else None
    document = {"items": [row_json(row) for row in page], "count": len(page), "continuation_token": token}
    session.output.result(document, list_lines(page))
    if more and not session.output.is_json:
        session.output.say(f"There are more. Pass --all, or --after {token}.")


@output.command(example=["azeval run output show 7", "azeval run output show worn-tyres --run RUN"])
@click.argument("item")
@eval_option
@text_option("--run", "run_id", metavar="ID", help="Default: the last run.")
def show(session: Session, item: str, eval_name: str | None, run_id: str | None) -> None:
    """Show one row in full. ITEM is its item id, or the value in its id column."""
    lookup = Lookup(session)
    found = lookup.run(eval_name, run_id)
    with lookup.results(found) as results:
        stored = session.project.runs.item(found.eval.id, found.run.id, item) if item.strip() else None
        row = (
            results.classifier.row(stored)
            if stored
            else next((r for r in results.rows() if item in (r.id, r.key)), None)
        )
    if row is None:
        fix = f"See `{command('run', 'output', 'list', found.run.id)}`."
        raise AzevalError(f"The run has no item `{item}`.", fix, code="not_found")
    session.output.result(row_json(row), detail_lines(row))
