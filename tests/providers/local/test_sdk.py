"""Microsoft's own client against the served project."""

import pytest

from tests.providers.local.api import F1, RUBRIC, eval_body, rows_source, served, until
from tests.support.scripted import ScriptedModel


class Placeholder:
    def get_token(self, *scopes, **options):
        from azure.core.credentials import AccessToken

        return AccessToken("placeholder", 2**33)


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    from azure.ai.projects import AIProjectClient
    from azure.core.pipeline.policies import HeadersPolicy

    with ScriptedModel() as model, served(tmp_path_factory.mktemp("sdk"), {"model": {"endpoint": model.url}}) as server:
        policy = HeadersPolicy({"Authorization": "Bearer x"})
        with AIProjectClient(server[1], Placeholder(), authentication_policy=policy) as client:
            yield client


def upload(sdk, folder, name, version):
    file = folder / "rows.jsonl"
    file.write_text('{"response": "yes", "truth": "yes"}\n' * 2 + '{"response": "no", "truth": "yes"}\n')
    return sdk.datasets.upload_file(name=name, version=version, file_path=str(file)), file.read_bytes()


def test_datasets(sdk, tmp_path):
    from azure.storage.blob import BlobClient

    for version in "123":
        dataset, content = upload(sdk, tmp_path, "rows", version)
    dataset.tags = {"k": "v"}
    sdk.datasets.create_or_update("rows", "3", dataset)
    assert sdk.datasets.get("rows", "3").tags == {"k": "v"}
    reference = sdk.datasets.get_credentials("rows", "3").blob_reference
    address = f"{reference.blob_uri}?{reference.credential.sas_uri.partition('?')[2]}"
    assert BlobClient.from_blob_url(address).download_blob().readall() == content
    assert {each.version for each in sdk.datasets.list_versions("rows")} == set("123")
    sdk.datasets.delete("rows", "3")
    assert ("rows", "2") in [(each.name, each.version) for each in sdk.datasets.list()]


def test_evaluators_agents_and_deployments(sdk):
    for _ in range(3):
        created = sdk.evaluators.create_version("tone", {"definition": RUBRIC, "categories": ["quality"]})
    assert (created.version, created.definition.dimensions[0].id, created.created_at.year > 2000) == (
        "3",
        "polite",
        True,
    )
    sdk.evaluators.update_version("tone", "3", {"metadata": {"k": "v"}})
    assert sdk.evaluators.get_version("tone", "3").metadata == {"k": "v"}
    assert len(list(sdk.evaluators.list_versions("tone"))) == 3
    sdk.evaluators.delete_version("tone", "3")
    assert {("tone", "2"), ("builtin.f1_score", "30")} < {
        (each.name, each.version) for each in sdk.evaluators.list(type="all")
    }
    assert sdk.agents.get("bot").versions.latest.version == "1"
    assert sdk.deployments.get("judge").model_name == "judge"


@pytest.mark.filterwarnings("ignore:The Evals API is deprecated")
def test_evals_and_runs(sdk, tmp_path):
    evals = sdk.get_openai_client().evals
    created = evals.create(**eval_body(F1))
    assert evals.update(created.id, name="renamed").name == evals.retrieve(created.id).name == "renamed"
    run = evals.runs.create(created.id, data_source=rows_source(upload(sdk, tmp_path, "graded", "1")[0].id))
    until(lambda: evals.runs.retrieve(run.id, eval_id=created.id).status not in ("queued", "in_progress"))
    (run,) = evals.runs.list(created.id)
    assert (run.status, run.result_counts.passed, run.per_testing_criteria_results[0].failed) == ("completed", 2, 1)
    assert [item.results[0].score for item in evals.runs.output_items.list(run.id, eval_id=created.id)] == [1, 1, 0]
    evals.delete(created.id)
    assert list(evals.list()) == []
    assert list(evals.list()) == []


def test_generation_jobs(sdk):
    sources = [{"type": "prompt", "prompt": "Answers questions about a library."}]
    configuration = {"type": "simple_qna", "max_samples": 15, "model_options": {"model": "gen"}}
    data = {"name": "made", "scenario": "evaluation", "sources": sources, "generation_configuration": configuration}
    rows = sdk.datasets.begin_create_generation_job(data, polling_interval=0.05)
    rubric = sdk.evaluators.begin_create_generation_job(
        {"evaluator_name": "made", "model": "gen", "sources": sources}, polling_interval=0.05
    )
    assert (rows.result().generated_samples, rows.result().outputs[0].version) == (15, "1.0")
    assert [each.id for each in rubric.result().definition.dimensions] == ["accuracy", "clarity"]
    (job,) = sdk.datasets.list_generation_jobs()
    assert sdk.datasets.get_generation_job(job.id).status == "succeeded"
    sdk.datasets.delete_generation_job(job.id)
    assert list(sdk.datasets.list_versions("made")) == []


def test_rules_and_schedules(sdk):
    from azure.ai.projects import models
    from azure.core.exceptions import ResourceNotFoundError
    from azure.core.rest import HttpRequest

    eval_id = sdk.send_request(HttpRequest("POST", "openai/v1/evals", json=eval_body(F1))).json()["id"]
    daily = models.RecurrenceTrigger(interval=1, schedule=models.DailyRecurrenceSchedule(hours=[9]))
    source = models.TracesEvalRunDataSource(agent_name="bot", max_traces=10)
    timed = models.EvaluationRule(
        action=models.TraceEvaluationRuleAction(eval_id=eval_id, source=source),
        event_type="timerTrigger",
        schedule=daily,
        enabled=False,
    )
    each = models.EvaluationRule(
        action=models.ContinuousEvaluationRuleAction(eval_id=eval_id, max_hourly_runs=5, sampling_rate=10),
        event_type="responseCompleted",
        filter=models.EvaluationRuleFilter(agent_name="bot"),
        enabled=True,
    )
    task = models.EvaluationScheduleTask(eval_id=eval_id, eval_run={"name": "n", "data_source": source.as_dict()})
    nightly = models.Schedule(enabled=False, trigger=models.CronTrigger(expression="0 2 * * *"), task=task)
    assert sdk.evaluation_rules.create_or_update("timed", timed).provisioning_status == "Creating"
    assert sdk.evaluation_rules.create_or_update("each", each).action.sampling_rate == 10
    assert sdk.beta.schedules.create_or_update("nightly", nightly).schedule_id == "nightly"

    read = sdk.evaluation_rules.get("timed")
    assert (read.provisioning_status, read.schedule.schedule.hours) == ("Succeeded", [9])
    assert (type(read.action), read.action.source) == (models.TraceEvaluationRuleAction, source)
    assert {rule.id for rule in sdk.evaluation_rules.list(agent_name="bot")} == {"timed", "each", "nightly"}
    assert [rule.id for rule in sdk.evaluation_rules.list(enabled=True)] == ["each"]
    assert {one.schedule_id for one in sdk.beta.schedules.list(type="Evaluation")} == {"timed", "nightly"}
    assert sdk.beta.schedules.get("nightly").trigger.expression == "0 2 * * *"
    assert list(sdk.beta.schedules.list_runs("nightly")) == []
    sdk.beta.schedules.delete("nightly")
    for rule_id in ("timed", "each", "nightly"):
        sdk.evaluation_rules.delete(rule_id)
    with pytest.raises(ResourceNotFoundError):
        sdk.evaluation_rules.get("timed")
