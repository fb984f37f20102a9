"""Microsoft's SDK reads the rules that azeval applied, and its models give the same bodies."""

import json
from datetime import datetime

from tests.providers.foundry.test_sdk_agrees import sdk  # noqa: F401
from tests.support.monitors import MONITORS, polite


def test_it_reads_our_rules_and_its_own_edit_is_drift(desk, served, sdk):  # noqa: F811
    from azure.ai.projects import models

    project = desk(*MONITORS)
    project.endpoint, project.wiring = served, None
    project.apply()
    rules = {rule.display_name: rule for rule in sdk.evaluation_rules.list()}
    nightly, traffic, sampled = (rules[name] for name in MONITORS)
    assert isinstance(nightly.action, models.DatasetEvaluationRuleAction)
    assert (nightly.action.eval_id, nightly.schedule.expression) == (project.eval_id("stored"), "0 2 * * *")
    assert isinstance(traffic.schedule.schedule, models.HourlyRecurrenceSchedule)
    assert (traffic.action.source["agent_name"], traffic.action.source["max_traces"]) == ("clerk", 20)
    assert (sampled.filter.agent_name, sampled.action.sampling_rate, sampled.action.max_hourly_runs) == (
        "clerk",
        100,
        50,
    )

    sampled.enabled = False
    sdk.evaluation_rules.create_or_update(sampled.id, sampled)
    assert project.findings() == [("monitor.sampled", "content_changed")]


def test_its_models_give_our_bodies(desk, service):
    from azure.ai.projects import models

    project = desk(*MONITORS)
    project.evals["stored"]["target"] = {"name": "clerk"}
    project.save().apply()
    project.evals["live"]["evaluators"] = [polite("Please")]
    project.save().apply()
    sent = {body["displayName"]: body for body in (json.loads(request.content) for request in project.puts())}

    def check(name, **fields):
        rule = models.EvaluationRule(display_name=name, description=sent[name]["description"], enabled=True, **fields)
        assert json.loads(json.dumps(rule.as_dict())) == sent[name]

    timer = models.EvaluationRuleEventType.TIMER_TRIGGER
    rows = models.TargetCompletionEvalRunDataSource(
        type="azure_ai_target_completions",
        source={"type": "file_id", "id": service.call("GET", "/datasets/golden/versions/1.0")["id"]},
        target=models.AzureAIAgentTarget(name="clerk"),
        input_messages={
            "type": "template",
            "template": [{"type": "message", "role": "user", "content": "{{item.query}}"}],
        },
    )
    check(
        "nightly",
        event_type=timer,
        schedule=models.CronTrigger(expression="0 2 * * *", time_zone="UTC"),
        action=models.DatasetEvaluationRuleAction(
            eval_id=project.eval_id("stored"), source=rows, evaluation_level="turn"
        ),
    )
    traces = models.TracesEvalRunDataSource(agent_name="clerk", max_traces=20)
    start = datetime.fromisoformat(project.rules()["traffic"]["schedule"]["startTime"])
    check(
        "traffic",
        event_type=timer,
        schedule=models.RecurrenceTrigger(interval=1, schedule=models.HourlyRecurrenceSchedule(), start_time=start),
        action=models.TraceEvaluationRuleAction(
            eval_id=project.eval_id("live"), source=traces, evaluation_level="turn"
        ),
    )
    check(
        "sampled",
        event_type=models.EvaluationRuleEventType.RESPONSE_COMPLETED,
        filter=models.EvaluationRuleFilter(agent_name="clerk"),
        action=models.ContinuousEvaluationRuleAction(
            eval_id=project.eval_id("replies"), sampling_rate=100, max_hourly_runs=50
        ),
    )
