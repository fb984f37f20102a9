"""What is sent for a monitor, and what any rule says, in a form in which the two can be compared."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from azeval.reconciler.core.diffs import diff_fields
from azeval.reconciler.core.fingerprints import canonical
from azeval.reconciler.core.lenient_json import Json
from azeval.reconciler.core.stored import comparable
from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.kinds.monitors.config import DEFAULT_MAX_PER_HOUR, DesiredMonitor
from azeval.reconciler.kinds.monitors.stamp import RuleStamp, default_id, short_digest
from azeval.reconciler.kinds.monitors.timing import Timer, timer_of
from azeval.schemas.monitors import NAME_PATTERN
from azeval.schemas.plan import FieldChange
from azeval.schemas.rules import Rule

# A rule that differs in one of these grades something else. The service may adjust the others.
_ESSENTIAL = ("watches", "enabled", "eval_id", "dataset", "dataset_version", "agent", "model", "level")
_CASE_IGNORED = ("cron", "time_zone", "agent", "model", "dataset", "simulation_model")
_WATCHES = {"datasetevaluation": "dataset", "traceevaluation": "traces", "continuousevaluation": "responses"}


@dataclass(frozen=True)
class Content:
    """Everything about a rule that azeval declares. Whatever else the service adds is left out."""

    watches: str
    enabled: bool
    eval_id: str | None
    dataset: str | None = None
    dataset_version: str | None = None
    agent: str | None = None
    agent_version: str | None = None
    model: str | None = None
    level: str | None = None
    question: str | None = None
    simulation_model: str | None = None
    max_turns: float | None = None
    num_conversations: float | None = None
    max_traces: float | None = None
    trace_selection: str | None = None
    sample_percent: float | None = None
    max_per_hour: float | None = None
    cron: str | None = None
    time_zone: str | None = None
    every: str | None = None
    other_schedule: str | None = None
    end_time: str | None = None

    @property
    def seal(self) -> str:
        return short_digest(asdict(self) | {"question": None})  # a plan cannot always tell the question's column


def rule_body(
    declared: DesiredMonitor, eval_id: str, dataset_id: str, columns: Collection[str], start: datetime | None = None
) -> Json:
    """The rule to send, without its name and its stamp. With no `start`, a timer starts right after the write."""
    watched = declared.eval
    if declared.timer is None:
        action: Json = {"samplingRate": declared.sample_percent, "maxHourlyRuns": declared.max_per_hour}
        return {
            "enabled": declared.enabled,
            "eventType": "responseCompleted",
            "filter": {"agentName": watched.agent},
            "action": {"type": "continuousEvaluation", "evalId": eval_id, **action},
        }
    if declared.watches == "traces":  # the service takes the window from the interval
        version = declared.agent_version
        agent = {"agent_id": f"{watched.agent}:{version}"} if version else {"agent_name": watched.agent}
        source = {"type": "azure_ai_traces", **agent, "max_traces": declared.max_traces}
        action = {"type": "traceEvaluation", "source": source}
    else:
        source = sources.rows_source(watched, sources.registered(dataset_id), columns, declared.agent_version)
        action = {"type": "datasetEvaluation", "source": source}
    return {
        "enabled": declared.enabled,
        "eventType": "timerTrigger",
        "schedule": _trigger(declared.timer, start),
        "action": {**action, "evalId": eval_id, "evaluation_level": watched.level},
    }


def _trigger(timer: Timer, start: datetime | None) -> Json:
    if timer.cron:
        return {"type": "Cron", "expression": timer.cron, "timeZone": timer.time_zone}
    trigger = {"type": "Recurrence", "interval": timer.hours, "schedule": {"type": "Hourly"}}
    return trigger | ({"startTime": f"{start:%Y-%m-%dT%H:%M:%SZ}"} if start else {})


def content_of_body(body: Json) -> Content:
    return content_of(Rule(id="", **body))


def content_of(rule: Rule) -> Content:
    kind = str(rule.action.get("type") or "other")
    common: Json = {
        "watches": _WATCHES.get(kind.lower(), kind),
        "enabled": rule.enabled is not False,
        "eval_id": rule.eval_id,
    }
    if common["watches"] == "responses":
        return Content(
            **common,
            agent=_text(rule.filter.get("agentName")),
            sample_percent=comparable(rule.action.get("samplingRate")) or 100,
            max_per_hour=comparable(rule.action.get("maxHourlyRuns")) or DEFAULT_MAX_PER_HOUR,
        )
    level = str(rule.action.get("evaluation_level") or "turn").lower()
    return Content(**common, level=level, **_source_fields(rule.source), **_trigger_fields(rule.schedule))


def _source_fields(source: Json) -> Json:
    dataset, dataset_version = sources.dataset_in(source) or (None, None)
    target, traces = _map(source.get("target")), _map(source.get("trace_source")) or source
    name_in_id, _, version_in_id = str(traces.get("agent_id") or "").partition(":")
    simulation = _map(source.get("default_simulation_configuration"))
    strategy = _text(traces.get("filter_strategy"))
    return {
        "dataset": dataset,
        "dataset_version": dataset_version,
        "agent": _text(target.get("name") or traces.get("agent_name") or name_in_id),
        "agent_version": _text(target.get("version") or traces.get("agent_version") or version_in_id),
        "model": _text(target.get("model")),
        "question": "\n".join(_texts(_map(source.get("input_messages")).get("template"))) or None,
        "simulation_model": _text(_map(source.get("model_configuration")).get("model")),
        "max_turns": comparable(simulation.get("max_num_turns")),
        "num_conversations": comparable(simulation.get("conversation_repetitions")),
        "max_traces": comparable(traces.get("max_traces")),
        "trace_selection": None if strategy == "random_sampling" else strategy,
    }


def _trigger_fields(trigger: Json) -> Json:
    end = {"end_time": _text(trigger.get("endTime"))}
    if timer := timer_of(trigger):
        return end | {"cron": timer.cron, "time_zone": timer.time_zone if timer.cron else None, "every": timer.every}
    pattern = {key: trigger.get(key) for key in ("type", "interval", "schedule")}
    return end | {"other_schedule": canonical(comparable(pattern))}


def _map(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


def _texts(messages: Any) -> list[str]:
    """A message's content may be text, one part or a list of parts."""
    if isinstance(messages, list):
        return [text for message in messages for text in _texts(message)]
    if isinstance(messages, dict):
        return _texts(messages.get("content") or messages.get("text"))
    return [str(messages)] if messages else []


def differences(stored: Content, wanted: Content) -> list[FieldChange]:
    before, after = (
        {key: value for key, value in asdict(each).items() if value is not None} for each in (stored, wanted)
    )
    return [
        change
        for change in diff_fields(before, after)
        if change.path not in _CASE_IGNORED or str(change.before).casefold() != str(change.after).casefold()
    ]


def essential(diff: Sequence[FieldChange]) -> list[FieldChange]:
    return [change for change in diff if change.path in _ESSENTIAL]


def adjustments_digest(diff: Sequence[FieldChange]) -> str:
    """Of the differences that may be the service's own doing. Empty when there are none."""
    adjusted = [[change.path, change.before, change.after] for change in diff if change.path not in _ESSENTIAL]
    return short_digest(adjusted) if adjusted else ""


def unaccepted(rule: Rule, wanted: Content) -> list[FieldChange]:
    """How the rule differs, leaving out what the service made of our own write."""
    diff, stamp = differences(content_of(rule), wanted), RuleStamp.read(rule)
    return essential(diff) if stamp and stamp.accepted == adjustments_digest(diff) else diff


def monitor_entry(rule: Rule, eval_name: str, owner: str) -> tuple[str, Json] | None:
    """A name, and the entry in azeval.yaml that declares this rule. None for a rule that no entry can express."""
    content, stamp = content_of(rule), RuleStamp.read(rule)
    has_rows = bool(content.dataset) if content.watches == "dataset" else content.watches in _WATCHES.values()
    if not has_rows or content.other_schedule or content.end_time or (content.watches == "traces" and content.cron):
        return None
    name = stamp.name if stamp else "-".join(re.findall(NAME_PATTERN, rule.id))[:32]
    entry = {
        "eval": eval_name,
        "cron": content.cron,
        "time_zone": content.time_zone if (content.time_zone or "").upper() != "UTC" else None,
        "every": content.every,
        "sample_percent": content.sample_percent,
        "max_per_hour": content.max_per_hour,
        "enabled": None if content.enabled else False,
        "id": None if rule.id == default_id(owner, name) else rule.id,
    }
    return name, {key: value for key, value in entry.items() if value is not None}
