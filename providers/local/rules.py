"""Evaluation rules and schedules. A timer rule and a schedule are two views of one object, under one id."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from azeval.providers.local import timestamps, triggers
from azeval.providers.local.errors import ApiError
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json, Store, encode

Status = Literal["Creating", "Updating", "Deleting", "Succeeded"]

_DEFAULT_START_SECONDS = 30


@dataclass(frozen=True)
class Rule:
    id: str
    enabled: bool
    eval_id: str | None
    display_name: str | None = None
    description: str | None = None
    filter: Json | None = None
    created: float = 0
    written: float = 0
    error: Json | None = None
    """Why the service disabled the rule."""

    # A rule that reacts to events.
    event_type: Literal["responseCompleted", "manual", "timerTrigger"] = "timerTrigger"
    action: Json = field(default_factory=dict)

    # A timer.
    trigger: Json = field(default_factory=dict)
    run: Json = field(default_factory=dict)
    """The body of each run that it starts."""
    tags: dict[str, str] = field(default_factory=dict)
    properties: dict[str, str] = field(default_factory=dict)
    status: Status = "Succeeded"
    due: float | None = None
    """When provisioning ends, or after that when it next fires."""

    @property
    def is_timer(self) -> bool:
        return self.event_type == "timerTrigger"


def find(store: Store, rule_id: str) -> Rule | None:
    document = store.document("SELECT doc FROM rules WHERE id = ?", rule_id)
    return Rule(**document) if document else None


def every(store: Store) -> list[Rule]:
    return [Rule(**json.loads(row[0])) for row in store.all("SELECT doc FROM rules ORDER BY id")]


def save(store: Store, rule: Rule) -> None:
    listens = rule.enabled and rule.action.get("type") == "continuousEvaluation" and rule.event_type != "manual"
    store.execute(
        "INSERT INTO rules VALUES (?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET due = excluded.due, listens = excluded.listens, doc = excluded.doc",
        *(rule.id, rule.due, listens, encode(asdict(rule))),
    )


def put(project: Project, rule: Rule) -> tuple[Rule, bool]:
    """Replaces the whole rule, and says whether it is new. A timer then has to be provisioned."""
    now = project.now()
    with project.store.writing():
        previous = find(project.store, rule.id)
        _require_settled(previous)
        rule = replace(rule, created=previous.created if previous else now, written=now)
        if rule.is_timer:
            kept = previous.properties if previous else {}  # These can be added to, and never removed.
            status: Status = "Updating" if previous else "Creating"
            rule = replace(rule, properties=rule.properties | kept, status=status, due=_provisioned_at(project))
        save(project.store, rule)
    return rule, previous is None


def delete(project: Project, rule_id: str) -> None:
    with project.store.writing():
        rule = find(project.store, rule_id)
        _require_settled(rule)
        if rule and rule.is_timer:
            save(project.store, replace(rule, status="Deleting", due=_provisioned_at(project)))
        else:
            project.store.execute("DELETE FROM rules WHERE id = ?", rule_id)


def finish_provisioning(store: Store, rule: Rule) -> Rule | None:
    """With no start time of its own, a timer starts soon after every write, so an hourly one fires again."""
    if rule.status == "Deleting":
        store.execute("DELETE FROM rules WHERE id = ?", rule.id)
        return None
    start = rule.trigger["startTime"] or timestamps.rfc3339(int(rule.written) + _DEFAULT_START_SECONDS)
    trigger = rule.trigger | {"startTime": start}
    due = next(triggers.times(trigger, rule.written), None) if rule.enabled else None
    rule = replace(rule, trigger=trigger, status="Succeeded", due=due)
    save(store, rule)
    return rule


def _provisioned_at(project: Project) -> float:
    return project.now() + project.options.provisioning_ms / 1000


def _require_settled(rule: Rule | None) -> None:
    if rule and rule.status != "Succeeded":
        raise ApiError(409, "Conflict", f"Schedule '{rule.id}' is in the state {rule.status}. Try again later.")
