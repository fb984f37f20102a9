"""Firing rules on the project's clock. Nothing runs while a project is closed, so each request catches up first."""

import hashlib
import sqlite3
import subprocess
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from azeval.providers.local import conversations, rules, runs, triggers
from azeval.providers.local.background import WorkerConfig, launch
from azeval.providers.local.conversations import Turn
from azeval.providers.local.errors import ApiError, NotAvailableLocally
from azeval.providers.local.project import Project
from azeval.providers.local.rules import Rule
from azeval.providers.local.store import Json

MOST_MISSED_FIRINGS = 3
"""A project that was closed for a month must not pay for a month of runs when it is opened."""
_MOST_RESPONSES_AT_ONCE = 100
_DEFAULT_HOURLY_RUNS = 100
_RETRIEVED_TURNS = 10
_SEARCHED_SECONDS = 7 * 86_400


def catch_up(project: Project, wait_seconds: float = 0) -> None:
    """Starts the runs that are due, and gives them `wait_seconds` to finish, as they would have by now."""
    now, store = project.now(), project.store
    configs: list[WorkerConfig] = []
    for rule_id, listens in store.all("SELECT id, listens FROM rules WHERE due <= ? OR listens ORDER BY id", now):
        try:
            configs += _grade_responses(project, rule_id, now) if listens else _advance_timer(project, rule_id, now)
        except (OSError, sqlite3.OperationalError):
            raise  # The folder is the cause, and not the rule.
        except Exception as error:  # Left enabled, the rule would fail every request, even the one to delete it.
            _disable(project, rule_id, error)
    if configs and (worker := launch(store, configs)):
        with suppress(subprocess.TimeoutExpired):
            worker.wait(wait_seconds)


def _advance_timer(project: Project, rule_id: str, now: float) -> list[WorkerConfig]:
    # One transaction from reading the rule to recording its runs, so that two processes never both fire it.
    with project.store.writing():
        rule = rules.find(project.store, rule_id)
        if rule and rule.status != "Succeeded" and rule.due is not None and rule.due <= now:
            rule = rules.finish_provisioning(project.store, rule)
        if rule is None or rule.due is None or rule.due > now:
            return []
        project.existing_eval(rule.eval_id or "")
        recent = triggers.times(rule.trigger, max(rule.due, now - _SEARCHED_SECONDS))
        missed = deque(takewhile(lambda time: time <= now, recent), MOST_MISSED_FIRINGS) or deque([rule.due])
        due = next((time for time in triggers.times(rule.trigger, int(now)) if time > now), None)
        rules.save(project.store, replace(rule, due=due))
        started = [_start(project, rule, uuid.uuid4().hex, _timed_run(rule, time)) for time in missed]
    return [config for config in started if config]


def _timed_run(rule: Rule, time: float) -> runs.NewRun:
    return runs.NewRun(
        eval_id=rule.eval_id or "",
        name=f"{rule.run.get('name') or rule.display_name or rule.id} - Scheduled Run [{rule.id}]",
        data_source=rule.run["data_source"],
        level=rule.run.get("evaluation_level") or "turn",
        time=time,
        metadata=(rule.run.get("metadata") or {}) | {"trigger_type": "scheduled"},
        window=(time - triggers.period(rule.trigger, time), time),
    )


def _grade_responses(project: Project, rule_id: str, now: float) -> list[WorkerConfig]:
    try:
        turns = conversations.read(project)
    except NotAvailableLocally as error:
        return _report_unreadable(project, rule_id, error, now)
    if not _new_responses(project, rules.find(project.store, rule_id), turns, now):
        return []  # The usual case, which takes no write lock.
    started = []
    with project.store.writing():
        rule = rules.find(project.store, rule_id)
        new = _new_responses(project, rule, turns, now)
        if rule is None or not new:
            return []
        project.existing_eval(rule.eval_id or "")
        for turn in new:
            time = now if turn.time is None else turn.time
            if _is_sampled(rule, turn) and _is_under_hourly_cap(project, rule, time):
                started.append(_start(project, rule, turn.response_id, _continuous_run(rule, turn.response_id, time)))
            else:
                _record(project, rule, turn.response_id, time)
            if len(started) == _MOST_RESPONSES_AT_ONCE:
                break
    return [config for config in started if config]


def _new_responses(project: Project, rule: Rule | None, turns: tuple[Turn, ...], now: float) -> list[Turn]:
    if rule is None or not rule.enabled or rule.filter is None:
        return []
    seen = {row[0] for row in project.store.all("SELECT key FROM firings WHERE rule = ?", rule.id)}
    return [
        turn
        for turn in turns
        if turn.response_id not in seen and turn.is_of(rule.filter["agentName"]) and turn.is_within(rule.written, now)
    ]


def _report_unreadable(project: Project, rule_id: str, error: NotAvailableLocally, now: float) -> list[WorkerConfig]:
    """Without a file there is no traffic. A broken file gives one failed run, which is where its user will look."""
    if project.options.settings.conversations is None:
        return []
    with project.store.writing():
        rule = rules.find(project.store, rule_id)
        reported = project.store.one("SELECT 1 FROM firings WHERE rule = ? AND key = ?", rule_id, str(error))
        if rule and not reported:
            project.existing_eval(rule.eval_id or "")
            runs.record_failure(project, _continuous_run(rule, "unknown", now), f"{error} {error.fix}")
            _record(project, rule, str(error), now)
    return []


def _is_sampled(rule: Rule, turn: Turn) -> bool:
    """By a hash, so that a rehearsal picks the same responses every time."""
    position = int.from_bytes(hashlib.sha256(turn.response_id.encode(errors="replace")).digest()[:4]) / 2**32
    return bool(position * 100 < (rule.action.get("samplingRate") or 100))


def _is_under_hourly_cap(project: Project, rule: Rule, time: float) -> bool:
    sql = "SELECT count(*) FROM firings WHERE rule = ? AND time > ? AND time <= ? AND run_id IS NOT NULL"
    return bool(project.store.all(sql, rule.id, time - 3600, time)[0][0] < _hourly_cap(rule))


def _hourly_cap(rule: Rule) -> int:
    return int(rule.action.get("maxHourlyRuns") or _DEFAULT_HOURLY_RUNS)


def _continuous_run(rule: Rule, response_id: str, time: float) -> runs.NewRun:
    retrieval: Json = {
        "type": "response_retrieval",
        "max_num_turns": _RETRIEVED_TURNS,
        "data_mapping": {},
        "source": {"type": "file_content", "content": [response_id]},
    }
    return runs.NewRun(
        id=f"continuousevalrun_{uuid.uuid4()}",
        eval_id=rule.eval_id or "",
        name=f"Continuous Eval Run - {response_id} (Rule: {rule.id})",
        data_source={
            "type": "azure_ai_responses",
            "event_configuration_id": rule.id,
            "max_runs_hourly": _hourly_cap(rule),
            "item_generation_params": retrieval,
        },
        level="turn",
        time=time,
        metadata={"trigger_type": "continuous"},
        properties={
            "schedule_type": "event_based",
            "trigger_event": "ResponseCompleted",
            "evaluation_rule_id": rule.id,
            "response_id": response_id,
            "agent_name": (rule.filter or {})["agentName"],
        },
    )


def _start(project: Project, rule: Rule, key: str, new: runs.NewRun) -> WorkerConfig | None:
    """Nobody is there to be refused, so a run that cannot start is recorded as failed, with the reason."""
    _record(project, rule, key, new.time, new.id)
    try:
        return runs.queue(project, new)
    except ApiError as error:
        runs.record_failure(
            project, new, f"{error} {error.fix}" if isinstance(error, NotAvailableLocally) else str(error)
        )
        return None


def _record(project: Project, rule: Rule, key: str, time: float, run_id: str | None = None) -> None:
    project.store.execute("INSERT INTO firings VALUES (?, ?, ?, ?)", rule.id, key, time, run_id)


def _disable(project: Project, rule_id: str, error: Exception) -> None:
    reason = {"code": error.code if isinstance(error, ApiError) else "InternalError", "message": str(error)}
    with project.store.writing():
        if rule := rules.find(project.store, rule_id):
            rules.save(project.store, replace(rule, enabled=False, error=reason, status="Succeeded", due=None))
