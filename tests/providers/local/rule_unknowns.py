"""Where Foundry's rules and schedules are not known, the behaviour that the local project does not have.

Each entry of `SWITCHES` makes a new middleware for `tests.support.service.Service`:

    service.middleware.append(SWITCHES["put_changes_nothing"]())
"""

import json
import re

import httpx

from tests.support.unknowns import editing, is_a, resent

_ONE = "/(evaluationrules|schedules)/[^/]+$"
_SUFFIX = re.compile(r" - Scheduled Run \[(.*)\]$")


def _editing_rules(edit):
    return editing("/(evaluationrules|schedules)(/[^/]+)?$", edit)


def _id_in(request):
    return request.url.path.rpartition("/")[2]


def _sent_timer(request):
    """The body, if the request writes a timer rule or a schedule."""
    body = json.loads(request.content) if is_a(request, "PUT", _ONE) else {}
    return body if _trigger_of(body) else None


def _trigger_of(body):
    return body.get("schedule") or body.get("trigger")


def _source_of(body):
    return body["task"]["evalRun"]["data_source"] if "task" in body else body["action"].get("source")


def _get(request, forward, path):
    """A route of the same project, whatever the request's own was."""
    root = re.sub(_ONE, "", request.url.path)
    read = resent(request, None, "GET", request.url.copy_with(path=root + path))
    read.headers["Foundry-Features"] = "Schedules=V1Preview"
    return forward(read)


def _refused(message):
    return httpx.Response(400, json={"error": {"code": "UserError", "message": message}})


def put_changes_nothing():
    """A PUT over an existing timer returns the new body, and the old one stays."""

    def middleware(request, forward):
        sent = _sent_timer(request)
        if sent and (existing := forward(resent(request, None, "GET"))).is_success:
            return httpx.Response(200, json=existing.json() | sent)
        return forward(request)

    return middleware


def deleted_id_stays_creating():
    """A timer under an id that was deleted never leaves `Creating`, never fires, and cannot be deleted."""
    deleted, stuck = set(), {}

    def show_stuck(rule):
        if rule.get("id") in stuck:
            rule |= {"provisioningStatus": "Creating", "enabled": stuck[rule["id"]]}

    def middleware(request, forward):
        rule_id = _id_in(request)
        if rule_id in stuck and (is_a(request, "PUT", _ONE) or is_a(request, "DELETE", _ONE)):
            return httpx.Response(409, json={"error": {"code": "Conflict", "message": "It is being provisioned."}})
        if is_a(request, "DELETE", _ONE) and _get(request, forward, f"/schedules/{rule_id}").is_success:
            deleted.add(rule_id)
        if rule_id in deleted and (sent := _sent_timer(request)):
            stuck[rule_id] = sent.get("enabled", True)
            request = resent(request, sent | {"enabled": False})
        return _editing_rules(show_stuck)(request, forward)

    return middleware


def one_schedule_per_project():
    """A second timer gets a 400 with no body."""

    def middleware(request, forward):
        if _sent_timer(request):
            existing = {each["id"] for each in _get(request, forward, "/schedules").json()["value"]}
            if existing - {_id_in(request)}:
                return httpx.Response(400)
        return forward(request)

    return middleware


def description_and_tags_lost():
    return _editing_rules(lambda rule: rule.update({"description": None} | ({"tags": {}} if "tags" in rule else {})))


def description_cut():
    return _editing_rules(lambda rule: rule.update(description=rule["description"] and rule["description"][:64]))


def timer_echo_rewritten():
    """Defaults and nulls are added, a type gains `_preview`, inline rows become a dataset, and a filter appears."""

    def rewrite(rule):
        if not (trigger := _trigger_of(rule)):
            return
        trigger["timeZone"] = trigger.pop("timezone")
        source = _source_of(rule)
        if source["type"] == "azure_ai_traces":
            defaults = {"lookback_hours": 168, "max_traces": 1000, "ingestion_delay_seconds": 300}
            source |= defaults | dict.fromkeys(("agent_id", "agent_name", "trace_ids")) | source
        if source["type"].startswith("azure_ai_trace"):
            source["type"] = source["type"].removesuffix("_preview") + "_preview"
        if source.get("source", {}).get("type") == "file_content":
            source["source"] = {"type": "file_id", "id": "azureai://accounts/a/projects/p/data/eval-data-1/versions/1"}
        if target := source.get("target"):
            target |= {"version": None, "tool_descriptions": []} | target
        if "action" in rule:
            rule["action"].setdefault("evaluation_level", "turn")
            rule.setdefault("filter", {"agentName": source.get("agent_name") or (target or {}).get("name") or ""})

    return _editing_rules(rewrite)


def trace_rules_hourly_only():
    def middleware(request, forward):
        sent = _sent_timer(request)
        reads_traces = sent and _source_of(sent)["type"].startswith("azure_ai_trace")
        if reads_traces and _trigger_of(sent).get("schedule", {}).get("type") != "Hourly":
            return _refused("Trace schedules only support hourly recurrence triggers.")
        return forward(request)

    return middleware


def _editing_timed_runs(edit):
    def without_suffix(run):
        if match := _SUFFIX.search(run.get("name") or ""):
            run["name"] = run["name"][: match.start()]
            edit(run, match[1])

    return editing("/evals/[^/]+/runs(/[^/]+)?$", without_suffix)


def timed_run_names_rule_in_properties():
    return _editing_timed_runs(lambda run, rule_id: run["properties"].update(evaluation_rule_id=rule_id))


def timed_run_names_no_rule():
    """Only its `trigger_type`, under another value, tells it from a run that somebody started."""
    return _editing_timed_runs(lambda run, _: run["metadata"].update(trigger_type="Recurrence"))


def production_items_other_keys():
    """A trace has only lists of messages, a stored response only `query` and `response`, and neither has ids."""

    def as_messages(value, role, kind):
        return [{"role": role, "content": [{"type": kind, "text": value}]}] if isinstance(value, str) else value

    def rewrite(item):
        row = item["datasource_item"]
        if "last_query_text" in row:
            item["datasource_item"] = {"query": row["query_history_list"], "response": row["response"]}
        elif "span_id" in row and "sample.output_text" not in row:
            item["datasource_item"] = {
                "query": [
                    {"role": "system", "content": "Be helpful."},
                    *as_messages(row["query"], "user", "input_text"),
                ],
                "response": as_messages(row["response"], "assistant", "output_text"),
            }

    return editing("/output_items(/[^/]+)?$", rewrite)


SWITCHES = {
    make.__name__: make
    for make in (
        put_changes_nothing,
        deleted_id_stays_creating,
        one_schedule_per_project,
        description_and_tags_lost,
        description_cut,
        timer_echo_rewritten,
        trace_rules_hourly_only,
        timed_run_names_rule_in_properties,
        timed_run_names_no_rule,
        production_items_other_keys,
    )
}
