"""`dataset add`: reads the graded items, and finds the user's question in each, whichever shape it has."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from azeval.reconciler.api.runs import RunName, read_results
from azeval.reconciler.api.session import Session
from azeval.reconciler.authoring.add_rows import Conversation, Message, RowAppender, after_last_question
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.core.lenient_json import as_map, as_maps, as_text, last_said
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count, listed
from azeval.reconciler.engine.load import load
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.kinds.monitors.config import DesiredMonitor
from azeval.reconciler.kinds.registry import KINDS
from azeval.reconciler.runs.monitoring.window import monitor_runs
from azeval.reconciler.runs.results.project import ProjectResults
from azeval.reconciler.runs.results.rows import Results, first_shortfall
from azeval.reconciler.runs.start.preflight import Preflight, preflight_of
from azeval.schemas.authoring import AddResult, SkipReason
from azeval.schemas.errors import AzevalError, ConfigError
from azeval.schemas.results import Row

_QUESTION_KEYS = ("last_query_text", "query", "query_history_list", "messages", "turns")
_ANSWER_KEYS = ("response_text", "response", "sample.output_text", "messages")
_HISTORY_KEYS = ("messages", "query_history_list", "turns", "query")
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
    runs = [_run_results(session, source)] if isinstance(source, RunName) else _monitor_results(session, source)
    skipped = Counter[SkipReason]()
    conversations = _conversations(preflight_of(session.history), runs, skipped, failed_only=failed_only, items=items)
    return appender.add(conversations, skipped, dry_run=dry_run)


def _run_results(session: Session, run: RunName) -> Results:
    try:
        _ = session.desired_if_any
    except ConfigError:  # as they are until the rows that were last added have been filled in
        session.desired_if_any = None
    return read_results(session, run)


def _monitor_results(session: Session, window: MonitorWindow) -> list[Results]:
    """Oldest first. The service's own counts can call a failure a pass, so no run is left out by them."""
    # Errors elsewhere in the files do not matter, such as that the file to add to does not exist yet.
    draft = load(session.workspace, KINDS, lenient=True)
    session.desired_if_any = desired = draft if window.name in draft.of(DesiredMonitor) else session.desired
    (monitor,) = monitor_runs(session.history, desired, window.name, window.since)
    status = command("monitor", "status", window.name)
    if not (runs := [found for found in reversed(monitor.runs) if found.completed]):
        fix = f"Pass a longer --since, or see `{status}`."
        raise AzevalError(f"The monitor `{window.name}` completed no run in that time.", fix, code="no_runs")
    session.reporter.say(f"Reading {count(len(runs), 'run')} of the monitor `{window.name}`.")
    if unread := len(monitor.runs) - len(runs) + monitor.unattributed:
        why = "not completed, or possibly another monitor's"
        session.reporter.warn(f"{count(unread, 'run')} in that time could not be used: {why}. See `{status}`.")
    results = [session.history.results(found, quiet=True) for found in runs]
    ProjectResults.read_side_by_side(results)
    return [*results]


def _conversations(
    preflight: Preflight,
    runs: Collection[Results],
    skipped: Counter[SkipReason],
    *,
    failed_only: bool,
    items: Collection[str],
) -> Iterator[Conversation]:
    """`items` are output item ids, or values of the id column. What is left out is counted in `skipped`."""
    unmatched = set(items)
    by_response: dict[str, list[Message]] = {}
    for results in runs:
        whole = preflight.whole_rows(results)
        for row in results.rows():
            said = _Said(results, row)
            if said.question and (response_id := as_text(said.data.get("response_id"))):
                by_response[response_id] = said.messages(by_response)
            if items and row.id not in items and row.key not in items:
                continue
            unmatched -= {row.id, row.key}
            if failed_only and _failure(row) is None:
                skipped["not_failed"] += 1
            elif said.question is None:
                skipped["no_question"] += 1
            elif said.only_called_a_tool and not items:
                skipped["no_answer"] += 1
            else:
                yield _Said(results, whole(row)).conversation(by_response)
    if (unmatched or not items) and (error := first_shortfall(runs)):
        raise AzevalError(f"{error.message} Nothing was added.", error.suggestion, code=error.code)
    if unmatched:
        message = f"There is no item {listed(sorted(unmatched), 'or')}. Nothing was added."
        listing = command("run", "output", "list", *(results.run.id for results in runs))
        raise AzevalError(message, f"`{listing}` shows the ids.", code="not_found")


class _Said:
    """What the user and the agent said in one item."""

    def __init__(self, results: Results, row: Row) -> None:
        self._results, self._row = results, row
        self.data = as_map(row.item.get("datasource_item"))
        self._from_dataset = results.pins.has_rows
        questions = (last_said(self._value(key), "user") for key in _QUESTION_KEYS)
        self.question = next((text for text in questions if text and text.strip()), None)
        self._replies = [after_last_question(self._value(key)) for key in _ANSWER_KEYS]
        answers = (last_said(reply, "assistant") for reply in self._replies)
        self._answer = row.answer if results.pins.has_target else next(filter(None, answers), None)

    @property
    def only_called_a_tool(self) -> bool:
        """A step on the way to an answer. An agent that said nothing at all has failed, and is not this."""
        calls = (message for reply in self._replies for message in as_maps(reply) if _uses_a_tool(message))
        return not self._from_dataset and not self._answer and any(calls)

    def messages(self, by_response: Mapping[str, list[Message]]) -> list[Message]:
        """A stored response may hold only its own turn, and name the response that came before."""
        histories = {key: as_maps(self._value(key)) for key in _HISTORY_KEYS}
        key = next(filter(histories.get, histories), "messages")
        messages = [message for message in histories[key] if message.get("role") not in _INSTRUCTION_ROLES]
        was_answered = key == "query_history_list" and last_said(after_last_question(messages), "assistant")
        if last_said(messages, "user") != self.question or was_answered not in (None, False, self._answer):
            messages.append({"role": "user", "content": self.question})
        if self._answer and not last_said(after_last_question(messages), "assistant"):
            messages.append({"role": "assistant", "content": self._answer})
        if sum(message.get("role") == "user" for message in messages) == 1:
            return [*by_response.get(as_text(self.data.get("previous_response_id")) or "", ()), *messages]
        return messages

    def conversation(self, by_response: Mapping[str, list[Message]]) -> Conversation:
        assert self.question
        ids = "".join(f", {key} {self.data[key]}" for key in _ID_KEYS if self.data.get(key) and not self._from_dataset)
        return Conversation(
            question=self.question,
            answer=self._answer,
            messages=self.messages(by_response),
            origin=f"run {self._results.run.id}, item {self._row.id}{ids}",
            reason=_failure(self._row),
            from_production=not self._from_dataset and not self._results.pins.is_simulated,
            columns=self._row.input if self._from_dataset else {},
        )

    def _value(self, key: str) -> Any:
        found = self.data.get(column_for(key, self.data))
        if key == "turns":
            return [{"role": "user", "content": turn} for turn in found] if isinstance(found, list) else None
        return found if self._from_dataset else _decoded(found)


def _uses_a_tool(message: Message) -> bool:
    parts = [message, *as_maps(message.get("content"))]
    return any(part.get("tool_calls") or str(part.get("type")).endswith(("_call", "_result")) for part in parts)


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
