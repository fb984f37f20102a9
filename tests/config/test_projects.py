"""Whole projects in the shapes that real ones have: what a first plan creates, and that a second plans nothing."""

import json
from collections import Counter

import pytest

from tests.support.folder import change_at
from tests.support.shop import CONFIG, RUBRIC

ANSWERS = [{"query": "Is the pool heated?", "response": "Yes."}]
MANIFEST = """\
name: lido
services:
  front-desk: {host: azure.ai.agent, name: FrontDesk, env: {KEY: "${UNSET_AND_NOT_OURS}"}}
  telemetry: {host: azure.ai.connection, $ref: ./absent.yaml}
"""
SERVICE = "  desk-evals: {host: azure.ai.eval, $ref: ./checks/lido.yaml}\n"
COHERENCE = "[{evaluator: builtin.coherence, initializationParameters: {model: judge}}]"


def creates(folder):
    """Datasets, evaluators and evals."""
    kinds = Counter(change["kind"] for change in folder.apply()["changes"] if change["action"] == "create")
    assert folder.pending() == {}
    return kinds["dataset"], kinds["evaluator"], kinds["eval"]


def test_the_howtos_spelling_saved_on_windows(folder):
    config = """\
datasets:
    - name: questions
      source: ..\\rows\\questions.jsonl
evals:
    - name: fixed
      dataset: questions
      evaluation_level: turn
      target: {type: agent, name: front-desk}
      evaluators:
        - evaluator: builtin.coherence
          initialization_parameters: {model: judge}
    - name: recent
      source: {type: traces, agent_name: front-desk, max_traces: 15}
      evaluators:
        - evaluator: builtin.coherence
          initialization_parameters: {model: judge}
"""
    folder.write("azure.yaml", MANIFEST + SERVICE)
    folder.write("checks/lido.yaml", "\ufeff" + config.replace("\n", "\r\n"))
    folder.write("rows/questions.jsonl", '\ufeff{"query": "Open?"}\r\n{"query": "何時までですか"}\r\n\r\n')
    assert change_at(folder.json("plan"), "dataset.questions")["row_count"] == 2
    assert creates(folder) == (1, 0, 2)
    assert folder.json("-C", "rows", "validate")["owner"] == "lido:checks/lido.yaml"


def test_includes_anchors_and_inline_rubrics(shop, portal):
    config = """\
datasets: [{name: answers, file: answers.jsonl}]
evaluators:
  - {name: spliced, $ref: parts/rubric.json}
  - {name: nested, definition: {$ref: parts/rubric.json, pass_threshold: 0.2}}
  - name: inline
    definition: {dimensions: [{name: lane, description: Names the lane.}]}
evals:
  - name: stored
    dataset: answers
    evaluators:
      - {evaluator: spliced, initialization_parameters: &judge {model: judge}}
      - {evaluator: builtin.relevance, name: loose, initialization_parameters: {<<: *judge, threshold: 2}}
      - {evaluator: builtin.relevance, name: tight, initializationParameters: {<<: *judge, threshold: 4}}
  - {$ref: parts/bare.yaml, name: bare-model}
"""
    shop.write(CONFIG, config)
    shop.write("evals/answers.jsonl", ANSWERS)
    shop.write("evals/parts/rubric.json", RUBRIC)
    bare = "name: overridden\nsource: {type: local, file: ../answers.jsonl}\ntarget: {type: model, name: chat}\n"
    shop.write("evals/parts/bare.yaml", f"{bare}evaluators: {COHERENCE}\n")
    assert creates(shop) == (1, 3, 2)
    assert portal.versions("evaluator", "inline")[0]["definition"]["dimensions"][0]["id"] == "lane"
    assert portal.versions("evaluator", "nested")[0]["definition"]["pass_threshold"] == 0.2
    assert portal.evals("stored")[0]["testing_criteria"][2]["initialization_parameters"] == {
        "deployment_name": "judge",
        "threshold": 4,
    }
    assert portal.evals("bare-model")[0]["testing_criteria"][0]["data_mapping"]["query"] == "{{item.query}}"


def test_simulations_stored_responses_and_service_keys(shop, portal):
    config = f"""\
datasets: [{{name: seeds, file: seeds.jsonl, tags: {{evaluation_level: conversation}}}}]
evals:
  - name: rehearsal
    dataset: seeds
    evaluationLevel: conversation
    simulation: {{model: chat, maxTurns: 5}}
    target: {{name: front-desk}}
    evaluators: {COHERENCE}
  - {{name: replay, source: {{type: responses, responseIds: [resp_1]}}, evaluators: {COHERENCE}}}
"""
    shop.write("azure.yaml", MANIFEST)
    shop.write(CONFIG, config)
    shop.write("evals/seeds.jsonl", [{"test_case_description": "Wants a lane.", "desired_num_turns": 3}])
    assert creates(shop) == (1, 0, 2)
    assert portal.rows("seeds", "1.0")[0]["simulation_configuration"] == {"desired_num_turns": 3}
    assert portal.versions("dataset", "seeds")[0]["tags"]["evaluation_level"] == "conversation"
    assert portal.evals("rehearsal")[0]["metadata"]["azd_agent"] == "FrontDesk"


def test_declarations_inside_azure_yaml(folder):
    service = "  desk-evals:\n    host: azure.ai.eval\n    project: rows\n    config:\n"
    folder.write("azure.yaml", f"{MANIFEST}{service}      datasets: [{{name: answers, file: answers.jsonl}}]\n")
    folder.write("rows/answers.jsonl", ANSWERS)
    assert creates(folder) == (1, 0, 0)


def test_variables_come_from_azd_then_the_process_and_stay_out_of_code(shop, service, portal, monkeypatch):
    code = "def grade(sample, item):\n    return float('${NOT_A_VARIABLE}' in item['response'])\n"
    shop.write("evals/code.json", {"name": "ignored", "definition": {"type": "code", "code_text": code}})
    shop.config["evaluators"].append({"name": "code", "source": "code.json"})
    shop.gate["target"]["name"] = "${AGENT}"
    shop.gate["description"] = "${STAGE:-dev} costs $${PRICE}"
    shop.gate["evaluators"][0]["initializationParameters"] = {"deployment_name": "${GRADER}"}
    errors = shop.save().run("plan", code=1).err
    assert ("AGENT" in errors, "GRADER" in errors, service.requests) == (True, True, [])

    monkeypatch.setenv("AGENT", "from-process")
    monkeypatch.setenv("GRADER", "from-process")
    shop.write(".azure/config.json", {"defaultEnvironment": "dev"})
    shop.write(".azure/dev/.env", 'AGENT="from-azd"\n')
    shop.apply()
    (gate,) = portal.evals("gate")
    assert (gate["metadata"]["azd_agent"], gate["metadata"]["azd_description"]) == ("from-azd", "dev costs ${PRICE}")
    assert gate["testing_criteria"][0]["initialization_parameters"] == {"model": "from-process"}
    assert portal.versions("evaluator", "code")[0]["definition"]["code_text"] == code


def test_what_is_only_named_is_read_and_never_written(shop, portal):
    shop.config |= {"datasets": [{"name": "golden"}], "evaluators": [{"name": "tone"}]}
    assert "`golden` has no file and is not in the project" in shop.save().run("plan", code=1).err
    published = portal.publish_rows("golden", "7", shop.rows), portal.publish_evaluator("tone", RUBRIC)
    assert creates(shop) == (0, 0, 3)
    shop.write(CONFIG, "evals: []\n")
    shop.apply("--prune")
    assert (*portal.versions("dataset", "golden"), *portal.versions("evaluator", "tone")) == published


def test_yamls_traps_stay_text(shop, portal):
    config = """\
datasets:
  - {name: no, file: golden.jsonl, version: 1.10, tags: {since: 2026-01-01, build: 010, live: true}}
  - {name: 2026-01-01, file: golden.jsonl, version: 1.0}
"""
    shop.write(CONFIG, config)
    assert [(item["name"], item["after"]["version"]) for item in shop.apply()["changes"]] == [
        ("no", "1.10"),
        ("2026-01-01", "1.0"),
    ]
    assert {"since": "2026-01-01", "build": "010", "live": "true"}.items() < portal.versions("dataset", "no")[0][
        "tags"
    ].items()


def test_the_endpoint_is_resolved_as_azd_does_and_never_defaults_to_local(example, monkeypatch, tmp_path):
    def project():
        return example.json("plan")["project"]

    example.endpoint = None
    assert example.json("apply", "--auto-approve", code=1)["error"]["code"] == "no_endpoint"
    monkeypatch.setenv("FOUNDRY_PROJECT_ENDPOINT", "local:process")
    assert project() == "local:process"
    monkeypatch.setenv("AZD_CONFIG_DIR", str(tmp_path))
    context = {"context": {"endpoint": "local:global"}}
    (tmp_path / "config.json").write_text(json.dumps({"extensions": {"ai-projects": context}}))
    assert project() == "local:global"
    example.write(".azure/dev/.env", 'AZURE_AI_PROJECT_ENDPOINT="local:dev"\n')
    assert "(from AZURE_AI_PROJECT_ENDPOINT in the azd environment `dev`)" in example.run("plan", "-e", "dev").err
    example.write(".azure/config.json", {"defaultEnvironment": "dev"})
    example.write(".azure/prod/.env", 'FOUNDRY_PROJECT_ENDPOINT="local:prod"\n')
    assert project() == "local:dev"
    monkeypatch.setenv("AZURE_ENV_NAME", "prod")
    assert project() == "local:prod"
    for endpoint in ("https://example.com/api/projects/x", "http://a.services.ai.azure.com/api/projects/x"):
        assert example.json("plan", "--project-endpoint", endpoint, code=1)["error"]["code"] == "invalid_endpoint"


@pytest.mark.parametrize("name", ["evals/azeval.yml", "evals/.azeval.yaml", "evals/azeval.yaml.txt", "azeval.yaml"])
def test_settings_in_a_file_that_is_not_read_are_an_error(shop, name):
    shop.write(name, "evals: {gate: {fail_on: [any-failure]}}\n")
    text = shop.run("validate", code=1).err
    assert f"{name}:1" in text
    assert "only from evals/azeval.yaml" in text


def test_a_variable_expands_in_an_evals_key_in_the_settings(shop, monkeypatch):
    monkeypatch.setenv("STAGE", "prod")
    shop.gate["name"] = "gate-${STAGE}"
    shop.write("evals/azeval.yaml", "evals:\n  gate-${STAGE}:\n    fail_on: [nobody.mean=1]\n")
    assert "nobody" in shop.save().run("validate", code=1).err
