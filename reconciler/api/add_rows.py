"""`dataset add`: reads the graded items, and finds the user's question in each, whichever shape it has."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from azeval.reconciler.api.runs import RunName, read_results
from azeval.reconciler.api.session import Session
from azeval.reconciler.authoring.add_rows import Conversation, RowAppender
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.core.lenient_json import as_map, as_maps, as_text, last_said
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.engine.desired import Desired
from azeval.reconciler.engine.load import load
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.registry import KINDS
from azeval.reconciler.runs.history.evals import History
from azeval.reconciler.runs.monitoring.window import monitor_runs
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results
from azeval.schemas.authoring import AddResult, SkipReason
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.results import Row

_QUESTION_KEYS = ("last_query_text", "query", "query_history_list", "messages")
_ANSWER_KEYS = ("response_text", "response", "sample.output_text", "messages")
_HISTORY_KEYS = ("messages", "query_history_list", "query")
_ID_KEYS = ("trace_id", "conversation_id", "response_id")
_INSTRUCTION_ROLES = ("system", "developer")


@dataclass(frozen=True)
class MonitorWindow:
    name: str
    since: timedelta


def add_rows(
    session: Session,
    dataset: str,
    source: RunName | MonitorWindow,
    *,
    failed_only: bool,
    items: Collection[str],
    values: Collection[tuple[str, str]],
    dry_run: bool,
) -> AddResult:
    appender = RowAppender(ConfigFile(session.workspace), dataset, values)
    try:
        _ = session.desired_if_any
    except ConfigError:  # as they are until the rows that were last added have been filled in
        session.desired_if_any = None
    if isinstance(source, RunName):
        runs = [read_results(session, source)]
    else:
        runs = [*_monitor_results(_declaring(session, source.name), session.history, source)]
    skipped = Counter[SkipReason]()
    return appender.add(_conversations(runs, skipped, failed_only=failed_only, items=items), skipped, dry_run=dry_run)


def _declaring(session: Session, monitor: str) -> Desired:
    """Errors elsewhere in the files do not matter, such as that the file to add to does not exist yet."""
    try:
        return session.desired
    except ConfigError:
        draft = load(session.workspace, KINDS, lenient=True)
        if monitor not in draft.of(DesiredMonitor):
            raise
        return draft


def _monitor_results(desired: Desired, history: History, window: MonitorWindow) -> list[ProjectResults]:
    """Oldest first. The service's own counts can call a failure a pass, so no run is left out by them."""
    (monitor,) = monitor_runs(history, desired, window.name, window.since)
    if not (runs := [found for found in reversed(monitor.runs) if found.completed]):
        fix = f"Pass a longer --since, or see `{command('monitor', 'status', window.name)}`."
        raise AzevalError(f"The monitor `{window.name}` completed no run in that time.", fix, code="no_runs")
    history.reporter.say(f"Reading {count(len(runs), 'run')} of the monitor `{window.name}`.")
    return [history.results(found, quiet=True) for found in runs]


def _conversations(
    runs: Collection[Results], skipped: Counter[SkipReason], *, failed_only: bool, items: Collection[str]
) -> Iterator[Conversation]:
    """`items` are output item ids, or values of the id column. What is left out is counted in `skipped`."""
    unmatched, traces = set(items), set()
    for results in runs:
        from_dataset = results.pins.source in ("dataset", "local")
        for row in results.rows():
            if items and row.id not in items and row.key not in items:
                continue
            unmatched -= {row.id, row.key}
            data = as_map(row.item.get("datasource_item"))
            conversation = _conversation(results, row, data, from_dataset=from_dataset)
            trace = None if from_dataset or items else as_text(data.get("trace_id"))
            if failed_only and _failure(row) is None:
                skipped["not_failed"] += 1
            elif conversation is None:
                skipped["no_question"] += 1
            elif not (from_dataset or conversation.answer or items):  # a step that only called a tool
                skipped["no_answer"] += 1
            elif trace and trace in traces:
                skipped["same_trace"] += 1
            else:
                traces.add(trace)
                yield conversation
    if unmatched:
        message = f"There is no item {listed(sorted(unmatched), 'or')}. Nothing was added."
        listing = command("run", "output", "list", *(results.run.id for results in runs))
        raise AzevalError(message, f"`{listing}` shows the ids.", code="not_found")


def _conversation(results: Results, row: Row, data: dict[str, Any], *, from_dataset: bool) -> Conversation | None:
    def value(key: str) -> Any:
        found = data.get(column_for(key, data))
        return found if from_dataset else _decoded(found)

    questions = (last_said(value(key), "user") for key in _QUESTION_KEYS)
    if (question := next((text for text in questions if text and text.strip()), None)) is None:
        return None
    answers = (last_said(value(key), "assistant") for key in _ANSWER_KEYS)
    answer = row.answer if results.pins.has_target else next(filter(None, answers), None)
    history = next(filter(None, (as_maps(value(key)) for key in _HISTORY_KEYS)), [])
    messages = [message for message in history if message.get("role") not in _INSTRUCTION_ROLES]
    if last_said(messages, "user") != question:
        messages.append({"role": "user", "content": question})
    if answer and messages[-1].get("role") != "assistant":
        messages.append({"role": "assistant", "content": answer})
    ids = "".join(f", {key} {data[key]}" for key in _ID_KEYS if data.get(key) and not from_dataset)
    origin = f"run {results.run.id}, item {row.id}{ids}"
    columns = row.input if from_dataset else {}
    from_production = not from_dataset and results.pins.source != "simulation"
    return Conversation(question, answer, messages, origin, _failure(row), from_production, columns)


def _failure(row: Row) -> str | None:
    """Why the row failed. An error is no failure: it says nothing about the answer."""
    for name, verdict in row.verdicts.items():
        if verdict.outcome == "failed":
            return f"{name}: {verdict.reason or 'failed'}"
    return None


def _decoded(value: Any) -> Any:
    """A span can hold its messages as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            if any("role" in item for item in as_maps(parsed)):
                return parsed
    return value
