"""/evaluationrules and /schedules"""

import re
from typing import Annotated, Any, Literal

from flask import Blueprint, Response, request
from pydantic import Field

from azeval.providers.local import data_sources, rules, runs, timestamps, triggers
from azeval.providers.local.errors import invalid, not_found
from azeval.providers.local.routes import paging
from azeval.providers.local.routes.wire import body, json_response, no_content, project, require_feature
from azeval.providers.local.rules import Rule
from azeval.providers.local.store import Json, encode
from azeval.providers.local.validation import RequestModel, bind, string_map

routes = Blueprint("rules", __name__)

_DATASET_TYPES = ("jsonl", "csv", "completions", "azure_ai_target_completions", "azure_ai_user_conversation_simulation")
_SOURCES = {"datasetEvaluation": _DATASET_TYPES, "traceEvaluation": data_sources.TRACE_TYPES}
_RUN_KEYS = ("name", "metadata", "evaluation_level", "data_source")


class _Described(RequestModel):
    enabled: bool = True
    display_name: str | None = Field(default=None, alias="displayName")
    description: str | None = None


class _Continuous(RequestModel):
    type: Literal["continuousEvaluation"]
    eval_id: str = Field(alias="evalId")
    max_hourly_runs: int | None = Field(default=None, alias="maxHourlyRuns", ge=1)
    sampling_rate: float | None = Field(default=None, alias="samplingRate", gt=0, le=100)


class _Timed(RequestModel):
    type: Literal["datasetEvaluation", "traceEvaluation"]
    eval_id: str = Field(alias="evalId")
    source: dict[str, Any]
    evaluation_level: Literal["turn", "conversation"] | None = None


class _HumanReview(RequestModel):
    type: Literal["humanEvaluationPreview"]
    template_id: str = Field(alias="templateId")


class _Filter(RequestModel):
    agent_name: str | None = Field(default=None, alias="agentName")


class _Rule(_Described):
    event_type: Literal["responseCompleted", "manual", "timerTrigger"] = Field(alias="eventType")
    action: Annotated[_Continuous | _Timed | _HumanReview, Field(discriminator="type")]
    filter: _Filter | None = None
    schedule: dict[str, Any] | None = None


class _EvalRun(RequestModel):
    name: str | None = None
    metadata: dict[str, str | None] | None = None
    evaluation_level: Literal["turn", "conversation"] | None = None
    data_source: dict[str, Any]


class _Task(RequestModel):
    type: Literal["Evaluation"]
    eval_id: str = Field(alias="evalId")
    eval_run: _EvalRun = Field(alias="evalRun")


class _Schedule(_Described):
    trigger: dict[str, Any]
    task: _Task
    tags: dict[str, str | None] | None = None
    properties: dict[str, str | None] | None = None


@routes.before_request
def require_opt_in() -> None:
    if request.path.startswith("/schedules"):
        require_feature("Schedules=V1Preview")


@routes.put("/evaluationrules/<rule_id>")
def put_rule(rule_id: str) -> Response:
    sent = body()
    bound = bind(_Rule, sent)
    timed = bound.event_type == "timerTrigger"
    if timed != (bound.schedule is not None):
        raise invalid("A timerTrigger rule needs a 'schedule', and no other rule takes one.")
    if timed != isinstance(bound.action, _Timed):
        raise invalid(f"The action '{bound.action.type}' does not go with the event type '{bound.event_type}'.")
    common: Json = _common_fields(rule_id, bound, sent["action"].get("evalId")) | {"filter": sent.get("filter")}
    if isinstance(bound.action, _Timed):
        _check_timed_action(bound.action)
        run = {"data_source": bound.action.source, "evaluation_level": bound.action.evaluation_level}
        rule = Rule(**common, trigger=triggers.accept(sent["schedule"], project().now()), run=run)
    else:
        _check_agent(bound.filter.agent_name if bound.filter else None)
        rule = Rule(**common, event_type=bound.event_type, action=sent["action"])
    stored, is_new = rules.put(project(), rule)
    return json_response(_as_rule(stored), 201 if is_new else 200)


@routes.get("/evaluationrules/<rule_id>")
def get_rule(rule_id: str) -> Response:
    rule = rules.find(project().store, rule_id)
    if rule is None or _action_type(rule) is None:
        raise not_found(f"Evaluation rule '{rule_id}'")
    return json_response(_as_rule(rule))


@routes.get("/evaluationrules")
def list_rules() -> Response:
    action, agent = request.args.get("actionType"), request.args.get("agentName")
    found = [rule for rule in _listed() if _action_type(rule) and action in (None, _action_type(rule))]
    return _page([_as_rule(rule) for rule in found if agent in (None, _agent_of(rule))])


@routes.delete("/evaluationrules/<rule_id>")
def delete_rule(rule_id: str) -> Response:
    rules.delete(project(), rule_id)
    return no_content()


@routes.put("/schedules/<rule_id>")
def put_schedule(rule_id: str) -> Response:
    """Foundry checks little here: a run that cannot work is accepted, and fails when it fires."""
    sent = body()
    bound = bind(_Schedule, sent)
    sent_run = sent["task"]["evalRun"]
    run = {key: sent_run.get(key) for key in _RUN_KEYS} | {"metadata": string_map("metadata", sent_run.get("metadata"))}
    data_sources.type_of(run["data_source"])
    rule = Rule(
        **_common_fields(rule_id, bound, bound.task.eval_id),
        trigger=triggers.accept(bound.trigger, project().now()),
        run=run,
        tags=string_map("tags", bound.tags),
        properties=string_map("properties", bound.properties),
    )
    return json_response(_as_schedule(rules.put(project(), rule)[0]))


@routes.get("/schedules/<rule_id>")
def get_schedule(rule_id: str) -> Response:
    return json_response(_as_schedule(_existing_schedule(rule_id)))


@routes.get("/schedules")
def list_schedules() -> Response:
    wanted = paging.choice("type", "evaluation", "insight") == "evaluation"
    return _page([_as_schedule(rule) for rule in _listed() if rule.is_timer and wanted])


@routes.delete("/schedules/<rule_id>")
def delete_schedule(rule_id: str) -> Response:
    rules.delete(project(), _existing_schedule(rule_id).id)
    return no_content()


@routes.get("/schedules/<rule_id>/runs")
def list_schedule_runs(rule_id: str) -> Response:
    return _page(_schedule_runs(rule_id))


@routes.get("/schedules/<rule_id>/runs/<run_id>")
def get_schedule_run(rule_id: str, run_id: str) -> Response:
    for firing in _schedule_runs(rule_id):
        if firing["id"] == run_id:
            return json_response(firing)
    raise not_found(f"Run '{run_id}' of schedule '{rule_id}'")


def _common_fields(rule_id: str, bound: _Described, eval_id: str | None) -> Json:
    # Foundry publishes no rule for ids. This admits every one that has been seen there, and no other.
    if not re.fullmatch(r"[A-Za-z0-9-]{1,40}", rule_id):
        raise invalid("An id is 1 to 40 letters, digits or '-'.")
    if eval_id is not None and not project().store.one("SELECT 1 FROM evals WHERE id = ?", eval_id):
        raise invalid(f"Eval '{eval_id}' was not found.")
    return {"id": rule_id, "eval_id": eval_id} | bound.model_dump(include=set(_Described.model_fields))


def _check_agent(name: str | None) -> None:
    if not name:
        raise invalid("Filter.AgentName is required and cannot be empty")
    if not project().has_agent(name):
        raise invalid(f"Agent '{name}' was not found.")
    if (kind := project().options.settings.agent_kind(name)) != "prompt":
        raise invalid(f"Agent '{name}' is of the kind '{kind}', which is not supported for evaluation rules.")


def _check_timed_action(action: _Timed) -> None:
    source, allowed = action.source, _SOURCES[action.type]
    if source.get("type") not in allowed:
        raise invalid(f"The source of a {action.type} action must be one of: {', '.join(allowed)}.")
    data_sources.check(source)
    if source["type"] == "azure_ai_traces":
        if bool(source.get("agent_name")) == bool(source.get("agent_id")):
            raise invalid("The source needs exactly one of 'agent_name' and 'agent_id'.")
        if source.get("trace_ids"):
            raise invalid("A rule cannot select 'trace_ids'.")
    criteria = project().existing_eval(action.eval_id)["testing_criteria"]
    if not action.evaluation_level and any("messages" in (each.get("data_mapping") or ()) for each in criteria):
        raise invalid("'evaluation_level' is required when the eval grades 'messages'.")


def _listed() -> list[Rule]:
    enabled = paging.choice("enabled", "true", "false") == "true" if "enabled" in request.args else None
    listed_until = project().listed_until()
    return [
        rule
        for rule in rules.every(project().store)
        if rule.created <= listed_until and enabled in (None, rule.enabled)
    ]


def _page(documents: list[Json]) -> Response:
    return paging.link_page([(each["id"], encode(each)) for each in documents], project().options.page_size)


def _existing_schedule(rule_id: str) -> Rule:
    rule = rules.find(project().store, rule_id)
    if rule is None or not rule.is_timer:
        raise not_found(f"Schedule '{rule_id}'")
    return rule


def _action_type(rule: Rule) -> str | None:
    """None for a schedule that no rule can express, such as a red team's."""
    if not rule.is_timer:
        return str(rule.action["type"])
    kind = data_sources.type_of(rule.run["data_source"])
    return next((action for action, kinds in _SOURCES.items() if kind in kinds), None)


def _agent_of(rule: Rule) -> str | None:
    source = rule.run.get("data_source", {})
    for holder, key in (
        (rule.filter, "agentName"),
        (source, "agent_name"),
        (source.get("trace_source"), "agent_name"),
        (source.get("target"), "name"),
    ):
        if isinstance(holder, dict) and holder.get(key):
            return str(holder[key])
    return None


def _described(rule: Rule) -> Json:
    return {"id": rule.id, "displayName": rule.display_name, "description": rule.description, "enabled": rule.enabled}


def _as_rule(rule: Rule) -> Json:
    # The month comes first, there is no zone, and an update leaves no trace.
    system_data = {"createdAt": timestamps.formatted(rule.created, "%m/%d/%Y %H:%M:%S"), "modifiedAt": ""}
    document = _described(rule) | {"eventType": rule.event_type, "systemData": system_data}
    optional = {"filter": rule.filter, "error": rule.error}
    document |= {key: value for key, value in optional.items() if value}
    if not rule.is_timer:
        return document | {"action": rule.action}
    action = {"type": _action_type(rule), "evalId": rule.eval_id, "source": rule.run["data_source"]}
    if rule.run.get("evaluation_level"):
        action["evaluation_level"] = rule.run["evaluation_level"]
    return document | {"action": action, "schedule": rule.trigger, "provisioningStatus": rule.status}


def _as_schedule(rule: Rule) -> Json:
    source = rule.run["data_source"]
    target = source["target"] if isinstance(source.get("target"), dict) else {}
    blank_run = {"object": "eval.run", "id": "", "eval_id": rule.eval_id, "status": None, "error": runs.NO_ERROR}
    added = {
        "trigger_type": rule.trigger["type"],
        "scenario": "redteaming" if source["type"] == "azure_ai_red_team" else "evaluation",
        "target_type": str(target.get("type") or source["type"]),
        "target": _agent_of(rule) or str(target.get("model") or ""),
    }
    times = {"createdAt": rule.created, "modifiedAt": rule.written}
    return _described(rule) | {
        "provisioningStatus": rule.status,
        "trigger": rule.trigger,
        "task": {
            "type": "Evaluation",
            "evalId": rule.eval_id,
            "evalRun": blank_run | runs.NO_COUNTS | rule.run,
            "configuration": None,
        },
        "tags": rule.tags,
        "properties": added | rule.properties,
        "systemData": {
            key: "" if rule.status == "Creating" else timestamps.formatted(time, "%m/%d/%Y %H:%M:%S +00:00")
            for key, time in times.items()
        },
    }


def _schedule_runs(rule_id: str) -> list[Json]:
    """`success` says that the trigger fired, and nothing about the eval's run."""
    firings = project().store.all("SELECT * FROM firings WHERE rule = ?", _existing_schedule(rule_id).id)
    return [
        {
            "id": firing["key"],
            "scheduleId": rule_id,
            "success": True,
            "triggerTime": timestamps.rfc3339(firing["time"]),
            "error": None,
            "properties": {"eval_run_id": firing["run_id"]},
        }
        for firing in firings
    ]
