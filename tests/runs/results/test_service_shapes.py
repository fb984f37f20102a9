"""Results and runs in the shapes that Foundry really returns."""

import json

import httpx
import pytest

from tests.support.staged import graded, item, result

START = ("run", "start", "--eval", "gate")
CODE = {"type": "code", "code_text": "def grade(sample, item):\n    return 1.0\n"}


def graded_by(shop, evaluator, definition=None, **parameters):
    if definition:
        shop.rubric = definition
    shop.gate["evaluators"] = [{"evaluator": evaluator, "name": "it", "initializationParameters": parameters}]
    shop.config["evals"] = [shop.gate]
    shop.save().apply()
    return shop


def verdict(shop):
    return shop.json("run", "output", "show", "1")["verdicts"]["it"]


def test_the_dataset_that_holds_inline_rows_is_never_the_pin(applied, stage):
    whole = applied.json(*START)["id"]
    stored = {"type": "file_id", "id": "azureai://accounts/a/projects/p/data/eval-data-2026_x_UTC/versions/1"}
    stage.fields = {"data_source": {"type": "azure_ai_target_completions", "source": stored}}
    first = applied.json(*START, "--max-samples", 2)["id"]
    second = applied.json(*START, "--max-samples", 2, "--baseline", "previous")
    assert (second["pins"]["dataset"], second["pins"]["dataset_version"]) == ("golden", "1.0")
    assert second["comparison"]["baseline"]["run_ids"] == [first] != [whole]
    assert not any(run["changes"] for run in applied.json("run", "list", "--eval", "gate")["items"])


def test_a_detector_has_no_mean_to_gate_on(shop, stage):
    graded_by(shop, "builtin.code_vulnerability")
    stage.items = [item(result("it", False, 0.0, metric="code_vulnerability"))] * 3
    assert "it.pass-rate" in shop.run(*START, "--fail-on", "it.mean=0.05", code=1).err
    assert not stage.posts
    shop.run(*START)
    shop.write("evals/azeval.yaml", {"evals": {"gate": {"fail_on": ["it.mean=0.05"]}}})
    assert "not certain" in shop.run("run", "show", code=2).err


def test_a_score_and_its_verdict_can_come_apart(shop, stage):
    graded_by(shop, "tone", model="judge")
    parts = result("it", None, 0.75, metric="custom_score"), result("it", True, None, metric="tone", reason="Kind.")
    stage.items = [item(*parts)] * 3
    shop.run(*START, "--fail-on", "any-failure", "--fail-on", "it.mean=0.75")
    assert [verdict(shop)[key] for key in ("outcome", "score", "reason")] == ["passed", 0.75, "Kind."]


@pytest.mark.parametrize(
    ("threshold", "score", "outcome"), [(0.3, 0.9, "failed"), (None, 0.9, "failed"), (0.3, 0.3, "passed")]
)
def test_a_pass_that_contradicts_the_direction_does_not_stand(shop, stage, threshold, score, outcome):
    metrics = {"risk": {"type": "continuous", "desirable_direction": "decrease", "min_value": 0, "max_value": 1}}
    graded_by(shop, "tone", CODE | {"metrics": metrics}, pass_threshold=0.3, deployment_name="judge")
    stage.items = [item(result("it", True, score, threshold=threshold))] * 3
    shop.run(*START, "--fail-on", "any-failure", code=0 if outcome == "passed" else 2)
    assert [verdict(shop)[key] for key in ("outcome", "threshold")] == [outcome, 0.3]


def test_a_score_off_the_scale_cannot_carry_a_mean(shop, stage):
    graded_by(shop, "tone", CODE, pass_threshold=0.5, deployment_name="judge")
    stage.items = [item(result("it", True, 100)), *[item(result("it", False, 0))] * 2]
    assert "1 row off its own scale" in shop.run(*START, "--fail-on", "it.mean=0.9", code=2).out


def test_rouge_scores_its_f1(shop, stage):
    graded_by(shop, "builtin.rouge_score", rouge_type="rouge1")
    scores = {"rouge_precision": 0.6, "rouge_recall": 0.9, "rouge_f1_score": 0.72}
    stage.items = [item(*(result("it", True, score, metric=name) for name, score in scores.items()))] * 3
    assert shop.json(*START)["summary"]["evaluators"][0]["mean"] == 0.72


def test_tool_arguments_as_text_name_the_mapping_that_avoids_them(applied, stage):
    error = {"error": {"message": "(UserError) The 'arguments' field must be a dictionary in tool_call content items."}}
    stage.items = [item(result("tone", True, 1), result("coherence", None, sample=error))] * 3
    assert 'response: "{{sample.output_text}}"' in applied.run(*START).out


def test_tokens_are_counted_once_and_never_made_up(applied, stage):
    used = {"judge-2026": 500, "clerk": 40, "azure_ai_evaluation": 500, "azure_ai_agent_target": 40}
    stage.fields = {"per_model_usage": [{"model_name": name, "total_tokens": total} for name, total in used.items()]}
    summary = applied.json(*START)["summary"]
    assert sum(entry["total_tokens"] for entry in summary["usage"]) == 540
    assert (summary["target_tokens"], summary["judge_tokens"], summary["latency_p95_ms"]) == (40, 500, None)

    # With no target, an item's `sample` is a copy of a judge's call.
    stage.fields, stage.items = {}, [graded() | {"sample": {"usage": {"total_tokens": 9}, "latency_ms": 5}}] * 3
    assert applied.json(*START)["summary"]["target_tokens"] == 27
    summary = applied.json("run", "start", "--eval", "words")["summary"]
    assert (summary["target_tokens"], summary["latency_p95_ms"]) == (None, None)


def test_a_secret_parameter_is_hidden_and_still_compared(applied, service, stage):
    secret = {"api_key": "hunter2"}

    def with_secret(request, forward):
        response = forward(request)
        if request.method == "GET" and request.url.path.endswith("/evals"):
            page = response.json()
            for criterion in (each for remote in page["data"] for each in remote["testing_criteria"]):
                criterion["initialization_parameters"] = (criterion.get("initialization_parameters") or {}) | secret
            return httpx.Response(200, json=page)
        return response

    run = applied.json(*START)["id"]
    stage.runs[run]["data_source"]["target"] |= secret
    service.middleware.append(with_secret)
    for words in (["show", run], ["list", "--eval", "gate"], ["output", "export", run]):
        printed = applied.run("run", *words, "-o", "json").out
        assert "hunter2" not in printed and "(hidden)" in printed

    def digest():
        return json.dumps(applied.json("run", "show", run)["pins"]["evaluators"][0])

    before = digest()
    assert digest() == before
    secret["api_key"] = "another"
    assert digest() != before


def test_a_declined_delete_exits_1(applied, stage, monkeypatch):
    run = applied.json(*START)["id"]
    monkeypatch.setattr("azeval.reconciler.cli.session.CliSession.confirm", lambda *_: False)
    assert "Nothing was deleted" in applied.run("run", "delete", run, code=1).err
