"""Prints what became of one run or several, for people, GitHub Actions and JUnit readers."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reconciler.cli.runs.gating import BREACHED, exit_code
from reconciler.cli.runs.lookup import Lookup
from reconciler.cli.runs.verdict import Watched
from reconciler.core.files import write_atomically
from reconciler.runs.comparison.compare import gravest
from reconciler.runs.results import run_json
from reconciler.views.errors import error_json
from reconciler.views.junit import JUnit
from reconciler.views.markdown.inline import code
from reconciler.views.markdown.page import Block
from reconciler.views.markdown.run import overview_page, run_page
from reconciler.views.run import status_part
from reconciler.views.run_list import side_by_side_lines
from reconciler.views.terminal import Styled
from schemas.errors import AzevalError
from schemas.results import worst_verdict

Unstarted = dict[str, AzevalError]  # by eval


def print_one(lookup: Lookup, item: Watched, junit: JUnit | None = None, junit_file: Path | None = None) -> int:
    error = write_junit(junit, junit_file, [item], {}) or item.error
    lines = [*item.lines(), *[""] * bool(error)]
    lookup.session.output.result(item.document, lines, error, page=_pages([item]), outputs=_outputs([item]))
    return exit_code(error)


def print_all(
    lookup: Lookup, runs: Sequence[Watched], unstarted: Unstarted, junit: JUnit | None, junit_file: Path | None
) -> int:
    errors = {item.pins.eval: item.error for item in runs if item.error} | unstarted
    if unwritten := write_junit(junit, junit_file, runs, unstarted):
        errors["--junit"] = unwritten
    documents = [{**item.document, **(error_json(item.error) if item.error else {})} for item in runs]
    documents += [_unstarted_json(name, error) for name, error in unstarted.items()]
    overview = [(item.pins.eval, status_part(item.found.run), item.report) for item in runs]
    overview += [(name, Styled("not started", "bad"), None) for name in unstarted]
    lines = [*(line for item in runs for line in item.lines()), *side_by_side_lines(overview)]
    page = [*overview_page([(name, report) for name, _, report in overview]), *_pages(runs)]
    outputs = _outputs(runs) | ({"gate": "unjudged"} if unstarted else {})
    error = _worst_error(lookup, errors)
    lookup.session.output.result(
        {"items": documents, "count": len(documents)}, lines, error, page=page, outputs=outputs
    )
    return exit_code(error)


def print_started(lookup: Lookup, runs: Sequence[Watched], unstarted: Unstarted, *, several: bool) -> int:
    documents = [_started_json(item) for item in runs] + [_unstarted_json(*entry) for entry in unstarted.items()]
    waits = [(f"{item.pins.eval}{' and gate on it' * item.gating.binds}", item.reattach()) for item in runs]
    error = _worst_error(lookup, unstarted)
    lookup.session.output.result(
        {"items": documents, "count": len(documents)} if several else documents[0],
        [f"To wait for {what}: {command}" for what, command in waits],
        error,
        page=[*_pages(runs), *(f"To wait: {code(command, 2000)}" for _, command in waits)],
        outputs=_outputs(runs),
    )
    return exit_code(error)


def write_junit(
    junit: JUnit | None, path: Path | None, runs: Sequence[Watched], unstarted: Unstarted
) -> AzevalError | None:
    """A failure to write comes back, so that the results are still printed."""
    if not (junit and path):
        return None
    for item in runs:
        if not item.report:
            junit.unfinished(
                item.pins.eval, item.error.message if item.error else f"The run is {item.found.run.state}."
            )
    for name, error in unstarted.items():
        junit.unfinished(name, error.message)
    try:
        write_atomically(path, junit.xml())
    except AzevalError as error:
        return error
    return None


def _pages(runs: Sequence[Watched]) -> Iterator[Block]:
    for item in runs:
        yield from run_page(item.found.run, item.pins, item.report)


def _outputs(runs: Sequence[Watched]) -> dict[str, str]:
    if not runs:
        return {}
    outputs = {
        "run-id": runs[0].found.run.id,
        "run-ids": json.dumps([found.run.id for item in runs for found in item.runs]),
        "gate": worst_verdict([item.gate for item in runs]),
    }
    compared = [item.report.comparison for item in runs if item.report and item.gating.baseline]
    conclusions = [comparison.conclusion for comparison in compared if comparison]
    return outputs | ({"comparison": gravest(conclusions)} if compared else {})


def _started_json(item: Watched) -> dict[str, Any]:
    run, pins = run_json(item.found.run, item.found.eval), item.pins
    fields = {"run_id": run["id"], "eval_id": pins.eval_id, "eval_name": pins.eval, "dataset": pins.dataset}
    fields |= {"dataset_version": pins.dataset_version, "pins": pins.model_dump()}
    fields |= {"run_ids": [found.run.id for found in item.runs]}
    fields |= {key: run.get(key) for key in ("id", "name", "status", "created_at", "portal_url")}
    return {key: value for key, value in fields.items() if value}


def _unstarted_json(name: str, error: AzevalError) -> dict[str, Any]:
    return {"eval_name": name, "status": "not_started", **error_json(error)}


def _worst_error(lookup: Lookup, errors: dict[str, AzevalError]) -> AzevalError | None:
    """The one that decides the exit code, where not knowing outranks a breach. The others are said at once."""
    named = [AzevalError(f"{name}: {item.message}", item.suggestion, code=item.code) for name, item in errors.items()]
    named.sort(key=lambda error: (error.code == "interrupted", error.code != BREACHED))
    for error in named[:-1]:
        lookup.session.output.say(error.message, *filter(None, [error.suggestion]))
    return named[-1] if named else None
