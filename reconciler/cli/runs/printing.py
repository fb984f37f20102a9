"""Prints progress, and what became of one run or several."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from azeval.reconciler.api.side_by_side import AgentResult
from azeval.reconciler.cli.main import INTERRUPTED
from azeval.reconciler.cli.session import CliSession
from azeval.reconciler.core.files import write_atomically
from azeval.reconciler.runs.gates.verdict import BREACHED
from azeval.reconciler.runs.start.tracking import TrackedRun
from azeval.reconciler.views import run_documents as documents
from azeval.reconciler.views.gates import next_steps
from azeval.reconciler.views.junit import junit_xml
from azeval.reconciler.views.markdown.run import runs_page
from azeval.reconciler.views.run import run_lines
from azeval.reconciler.views.run_list import overview_blocks
from azeval.reconciler.views.side_by_side import agents_blocks, agents_document
from azeval.reconciler.views.terminal import advice
from azeval.schemas.errors import AzevalError
from azeval.schemas.run_documents import Items

Unstarted = Mapping[str, AzevalError]  # by eval


def exit_code(error: AzevalError | None) -> int:
    return {BREACHED: 2, "interrupted": INTERRUPTED}.get(error.code, 1) if error else 0


def print_one(session: CliSession, item: TrackedRun) -> int:
    error = write_junit(item.flags.junit_file, [item], {}) or item.error
    lines = [*run_lines(item), ""] if error else run_lines(item)
    outputs = documents.step_outputs([item])
    session.output.result(documents.run_document(item), lines, error, page=runs_page([item]), outputs=outputs)
    return exit_code(error)


def print_all(session: CliSession, runs: Sequence[TrackedRun], unstarted: Unstarted, junit_file: Path | None) -> int:
    errors = {item.eval_name: item.error for item in runs if item.error} | dict(unstarted)
    if unwritten := write_junit(junit_file, runs, unstarted):
        errors["--junit"] = unwritten
    items: list[object] = [documents.run_document(item, with_error=True) for item in runs]
    items += [documents.unstarted_document(*entry) for entry in unstarted.items()]
    session.output.result(
        Items(items=items, count=len(items)),
        [*(line for item in runs for line in run_lines(item)), *overview_blocks(runs, unstarted)],
        error := _worst_error(session, errors),
        page=[*overview_blocks(runs, unstarted), *runs_page(runs)],
        outputs=documents.step_outputs(runs) | ({"gate": "unjudged"} if unstarted else {}),
    )
    return exit_code(error)


def print_agents(session: CliSession, results: Sequence[AgentResult], junit_file: Path | None) -> int:
    runs = [each.run for each in results if each.run]
    errors = {each.agent: each.error for each in results if each.error}
    unstarted = {each.agent: each.error for each in results if each.error and not each.run}
    if unwritten := write_junit(junit_file, runs, unstarted):
        errors["--junit"] = unwritten
    blocks, error = list(agents_blocks(results)), _worst_error(session, errors)
    page = [*blocks, next_steps([gate for item in runs if item.report for gate in item.report.gates])]
    outputs = documents.step_outputs(runs) | ({"gate": "unjudged"} if unstarted else {})
    session.output.result(agents_document(results), blocks, error, page=page, outputs=outputs)
    return exit_code(error)


def print_started(session: CliSession, runs: Sequence[TrackedRun], unstarted: Unstarted, *, several: bool) -> int:
    items = [*map(documents.started_document, runs), *(documents.unstarted_document(*e) for e in unstarted.items())]
    waits = [
        [f"To wait for {item.eval_name}{' and gate on it' if item.gating.binds else ''}: ", item.reattach]
        for item in runs
    ]
    session.output.result(
        Items(items=items, count=len(items)) if several else items[0],
        waits,
        error := _worst_error(session, unstarted),
        page=[*runs_page(runs), *waits],
        outputs=documents.step_outputs(runs),
    )
    return exit_code(error)


def write_junit(path: Path | None, runs: Sequence[TrackedRun], unstarted: Unstarted) -> AzevalError | None:
    """A failure to write is returned, so that the results are still printed."""
    try:
        if path:
            write_atomically(path, junit_xml(runs, unstarted))
    except AzevalError as error:
        return error
    return None


def _worst_error(session: CliSession, errors: Unstarted) -> AzevalError | None:
    """The one that decides the exit code, where not knowing outranks a breach. The others are printed at once."""
    named = [AzevalError(f"{name}: {item.message}", item.suggestion, code=item.code) for name, item in errors.items()]
    named.sort(key=lambda error: (error.code == "interrupted", error.code != BREACHED))
    for error in named[:-1]:
        session.output.say(error.message, *([advice(error.suggestion)] if error.suggestion else []))
    return named[-1] if named else None
